"""Tensors, headers, archives and nesting past their limits are refused at little cost, and work below them."""

import json
import struct
import zipfile
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

from helpers import capped, each_runtime, error_of, inferry, picture, run, save_model, values_of

MIB = 1 << 20
DEEP = "[" * 500_000 + "]" * 500_000


def refusal(*arguments, megabytes=500, **options):
    return error_of(*arguments, preexec_fn=capped(megabytes, seconds=10), **options)


@pytest.fixture
def relu():
    np.save("x.npy", np.float32([-1, 2]))
    return save_model("g (float[N] x) => (float[N] y) { y = Relu(x) }")


def npy_bytes(shape, data=bytes(8), padding=0):
    header = f"{{'descr': '<f4', 'fortran_order': False, 'shape': {shape}}}{' ' * padding}\n".encode()
    return b"\x93NUMPY\x02\x00" + struct.pack("<I", len(header)) + header + data


def add_zeros(archive, name, mebibytes, front=b""):
    with archive.open(name, "w", force_zip64=True) as entry:
        entry.write(front)
        for _ in range(mebibytes):
            entry.write(bytes(MIB))


def compressed(path):
    return zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (npy_bytes((2_000_000_000,)), "truncated or damaged"),
        (npy_bytes((100_000, 100_000)), "over the limit of 8 GiB"),
        (npy_bytes((2**62, 2**62)), "over the limit of 8 GiB"),
        (npy_bytes((0, 2**62, 2**62)), "over the limit of 8 GiB"),
        (npy_bytes((10**30,)), "its shape is not valid"),
        (npy_bytes((1,) * 65), "its shape is not valid"),
        (npy_bytes((2,), padding=70_000), "over the limit of 64 KiB"),
        (b"\x93NUMPY\x02\x00\xff\xff\xff\xff{}", "over the limit of 64 KiB"),
    ],
    ids=range(8),
)
def test_a_npy_header_is_not_trusted(relu, content, cause):
    Path("big.npy").write_bytes(content)
    error = refusal("run", "-m", relu, "big.npy")
    assert "big.npy" in error
    assert cause in error


def test_a_npy_file_over_the_limit_is_not_read(relu):
    with Path("big.npy").open("wb") as file:
        file.write(npy_bytes((3 << 30,)))
        file.truncate(13 << 30)
    assert "big.npy: it is over the limit of 8 GiB" in refusal("run", "-m", relu, "big.npy")


def test_a_long_header_and_a_well_compressed_archive_are_read(relu):
    Path("long.npy").write_bytes(npy_bytes((2,), padding=60_000))
    np.savez_compressed("zeros.npz", x=np.zeros(200_000, np.float32))
    assert [values_of(one).size for name in ("long.npy", "zeros.npz") for one in run(relu, name)] == [
        2,
        200_000,
    ]


