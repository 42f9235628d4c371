"""Draws a short video for the guide on counting: two cars drive to the right, and one to the left."""

import argparse
from pathlib import Path

from PIL import Image, ImageDraw, ImageOps

WIDTH, HEIGHT = 720, 405
FRAMES, RATE = 12, 5
SCALE = 3  # It is drawn larger and then shrunk, which smooths the edges.

# Each car's colour, the row of its wheels, and its first and last column.
CARS = [("#2f6fbf", 200, 600, 130), ("#c8372d", 282, 270, 615), ("#e9b824", 364, 100, 450)]


def street() -> Image.Image:
    picture = Image.new("RGB", (WIDTH, HEIGHT), "#bfe0f5")
    pen = ImageDraw.Draw(picture)
    for left, top, colour in ((-150, 60, "#a9c79a"), (330, 45, "#9bbd8b"), (130, 85, "#8db37c")):
        pen.ellipse((left, top, left + 520, top + 200), colour)
    pen.rectangle((0, 110, WIDTH, HEIGHT), "#7fa86d")
    pen.rectangle((0, 132, WIDTH, 378), "#8d9196")
    for x in range(10, WIDTH, 90):
        for y in (210, 292):
            pen.rectangle((x, y, x + 45, y + 2), "#f2f2ee")
    return picture


def car(colour: str) -> Image.Image:
    """From the side, facing right."""
    picture = Image.new("RGBA", (170 * SCALE, 62 * SCALE))
    pen = ImageDraw.Draw(picture)

    def shape(fill: str, *numbers: int) -> None:
        pen.polygon([SCALE * number for number in numbers], fill)

    pen.ellipse((0, 54 * SCALE, 170 * SCALE, 62 * SCALE), "#00000070")
    shape(colour, 2, 48, 2, 26, 26, 21, 46, 4, 70, 1, 102, 3, 126, 21, 158, 26, 168, 35, 168, 50, 10, 51)
    shape("#22303c", 35, 21, 50, 8, 75, 5, 75, 21)
    shape("#22303c", 79, 21, 79, 5, 100, 7, 118, 21)
    shape("#fff6cf", 154, 28, 163, 31, 166, 36, 154, 34)
    shape("#7a1010", 2, 28, 11, 28, 10, 34, 2, 34)
    shape("#2a2a2a", 4, 47, 168, 47, 167, 51, 10, 52)
    for x in (50, 84):
        shape("#dddddd", x, 27, x + 8, 27, x + 8, 28, x, 28)
    for x in (36, 134):
        for radius, fill in ((14, "#161616"), (9, "#c4c8cc"), (3, "#55595d")):
            pen.ellipse([SCALE * edge for edge in (x - radius, 47 - radius, x + radius, 47 + radius)], fill)
    return picture.reduce(SCALE)


def frame(progress: float) -> Image.Image:
    picture = street()
    for colour, row, first, last in CARS:
        body = car(colour) if first < last else ImageOps.mirror(car(colour))
        middle = round(first + (last - first) * progress)
        picture.paste(body, (middle - body.width // 2, row - body.height), body)
    return picture


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path, help="the .gif file to write")
    first, *rest = [frame(number / (FRAMES - 1)) for number in range(FRAMES)]
    first.save(parser.parse_args().output, save_all=True, append_images=rest, duration=1000 // RATE)


if __name__ == "__main__":
    main()
