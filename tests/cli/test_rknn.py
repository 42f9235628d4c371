"""The RKNN backend, on our simulator of librknnrt.so."""

import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from helpers import (
    BUILD,
    ROOT,
    call,
    colour_model,
    counters,
    error_of,
    inferry,
    lines_of,
    picture,
    run,
    save_model,
    values_of,
)
from simulated import (
    YOLOV5_TENSORS,
    assert_same_objects,
    assert_same_scores,
    changing_colours,
    convert,
    echo_model,
    logged,
    noise,
    survive_each_failure,
    use_simulators,
)

STEP = 1.01 / 255
YOLOV5 = {"quantized": 1, "std": 255, "outputs": ",".join(YOLOV5_TENSORS), "range": "-12 6"}


@pytest.fixture(autouse=True)
def _simulated(_isolated, monkeypatch):
    use_simulators(monkeypatch)


def echo(**settings):
    return convert(echo_model(), "net.rknn", **{"quantized": 1, "std": 255, **settings})


def assert_is_noise(result, size=(10, 6)):
    assert result["runtime"].startswith("rknn:npu")
    np.testing.assert_allclose(values_of(result)[0].transpose(1, 2, 0), noise(size=size), atol=STEP)


@pytest.mark.parametrize("age", ["current", "old"])
@pytest.mark.parametrize("outputs", ["native", "float"])
@pytest.mark.parametrize("zero_copy", [True, False])
def test_both_paths_give_the_picture_back(monkeypatch, age, outputs, zero_copy):
    use_simulators(monkeypatch, age)
    noise()
    options = ["--set", f"rknn.zero_copy={zero_copy}", "--set", f"rknn.outputs={outputs}"]
    assert_is_noise(run(echo(offset=64), "noise.png", "--task", "raw", *options)[0])
    calls = logged()
    assert ("rknn_set_io_mem" in calls, "rknn_inputs_set" in calls) == (zero_copy, not zero_copy)
    assert ("flags 8192" in calls) == (age == "current")
    shown = json.loads(inferry("inspect", "net.rknn", "--json", "--task", "raw", *options).stdout)
    assert shown["outputs"][0]["type"] == ("int8" if outputs == "native" else "float32")


def test_half_precision_and_fixed_point_are_read():
    noise()
    assert_is_noise(run(convert(echo_model(), "half.rknn", std=255), "noise.png", "--task", "raw")[0])
    (fixed,) = run(echo(fixed_point=6), "noise.png", "--task", "raw")
    np.testing.assert_allclose(values_of(fixed)[0].transpose(1, 2, 0), noise(), atol=1 / 64)


def test_normalisation_is_applied_once():
    noise()
    done = inferry("run", "-m", echo(), "noise.png", "--task", "raw", "--std", "255,255,255")
    assert "built in" in done.stderr
    assert_is_noise(lines_of(done.stdout)[0])
    bare = convert(echo_model(), "bare.rknn")
    assert_is_noise(
        run(bare, "noise.png", "--task", "raw", "--std", "255,255,255", "--set", "rknn.input=float")[0]
    )


def test_tensors_are_copied_into_padded_rows():
    np.save("x.npy", np.rint(noise()[None] * 255).astype(np.uint8))
    assert_is_noise(run(echo(), "x.npy", "--task", "raw")[0])


def test_the_custom_string_is_a_recipe_that_files_and_flags_beat():
    recipe = 'task = "classify"\ncolor = "bgr"\nlabels = ["b", "g", "r"]\nstd = [255, 255, 255]'
    model = convert(colour_model(), "net.rknn", std=255, custom_string=recipe)
    done = inferry("run", "-m", model, picture(colour=(250, 0, 0)))
    assert lines_of(done.stdout)[0]["classes"][0]["label"] == "r"
    assert "warning" not in done.stderr
    Path("net.toml").write_text('labels = ["one", "two", "three"]')
    assert run(model, "picture.png")[0]["classes"][0]["label"] == "three"
    assert run(model, "picture.png", "--color", "rgb")[0]["classes"][0]["label"] == "one"


