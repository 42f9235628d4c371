"""Pages of text whose words and places are known."""

import math
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont

WORDS = (
    "invoice total number station morning bridge harbour kitchen window yellow quartz jumps over seven "
    "North Market Street Friday October Berlin Express Ticket Price Weight 2048 365 17.50 90210 No.47 (net)"
)


def font_of(size, face="DejaVuSans"):
    path = next(Path("/usr/share/fonts").rglob(f"{face}.ttf"), None)
    if path is None:
        pytest.skip("the DejaVu fonts are absent; `scripts/setup.sh` installs them")
    return ImageFont.truetype(path, size)


def page(path, size, lines, face="DejaVuSans"):
    """Each line is its text, its centre, its size in pixels, and its degrees clockwise."""
    paper = Image.new("RGB", size, (250, 248, 240))
    for text, centre, pixels, degrees in lines:
        side = math.ceil(font_of(pixels, face).getlength(text)) + 2 * pixels
        ink = Image.new("L", (side, side))
        ImageDraw.Draw(ink).text((side / 2, side / 2), text, 255, font_of(pixels, face), anchor="mm")
        corner = (round(centre[0] - side / 2), round(centre[1] - side / 2))
        paper.paste((20, 20, 40), corner, ink.rotate(-degrees, Image.BICUBIC))
    paper.save(path)
    return path


def random_page(path, seed, size, pixels, degrees, face):
    """Rows of random words, all turned about the page's centre. Returns them from the top."""
    random, lines = np.random.default_rng(seed), []
    turn, reach = np.exp(1j * math.radians(degrees)), min(size) * 0.3
    for down in np.arange(-reach, reach, 2.2 * pixels):
        words = list(random.choice(WORDS.split(), random.integers(2, 9)))
        while font_of(pixels, face).getlength(" ".join(words)) > 0.65 * size[0]:
            words.pop()
        centre = complex(*size) / 2 + 1j * down * turn
        lines.append((" ".join(words), (centre.real, centre.imag), pixels, degrees))
    page(path, size, lines, face)
    return [line[0] for line in lines]


def edit_distance(one, other):
    row = list(range(len(other) + 1))
    for i, a in enumerate(one, 1):
        above, row = row, [i]
        for j, b in enumerate(other):
            row.append(min(above[j] + (a != b), above[j + 1] + 1, row[j] + 1))
    return row[-1]
