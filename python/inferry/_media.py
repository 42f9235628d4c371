"""The names of the files that inferry takes from a folder. A test holds them to the library's."""

from pathlib import PurePosixPath

IMAGES = frozenset(
    ".avif .bmp .gif .heic .jfif .jp2 .jpeg .jpg .pbm .pgm .png .pnm .ppm .tga .tif .tiff .webp".split()  # noqa: SIM905
)
VIDEOS = frozenset(
    """.264 .265 .3gp .asf .avi .dav .flv .gif .h264 .h265 .hevc .m2ts .m4v .mjpeg .mjpg .mkv .mov .mp4 .mpeg
    .mpg .mts .mxf .ogv .ts .vob .webm .wmv .y4m""".split()  # noqa: SIM905
)


def suffix_of(name: str) -> str:
    return PurePosixPath(name).suffix.lower()


def is_media_name(name: str) -> bool:
    return suffix_of(name) in IMAGES or suffix_of(name) in VIDEOS


def is_still_name(name: str) -> bool:
    return suffix_of(name) in IMAGES and suffix_of(name) not in VIDEOS