@pytest.mark.parametrize(("text", "warns"), [("model v1.2", False), ('colour_order = "bgr"', True)])
def test_another_custom_string_is_passed_over(text, warns):
    done = inferry("run", "-m", convert(colour_model(), "net.rknn", custom_string=text), picture())
    assert ("no recipe" in done.stderr) == warns


@pytest.mark.parametrize(
    ("chip", "options", "masks"),
    [
        ("rk3588", [], set()),
        ("rk3588", ["--set", "rknn.cores=spread"], {1, 2, 4}),
        ("rk3576", ["--set", "rknn.cores=spread"], {1, 2}),
        ("rk3566", ["--set", "rknn.cores=spread"], set()),
        ("rk3588", ["-r", "rknn:npu2"], {4}),
        ("rk3588", ["--set", "rknn.cores=together"], {7}),
    ],
)
def test_workers_get_duplicates_that_are_pinned_only_on_request(monkeypatch, chip, options, masks):
    monkeypatch.setenv("SIMULATOR_CHIP", chip)
    monkeypatch.setenv("INFERRY_RKNN_CHIP", chip)
    clip, wanted = changing_colours(60)
    model = convert("net.onnx", "net.rknn", std=255)
    found = run(model, clip, "--workers", 3, *options)
    calls = logged()
    assert {int(line.split()[1]) for line in calls if line.startswith("cores")} == masks
    assert calls.count("rknn_init") == 1
    assert calls.count("rknn_dup_context") >= 3
    assert_same_scores(found, wanted)


def test_a_batched_model_is_loaded_for_each_worker():
    clip, wanted = changing_colours(20)
    found = run(convert(colour_model("two.onnx", batch=2), "net.rknn", std=255), clip, "--workers", 2)
    assert "rknn_dup_context" not in logged()
    assert_same_scores(found, wanted)


def test_each_input_is_pixels_or_data_by_itself():
    graph = "g (float[1,3,6,10] x, float[1,1,6,10] gain) => (float[1,3,6,10] y) { y = Mul(x, gain) }"
    model, pixels = convert(save_model(graph), "net.rknn"), np.rint(noise() * 255)
    (found,) = run(model, "noise.png", "--task", "raw", "--constants", "gain=0.5")
    np.testing.assert_array_equal(values_of(found)[0].transpose(1, 2, 0), pixels / 2)
    assert logged().count("rknn_init") == 1

    np.savez("both.npz", x=pixels[None].astype(np.uint8), gain=np.full((1, 1, 6, 10), -0.25, np.float32))
    (found,) = run(model, "both.npz", "--task", "raw", "--set", "rknn.float_inputs=gain")
    np.testing.assert_array_equal(values_of(found)[0].transpose(1, 2, 0), pixels / -4)
    assert "gain" in error_of("run", "-m", model, "both.npz", "--set", "rknn.float_inputs=gian", status=2)


def test_dynamic_shapes():
    model = convert(echo_model("1,3,H,W"), "net.rknn", quantized=1, std=255, shapes="1x3x6x10 1x3x8x4")
    noise()
    assert_is_noise(run(model, "noise.png", "--task", "raw")[0])
    noise(size=(4, 8))
    for options in (["--size", "4x8"], ["--shape", "x=1x3x8x4"], ["--shape", "x=1x8x4x3"]):
        assert_is_noise(run(model, "noise.png", "--task", "raw", *options)[0], (4, 8))
    assert "[1,6,10,3], [1,8,4,3]" in error_of(
        "run", "-m", model, "noise.png", "--task", "raw", "--size", "4x6"
    )

    for index, shape in enumerate([(1, 6, 10, 3), (1, 8, 4, 3), (1, 6, 10, 3)]):
        np.save(f"{index}.npy", np.full(shape, 51, np.uint8))
    results = run(model, "0.npy", "1.npy", "2.npy", "--task", "raw", "--workers", 1)
    assert sorted(values_of(one).shape for one in results) == [(1, 3, 6, 10), (1, 3, 6, 10), (1, 3, 8, 4)]
    assert all(values_of(one) == pytest.approx(0.2, abs=STEP) for one in results)


