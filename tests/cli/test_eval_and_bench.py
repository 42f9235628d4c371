import json
from pathlib import Path

import numpy as np
import pytest

from helpers import coco_evaluation, colour_model, error_of, fixed_model, inferry, picture, run, video


def report(*arguments):
    return json.loads(inferry(*arguments, "--json").stdout)


def test_map_is_pycocotools_for_each_class(data):
    model, images, labels = (
        data / "models/yolo11n_320.onnx",
        data / "coco/images",
        data / "coco/instances.json",
    )
    ours = report("eval", "-m", model, "--coco", labels, images)
    theirs = coco_evaluation(labels, run(model, images, "--conf", 0.001, "--iou", 0.7))
    assert [ours["map50_95"], ours["map50"]] == pytest.approx(theirs.stats[:2], abs=1e-3)
    by_class = theirs.eval["precision"][:, :, :, 0, -1].mean(axis=(0, 1))
    assert {one["class"]: one["map50_95"] for one in ours["classes"]} == pytest.approx(
        {i: ap for i, ap in enumerate(by_class) if ap >= 0}, abs=1e-3
    )


def test_yolo_text_labels():
    model = fixed_model({"y": np.float32([[[16, 16, 48, 48, 0.9, 0], [0, 0, 32, 64, 0.8, 1]]])})
    for name in "abc":
        picture(f"set/images/val/{name}.png", size=(200, 200))
    Path("set/labels/val").mkdir(parents=True)
    Path("set/labels/val/a.txt").write_bytes(
        b"\xef\xbb\xbf0 0.5 0.5 0.5 0.5\r\n\r\n1 0 0 0.5 0 0.5 0.72 0 0.72\r\n"
    )
    Path("set/labels/val/b.txt").write_text("0 0.1 0.1 0.1 0.1")
    first, second = report("eval", "-m", model, "set/images/val")["classes"]
    assert (first["instances"], first["map50_95"]) == (2, pytest.approx(51 / 101))
    assert (second["map50"], second["map50_95"]) == (1, pytest.approx(0.5))

    Path("set/labels/val/b.txt").write_text("0 20 20 40 40")
    assert "b.txt:1: expected" in error_of("eval", "-m", model, "set/images/val")
    Path("set/labels/val/b.txt").unlink()
    Path("set/images/val/c.png").write_text("no picture")
    assert "there is no figure" in inferry("eval", "-m", model, "set/images/val", status=1).stderr


def test_top_1_and_top_5_from_class_folders():
    for path, colour in {
        "red/a": (255, 0, 0),
        "red/b": (0, 255, 0),
        "Dark_blue/c": (0, 0, 255),
        "Dark_blue/d": (9, 9, 255),
    }.items():
        picture(f"val/{path}.png", colour)
    figures = report("eval", "-m", colour_model(), "val", "--labels", "red,green,dark blue")
    assert (figures["images"], figures["top1"], figures["top5"]) == (4, 0.75, 1)
    assert "not all names match" in error_of("eval", "-m", "model.onnx", "val", "--labels", "a,b,c")


def test_bench_reports_rate_latency_and_stages():
    figures = report("bench", "-m", colour_model(), video(size="640x480"), "--seconds", 0.3)
    assert figures["fps"] == pytest.approx(figures["frames"] / figures["seconds"])
    assert 0 < figures["latency_ms"]["p50"] <= figures["latency_ms"]["p99"]
    assert list(figures["stages_ms"]) == ["read", "preprocess", "execute", "decode", "write"]
    assert figures["stages_ms"][figures["bottleneck"]] == max(figures["stages_ms"].values())
    assert report("bench", "-m", "model.onnx", "--seconds", 0.1)["bottleneck"] == "execute"


def test_tuning_prints_options_that_run_takes():
    figures = report("bench", "-m", colour_model(batch="N"), video(), "--tune", "--seconds", 0.05)
    assert figures["fps"] == max(trial["fps"] for trial in figures["trials"])
    assert any("--batch 8" in trial["options"] for trial in figures["trials"])
    assert len(run("model.onnx", "clip.mp4", *figures["options"].split())) == 20


def test_a_wrong_folder_of_pictures_is_told_once():
    images = [{"id": number, "file_name": f"{number}.png"} for number in range(3)]
    Path("coco.json").write_text(json.dumps({"images": images, "annotations": [], "categories": []}))
    picture("other/3.png")
    model = fixed_model({"y": np.float32([[[16, 16, 48, 48, 0.9, 0]]])})
    assert "lacks 3 of the 3 pictures" in error_of("eval", "-m", model, "--coco", "coco.json", "other")


@pytest.mark.parametrize(
    ("name", "parts"), [("yolov8n-seg_320", "masks"), ("yolo11n-pose_int8", "keypoints")]
)
def test_eval_says_that_it_scored_boxes(data, name, parts):
    Path(picture("set/a.png")).with_suffix(".txt").write_text("0 0.5 0.5 0.5 0.5")
    arguments = ["eval", "-m", data / f"models/{name}.onnx", "set"]
    assert f"Only boxes were scored, and not the model's {parts}." in inferry(*arguments).stdout
    assert report(*arguments)["scored"] == "boxes"
