"""Each fault is planted in a real model and must be named; healthy models must pass."""

import json
import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto, version_converter
from onnxruntime import quantization
from onnxruntime.transformers.float16 import convert_float_to_float16
from PIL import Image

from helpers import ROOT, error_of, inferry, picture
from simulated import convert, use_simulators
from surgery import Graph
from verifying import verify

slow = pytest.mark.slow
SCORES = "/model.23/Sigmoid_output_0"
HEADS = [f"/model.23/cv{branch}.{i}/cv{branch}.{i}.2/Conv_output_0" for i in range(3) for branch in (2, 3)]
V5_HEADS = [f"/model.24/m.{level}/Conv_output_0" for level in range(3)]


@pytest.fixture
def yolo(data):
    return data / "models/yolo11n_320.onnx"


@pytest.fixture
def bus(data):
    return data / "images/bus.jpg"


def causes(report):
    return [finding["cause"] for finding in report["findings"]]


def reads_as_nhwc(g):
    return g.before(
        lambda x: g.op("Transpose", g.op("Reshape", x, np.array([1, 320, 320, 3])), perm=[0, 3, 1, 2])
    )


def transposes_again(g):
    return g.before(
        lambda x: g.op("Reshape", g.op("Transpose", x, perm=[0, 2, 3, 1]), np.array([1, 3, 320, 320]))
    )


def swaps_channels(g):
    return g.before(lambda x: g.op("Gather", x, np.array([2, 1, 0]), axis=1))


def shares_a_scale(g):
    scale, zero = np.float32(1.5), np.uint8(0)
    return g.after(
        "output0", lambda y: g.op("DequantizeLinear", g.op("QuantizeLinear", y, scale, zero), scale, zero)
    )


# What is done to the graph, the cause, and the flags that mend it if any do.
PLANTED = {
    "swapped channels": (swaps_channels, "swapped_rgb_bgr", "--color bgr"),
    "divides again": (
        lambda g: g.before(lambda x: g.op("Div", x, np.float32(255))),
        "doubled_normalisation",
        "--mean 0,0,0 --std 1,1,1",
    ),
    "does not divide": (
        lambda g: g.before(lambda x: g.op("Mul", x, np.float32(255))),
        "missing_normalisation",
        "--mean 0,0,0 --std 65025,65025,65025",
    ),
    "reads NHWC": (reads_as_nhwc, "wrong_layout", None),
    "transposes again": (transposes_again, "wrong_layout", None),
    "rows for columns": (
        lambda g: g.before(lambda x: g.op("Transpose", x, perm=[0, 1, 3, 2])),
        "wrong_layout",
        None,
    ),
    "second sigmoid": (lambda g: g.after(SCORES, lambda s: g.op("Sigmoid", s)), "doubled_sigmoid", None),
    "shared scale": (shares_a_scale, "shared_quantization_scale", None),
    "pixels, not divided": (lambda g: g.taking_pixels(0, 1), "missing_normalisation", None),
    "pixels, divided twice": (lambda g: g.taking_pixels(0, 255 * 255), "doubled_normalisation", None),
    "pixels, as for ImageNet": (
        lambda g: g.taking_pixels([123.675, 116.28, 103.53], [58.395, 57.12, 57.375]),
        "wrong_normalisation",
        None,
    ),
    "other weights": (lambda g: g.scale("model.3.conv.weight", 3), "unknown", None),
}
QUICK = {"swapped channels", "divides again", "reads NHWC", "second sigmoid", "shared scale"}


@pytest.mark.parametrize("fault", [f if f in QUICK else pytest.param(f, marks=slow) for f in PLANTED])
def test_a_fault_in_the_graph_is_named(yolo, bus, fault):
    plant, cause, cure = PLANTED[fault]
    arguments = [plant(Graph(yolo)).save(), "--reference", yolo, bus, "--as-exported"]
    if fault == "divides again":  # inferry sees that in the graph, unless a recipe says otherwise.
        assert verify(*arguments, agrees=True)["agreement"] > 0.99
        Path(arguments[0]).with_suffix(".toml").write_text("mean = 0\nstd = 255\n")
    report = verify(*arguments, agrees=False)
    assert causes(report) == [cause]
    if cure:
        assert report["cure"] == cure
        assert verify(*arguments, *cure.split(), agrees=True)["agreement"] > 0.99


