"""Batches that Python gives are tried as any others."""

import numpy as np
import pytest

import inferry
from test_batch_trial import COLOURS, colour_means

PICTURES = np.uint8(COLOURS)[:, None, None].repeat(8, 1).repeat(8, 2)


def test_an_array_of_pictures_keeps_each_ones_result(caplog):
    model = inferry.Model(colour_means("zeros after three"), task="raw", mean=0, std=1)
    results = list(model.stream(PICTURES, batch=4, batch_wait=60, workers=1))
    assert np.concatenate([result.outputs["y"] for result in results]) == pytest.approx(np.float32(COLOURS))
    assert "in batches of up to 3" in caplog.text


def test_one_picture_in_a_fixed_batch_owes_nothing_to_earlier_ones():
    model = inferry.Model(colour_means("statistics of the batch", 4), task="raw", mean=0, std=1)
    found = np.concatenate([model.predict(picture).outputs["y"] for picture in PICTURES])
    assert found == pytest.approx(np.float32(COLOURS))
