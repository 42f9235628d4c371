"""The built-in engine against the onnx package's node cases, and against ONNX Runtime on real models."""

import copy
import importlib
import re
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import numpy_helper
from onnx.backend.test.case import node as node_cases
from PIL import Image

import inferry
from helpers import ROOT, save_model

# The ops that the engine's source lists, but for the wrapper of custom ones.
SOURCE = "".join(path.read_text() for path in (ROOT / "backends/builtin/ops").glob("*.cpp"))
OPS = sorted(set(re.findall(r'\{"([A-Z][A-Za-z]+)",', SOURCE)))
CASES = Path(node_cases.__file__).parent


def session_for(model, **options):
    return inferry.Session(inferry.Model(model, runtime="builtin", strict=True, task="raw", **options))


def cases_of(op):
    # Collecting the cases of all ops would take most of a minute.
    modules = {name.stem.replace("_", "").removesuffix("op"): name.stem for name in CASES.glob("*.py")}
    importlib.import_module(f"{node_cases.__name__}.{modules[op.lower()]}")
    return [case for case in node_cases._NodeTestCases if [n.op_type for n in case.model.graph.node] == [op]]


def as_array(value):
    return numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else np.asarray(value)


def with_constants(case, computed):
    """The cases give weights and parameters as inputs. All but the first `computed` become constants."""
    model = copy.deepcopy(case.model)
    inputs = dict(zip([i.name for i in model.graph.input], map(as_array, case.data_sets[0][0]), strict=True))
    for name in list(inputs)[computed:]:
        model.graph.initializer.append(numpy_helper.from_array(inputs.pop(name), name))
    del model.graph.input[computed:]
    if not inputs:  # A model needs one.
        inputs["unused"] = np.zeros(1, np.float32)
        model.graph.input.append(onnx.helper.make_tensor_value_info("unused", onnx.TensorProto.FLOAT, [1]))
    return model.SerializeToString(), inputs


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("op", OPS)
def test_a_node_case_of_onnx_is_computed_rightly_or_refused(op):
    taken = set()
    for case in cases_of(op):
        if not all(value.type.HasField("tensor_type") for value in case.model.graph.input):
            continue
        for computed in {0, 1, len(case.model.graph.input)}:
            model, inputs = with_constants(case, computed)
            try:
                outputs = session_for(model).run(inputs)
            except inferry.Error:
                continue
            taken.add(case.name)
            for actual, expected in zip(outputs.values(), map(as_array, case.data_sets[0][1]), strict=True):
                assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), case.name
                np.testing.assert_allclose(actual, expected, case.rtol, 1e-6, err_msg=case.name)
    assert taken


def picture_for(data, info):
    """A real picture, in the input's shape and type."""
    shape = [length or usual for length, usual in zip(info.shape, (2, 3, 96, 160), strict=True)]
    is_last = shape[3] == 3
    size = (shape[2], shape[1]) if is_last else (shape[3], shape[2])
    pixels = np.asarray(Image.open(data / "images/bus.jpg").resize(size)) / 255
    pixels = np.stack([np.roll(pixels, 7 * i, axis=0) for i in range(shape[0])])
    return np.ascontiguousarray(
        pixels if is_last else pixels.transpose(0, 3, 1, 2)[:, : shape[1]], info.dtype
    )


def both_outputs(data, name, **options):
    path = data / f"models/{name}.onnx"
    model = inferry.Model(path, runtime="builtin", strict=True, task="raw", **options)
    info = model.inputs[0]
    picture = picture_for(data, info)
    if name.endswith(("_rec", "_cls")):  # They read lines of 48 pixels.
        picture = np.ascontiguousarray(picture[:, :, ::2])
    settings = onnxruntime.SessionOptions()
    settings.log_severity_level = 3
    # Unfused, a quantized graph is computed as its nodes say, on any processor.
    settings.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    expected = onnxruntime.InferenceSession(path, settings).run(None, {info.name: picture})
    actual = list(inferry.Session(model).run(picture).values())
    assert [(a.shape, a.dtype) for a in actual] == [(e.shape, e.dtype) for e in expected]
    return [(a.astype(np.float64), e.astype(np.float64)) for a, e in zip(actual, expected, strict=True)]


FLOAT_MODELS = [
    *("mnist", "yolo11n_320", "yolov8n", "yolov8n-seg_320", "yolox_nano", "yunet_n_dynamic"),
    *(f"families/{name}" for name in ("fastestdet", "mobilefacenet", "nanodet_m_320", "scrfd_500m_kps")),
    *(f"families/{name}" for name in ("ppocr_cls", "ppocr_det", "ppocr_rec", "selfie_segmentation")),
    *(f"families/{name}" for name in ("super_resolution", "tcmonodepth_tcsmallnet_192x320")),
    *(f"families/{name}" for name in ("ultraface_rfb_320", "yolo-fastestv2_2heads")),
]


@pytest.mark.parametrize("name", FLOAT_MODELS)
def test_a_float_model_gives_onnx_runtimes_values(data, name):
    for actual, expected in both_outputs(data, name):
        np.testing.assert_allclose(actual, expected, rtol=1e-3, atol=5e-4)


def test_a_model_that_ranks_its_boxes_gives_onnx_runtimes_best(data):
    [(actual, expected)] = both_outputs(data, "yolo26n")
    np.testing.assert_allclose(actual[0, :10], expected[0, :10], rtol=1e-3, atol=5e-3)


@pytest.mark.parametrize(
    ("name", "precision", "share"),
    [
        ("yolov5n_fp16", "float32", 0.002),
        ("yolo11n_320", "bfloat16", 0.02),
        ("yolov8n_320_int8", "float32", 0.05),
        ("yolo11n-pose_int8", "float32", 0.05),
        # One tie changes all its later layers: ONNX Runtime fused and unfused differ by 0.2.
        ("mobilenetv2_uint8_qdq", "float32", 0.4),
    ],
)
def test_a_model_that_rounds_stays_within_that_rounding(data, name, precision, share):
    for actual, expected in both_outputs(data, name, precision=precision):
        assert np.linalg.norm(actual - expected) < share * np.linalg.norm(expected - expected.mean())


def test_the_number_of_threads_changes_no_bit(data):
    outputs = []
    for threads in (1, 2):
        model = inferry.Model(
            data / "models/yolo11n_320.onnx", runtime="builtin", strict=True, threads=threads
        )
        outputs.append(inferry.Session(model).run(picture_for(data, model.inputs[0]))["output0"])
    np.testing.assert_array_equal(*outputs)


def test_an_open_axis_hides_no_refusal_from_a_session_or_an_engine_file():
    path = save_model("g (float[N,1,T] x) => (float[N,1,T] y) <float[1,1,1] w = {2}> { y = Conv(x, w) }")
    inferry.Model(path).save("sound.ferry", portable=False)
    for file in (path, "sound.ferry"):
        assert inferry.Session(inferry.Model(file)).run(np.float32([[[1, 2]]]))["y"].tolist() == [[[2, 4]]]