@pytest.mark.parametrize(
    ("flags", "cause", "cure"),
    [
        ("--resize stretch", "wrong_resize", "--resize letterbox --align center --pad 114"),
        ("--activation sigmoid", "doubled_sigmoid", "--activation none"),
        pytest.param("--color bgr", "swapped_rgb_bgr", "--color rgb", marks=slow),
        pytest.param("--std 1", "missing_normalisation", "--mean 0,0,0 --std 255,255,255", marks=slow),
        pytest.param(
            "--mean 127.5 --std 127.5", "wrong_normalisation", "--mean 0,0,0 --std 255,255,255", marks=slow
        ),
    ],
)
def test_a_flag_that_contradicts_the_model_is_named(yolo, bus, flags, cause, cure):
    report = verify(yolo, bus, *flags.split(), agrees=False)
    assert (causes(report), report["cure"]) == ([cause], cure)


def test_a_missing_sigmoid_is_added_unless_the_recipe_forbids_it(yolo, bus):
    arguments = [Graph(yolo).outputs(HEADS).save(), "--reference", yolo, bus]
    verify(*arguments, agrees=True)
    report = verify(*arguments, "--activation", "none", agrees=False)
    assert (causes(report), report["cure"]) == (["missing_sigmoid"], "--activation sigmoid")


@slow
def test_two_faults_at_once_are_both_named(yolo, bus):
    report = verify(yolo, bus, "--color", "bgr", "--std", 1, "--as-exported", agrees=False)
    assert causes(report) == ["missing_normalisation", "swapped_rgb_bgr"]


@slow
@pytest.mark.parametrize("where", ["recipe", "graph", "graph as exported"])
def test_wrong_anchors_are_named(data, bus, where):
    """The reference was trained with anchors of its own, and the target has the standard ones."""
    standard = data / "models/yolov5n_fp16.onnx"
    trained = Graph(standard)
    for name in ("Mul_3", "Mul_7", "Mul_11"):
        trained.after(f"/model.24/{name}_output_0", lambda sizes: trained.op("Mul", sizes, np.float16(0.7)))
    target = Graph(standard).outputs(V5_HEADS).save() if where == "recipe" else standard
    arguments = [target, "--reference", trained.save("trained.onnx"), bus]
    report = verify(*arguments, *["--as-exported"] * where.endswith("exported"), agrees=False)
    assert causes(report) == ["wrong_anchors"]
    anchors = [float(side) for side in report["cure"].split()[-1].split(",")]
    assert anchors[:4] + anchors[-2:] == pytest.approx(np.array([10, 13, 16, 30, 373, 326]) * 0.7, rel=0.01)
    if where == "recipe":
        verify(*arguments, *report["cure"].split(), agrees=True)


@slow
@pytest.mark.parametrize(
    ("name", "sigmoids"),
    [
        ("yolov5n_fp16", [f"/model.24/Sigmoid{n}_output_0" for n in ("", "_1", "_2")]),
        ("yolo26n", ["/model.23/Sigmoid_output_0"]),
    ],
)
def test_a_second_sigmoid_is_named_in_other_heads(data, bus, name, sigmoids):
    g = Graph(data / f"models/{name}.onnx")
    for tensor in sigmoids:
        g.after(tensor, lambda scores: g.op("Sigmoid", scores))
    report = verify(g.save(), "--reference", data / f"models/{name}.onnx", bus, "--as-exported", agrees=False)
    assert causes(report) == ["doubled_sigmoid"]


def with_a_large_layer(yolo, half):
    """One layer's values are 100,000 times larger, and scaled back by the next. Float32 does not mind."""
    g = Graph(yolo)

    def there_and_back(x):
        large = g.op("Abs", g.op("Mul", x, np.float32(1e5)))
        if half:
            large = g.op(
                "Cast", g.op("Identity", g.op("Cast", large, to=TensorProto.FLOAT16)), to=TensorProto.FLOAT
            )
        return g.op("Mul", g.op("Div", large, np.float32(1e5)), g.op("Sign", x))

    return g.after("/model.1/act/Mul_output_0", there_and_back).save(f"large{16 if half else 32}.onnx")


def test_float16_overflow_is_named_with_its_layer(yolo, bus):
    arguments = [with_a_large_layer(yolo, True), "--reference", with_a_large_layer(yolo, False), bus]
    report = verify(*arguments, "--as-exported", agrees=False)
    assert causes(report) == ["float16_overflow"]
    assert '"added0"' in report["cure"]


def test_the_published_model_with_crushed_scores_is_mended_or_named(data, bus):
    model = data / "models/broken_scores/yolov8n_320_int8.onnx"
    mended = inferry("run", "-m", model, bus)
    assert "share one quantization scale" in mended.stderr
    assert "bus" in [found["label"] for found in json.loads(mended.stdout)["detections"]]
    warnings = inferry("run", "-m", model, bus, "--as-exported", status=1).stderr.split("error:")[0]
    assert "share one quantization scale" in warnings
    assert causes(verify(model, bus, "--as-exported", agrees=False)) == ["shared_quantization_scale"]
    assert (
        "warning"
        not in inferry("run", "-m", data / "models/yolov8n_320_int8.onnx", bus, "--as-exported").stderr
    )


