"""Measures the bundled leaky ReLU on ONNX Runtime, on one thread, for feature maps of three sizes."""

import subprocess
import tempfile
from pathlib import Path

from common import BUILD, save_model

COMPOSED = """<float minus = {-1}, float slope = {-0.1}> {
    high = Relu(x)  flipped = Mul(x, minus)  low = Relu(flipped)  scaled = Mul(low, slope)  y = Add(high, scaled) }"""


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        for shape in ("1,64,80,80", "1,64,160,160", "1,64,320,320"):
            head = f"g (float[{shape}] x) => (float[{shape}] y)"
            op = save_model(Path(folder) / "op.onnx", head + "{ y = LeakyReLU<alpha = 0.1>(x) }")
            subprocess.run(
                [BUILD / "bench/ops", op, save_model(Path(folder) / "composed.onnx", head + COMPOSED)],
                check=True,
            )


if __name__ == "__main__":
    main()
