"""Engine files of the first release, which stored its readings as if the user had stated them."""

import numpy as np
import pytest

from helpers import colour_model, error_of, fixed_model, inferry, lines_of, picture, run
from test_engines import edit_engine
from test_lists import TENSORFLOW, tensorflow_model
from test_recognition import linear_model
from yolo_outputs import CELL, idle_rows, model_of

IMAGENET = ["--mean", "123.675,116.28,103.53", "--std", "58.395,57.12,57.375"]
CLASSIFIER = ["--task", "classify", "--resize", "crop", *IMAGENET]


def make_old():
    edit_engine(lambda manifest, _: manifest["models"][0].pop("read_by_evidence"))


def scaling_classifier(_):
    return linear_model(np.eye(3), "p = Mul(x, scale)")


def shared(name):
    return lambda data: data / f"models/families/{name}.onnx"


@pytest.mark.parametrize(
    ("make", "flags", "cause"),
    [
        (lambda _: tensorflow_model(TENSORFLOW), ["--head", "end2end"], "its model needs --head tensorflow"),
        (scaling_classifier, CLASSIFIER, "a mean and deviation that its model does not take"),
        (shared("mobilefacenet"), CLASSIFIER, "its model needs --task embed"),
        (shared("ppocr_cls"), [*CLASSIFIER, "--size", "224"], "a mean and deviation"),
    ],
)
def test_a_misreading_is_refused_unless_it_is_the_users_word(data, make, flags, cause):
    inferry("build", "-m", make(data), *flags, "-o", "net.ferry")
    as_stated = run("net.ferry", picture())
    make_old()
    error = error_of("run", "-m", "net.ferry", "picture.png")
    assert cause in error
    assert error.endswith(f"or give {flags[0]} {flags[1]} to keep that")
    assert run("net.ferry", "picture.png", *flags[:2]) == as_stated


def yolo():
    rows = idle_rows(3)
    rows[CELL] = [76, 60, 40, 24, 0, 0.9, 0]
    return model_of([rows.T[None]])


def final_list():
    return fixed_model({"y": np.float32([[[16, 8, 48, 40, 0.9, 2], [0] * 6]])})


@pytest.mark.parametrize("portable", [[], ["--no-portable"]])
@pytest.mark.parametrize(
    ("make", "flags"),
    [(colour_model, []), (colour_model, ["--mean", "0", "--std", "255"]), (yolo, []), (final_list, IMAGENET)],
)
def test_a_sound_engine_runs_as_before(make, flags, portable):
    inferry("build", "-m", make(), *flags, *portable, "-o", "net.ferry")
    before = inferry("run", "-m", "net.ferry", picture())
    make_old()
    after = inferry("run", "-m", "net.ferry", "picture.png")
    assert lines_of(after.stdout) == lines_of(before.stdout)
    assert "warning" not in after.stderr
