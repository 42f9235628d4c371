"""Drives rknn-toolkit2, in whichever Python has it. It may import nothing of inferry's, and be as old as 3.8.

It works in its folder: job.json, model.onnx, dataset.txt and check/N.npy go in; model.rknn and check/N.npz come out.
"""

from __future__ import annotations

import json
import sys
from pathlib import Path
from typing import Any

NO_TOOLKIT = 3


def convert(rknn: Any, job: dict[str, Any], disabled_rules: list[str]) -> None:
    import numpy as np

    def succeed(status: int | None, step: str) -> None:
        if status:
            raise RuntimeError(f"{step} returned {status}")

    succeed(
        rknn.config(**job["config"], **({"disable_rules": disabled_rules} if disabled_rules else {})),
        "config",
    )
    succeed(rknn.load_onnx("model.onnx"), "load_onnx")
    succeed(rknn.build(job["quantize"], "dataset.txt" if job["quantize"] else None), "build")
    succeed(rknn.export_rknn("model.rknn"), "export_rknn")
    succeed(rknn.init_runtime(), "init_runtime")  # The simulator runs only what was just built.
    for picture in sorted(Path("check").glob("*.npy")):
        np.savez(picture.with_suffix(".npz"), *rknn.inference([np.load(picture)], data_format=["nhwc"]))


def main() -> int:
    try:
        from rknn.api import RKNN
    except ImportError as error:
        print(error)
        return NO_TOOLKIT
    rknn = RKNN(verbose=False)
    convert(rknn, json.loads(Path("job.json").read_text()), sys.argv[1:])
    rknn.release()
    return 0


if __name__ == "__main__":
    sys.exit(main())