def test_unlisted_shapes_are_diverted_alone_even_if_they_come_first():
    convert(echo_model("1,3,H,W"), "net.rknn", shapes="1x3x6x10 1x3x8x4")
    for index, height in enumerate([7] * 9 + [6]):
        np.save(f"{index}.npy", np.ones((1, 3, height, 10), np.float32))
    options = ["-m", "net.onnx", "--task", "raw", "--set", "rknn.input=float", "--workers", 1]
    results = run("net.rknn", *sorted(Path().glob("*.npy")), *options, "-r", "rknn,onnxruntime")
    assert [one["runtime"] for one in results] == ["onnxruntime:cpu"] * 9 + ["rknn:npu"]


@pytest.mark.parametrize(("batches", "runs"), [((1, 4), None), ((1, 2, 4), 2), ((1, 2, 3, 4), 4)])
def test_a_short_batch_never_falls_between_the_listed_ones(batches, runs):
    shapes = " ".join(f"{batch}x3x6x10" for batch in batches)
    model = convert(echo_model("N,3,6,10"), "net.rknn", quantized=1, std=255, shapes=shapes)
    photos = [picture(f"{index}.png", (30 * index,) * 3) for index in range(7)]
    options = ["--task", "raw", "--batch", 4, "--batch-wait", 60, "--workers", 1, "-v"]
    done = inferry("run", "-m", model, *photos, *options)
    levels = [255 * values_of(one).mean() for one in lines_of(done.stdout)]
    assert levels == pytest.approx(range(0, 210, 30), abs=1)
    assert f"a batch of {runs} gives" in done.stderr if runs else "single inputs" not in done.stderr


def test_a_custom_op_runs_from_its_one_definition(monkeypatch):
    negate = save_model("g (float[1,3] x) => (float[1,3] y) { y = Neg(x) }")
    model = convert(negate, "net.rknn", op="cstLeakyReLU", op__alpha=0.25)
    for name in "abc":
        np.save(f"{name}.npy", np.float32([[-2, 4, 8]]))
    for result in run(model, "a.npy", "b.npy", "c.npy", "--workers", 2):
        assert values_of(result).tolist() == [[2, -1, -2]]
    assert "rknn_dup_context" not in logged()

    assert "-p" in error_of("run", "-m", convert(negate, "other.rknn", op="cstMystery"), "a.npy")
    use_simulators(monkeypatch, "old")
    assert "1.6 or later" in error_of("run", "-m", model, "a.npy")


@pytest.mark.parametrize(
    ("settings", "failure", "expected"),
    [
        ({"target_platform": "rk3566"}, "", "converted for rk3566; convert it again with --target rk3588"),
        ({"compiler": "compiler version: 9.1.0 (x)"}, "", "rknn-toolkit2 9.1.0, and librknnrt.so is 2.3.2"),
        ({}, "rknn_init:1:-1", "no rknpu driver"),
        ({}, "rknn_init:1:-10", "NPU driver do not fit"),
    ],
)
def test_a_refusal_is_explained(monkeypatch, settings, failure, expected):
    monkeypatch.setenv("SIMULATOR_FAIL", failure)
    assert expected in error_of("run", "-m", echo(**settings), picture())


def test_a_real_file_tells_its_chip(monkeypatch, data):
    monkeypatch.setenv("INFERRY_RKNN_CHIP", "RK3568")
    assert "converted for rk3588" in error_of(
        "inspect", data / "models/vendor/multiple_input_demo_rk3588.rknn"
    )


