"""CSV, COCO, YOLO and crops."""

import csv
import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import yaml
from PIL import Image, ImageDraw
from pycocotools import mask as masks
from pycocotools.coco import COCO

from faults import files_under, with_room_for
from field_models import bar_model, model_for, small_photos
from helpers import ROOT, call, colour_model, error_of, fixed_model, inferry, picture, run
from servers import footage, site_fixture, spot_model, text_of  # noqa: F401

WIDE = (128, 64)


def rows_of(path):
    with Path(path).open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file, strict=True))


def moving(frames=4, path="moving.mp4"):
    """Red is in all frames but the second, and green in the first."""

    def spots(frame):
        return [(0, 0.9, frame % 32 / 64, 0.25)] * (frame != 1) + [(1, 0.6, 0.5, 0.625)] * (frame == 0)

    return footage(path, spots, frames, 64)


def spot_photo(path, left=16):
    pixels = np.zeros((64, 64, 3), np.uint8)
    pixels[8:40, left : left + 16, 0] = 230
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path)
    return path


def one_cell(task, values, more=None, keys=""):
    cells = np.zeros((1, len(values), 84), np.float32)
    cells[0, :4] = 4
    cells[0, :, 36] = values
    Path(f"{task}.toml").write_text(f'task = "{task}"\nresize = "stretch"\n{keys}\n')
    return fixed_model({"y": cells} | (more or {}), path=f"{task}.onnx")


def ring_model():
    """Its mask has a hole, and a second part."""
    radius = np.hypot(*(np.mgrid[:16, :16] - 6.5))
    prototypes = np.zeros((1, 32, 16, 16), np.float32)
    prototypes[0, 0] = np.where((radius > 2) & (radius < 5.5), 4, -4)
    prototypes[0, 0, 13:15, 12:15] = 4
    return one_cell(
        "segment", [32, 32, 60, 60, 0.001, 0.9, 1, *[0] * 31], {"p": prototypes}, 'labels = ["disc", "ring"]'
    )


def pose_model():
    points = [(12 + 2 * i, 50 - 2 * i, 0.1 if i == 3 else 0.9) for i in range(17)]
    return one_cell(
        "pose", [30, 32, 44, 48, 0.9, *np.ravel(points)], keys='labels = ["person"]\nkeypoints = [17, 3]'
    )


SHAPES = {"detect": spot_model, "segment": ring_model, "pose": pose_model, "obb": lambda: bar_model(0.5)}


def labels_of(path):
    return [[float(word) for word in line.split()] for line in Path(path).read_text().splitlines()]


def test_a_table_has_a_row_for_each_detection():
    results = run(spot_model(), moving(), "--track", "-o", "-", "-o", "out/found.csv")
    wanted = [
        [
            result["source"],
            found["label"],
            result["frame"],
            result["time"],
            found["class"],
            found["score"],
            *found["box"],
            found["track"],
        ]
        for result in results
        for found in result["detections"]
    ]
    numbers = ["frame", "time", "class", "score", "x1", "y1", "x2", "y2", "track"]
    rows = rows_of("out/found.csv")
    assert len(rows) == 4
    assert [[row["source"], row["label"], *(float(row[key]) for key in numbers)] for row in rows] == wanted
    assert all(None not in row and None not in row.values() for row in rows)


def test_other_tasks_have_rows_or_are_refused():
    def table(model):
        (result,) = run(model, picture(size=WIDE), "-o", "-", "-o", "x.csv")
        return result, rows_of("x.csv")

    result, rows = table(colour_model())
    assert [(int(row["class"]), float(row["score"])) for row in rows] == [
        (one["class"], one["score"]) for one in result["classes"]
    ]
    result, (row,) = table(pose_model())
    assert [float(word) for word in row["keypoints"].split()] == list(
        np.ravel(result["detections"][0]["keypoints"])
    )
    result, (row,) = table(ring_model())
    assert int(row["area"]) == masks.area(result["detections"][0]["mask"])
    result, (row,) = table(model_for("text"))
    assert (row["text"], float(row["score"])) == (result["text"], result["score"])
    for sink in ("y.csv", "coco:y.json", "yolo:y/", "crops:y/"):
        assert "the task depth" in error_of(
            "run", "-m", model_for("depth"), "picture.png", "-o", sink, status=2
        )
    assert list(Path().glob("y*")) == []