@slow
def test_crushed_scores_that_no_cut_mends_are_named_without_a_reference(data, bus):
    g = Graph(data / "models/yolov8n-seg_320.onnx")
    g.after("/model.22/Concat_2_output_0", lambda weights: g.op("Abs", weights))  # A tail that cannot go.
    model = shares_a_scale(g).save()
    assert causes(verify(model, bus, agrees=False)) == ["shared_quantization_scale"]


@pytest.mark.parametrize(
    ("name", "source"),
    [
        ("yolov8n_320_int8", "images/bus.jpg"),
        ("mobilenetv2_uint8_qdq", "images/dog_224x224.jpg"),
        pytest.param("yolov8n_320_int8", "coco/images", marks=slow),
        pytest.param("mobilenetv2_uint8_qdq", "coco/images", marks=slow),
        pytest.param("yolo11n-pose_int8", "images/zidane.jpg", marks=slow),
    ],
)
def test_healthy_8_bit_models_agree(data, name, source):
    model = data / f"models/{name}.onnx"
    reference = Graph(model).without_rounding().save("float.onnx")
    report = verify(model, "--reference", reference, data / source, "--layers", agrees=True)
    assert report["score_drift"] > 0
    assert report["layers"]["layer"] is None
    assert ("keypoint_drift" in report) == ("pose" in name)


@slow
@pytest.mark.parametrize("name", ["yolo11n_320", "yolov8n-seg_320"])
def test_healthy_float16_models_agree(data, bus, name):
    model = data / f"models/{name}.onnx"
    onnx.save(convert_float_to_float16(onnx.load(model)), "half.onnx")
    report = verify("half.onnx", "--reference", model, bus, "--as-exported", "--layers", agrees=True)
    assert report["box_overlap"] > 0.98
    assert report["layers"]["layer"] is None
    assert report.get("mask_overlap", 0) > 0.98 or "seg" not in name


def as_for_an_npu(yolo, pictures, std):
    """uint8 NHWC in, split 8-bit heads out, no metadata, and calibrated with whatever fault it has."""

    class Pictures(quantization.CalibrationDataReader):
        left = iter(pictures)

        def get_next(self):
            path = next(self.left, None)
            return path and {"images": np.asarray(Image.open(path).convert("RGB").resize((320, 320)))[None]}

    g = Graph(yolo, metadata=False).taking_pixels(0, std).outputs(HEADS)
    for output, (channels, side) in zip(
        g.graph.output, [(c, s) for s in (40, 20, 10) for c in (64, 80)], strict=True
    ):
        output.CopyFrom(
            onnx.helper.make_tensor_value_info(output.name, TensorProto.FLOAT, [1, channels, side, side])
        )
    onnx.save(version_converter.convert_version(onnx.load(g.save()), 13), "split.onnx")
    quantization.quantize_static(
        "split.onnx",
        "npu.onnx",
        Pictures(),
        op_types_to_quantize=["Conv"],
        per_channel=True,
        activation_type=quantization.QuantType.QUInt8,
        weight_type=quantization.QuantType.QUInt8,
    )
    return "npu.onnx"


@slow
@pytest.mark.parametrize(
    ("std", "flags", "cause"),
    [
        (255, [], None),
        (255, ["--color", "bgr"], "swapped_rgb_bgr"),
        (255, ["--resize", "stretch"], "wrong_resize"),
        (1, [], "missing_normalisation"),
        (255 * 255, [], "doubled_normalisation"),
    ],
)
def test_a_board_is_checked_against_a_saved_reference(data, yolo, std, flags, cause):
    pictures = sorted((data / "coco/images").iterdir())
    shutil.copy(yolo, "net.onnx")
    verify("net.onnx", *pictures[:10], "--as-exported", "--save", "reference.json", agrees=True)
    Path("net.onnx").unlink()
    target = as_for_an_npu(yolo, pictures[-12:], std)
    report = verify(target, "--reference", "reference.json", *pictures[:10], *flags, agrees=cause is None)
    assert causes(report) == [cause] * (cause is not None)
    if std != 255:
        assert "divides by 255, 255, 255" in report["cure"]