def test_wrong_outputs_shapes_and_options_are_named():
    command = ["run", "-m", echo(), picture(), "--task", "raw"]
    assert 'no output "z", and a compiled file gives only those that it was converted with: y' in error_of(
        *command, "--outputs", "z"
    )
    assert "converted for [1,6,10,3]" in error_of(*command, "--size", "32x32")
    assert "zero_copy" in error_of(*command, "--set", "rknn.zerocopy=no", status=2)
    assert "native, float" in error_of(*command, "--set", "rknn.outputs=half", status=2)


@pytest.mark.parametrize("zero_copy", [True, False])
def test_a_failure_of_any_call_is_survived(monkeypatch, zero_copy):
    noise()
    arguments = ["-m", echo(), "noise.png", "--task", "raw", "--set", f"rknn.zero_copy={zero_copy}"]
    arguments += ["--set", "rknn.cores=spread"]
    functions, errors = survive_each_failure(monkeypatch, arguments, assert_is_noise)
    fatal = {
        "rknn_init",
        "rknn_query",
        "rknn_run",
        "rknn_inputs_set",
        "rknn_outputs_get",
        "rknn_outputs_release",
    }
    assert set(errors) == fatal & functions
    assert len(functions - fatal) >= 3
    assert all(function in error for function, error in errors.items())


def test_a_run_goes_on_with_the_onnx_model_when_the_npu_fails(monkeypatch):
    clip, wanted = changing_colours(40)
    monkeypatch.setenv("SIMULATOR_FAIL", "rknn_run:15:-2")
    model = convert("net.onnx", "net.rknn", quantized=1, std=255)
    done = inferry("run", "-m", model, "-m", "net.onnx", clip, "--workers", 3, "--stats", "stats.json")
    found = lines_of(done.stdout)
    assert (found[0]["runtime"], found[-1]["runtime"]) == ("rknn:npu", wanted[0]["runtime"])
    assert done.stderr.count("the NPU timed out") == 1
    assert counters()[0]["processed"] == 40
    assert_same_scores(found, wanted)


def test_an_engine_file_carries_it():
    noise()
    inferry("build", "-m", echo(), "-m", "net.onnx", "--task", "raw", "-o", "net.ferry")
    done = inferry("run", "-m", "net.ferry", "noise.png")
    assert_is_noise(lines_of(done.stdout)[0])
    assert "warning" not in done.stderr


def test_yolov5_with_8_bit_heads(data):
    original, photo = data / "models/yolov5n_fp16.onnx", data / "images/bus.jpg"
    (found,) = run(convert(original, "net.rknn", **YOLOV5), photo)
    assert found["runtime"] == "rknn:npu"
    assert_same_objects(found["detections"], run(original, photo, "--as-exported")[0]["detections"])


def test_a_plugin_of_rknn_infer_template(data):
    source = ROOT / "tests/cli/plugins/yolov5.cpp"
    call(
        "c++",
        "-std=c++17",
        "-shared",
        "-fPIC",
        f"-I{ROOT}/plugins/rknn_template/include",
        source,
        "-o",
        "libyolov5.so",
    )
    square = Image.open(data / "images/bus.jpg").resize((640, 640))
    square.save("picture.png")
    Path("picture.rgb").write_bytes(square.tobytes())
    original = data / "models/yolov5n_fp16.onnx"
    done = call(BUILD / "bin/rknn_infer", "-m", convert(original, "net.rknn", **YOLOV5), "-p", "yolov5")
    assert "rknn_run" in logged()
    score, x = map(float, done.stdout.split())
    people = run(original, "picture.png", "--as-exported")[0]["detections"]
    assert score == pytest.approx(people[0]["score"], abs=0.05)
    assert min(abs(x - (one["box"][0] + one["box"][2]) / 2) for one in people[:3]) < 4


def test_four_axes_that_are_no_picture_keep_the_onnx_order():
    model = convert(echo_model("1,2,2,4"), "net.rknn")
    x = np.arange(16, dtype=np.float32).reshape(1, 2, 2, 4)
    np.save("x.npy", x)
    np.testing.assert_array_equal(values_of(run(model, "x.npy")[0]), x)