def test_no_text_becomes_a_formula_or_a_row():
    names = {
        "=1+1.png": "'=1+1.png",
        ' @a,"b".png': ' \'@a,"b".png',
        "a;-2.png": "a;'-2.png",
        "\t=a\nb.png": " '=a b.png",
        "门.png": "门.png",
    }
    inferry("run", "-m", spot_model(("+SUM(A1)", "b", "c")), *map(spot_photo, names), "-o", "x.csv")
    assert [(row["source"], row["label"]) for row in rows_of("x.csv")] == [
        (shown, "'+SUM(A1)") for shown in names.values()
    ]
    assert len(Path("x.csv").read_text().splitlines()) == 1 + len(names)


def test_a_table_is_replaced_by_files_appended_to_by_cameras_and_kept_if_it_is_anothers():
    command = "run", "-m", spot_model(), spot_photo("a.png"), "-o", "x.csv"
    inferry("run", "-m", "spots.onnx", picture(colour=(0, 0, 0)), "-o", "x.csv")
    assert Path("x.csv").read_text().count("\n") == 1
    inferry(*command)
    inferry(*command)
    inferry(
        "run", "-m", "spots.onnx", moving(), "--live", "--classes", "red", "--max-frames", 1, "-o", "x.csv"
    )
    rows = rows_of("x.csv")
    assert (rows[0]["source"], rows[0]["clock"]) == ("a.png", "")
    inferry(
        "run",
        "-m",
        "spots.onnx",
        footage("red.mp4", lambda _: [(0, 0.9, 0, 0)], 3, 64),
        "--live",
        "-o",
        "x.csv",
    )
    assert rows_of("x.csv")[: len(rows)] == rows
    assert rows_of("x.csv")[-1]["clock"].endswith("Z")
    assert "a live source" in error_of(*command, status=2)
    Path("x.csv").write_text("source,frame\nmine,1\n")
    assert "--overwrite" in error_of(*command, status=2)
    assert Path("x.csv").read_text() == "source,frame\nmine,1\n"
    inferry(*command, "--overwrite")
    assert len(rows_of("x.csv")) == 1


@pytest.mark.parametrize("task", SHAPES)
def test_both_datasets_hold_what_was_found(task):
    model = SHAPES[task]()
    photo = spot_photo("photos/a.png") if task == "detect" else picture("photos/a.png", size=WIDE)
    (result,) = run(model, photo, "-o", "-", "-o", "coco:out/x.json", "-o", "yolo:set/")
    (found,) = result["detections"]
    size = result["width"], result["height"]
    coco = COCO("out/x.json")
    assert coco.dataset["images"] == [{"id": 1, "file_name": "a.png", "width": size[0], "height": size[1]}]
    (entry,) = coco.loadAnns(coco.getAnnIds(imgIds=1))
    ((number, *line),) = labels_of("set/labels/a.txt")
    names = yaml.safe_load(Path("set/data.yaml").read_text())["names"]
    assert coco.cats[entry["category_id"]]["name"] == names[number] == found["label"]
    assert (entry["category_id"], number, entry["score"]) == (
        found["class"] + 1,
        found["class"],
        found["score"],
    )
    start, end = np.reshape(found["box"], (2, 2))
    assert entry["bbox"] == pytest.approx([*start, *(end - start)], abs=0.02)
    assert np.array_equal(Image.open("set/images/a.png"), Image.open(photo))

    if task in ("detect", "pose"):
        assert line[:4] == pytest.approx([*((start + end) / 2 / size), *((end - start) / size)], abs=1e-4)
    if task == "pose":
        points = np.array([[x, y, 2] if score > 0.5 else [0, 0, 0] for x, y, score in found["keypoints"]])
        assert (entry["keypoints"], entry["num_keypoints"]) == (list(points.flat), 16)
        assert line[4:] == pytest.approx(list((points / [*size, 1]).flat), abs=1e-4)
        assert coco.cats[1]["keypoints"][:3] == ["nose", "left_eye", "right_eye"]
    if task == "obb":
        assert entry["segmentation"] == [list(np.ravel(found["corners"]))]
        assert entry["area"] == pytest.approx(40 * 8 * 4, rel=0.01)
        assert line == pytest.approx(list((np.array(found["corners"]) / size).clip(0, 1).flat), abs=1e-4)
    if task == "segment":
        wanted = masks.decode(found["mask"])
        assert np.array_equal(coco.annToMask(entry), wanted)
        drawn = masks.decode(masks.frPyObjects([list((np.reshape(line, (-1, 2)) * size).flat)], *size[::-1]))[
            ..., 0
        ]
        assert (drawn[28, 56], drawn[56, 108]) == (0, 1)
        assert (drawn & wanted).sum() / (drawn | wanted).sum() > 0.95
    if task != "obb":
        for labels in (["--coco", "out/x.json", "photos"], ["set/images"]):
            scores = json.loads(inferry("eval", "-m", model, *labels, "--json").stdout)
            assert scores["map50"] == pytest.approx(1, abs=0.01)


