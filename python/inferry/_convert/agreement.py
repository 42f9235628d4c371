"""Whether a converted model finds what the original finds.

Results are compared, not tensors: a YOLO whose every score has become 0 still has a cosine similarity of 0.9997.
"""

from dataclasses import dataclass
from typing import cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from inferry._library import native
from inferry._results import Detection, PixelMap, Result, Segment

REPORTED = 0.25
"""Both models report objects from this score on."""
CONFIDENT = 0.4
"""An object with this score in one must be reported by the other. The gap lets scores drift a little."""
ENOUGH = 0.8
"""The share of what is compared that must agree."""
LIMITS = 0.6, 0.3, 0.1
"""Of a match: the least IoU of boxes and of masks, and the most drift of scores and of keypoints."""
LEAST_COSINE = 0.9
MOST_MAP_ERROR = 0.5
"""As a share of the deviation of the original's values from their mean, so a blank map has 1 or more."""


@dataclass
class Agreement:
    noun: str = "objects"
    compared: int = 0
    agreed: int = 0

    @property
    def suffices(self) -> bool:
        return self.agreed >= ENOUGH * self.compared

    def add(self, original: Result, converted: Result) -> None:
        if original.embedding is not None:
            self.noun = "embeddings"
            matches = [_cosine(original.embedding, converted.embedding) >= LEAST_COSINE]
        elif original.segments:
            self.noun = "masks"
            matches = [_overlap(original.segments, converted.segments) >= LIMITS[0]]
        elif original.map:
            self.noun = "maps"
            matches = [_is_same_map(original.map, converted.map)]
        elif original.score is not None:
            self.noun = "lines"
            is_as_sure = abs(original.score - (converted.score or 0)) <= LIMITS[1]
            matches = [original.text == converted.text and is_as_sure]
        elif original.classes:
            self.noun = "best classes"
            best = original.classes[0]
            close = [one.class_id for one in converted.classes[:3] if abs(one.score - best.score) < 0.3]
            matches = [best.class_id in close]
        elif original.outputs:
            self.noun = "outputs"
            pairs = zip(original.outputs.values(), converted.outputs.values(), strict=True)
            matches = [are_close(a, b) for a, b in pairs]
        else:
            matches = _matched(original, converted)
            matches += [False for is_matched in _matched(converted, original) if not is_matched]
        self.compared += len(matches)
        self.agreed += sum(matches)

    def __str__(self) -> str:
        return f"{self.agreed} of {self.compared} {self.noun} agree"


def confident(result: Result) -> list[Detection]:
    return [found for found in result.detections if found.score >= CONFIDENT]


def is_telling(result: Result) -> bool:
    """Whether it holds something that a broken model would not find too."""
    if result.segments:
        return len(result.segments) > 1 or not result.segments[0].mask.to_numpy().all()
    if result.map:
        return result.map.max > result.map.min
    if result.score is not None:
        return bool(result.text) and result.score >= CONFIDENT
    return result.embedding is not None or bool(result.classes or result.outputs or confident(result))


def _cosine(original: NDArray[np.float32], converted: NDArray[np.float32] | None) -> float:
    return float(original @ converted) if converted is not None and converted.size == original.size else 0


def _overlap(original: list[Segment], converted: list[Segment]) -> float:
    """The IoU of all classes together, but for a background, which would hide that all else is lost."""

    def classes_of(segments: list[Segment]) -> NDArray[np.int32]:
        classes = np.full(original[0].mask.size, -1, np.int32)
        for segment in segments:
            classes[segment.mask.to_numpy()] = segment.class_id
        return classes

    wanted, found = classes_of(original), classes_of(converted)
    largest = original[0].class_id
    background = largest if len(original) > 1 and np.mean(wanted == largest) > 0.5 else -1
    return float(np.mean((wanted == found)[(wanted != background) | (found != background)]))


def _is_same_map(original: PixelMap, converted: PixelMap | None) -> bool:
    if converted is None or converted.values.shape != original.values.shape:
        return False
    known = np.isfinite(original.values)
    wanted, found = (side.values[known].astype(np.float64) for side in (original, converted))
    return bool(np.sqrt(np.mean((wanted - found) ** 2)) <= MOST_MAP_ERROR * wanted.std())


def are_close(original: ArrayLike, converted: ArrayLike, tolerance: float = 0.2) -> bool:
    a, b = (np.asarray(values, np.float64).ravel() for values in (original, converted))
    return a.size == b.size and bool(np.linalg.norm(a - b) <= tolerance * np.linalg.norm(a))


def _matched(result: Result, other: Result) -> list[bool]:
    """For each confident object of `result`, whether `other` has its match."""
    wanted, found = (cast(native.Result, side._native) for side in (result, other))
    return wanted.matched_in(found, *LIMITS)[: len(confident(result))]  # The best come first.