@pytest.mark.parametrize("entries", [1, 30])
def test_a_npz_bomb_is_refused_before_it_is_unpacked(relu, entries):
    with compressed("bomb.npz") as archive:
        for i in range(entries):
            add_zeros(archive, f"{i}.npy", 300 // entries, npy_bytes((300 // entries * MIB // 4,), b""))
    assert "bomb.npz: the archive unpacks to over 256 MiB" in refusal(
        "run", "-m", relu, "bomb.npz", megabytes=280
    )


def test_an_entry_that_understates_its_size_is_not_unpacked(relu):
    with compressed("liar.npz") as archive:
        add_zeros(archive, "x.npy", 300)
        archive.filelist[0].file_size = 100  # For the directory, which is written last.
    assert "truncated or damaged" in refusal("run", "-m", relu, "liar.npz", megabytes=280)


@pytest.mark.filterwarnings("ignore:Duplicate name")
def test_an_archive_cannot_repeat_an_entry(relu):
    with compressed("twice.npz") as archive:
        archive.writestr("x.npy", npy_bytes((2,)))
        archive.writestr("x.npy", b"")
    assert "it holds x.npy twice" in refusal("run", "-m", relu, "twice.npz")


def test_an_archive_with_very_many_entries_is_refused(relu):
    with zipfile.ZipFile("many.npz", "w") as archive:
        for i in range(70_000):
            archive.writestr(f"{i}.npy", b"")
    Path("many.ferry").write_bytes(Path("many.npz").read_bytes())
    for arguments in ([relu, "many.npz"], ["many.ferry", "x.npy"]):
        assert "70000 entries, which is over the limit of 10000" in refusal("run", "-m", *arguments)


@pytest.fixture
def engine(relu):
    """Writes changed.ferry, after a function has made a new manifest of the old."""
    inferry("build", "-m", relu, "--shape", "x=2", "-o", "model.ferry")

    def changed(edit, zeros=0):
        with zipfile.ZipFile("model.ferry") as old, compressed("changed.ferry") as new:
            new.writestr("manifest.json", edit(json.loads(old.read("manifest.json"))))
            for name in old.namelist()[1:]:
                new.writestr(name, old.read(name))
            add_zeros(new, "zeros", zeros)
        return "changed.ferry"

    return changed


def with_key(text):
    return lambda manifest: json.dumps(manifest)[:-1] + f', "more": {text}}}'


def test_an_engine_is_held_to_the_limits(engine):
    def many_forms(manifest):
        forms = manifest["models"][0]["compiled"]
        forms[:] = [{**forms[0], "file": "zeros"}] * 1000
        return json.dumps(manifest)

    for edit, zeros, cause in [
        (json.dumps, 300, "the archive unpacks to over 256 MiB"),
        (with_key(json.dumps("x" * 17 * MIB)), 0, "over the limit of 16 MiB"),
        (with_key(DEEP), 0, "over the limit of 32 levels"),
        (many_forms, 10, "it names zeros twice"),
    ]:
        error = refusal("run", "-m", engine(edit, zeros), "x.npy")
        assert "changed.ferry" in error
        assert cause in error


def test_a_wide_manifest_costs_little(engine):
    wide = json.dumps({f"key{i}": "[{" for i in range(300_000)})
    assert values_of(run(engine(with_key(wide)), "x.npy", preexec_fn=capped(seconds=10))[0]).tolist() == [
        0,
        2,
    ]


@pytest.mark.parametrize("value", [DEEP, json.dumps("x" * 17 * MIB)], ids=["deep", "large"])
def test_a_plans_prefix_is_held_to_the_limits(value):
    prefix = f'{{"names": {value}}}'.encode()
    Path("model.engine").write_bytes(struct.pack("<I", len(prefix)) + prefix + b"ftrt plan")
    error = refusal("inspect", "model.engine")
    assert "model.engine: the metadata before its plan is over the limit of 16 MiB or 32 levels" in error


@each_runtime
@pytest.mark.parametrize(
    ("declared", "flags"),
    [
        ("1,3,100000,100000", []),
        ("1,3,4294967360,4294967360", []),
        ("1000000000,3,64,64", []),
        ("N,3,H,W", ["--shape", "x=1x3x100000x100000"]),
        ("N,3,H,W", ["--shape", "x=2000000000x3x2000000000x2000000000"]),
        ("N,3,64,64", ["--shape", "x=2000000x3x64x64"]),
        ("N,3,H,W", ["--size", "32000x32000"]),
    ],
)
def test_a_huge_input_is_refused(runtime, declared, flags):
    model = save_model(f"""g (float[{declared}] x) => (float[N,3] y) {{
        y = ReduceMean<axes = [2, 3], keepdims = 0>(x) }}""")
    error = refusal("run", "-m", model, "-r", runtime, *flags, picture())
    assert '"x" is float32' in error
    assert "over the limit of 8 GiB" in error


def test_a_huge_output_is_refused(relu):
    model = save_model("""g (float[1] x) => (float[100000,100000] y) <int64[2] to = {100000, 100000}> {
        y = Expand(x, to) }""")
    assert '"y" is float32 [100000,100000], which is over the limit' in refusal("bench", "-m", model)


def vector(name):
    return helper.make_tensor_value_info(name, TensorProto.FLOAT, [2])


def branching(nodes, inner, outer):
    """`outer` is what `nodes` give as `inner`, if "c" holds."""
    other = helper.make_node("Identity", ["x"], [f"not_{outer}"])
    node = helper.make_node(
        "If", ["c"], [outer], else_branch=helper.make_graph([other], "no", [], [vector(f"not_{outer}")])
    )
    branch = node.attribute.add(name="then_branch", type=onnx.AttributeProto.GRAPH).g
    branch.name = "yes"
    branch.output.append(vector(inner))
    for one in nodes:
        branch.node.add().CopyFrom(one)  # Unlike `append`, it has no limit on depth.
    return node


def call(function, source="x", result="y"):
    return helper.make_node(function, [source, "c"], [result], domain="local")


def save_nodes(nodes, bodies=None, overloads=()):
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("local", 1)]
    truth = helper.make_tensor("c", TensorProto.BOOL, [], [True])
    graph = helper.make_graph([], "g", [vector("x")], [vector("y")], [truth])
    model = helper.make_model(graph, opset_imports=opsets, ir_version=8)
    for node in nodes:
        model.graph.node.add().CopyFrom(node)
    for name, body in (bodies or {}).items():
        model.functions.append(helper.make_function("local", name, ["x", "c"], ["y"], body, opsets))
    for function, overload in zip(model.functions, overloads, strict=False):
        function.name, function.overload = "F", overload
    Path("model.onnx").write_bytes(model.SerializeToString())
    np.save("x.npy", np.float32([-1, 2]))
    return "model.onnx"