def test_semantic_segments_are_objects():
    results = run(model_for("semantic"), small_photos(2), "-o", "-", "-o", "coco:x.json", "-o", "yolo:set/")
    coco = COCO("x.json")
    for number, result in enumerate(results):
        entries = coco.imgToAnns[number + 1]
        assert len(entries) == len(labels_of(f"set/labels/{number}.txt")) > 1
        assert [entry["segmentation"] for entry in entries] == [one["mask"] for one in result["segments"]]
        assert [entry["bbox"] for entry in entries] == [
            list(masks.toBbox(one["mask"])) for one in result["segments"]
        ]


def test_frames_are_saved_clean_and_paths_count_from_the_run_file():
    Path("site").mkdir()
    moving(path="site/moving.mp4")
    sinks = '["coco:x.json", "yolo:set/", "crops:crops/", "x.csv"]'
    Path("site/run.toml").write_text(f'model = "../{spot_model()}"\nsource = "moving.mp4"\nsink = {sinks}\n')
    for _ in range(2):
        inferry("run", "--config", "site/run.toml")
    os.chdir("site")
    stems = [f"moving-{frame:06}" for frame in range(4)]
    coco = COCO("x.json")
    assert [image["file_name"] for image in coco.imgs.values()] == [f"{stem}.jpg" for stem in stems]
    assert [len(coco.imgToAnns[image]) for image in coco.imgs] == [2, 0, 1, 1]
    assert [len(labels_of(f"set/labels/{stem}.txt")) for stem in stems] == [2, 0, 1, 1]
    assert files_under("x-frames") == files_under("set/images")
    assert (
        np.array(Image.open("set/images/moving-000002.jpg"))[:12].max() < 30
    )  # Where a label would be drawn.
    crops = {f"red/{stems[frame]}-1.jpg" for frame in (0, 2, 3)} | {f"green/{stems[0]}-2.jpg"}
    assert set(files_under("crops")) == crops
    crop = np.array(Image.open(f"crops/red/{stems[2]}-1.jpg"))
    assert crop.shape == (16, 16, 3)
    assert crop.mean(axis=(0, 1)) == pytest.approx([230, 0, 0], abs=25)
    for labels in (["--coco", "x.json", "x-frames"], ["set/images"]):
        assert json.loads(inferry("eval", "-m", "../spots.onnx", *labels, "--json").stdout)["map50"] > 0.99


