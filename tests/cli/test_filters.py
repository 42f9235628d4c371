"""The motion gate, tiles and crops."""

import json
import os
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from pycocotools import mask as coco_mask

from helpers import ROOT, call, colour_model, counters, error_of, inferry, lines_of, picture, run
from media import encode, save
from servers import footage, spot_model


def test_a_still_frame_repeats_the_last_result_and_a_parked_object_stays():
    clip = footage("parks.mp4", lambda frame: [(0, 0.9, min(frame, 5) / 16, 0.3)], 130)
    gated = run(spot_model(), clip, "--motion", "--stats", "stats.json")
    assert [result["frame"] for result in gated if "still" not in result] == [0, 1, 2, 3, 4, 5, 80]
    assert [result["time"] for result in gated] == pytest.approx(np.arange(130) / 25)
    assert all(result["detections"] == gated[5]["detections"] != [] for result in gated[5:80])

    events = run("spots.onnx", clip, "--motion", "--events")
    assert [(event["event"], event["frame"]) for event in events] == [("appeared", 13), ("gone", 129)]
    assert (counters()[0]["processed"], counters()[0]["still"]) == (130, 123)


def test_a_masked_clock_is_no_movement():
    frames = [np.full((96, 160, 3), 30, np.uint8) for _ in range(6)]
    for number, frame in enumerate(frames):
        frame[4:14, 100 + 8 * number : 108 + 8 * number] = 255
    (clip,) = encode({"clock.mp4": "-pix_fmt yuv420p"}, frames)
    Path("run.toml").write_text("motion = true\nmotion_mask = [[0, 0.9, 0.1, 1], [0.6, 0, 1, 0.16]]\n")
    for flags, stills in ((["--motion"], 0), (["--config", "run.toml"], 5)):
        assert sum("still" in result for result in run(spot_model(), clip, *flags)) == stills


def boxes_in(result):
    return {found["label"]: found["box"] for found in result["detections"]}


def test_tiles_find_what_the_whole_picture_loses_and_join_what_a_seam_cuts():
    pixels = np.zeros((64, 1024, 3), np.uint8)
    pixels[20:26, 500:503, 0] = 255  # Between the columns that the whole picture is sampled at.
    pixels[10:40, 9:23, 1] = 255
    pixels[30:50, 688:896, 2] = 255
    still = save("wide.png", pixels)
    assert boxes_in(run(spot_model(), still)[0]).keys() == {"blue"}
    for size in ("auto", "64x64"):
        (result,) = run("spots.onnx", still, "--tile", size)
        assert (len(result["detections"]), result["width"]) == (3, 1024)
        assert boxes_in(result) == {
            "red": [500, 20, 503, 26],
            "green": [9, 10, 23, 40],
            "blue": [688, 30, 896, 50],
        }
    assert len(run("spots.onnx", still, "--tile", 64, "--max-detections", 2)[0]["detections"]) == 2

    (result,) = run("spots.onnx", still, "--tile", 64, "--then", colour_model(), "--classes", "blue")
    (found,) = result["detections"]
    assert [crop["classes"][0]["class"] for crop in found["then"]] == [2]


def test_a_crop_gives_the_model_the_regions_pixels():
    pixels = np.zeros((128, 1024, 3), np.uint8)
    pixels[84:90, 532:535, 0] = 255
    flags = save("wide.png", pixels), "--roi", "0.5,0.5,0.5625,1"
    assert boxes_in(run(spot_model(), *flags)[0]) == {}
    assert boxes_in(run("spots.onnx", *flags, "--crop-to-roi")[0]) == {"red": [532, 84, 535, 90]}


@pytest.mark.parametrize(
    ("flags", "message", "status"),
    [
        (["--tile", "big"], "auto, off or WIDTHxHEIGHT", 2),
        (["--tile", "8x8"], "32 pixels or more", 2),
        (["--tile", 32], "more than 256 tiles", 1),
        (["--tile", "auto", "--tile-overlap", 0.9], "0.05 to 0.5", 2),
        (["--tile", "auto", "--task", "raw"], "its task is raw", 2),
        (["--crop-to-roi"], "has no region", 2),
        (["--motion", "--motion-mask", "0,0,640,40"], "fractions", 2),
        (["--motion", "--motion-mask", "0,0,1,0"], "encloses nothing", 2),
    ],
)
def test_wrong_filters_are_refused(flags, message, status):
    assert message in error_of("run", "-m", spot_model(), picture(size=(640, 640)), *flags, status=status)


def distant_people(data):
    """A 4K picture with eight people who are 180 pixels tall, some of them on seams, and their boxes."""
    photo = Image.open(data / "images/bus.jpg")
    person = photo.crop((30, 380, 220, 925)).resize((68, 194), Image.Resampling.LANCZOS)
    canvas = Image.new("RGB", (3840, 2160), (120, 122, 118))
    places = [
        (150, 200),
        (600, 540),
        (1060, 1000),
        (1500, 1700),
        (1900, 300),
        (2420, 1060),
        (3150, 1480),
        (3700, 1900),
    ]
    for place in places:
        canvas.paste(person, place)
    canvas.save("4k.jpg", quality=95)
    return "4k.jpg", [[x + 7, y + 6, x + 68, y + 186] for x, y in places]


