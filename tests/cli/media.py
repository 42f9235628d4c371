"""Pictures and clips whose right reading is known, and a model that shows what inferry has read."""

import json
import os
import select
import struct
import subprocess
import time
import zlib
from contextlib import ExitStack
from pathlib import Path

import numpy as np
from PIL import Image

from helpers import INFERRY, call, inferry, lines_of, save_model, values_of
from servers import wait_for

WIDTH, HEIGHT = 48, 32
COLOURS = [(220, 30, 40), (30, 200, 60), (40, 50, 210), (235, 220, 50), (16, 16, 16), (200, 200, 200)]

# The options with which Pillow loses least.
BEST = {
    "jpg": {"quality": 100, "subsampling": 0},
    "png": {},
    "tif": {},
    "webp": {"lossless": True},
    "avif": {"quality": 100},
}

# What makes the stored picture of an upright one, by EXIF's number.
STORED = {
    1: lambda pixels: pixels,
    2: np.fliplr,
    3: lambda pixels: np.rot90(pixels, 2),
    4: np.flipud,
    5: lambda pixels: pixels.swapaxes(0, 1),
    6: np.rot90,
    7: lambda pixels: np.rot90(pixels, 2).swapaxes(0, 1),
    8: lambda pixels: np.rot90(pixels, -1),
}


def chart(width=WIDTH, height=HEIGHT):
    """Six patches in two rows, so that no turn or mirror image looks the same."""
    patches = np.uint8(COLOURS).reshape(2, 3, 3)
    return patches[np.arange(height) * 2 // height][:, np.arange(width) * 3 // width]


def patches_of(pixels):
    """The colours in the middle of a chart's patches, as `COLOURS` lists them."""
    height, width = pixels.shape[:2]
    return np.float32([pixels[height * y // 4, width * x // 6] for y in (1, 3) for x in (1, 3, 5)])


def assert_chart(pixels, levels, about=""):
    np.testing.assert_allclose(patches_of(pixels), COLOURS, atol=levels, rtol=0, err_msg=str(about))


def eye():
    """The arguments for a model whose output is the picture."""
    shape = f"float[1,3,{HEIGHT},{WIDTH}]"
    model = save_model(f"g ({shape} x) => ({shape} y) {{ y = Identity(x) }}")
    return ["-m", model, "--task", "raw", "--std", 1, "--resize", "stretch"]


def seen(result):
    return values_of(result)[0].transpose(1, 2, 0)


def size_of(result):
    return result["width"], result["height"]


def look(*arguments, **options):
    return lines_of(inferry("run", *eye(), *arguments, **options).stdout)


def by_source(results):
    grouped = {}
    for result in results:
        grouped.setdefault(Path(result["source"]).name, []).append(result)
    return grouped


def errors_by_source(log):
    parts = [line.split(": ", 3) for line in log.splitlines() if ": error: " in line]
    assert len({part[2] for part in parts}) == len(parts), log
    return {Path(part[2]).name: part[3] for part in parts}


def look_through_slow_pipes(pieces):
    """Each named pipe gets its pieces with a long pause after each."""
    for name in pieces:
        os.mkfifo(name)
    writers = {name: os.open(name, os.O_RDWR) for name in pieces}
    command = [str(word) for word in (INFERRY, "run", *eye(), *pieces, "-o", "out.jsonl")]
    with subprocess.Popen(command) as process, ExitStack() as closing:
        for writer in writers.values():
            closing.callback(os.close, writer)
        for step in range(max(map(len, pieces.values()))):
            for name, writer in writers.items():
                os.write(writer, b"".join(pieces[name][step : step + 1]))
            wait_for(lambda: not select.select(list(writers.values()), [], [], 0)[0])
            time.sleep(0.7)
    assert process.returncode == 0
    return by_source(lines_of(Path("out.jsonl").read_text()))


def save(path, pixels, orientation=None, **options):
    if orientation is not None:
        options["exif"] = Image.Exif()
        options["exif"][274] = orientation
    Path(path).parent.mkdir(exist_ok=True)
    (pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)).save(path, **options)
    return path


def encode(outputs, frames, rate=25):
    """Writes the frames once for each file's name, with its options for FFmpeg."""
    height, width = frames[0].shape[:2]
    call(
        *f"ffmpeg -v error -y -f rawvideo -pix_fmt rgb24 -s {width}x{height} -r {rate} -i -".split(),
        *[word for name, options in outputs.items() for word in (*options.split(), name)],
        input=np.stack(frames).tobytes(),
    )
    return list(outputs)


def probe(path, entries):
    return json.loads(
        call(
            "ffprobe", "-v", "quiet", "-select_streams", "v", "-show_entries", entries, "-of", "json", path
        ).stdout
    )


def played(path):
    """The frames as a player shows them."""
    (stream,) = probe(path, "stream=width,height")["streams"]
    command = [
        "ffmpeg",
        "-v",
        "error",
        "-i",
        path,
        "-vsync",
        "0",
        "-sws_flags",
        "accurate_rnd+full_chroma_int",
    ]
    pixels = subprocess.check_output([*command, "-f", "rawvideo", "-pix_fmt", "rgb24", "-"])
    return np.frombuffer(pixels, np.uint8).reshape(-1, stream["height"], stream["width"], 3)


def png_chunk(kind, data):
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))


def png(width, height, rows, depth=8, colour_type=2, notes=b""):
    header = png_chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, depth, colour_type, 0, 0, 0))
    return b"\x89PNG\r\n\x1a\n" + header + notes + png_chunk(b"IDAT", rows) + png_chunk(b"IEND", b"")


def tiff(tags, data=b"", order="<"):
    """One strip, and one 32-bit value for each tag."""
    tags = {258: 8, 259: 1, 262: 1, 273: 8, 277: 1, 278: tags.get(257, 1), 279: len(data), **tags}
    entries = b"".join(struct.pack(order + "HHII", tag, 4, 1, tags[tag]) for tag in sorted(tags))
    header = (b"II" if order == "<" else b"MM") + struct.pack(order + "HI", 42, 8 + len(data))
    return header + data + struct.pack(order + "H", len(tags)) + entries + bytes(4)