def test_two_models_label_one_picture_and_photos_of_one_name_stay_apart():
    shutil.copy(spot_model(), "first.onnx")
    Path("spots.toml").rename("first.toml")
    spot_model(("cat", "red", "dog"))
    Path("run.toml").write_text('model = ["first.onnx", "spots.onnx"]\n')
    photos = spot_photo("in/a/x.png"), spot_photo("in/b/x.jpg", 32)
    inferry("run", "--config", "run.toml", *photos, "-o", "coco:x.json", "-o", "yolo:set")
    coco = COCO("x.json")
    assert [image["file_name"] for image in coco.imgs.values()] == ["a/x.png", "b/x.jpg"]
    assert [category["name"] for category in coco.cats.values()] == ["red", "green", "blue", "cat", "dog"]
    assert [(entry["image_id"], entry["category_id"]) for entry in coco.anns.values()] == [
        (1, 1),
        (1, 4),
        (2, 1),
        (2, 4),
    ]
    assert sorted(files_under("set/images")) == ["x-2.jpg", "x.png"]
    assert [[line[0] for line in labels_of(f"set/labels/{stem}.txt")] for stem in ("x", "x-2")] == [
        [0, 3]
    ] * 2


def test_corrected_labels_are_kept():
    command = "run", "-m", spot_model(), spot_photo("in/a.png")
    inferry(*command, "-o", "coco:x.json", "-o", "yolo:set/")
    whole = Path("x.json").read_text()
    assert "free some space" in error_of(
        *command, "-o", "coco:x.json", preexec_fn=with_room_for(len(whole) - 9)
    )
    assert Path("x.json").read_text() == whole
    assert not list(Path().glob(".inferry*"))

    Path("x.json").write_text(corrected := whole.replace('"category_id": 1', '"category_id": 2'))
    assert "--overwrite" in error_of(*command, "-o", "coco:x.json", status=2)
    assert Path("x.json").read_text() == corrected != whole
    own = Path("set/labels/a.txt").read_text()
    Path("set/labels/a.txt").write_text("1 0.5 0.5 0.1 0.1\n")
    assert "was corrected" in inferry(*command, "-o", "yolo:set/").stderr
    assert files_under("set/labels") == {"a.txt": b"1 0.5 0.5 0.1 0.1\n", "a-2.txt": own.encode()}
    assert "other classes" in error_of("run", "-m", ring_model(), "in/a.png", "-o", "yolo:set/", status=2)
    Path("set/data.yaml").write_text(Path("set/data.yaml").read_text().replace("val: images", "val: other"))
    assert "--overwrite" in error_of(*command, "-o", "yolo:set/", status=2)
    inferry(*command, "-o", "coco:x.json", "-o", "yolo:set/", "--overwrite")
    assert (Path("x.json").read_text(), Path("set/labels/a.txt").read_text()) == (whole, own)


def test_photos_in_the_dataset_only_get_labels():
    for name in ("train/a.png", "val/b.png"):
        spot_photo(f"set/images/{name}")
    Path("set/labels/val").mkdir(parents=True)
    Path("set/labels/val/b.txt").write_text("mine")
    before = files_under("set/images")
    inferry("run", "-m", spot_model(), "set/images", "--recursive", "-o", "yolo:set/")
    assert files_under("set/images") == before
    assert files_under("set/labels") == {
        "train/a.txt": b"0 0.375000 0.375000 0.250000 0.500000\n",
        "val/b.txt": b"mine",
    }


@pytest.mark.parametrize(
    ("sink", "cure"),
    [
        ("coco:", "coco:labels.json"),
        ("coco:out/", "coco:labels.json"),
        ("yolo:", "yolo:FOLDER/"),
        ("yolo:a.png", "no folder"),
        ("crops:", "crops:FOLDER/"),
        ("crops:.", "holds inputs"),
    ],
)
def test_wrong_places_are_refused(sink, cure):
    assert cure in error_of("run", "-m", spot_model(), spot_photo("a.png"), "-o", sink, status=2)


