"""Ultralytics crops a picture for a square classifier, and stretches it for any other."""

import numpy as np
import pytest
from PIL import Image

from helpers import run, save_model


@pytest.mark.parametrize(
    ("width", "options", "sees_the_sides"), [(8, [], 0), (16, [], 1), (16, ["--resize", "crop"], 0)]
)
def test_only_a_square_one_crops(width, options, sees_the_sides):
    metadata = {"names": "{0: 'red', 1: 'green', 2: 'blue'}", "stride": "1", "task": "classify"}
    model = save_model(
        f"""g (float[1,3,8,{width}] x) => (float[1,3] y) {{
        mean = ReduceMean<axes = [2, 3], keepdims = 0>(x)  y = Softmax(mean) }}""",
        metadata=metadata | {"imgsz": f"[8, {width}]"},
    )
    pixels = np.full((40, 400, 3), (0, 255, 0), np.uint8)
    pixels[:, 140:260] = 255, 0, 0
    Image.fromarray(pixels).save("wide.png")
    assert run(model, "wide.png", *options)[0]["classes"][0]["label"] == ["red", "green"][sees_the_sides]
