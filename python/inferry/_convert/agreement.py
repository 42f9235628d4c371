"""Whether a converted model finds what the original finds.

Results are compared, not tensors: a YOLO whose every score has become 0 still has a cosine similarity of 0.9997.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from inferry._results import Box, Detection, Result

REPORTED = 0.25
"""Both models report objects from this score on."""
CONFIDENT = 0.4
"""An object with this score in one must be reported by the other. The gap lets scores drift a little."""
ENOUGH = 0.8
"""The share of what is compared that must agree."""


@dataclass
class Agreement:
    noun: str = "objects"
    compared: int = 0
    agreed: int = 0

    @property
    def suffices(self) -> bool:
        return self.agreed >= ENOUGH * self.compared

    def add(self, original: Result, converted: Result) -> None:
        if original.classes:
            self.noun = "best classes"
            best = original.classes[0]
            close = [one.class_id for one in converted.classes[:3] if abs(one.score - best.score) < 0.3]
            verdicts = [best.class_id in close]
        elif original.outputs:
            self.noun = "outputs"
            pairs = zip(original.outputs.values(), converted.outputs.values(), strict=True)
            verdicts = [are_close(a, b) for a, b in pairs]
        else:
            verdicts = [_has_twin(one, converted) for one in confident(original)]
            verdicts += [False for one in confident(converted) if not _has_twin(one, original)]
        self.compared += len(verdicts)
        self.agreed += sum(verdicts)

    def __str__(self) -> str:
        return f"{self.agreed} of {self.compared} {self.noun} agree"


def confident(result: Result) -> list[Detection]:
    return [found for found in result.detections if found.score >= CONFIDENT]


def are_close(original: ArrayLike, converted: ArrayLike, tolerance: float = 0.2) -> bool:
    a, b = (np.asarray(values, np.float64).ravel() for values in (original, converted))
    return a.size == b.size and bool(np.linalg.norm(a - b) <= tolerance * np.linalg.norm(a))


def _overlap(a: Box, b: Box) -> float:
    both = max(min(a.x2, b.x2) - max(a.x1, b.x1), 0) * max(min(a.y2, b.y2) - max(a.y1, b.y1), 0)
    either = (a.x2 - a.x1) * (a.y2 - a.y1) + (b.x2 - b.x1) * (b.y2 - b.y1) - both
    return both / either if either > 0 else 1


def _are_twins(a: Detection, b: Detection) -> bool:
    if a.class_id != b.class_id or _overlap(a.box, b.box) < 0.6 or abs(a.score - b.score) > 0.3:
        return False
    if a.mask and b.mask:
        first, second = a.mask.to_numpy(), b.mask.to_numpy()
        if (first & second).sum() < 0.6 * (first | second).sum():
            return False
    reach = 0.1 * np.hypot(a.box.x2 - a.box.x1, a.box.y2 - a.box.y1)
    moves = [
        np.hypot(p.x - q.x, p.y - q.y)
        for p, q in zip(a.keypoints, b.keypoints, strict=False)
        if p.score > 0.5
    ]
    return not moves or bool(np.mean(moves) <= reach)


def _has_twin(found: Detection, other: Result) -> bool:
    return any(_are_twins(found, candidate) for candidate in other.detections)