def test_a_crop_is_upright_stays_in_its_folder_and_with_events_is_the_best_one():
    photo = Image.new("RGB", (64, 64))
    (result,) = run(bar_model(0.5), picture())
    ImageDraw.Draw(photo).polygon([tuple(corner) for corner in result["detections"][0]["corners"]], "white")
    photo.save("bar.png")
    assert len(run("obb.onnx", "bar.png", "-o", "crops:bars/")) == 1
    crop = np.array(Image.open("bars/ship/bar-1.png"))
    assert crop.shape == (8, 40, 3)
    assert crop[2:-2, 2:-2].min() == 255

    source = footage("glow.mp4", lambda frame: [(0, 0.9 if frame == 20 else 0.5, 0.25, 0.25)], 30, 64)
    run(spot_model(("../up", "b", "c")), source, "--events", "-o", "crops:best/")
    (file,) = Path("best").glob("*/*.jpg")
    assert np.array(Image.open(file))[..., 0].mean() == pytest.approx(230, abs=15)


def test_a_live_run_adds_to_what_is_there_within_its_limits_and_survives_a_kill(site):
    inferry(
        "run",
        "-m",
        spot_model(),
        spot_photo("in/a.png"),
        "-o",
        "coco:x.json",
        "-o",
        "yolo:set/",
        "-o",
        "crops:crops/",
    )
    earlier = Path("x.json").read_bytes()
    sinks = "-o", "coco:x.json", "-o", "yolo:set/", "-o", "crops:crops/", "-o", "x.csv"
    watcher = site.watch("-m", "spots.onnx", moving(3000), "--live", *sinks, "--keep-size", "5kB")
    watcher.wait_for(lambda: Path("x-2.json").exists() and text_of("x.csv").count("\n") > 30)
    watcher.wait_for(
        lambda: (
            max(len(list(Path(folder).iterdir())) for folder in ("set/images", "set/labels", "crops/red"))
            < 12
        )
    )
    watcher.process.kill()
    watcher.process.wait()
    assert Path("x.json").read_bytes() == earlier
    assert all(Path(name).exists() for name in ("set/images/a.png", "set/labels/a.txt", "crops/red/a-1.png"))
    images = COCO("x-2.json").imgs.values()
    assert images
    assert all(Image.open(f"x-frames/{image['file_name']}").size == (64, 64) for image in images)


LOAD = """
import json, sys
from ultralytics.data import YOLODataset
from ultralytics.data.utils import check_det_dataset
found = {}
for task in sys.argv[1:]:
    data = check_det_dataset(f"{task}/data.yaml", autodownload=False)
    dataset = YOLODataset(img_path=data["train"], data=data, task=task, imgsz=64, augment=False)
    items = [dataset[i] for i in range(len(dataset))]
    found[task] = [{key: item[key].tolist() for key in ("cls", "bboxes", "keypoints", "masks") if key in item} for item in items]
open("loaded.json", "w").write(json.dumps(found))
"""


@pytest.mark.slow
def test_ultralytics_loads_each_kind_of_label():
    peers = ROOT / ".deps/peers/bin/python"
    if not peers.exists():
        pytest.skip("Ultralytics is absent; `scripts/setup.sh peers` installs it")
    for task, model in SHAPES.items():
        inferry("run", "-m", model(), spot_photo("a.png"), moving(), "--max-frames", 2, "-o", f"yolo:{task}/")
    Path("settings").mkdir()
    script = (
        "import ultralytics.data.utils as u; u.check_font = lambda *_: None\n" + LOAD
    )  # It would download one.
    environment = os.environ | {"YOLO_CONFIG_DIR": str(Path("settings").resolve()), "YOLO_OFFLINE": "1"}
    call(peers, "-c", script, *SHAPES, env=environment)
    loaded = json.loads(Path("loaded.json").read_text())
    assert [len(item["cls"]) for item in loaded["detect"]] == [1, 2, 0]
    assert loaded["detect"][0]["bboxes"] == [pytest.approx([0.375, 0.375, 0.25, 0.5])]
    assert loaded["obb"][0]["bboxes"] == [pytest.approx([0.5, 0.5, 40 / 64, 8 / 64, 0.5], abs=0.02)]
    assert loaded["pose"][0]["keypoints"][0][0] == pytest.approx([12 / 64, 50 / 64, 2], abs=1e-3)
    mask = np.array(loaded["segment"][0]["masks"][0])
    assert (mask[6, 7], mask[2, 7], mask[14, 13], mask[0, 15]) == (0, 1, 1, 0)
