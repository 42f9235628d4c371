"""What TensorRT demands of those who use it, on the stand-ins that demand the same."""

import json
import subprocess
from pathlib import Path

import numpy as np
import pytest

from helpers import (
    BUILD,
    INFERRY,
    ROOT,
    call,
    colour_model,
    error_of,
    inferry,
    lines_of,
    picture,
    run,
    save_model,
    values_of,
)
from nvidia import CUDA_OPS, STAND_INS, STRICTLY, colour_yolo, use_nvidia, with_weights
from simulated import logged
from test_engines import edit_engine, first_form

DOUBLE = "g (float[1,N] x) => (float[1,N] y) { y = Add(x, x) }"


@pytest.fixture(autouse=True)
def _stand_in(_isolated, monkeypatch):
    use_nvidia(monkeypatch)


def tensorrt_status():
    runtimes = json.loads(inferry("devices", "--json").stdout)["runtimes"]
    return next(one for one in runtimes if one["name"] == "tensorrt")


def arrays(*lengths):
    Path("arrays").mkdir()
    for index, length in enumerate(lengths):
        np.save(f"arrays/{index:02}.npy", np.full((1, length), index, np.float32))
    return sorted(Path("arrays").iterdir())


def assert_doubled(results, lengths):
    results.sort(key=lambda one: one["source"])
    assert [values_of(one).tolist() for one in results] == [[[2 * i] * n] for i, n in enumerate(lengths)]


def test_an_ordinary_run_does_not_find_the_stand_in(monkeypatch):
    assert "Simulated" in json.dumps(tensorrt_status())
    assert "context with flags 4" in logged()  # FFmpeg shares it only so.
    for name in ("LD_LIBRARY_PATH", "INFERRY_BACKEND_PATH", "INFERRY_TENSORRT_LIBRARY"):
        monkeypatch.delenv(name)
    assert "Simulated" not in json.dumps(tensorrt_status())
    assert not Path("simulator.log").exists()


@pytest.mark.parametrize("batch", [1, 4])
def test_an_oversize_input_is_diverted_alone(batch):
    lengths = [600, 4, 4, 700, 4, 512]
    model = save_model(DOUBLE.replace("1,N", "B,N"))
    done = inferry("run", "-m", model, *arrays(*lengths), "--workers", 1, "--batch", batch)
    results = lines_of(done.stdout)
    assert_doubled(results, lengths)
    assert [one["runtime"] == "tensorrt:gpu" for one in results] == [length <= 512 for length in lengths]
    assert done.stderr.count("the others stay on tensorrt:gpu") == 1
    assert "falling back" not in done.stderr


@pytest.mark.parametrize(
    ("inputs", "devices"),
    [
        ([(1, 1), (2, 13), (1, 2), (1, 13), (1, 3)], "flaky steady flaky steady steady"),
        ([(2, 13), (2, 13), (1, 1)], "steady steady flaky"),
        ([(1, 13), (1, 1)], "steady steady"),
        ([(2, 13)] * 9 + [(1, 1)], "steady " * 10),
    ],
    ids=["after a success", "at first", "no shape is smaller", "it never works"],
)
def test_any_runtime_keeps_its_place_after_failing_on_another_shape(monkeypatch, inputs, devices):
    monkeypatch.setenv("INFERRY_BACKEND_PATH", str(BUILD / "tests/modules/backends"))
    model = save_model("g (float[N,3] x) => (float[N,3] y) { y = Identity(x) }")
    for index, (rows, value) in enumerate(inputs):
        np.save(f"{index}.npy", np.float32([[value, 0, 0]] * rows))  # The flaky device fails on 13.
    results = run(
        model, *sorted(Path().glob("*.npy")), "-r", "fake:flaky,fake:steady", "--workers", 1, "--task", "raw"
    )
    assert [one["runtime"][5:] for one in results] == devices.split()


@pytest.mark.parametrize("sides", [(1400, 16), (16, 1400, 24)])
def test_a_picture_that_the_gpu_has_no_memory_for_is_diverted_alone(monkeypatch, sides):
    monkeypatch.setenv("SIMULATOR_CONTEXT_BYTES", str(4 * 1280 * 1280))
    model = save_model("g (float[1,1,H,W] x) => (float[1,1,H,W] y) { y = Relu(x) }")
    photos = [picture(f"{side}.png", size=(side, side)) for side in sides]
    results = run(model, *photos, "--task", "image", "-r", "tensorrt,onnxruntime", "--workers", 1)
    assert [one["runtime"] == "tensorrt:gpu" for one in results] == [side < 1280 for side in sides]


@pytest.mark.parametrize(("options", "most"), [([], 12), (["--set", "tensorrt.max_batch=5"], 5)])
def test_the_batch_is_passed_on_or_else_split(options, most):
    model = save_model(DOUBLE.replace("1,N", "B,3"))
    run(model, *STRICTLY, arrays(*[3] * 12)[0])  # What this caches is too small.
    logged()
    inputs = sorted(Path("arrays").iterdir())
    assert_doubled(
        run(model, *STRICTLY, *inputs, "--batch", 12, "--batch-wait", 60, "--workers", 1, *options), [3] * 12
    )
    lines = logged()
    assert [line for line in lines if line.startswith("profile")] == [f"profile x [1,3] [1,3] [{most},3]"]
    assert max(int(line.split()[1]) for line in lines if line.startswith("upload")) <= most * 12


