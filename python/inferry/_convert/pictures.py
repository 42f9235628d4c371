"""Chooses pictures from whatever the command takes as a source."""

import hashlib
import heapq
import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import onnx.parser

from inferry._errors import Error, UsageError
from inferry._library import native
from inferry._media import is_still_name
from inferry._model import Model

# A pipeline finds and decodes pictures only for a model, so it gets one that costs nothing.
IDLE_MODEL = (
    '<ir_version: 8, opset_import: ["" : 17]> idle (float[1,3,8,8] x) => (float[1,3,8,8] y) { y = Neg(x) }'
)


@dataclass(frozen=True, order=True)
class Picture:
    rank: bytes
    source: str = field(compare=False)
    kept: native.Frame | None = field(compare=False)
    """Only what cannot be read again is held in memory."""

    def frame(self) -> native.Frame:
        return self.kept or native.Frame.read(self.source)


def choose(sources: list[str], count: int) -> tuple[list[Picture], bool]:
    """A fair sample, which is the same in every run; and whether every source could be read."""
    if any("://" in source or source.startswith("/dev/video") for source in sources):
        raise UsageError("--calibrate takes files; record the stream, or download the pictures, first")
    idle = Model(onnx.parser.parse_model(IDLE_MODEL).SerializeToString(), task="raw", std=255)

    def found() -> Iterator[Picture]:
        for result in pipeline:
            frame = result._picture()
            if frame is None:
                raise UsageError(
                    f"{result.source}: --calibrate takes pictures and videos, and this is neither"
                )
            rank = hashlib.sha256(os.fsencode(f"{Path(result.source).name} {result.frame}")).digest()
            is_still = result.frame == 0 and is_still_name(result.source) and Path(result.source).is_file()
            yield Picture(rank + os.fsencode(result.source), result.source, None if is_still else frame)

    with idle.stream(sources, ignore_errors=True) as pipeline:
        chosen = heapq.nsmallest(count, found())
    if not chosen:
        raise Error("--calibrate names no picture that can be read; give a folder of them, or a video")
    return chosen, pipeline.stats.ok
