import json
import resource
import subprocess
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
import pytest
from onnx import helper, numpy_helper
from PIL import Image
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build"
INFERRY = BUILD / "bin/inferry"
PHOTOS = ROOT / ".deps/scikit-image/skimage/data"

RUNTIMES = [
    name for name in ("onnxruntime", "openvino") if (BUILD / f"lib/inferry/backends/{name}.so").exists()
]
each_runtime = pytest.mark.parametrize("runtime", RUNTIMES)


def call(*command, status=0, **options):
    done = subprocess.run([str(word) for word in command], capture_output=True, timeout=900, **options)
    done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode(errors="replace")
    assert done.returncode == status, done.stdout[-2000:] + done.stderr
    return done


def capped(megabytes=2000, seconds=20):
    """A `preexec_fn` that caps memory and processor time, which unlike elapsed time ignores the machine's load."""

    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (megabytes << 20,) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (seconds,) * 2)

    return cap


def inferry(*arguments, **options):
    return call(INFERRY, *arguments, **options)


def preload(name):
    call("cc", "-shared", "-fPIC", "-o", f"{name}.so", ROOT / f"tests/cli/{name}.c", "-ldl")
    return str(Path(f"{name}.so").resolve())


def lines_of(text):
    return [json.loads(line) for line in text.splitlines()]


def run(model, *arguments, **options):
    return lines_of(inferry("run", "-m", model, *arguments, **options).stdout)


def error_of(*arguments, status=1, **options):
    """The one error line of a command that fails."""
    log = inferry(*arguments, status=status, **options).stderr
    errors = [line for line in log.splitlines() if ": error: " in line]
    assert len(errors) == 1, log
    return errors[0]


def counters(path="stats.json"):
    sources = json.loads(Path(path).read_text())["sources"]
    assert all(s["read"] == s["processed"] + s["dropped"] + s["failed"] for s in sources)
    return sources


def save_model(graph, path="model.onnx", metadata=None):
    model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["" : 17]> {graph}')
    helper.set_model_props(model, metadata or {})
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    onnx.save(model, path)
    return path


def colour_model(path="model.onnx", batch=1, metadata=None):
    """A classifier of three classes: which channel is brightest."""
    graph = f"""g (float[{batch},3,8,8] x) => (float[{batch},3] y) <float zero = {{0}}> {{
        mean = ReduceMean<axes = [2, 3], keepdims = 0>(x)
        y = Add(mean, zero) }}"""
    return save_model(graph, path, metadata)


def fixed_model(outputs, size=(64, 64), metadata=None, path="model.onnx"):
    """Gives these outputs for any picture. Its graph says nothing about them, as a compiled model's would not."""
    nodes = [
        helper.make_node("Constant", [], [name], value=numpy_helper.from_array(value))
        for name, value in outputs.items()
    ]
    described = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(v.dtype), v.shape)
        for name, v in outputs.items()
    ]
    picture = helper.make_tensor_value_info("images", onnx.TensorProto.FLOAT, [1, 3, size[1], size[0]])
    model = helper.make_model(
        helper.make_graph(nodes, "g", [picture], described),
        opset_imports=[helper.make_opsetid("", 17)],
        ir_version=8,
    )
    helper.set_model_props(model, metadata or {})
    onnx.save(model, path)
    return path


def picture(path="picture.png", colour=(200, 100, 50), size=(64, 64)):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", size, colour).save(path)
    return path


def photos(count=24, size=(400, 300), patches=(16, 12)):
    """A folder of patchworks in random colours."""
    Path("photos").mkdir(exist_ok=True)
    for index in range(count):
        blocks = np.random.default_rng(index).integers(0, 255, (*patches[::-1], 3), np.uint8)
        Image.fromarray(blocks).resize(size).save(f"photos/{index}.bmp")
    return "photos"


def ffmpeg(*arguments):
    call("ffmpeg", "-v", "error", "-y", *arguments)
    return arguments[-1]


def video(path="clip.mp4", frames=20, size="64x48", rate=25):
    return ffmpeg(
        "-f",
        "lavfi",
        "-i",
        f"testsrc2=size={size}:rate={rate}",
        "-frames:v",
        frames,
        "-pix_fmt",
        "yuv420p",
        path,
    )


def frames_in(path):
    """As FFmpeg's own command decodes them."""
    shown = call(
        "ffprobe",
        "-v",
        "error",
        "-count_frames",
        "-show_entries",
        "stream=nb_read_frames",
        "-of",
        "json",
        path,
    )
    return int(json.loads(shown.stdout)["streams"][0]["nb_read_frames"])


def values_of(result, name="y"):
    return np.reshape(result["outputs"][name]["data"], result["outputs"][name]["shape"])


def assert_same_detections(found, wanted, score=1e-3, pixels=0.1):
    assert len(found) == len(wanted) > 0
    for one in wanted:
        twin = min(
            found,
            key=lambda other: (
                np.abs(np.subtract(other["box"], one["box"])).max() + (other["class"] != one["class"])
            ),
        )
        assert twin["class"] == one["class"]
        assert twin["score"] == pytest.approx(one["score"], abs=score)
        assert twin["box"] == pytest.approx(one["box"], abs=pixels)


def coco_evaluation(labels, results):
    truth = COCO(labels)
    truth.dataset.setdefault("info", {})
    images = {image["file_name"]: image["id"] for image in truth.dataset["images"]}
    categories = sorted(truth.getCatIds())
    found = [
        {
            "image_id": images[Path(result["source"]).name],
            "category_id": categories[one["class"]],
            "score": one["score"],
            "bbox": [*one["box"][:2], *np.subtract(one["box"][2:], one["box"][:2])],
        }
        for result in results
        for one in result["detections"]
    ]
    evaluation = COCOeval(truth, truth.loadRes(found), "bbox")
    evaluation.evaluate()
    evaluation.accumulate()
    evaluation.summarize()
    return evaluation
