"""Masks, keypoints and a classifier's input."""

import functools
import json
import os
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from pycocotools import mask as coco_mask

from helpers import (
    ROOT,
    assert_same_detections,
    call,
    error_of,
    fixed_model,
    inferry,
    picture,
    run,
    save_model,
    values_of,
)
from surgery import Graph

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:pycocotools")

SEGMENT, POSE = "yolov8n-seg_320", "yolo11n-pose_int8"
ULTRALYTICS = {"names": "{0: 'thing'}", "stride": "32"}
IMAGENET = np.float32([[123.675, 116.28, 103.53], [58.395, 57.12, 57.375]])[:, :, None, None]


def pixels_of(found):
    return coco_mask.decode(found["mask"]).astype(bool)


def overlap(a, b):
    return (a & b).sum() / (a | b).sum()


def box_overlap(a, b):
    return coco_mask.iou(*([[*box[:2], box[2] - box[0], box[3] - box[1]]] for box in (a, b)), [0]).item()


def peer(*arguments):
    python = ROOT / ".deps/peers/bin/python"
    if not python.exists():
        pytest.skip("the peers are absent; `scripts/setup.sh peers` installs them")
    offline = {"YOLO_OFFLINE": "true", "YOLO_AUTOINSTALL": "false", "YOLO_CONFIG_DIR": str(Path.cwd())}
    call("unshare", "-rn", python, Path(__file__).with_name("peer.py"), *arguments, env=os.environ | offline)


@pytest.mark.slow
@pytest.mark.parametrize(("name", "task"), [(SEGMENT, "segment"), (POSE, "pose")])
def test_masks_and_keypoints_are_ultralytics(data, name, task):
    model, pictures = (
        data / f"models/{name}.onnx",
        [data / f"images/{n}.jpg" for n in ("bus", "zidane", "dog")],
    )
    peer("ultralytics", model, task, "peer.npz", *pictures)
    theirs, compared = np.load("peer.npz"), 0
    for i, path in enumerate(pictures):
        # Its runtime, since on another the 8-bit tail may round a keypoint by a step of 18 pixels.
        (result,) = run(model, path, "--as-exported", "-r", "onnxruntime")
        for (*box, score, number), parts in zip(theirs[f"boxes{i}"], theirs[f"parts{i}"], strict=True):
            if score < 0.5:
                continue
            ours = max(result["detections"], key=lambda found: box_overlap(found["box"], box))
            assert ours["class"] == number
            assert box_overlap(ours["box"], box) >= 0.95
            if task == "segment":
                assert overlap(pixels_of(ours), parts > 0) >= 0.9
            else:
                assert np.hypot(*(np.array(ours["keypoints"]) - parts).T[:2]).max() <= 2
            compared += 1
    assert compared >= 5


@functools.cache
def whole(data, name):
    return run(data / f"models/{name}.onnx", data / "images/bus.jpg", "--as-exported")[0]["detections"]


def heads(module):
    return [[f"/model.{module}/cv{b}.{i}/cv{b}.{i}.2/Conv_output_0" for b in (2, 3, 4)] for i in range(3)]


def flat(levels):
    return [tensor for level in levels for tensor in level]


def rockchips_segment(g):
    scores = [g.op("Sigmoid", logits) for _, logits, _ in heads(22)]
    levels = [
        [h[0], s, g.op("ReduceSum", s, np.array([1])), h[2]] for h, s in zip(heads(22), scores, strict=True)
    ]
    return [*flat(levels), "output1"]


def rockchips_pose(g):
    keypoints = g.op("Slice", "output0", np.array([5]), np.array([56]), np.array([1]))
    joined = [g.op("Concat", box, score, axis=1) for box, score, _ in heads(23)]
    return [*joined, g.op("Reshape", keypoints, np.array([1, 17, 3, 8400]))]


def channels_last(g, tensors):
    return [g.op("Transpose", tensor, perm=[0, 2, 3, 1]) for tensor in tensors]


def parts_apart(g, *ends):
    return [
        g.op("Slice", "output0", np.array([a]), np.array([b]), np.array([1]))
        for a, b in zip((0, *ends), ends, strict=False)
    ]


FORMS = {
    SEGMENT: {
        "without metadata": lambda g: ["output0", "output1"],
        "prototypes first, channels last": lambda g: [*channels_last(g, ["output1"]), "output0"],
        "parts apart": lambda g: [*parts_apart(g, 4, 84, 116), "output1"],
        "10 outputs": lambda g: [*flat(heads(22)), "output1"],
        "10 outputs, nhwc": lambda g: channels_last(g, [*flat(heads(22)), "output1"]),
        "4 outputs": lambda g: [*(g.op("Concat", *level, axis=1) for level in heads(22)), "output1"],
        "13 outputs": rockchips_segment,
    },
    POSE: {
        "without metadata": lambda g: ["output0"],
        "9 outputs": lambda g: flat(heads(23)),
        "4 outputs": rockchips_pose,
    },
}