def overlaps(found, wanted):
    sized = [[[x1, y1, x2 - x1, y2 - y1] for x1, y1, x2, y2 in boxes] for boxes in (found, wanted)]
    return coco_mask.iou(*sized, [0] * len(wanted))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["yolo11n_320.onnx", "yolov8n-seg_320.onnx"])
def test_eight_distant_people_in_4k(data, name):
    still, wanted = distant_people(data)
    flags = data / "models" / name, still, "--classes", "person"
    assert run(*flags)[0]["detections"] == []
    found = run(*flags, "--tile", "auto")[0]["detections"]
    assert len(found) == 8
    assert overlaps([one["box"] for one in found], wanted).max(0).min() > 0.7
    for one in found * ("seg" in name):
        x, y, width, height = coco_mask.toBbox(one["mask"])
        assert overlaps([[x, y, x + width, y + height]], [one["box"]]) > 0.7


SAHI = """
import json, sys
from sahi import AutoDetectionModel
from sahi.predict import get_sliced_prediction

model = AutoDetectionModel.from_pretrained("ultralytics", sys.argv[1], confidence_threshold=0.25, device="cpu")
for picture in sys.argv[2:]:
    found = get_sliced_prediction(picture, model, 640, 640, verbose=0).object_prediction_list
    boxes = [[float(side) for side in one.bbox.to_xyxy()] for one in found if one.category.id == 0]
    json.dump(boxes, open(picture + ".json", "w"))
"""


def street_collage(data):
    """Nine of COCO's photos with people, side by side, and the people's boxes."""
    coco = json.loads((data / "coco/instances.json").read_text())
    people = [each for each in coco["annotations"] if each["category_id"] == 1]
    crowded = {each["image_id"] for each in people if each["iscrowd"]}
    counts = Counter(each["image_id"] for each in people)
    photos = [each for each in coco["images"] if counts[each["id"]] >= 3 and each["id"] not in crowded]
    canvas, boxes = Image.new("RGB", (1920, 1920)), []
    for index, photo in enumerate(photos[:9]):
        left, top = index % 3 * 640, index // 3 * 640
        canvas.paste(Image.open(data / "coco/images" / photo["file_name"]), (left, top))
        for x, y, width, height in (each["bbox"] for each in people if each["image_id"] == photo["id"]):
            boxes.append([left + x, top + y, left + x + width, top + y + height])
    canvas.save("collage.jpg", quality=95)
    return "collage.jpg", boxes


def f_score(found, wanted):
    alike = overlaps(found, wanted)
    hits = len({row.argmax() for row in alike if row.max() > 0.5})
    return 2 * hits / (len(found) + len(wanted))


@pytest.mark.slow
def test_tiles_do_as_well_as_sahi(data):
    python = ROOT / ".deps/peers/bin/python"
    if not list((ROOT / ".deps/peers/lib").glob("python*/site-packages/sahi")):
        pytest.skip("SAHI is absent; `scripts/setup.sh peers` installs it")
    model, scenes = data / "models/yolo11n_320.onnx", dict([distant_people(data), street_collage(data)])
    offline = {"YOLO_OFFLINE": "true", "YOLO_AUTOINSTALL": "false", "YOLO_CONFIG_DIR": str(Path.cwd())}
    call("unshare", "-rn", python, "-c", SAHI, model, *scenes, env=os.environ | offline)
    results = lines_of(inferry("run", "-m", model, *scenes, "--tile", 640, "--classes", "person").stdout)
    for result, (name, wanted) in zip(results, scenes.items(), strict=True):
        ours = f_score([found["box"] for found in result["detections"]], wanted)
        theirs = f_score(json.loads(Path(f"{name}.json").read_text()), wanted)
        print(f"{name}: F1 {ours:.3f}, SAHI's {theirs:.3f}")
        assert ours > theirs - 0.05 > 0.2


def crossings_in(results):
    """How many tracks end on the other side of the middle, downwards and upwards."""
    sides = {}
    for result in results:
        for found in result["detections"]:
            sides.setdefault(found["track"], []).append(found["box"][3] > result["height"] / 2)
    ways = Counter((seen[0], seen[-1]) for seen in sides.values())
    return ways[False, True], ways[True, False]


@pytest.mark.slow
def test_the_gate_skips_much_of_the_car_park_and_changes_no_count(data):
    flags = data / "models/yolo11n_320.onnx", data / "video/car-detection.mp4", "--track"
    gated = run(*flags, "--motion")
    assert sum("still" in result for result in gated) > 0.3 * len(gated)
    assert crossings_in(gated) == crossings_in(run(*flags)) == (2, 2)
