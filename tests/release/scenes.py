"""A red square on black, as a picture, a video and a camera, and what inferry must make of each."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont

from helpers import ffmpeg
from servers import certificate_for, footage

FRAMES = 12
BOX = [256, 384, 512, 640]


def still(path):
    pixels = np.zeros((1024, 1024, 3), np.uint8)
    pixels[BOX[1] : BOX[3], BOX[0] : BOX[2], 0] = 230
    Image.fromarray(pixels).save(path, quality=95, subsampling=0)
    return path


def clip(path="clip.mp4", speed=1):
    """H.264, in which the square moves by 8 pixels a frame."""
    return footage(path, lambda frame: [(0, 0.9, (4 + speed * frame) / 32, 0.5)], FRAMES, size=256)


def box_in_clip(frame):
    return [32 + 8 * frame, 128, 96 + 8 * frame, 192]


def camera(site, authority=None):
    """Its addresses without and with TLS. It shows the clip's first frame, and its certificate is camera.pem."""
    tls = certificate_for("camera", "IP:127.0.0.1", authority)
    secure, plain = site.rtsps_server(tls, ("admin", "hunter2", "basic"))
    urls = [
        f"{scheme}://admin:hunter2@127.0.0.1:{port}/live"
        for scheme, port in (("rtsp", plain), ("rtsps", secure))
    ]
    site.publish(clip("camera.mp4", speed=0), urls[0])
    return urls


def assert_found(results, boxes):
    assert [[found["label"] for found in result["detections"]] for result in results] == [["red"]] * len(
        boxes
    )
    for result, box in zip(results, boxes, strict=True):
        assert result["detections"][0]["box"] == pytest.approx(box, abs=0.5)
        assert result["detections"][0]["score"] == pytest.approx(0.9, abs=0.05)


def is_outlined(pixels, box):
    """The scene has no green, which is the colour of the first class."""
    left, top, right, bottom = box
    green = pixels[..., 1]
    sides = green[top:bottom, left : left + 2], green[top:bottom, right - 2 : right]
    return (
        all(side.mean() > 150 for side in sides)
        and green[top + 8 : bottom - 8, left + 8 : right - 8].mean() < 30
    )


def likeness(ink, text):
    """The correlation between a label's ink and the text as Pillow draws it, each cut to its bounds."""
    drawn = Image.new("L", (400, 50))
    ImageDraw.Draw(drawn).text((5, 5), text, 255, ImageFont.truetype("DejaVuSans.ttf", 24))
    shapes = []
    for image in (ink, drawn):
        bounds = image.point(lambda value: 255 * (value > 128)).getbbox()
        assert bounds, "the label has no letters"
        shapes.append(np.ravel(image.crop(bounds).resize((40, 8), Image.Resampling.BILINEAR)))
    return np.corrcoef(*shapes)[0, 1]


def assert_annotated_still(path, result):
    pixels = np.asarray(Image.open(path).convert("RGB"))
    assert is_outlined(pixels, BOX)
    strip = pixels[BOX[1] - 30 : BOX[1] - 2, BOX[0] + 2 :, 1]
    ink = Image.fromarray(255 - strip[:, : np.flatnonzero(strip[0] > 200).max() - 1])
    assert likeness(ink, f"red {result['detections'][0]['score']:.2f}") > 0.7  # Other words reach 0.3.


def assert_annotated_clip(path):
    raw = ffmpeg("-i", path, "-f", "rawvideo", "-pix_fmt", "rgb24", "frames.rgb")
    frames = np.frombuffer(Path(raw).read_bytes(), np.uint8).reshape(-1, 256, 256, 3)
    assert [is_outlined(pixels, box_in_clip(number)) for number, pixels in enumerate(frames)] == [
        True
    ] * FRAMES