def test_axes_of_one_name_get_one_range():
    model = save_model("g (float[1,T] x, float[T,1] z) => (float[1,1] y) { y = MatMul(x, z) }")
    np.savez("in.npz", x=np.ones((1, 100), np.float32), z=np.ones((100, 1), np.float32))
    assert values_of(run(model, "in.npz", *STRICTLY)[0]).tolist() == [[100]]
    assert logged("profile") == ["profile x [1,1] [1,128] [1,512]", "profile z [1,1] [128,1] [512,1]"]


def test_plans_are_kept_for_one_model_of_gpu(monkeypatch):
    model, photo = colour_model(), picture()
    builds = []
    for gpu in ("16:64", "16:64", "8:64", "16:32"):
        monkeypatch.setenv("SIMULATOR_GPU", gpu)
        run(model, photo, *STRICTLY)
        lines = logged()
        builds.append((lines.count("buildSerializedNetwork"), lines.count("deserializeCudaEngine")))
        assert "timings reused" not in lines
    assert builds == [(1, 1), (0, 1), (1, 1), (1, 1)]  # No plan of another is even tried.
    run(model, photo, *STRICTLY, "--set", "tensorrt.level=1")
    assert {"timings reused", "level 1"} <= set(logged())


@pytest.mark.parametrize(("flags", "builds"), [(["--no-portable"], 0), ([], 1)])
def test_a_plan_of_the_first_release_names_less_of_its_gpu_and_still_opens(monkeypatch, flags, builds):
    def forget_size(manifest, _files):
        form = first_form(manifest)
        form["device"], multiprocessors, _memory = form["device"].rsplit(", ", 2)
        assert multiprocessors.endswith("multiprocessors")

    monkeypatch.setenv("INFERRY_CACHE_MB", "0")
    inferry("build", "-m", colour_model(), *STRICTLY, *flags, "-o", "net.ferry")
    edit_engine(forget_size)
    logged()
    (found,) = run("net.ferry", picture(), *STRICTLY)
    assert (found["runtime"], found["classes"][0]["class"]) == ("tensorrt:gpu", 0)
    assert logged().count("buildSerializedNetwork") == builds


def test_the_second_gpu_has_its_own_context(monkeypatch):
    monkeypatch.setenv("SIMULATOR_GPU", "16:64:2")
    (found,) = run(colour_model(), picture(), "-r", "tensorrt:gpu.1", "--strict")
    assert (found["runtime"], found["classes"][0]["class"]) == ("tensorrt:gpu.1", 0)
    assert logged("loaded") == ["loaded on GPU 1"]


def convolution():
    graph = "g (float[1,1,2,2] x) => (float[1,1,2,2] y) { a = Conv(x, w)  b = Relu(a)  y = Conv(b, w) }"
    np.save("x.npy", np.full((1, 1, 2, 2), 1.0003, np.float32))
    return with_weights(save_model(graph), w=np.full((1, 1, 1, 1), 2, np.float32))


@pytest.mark.parametrize(
    ("version", "precision", "built", "halves", "value"),
    [
        ("10.3", "float32", "built strongly typed", 0, 4.0012),
        ("10.3", "float16", "built weakly typed, float16", 0, 4),
        ("11.0", "float32", "built strongly typed", 0, 4.0012),
        ("11.0", "float16", "built strongly typed", 1, 4),
    ],
)
def test_half_precision_is_a_flag_or_the_graphs_types(monkeypatch, version, precision, built, halves, value):
    use_nvidia(monkeypatch, version)
    done = inferry("run", "-m", convolution(), "x.npy", *STRICTLY, "--task", "raw", "--precision", precision)
    assert values_of(lines_of(done.stdout)[0]) == pytest.approx(value, abs=1e-5)
    assert {built, f"parsed {halves} constants of float16"} <= set(logged())
    assert "warning" not in done.stderr


def test_the_dla_takes_one_shape_in_half_precision():
    assert [one["name"] for one in tensorrt_status()["devices"]] == ["gpu", "dla.0", "dla.1"]
    model = save_model(DOUBLE.replace("1,N", "B,3"))
    options = ["-r", "tensorrt:dla.1", "--strict", "--batch", 4, "--workers", 1]
    done = inferry("run", "-m", model, *arrays(3, 3, 3, 3), *options)
    results = lines_of(done.stdout)
    assert_doubled(results, [3] * 4)
    assert {one["runtime"] for one in results} == {"tensorrt:dla.1"}
    assert done.stderr.count("warning") == done.stderr.count("dla.1 computes in half precision") == 1
    lines = logged()
    assert {"built weakly typed, float16, for DLA core 1", "loaded on DLA core 1"} <= set(lines)
    assert "cuStreamBeginCapture_v2" not in lines


