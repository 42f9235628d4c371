"""The Open Inference Protocol and DeepStack's routes, with the clients that people have."""

import io
import json
import os
import struct

import numpy as np
import pytest
import requests
import tritonclient.http as triton
from deepstack.core import DeepstackException, DeepstackObject
from PIL import Image
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

from helpers import ROOT, call, each_runtime, save_model
from servers import site_fixture  # noqa: F401
from serving import serve, spots

TYPES = {"float": "f4", "float16": "f2", "double": "f8", "int8": "i1", "uint8": "u1", "int16": "i2"}
TYPES |= {"uint16": "u2", "int32": "i4", "uint32": "u4", "int64": "i8", "uint64": "u8", "bool": "?"}


@pytest.fixture(autouse=True)
def _without_a_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")


def sums_model():
    graph = "g (float[N,2] a, float[N,2] b) => (float[N,2] sum, float[N,2] ratio) { sum = Add(a, b) ratio = Div(a, b) }"
    return save_model(graph, "sums.onnx")


def client_of(served):
    return served.site.enter_context(triton.InferenceServerClient(f"127.0.0.1:{served.port}"))


def input_of(name, array, binary=True):
    made = triton.InferInput(name, list(array.shape), np_to_triton_dtype(array.dtype))
    return made.set_data_from_numpy(array, binary_data=binary)


@each_runtime
def test_tritons_client_reads_the_metadata_and_infers(site, runtime):
    client = client_of(serve(site, "-m", sums_model(), "-r", runtime))
    assert [client.is_server_live(), client.is_server_ready(), client.is_model_ready("sums", "1")] == [
        True
    ] * 3
    assert [client.is_model_ready("absent"), client.is_model_ready("sums", "2")] == [False] * 2
    assert "binary_tensor_data" in client.get_server_metadata()["extensions"]
    assert client.get_model_repository_index() == [{"name": "sums", "version": "1", "state": "READY"}]
    metadata = client.get_model_metadata("sums")
    assert (metadata["name"], metadata["platform"]) == ("sums", "onnx_onnxv1")
    assert metadata["inputs"] == [{"name": name, "datatype": "FP32", "shape": [-1, 2]} for name in "ab"]
    assert client.get_model_config("sums")["output"][0] == {
        "name": "sum",
        "data_type": "TYPE_FP32",
        "dims": [-1, 2],
    }

    a, b = np.random.default_rng(0).uniform(1, 2, (2, 5, 2)).astype("f4")
    for first, second, compression in [(True, True, None), (False, True, "gzip"), (False, False, "deflate")]:
        outputs = [triton.InferRequestedOutput("ratio", second), triton.InferRequestedOutput("sum", first)]
        inputs = [input_of("b", b, first), input_of("a", a, second)]
        result = client.infer(
            "sums", inputs, "1", outputs, 'my "id"', request_compression_algorithm=compression
        )
        assert result.get_response()["id"] == 'my "id"'
        assert np.array_equal(result.as_numpy("sum"), a + b)
        assert result.as_numpy("ratio") == pytest.approx(a / b, rel=1e-6)
    only = client.infer("sums", [input_of("a", a[:1]), input_of("b", b[:1])], outputs=outputs[1:])
    assert only.as_numpy("ratio") is None
    with pytest.raises(InferenceServerException, match=r"expected FP32 \[\?,2\], not FP64"):
        client.infer("sums", [input_of("a", a.astype("f8")), input_of("b", b)])


def test_every_type_comes_back_exactly(site):
    inputs, outputs = (", ".join(f"{kind}[3] {side}_{kind}" for kind in TYPES) for side in ("in", "out"))
    nodes = " ".join(f"out_{kind} = Identity(in_{kind})" for kind in TYPES)
    client = client_of(
        serve(site, "-m", save_model(f"g ({inputs}) => ({outputs}) {{ {nodes} }}"), "-r", "onnxruntime")
    )
    arrays = {}
    for kind, code in TYPES.items():
        limits = np.finfo(code) if code[0] == "f" else np.iinfo("u1" if code == "?" else code)
        arrays[kind] = np.array([limits.min, limits.max, 1.1], object).astype(code)
    for binary in (True, False):
        given = [input_of(f"in_{kind}", array, binary) for kind, array in arrays.items()]
        asked = None if binary else [triton.InferRequestedOutput(f"out_{kind}", False) for kind in TYPES]
        result = client.infer("model", given, outputs=asked)
        for kind, array in arrays.items():
            np.testing.assert_array_equal(result.as_numpy(f"out_{kind}"), array, strict=True)


