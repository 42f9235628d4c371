from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageOps

import inferry
from media import BEST, HEIGHT, STORED, WIDTH, assert_chart, chart, eye, save


@pytest.fixture
def model():
    eye()
    return inferry.Model("model.onnx", task="raw", std=1, resize="stretch")


@pytest.mark.parametrize("kind", ["jpg", "png", "tif", "webp"])
def test_a_turned_picture_is_upright_by_every_route(model, site, kind):
    for number, store in STORED.items():
        name = save(f"{number}.{kind}", store(chart()), number, **BEST[kind])
        upright = ImageOps.exif_transpose(Image.open(name))
        for given in (name, Path(name).read_bytes(), f"http://{site}/{name}", Image.open(name), upright):
            result = model.predict(given)
            assert (result.width, result.height) == (WIDTH, HEIGHT), (number, type(given))
            assert_chart(result.outputs["y"][0].transpose(1, 2, 0), 3, (number, type(given)))


def test_padded_and_reversed_rows_give_what_dense_ones_give(model):
    padded = np.full((HEIGHT + 3, WIDTH + 7, 3), 255, np.uint8)
    padded[2:-1, 3:-4] = chart()[::-1]
    np.testing.assert_allclose(
        model.predict(padded[2:-1, 3:-4][::-1]).outputs["y"][0].transpose(1, 2, 0), chart(), atol=0.1
    )
