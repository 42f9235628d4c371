"""QNN and other providers of ONNX Runtime, on Qualcomm's own simulator of the HTP."""

import re
import shutil
import zipfile
from pathlib import Path

import numpy as np
import onnx
import pytest

from helpers import ROOT, error_of, inferry, lines_of, picture, run, save_model, values_of
from simulated import assert_same_objects, use_simulators

PACKAGE = ROOT / ".deps/onnxruntime-qnn/onnxruntime_qnn"
PROVIDER = PACKAGE / "libonnxruntime_providers_qnn.so"
pytestmark = pytest.mark.skipif(
    not PROVIDER.exists(), reason="`scripts/setup.sh qnn` brings the simulator, on x86-64"
)


@pytest.fixture(autouse=True)
def _provider(_isolated, monkeypatch):
    monkeypatch.setenv("INFERRY_QNN_LIBRARY", str(PROVIDER))
    np.save("x.npy", np.float32([[1, -2, 3]]))


def double(length=3):
    return save_model(f"g (float[1,{length}] x) => (float[1,{length}] y) {{ y = Add(x, x) }}")


def doubled(*arguments, runtime="qnn:htp"):
    done = inferry("run", *arguments, "x.npy", "-v")
    (result,) = lines_of(done.stdout)
    assert result["runtime"] == runtime
    assert values_of(result) == pytest.approx(np.float32([[2, -4, 6]]), abs=0.01)
    return done.stderr


def test_it_is_used_only_when_named():
    doubled("-m", double(), runtime="onnxruntime:cpu")
    assert "simulator" in doubled("-m", "model.onnx", "-r", "qnn", "--strict")


def test_it_is_listed_once():
    listed = inferry("devices").stdout
    assert "qnn:htp" in listed
    assert "onnxruntime:qnn" not in listed


def test_its_context_goes_into_the_cache_and_engine_files():
    doubled("-m", double(), "-r", "qnn:htp")
    assert "took from the cache" in doubled(
        "-m", "model.onnx", "-r", "qnn:htp", "--set", "qnn.htp_performance_mode=burst"
    )
    assert "took from the cache" not in doubled("-m", "model.onnx", "-r", "qnn:htp", "--set", "qnn.vtcm_mb=4")
    inferry("build", "-m", "model.onnx", "-r", "qnn:htp", "--no-portable", "-o", "net.ferry")
    shutil.rmtree("cache")
    assert "loaded the engine" in doubled("-m", "net.ferry")
    assert "not built with vtcm_mb=4" in error_of(
        "run", "-m", "net.ferry", "x.npy", "--set", "qnn.vtcm_mb=4", "--strict"
    )


def precompiled():
    inferry("build", "-m", double(), "-r", "qnn:htp", "-o", "net.ferry")
    with zipfile.ZipFile("net.ferry") as archive:
        return onnx.load_from_string(archive.read("onnx/compiled/1.bin"))


def test_a_precompiled_model_is_run_as_it_is():
    model = precompiled()
    assert [node.op_type for node in model.graph.node] == ["EPContext"]
    onnx.save(model, "context.onnx")
    doubled("-m", "context.onnx")
    assert "compiled ahead" in error_of("run", "-m", "context.onnx", "x.npy", "--shape", "x=1x4")
    assert "compiled ahead" in error_of("run", "-m", "context.onnx", "x.npy", "-r", "onnxruntime", "--strict")


def test_a_precompiled_model_finds_its_context_file():
    model = precompiled()
    attributes = {attribute.name: attribute for attribute in model.graph.node[0].attribute}
    Path("elsewhere").mkdir()
    Path("elsewhere/context.bin").write_bytes(attributes["ep_cache_context"].s)
    attributes["ep_cache_context"].s, attributes["embed_mode"].i = b"context.bin", 0
    onnx.save(model, "elsewhere/context.onnx")
    doubled("-m", "elsewhere/context.onnx")
    assert "file beside it" in error_of("build", "-m", "elsewhere/context.onnx", "-o", "other.ferry")


