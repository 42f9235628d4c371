"""Results are read from the JSON that the command prints, so the two cannot differ."""

import json
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from inferry._errors import UsageError
from inferry._library import forward_log, native
from inferry._paths import PathLike

Json = dict[str, Any]
Maps = Iterator[NDArray[np.float32]]
"""The pixels that the JSON leaves out, in the order in which it names their maps."""


class Box(NamedTuple):
    """Corners, in pixels of the upright picture."""

    x1: float
    y1: float
    x2: float
    y2: float


class Keypoint(NamedTuple):
    x: float
    y: float
    score: float


@dataclass(frozen=True, slots=True)
class Mask:
    """An object's or a class's pixels in the whole picture, in COCO's run-length encoding."""

    size: tuple[int, int]
    """Height and width."""
    counts: str = field(repr=False)

    def to_numpy(self) -> NDArray[np.bool_]:
        runs = native.runs_of(self.counts, *self.size)
        inside = np.repeat(np.arange(len(runs)) % 2 == 1, runs)
        return np.ascontiguousarray(inside.reshape(self.size, order="F"))


@dataclass(frozen=True, slots=True)
class Classification:
    label: str
    class_id: int
    score: float


@dataclass(frozen=True, slots=True)
class Segment:
    """All pixels of one class."""

    label: str
    class_id: int
    mask: Mask


@dataclass(frozen=True, slots=True, eq=False)
class PixelMap:
    """A number for each pixel, as of depth, or a picture that a model made."""

    width: int
    height: int
    min: float
    max: float
    values: NDArray[np.float32] = field(repr=False)
    """[height, width], or [height, width, 3] in RGB."""
    corners: NDArray[np.float32] | None = field(default=None, repr=False)
    """In a cascade, where it lies in the whole picture, as [4, 2], clockwise from its own top left."""


@dataclass(frozen=True, slots=True)
class Detection:
    label: str
    class_id: int
    score: float
    box: Box
    track: int | None = None
    keypoints: tuple[Keypoint, ...] = ()
    mask: Mask | None = None
    then: tuple["Crop", ...] = ()
    """What each later model of a cascade made of this object."""
    angle: float | None = None
    """Of an oriented box, in radians clockwise."""
    corners: NDArray[np.float32] | None = field(default=None, compare=False, repr=False)
    """Of an oriented box, as [4, 2], clockwise from its own top left. `box` encloses them."""


@dataclass(frozen=True, eq=False, kw_only=True)
class _Findings:
    model: str
    """The model's name, in a cascade or a pipeline that names its models."""
    runtime: str
    """What computed this, as "runtime:device"."""
    detections: list[Detection]
    """Best first, but lines of text in reading order."""
    classes: list[Classification]
    """Best first. Beside an embedding, a gallery's names for it."""
    embedding: NDArray[np.float32] | None
    """Of unit length, so the product of two is their cosine."""
    segments: list[Segment]
    """Largest first."""
    map: PixelMap | None
    text: str | None
    """The line that the model read; or the input, if that was text."""
    score: float | None
    """Of the line that the model read."""
    outputs: dict[str, NDArray[Any]]
    """With task="raw": the tensors, with quantization undone."""
    custom: Any
    """What a plugin's task added."""

    @property
    def boxes(self) -> NDArray[np.float32]:
        """The detections' corners, as [N, 4]."""
        return np.array([found.box for found in self.detections], np.float32).reshape(-1, 4)

    @property
    def scores(self) -> NDArray[np.float32]:
        """Of the detections, or else of the classes."""
        return np.array([found.score for found in self._scored()], np.float32)

    @property
    def class_ids(self) -> NDArray[np.int64]:
        """Of the detections, or else of the classes."""
        return np.array([found.class_id for found in self._scored()], np.int64)

    def _scored(self) -> list[Detection] | list[Classification]:
        return self.detections or self.classes

    def _summary(self) -> str:
        most = 8
        parts = [f"{one.label} {one.score:.2f}{_texts_in(one)}" for one in self._scored()]
        parts += [] if self.embedding is None else [f"embedding [{len(self.embedding)}]"]
        parts += [segment.label for segment in self.segments]
        parts += [] if self.map is None else [f"map {list(self.map.values.shape)}"]
        parts += [] if self.score is None else [f"{self.text!r} {self.score:.2f}"]
        parts += [f"{name} {array.dtype} {list(array.shape)}" for name, array in self.outputs.items()]
        parts += [] if self.custom is None else [repr(self.custom)]
        shown = ", ".join(parts[:most]) + (f" and {len(parts) - most} more" if len(parts) > most else "")
        return shown or "nothing"


def _texts_in(found: Detection | Classification) -> str:
    crops = found.then if isinstance(found, Detection) else ()
    return "".join(f" {crop.text!r}" for crop in crops if crop.text)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Crop(_Findings):
    """What a later model of a cascade found in an object. Positions are in pixels of the whole picture."""

    def __repr__(self) -> str:
        return f"<inferry.Crop by {self.model!r} on {self.runtime}: {self._summary()}>"