@pytest.mark.parametrize(("name", "form"), [(name, form) for name in FORMS for form in FORMS[name]])
def test_a_cut_model_gives_the_same_masks_or_keypoints(data, name, form):
    arguments = [data / "images/bus.jpg", "--as-exported", "--conf", 0.6]
    g = Graph(data / f"models/{name}.onnx")
    if name == POSE:
        g.without_rounding()  # Its tail rounds keypoints to 11 pixels, which a cut would not.
    wanted = run(g.save("whole.onnx"), *arguments)[0]["detections"]
    del g.model.metadata_props[:]
    found = run(g.outputs(FORMS[name][form](g)).save(), *arguments)[0]["detections"]
    assert_same_detections(found, wanted, pixels=12)  # The models' tails have rounded cell positions.
    for ours, theirs in zip(found, wanted, strict=True):
        assert ours["label"] == theirs["label"]
        if name == SEGMENT:
            assert overlap(pixels_of(ours), pixels_of(theirs)) > 0.95
        else:
            assert np.array(ours["keypoints"]) == pytest.approx(np.array(theirs["keypoints"]), abs=12)


def test_a_mask_is_the_positive_part_of_the_prototypes_within_its_box():
    # The picture of 200x100 is scaled by 0.32 and put 16 lower; the prototypes are positive from x = 32 on.
    prototypes = np.float32([[np.tile(np.arange(16) - 7.5, (16, 1)), np.ones((16, 16))]])
    outputs = {"rows": np.float32([[[16, 24, 48, 40, 0.9, 0, 1, 0]]]), "prototypes": prototypes}
    model = fixed_model(outputs, metadata=ULTRALYTICS | {"task": "segment"})
    (result,) = run(model, picture(size=(200, 100), colour=(0, 0, 0)), "-o", "drawn.png", "-o", "-")
    wanted = np.zeros((100, 200), bool)
    wanted[25:75, 100:150] = True
    assert np.array_equal(pixels_of(result["detections"][0]), wanted)
    assert (
        result["detections"][0]["mask"]["counts"]
        == coco_mask.encode(np.asfortranarray(wanted, np.uint8))["counts"].decode()
    )
    drawn = Image.open("drawn.png")
    assert drawn.getpixel((75, 50)) == (0, 0, 0) != drawn.getpixel((125, 50))
    assert "mask" not in run(model, "picture.png", "--task", "detect")[0]["detections"][0]
    assert "keypoints" in error_of("run", "-m", model, "picture.png", "--task", "pose")


@pytest.mark.parametrize("numbers", [2, 3])
def test_keypoints_are_mapped_to_the_picture_and_drawn(numbers):
    points = np.float32([[32, 32, 0.75], [24, 36, 0.25]])[:, :numbers]
    outputs = {"rows": np.float32([[[16, 24, 48, 40, 0.9, 0, *points.flat]]])}
    black = picture(size=(200, 100), colour=(0, 0, 0))
    stated = run(fixed_model(outputs), black, "--keypoints", f"2x{numbers}")
    model = fixed_model(outputs, metadata=ULTRALYTICS | {"task": "pose", "kpt_shape": f"[2, {numbers}]"})
    for (result,) in (stated, run(model, black, "-o", "drawn.png", "-o", "-")):
        scores = [0.75, 0.25] if numbers == 3 else [1, 1]
        assert result["detections"][0]["keypoints"] == [[100, 50, scores[0]], [75, 62.5, scores[1]]]
    drawn = Image.open("drawn.png")
    assert drawn.getpixel((100, 50)) != (0, 0, 0)
    assert (drawn.getpixel((75, 62)) == (0, 0, 0)) == (numbers == 3)  # What is not seen is not drawn.


@pytest.mark.slow
def test_an_8_bit_model_as_exported_gets_opencvs_very_pixels():
    graph = """g (float[1,3,64,96] x) => (float[1,3,64,96] y) <float step = {0.25}, float zero = {0}> {
        unused = QuantizeLinear(x, step)
        y = Add(x, zero) }"""
    sizes = [(1001, 333), (192, 128), (50, 41)]
    for width, height in sizes:
        Image.fromarray(np.random.default_rng(1).integers(0, 256, (height, width, 3), np.uint8)).save(
            f"{width}.png"
        )
    pictures = [f"{width}.png" for width, _ in sizes]
    peer("opencv", "peer.npy", *pictures)
    for path, wanted in zip(pictures, np.load("peer.npy"), strict=True):
        (result,) = run(save_model(graph), path, "--task", "raw", "--std", 1, "--as-exported")
        assert np.array_equal(values_of(result)[0].transpose(1, 2, 0), wanted)