@slow
@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--color bgr", "swapped_rgb_bgr"),
        ("--mean 0 --std 255", "missing_normalisation"),
        ("--mean 0.485,0.456,0.406 --std 0.229,0.224,0.225", "missing_normalisation"),
        ("--resize stretch", "wrong_resize"),
        ("--activation sigmoid", "wrong_activation"),
    ],
)
def test_a_classifiers_faults_are_named(data, flags, cause):
    model = data / "models/mobilenetv2_uint8_qdq.onnx"
    reference = Graph(model).without_rounding().save("float.onnx")
    arguments = [model, "--reference", reference, data / "coco/images", "--max-frames", 12, *flags.split()]
    # Its rounding alone nearly uses up the tolerance, and falls differently on each runtime.
    assert causes(verify(*arguments, "-r", "onnxruntime", agrees=False)) == [cause]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"std": 255}, None),
        ({"std": 1}, "missing_normalisation"),
        pytest.param({"std": 255, "custom_string": 'color = "bgr"'}, "swapped_rgb_bgr", marks=slow),
        pytest.param(
            {"std": 255, "outputs": "output0", "range": "0 400"}, "shared_quantization_scale", marks=slow
        ),
    ],
)
def test_an_rknn_file_on_our_simulator(yolo, bus, monkeypatch, settings, cause):
    use_simulators(monkeypatch)
    model = convert(
        yolo, "net.rknn", **{"quantized": 1, "outputs": ",".join(HEADS), "range": "-20 12"} | settings
    )
    report = verify(model, "-m", yolo, bus, agrees=cause is None)
    assert report["target"]["runtime"].startswith("rknn")
    assert report["cause"] == cause
    if cause == "missing_normalisation":
        assert "mean_values=[[0, 0, 0]] and std_values=[[255, 255, 255]]" in report["cure"]


@slow
def test_qualcomms_simulator_of_the_htp_agrees(yolo, bus, monkeypatch):
    provider = ROOT / ".deps/onnxruntime-qnn/onnxruntime_qnn/libonnxruntime_providers_qnn.so"
    if not provider.exists():
        pytest.skip("`scripts/setup.sh qnn` brings the simulator, on x86-64")
    monkeypatch.setenv("INFERRY_QNN_LIBRARY", str(provider))
    report = verify(yolo, bus, "-r", "qnn:htp", agrees=True)
    assert report["target"]["runtime"] == "qnn:htp"
    assert report["box_overlap"] > 0.95


def test_layers_finds_the_first_that_differs(yolo, bus):
    target = Graph(yolo).scale("model.7.conv.weight", 1.02).save()
    layers = verify(target, "--reference", yolo, bus, "--as-exported", "--layers", agrees=True)["layers"]
    assert (layers["layer"], layers["op"]) == ("/model.7/conv/Conv", "Conv")
    assert layers["error"] == pytest.approx(0.02, abs=0.01)


@slow
def test_two_runtimes_part_at_no_layer(yolo, bus):
    report = verify(yolo, bus, "-r", "openvino", "--layers", agrees=True)
    assert (report["target"]["runtime"], report["reference"]["runtime"]) == (
        "openvino:cpu",
        "onnxruntime:cpu",
    )
    assert report["layers"]["layer"] is None
    assert report["layers"]["compared"] > 250


def test_the_worst_pictures_are_written_side_by_side(yolo, bus):
    grey = picture("grey.png", (114, 114, 114))
    text = inferry(
        "verify", "-m", yolo, grey, bus, "--as-exported", "--std", 65025, "-o", "worst/", status=1
    ).stdout
    assert "doubled_normalisation" in text
    assert "--std 255,255,255" in text
    both = np.asarray(Image.open("worst/worst1_bus.jpg"), np.float32)
    assert both.shape == (1080, 2 * 810, 3)
    changed = np.abs(both - np.tile(np.asarray(Image.open(bus)), (1, 2, 1))).max(axis=2)[:1000] > 60
    assert (
        changed[:, :810].sum() > 10_000 > 1000 > changed[:, 810:].sum()
    )  # Only the reference finds anything.


@slow
def test_less_padding_is_no_fault_unless_the_tolerance_is_tight(data, yolo):
    arguments = [yolo, data / "video/car-detection.mp4", "--max-frames", 10]
    verify(*arguments, agrees=True)
    report = verify(*arguments, "--tolerance", 0.01, agrees=False)
    assert (causes(report), report["cure"]) == (["specialisation"], "--as-exported")


def test_finding_nothing_proves_nothing(yolo):
    assert "prove nothing" in error_of("verify", "-m", yolo, picture(colour=(114, 114, 114)), "--as-exported")


def test_a_model_against_itself_is_warned_of_and_nan_proves_nothing(data):
    command = ["verify", "-m", data / "models/mnist.onnx", "-r", "onnxruntime", "--task", "raw", "x.npy"]
    np.save("x.npy", np.ones((1, 1, 28, 28), np.float32))
    assert "both sides are this file" in inferry(*command).stderr
    np.save("x.npy", np.full((1, 1, 28, 28), np.nan, np.float32))
    assert "all NaN" in error_of(*command)
