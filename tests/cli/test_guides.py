"""Each guide, from a new installation: quickly with tiny models, and slowly with those that it names."""

import json
import os
import shutil
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from PIL import Image, ImageColor

from guides import GUIDES, Reader, first_missing
from helpers import BUILD, PHOTOS, ROOT, call, ffmpeg, fixed_model, frames_in, lines_of, photos
from nvidia import use_nvidia
from python.converting import FAKE_TOOLKIT, executable
from servers import site_fixture, spot_model  # noqa: F401
from simulated import use_simulators
from test_qnn import PROVIDER
from test_specialisation import tiny_yolo

# These two write what the simulators read.
RKNN_TOOLKIT = f"""{FAKE_TOOLKIT}
    def release(self): pass
    def export_rknn(self, path):
        given = self.given
        header = dict(mean=given["mean_values"], std=given["std_values"], custom_string=given["custom_string"])
        header = {{key: str(np.ravel(value)[0]) for key, value in header.items()}}
        open(path, "wb").write(b"RKNN" + json.dumps(header).encode() + b"\\n" + open("model.onnx", "rb").read())
"""
DLC_TOOL = f"""#!{sys.executable}
import glob, json, sys
import numpy as np, onnxruntime
session = onnxruntime.InferenceSession("model.onnx")
(picture,) = session.get_inputs()
raw = [np.fromfile(file, np.float32).reshape(1, *picture.shape[2:], 3) for file in glob.glob("calibration/*.raw")]
answers = [session.run(None, {{picture.name: one.transpose(0, 3, 1, 2)}}) for one in raw]
header = dict(quantized="1")
for output, *values in zip(session.get_outputs(), *answers):
    header["range." + output.name] = f"{{min(np.min(values), 0)}} {{np.max(values)}}"
open(sys.argv[-1], "wb").write(b"PK\\3\\4dlc.metadata" + json.dumps(header).encode() + b"\\n" + open("model.onnx", "rb").read())
"""


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("installation")
    call("cmake", "--install", BUILD, "--prefix", folder)
    yield folder
    shutil.rmtree(folder)


@pytest.fixture(params=["tiny", pytest.param("real", marks=pytest.mark.slow)])
def reader(request, site, prefix, tmp_path, monkeypatch):
    python = executable(tmp_path / "tools/python", f'#!/bin/sh\nexec "{BUILD}/bin/inferry-python" "$@"')
    monkeypatch.setenv("PATH", f"{prefix}/bin:{python.parent}", prepend=":")
    monkeypatch.setenv("INFERRY_PYTHON", str(python))
    monkeypatch.setenv("no_proxy", "*")
    Image.open(PHOTOS / "coffee.png").save("photo.jpg")
    return Reader(site, is_real=request.param == "real")


@pytest.fixture
def detr(request, reader):
    if reader.is_real:
        Path("detr.onnx").symlink_to(request.getfixturevalue("demo_model"))
    else:
        labels = [{47: "cup", 50: "spoon", 67: "dining table"}.get(n, f"class {n}") for n in range(91)]
        Path("detr.toml").write_text(f'head = "end2end"\nlabels = {json.dumps(labels)}')
        rows = [[34, 18, 46, 46, 0.99, 50], [0, 11, 64, 53, 0.98, 67], [18, 14, 44, 42, 0.97, 47]]
        fixed_model({"y": np.float32([rows])}, path="detr.onnx")


@pytest.fixture
def yolo(request, reader):
    if reader.is_real:
        data = request.getfixturevalue("data")
        shutil.copy(data / "models/yolov8n.onnx", "yolov8n.onnx")
        Path("photos").mkdir()
        for picture in sorted((data / "coco/images").glob("*.jpg"))[:8]:
            shutil.copy(picture, "photos")
    else:
        tiny_yolo(path="yolov8n.onnx")
        photos(8)


def car_finder(name):
    """Finds the drawn cars by their colours."""
    model = onnx.load(spot_model(["car", "truck", "bus"]))
    colours = [level / 255 for one in ("#2f6fbf", "#c8372d", "#e9b824") for level in ImageColor.getrgb(one)]
    likeness = onnx.parser.parse_graph(f"""g (float[1,3,64,64] picture) => (float[1,3,64,64] x)
        <float[3,3,1,1] colours = {{{", ".join(map(str, colours))}}}, float one = {{1}}, float steep = {{4}},
         float faint = {{0.01}}> {{
        offset = Sub(picture, colours)  size = Abs(offset)  far = ReduceMax<axes = [1]>(size)
        scaled = Mul(far, steep)  near = Sub(one, scaled)  kept = Max(near, faint)
        x = Transpose<perm = [1, 0, 2, 3]>(kept) }}""")
    graph = model.graph
    nodes, weights = [*likeness.node, *graph.node], [*likeness.initializer, *graph.initializer]
    model.graph.CopyFrom(onnx.helper.make_graph(nodes, "g", likeness.input, graph.output, weights))
    onnx.save(model, f"{name}.onnx")
    shutil.copy("spots.toml", f"{name}.toml")


def differs_from_the_photo(name):
    drawn, photo = (np.int16(Image.open(file).convert("RGB")) for file in (name, "photo.jpg"))
    return (np.abs(drawn - photo) > 60).sum() > 500


