"""`verify` on oriented boxes, embeddings, segments, maps and text: each planted fault must be named."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from field_models import GRAPHS, bar_model, model_for, small_photos
from helpers import RUNTIMES, error_of, picture, run
from surgery import Graph
from verifying import verify

FIGURES = {
    "embed": "cosine",
    "semantic": "segment_overlap",
    "depth": "map_error",
    "image": "map_error",
    "text": "text_agreement",
}
each_task = pytest.mark.parametrize("task", GRAPHS)


def causes(report):
    return [finding["cause"] for finding in report["findings"]]


def changed(model, change):
    shutil.copy(Path(model).with_suffix(".toml"), "target.toml")
    return change(Graph(model)).save()


def swaps_channels(g):
    return g.before(lambda x: g.op("Gather", x, np.array([2, 1, 0]), axis=1))


@each_task
def test_another_runtime_agrees(task):
    report = verify(
        model_for(task), "-r", RUNTIMES[-1], "--precision", "float32", small_photos(), agrees=True
    )
    assert report[FIGURES[task]] == pytest.approx(0 if FIGURES[task] == "map_error" else 1, abs=1e-3)


@each_task
@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--color bgr", "swapped_rgb_bgr"),
        ("--mean 300 --std 200", "wrong_normalisation"),
        ("--resize letterbox --align center", "wrong_resize"),
    ],
)
def test_a_wrong_flag_is_named_and_its_cure_works(task, flags, cause):
    if (task, cause) == ("image", "wrong_resize"):  # Padding is left out of the picture, so it does no harm.
        flags = "--resize crop"
    arguments = [model_for(task), small_photos(), *flags.split()]
    report = verify(*arguments, agrees=False)
    assert causes(report) == [cause]
    verify(*arguments, *report["cure"].split(), agrees=True)


@each_task
def test_faults_are_named_by_a_saved_reference_too(task):
    model = model_for(task)
    verify(model, small_photos(), "--save", "saved.json", agrees=True)
    assert Path("saved.json").stat().st_size < 2_000_000
    arguments = ["--reference", "saved.json", "photos"]
    verify(model, *arguments, agrees=True)
    report = verify(changed(model, swaps_channels), *arguments, "-o", "worst/", agrees=False)
    assert causes(report) == ["swapped_rgb_bgr"]
    assert (report["cure"] == "--color bgr") == (task != "image")  # There the flag swaps the output too.
    assert len(list(Path("worst").iterdir())) == 5


@each_task
def test_other_weights_fail_the_figure(task):
    model = model_for(task)
    target = changed(model, lambda g: g.scale("w", -1))
    report = verify(target, "--reference", model, small_photos(), "-o", "worst/", agrees=False)
    value, limit = report[FIGURES[task]], report["limits"][FIGURES[task]]
    assert value > limit if FIGURES[task] == "map_error" else value < limit
    assert "unknown" in causes(report)
    if task in ("semantic", "depth", "image"):
        left, right = np.hsplit(np.asarray(Image.open(next(Path("worst").iterdir())), float)[:200], 2)
        assert np.abs(left - right).mean() > 10


@pytest.mark.slow
@pytest.mark.parametrize("task", ["embed", "semantic", "depth", "text"])
def test_a_normalisation_that_is_built_in_is_named(task):
    model = model_for(task)
    Graph(model).taking_pixels(0, 255).save()
    arguments = [
        "--task",
        task,
        "--resize",
        "stretch",
        "--color",
        "rgb",
        "--reference",
        model,
        small_photos(),
    ]
    labels = ["--labels", "a,b,c,d,e"] if task == "text" else []
    assert causes(verify("target.onnx", *arguments, *labels, agrees=False)) == ["wrong_normalisation"]


def test_the_cosine_is_that_of_the_embeddings():
    model = model_for("embed")
    wanted, found = (
        np.array([line["embedding"] for line in run(model, small_photos(), "--color", order)])
        for order in ("rgb", "bgr")
    )
    report = verify(model, "photos", "--color", "bgr", agrees=False)
    assert report["cosine"] == pytest.approx((wanted * found).sum(1).mean(), abs=1e-4)


def test_a_bar_on_the_other_diagonal_is_another_object():
    reference = bar_model(np.pi / 4, "reference.onnx")
    verify(reference, picture(), "--save", "saved.json", agrees=True)
    for answers in (reference, "saved.json"):
        arguments = ["--reference", answers, "picture.png"]
        assert verify(bar_model(-np.pi / 4), *arguments, agrees=False)["agreement"] == 0
        assert 0.85 < verify(bar_model(np.pi / 4 + 0.03), *arguments, agrees=True)["box_overlap"] < 0.95


def test_a_mask_of_one_class_proves_nothing():
    assert "neither side finds anything" in error_of("verify", "-m", model_for("semantic"), picture())


def test_a_made_picture_hides_no_wrong_range():
    arguments = [model_for("image"), small_photos(), "--std", 1, "--tolerance", 0.9]
    report = verify(*arguments, agrees=False)
    assert report["map_error"] < 0.9
    assert causes(report) == ["missing_normalisation"]


def test_a_fixed_graph_at_another_size_is_its_own_reference_at_that_size(data):
    Image.open(data / "images/zidane.jpg").resize((320, 180)).save("faces.png")
    model = data / "models/families/scrfd_500m_kps.onnx"
    assert verify(model, "--size", "320x320", "faces.png", agrees=True)["box_overlap"] > 0.9999
