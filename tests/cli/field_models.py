"""A small model with random weights for each task that gives more than upright boxes or classes."""

from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

from helpers import fixed_model, photos, save_model

# The output, the nodes, and the shape of the weights.
GRAPHS = {
    "embed": ("[1,32]", "c = Conv<strides = [16, 16]>(x, w, b) y = Flatten(c)", (8, 3, 16, 16)),
    "semantic": ("[1,4,32,32]", "y = Conv(x, w, b)", (4, 3, 1, 1)),
    "depth": ("[1,1,32,32]", "c = Conv<pads = [1, 1, 1, 1]>(x, w) y = Exp(c)", (1, 3, 3, 3)),
    "image": ("[1,3,32,32]", "c = Conv(x, w) t = Tanh(c) m = Mul(t, third) y = Add(x, m)", (3, 3, 1, 1)),
    "text": (
        "[1,8,6]",
        """c = Conv<strides = [32, 4]>(x, w) s = Squeeze(c, rows) d = Div(s, third)
        t = Transpose<perm = [0, 2, 1]>(d) y = Softmax(t)""",
        (6, 3, 32, 4),
    ),
}


def model_for(task):
    """Its recipe lies beside it."""
    shape, nodes, weight = GRAPHS[task]
    constants = "<float third = {0.3}, int64[1] rows = {2}>"
    path = save_model(f"g (float[1,3,32,32] x) => (float{shape} y) {constants} {{ {nodes} }}", f"{task}.onnx")
    model = onnx.load(path)
    values = np.random.default_rng(3).normal(size=weight) / np.sqrt(np.prod(weight[1:]))
    model.graph.initializer.append(numpy_helper.from_array(np.float32(values), "w"))
    if ", b)" in nodes:  # Without a bias, no scale of the input would change a direction or a best class.
        bias = np.linspace(-0.1, 0.1, weight[0], dtype=np.float32)
        model.graph.initializer.append(numpy_helper.from_array(bias, "b"))
    onnx.save(model, path)
    labels = {"text": "abcde", "semantic": "abcd"}.get(task)
    mean, deviation = (0, 255) if task == "image" else (127.5, 127.5)
    Path(f"{task}.toml").write_text(
        f'task = "{task}"\nresize = "stretch"\ncolor = "rgb"\nmean = {mean}\nstd = {deviation}\n'
        + (f"labels = {list(labels)}\n" if labels else "")
    )
    return path


def bar_model(angle, path="obb.onnx"):
    """Finds a bar of 40 x 8 in the middle of its 64 x 64 input."""
    cells = np.tile(np.float32([4, 4, 3, 3, 0.001, 0.001, 0])[:, None], (1, 1, 84))
    cells[0, :, 36] = [32, 32, 40, 8, 0.001, 0.9, angle]
    Path(path).with_suffix(".toml").write_text('task = "obb"\nlabels = ["plane", "ship"]\n')
    return fixed_model({"y": cells}, path=path)


def small_photos(count=8):
    """Their patches are large enough to survive these models' 32 x 32."""
    return photos(count, (96, 48), (6, 3))
