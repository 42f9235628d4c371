"""The pictures and names that people have, by each of the package's routes."""

import io
import os
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageOps

import inferry
from helpers import colour_model, lines_of, picture, save_model
from inferry import _inputs
from models import ODD_NAMES, limited_to, python

NOISE = np.random.default_rng(0).integers(0, 256, (6, 10, 3), np.uint8)


@pytest.fixture
def mirror():
    graph = "g (float[1,3,H,W] x) => (float[1,3,H,W] y) { y = Identity(x) }"
    return inferry.Model(save_model(graph), task="raw", std=1)


def seen_by(mirror, source):
    """What the model gets, which must be the same in a pipeline."""
    alone, [streamed] = mirror.predict(source), mirror.stream(iter([source]))
    np.testing.assert_array_equal(alone.outputs["y"], streamed.outputs["y"])
    pixels = alone.outputs["y"][0].transpose(1, 2, 0)
    assert pixels.shape[:2] == (alone.height, alone.width) == alone.draw().shape[:2]
    return pixels


def reopened(image, format, **saving):
    image.save(stored := io.BytesIO(), format, **saving)
    return Image.open(stored)


@pytest.mark.parametrize("format", ["JPEG", "PNG", "TIFF", "WEBP"])
def test_a_pillow_image_is_turned_once_by_its_tag(mirror, format):
    for orientation in range(1, 9):
        exif = Image.Exif()
        exif[0x0112] = orientation
        tagged, other = (reopened(Image.fromarray(NOISE), format, exif=exif) for _ in range(2))
        upright = ImageOps.exif_transpose(other)
        assert upright.size == ((10, 6) if orientation < 5 else (6, 10))
        np.testing.assert_array_equal(seen_by(mirror, tagged), upright)
        np.testing.assert_array_equal(seen_by(mirror, upright), upright)


def test_damaged_exif_spoils_no_picture(mirror):
    image = Image.fromarray(NOISE)
    image.info["exif"] = b"Exif\0\0nonsense"
    np.testing.assert_array_equal(seen_by(mirror, image), NOISE)


@pytest.mark.filterwarnings("error")
def test_each_of_pillows_modes_gives_the_plain_pixels(mirror):
    colour, grey = Image.fromarray(NOISE), Image.fromarray(NOISE[..., 0])
    palette = reopened(colour.quantize(), "PNG", transparency=bytes(range(60)))
    for image in (colour.convert("CMYK"), Image.fromarray(np.dstack([NOISE, NOISE[..., 0]])), palette):
        np.testing.assert_array_equal(seen_by(mirror, image), NOISE)
    deep = Image.fromarray(NOISE[..., 0] * np.uint16(257))
    big_endian = Image.fromarray(np.asarray(deep).astype(">u2"))
    greys = [grey.convert(mode) for mode in ("L", "LA", "I", "F")]
    for image in (*greys, deep, big_endian, *(reopened(deep, kind) for kind in ("PNG", "TIFF", "PPM"))):
        np.testing.assert_array_equal(seen_by(mirror, image), NOISE[..., [0, 0, 0]], image.mode)


@pytest.mark.parametrize("values", [np.float32([[0, 0.8]]), np.int32([[0, 4000]]), np.int32([[-9, 9]])])
def test_values_that_pillow_would_clip_or_round_away_are_refused(mirror, values):
    with pytest.raises(inferry.UsageError, match="scale them to 0 to 255"):
        mirror.predict(Image.fromarray(values))


def test_a_truncated_pillow_image_fails_alone(mirror):
    Image.fromarray(NOISE).save("cut.bmp")
    os.truncate("cut.bmp", 100)
    with Image.open("cut.bmp") as cut:
        pipeline = mirror.stream([cut, NOISE], ignore_errors=True)
        assert len(list(pipeline)) == 1
    assert "cut.bmp: Pillow cannot give its pixels" in pipeline.stats.sources[0].error


