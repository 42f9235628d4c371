"""A model on which the made-up runtimes of tests/support/rival_backend.cpp beat any real one by far."""

import shutil
from pathlib import Path

import numpy as np

from helpers import BUILD, save_model


def install(monkeypatch, *names):
    Path("backends").mkdir()
    for name in names:
        shutil.copy(BUILD / "tests/modules/rival.so", f"backends/{name}.so")
    monkeypatch.setenv("INFERRY_BACKEND_PATH", str(Path("backends").absolute()))


def laborious_identity():
    """It adds next to nothing to its input, after six products of large matrices."""
    products = " ".join(f"m{i + 1} = MatMul(m{i}, m0)" for i in range(6))
    return save_model(f"""g (float[1,4] x) => (float[1,4] y)
        <int64[2] size = {{512, 512}}, float tiny = {{1e-6}}> {{
        mean = ReduceMean(x)  small = Mul(mean, tiny)  m0 = Expand(small, size)  {products}
        rest = ReduceMax(m6)  y = Add(x, rest) }}""")


def tensors(count, blank=0):
    """Files of which the first `blank` are all alike, and their values."""
    values = np.random.default_rng(1).uniform(1, 2, (count, 1, 4)).astype(np.float32)
    values[:blank] = 1.2345
    for index, value in enumerate(values):
        np.save(f"{index:03}.npy", value)
    return [f"{index:03}.npy" for index in range(count)], values