def test_every_guide_has_a_test():
    tested = {name.removeprefix("test_").replace("_", "-") for name in globals()}
    assert {page.stem for page in GUIDES.glob("*.md")} - tested == {
        "coming-from"
    }  # Its notes name other tests.


def test_output_that_a_guide_does_not_show_is_noticed():
    assert first_missing("cup 0.99\n3 in", "a\ncup 0.97\n3 in\n", is_real=True) is None
    assert first_missing("cup 0.99", "cup 0.5", is_real=True) == "cup 0.99"
    assert first_missing("3 in ...", "2 in all", is_real=False) == "3 in ..."
    assert first_missing("a\nb", "b\na", is_real=False) == "b"


def test_first_detection(reader, detr):
    reader.follow("first-detection")
    assert differs_from_the_photo("boxes.jpg")


def test_count_and_record(request, reader, site):
    executable("demo-env/bin/python", f'#!/bin/sh\nexec "{sys.executable}" "$@"')
    call("demo-env/bin/python", shutil.copy(ROOT / "examples/demo/make_street.py", "."), "camera.gif")
    if reader.is_real:
        Path("detr.onnx").symlink_to(request.getfixturevalue("demo_model"))
        request.getfixturevalue("yolo")
    else:
        car_finder("detr")
        car_finder("yolov8n")
    slowly = ["-vf", "setpts=3*PTS,scale=640:360", "-r", 5, "-g", 5, "-bf", 0, "-pix_fmt", "yuv420p"]
    _, url = site.camera(ffmpeg("-i", "camera.gif", *slowly, "camera.mp4"))
    reader.replaced["rtsp://admin:secret@camera.example/stream2"] = url
    reader.follow("count-and-record")
    assert frames_in("counted.mp4") == 12
    crossed = next(
        event for event in lines_of(Path("events.jsonl").read_text()) if event["event"] == "crossed"
    )
    assert frames_in(crossed["clip"]) > 0
    assert Image.open(crossed["picture"]).size == (640, 360)


def test_jetson(reader, yolo, monkeypatch):
    use_nvidia(monkeypatch)
    reader.follow("jetson")
    assert differs_from_the_photo("boxes.jpg")


def test_rockchip(reader, yolo, monkeypatch, tmp_path):
    use_simulators(monkeypatch)
    executable("toolkit/rknn/api.py", RKNN_TOOLKIT)
    executable(
        "rknn-env/bin/python", f'#!/bin/sh\nPYTHONPATH="{tmp_path}/toolkit" exec "{sys.executable}" "$@"'
    )
    reader.follow("rockchip")
    assert differs_from_the_photo("boxes.jpg")


@pytest.mark.skipif(not PROVIDER.exists(), reason="`scripts/setup.sh qnn` brings the simulator, on x86-64")
def test_qualcomm(reader, yolo, monkeypatch, tmp_path):
    use_simulators(monkeypatch)
    monkeypatch.setenv("INFERRY_QNN_LIBRARY", str(PROVIDER))
    monkeypatch.setenv("QAIRT_SDK_ROOT", str(tmp_path / "sdk"))
    executable("sdk/bin/x86_64-linux-clang/qairt-converter", "#!/bin/sh\necho > converted.dlc")
    executable("sdk/bin/x86_64-linux-clang/qairt-quantizer", DLC_TOOL)
    reader.follow("qualcomm")
    assert Path("yolov8n_int8.toml").exists()
    assert differs_from_the_photo("boxes.jpg")


def test_wrong_results(reader, yolo):
    reader.follow("wrong-results")
    assert len(list(Path("worst").iterdir())) == 5


def test_faster(reader, yolo):
    ffmpeg("-loop", 1, "-i", "photo.jpg", "-frames:v", 25, "-pix_fmt", "yuv420p", "clip.mp4")
    if not reader.is_real:
        reader.replaced |= {"--seconds 3": "--seconds 0.1", "--seconds 1": "--seconds 0.1"}
    reader.follow("faster")
    assert [line.get("still", False) for line in lines_of(Path("results.jsonl").read_text())] == [False] + [
        True
    ] * 4


def test_plugin(reader, detr):
    reader.follow("plugin")


def test_custom_op(reader):
    if reader.is_real:
        peers = ROOT / ".deps/peers/bin/python"
        if not peers.exists():
            pytest.skip("PyTorch is absent; `make test-all` installs it")
        reader.has.add("PyTorch")
        reader.replaced["python export.py"] = f"'{peers}' export.py"
    else:
        model = """<ir_version: 8, opset_import: ["" : 17, "mine" : 1]>
            g (float[1,3] x) => (float[1,3] y) { y = mine.Gain<factor = 3.0>(x) }"""
        onnx.save(onnx.parser.parse_model(model), "net.onnx")
        np.save("x.npy", np.float32([[1, 2, 3]]))
    reader.is_real = True  # The numbers are exact either way.
    reader.follow("custom-op")


def test_serve(reader, detr):
    reader.replaced["inferry serve"] = "inferry serve --worker-timeout 600"  # The machine may be busy.
    reader.follow("serve")
    assert differs_from_the_photo("boxes.jpg")


def test_cpp(reader, detr, prefix):
    reader.follow("cpp")
    assert os.fspath(prefix) in Path("build/CMakeCache.txt").read_text()
    assert differs_from_the_photo("boxes.jpg")


def test_python(reader, detr):
    reader.follow("python")
    assert len(lines_of(Path("results.jsonl").read_text())) == 2
