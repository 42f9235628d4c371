"""`verify` on a cascade: each later model is compared, and its faults named, on its leader's objects."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from field_models import GRAPHS, bar_model, model_for, small_photos
from helpers import error_of, fixed_model, inferry, run
from test_verify_fields import FIGURES, causes, changed, swaps_channels
from verifying import verify


def finder(path="finder.onnx", shift=0):
    """It reports two objects, and a third that is too faint."""
    rows = np.float32([[[2, 2, 40, 60, 0.9, 0], [30, 10, 62, 50, 0.8, 1], [0, 0, 9, 9, 0.1, 0]]])
    rows[..., :4] += shift
    Path(path).with_suffix(".toml").write_text('head = "end2end"\nresize = "stretch"')
    return fixed_model({"y": rows}, path=path)


@pytest.mark.parametrize("task", GRAPHS)
def test_a_followers_fault_is_named_by_its_original_and_by_saved_answers(task):
    leader, follower = finder(), model_for(task)
    report = verify(leader, "--then", follower, small_photos(), "--save", "saved.json", agrees=True)
    assert [(one["name"], one["inputs"]) for one in report["then"]] == [(task, 16)]
    assert json.loads(Path("saved.json").read_text())["inferry_reference"] == 1
    (healthy,) = verify(leader, "--then", follower, "photos", "--reference", "saved.json", agrees=True)[
        "then"
    ]
    assert healthy[FIGURES[task]] == pytest.approx(0 if FIGURES[task] == "map_error" else 1, abs=1e-3)

    target = changed(follower, swaps_channels)
    for references in (["--reference", leader, "--reference", follower], ["--reference", "saved.json"]):
        report = verify(leader, "--then", target, "photos", *references, agrees=False)
        assert report["agreement"] == 1
        assert causes(report) == causes(report["then"][0]) == ["swapped_rgb_bgr"]
        assert report["findings"][0]["explanation"].startswith("In target: ")


def test_the_figure_is_that_of_the_crops_that_a_run_cuts():
    follower = model_for("embed")
    arguments = [bar_model(0.5), small_photos(), "--then"]
    target = changed(follower, swaps_channels)
    wanted, found = (
        np.array([line["detections"][0]["then"][0]["embedding"] for line in run(*arguments, model)])
        for model in (follower, target)
    )
    report = verify(*arguments, target, "--reference", "obb.onnx", "--reference", follower, agrees=False)
    assert report["then"][0]["cosine"] == pytest.approx((wanted * found).sum(1).mean(), abs=1e-3)


def test_a_leaders_fault_is_not_blamed_on_its_follower():
    arguments = ["--then", model_for("embed"), small_photos(), "--reference", finder()]
    report = verify(finder("shifted.onnx", 20), *arguments, agrees=False)
    assert (report["then"][0]["agrees"], report["then"][0]["cosine"]) == (True, 1)


def test_a_run_file_gives_levels_and_options_and_the_cure_is_a_key():
    model_for("depth")
    text = (
        f'[[model]]\npath = "{finder()}"\n[[model.then]]\npath = "{finder("inner.onnx")}"\non = [1]\n'
        '[[model.then.then]]\npath = "depth.onnx"\n'
    )
    Path("run.toml").write_text(text + 'color = "bgr"')
    arguments = ["verify", "--config", "run.toml", small_photos()]
    report = json.loads(
        inferry(*arguments, "--json", "-o", "worst/", "--save", "saved.json", status=1).stdout
    )
    (inner,) = report["then"]
    assert (inner["inputs"], inner["then"][0]["inputs"]) == (8, 16)
    assert report["cure"] == "--color rgb, as keys under its [[model.then]] or in its recipe file"
    assert len(list(Path("worst").iterdir())) == 15
    left, right = np.hsplit(np.asarray(Image.open(next(Path("worst").glob("worst1_*_depth.jpg"))), float), 2)
    assert np.abs(left - right)[60:180, 250:450].mean() > 5
    assert np.abs(left - right)[:200, :150].mean() < 1

    Path("run.toml").write_text(text)
    told = inferry(*arguments, "--reference", "saved.json").stdout
    assert "then            depth\ntarget          depth.onnx" in told
    assert "objects         16" in told


def test_saved_answers_serve_for_fewer_pictures_and_for_the_leader_alone():
    cascade = [finder(), "--then", model_for("embed")]
    report = verify(*cascade, small_photos(12), "--max-frames", 12, "--save", "saved.json", agrees=True)
    assert report["then"][0]["inputs"] == 12
    shutil.copytree("photos", "some", ignore=shutil.ignore_patterns("0.*", "1.*", "2.*"))
    assert verify(*cascade, "some", "--reference", "saved.json", agrees=True)["then"][0]["inputs"] == 9
    assert "then" not in verify("finder.onnx", "photos", "--reference", "saved.json", agrees=True)


def test_a_recogniser_gets_its_lines_turned_over_as_in_a_run():
    fixed_model({"y": np.float32([[0.03, 0.97]])}, path="direction.onnx")
    Path("direction.toml").write_text('task = "classify"\nlabels = ["0", "180"]')
    arguments = [finder(), "--then", model_for("text"), "--then", "direction.onnx", small_photos()]
    verify(*arguments, "--save", "saved.json", agrees=True)
    saved = json.loads(Path("saved.json").read_text())["then"][0]["answers"][""]
    read = [one["then"][0]["text"] for line in run(*arguments) for one in line["detections"]]
    assert sorted(answer["text"] for answer in saved.values()) == sorted(read)


def test_what_cannot_be_compared_is_one_error():
    leader, follower = finder(), model_for("embed")
    command = ["verify", "-m", leader, small_photos()]
    verify(leader, "photos", "--save", "alone.json", agrees=True)
    for arguments, said in [
        (["--reference", "alone.json"], "alone.json: it holds no answers for embed"),
        (["--reference", leader] * 3, "3 references for 2 models"),
        (["--reference", leader, "--reference", "alone.json"], "as the first reference"),
    ]:
        assert said in error_of(*command, "--then", follower, *arguments, status=2)
    references = ["--reference", leader, "--reference", model_for("depth")]
    assert "embed: the reference cannot be run or read" in error_of(*command, "--then", follower, *references)
    assert "finds no objects" in error_of("verify", "-m", follower, "--then", leader, "photos", status=2)
    Path("run.toml").write_text(
        f'[[model]]\npath = "{leader}"\n[[model.then]]\npath = "{follower}"\nmin_size = 500'
    )
    assert "no object for embed" in error_of("verify", "--config", "run.toml", "photos")
    Path("run.toml").write_text(f'model = ["{leader}", "{follower}"]')
    assert "verify takes one" in error_of("verify", "--config", "run.toml", "photos", status=2)
