import wave
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from PIL import Image

from helpers import (
    PHOTOS,
    ROOT,
    assert_same_detections,
    coco_evaluation,
    each_runtime,
    error_of,
    ffmpeg,
    frames_in,
    run,
    save_model,
    values_of,
)

# mAP50-95 of a plain OpenCV and ONNX Runtime pipeline on the same pictures.
REFERENCE_MAP = {
    "yolov8n": 0.381,
    "yolov5n_fp16": 0.302,
    "yolox_nano": 0.286,
    "yolo11n_320": 0.280,
    "yolo26n": 0.397,
}
SILERO = ROOT / "examples/recipes/silero_vad.toml"


def assert_bus_and_people(result):
    labels = [found["label"] for found in result["detections"]]
    assert labels.count("person") >= 3
    assert result["detections"][labels.index("bus")]["box"] == pytest.approx([20, 230, 805, 745], abs=45)


@each_runtime
def test_the_demo_finds_the_cup(demo_model, runtime):
    (result,) = run(demo_model, "-r", runtime, "--strict", PHOTOS / "coffee.png")
    assert {"cup", "spoon"} <= {found["label"] for found in result["detections"]}


@each_runtime
@pytest.mark.parametrize("name", [*REFERENCE_MAP, "yolov8n_320_int8", "yolov8n-seg_320", "demo"])
def test_detectors_need_no_flags(data, request, name, runtime):
    model = request.getfixturevalue("demo_model") if name == "demo" else data / f"models/{name}.onnx"
    (result,) = run(model, "-r", runtime, data / "images/bus.jpg")
    assert (result["width"], result["height"], result["runtime"]) == (810, 1080, f"{runtime}:cpu")
    assert_bus_and_people(result)


@pytest.mark.parametrize(
    "name",
    [
        name if name in ("yolo11n_320", "yolox_nano") else pytest.param(name, marks=pytest.mark.slow)
        for name in REFERENCE_MAP
    ],
)
def test_map_is_the_references(data, name):
    results = run(
        data / f"models/{name}.onnx", data / "coco/images", "--as-exported", "--conf", 0.001, "--iou", 0.7
    )
    evaluation = coco_evaluation(data / "coco/instances.json", results)
    assert evaluation.stats[0] == pytest.approx(REFERENCE_MAP[name], abs=0.005)


def test_a_video_gives_every_frame_and_plays(data):
    results = run(data / "models/yolo11n_320.onnx", data / "video/car-detection.mp4", "-o", "out.mp4")
    assert [result["frame"] for result in results] == list(range(377))
    assert results[25]["time"] == pytest.approx(2)
    assert frames_in("out.mp4") == 377


def test_boxes_are_upright_under_every_exif_orientation(data):
    upright = Image.open(data / "images/zidane.jpg")
    flip = Image.Transpose
    undo = [
        flip.FLIP_LEFT_RIGHT,
        flip.ROTATE_180,
        flip.FLIP_TOP_BOTTOM,
        flip.TRANSPOSE,
        flip.ROTATE_90,
        flip.TRANSVERSE,
        flip.ROTATE_270,
    ]
    for number, stored in enumerate([upright, *map(upright.transpose, undo)], 1):
        exif = Image.Exif()
        exif[274] = number
        stored.save(f"{number}.jpg", exif=exif, quality=98, subsampling=0)
    first, *others = run(data / "models/yolo11n_320.onnx", ".", "--conf", 0.6)
    assert len(others) == 7
    for other in others:
        assert_same_detections(other["detections"], first["detections"], score=0.02, pixels=8)


def test_image_formats_give_pillows_pixels(data):
    model = save_model("g (float[1,3,H,W] x) => (float[1,3,H,W] y) { y = Identity(x) }")
    files = [
        *data.glob("images/formats/hopper.*"),
        *data.glob("images/formats/hopper_[8gp]*"),
        data / "images/formats/pil_sample_cmyk.jpg",
    ]
    results = run(model, "--task", "raw", "--std", 1, *files)
    assert len(results) == len(files)
    for result in results:
        expected = np.asarray(Image.open(result["source"]).convert("RGB"), np.float32).transpose(2, 0, 1)
        assert np.abs(values_of(result)[0] - expected).mean() < 2, result["source"]


@each_runtime
def test_a_classifier_gives_its_top_k(data, runtime):
    labels = data / "models/imagenet_synset.txt"
    (result,) = run(
        data / "models/mobilenetv2_uint8_qdq.onnx",
        data / "images/dog_224x224.jpg",
        "-r",
        runtime,
        "--labels",
        labels,
        "--top-k",
        3,
    )
    scores = [one["score"] for one in result["classes"]]
    assert result["classes"][0]["label"] == "Shih-Tzu"
    assert len(scores) == 3
    assert scores == sorted(scores, reverse=True)


