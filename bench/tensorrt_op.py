"""Measures the bundled leaky ReLU's CUDA kernel on TensorRT, beside its composition from stock layers.

Copies to the GPU would hide one layer's time, so it stands between pooling layers many times, and the time of
the pooling alone is taken off.
"""

import json
import subprocess
import tempfile
from pathlib import Path

from common import BUILD, save_model

LAYERS = 32
FORMS = {
    "none": "b{i} = Identity(a{i})",
    "op": "b{i} = LeakyReLU<alpha = 0.1>(a{i})",
    "composed": "h{i} = Relu(a{i}) f{i} = Mul(a{i}, minus) l{i} = Relu(f{i}) s{i} = Mul(l{i}, slope) b{i} = Add(h{i}, s{i})",
}


def milliseconds(folder: Path, layer: str) -> float:
    pool = "a{next} = MaxPool<kernel_shape = [3, 3], pads = [1, 1, 1, 1]>(b{i})"
    nodes = " ".join(f"{layer} {pool}".format(i=i, next=i + 1) for i in range(LAYERS))
    head = f"g (float[1,64,320,320] a0) => (float[1,64,320,320] a{LAYERS})"
    model = save_model(
        folder / "layers.onnx", f"{head} <float minus = {{-1}}, float slope = {{-0.1}}> {{ {nodes} }}"
    )
    options = ["-r", "tensorrt", "--strict", "--ops", "kernel", "--workers", "1", "--json"]
    shown = subprocess.check_output([BUILD / "bin/inferry", "bench", "-m", model, *options])
    return 1000 / float(json.loads(shown)["fps"])


def main() -> None:
    runtimes = json.loads(subprocess.check_output([BUILD / "bin/inferry", "devices", "--json"]))["runtimes"]
    tensorrt = next(runtime for runtime in runtimes if runtime["name"] == "tensorrt")
    if not tensorrt["usable"]:
        print(f"TensorRT is skipped: {tensorrt['problem']}")
        return
    with tempfile.TemporaryDirectory() as folder:
        times = {name: milliseconds(Path(folder), layer) for name, layer in FORMS.items()}
    op, composed = ((times[name] - times["none"]) / LAYERS for name in ("op", "composed"))
    print(
        f"TensorRT {tensorrt['version']}, [1,64,320,320]: op {op:.3f} ms, composed {composed:.3f} ms a layer"
    )


if __name__ == "__main__":
    main()
