"""The SNPE backend, on our simulator of libSNPE.so."""

import json
from pathlib import Path

import numpy as np
import onnx
import pytest

from helpers import error_of, ffmpeg, inferry, lines_of, picture, run, save_model, values_of
from simulated import (
    YOLOV5_LAYERS,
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


@pytest.fixture(autouse=True)
def _simulated(_isolated, monkeypatch):
    use_simulators(monkeypatch)
    noise()


def echo(**settings):
    return convert(echo_model(), "net.dlc", nhwc=1, quantized=1, **settings)


def raw(model, *options):
    return run(model, "noise.png", "--task", "raw", *options)[0]


def assert_is_noise(result):
    np.testing.assert_allclose(values_of(result)[0], noise(), atol=1.01 / 255)


@pytest.mark.parametrize(
    ("options", "runtime", "order"),
    [
        ([], "snpe:dsp+gpu+cpu", "210"),
        (["-r", "snpe:dsp"], "snpe:dsp+cpu", "20"),
        (["-r", "snpe:dsp", "--strict"], "snpe:dsp", "2"),
        (["-r", "snpe:aip,snpe:gpu-fp16,snpe:dsp", "--strict"], "snpe:gpu-fp16+dsp", "32"),
        (["-r", "snpe:cpu"], "snpe:cpu", "0"),
    ],
)
def test_results_name_the_devices_that_were_permitted(options, runtime, order):
    done = inferry("run", "-m", echo(), "noise.png", "--task", "raw", *options)
    (result,) = lines_of(done.stdout)
    assert_is_noise(result)
    assert result["runtime"] == runtime
    assert set(logged("order")) == {f"order {order}"}
    assert ("does not say which" in done.stderr) == ("+" in runtime)
    assert ("cannot use snpe:aip" in done.stderr) == any("aip" in option for option in options)


def test_a_layer_that_needs_the_cpu_fails_when_strict():
    assert_is_noise(raw(echo(cpu_layer=1), "-r", "snpe:dsp"))
    error = error_of("run", "-m", "net.dlc", "noise.png", "-r", "snpe:dsp", "--strict")
    assert "no listed runtime takes a layer (error 402)" in error


def test_a_missing_dsp_is_a_visible_fallback(monkeypatch):
    monkeypatch.setenv("SIMULATOR_PROCESSORS", "0")
    done = inferry("run", "-m", echo(), "noise.png", "--task", "raw", "-r", "snpe:dsp")
    assert "cannot use snpe:dsp" in done.stderr
    assert lines_of(done.stdout)[0]["runtime"] == "snpe:cpu"


@pytest.mark.parametrize("given", ["/opt/qnn", "/opt/skel:/dsp"])
def test_the_dsp_finds_its_code_whoever_has_set_its_path(monkeypatch, given):
    monkeypatch.setenv("ADSP_LIBRARY_PATH", given)
    done = inferry("devices", "--json", "-v")
    (snpe,) = [one for one in json.loads(done.stdout)["runtimes"] if one["name"] == "snpe"]
    assert "dsp" in [one["name"] for one in snpe["devices"] if one["usable"]]
    assert f"ADSP_LIBRARY_PATH is {given};" in done.stderr
    assert ("semicolons" in done.stderr) == (":" in given)


def test_devices_tells_the_version_and_what_is_there(monkeypatch):
    def listed():
        return next(
            one
            for one in json.loads(inferry("devices", "--json").stdout)["runtimes"]
            if one["name"] == "snpe"
        )

    assert listed()["version"] == "2.40.0.251030"
    assert [one["name"] for one in listed()["devices"] if one["usable"]] == ["dsp", "gpu", "gpu-fp16", "cpu"]
    monkeypatch.setenv("SIMULATOR_VERSION", "3.0.0")
    assert "version 3.0.0" in listed()["problem"]


@pytest.mark.parametrize(
    ("name", "number"),
    {
        "default": 0,
        "balanced": 0,
        "high_performance": 1,
        "power-saver": 2,
        "system_settings": 3,
        "sustained_high_performance": 4,
        "BURST": 5,
        "low_power_saver": 6,
        "high_power_saver": 7,
        "low_balanced": 8,
        "extreme_power_saver": 9,
    }.items(),
)
def test_each_profile_has_its_own_name(name, number):
    raw(echo(), "--set", f"snpe.profile={name}")
    assert set(logged("profile")) == {f"profile {number}"}


@pytest.mark.parametrize("age", ["current", "old"])
@pytest.mark.parametrize(
    ("option", "kind", "call"),
    [
        ("buffers=quantized", "uint8", "Snpe_UserBufferEncodingTfN_Create"),
        ("buffers=float", "float32", "Snpe_UserBufferEncodingFloat_Create"),
        ("shared_memory=true", "uint8", "Snpe_SNPE_Register"),
        ("platform=unsignedPD:ON", "uint8", "platform unsignedPD:ON"),
    ],
)
def test_every_kind_of_buffer(monkeypatch, age, option, kind, call):
    use_simulators(monkeypatch, age)
    assert_is_noise(raw(echo(), "--set", f"snpe.{option}"))
    assert logged(call)
    shown = json.loads(
        inferry("inspect", "net.dlc", "--json", "--set", f"snpe.{option}", "--task", "raw").stdout
    )
    assert shown["inputs"][0]["type"] == shown["outputs"][0]["type"] == kind


def test_an_output_s_scale_is_read_after_each_execution():
    picture("dark.png", (20, 10, 5), (10, 6))
    for result in run(echo(), "dark.png", "noise.png", "dark.png", "--task", "raw", "--workers", 1):
        if result["source"] == "dark.png":
            np.testing.assert_allclose(values_of(result)[0, 0, 0] * 255, (20, 10, 5), atol=0.1)


def test_outputs_by_layer_by_tensor_and_by_both():
    model = onnx.load(
        save_model("g (float[1,2] x) => (float[1,2] y, float[1,2] z) { a = Neg(x) y = Abs(a) z = Add(a, a) }")
    )
    for node in model.graph.node:
        node.name = node.op_type
    onnx.save(model, "model.onnx")
    np.save("x.npy", np.float32([[1, -2]]))
    known = {"a": [-1, 2], "Neg": [-1, 2], "y": [1, 2], "z": [-2, 4], "Add": [-2, 4]}
    for wanted in ([], ["z", "a"], ["Neg", "Add"], ["Add", "y", "a"]):
        (result,) = run(
            convert("model.onnx", "net.dlc"), "x.npy", *(["--outputs", ",".join(wanted)] if wanted else [])
        )
        assert [(name, output["data"]) for name, output in result["outputs"].items()] == [
            (name, known[name]) for name in wanted or "yz"
        ]
    assert 'no tensor or layer "Sub"; its outputs are' in error_of(
        "run", "-m", "net.dlc", "x.npy", "--outputs", "a,Sub"
    )


@pytest.mark.parametrize("options", [["--size", "4x8"], ["--shape", "x=1x8x4x3"], ["--shape", "x=1x3x8x4"]])
def test_a_new_input_shape(options):
    pixels = noise(size=(4, 8))
    np.testing.assert_allclose(values_of(raw(echo(), *options))[0], pixels, atol=1.01 / 255)


def test_the_init_cache_is_kept_and_the_model_left_alone():
    before = Path(echo()).read_bytes()
    raw("net.dlc")
    assert logged("cache")[0] == "cache made"
    assert_is_noise(raw("net.dlc"))
    assert set(logged("cache")) == {"cache used"}
    raw("net.dlc", "--set", "snpe.init_cache=false")
    assert not logged("cache")
    assert Path("net.dlc").read_bytes() == before


def test_an_op_package_is_registered_once():
    command = ["run", "-m", echo(udo="libUdoMineReg.so"), "noise.png", "--task", "raw", "--workers", 2]
    assert "--set snpe.udo=" in error_of(*command)
    assert "no file" in error_of(*command, "--set", "snpe.udo=libUdoMineReg.so", status=2)
    Path("libUdoMineReg.so").touch()
    assert_is_noise(lines_of(inferry(*command, "--set", "snpe.udo=libUdoMineReg.so").stdout)[0])


def test_a_failure_of_any_call_is_survived(monkeypatch):
    arguments = [
        "-m",
        echo(),
        "noise.png",
        "--task",
        "raw",
        "-r",
        "snpe:dsp",
        "--shape",
        "x=1x6x10x3",
        "--outputs",
        "y",
    ]
    functions, errors = survive_each_failure(
        monkeypatch, [*arguments, "--set", "snpe.shared_memory=1"], assert_is_noise
    )
    assert len(functions) > 40
    assert "an injected failure (error 1210)" in errors["Snpe_SNPE_ExecuteUserBuffers"]
    assert all(
        "an injected failure" in errors[name]
        for name in functions
        if "Create" in name or "Builder_Set" in name
    )


def test_workers_have_a_network_each_and_fail_over(monkeypatch):
    clip, wanted = changing_colours(40)
    monkeypatch.setenv("SIMULATOR_FAIL", "Snpe_SNPE_ExecuteUserBuffers:25:911")
    model = convert("net.onnx", "net.dlc", quantized=1)
    found = run(model, "-m", "net.onnx", "-r", "snpe:dsp", clip, "--workers", 3)
    assert (found[0]["runtime"], found[-1]["runtime"]) == ("snpe:dsp+cpu", wanted[0]["runtime"])
    assert len(logged("Snpe_SNPEBuilder_Build")) >= 3
    assert_same_scores(found, wanted)


@pytest.mark.parametrize("device", ["gpu", "dsp"])
def test_yolov5_with_three_nhwc_heads_chosen_by_layer(data, device):
    original, photo = data / "models/yolov5n_fp16.onnx", data / "images/bus.jpg"
    model = convert(original, "net.dlc", nhwc=1, quantized=1)
    options = ["--outputs", ",".join(YOLOV5_LAYERS), "-r", f"snpe:{device}", "--strict"]
    shown = json.loads(inferry("inspect", model, "--json", *options).stdout)
    assert [output["shape"] for output in shown["outputs"]] == [[1, side, side, 255] for side in (80, 40, 20)]
    assert_same_objects(
        run(model, photo, *options)[0]["detections"], run(original, photo, "--as-exported")[0]["detections"]
    )


def test_state_that_is_fed_back_is_quantized_anew():
    graph = """g (float[1,160] x, float[1,1] state) => (float[1,1] y, float[1,1] next) <float one = {1}> {
        y = Identity(state) next = Add(state, one) }"""
    model = convert(save_model(graph), "net.dlc", quantized=1, range="0 8")
    sound = ffmpeg("-f", "lavfi", "-i", "sine=r=16000:d=0.04", "tone.wav")
    results = run(model, sound, "--sample-rate", 16000, "--window", 160, "--feedback", "next=state")
    assert [values_of(one).item() for one in results] == pytest.approx([0, 1, 2, 3], abs=0.1)


def test_another_size_costs_one_more_build():
    raw(echo(), "--workers", 1)
    usual = len(logged("order"))
    raw("net.dlc", "--workers", 1, "--size", "4x8")
    assert len(logged("order")) == usual + 1