def test_broken_scores_are_an_error(data):
    assert "no probability" in error_of(
        "run",
        "-m",
        data / "models/broken_scores/yolov8n_320_int8.onnx",
        data / "images/bus.jpg",
        "--as-exported",
    )


def test_a_known_models_outputs_can_be_read_raw(data):
    model, bus = data / "models/yunet_n_dynamic.onnx", data / "images/bus.jpg"
    assert run(model, bus, "--task", "raw")[0]["outputs"]["cls_8"]["shape"] == [1, 6400, 1]
    (result,) = run(model, bus, "--task", "raw", "--size", "64x32")
    assert result["outputs"]["cls_8"]["shape"] == [1, 32, 1]


def silero_in_python(data):
    with wave.open(str(data / "audio/speech_en.wav")) as file:
        samples = np.frombuffer(file.readframes(file.getnframes()), np.int16).astype(np.float32) / 32768
    samples = np.pad(samples, (64, -len(samples) % 512))
    session = onnxruntime.InferenceSession(
        data / "models/silero_vad.onnx", providers=["CPUExecutionProvider"]
    )
    state = np.zeros((2, 1, 128), np.float32)
    for start in range(0, len(samples) - 64, 512):
        speech, state = session.run(
            None, {"input": samples[None, start : start + 576], "state": state, "sr": np.array(16000)}
        )
        yield speech.item()


@pytest.mark.parametrize("batch", [1, 2])
def test_silero_marks_speech_as_onnx_runtimes_python_does(data, batch):
    expected = list(silero_in_python(data))
    assert min(expected) < 0.1 < 0.9 < max(expected)
    Path("copy.wav").symlink_to(data / "audio/speech_en.wav")
    results = run(
        data / "models/silero_vad.onnx",
        "--recipe-file",
        SILERO,
        data / "audio/speech_en.wav",
        "copy.wav",
        "--batch",
        batch,
    )
    for source in (str(data / "audio/speech_en.wav"), "copy.wav"):
        assert [values_of(r, "output").item() for r in results if r["source"] == source] == pytest.approx(
            expected, abs=1e-4
        )


def test_sound_is_resampled_and_mixed_down(data):
    ffmpeg("-i", data / "audio/speech_en.wav", "-ar", 44100, "-af", "pan=stereo|c0=c0|c1=c0", "cd.flac")
    speech = [
        values_of(r, "output").item() > 0.5
        for r in run(data / "models/silero_vad.onnx", "--recipe-file", SILERO, "cd.flac")
    ]
    assert np.mean(np.array(speech) == (np.array(list(silero_in_python(data))) > 0.5)) > 0.98


def test_the_text_example_embeds_sentences():
    folder = ROOT / "build/demo/all-MiniLM-L6-v2"
    if not (folder / "vocab.txt").is_file():
        pytest.skip("the text model is absent; `make test` downloads it")
    model = folder / "onnx/model_quantized.onnx"
    Path("lines.txt").write_bytes(
        b"\xef\xbb\xbfHello, world!\r\n\r\nA man is eating food.\r\nSomeone eats a meal.\r\nThe stock market fell."
    )
    results = run(model, "-p", "embed", "--set", f"vocab={folder / 'vocab.txt'}", "lines.txt")
    assert [(r["frame"], r["text"]) for r in results[:2]] == [
        (0, "Hello, world!"),
        (2, "A man is eating food."),
    ]
    hello, man, meal, market = (np.array(r["result"]["embedding"]) for r in results)
    assert man @ meal > 0.5 > 0.2 > man @ market

    ids = np.array([[101, 7592, 1010, 2088, 999, 102]])
    feed = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
    mean = (
        onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"]).run(None, feed)[0][0].mean(0)
    )
    assert hello == pytest.approx(mean / np.linalg.norm(mean), abs=1e-4)


@pytest.mark.parametrize(
    ("name", "flags"),
    [("yolo11n_320", []), ("yolo11n_320", ["--as-exported"]), ("yolo26n", []), ("yolov8n-seg_320", [])],
)
def test_agnostic_gives_the_pickup_once(data, name, flags):
    arguments = [data / f"models/{name}.onnx", data / "images/dog.jpg", "--classes", "car,truck", *flags]

    def pickups(*more):
        found = run(*arguments, "--conf", 0.1, *more)[0]["detections"]
        return [one for one in found if one["box"] == pytest.approx([467, 75, 690, 171], abs=20)]

    both = pickups()
    assert {one["label"] for one in both} == {"car", "truck"}
    assert pickups("--agnostic") == both[:1]
