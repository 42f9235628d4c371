"""The wheels, in Python 3.10 (Debian 11, from conda-forge), 3.11 (Debian 12) and 3.13 (Debian 13)."""

import json

import onnx
import pytest

from helpers import video
from scenes import (
    BOX,
    FRAMES,
    assert_annotated_clip,
    assert_annotated_still,
    assert_found,
    box_in_clip,
    camera,
    clip,
    still,
)
from servers import spot_model
from systems import NAMES
from test_specialisation import tiny_yolo

pytestmark = pytest.mark.slow

PROGRAM = """
import json, sys
import inferry

model = inferry.Model(sys.argv[1])
picture = model.predict("still.png")
picture.save("boxes.jpg")

def watched(url, **trust):
    pipeline = inferry.Pipeline(model)
    pipeline.add_source(url, max_frames=5, max_backoff=0.2, **trust)
    return pipeline

# The built-in engine lacks an op of this model.
usable = [runtime.name for runtime in inferry.runtimes() if runtime.usable and runtime.name != "builtin"]
results = {
    "picture": [picture],
    "runtimes": [inferry.Model(sys.argv[1], runtime=name, strict=True).predict("still.png") for name in usable],
    "video": model.stream("clip.mp4", "boxes.mp4"),
    "camera": watched(sys.argv[2]),
    "tls": watched(sys.argv[3], ca_file="camera.pem"),
}
print(json.dumps({name: [result.to_dict() for result in each] for name, each in results.items()}))
"""


@pytest.mark.parametrize("name", NAMES)
def test_a_picture_a_video_and_a_camera_from_python(installed, site, name):
    still("still.png")
    clip()
    said = installed(name, "wheel").call("python", "-c", PROGRAM, spot_model(), *camera(site)).stdout
    results = json.loads(said)

    assert_found(results["picture"], [BOX])
    assert_annotated_still("boxes.jpg", results["picture"][0])
    runtimes = ["onnxruntime:cpu"] if name.endswith("arm64") else ["onnxruntime:cpu", "openvino:cpu"]
    assert [result["runtime"] for result in results["runtimes"]] == runtimes
    assert_found(results["runtimes"], [BOX] * len(runtimes))
    assert_found(results["video"], [box_in_clip(frame) for frame in range(FRAMES)])
    assert_annotated_clip("boxes.mp4")
    assert_found(results["camera"] + results["tls"], [box_in_clip(0)] * 10)


@pytest.mark.parametrize("name", NAMES)
def test_it_brings_the_command(installed, name):
    assert_found(installed(name, "wheel").run(spot_model(), still("still.jpg")), [BOX])


@pytest.mark.parametrize("name", ["debian11", "debian12", "debian13"])
def test_the_command_converts(installed, name):
    system = installed(name, "wheel")
    calibration = video(frames=24, size="400x300")
    said = system.call("inferry", "convert", "-m", tiny_yolo(), "--to", "int8", "--calibrate", calibration)
    assert "objects agree" in said.stderr
    assert "QuantizeLinear" in {node.op_type for node in onnx.load("model_int8.onnx").graph.node}
    assert system.run("model_int8.onnx", calibration, "--max-frames", 1)[0]["detections"]
