import json
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
import onnxruntime
import pytest
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

from helpers import BUILD, ROOT, RUNTIMES, call, each_runtime, error_of, inferry, run, save_model, values_of

X = np.float32([[-4, -1, 0.5, 4]])
each_form = pytest.mark.parametrize("form", ["kernel", "lowering"])


def strictly(runtime):
    return ["-r", runtime, "--strict", "--task", "raw"]


@pytest.fixture
def peers():
    python = ROOT / ".deps/peers/bin/python"
    if not python.exists():
        pytest.skip("PyTorch is absent; `make test-all` installs it")
    return python


@each_runtime
@each_form
def test_the_real_model_runs_directly_and_from_an_engine(data, runtime, form):
    np.savez("in.npz", x=np.full((1, 3, 3, 3), 0.25, np.float32), i=np.zeros((1, 3, 3, 3), np.float32))
    model = data / "models/hswish_mrelu.onnx"
    inferry(
        "build",
        "-m",
        model,
        "-p",
        "example-ops",
        "-r",
        runtime,
        "--ops",
        form,
        "-o",
        "net.ferry",
        "--no-portable",
    )
    for arguments in ([model, "-r", runtime, "--ops", form], ["net.ferry"]):
        (result,) = run(*arguments, "-p", "example-ops", "in.npz")
        assert result["runtime"] == f"{runtime}:cpu"
        assert values_of(result, "6") == pytest.approx(np.full((1, 3, 3, 3), 3.7854168), abs=3e-7)
    assert '"MReLU"' in error_of("run", "-m", "net.ferry", "in.npz")


NODES = {
    "named after the op": "y = LeakyReLU<alpha = 0.5>(x)",
    "in a domain": "y = my.ops.LeakyRelu<alpha = 0.5>(x)",
    "generic": 'y = Plugin<name = "LeakyReLU", info = "{\\"alpha\\": 0.5}">(x)',
}


@each_runtime
@each_form
@pytest.mark.parametrize("node", NODES)
def test_nodes_load_as_exporters_write_them(runtime, form, node):
    np.save("x.npy", X)
    model = save_model(f"g (float[1,N] x) => (float[1,N] y) {{ {NODES[node]} }}")
    assert values_of(run(model, "x.npy", *strictly(runtime), "--ops", form)[0]).tolist() == [
        [-2, -0.5, 0.5, 4]
    ]
    report = json.loads(
        inferry("inspect", model, "--json", "-r", runtime, "--ops", f"LeakyReLU={form}").stdout
    )
    assert report["custom_nodes"] == [{"node": "y", "op": "LeakyReLU", "version": 1, "form": form}]


@each_runtime
def test_local_functions_are_inlined_though_a_bundled_op_has_their_name(runtime):
    text = """<ir_version: 9, opset_import: ["" : 17, "local" : 1]>
        g (float[1,4] x) => (float[1,4] y, float[1,4] z) { a = local.Outer<slope = 0.5>(x)  y = local.Outer(a)  z = local.HSigmoid(x) }
        <domain: "local", opset_import: ["" : 17, "local" : 1]> Outer <slope: float = 2.0> (v) => (w) { t = local.Inner<k = @slope>(v)  w = Identity(t) }
        <domain: "local", opset_import: ["" : 17]> Inner <k> (v) => (w) { w = LeakyRelu<alpha: float = @k>(v) }
        <domain: "local", opset_import: ["" : 17]> HSigmoid (v) => (w) { w = Neg(v) }"""
    onnx.save(onnx.parser.parse_model(text.replace("k = @slope", "k: float = @slope")), "model.onnx")
    np.save("x.npy", X)
    (result,) = run("model.onnx", "x.npy", *strictly(runtime))
    assert values_of(result) == pytest.approx(X)
    assert values_of(result, "z") == pytest.approx(-X)


