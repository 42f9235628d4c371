"""A gallery stays with the models that are made from its own."""

import pickle
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import inferry
from helpers import colour_model, fixed_model, picture

EMBED = {"task": "embed", "mean": 0, "std": 255}


@pytest.fixture
def finder():
    """Ada is red on blue, and Bob blue on red."""
    for name, inner, outer in [("Ada", "red", "blue"), ("Bob", "blue", "red")]:
        image = Image.open(picture(f"people/{name}.png", outer))
        image.paste(inner, (0, 0, 10, 10))
        image.save(f"people/{name}.png")
    fixed_model({"y": np.float32([[[0, 0, 10, 10, 0.9, 0]]])}, path="finder.onnx")
    return inferry.Model("finder.onnx", head="end2end")


def names_in(found):
    return [(match.label, round(match.score, 3)) for match in found.classes]


def crops_of_red(model):
    return model.predict(picture("red.png", "red")).detections[0].then


def test_photos_go_through_the_cascade_whenever_the_gallery_is_given(finder, monkeypatch):
    plain = inferry.Model(colour_model(), **EMBED)
    alone = inferry.Model("model.onnx", gallery="people", **EMBED)
    assert alone.predict(picture("red.png", "red")).classes[0].label == "Bob"
    cascade = finder.then(plain).with_gallery("people")
    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    for model in [
        cascade,
        finder.then(alone),
        cascade.with_recipe(conf=0.5),
        cascade.then(plain, name="second"),
        pickle.loads(pickle.dumps(cascade)),
    ]:
        assert names_in(crops_of_red(model)[0]) == [("Ada", 1)]
    assert names_in(crops_of_red(finder.then(plain))[0]) == []


def test_a_gallery_may_be_for_one_follower(finder):
    plain = inferry.Model(colour_model(), **EMBED)
    both = finder.then(plain, name="first").then(plain, name="second")
    labelled = both.with_gallery("people", follower="second", min_similarity=0)
    assert [names_in(crop) for crop in crops_of_red(labelled)] == [[], [("Ada", 1), ("Bob", 0)]]
    with pytest.raises(inferry.UsageError, match='"second"'):
        both.with_gallery("people", follower="secnod")


@pytest.mark.usefixtures("finder")
def test_a_changed_embedder_reads_the_photos_again():
    swapped = inferry.Model(colour_model(), **EMBED).with_gallery("people").with_recipe(color="bgr")
    assert names_in(swapped.predict("people/Ada.png")) == [("Ada", 1)]


@pytest.mark.usefixtures("finder")
def test_a_gallery_is_refused_where_it_would_be_lost():
    model = inferry.Model(colour_model(), gallery="people", **EMBED)
    with pytest.raises(inferry.UsageError, match="cannot hold a gallery"):
        model.save("model.ferry")
    with pytest.raises(inferry.UsageError, match=r"Model\.with_gallery\(\)"):
        inferry.Pipeline(model, gallery="people")
