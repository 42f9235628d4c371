"""What crosses the bus, and the faster ways that must give the plain one's results. All on the stand-ins."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from helpers import colour_model, fixed_model, inferry, lines_of, picture, run, save_model, values_of
from nvidia import STRICTLY, colour_yolo, use_nvidia
from simulated import echo_model, logged, noise

RED, GREEN, BLUE, BLACK = (255, 0, 0), (0, 255, 0), (0, 0, 255), (0, 0, 0)


@pytest.fixture(autouse=True)
def _stand_in(_isolated, monkeypatch):
    use_nvidia(monkeypatch)


def sizes(lines, way):
    return [int(line.split()[1]) for line in lines if line.startswith(way)]


def frames(*colours):
    for index, colour in enumerate(colours):
        picture(f"frames/{index:02}.png", colour, (160, 128))
    return ["frames", "--workers", 1]


def detections(*arguments):
    done = inferry("run", *STRICTLY, "-m", *arguments)
    return [one["detections"] for one in lines_of(done.stdout)], done.stderr


def test_a_cascade_uploads_its_frame_once_on_a_stream_of_its_own():
    image = Image.new("RGB", (130, 128), GREEN)
    image.paste(RED, (8, 8, 72, 56))
    image.paste(BLUE, (100, 100, 112, 110))
    image.save("scene.png")
    rows = np.float32([[[4, 4, 35, 28, 0.9, 0], [50, 50, 54, 54, 0.8, 1]]])
    finder = fixed_model({"y": rows}, path="finder.onnx")
    (found,) = run(finder, "scene.png", "--then", colour_model(), *STRICTLY)
    assert [one["then"][0]["classes"][0]["class"] for one in found["detections"]] == [0, 2]
    lines = logged()
    (upload,) = [line for line in lines if line.startswith(f"upload {130 * 128 * 3} bytes")]
    launches = [line for line in lines if line.startswith("launch preprocess")]
    assert len(launches) >= 3
    assert not upload.endswith("waiting")
    assert upload.split()[-1] not in {line.split()[-1] for line in launches}


def test_each_picture_of_a_batch_keeps_its_own_upload():
    colours = [RED, GREEN, BLUE, GREEN, BLUE, RED, RED]
    results = run(colour_model(batch="N"), *frames(*colours), "--batch", 3, *STRICTLY)
    assert [one["classes"][0]["class"] for one in results] == [colour.index(255) for colour in colours]
    assert sizes(logged(), "upload").count(160 * 128 * 3) >= len(colours)


def test_a_filter_that_the_kernel_lacks_is_left_to_the_cpu():
    noise(size=(37, 29))
    arguments = [echo_model(), "noise.png", "--task", "raw", "--interpolation", "bicubic"]
    assert (
        values_of(run(*arguments, *STRICTLY)[0]).tolist()
        == values_of(run(*arguments, "-r", "onnxruntime")[0]).tolist()
    )
    assert not logged("launch")


def doubling(*lengths):
    for index, length in enumerate(lengths):
        np.save(f"{index:02}.npy", np.full((1, length), index, np.float32))
    model = save_model("g (float[1,N] x) => (float[1,N] y) { y = Add(x, x) }")
    return ["run", "-m", model, *sorted(Path().glob("*.npy")), "--workers", 1, *STRICTLY]


def assert_doubled(done, lengths):
    found = [values_of(one).tolist() for one in lines_of(done.stdout)]
    assert found == [[[2 * index] * length] for index, length in enumerate(lengths)]


def test_a_shape_that_stays_replays_a_graph():
    lengths = [3] * 6 + [5, 3, 5] + [7] * 4
    done = inferry(*doubling(*lengths))
    assert_doubled(done, lengths)
    assert "warning" not in done.stderr
    lines = logged()
    assert lines.count("cuGraphInstantiateWithFlags") == 2
    assert lines.count("cuGraphLaunch") == 5 + 2 + 2  # Each is tried once more.
    inferry(*doubling(*lengths), "--set", "tensorrt.graph=false")
    assert "cuGraphLaunch" not in logged()


@pytest.mark.parametrize("failure", ["cuGraphLaunch:1:-1", "cuGraphLaunch:1", "cuStreamEndCapture"])
def test_a_graph_that_fails_or_differs_is_given_up(monkeypatch, failure):
    monkeypatch.setenv("SIMULATOR_FAIL", failure)
    done = inferry(*doubling(3, 3, 3, 3, 3))
    assert_doubled(done, [3] * 5)
    assert done.stderr.count("so it runs without a CUDA graph") == 1
    assert logged().count("cuStreamBeginCapture_v2") == 1


def test_an_op_on_the_cpu_keeps_its_model_out_of_graphs():
    arguments = doubling(3, 3, 3)
    save_model(
        "g (float[1,N] x) => (float[1,N] y) <float[1] bias = {0}> { a = MReLU(x, bias)  y = Add(a, a) }"
    )
    done = inferry(*arguments, "-p", "example-ops", "--ops", "kernel")
    assert_doubled(done, [3] * 3)
    assert done.stderr.count("warning") == done.stderr.count("has no CUDA kernel") == 1
    assert "cuStreamBeginCapture_v2" not in logged()


@pytest.mark.parametrize(
    ("objectness", "kind", "batch"), [(False, "float", 1), (True, "float16", 1), (False, "float", "N")]
)
def test_only_the_candidates_that_pass_come_back(objectness, kind, batch):
    model = colour_yolo(objectness, kind, batch)
    colours = [RED, RED, RED, RED, GREEN, BLACK, BLUE, RED, BLACK, RED]
    arguments = [
        model,
        *frames(*colours),
        "--head",
        "yolov5" if objectness else "yolov8",
        "--batch",
        2 if batch == "N" else 1,
    ]
    arguments += ["--batch-wait", 60]
    wanted, _ = detections(*arguments, "--set", "tensorrt.sift=false")
    assert [len(one) for one in wanted[3:6]] == [1, 20, 0]
    assert not logged("launch sift")
    found, log = detections(*arguments)
    assert found == wanted
    assert "warning" not in log
    lines = logged()
    last_frame = lines[max(i for i, line in enumerate(lines) if line.startswith("launch sift")) :]
    assert 0 < sum(sizes(last_frame, "download")) < 1200  # Of at least 11760.


@pytest.mark.parametrize(("level", "is_hidden"), [(100, True), (50, False)])
def test_the_sieve_keeps_the_doubtful_objects_that_blur_hides(level, is_hidden):
    arguments = [colour_yolo(), *frames(RED, RED, RED), "--head", "yolov8", "--conf", 0.5]
    pixels = np.zeros((128, 160, 3), np.uint8)
    pixels[:, ::2, 0] = level  # The scores are 0.18 and 0.09.
    Image.fromarray(pixels).save("frames/03.png")
    found, _ = detections(*arguments, "--blur", "red", "-o", "out/", "-o", "-")
    assert [len(one) for one in found] == [1, 1, 1, 0]
    assert len(logged("launch sift")) == 3
    (last,) = Path("out").rglob("03.*")
    red = np.float32(Image.open(last).convert("RGB"))[..., 0]
    stripes = np.abs(np.diff(red))
    assert (stripes[58:62, 74:78].mean() < stripes[100:104, 20:24].mean() / 2) == is_hidden


@pytest.mark.parametrize("failure", ["sift_float32:1:-1", "sift_float32:1"])
def test_a_sieve_that_fails_or_differs_is_given_up(monkeypatch, failure):
    monkeypatch.setenv("SIMULATOR_FAIL", failure)
    found, log = detections(colour_yolo(), *frames(RED, BLACK, BLACK, RED, GREEN), "--head", "yolov8")
    assert [len(one) for one in found] == [1, 0, 0, 1, 20]
    assert log.count("so whole outputs come back") == 1