@pytest.mark.parametrize("channels", [1, 3, 4])
def test_padded_and_reversed_rows_are_read_by_every_route(mirror, channels):
    whole = np.random.default_rng(0).integers(0, 256, (9, 21, channels), np.uint8)
    for view in (whole[1:8, 2:13], whole[::-1], whole[7:0:-2, 3:4], whole[:, ::-1], whole[4:5, 5:6]):
        np.testing.assert_array_equal(
            seen_by(mirror, view), view[..., [0, 0, 0] if channels == 1 else [0, 1, 2]]
        )


class Bytes:
    """As `os.scandir(b".")` gives them."""

    def __init__(self, name):
        self.name = name

    def __fspath__(self):
        return os.fsencode(self.name)


@pytest.mark.parametrize("kind", [str, Path, Bytes])
@pytest.mark.parametrize("name", ODD_NAMES)
def test_any_name_is_a_plain_file(name, kind):
    photo, labels = picture(f"{name}/{name}.png", (0, 200, 0)), Path(f"{name}.txt")
    labels.write_text("r\ng\nb\n")
    Path(colour_model()).rename(f"{name}.onnx")
    inferry.Model(kind(f"{name}.onnx")).save(kind(f"{name}.ferry"))
    model = inferry.Model(kind(f"{name}.ferry"), labels=kind(labels))
    sinks = [kind(f"{name}.jsonl"), f"{name} drawn/"]
    results = [model.predict(kind(photo)), *model.stream([kind(photo), kind(name)], sinks)]
    assert [(result.source, result.classes[0].label) for result in results] == [(photo, "g")] * 3
    assert len(lines_of(Path(f"{name}.jsonl").read_text())) == len(list(Path(f"{name} drawn").iterdir())) == 2
    assert model.predict(Path(photo).absolute().as_uri()).classes[0].label == "g"
    results[0].save(kind(f"{name}.jpg"))
    assert Path(f"{name}.jpg").read_bytes().startswith(b"\xff\xd8")


def test_names_survive_the_c_locale():
    colour_model()
    for name in ODD_NAMES:
        picture(f"photos/{name}.png")
    program = """
        import inferry, os
        names = sorted(f"photos/{name}" for name in os.listdir("photos"))
        assert sorted(result.source for result in inferry.Model("model.onnx").stream(names)) == names"""
    python(program, env=os.environ | {"LC_ALL": "C"})


def test_bytes_are_never_opened_as_a_name(colours):
    name = os.fsencode(picture())
    for use in (colours.predict, colours.stream, lambda one: list(colours.stream([one])), inferry.Model):
        with pytest.raises(inferry.UsageError, match=r"picture\.png: .*os\.fsdecode"):
            use(name)


def test_a_download_cannot_fill_the_disk(colours, site, monkeypatch):
    with pytest.raises(inferry.Error, match="camera's stream"):
        colours.predict(f"http://{site}/camera")
    monkeypatch.setattr(_inputs, "MOST_DOWNLOADED", 1 << 20)
    picture("large.bmp", size=(800, 800))
    with pytest.raises(inferry.Error, match="over 1 MiB"):
        colours.predict(f"http://{site}/large.bmp")


def test_a_full_disk_is_an_error_and_leaves_older_files_whole():
    colour_model(), picture("large.bmp")
    for name in ("drawn.png", "net.ferry"):
        Path(name).write_text("older")
    program = """
        import inferry, numpy, pathlib
        model = inferry.Model("model.onnx")
        result = model.predict(numpy.random.default_rng(0).integers(0, 256, (64, 64, 3), "u1"))
        for write in (
            lambda: result.save("drawn.png"),
            lambda: model.save("net.ferry"),
            lambda: model.predict(pathlib.Path("large.bmp").read_bytes()),
        ):
            try:
                write()
            except inferry.Error as error:
                print(error)"""
    said = python(program, preexec_fn=limited_to(700)).stdout.splitlines()
    assert [line.split(":")[0] for line in said] == ["drawn.png", "net.ferry", "the bytes"]
    assert Path("drawn.png").read_text() == Path("net.ferry").read_text() == "older"
    assert {path.name for path in Path().iterdir()} <= {
        "cache",
        "drawn.png",
        "large.bmp",
        "model.onnx",
        "net.ferry",
    }
