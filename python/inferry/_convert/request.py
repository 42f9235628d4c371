import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from inferry._convert.files import check_replaceable
from inferry._errors import UsageError
from inferry._options import of_flags

SUFFIXES = {"int8": ".onnx", "rknn": ".rknn", "dlc": ".dlc"}
INT8_TARGETS = ("tensorrt", "qnn")
CHIPS_WITHOUT_FLOATS = ("qcm6490", "qcs6490", "sm7325", "sm8350")
"""Qualcomm's with a Hexagon V68."""


@dataclass(frozen=True)
class Request:
    """The command's arguments."""

    model: str
    to: str
    output: Path
    target: str
    pictures: list[str]
    samples: int
    quantizes: bool
    insists: bool
    """That the results agree with the original's."""
    python: str
    options: dict[str, Any]

    @classmethod
    def of(cls, given: dict[str, list[str]]) -> "Request":
        def take(key: str, default: str = "") -> str:
            return given.pop(key, [default])[-1]

        models, to, target = given.pop("model", []), take("to").lower(), take("target").lower()
        if len(models) != 1 or to not in SUFFIXES:
            raise UsageError("name one model and a format: inferry convert -m MODEL --to int8|rknn|dlc")
        pictures, keeps_floats = given.pop("calibrate", []), bool(take("float"))
        if to == "int8" and (not pictures or keeps_floats):
            raise UsageError("--to int8 takes --calibrate IMAGES, and no --float")
        if to == "int8" and target and target not in INT8_TARGETS:
            raise UsageError(f'--to int8 takes --target {" or ".join(INT8_TARGETS)}, or none; not "{target}"')
        if (to == "rknn" and not target) or not re.fullmatch(r"\w*", target):
            raise UsageError(
                "name one chip with --target, such as rk3588, rk3576 or rk3568, or sm8550 for a DLC"
            )
        samples = take("samples", "100")
        if not samples.strip().isdecimal() or int(samples) < 1:
            raise UsageError(f'samples: expected a whole number of 1 or more, not "{samples}"')

        quantizes = bool(pictures) and not keeps_floats
        if to == "dlc" and target in CHIPS_WITHOUT_FLOATS and not quantizes:
            raise UsageError(
                f"the HTP of the {target} has no float16; quantize the model with --calibrate IMAGES, or "
                "leave out --target and run it on the GPU"
            )
        kind = target if to == "rknn" else "int8" if quantizes else "float"
        output = _output(take("output"), f"{Path(models[0]).stem}_{kind}{SUFFIXES[to]}", models[0])
        if not take("overwrite"):
            check_replaceable(output)
        insists = not take("no-check")
        python = take("python", os.environ.get("INFERRY_RKNN_PYTHON", ""))
        options = of_flags(given)
        return cls(models[0], to, output, target, pictures, int(samples), quantizes, insists, python, options)


def _output(named: str, usual: str, model: str) -> Path:
    output = Path(named, usual) if named.endswith("/") or Path(named).is_dir() else Path(named)
    if output.suffix.lower() != Path(usual).suffix:
        raise UsageError(f"{output}: this format is saved as {Path(usual).suffix}; use such a name")
    if output.exists() and Path(model).exists() and output.samefile(model):
        raise UsageError(
            f"{output}: it is the model that is being read, and would be overwritten; write elsewhere"
        )
    return output