def test_the_life_cycle_is_traced():
    np.save("x.npy", X)
    log = inferry(
        "run",
        "-v",
        "-m",
        save_model("g (float[1,4] x) => (float[1,4] y) { y = HSwish(x) }"),
        "x.npy",
        "--ops",
        "kernel",
    ).stderr
    steps = [
        log.index(f'node "y" (HSwish): {step}')
        for step in ("checked", "setting up", "first run", "torn down")
    ]
    assert steps == sorted(steps)


def test_a_lowered_model_runs_without_inferry():
    model = save_model("g (float[1,4] x) => (float[1,4] y) { a = HSwish(x)  y = my.HSigmoid(a) }")
    inferry("build", "-m", model, "-o", "lowered.onnx")
    onnx.checker.check_model("lowered.onnx", full_check=True)
    (y,) = onnxruntime.InferenceSession("lowered.onnx", providers=["CPUExecutionProvider"]).run(
        None, {"x": X}
    )
    assert y == pytest.approx(np.clip(X * np.clip(X + 3, 0, 6) / 36 + 0.5, 0, 1))
    assert "overwritten" in error_of("build", "-m", model, "-o", model, status=2)


@pytest.mark.parametrize(
    "arguments",
    [
        ["LeakyReLU", "--attribute", "alpha=0.2", "--input", "3x50000"],
        ["HSwish"],
        ["HSigmoid"],
        ["MReLU", "-p", "example-ops", "--input", "2x9", "--input", "1"],
        ["HSwish", "-p", "example-ops", "--input", "2x9", "--input", "1"],
        ["DCNv2", "--input", "2x4x9x11", "--input", "2x27x9x11", "--input", "5x4x3x3", "--input", "5"],
    ],
    ids=lambda arguments: arguments[0],
)
def test_the_shipped_ops_pass_their_own_check(arguments):
    lines = inferry("check-op", *arguments).stdout.splitlines()
    for runtime in RUNTIMES:
        for form in ("kernel", "lowering"):
            assert any(line.startswith(f"{runtime} {form}") and " agrees " in line for line in lines), lines


def deformable_case():
    random = np.random.default_rng(0)
    shapes = {
        "x": (2, 8, 21, 17),
        "offsets": (2, 24, 11, 17),
        "mask": (2, 12, 11, 17),
        "weights": (6, 4, 3, 2),
        "bias": (6,),
    }
    arrays = {name: (2 * random.standard_normal(shape)).astype(np.float32) for name, shape in shapes.items()}
    np.savez("all.npz", **arrays)
    np.savez("in.npz", **{name: arrays[name] for name in ("x", "offsets", "mask")})
    node = helper.make_node(
        "DCNv2", list(shapes), ["y"], stride=[2, 1], padding=1, dilation=[1, 2], groups=2, deformable_groups=2
    )
    inputs = [
        helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shapes[name])
        for name in ("x", "offsets", "mask")
    ]
    weights = [numpy_helper.from_array(arrays[name], name) for name in ("weights", "bias")]
    graph = helper.make_graph(
        [node], "g", inputs, [helper.make_tensor_value_info("y", onnx.TensorProto.FLOAT, None)], weights
    )
    onnx.save(
        helper.make_model(graph, opset_imports=[helper.make_opsetid("", 11)], ir_version=8), "model.onnx"
    )
    return arrays


@each_runtime
def test_dcn_matches_onnxs_reference(runtime):
    arrays = deformable_case()
    node = helper.make_node(
        "DeformConv",
        ["x", "weights", "offsets", "bias", "mask"],
        ["y"],
        strides=[2, 1],
        pads=[1] * 4,
        dilations=[1, 2],
        group=2,
        offset_group=2,
    )
    (expected,) = ReferenceEvaluator(node).run(
        None, {name: value[:1] if value.shape[0] == 2 else value for name, value in arrays.items()}
    )
    assert values_of(run("model.onnx", "in.npz", *strictly(runtime))[0])[:1] == pytest.approx(
        expected, abs=1e-3
    )
    assert "no lowering" in error_of("build", "-m", "model.onnx", "-o", "lowered.onnx")