def test_the_protocols_json_in_any_order_and_each_of_its_faults(site):
    served = serve(site, "-m", sums_model(), "--max-body", "100kB")
    b = {
        "data": [[1, 0], [2, 4]],
        "datatype": "FP32",
        "name": "b",
        "shape": [2, 2],
        "parameters": {"data": "x"},
    }

    def infer(tail=b"", length=None, more=None, **changes):
        a = {"name": "a", "shape": [2, 2], "datatype": "FP32", "data": [1, 2, 3, 0.5]} | changes
        request = {"inputs": [{key: value for key, value in a.items() if value is not None}, b]} | (
            more or {}
        )
        text = json.dumps(request).encode()
        headers = {"Inference-Header-Content-Length": length or len(text)} if tail else {}
        return served.ask("/v2/models/sums/infer", text + tail, headers)

    def output(name, data):
        return {"name": name, "datatype": "FP32", "shape": [2, 2], "data": data}

    outputs = [output("sum", [2, 2, 5, 4.5]), output("ratio", [1, None, 1.5, 0.125])]
    binary = {"data": None, "parameters": {"binary_data_size": 16}}
    for answer in (infer(), infer(struct.pack("<4f", 1, 2, 3, 0.5), **binary)):
        assert answer.json() == {"model_name": "sums", "model_version": "1", "outputs": outputs}
    for cause, answer in {
        "has 3 elements": infer(data=[1, 2, 3]),
        "has 5 elements": infer(data=[1, 2, 3, 4, 5]),
        "element 1 is no FP32": infer(data=[1, "2", 3, 4]),
        "element 0 is no FP32": infer(data=[1e300, 2, 3, 4]),
        "element 3 is no UINT8": infer(data=[1, 2, 3, 256], datatype="UINT8"),
        "array of numbers": infer(data=[{}]),
        '"data" is missing': infer(data=None),
        "whole numbers": infer(shape=[-2, -2]),
        "not FP32 [4]": infer(shape=[4]),
        '"fp32"': infer(datatype="fp32"),
        'no input "c"': infer(name="c"),
        "given twice": infer(name="b"),
        '"a"': infer(more={"inputs": [b]}),
        'no output "x"': infer(more={"outputs": [{"name": "x"}]}),
        "id: expected": infer(more={"id": 7}),
        "classification": infer(more={"outputs": [{"name": "sum", "parameters": {"classification": 1}}]}),
        "only 15": infer(bytes(15), **binary),
        "1 bytes follow": infer(bytes(17), **binary),
        "Inference-Header-Content-Length": infer(bytes(16), length=9999, **binary),
        "no JSON": served.ask("/v2/models/sums/infer", b'{"inputs": [\xff'),
        "nested": served.ask("/v2/models/sums/infer", b"[" * 90_000),
        '"inputs" is missing': served.ask("/v2/models/sums/infer", b"[]"),
    }.items():
        assert cause in answer.refusal(400)
    assert infer(shape=[2**63, 2]).status == infer(shape=[2**14, 2]).status == 413
    assert infer(shape=[3, 2], data=[1] * 6).refusal(400)  # Only the runtime can tell that this is wrong.
    assert infer().json()["outputs"] == outputs


def test_deepstacks_client(site):
    served = serve(site, INFERRY_TOKEN="s3+cr/et=")

    def detect(api_key="s3+cr/et=", **options):
        return DeepstackObject("127.0.0.1", served.port, api_key, timeout=120, **options).detect(spots())

    assert detect() == [
        {
            "confidence": pytest.approx(0.9, abs=0.01),
            "label": "red",
            "x_min": 8,
            "y_min": 16,
            "x_max": 24,
            "y_max": 32,
        },
        {
            "confidence": pytest.approx(0.6, abs=0.01),
            "label": "green",
            "x_min": 40,
            "y_min": 4,
            "x_max": 56,
            "y_max": 20,
        },
    ]
    assert len(detect(min_confidence=0.1, custom_model="spots")) == 3
    with pytest.raises(DeepstackException, match="401"):
        detect(api_key="")
    with pytest.raises(DeepstackException, match="404"):
        detect(custom_model="absent")
    listed = requests.post(served.url() + "v1/vision/custom/list", {"api_key": "s3+cr/et="}, timeout=120)
    assert listed.json() == {"success": True, "models": ["spots"]}


def test_what_frigate_sends(site):
    """An empty api_key and a JPEG called "image". It takes whole pixels, the best first, and 20 at most."""
    served = serve(site)
    Image.open(io.BytesIO(spots((0, 0.5, 0, 0), (1, 1, 32, 32)))).save(
        jpeg := io.BytesIO(), "JPEG", quality=100, subsampling=0
    )
    for query, labels in {"": ["green", "red"], "?max_detections=1": ["green"]}.items():
        url = served.url() + "v1/vision/detection" + query
        found = requests.post(url, {"api_key": ""}, files={"image": jpeg.getvalue()}, timeout=120).json()[
            "predictions"
        ]
        assert [each["label"] for each in found] == labels
        assert (
            json.dumps([found[0][key] for key in ("y_min", "x_min", "y_max", "x_max")]) == "[32, 32, 48, 48]"
        )


ULTRALYTICS = """
import json, sys
from ultralytics import YOLO
for model in sys.argv[3:]:
    (result,) = YOLO(model, task=sys.argv[1]).predict(sys.argv[2], verbose=False)
    area = 0 if result.masks is None else result.masks.data.sum().item()
    print(json.dumps([result.boxes.data.tolist(), result.names[5], area]))
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "task"), [("yolov8n-seg_320", "segment"), ("yolo11n_320", "detect"), ("yolo26n", "detect")]
)
def test_ultralytics_gets_from_the_url_what_it_gets_from_the_file(site, data, name, task):
    python = ROOT / ".deps/peers/bin/python"
    if not python.exists():
        pytest.skip("the peers are absent; `scripts/setup.sh peers` installs them")
    model = data / f"models/{name}.onnx"
    served = serve(site, "-m", model, "-r", "onnxruntime")
    offline = {"YOLO_OFFLINE": "true", "YOLO_AUTOINSTALL": "false", "YOLO_CONFIG_DIR": ".", "CI": "true"}
    printed = call(
        python,
        "-c",
        ULTRALYTICS,
        task,
        data / "images/bus.jpg",
        model,
        served.url() + name,
        env=os.environ | offline,
    ).stdout
    from_file, from_url = (json.loads(line) for line in printed.splitlines() if line.startswith("[["))
    assert len(from_file[0]) >= 4
    np.testing.assert_allclose(from_url[0], from_file[0], atol=0.05)
    assert from_url[1:] == ["bus", pytest.approx(from_file[2], rel=1e-3)]
