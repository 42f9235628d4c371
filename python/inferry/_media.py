"""The names of the files that inferry takes from a folder."""

from pathlib import PurePosixPath

from inferry._library import native

IMAGES = frozenset([*native.picture_extensions, ".gif"])
"""A GIF is listed as a video, and may be one picture."""
VIDEOS = frozenset(native.video_extensions)


def suffix_of(name: str) -> str:
    return PurePosixPath(name).suffix.lower()


def is_media_name(name: str) -> bool:
    return suffix_of(name) in IMAGES or suffix_of(name) in VIDEOS


def is_still_name(name: str) -> bool:
    return suffix_of(name) in IMAGES and suffix_of(name) not in VIDEOS