def test_52_classes_are_not_taken_for_keypoints():
    cells = [
        [(x + 0.5) * s, (y + 0.5) * s, 4, 4]
        for s in (8, 16, 32)
        for y in range(64 // s)
        for x in range(64 // s)
    ]
    rows = np.hstack([cells, np.zeros((84, 52))])
    rows[36, 30] = 0.9
    (result,) = run(fixed_model({"y": np.float32(rows.T[None])}), picture())
    assert [(found["class"], "keypoints" in found) for found in result["detections"]] == [(26, False)]


def test_an_engine_keeps_its_task(data):
    model, bus = data / f"models/{SEGMENT}.onnx", data / "images/bus.jpg"
    inferry("build", "-m", model, "-o", "net.ferry")
    found = run("net.ferry", bus)[0]["detections"]
    assert "mask" in found[0]
    assert found == run(model, bus)[0]["detections"]


def striped(size, path="stripes.png"):
    """Lines one, two and three pixels wide: across in red, down in green, and aslant in blue."""
    y, x = np.mgrid[: size[1], : size[0]]
    Image.fromarray(np.uint8(255 * np.dstack([x % 2, y % 3 == 0, (x + y) // 3 % 2]))).save(path)
    return path


def classifiers_input(source, *flags, normalisation=IMAGENET, side=224):
    """In levels, as a model that is recognised as a classifier gets it."""
    graph = f"""g (float[1,3,{side},{side}] x) => (float[1,3] y) <float zero = {{0}}> {{
        seen = Identity(x)
        mean = ReduceMean<axes = [2, 3], keepdims = 0>(seen)
        y = Add(mean, zero) }}"""
    (result,) = run(save_model(graph, "net/model.onnx"), source, "--outputs", "seen", "--task", "raw", *flags)
    return values_of(result, "seen")[0] * normalisation[1] + normalisation[0]


def resized_and_cropped(path, short, side, resample):
    image = Image.open(path)
    width, height = (int(short * length / min(image.size)) for length in image.size)
    left, top = round((width - side) / 2), round((height - side) / 2)
    cropped = image.resize((width, height), resample).crop((left, top, left + side, top + side))
    return np.asarray(cropped, np.float32).transpose(2, 0, 1)


SIZES = [(1000, 750), (333, 517), (1920, 1080), (257, 256), (120, 90)]


@pytest.mark.parametrize("size", SIZES)
def test_a_classifier_gets_pillows_antialiased_crop(size):
    wanted = resized_and_cropped(striped(size), 256, 224, Image.BILINEAR)
    assert np.abs(classifiers_input("stripes.png") - wanted).max() <= 2


@pytest.mark.slow
def test_a_classifier_gets_torchvisions_tensor():
    pictures = [striped(size, f"{size[0]}.png") for size in SIZES]
    peer("torchvision", "peer.npy", *pictures)
    for path, wanted in zip(pictures, np.load("peer.npy"), strict=True):
        assert np.abs(classifiers_input(path) - wanted).max() <= 2


HALF = {"image_mean": [0.5] * 3, "image_std": [0.5] * 3}


@pytest.mark.parametrize(
    ("name", "config", "short", "resample"),
    [
        ("preprocessor_config.json", HALF | {"size": 224}, None, Image.BILINEAR),
        (
            "preprocessor_config.json",
            HALF | {"size": 224, "crop_pct": 0.875, "resample": 3},
            256,
            Image.BICUBIC,
        ),
        (
            "preprocessor_config.json",
            HALF
            | {"size": {"shortest_edge": 232}, "crop_size": {"height": 224, "width": 224}, "resample": 2},
            232,
            Image.BILINEAR,
        ),
        (
            "config.json",
            {
                "pretrained_cfg": {
                    "input_size": [3, 224, 224],
                    "interpolation": "bicubic",
                    "crop_pct": 0.95,
                    "mean": [0.5] * 3,
                    "std": [0.5] * 3,
                }
            },
            235,
            Image.BICUBIC,
        ),
    ],
    ids=["vit", "convnext", "crop size", "timm"],
)
def test_a_hub_model_is_fed_as_its_configuration_says(name, config, short, resample):
    Path("net").mkdir()
    Path("net", name).write_text(json.dumps(config))
    source = striped((900, 640))
    found = classifiers_input(source, normalisation=(127.5, 127.5))
    if short:
        wanted = resized_and_cropped(source, short, 224, resample)
    else:
        wanted = np.asarray(Image.open(source).resize((224, 224), resample), np.float32).transpose(2, 0, 1)
    assert np.abs(found - wanted).max() <= 2
