"""Pillow's images, read as their files would be. Pillow itself is never imported."""

import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from inferry._errors import Error, UsageError

EXIF_ORIENTATION = 0x0112


def is_image(value: object) -> bool:
    pillow = sys.modules.get("PIL.Image")
    return pillow is not None and isinstance(value, pillow.Image)


def pixels_of(image: Any) -> tuple[NDArray[np.uint8], int]:
    """Grey, RGB or RGBA as stored, and EXIF's number for how that is shown."""
    name = getattr(image, "filename", "") or "the Pillow image"
    try:
        image.load()  # It turns a TIFF, and removes that one's tag.
        return _as_bytes(image, name), _orientation_of(image)
    except Error:
        raise
    except (OSError, ValueError, SyntaxError) as error:
        raise Error(
            f"{name}: Pillow cannot give its pixels ({error}); give a whole picture, as RGB"
        ) from None


def _as_bytes(image: Any, name: str) -> NDArray[np.uint8]:
    # Pillow's own conversion would clip 16 bits to white, and round 0 to 1 to black.
    if image.mode.startswith("I;16") or (image.mode == "I" and image.format in ("PNG", "PPM")):
        return np.asarray(np.asarray(image) >> 8, np.uint8)
    if image.mode in ("I", "F"):
        least, most = image.getextrema()
        if least < 0 or most > 255 or 0 < most <= 1:
            raise UsageError(f"{name}: its values go from {least:g} to {most:g}; scale them to 0 to 255")
    return np.asarray(image.convert("RGBA" if "transparency" in image.info else "RGB"))


def _orientation_of(image: Any) -> int:
    try:
        tag = image.getexif().get(EXIF_ORIENTATION)
    except Exception:  # Damaged EXIF raises errors of many kinds, and spoils no pixel.
        return 1
    return int(tag) if tag in range(1, 9) else 1
