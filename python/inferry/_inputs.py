"""From what Python programs have in hand to what the library takes."""

import os
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from inferry import _pillow
from inferry._download import download, without_secrets
from inferry._errors import Error, UsageError
from inferry._library import native
from inferry._media import IMAGES, VIDEOS, suffix_of
from inferry._paths import PathLike, path_in, refuse_name

Pixels = Literal["rgb", "bgr", "rgba", "bgra", "gray", "nv12", "i420"]
Picture = PathLike | ArrayLike

MOST_DOWNLOADED = 1 << 30
"""Of one picture, in bytes."""


@dataclass(frozen=True, kw_only=True)
class Input:
    """One thing for a model to work on, where a picture or a dictionary of tensors alone does not say it."""

    picture: Picture | None = None
    pixels: Pixels | None = None
    """How `picture` is stored, if it is an array. By default RGB, RGBA or grey, by its channels."""
    tensors: Mapping[str, ArrayLike] | None = None
    text: str | None = None
    time: float | None = None
    """Seconds since the start of the source."""
    after_gap: bool = False
    """Something is missing before this input, so a model's state is reset."""
    attachment: object = None
    """Anything. It comes back with the result."""


InputLike = Picture | Mapping[str, ArrayLike] | Input


def dense(values: ArrayLike) -> NDArray[Any]:
    """The same memory, if that is in one aligned piece and in this machine's byte order."""
    array = np.asarray(values)
    if array.dtype.kind not in "fiub":
        raise UsageError(f"a tensor holds floats, integers or booleans, not {array.dtype}")
    return np.require(array, array.dtype.newbyteorder("="), ["C", "A"])


@contextmanager
def _scratch_file(name: str) -> Iterator[Path]:
    """A temporary file, which errors call `name`."""
    try:
        with tempfile.TemporaryDirectory(prefix="inferry-") as folder:
            file = Path(folder, "picture")
            yield file
    except Error as error:
        raise type(error)(str(error).replace(str(file), name)) from None
    except OSError as error:
        raise Error(
            f"{name}: a temporary file cannot hold it ({error.strerror}); set TMPDIR to a folder with room"
        ) from None


def _read(location: str) -> tuple[native.Frame, str]:
    scheme = location.partition("://")[0].lower() if "://" in location else ""
    name = without_secrets(location) if scheme in ("http", "https") else location
    is_video = suffix_of(name) in VIDEOS - IMAGES
    if is_video or scheme not in ("", "file", "http", "https") or os.path.isdir(location):  # noqa: PTH112
        shown = without_secrets(location) if scheme else location
        raise UsageError(
            f"{shown}: this takes one picture; for videos, streams and folders, use Model.stream"
        )
    if not scheme:
        return native.Frame.read(location), name
    if scheme == "file":
        return native.Frame.read(path_in(location)), name
    with _scratch_file(name) as file:
        download(location, file, MOST_DOWNLOADED)
        return native.Frame.read(file), name


def _wrap(array: NDArray[Any], pixels: Pixels | None) -> native.Frame:
    channels = array.shape[2] if array.ndim == 3 else 1
    if array.dtype != np.uint8 or array.ndim not in (2, 3) or channels not in (1, 3, 4):
        raise UsageError(
            f"a picture is uint8 [height, width] with 1, 3 or 4 channels last, not {array.dtype} "
            f"{list(array.shape)}; give a prepared tensor by its input's name, as {{name: array}}"
        )
    if pixels is not None and pixels not in native.PixelFormat.__members__:
        raise UsageError(
            f"pixels: expected one of {', '.join(native.PixelFormat.__members__)}, not {pixels!r}"
        )
    name: str = pixels or "rgb"
    if name in ("rgb", "bgr"):  # They give the order; a file read unchanged may be grey or have alpha.
        name = {1: "gray", 3: name, 4: name + "a"}[channels]
    height, width = array.shape[:2]
    is_yuv = name in ("nv12", "i420")
    if channels != {"rgb": 3, "bgr": 3, "rgba": 4, "bgra": 4}.get(name, 1) or (
        is_yuv and (height % 3 or width % 2)
    ):
        raise UsageError(f"an array of {list(array.shape)} does not hold a picture as {name}; check `pixels`")
    # A crop or a picture that is upside down is used in place.
    if is_yuv or not array[:1].flags.c_contiguous or abs(array.strides[0]) < width * channels:
        array = np.ascontiguousarray(array)
    stride = 0 if array.flags.c_contiguous else array.strides[0]
    return native.Frame.wrap(native.PixelFormat[name], array, height * 2 // 3 if is_yuv else height, stride)


def to_frame(picture: Picture, pixels: Pixels | None = None) -> tuple[native.Frame, str]:
    """The picture, and the name of its file or URL if it has one."""
    if isinstance(picture, str | os.PathLike):
        return _read(os.fsdecode(picture))
    if isinstance(picture, bytes | bytearray):
        refuse_name(picture)
        with _scratch_file("the bytes") as file:
            file.write_bytes(picture)
            return native.Frame.read(file), ""
    if _pillow.is_image(picture):
        array, orientation = _pillow.pixels_of(picture)
        frame = _wrap(array, None)
        frame.set_orientation(orientation)
        return frame, ""
    if picture is None:
        raise UsageError("the picture is None; OpenCV gives that for a file that it cannot read")
    if isinstance(picture, list | tuple):
        raise UsageError("this takes one picture; for a list of them, use Model.stream")
    return _wrap(np.asarray(picture), pixels), ""


def to_native(given: InputLike, pixels: Pixels | None = None) -> tuple[native.Input, str]:
    """The input, and the name of its file or URL if it has one."""
    if isinstance(given, Mapping):
        given = Input(tensors=given)
    if not isinstance(given, Input):
        frame, name = to_frame(given, pixels)
        return native.Input.of(frame, {}, None, None), name
    picture, name = (None, "") if given.picture is None else to_frame(given.picture, given.pixels or pixels)
    tensors = {key: dense(values) for key, values in (given.tensors or {}).items()}
    made = native.Input.of(picture, tensors, given.text, given.time)
    made.after_gap = bool(given.after_gap)
    return made, name