@pytest.mark.parametrize(
    ("length", "options", "reason"),
    [
        (3, ["-r", "qnn:htp", "--set", f"qnn.backend_path={PACKAGE}/libQnnGpu.so"], "failed to initialize"),
        ("N", ["-r", "qnn:htp"], "--shape"),
        (3, ["-r", "qnn:gpu"], "Adreno"),
        (3, ["-r", "onnxruntime:azure"], "took no part"),
        (3, ["-r", "onnxruntime:cuda"], "INFERRY_ONNXRUNTIME_LIBRARY"),
    ],
)
def test_a_provider_that_fails_is_no_silent_cpu_run(length, options, reason):
    assert reason in doubled("-m", double(length), *options, runtime="onnxruntime:cpu").split("cannot use")[1]
    assert reason in error_of("run", "-m", "model.onnx", "x.npy", *options, "--strict")


def test_nodes_that_are_left_to_the_cpu_are_told():
    model = save_model("g (float[1,3] x) => (float[1,3] y) { a = Add(x, x) b = Sinh(a) y = Asinh(b) }")
    for _ in ("compiled", "cached"):
        assert "leaves 2 nodes to the CPU (Asinh, Sinh)" in doubled("-m", model, "-r", "qnn:htp")
    assert "onnxruntime:cpu" in error_of("run", "-m", model, "x.npy", "-r", "qnn:htp", "--strict")
    doubled("-m", model, "-r", "qnn:htp,onnxruntime:cpu", "--strict")


def test_any_provider_runs_with_its_options(monkeypatch):
    monkeypatch.setenv("INFERRY_ONNXRUNTIME_PROVIDERS", f"qnn={PROVIDER}")
    backend = f"onnxruntime.backend_path={PACKAGE}/libQnnHtp.so"
    doubled("-m", double(), "-r", "onnxruntime:qnn", "--set", backend, "--strict", runtime="onnxruntime:qnn")


def test_its_own_folder_leads_the_dsps_path_after_snpe_has_set_that(monkeypatch):
    use_simulators(monkeypatch)
    log = doubled("-m", double(), "-r", "snpe:dsp,qnn:htp")
    of_snpe, of_both = (path.split(";") for path in re.findall(r"ADSP_LIBRARY_PATH is (.*)", log))
    assert of_both == [str(PACKAGE), *of_snpe]


WITHOUT_FLOAT16 = ["-r", "qnn:htp", "--set", "qnn.soc_model=35"]


def test_a_chip_without_float16_names_the_cure_for_a_float_model():
    cure = "convert --to int8 --target qnn"
    assert cure in doubled("-m", double(), *WITHOUT_FLOAT16, runtime="onnxruntime:cpu")
    assert cure in error_of("run", "-m", "model.onnx", "x.npy", *WITHOUT_FLOAT16, "--strict")
    pooling = "g (float[1,3,8,8] x) => (float[1,3,4,4] y) { y = AveragePool<kernel_shape = [2, 2], strides = [2, 2]>(x) }"
    assert cure in error_of(
        "run", "-m", save_model(pooling), picture(), "--task", "raw", *WITHOUT_FLOAT16, "--strict"
    )
    assert cure not in error_of("run", "-m", double("N"), "x.npy", "-r", "qnn:htp", "--strict")


def test_and_for_a_float_tail():
    model = save_model("""g (float[1,3] x) => (float[1,3] y) <float s = {0.05}, uint8 z = {128}> {
        q = QuantizeLinear(x, s, z)  d = DequantizeLinear(q, s, z)  a = Neg(d)
        r = QuantizeLinear(a, s, z)  e = DequantizeLinear(r, s, z)  y = Sub(x, e) }""")
    assert "to the CPU" not in doubled("-m", model, "-r", "qnn:htp", "--strict")
    assert "has no float16" in doubled("-m", model, *WITHOUT_FLOAT16)
    assert "--target qnn" in error_of("run", "-m", model, "x.npy", *WITHOUT_FLOAT16, "--strict")


def test_yolo(data):
    model, photo = data / "models/yolo11n_320.onnx", data / "images/bus.jpg"
    (found,) = run(model, photo, "-r", "qnn:htp", "--strict")
    assert found["runtime"] == "qnn:htp"
    assert_same_objects(found["detections"], run(model, photo, "--as-exported")[0]["detections"])
