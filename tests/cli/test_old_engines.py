"""Engine files of the first release, which stored its readings as if the user had stated them."""

import numpy as np
import pytest

from helpers import colour_model, fixed_model, inferry, lines_of, picture, run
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
def test_a_misreading_is_corrected_unless_it_is_the_users_word(data, make, flags, cause):
    def findings(results):
        return [{key: value for key, value in result.items() if key != "model"} for result in results]

    model = make(data)
    right = findings(run(model, picture()))
    inferry("build", "-m", model, *flags, "-o", "net.ferry")
    as_stated = run("net.ferry", "picture.png")
    assert findings(as_stated) != right
    make_old()
    done = inferry("run", "-m", "net.ferry", "picture.png")
    assert findings(lines_of(done.stdout)) == right
    assert cause in done.stderr
    assert f"or give {flags[0]} {flags[1]} to keep that" in done.stderr
    assert run("net.ferry", "picture.png", *flags[:2]) == as_stated

    inferry("build", "-m", "net.ferry", "-o", "again.ferry")
    done = inferry("run", "-m", "again.ferry", "picture.png")
    assert findings(lines_of(done.stdout)) == right
    assert "earlier release" not in done.stderr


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