def nested_branches(depth):
    node = helper.make_node("Relu", ["x"], [f"y{depth}"])
    for level in reversed(range(depth)):
        node = branching([node], f"y{level + 1}", f"y{level or ''}")
    return save_nodes([node])


def chain(length, body):
    """Functions F0, F1 and so on, whose bodies are made of the next one's name."""
    bodies = {f"F{i}": body(f"F{i + 1}") for i in range(length - 1)}
    return save_nodes([call("F0")], {**bodies, f"F{length - 1}": [helper.make_node("Relu", ["x"], ["y"])]})


def answer_of(model):
    return values_of(run(model, "x.npy", preexec_fn=capped())[0]).tolist()


def test_subgraphs_nest_up_to_the_limit():
    assert answer_of(nested_branches(8)) == [0, 2]
    assert "If" in inferry("inspect", "--layers", nested_branches(30), preexec_fn=capped()).stdout
    for depth in (31, 200):
        assert "subgraphs are nested over the limit of 30" in refusal(
            "run", "-m", nested_branches(depth), "x.npy"
        )


def test_functions_nest_up_to_the_limit():
    assert answer_of(chain(64, lambda inner: [call(inner)])) == [0, 2]
    assert "over the limit of 64 calls" in refusal(
        "run", "-m", chain(65, lambda inner: [call(inner)]), "x.npy"
    )


def test_a_function_that_calls_itself_is_refused():
    assert "calls itself" in refusal("run", "-m", save_nodes([call("F")], {"F": [call("F")]}), "x.npy")
    model = save_nodes([call("F")], {"F": [branching([call("F", result="t")], "t", "y")]})
    assert "nested over the limit of 30" in refusal("run", "-m", model, "x.npy")


def test_functions_cannot_multiply_without_end():
    model = chain(40, lambda inner: [call(inner, result="t"), call(inner, source="t")])
    assert "its functions expand to a graph that is over the limit" in refusal("run", "-m", model, "x.npy")


def test_overloads_of_a_function_are_told_apart():
    second = call("F")
    second.overload = "b"
    bodies = {op: [helper.make_node(op, ["x"], ["y"])] for op in ("Relu", "Neg")}
    assert answer_of(save_nodes([second], bodies, overloads="ab")) == [1, -2]


def test_a_functions_default_cannot_name_a_file():
    constant = helper.make_node("Constant", [], ["y"])
    constant.attribute.add(name="value", ref_attr_name="w", type=onnx.AttributeProto.TENSOR)
    model = onnx.load(save_nodes([call("F")], {"F": [constant]}))
    weight = TensorProto(dims=[2], data_type=TensorProto.FLOAT, data_location=TensorProto.EXTERNAL)
    weight.external_data.add(key="location", value="x.npy")
    model.functions[0].attribute_proto.append(helper.make_attribute("w", weight))
    Path("model.onnx").write_bytes(model.SerializeToString())
    assert "is not a plain value" in refusal("run", "-m", "model.onnx", "x.npy")


def test_a_custom_nodes_info_is_held_to_the_limit():
    node = helper.make_node("Plugin", ["x"], ["y"], info=f'{{"alpha": {DEEP}}}')
    node.attribute.append(helper.make_attribute("name", "LeakyReLU"))
    assert "nested over the limit of 32 levels" in refusal("run", "-m", save_nodes([node]), "x.npy")