@pytest.mark.slow
@each_runtime
def test_dcn_matches_torchvision(peers, runtime):
    deformable_case()
    script = """import numpy, torch, torchvision
x, offsets, mask, weights, bias = map(torch.from_numpy, numpy.load("all.npz").values())
numpy.save("y.npy", torchvision.ops.deform_conv2d(x, offsets, weights, bias, (2, 1), (1, 1), (1, 2), mask))"""
    call(peers, "-c", script)
    assert values_of(run("model.onnx", "in.npz", *strictly(runtime))[0]) == pytest.approx(
        np.load("y.npy"), abs=1e-3
    )


@pytest.mark.slow
def test_the_tutorial(peers):
    call(peers, ROOT / "examples/tutorial/export.py")
    call("cmake", "--install", BUILD, "--prefix", "installed")
    call(
        "cmake",
        "-S",
        ROOT / "examples/tutorial",
        "-B",
        "op",
        "-G",
        "Ninja",
        f"-DCMAKE_PREFIX_PATH={Path('installed').resolve()}",
    )
    call("cmake", "--build", "op")
    installed, plugin = "installed/bin/inferry", ["-p", "op/tutorial.so"]
    call(
        installed,
        "check-op",
        "HSwish",
        *plugin,
        "--input",
        "1x3x3x3",
        "--input",
        "5x3x3x1",
        "--attribute",
        "rows=5",
    )
    for model in ("current.onnx", "legacy.onnx"):
        assert "tutorial::HSwish" in call(installed, "inspect", model, *plugin).stdout
        call(
            installed,
            "build",
            "-m",
            model,
            *plugin,
            "-r",
            ",".join(RUNTIMES),
            "-o",
            "net.ferry",
            "--no-portable",
        )
        for runtime in RUNTIMES:
            for source in (model, "net.ferry"):
                result = json.loads(
                    call(installed, "run", "-m", source, *plugin, *strictly(runtime), "input.npz").stdout
                )
                assert values_of(result) == pytest.approx(np.load("expected.npy"), abs=1e-5)


def test_a_plugins_op_takes_the_place_of_a_local_function():
    text = """<ir_version: 8, opset_import: ["" : 17, "local" : 1]>
        g (float[1,4] x) => (float[1,4] y) <float[1] bias = {1}> { y = local.MReLU(x, bias) }
        <domain: "local", opset_import: ["" : 17]> MReLU (v, b) => (w) { w = Neg(v) }"""
    onnx.save(onnx.parser.parse_model(text), "model.onnx")
    np.save("x.npy", X)
    assert values_of(run("model.onnx", "x.npy", "-p", "example-ops")[0]).tolist() == [[1, 1, 1.5, 5]]


@each_runtime
def test_an_op_knows_its_type_after_a_node_that_is_newer_than_our_onnx(runtime):
    text = """<ir_version: 9, opset_import: ["" : 20]> g (float[1,4] x) => (float[1,4] y) {
        a = Cast<to = 10>(x)  b = Mish(a)  c = LeakyReLU<alpha = 2.0>(b)  y = Cast<to = 1>(c) }"""
    onnx.save(onnx.parser.parse_model(text), "model.onnx")
    np.save("x.npy", X)
    mish = X * np.tanh(np.log1p(np.exp(X)))
    (result,) = run("model.onnx", "x.npy", *strictly(runtime), "--ops", "kernel")
    assert values_of(result) == pytest.approx(np.minimum(mish, 2 * mish), abs=0.01)


@each_runtime
def test_integers_get_the_kernel(runtime):
    np.save("x.npy", np.int8([[-10, 2]]))
    model = save_model("g (int8[1,2] x) => (int8[1,2] y) { y = LeakyReLU<alpha = 0.5>(x) }")
    assert values_of(run(model, "x.npy", *strictly(runtime), "--ops", "lowering")[0]).tolist() == [[-5, 2]]


def test_the_check_of_an_op_asks_for_the_inputs_that_it_lacks():
    assert "--input" in error_of("check-op", "DCNv2", status=2)