@pytest.mark.parametrize(
    ("version", "device", "said"),
    [
        ("10.3", "dla.2", "use gpu, dla.0, dla.1"),
        ("10.13", "dla", "finds no DLA"),
        ("11.0", "dla.0", "finds no DLA"),
    ],
)
def test_a_dla_that_is_not_there_is_named(monkeypatch, version, device, said):
    use_nvidia(monkeypatch, version)
    assert said in error_of("run", "-m", colour_model(), picture(), "-r", f"tensorrt:{device}", "--strict")


@pytest.mark.parametrize(
    ("zero", "bias", "said"),
    [
        (np.int8(0), np.int8([1]), None),
        (np.uint8(0), np.int8([1]), "only signed"),
        (np.int8(3), np.int8([1]), "zero point"),
        (np.int8(0), np.int32([1]), "quantized bias"),
    ],
)
def test_only_symmetric_signed_bits_are_taken(zero, bias, said):
    graph = """g (float[1,2] x) => (float[1,2] y) <float scale = {0.5}> {
        q = QuantizeLinear(x, scale, zero)
        a = DequantizeLinear(q, scale, zero)
        b = DequantizeLinear(bias, scale)
        y = Add(a, b) }"""
    model = with_weights(save_model(graph), zero=np.array(zero), bias=bias)
    np.save("x.npy", np.float32([[1.1, -2]]))
    if said is None:
        assert values_of(run(model, "x.npy", *STRICTLY, "--precision", "float16")[0]).tolist() == [
            [1.5, -1.5]
        ]
        return
    error = error_of("run", "-m", model, "x.npy", *STRICTLY)
    assert said in error
    assert "convert --to int8 --target tensorrt" in error


def test_a_library_of_tensorrt_plugins_is_registered():
    model = save_model("g (float[1,2] x) => (float[1,2] y) { y = Foreign(x) }")
    error = error_of("run", "-m", model, *arrays(2), *STRICTLY, "-p", STAND_INS / "libforeign.so")
    assert "the plugin Foreign could not be made" in error  # Its creator was found, and makes none.


@pytest.mark.parametrize(("minor", "is_named"), [(2, False), (2, True), (3, False)])
def test_headers_that_are_too_old_leave_the_backend_out(minor, is_named):
    Path("headers").mkdir()
    for name in ("NvInfer.h", "NvInferVersion.h", "NvOnnxParser.h"):
        Path("headers", name).write_text(f"#define NV_TENSORRT_MAJOR 10\n#define NV_TENSORRT_MINOR {minor}\n")
    Path("CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.22)\nproject(probe NONE)\nfunction(inferry_add_backend)\nendfunction()\n"
        f"add_subdirectory({ROOT}/backends/tensorrt tensorrt)\n"
    )
    variable = "INFERRY_TENSORRT_HEADERS" if is_named else "TENSORRT_INCLUDE_DIR"
    done = call(
        "cmake", "-GNinja", "-S.", "-Bout", f"-D{variable}={Path('headers').resolve()}", status=int(is_named)
    )
    assert ("10.3 or later" if minor < 3 else "nvcc") in " ".join(done.stderr.split())


def scenario(name):
    """The arguments of a run that makes many kinds of calls."""
    if name == "pictures":
        photos = [picture(f"{index}.png", (255, 0, 0), (160, 128)) for index in range(3)]
        return ["-m", colour_yolo(), *photos, "--head", "yolov8"]
    graph = "g (float[1,N] x) => (int64[2,M] y) { a = LeakyReLU<alpha = 0.5>(x)  y = NonZero(a) }"
    return ["-m", save_model(graph), *arrays(3, 3), *CUDA_OPS, "--precision", "float16"]


@pytest.mark.parametrize("part", range(4))
@pytest.mark.parametrize(
    "first", ["1", pytest.param("", marks=pytest.mark.slow), pytest.param("3", marks=pytest.mark.slow)]
)
def test_each_call_may_fail(monkeypatch, first, part):
    """From its first call on, only there, or from its third. The run gives right results or errors, and leaks nothing."""
    tried = set()
    monkeypatch.setenv("INFERRY_CACHE_MB", "0")
    for name in ("pictures", "tensors"):
        monkeypatch.delenv("SIMULATOR_FAIL", raising=False)
        command = [INFERRY, "run", *STRICTLY, "--workers", "1", *scenario(name)]

        def answers(text):
            return [
                (one["source"], one.get("detections"), one.get("outputs"))
                for one in lines_of(text)
                if "error" not in one
            ]

        Path("simulator.log").unlink(missing_ok=True)
        wanted = answers(call(*command).stdout)
        functions = sorted({line for line in logged() if " " not in line} - tried)
        tried.update(functions)
        for function in functions[part::4]:
            monkeypatch.setenv("SIMULATOR_FAIL", f"{function}:{first}")
            done = subprocess.run(command, capture_output=True, text=True, timeout=120)
            assert done.returncode in (0, 1), f"{function}: {done.stderr}"
            found = answers(done.stdout)
            assert all(one in wanted for one in found), function
            assert len(found) == len(wanted) if done.returncode == 0 else ": error: " in done.stderr, function
    assert {"cuGraphLaunch", "enqueueV3", "setOutputAllocator", "sift_float32", "to_float32"} <= tried