@dataclass(frozen=True, slots=True)
class Timing:
    """In seconds. `read` and `latency` are measured only in a pipeline."""

    read: float
    preprocess: float
    execute: float
    decode: float
    latency: float


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Result(_Findings):
    """What a model made of one input. In a notebook it shows as the annotated picture.

    It has the members of the command's JSON, with `class_id` for `class`. What the task does not give is None
    or empty. It keeps its picture alive, without a copy. A pickled result has all but the picture.
    """

    source: str
    frame: int
    time: float
    width: int
    """Of the upright picture; 0 where the input was none."""
    height: int
    clock: float | None
    """From a live source, when it arrived, in seconds since 1970."""
    state_reset: bool
    still: bool = False
    """Nothing has moved, so the model was skipped and its last result is repeated."""
    timing: Timing
    attachment: object

    _native: native.Result | str
    """Only the JSON is left in a result that was pickled."""

    def to_json(self) -> str:
        """One line, as the command prints it."""
        return self._native if isinstance(self._native, str) else self._native.to_json()

    def to_dict(self) -> Json:
        line: Json = json.loads(self.to_json())
        return line

    def draw(self) -> NDArray[np.uint8]:
        """The upright picture as RGB, with the results drawn on it."""
        return self._with_picture().draw()

    def save(self, file: PathLike, /) -> None:
        """Writes what `draw` gives, as JPEG or PNG."""
        try:
            self._with_picture().save(file)
        finally:
            forward_log()

    def _picture(self) -> native.Frame | None:
        return None if isinstance(self._native, str) else self._native.picture()

    def _with_picture(self) -> native.Result:
        if isinstance(self._native, str) or self._picture() is None:
            raise UsageError("the result has no picture: its input was none, or it was not kept")
        return self._native

    def _repr_jpeg_(self) -> bytes | None:
        if self._picture() is None:
            return None
        with tempfile.TemporaryDirectory(prefix="inferry-") as folder:
            self.save(file := Path(folder, "result.jpg"))
            return file.read_bytes()

    def __repr__(self) -> str:
        place = f" of {self.source!r}" if self.source else ""
        return f"<inferry.Result{place}, frame {self.frame}, on {self.runtime}: {self._summary()}>"

    def __getstate__(self) -> Json:
        return vars(replace(self, _native=self.to_json()))


@dataclass(frozen=True, eq=False, kw_only=True)
class Event:
    """An object has come into a source's view, or has left it, or has met one of its lines or zones."""

    kind: Literal["appeared", "gone", "crossed", "entered", "left", "overstayed", "crowded"]
    id: str
    """A UUID that an object's `appeared` and `gone` share, as do the events of one stay in a zone."""
    result: Result
    """Its picture and its detection are of the moment `best_seen`. `crowded` has one for each in the zone."""
    first_seen: float
    """In the source's own time."""
    best_seen: float
    last_seen: float
    file: Path | None
    """Where a sink has saved the picture, if one has."""
    line: str | None = None
    """The one that was crossed."""
    direction: Literal["in", "out"] | None = None
    zone: str | None = None
    dwell: float | None = None
    """Seconds in the zone, where it has left or overstayed."""
    occupancy: int | None = None
    """How many are in the zone now."""
    clip: Path | None = None
    """The video around it, which is complete `clip_after` seconds later."""
    _line: str = field(repr=False)

    def to_json(self) -> str:
        """One line, as the command prints it."""
        return self._line

    def to_dict(self) -> Json:
        line: Json = json.loads(self._line)
        return line


def _mask(mask: Json) -> Mask:
    return Mask((mask["size"][0], mask["size"][1]), mask["counts"])


def _floats(numbers: list[Any] | None) -> NDArray[np.float32] | None:
    return None if numbers is None else np.array(numbers, np.float32)


def _detection(found: Json, maps: Maps) -> Detection:
    return Detection(
        found["label"],
        found["class"],
        found["score"],
        Box(*found["box"]),
        found.get("track"),
        tuple(Keypoint(*point) for point in found.get("keypoints", ())),
        _mask(found["mask"]) if "mask" in found else None,
        tuple(Crop(**_findings(crop, maps)) for crop in found.get("then", ())),
        found.get("angle"),
        _floats(found.get("corners")),
    )


def _tensor(tensor: Json) -> NDArray[Any]:
    return np.array([np.nan if value is None else value for value in tensor["data"]]).reshape(tensor["shape"])


def _map(size: Json, maps: Maps) -> PixelMap:
    corners = _floats(size.get("corners"))
    return PixelMap(size["width"], size["height"], size["min"], size["max"], next(maps), corners)


def _findings(line: Json, maps: Maps) -> Json:
    return {
        "model": line.get("model", ""),
        "runtime": line["runtime"],
        "detections": [_detection(found, maps) for found in line.get("detections", ())],
        "classes": [
            Classification(one["label"], one["class"], one["score"]) for one in line.get("classes", ())
        ],
        "embedding": _floats(line.get("embedding")),
        "segments": [
            Segment(one["label"], one["class"], _mask(one["mask"])) for one in line.get("segments", ())
        ],
        "map": _map(line["map"], maps) if "map" in line else None,
        "text": line.get("text"),
        "score": line.get("score"),
        "outputs": {name: _tensor(tensor) for name, tensor in line.get("outputs", {}).items()},
        "custom": line.get("result"),
    }


def from_native(result: native.Result, attachment: object = None) -> Result:
    line = json.loads(result.outline())
    findings = _findings(line, iter(result.maps()))
    findings["outputs"] = result.outputs()
    return Result(
        **findings,
        source=result.source,
        frame=line["frame"],
        time=line["time"],
        width=line.get("width", 0),
        height=line.get("height", 0),
        clock=line.get("clock"),
        state_reset=line.get("state_reset", False),
        still=line.get("still", False),
        timing=Timing(*result.timing()),
        attachment=attachment,
        _native=result,
    )


def event_from(event: native.Event, keeps_picture: bool) -> Event:
    text, result = event.to_json(), event.result()
    if not keeps_picture:
        result.drop_picture()
    line = json.loads(text)
    return Event(
        kind=line["event"],
        result=from_native(result),
        file=Path(event.file()) if event.file() else None,
        clip=Path(event.clip()) if event.clip() else None,
        _line=text,
        **{key: line.get(key) for key in ("line", "direction", "zone", "dwell", "occupancy")},
        **{key: line[key] for key in ("id", "first_seen", "best_seen", "last_seen")},
    )
