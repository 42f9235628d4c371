"""Still pictures of every kind, by every route."""

import io
import zlib
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image

from helpers import ffmpeg, fixed_model, inferry, lines_of, video
from media import (
    BEST,
    HEIGHT,
    STORED,
    WIDTH,
    assert_chart,
    by_source,
    chart,
    errors_by_source,
    eye,
    look,
    look_through_slow_pipes,
    png,
    save,
    seen,
    size_of,
    tiff,
)
from servers import site_fixture  # noqa: F401
from test_cameras import web_camera


def turned(folder, extensions=BEST):
    return [
        save(f"{folder}/{kind}{number}.{kind}", store(chart()), number, dpi=(72, 144), **BEST[kind])
        for kind in extensions
        for number, store in STORED.items()
    ]


def test_every_orientation_is_upright_and_saved_so():
    files = turned("in")
    results = look("in", "-o", "-", "-o", "out/")
    assert len(results) == len(files)
    for result in results:
        assert size_of(result) == (WIDTH, HEIGHT), result["source"]
        assert_chart(seen(result), 3, result["source"])
    saved = [Image.open(path) for path in Path("out").iterdir()]
    assert len(saved) == len(files)
    for picture in saved:
        assert (picture.size, picture.getexif().get(274, 1)) == ((WIDTH, HEIGHT), 1)
        assert_chart(np.asarray(picture), 8, picture.filename)


def test_an_orientation_is_read_however_it_is_written():
    stored = STORED[6](chart())
    exif = b"Exif\0\0" + tiff({274: 6}, order=">")
    save("long.jpg", stored, exif=exif, **BEST["jpg"])
    jpeg = Path("long.jpg").read_bytes()
    Path("xmp-first.jpg").write_bytes(jpeg[:2] + b"\xff\xe1\x00\x08http:/\xff\xff" + jpeg[2:])
    plain = Path(save("plain.webp", stored, 6, lossless=True)).read_bytes()
    body = plain[8 : plain.index(b"EXIF")] + b"EXIF" + len(exif).to_bytes(4, "little") + exif
    Path("prefixed.webp").write_bytes(b"RIFF" + len(body).to_bytes(4, "little") + body)
    save("nine.jpg", chart(), 9, **BEST["jpg"])
    for result in look("long.jpg", "xmp-first.jpg", "prefixed.webp", "nine.jpg"):
        assert size_of(result) == (WIDTH, HEIGHT), result["source"]
        assert_chart(seen(result), 3, result["source"])


def test_a_slow_pipe_gives_what_the_file_gives():
    files = [name for name in turned("in") if Path(name).stem[-1] in "57"]
    wanted = by_source(look(*files))
    contents = {Path(name).name: Path(name).read_bytes() for name in files}
    found = look_through_slow_pipes(
        {name: [data[:2], data[2:150], data[150:]] for name, data in contents.items()}
    )
    assert found.keys() == wanted.keys()
    for name, (result,) in found.items():
        assert size_of(result) == (WIDTH, HEIGHT), name
        np.testing.assert_allclose(seen(result), seen(wanted[name][0]), atol=2, err_msg=name)


def test_a_picture_on_a_web_server_is_upright(site):
    host = web_camera(site)[1]
    results = look(*[f"http://{host}/{name}" for name in turned("in", ["jpg", "png", "tif", "webp"])[4::3]])
    assert len(results) == 10
    for result in results:
        assert size_of(result) == (WIDTH, HEIGHT), result["source"]
        assert_chart(seen(result), 3, result["source"])


def test_pictures_that_follow_each_other_are_a_video():
    for kind in ("jpg", "png"):
        files = turned("in", [kind])
        Path(f"{kind}.bin").write_bytes(b"".join(Path(name).read_bytes() for name in files))
    Path("bmp.bin").write_bytes(Path(save("one.bmp", chart())).read_bytes() * 8)
    with Path("jpg.bin").open("rb") as redirected:
        results = look("jpg.bin", "png.bin", "bmp.bin", "-", stdin=redirected)
    assert [len(each) for each in by_source(results).values()] == [8] * 4
    for result in results:
        assert size_of(result) == (WIDTH, HEIGHT), (result["source"], result["frame"])
        assert_chart(seen(result), 3)

    Image.fromarray(chart()).save(
        views := io.BytesIO(), "MPO", save_all=True, append_images=[Image.new("RGB", (8, 8))]
    )
    assert len(look("-", input=views.getvalue())) == 1


def test_boxes_and_a_cascades_crops_are_in_the_upright_picture():
    turned("in", ["png"])
    fixed_model({"y": np.float32([[[16, 0, 32, 16, 0.9, 0]]])}, (WIDTH, HEIGHT), path="finder.onnx")
    eye()
    then = 'path = "model.onnx"\ntask = "raw"\nstd = 1\nresize = "stretch"'
    Path("run.toml").write_text(
        f'source = "in"\n[[model]]\npath = "finder.onnx"\nhead = "end2end"\n[[model.then]]\n{then}'
    )
    results = lines_of(inferry("run", "--config", "run.toml").stdout)
    assert len(results) == 8
    for result in results:
        (found,) = result["detections"]
        assert found["box"] == [16, 0, 32, 16]
        assert np.abs(seen(found["then"][0])[2:-2, 2:-2] - chart()[0, 16]).max() < 0.5, result["source"]


def test_every_kind_of_picture_gives_what_the_plain_one_gives():
    rgb = np.random.default_rng(0).integers(0, 256, (HEIGHT, WIDTH, 3), np.uint8)
    image, grey = Image.fromarray(rgb), rgb[..., 0]
    palette, alpha = image.quantize(200), np.dstack([rgb, grey])
    wanted = {}

    def add(name, picture, plain=rgb, **options):
        wanted[name] = plain
        save(f"in/{name}", picture, **options)

    for kind in ("png", "bmp", "tif", "tga", "ppm", "jp2"):
        add(f"rgb.{kind}", rgb)
    add("rgb.webp", rgb, lossless=True)
    for kind in ("png", "tif", "webp", "tga"):
        add(f"alpha.{kind}", alpha, lossless=True, exact=True)
    for kind in ("png", "bmp", "tif", "gif"):
        add(f"palette.{kind}", palette, np.asarray(palette.convert("RGB")))
        add(f"bits.{kind}", grey > 127, 255 * (rgb[..., :1] > 127))
    for kind in ("png", "bmp", "tif", "pgm", "gif"):
        add(f"grey.{kind}", grey, rgb[..., :1])
    for kind in ("png", "tif", "pgm"):
        add(f"deep-grey.{kind}", grey * np.uint16(257), rgb[..., :1])
    for compression in ("tiff_lzw", "tiff_adobe_deflate", "packbits"):
        add(f"{compression}.tif", rgb, compression=compression)
    add("fax.tif", grey > 127, 255 * (rgb[..., :1] > 127), compression="group4")
    add("cmyk.tif", image.convert("CMYK"))
    add("pages.tif", rgb, save_all=True, append_images=[image.rotate(180)])
    add("animated.png", rgb, save_all=True, append_images=[image.rotate(180)])
    add("grey-alpha.png", alpha[..., ::3], rgb[..., :1])
    add("clear-palette.png", palette, np.asarray(palette.convert("RGB")), transparency=3)
    is_clear = np.asarray(palette)[..., None] == 3
    add("clear.gif", palette, np.where(is_clear, 255, np.asarray(palette.convert("RGB"))), transparency=3)
    add("profile.png", rgb, icc_profile=b"x" * 5000)
    add("UPPER.PNG", rgb)
    for name, kind in {
        "png.jpg": "PNG",
        "bmp.JPEG": "BMP",
        "tiff.png": "TIFF",
        "png.mp4": "PNG",
        "png.tga": "PNG",
    }.items():
        add(name, rgb, format=kind)
    add("gif.jpg", palette, np.asarray(palette.convert("RGB")), format="GIF")
    for name, pixels in {
        "deep.png": rgb[..., ::-1],
        "deep.tif": rgb[..., ::-1],
        "deep.ppm": rgb[..., ::-1],
        "deep-alpha.png": alpha[..., [2, 1, 0, 3]],
    }.items():
        wanted[name] = rgb
        cv2.imwrite(f"in/{name}", pixels * np.uint16(257))
    wanted["interlaced.png"] = rgb
    ffmpeg("-i", "in/rgb.png", "-flags", "+ildct", "in/interlaced.png")

    results = by_source(look("in"))
    assert results.keys() == wanted.keys()
    errors = {name: np.abs(seen(result) - wanted[name]).max() for name, (result,) in results.items()}
    assert errors.pop("cmyk.tif") < 1.1
    assert [name for name, error in errors.items() if error > 0.1] == []


def test_lossy_pictures_give_what_pillow_gives():
    image = Image.fromarray(chart())
    save("in/plain.jpg", image)
    save("in/progressive.jpg", image, progressive=True)
    save("in/422.jpg", image, subsampling=1, restart_marker_blocks=2)
    save("in/grey.jpg", image.convert("L"))
    save("in/rgb.jpg", image, keep_rgb=True)
    save("in/jpeg.png", image, format="JPEG")
    save("in/lossy.webp", image)
    for mode in ("RGB", "YCbCr", "L"):
        save(f"in/{mode}.tif", image.convert(mode), compression="jpeg", strip_size=WIDTH * 24)
    tile = Path(save("tile.jpg", chart(64, 48))).read_bytes()
    tags = {256: WIDTH, 257: HEIGHT, 259: 7, 262: 6, 277: 3, 322: 64, 323: 48, 324: 8, 325: len(tile)}
    Path("tiled.tif").write_bytes(tiff(tags, tile))
    np.testing.assert_allclose(
        seen(look("tiled.tif")[0]), np.asarray(Image.open("tile.jpg"))[:HEIGHT, :WIDTH], atol=0.1
    )
    inks = Image.merge("CMYK", [*image.convert("CMYK").split()[:3], Image.new("L", image.size, 60)])
    cmyk = Path(save("in/cmyk.jpg", inks, progressive=True)).read_bytes()
    transform = cmyk.index(b"Adobe") + 11
    Path("in/ycck.jpg").write_bytes(cmyk[:transform] + b"\2" + cmyk[transform + 1 :])
    Path("in/unended.jpg").write_bytes(Path("in/plain.jpg").read_bytes()[:-2])
    results = look("in")
    assert len(results) == 13
    for result in results:
        wanted = np.asarray(Image.open(result["source"].replace("unended", "plain")).convert("RGB"))
        levels = 2 if result["source"].endswith(("webp", "YCbCr.tif")) else 1.1
        np.testing.assert_allclose(seen(result), wanted, atol=levels, err_msg=result["source"])


def test_a_gif_is_a_picture_or_a_video_by_its_frames():
    frames = [Image.fromarray(STORED[number](chart())) for number in (1, 2, 3)]
    save("in/still.gif", frames[0])
    save("in/moving.gif", frames[0], save_all=True, append_images=frames[1:], duration=[100, 300, 100])
    results = by_source(look("in", "-o", "-", "-o", "out/"))
    assert [result["time"] for result in results["moving.gif"]] == [0, 0.1, 0.4]
    assert sorted(path.name for path in Path("out").iterdir()) == ["moving.mp4", "still.jpg"]


def test_a_tiffs_ycbcr_has_the_full_range():
    (result,) = look(save("ycbcr.tif", Image.fromarray(chart()).convert("YCbCr")))
    assert_chart(seen(result), 3)


def test_what_cannot_be_read_is_refused_by_its_cause():
    image = Image.fromarray(chart())
    save("in/float.tif", chart()[..., 0].astype(np.float32))
    save("in/wide.tif", chart()[..., 0].astype(np.int32))
    save("in/lab.tif", image.convert("LAB"))
    save("in/palette.tif", image.convert("P").convert("PA"))
    save("in/grey.tga", image.convert("LA"))
    save("in/print.jp2", image.convert("CMYK"))
    save("in/big.tif", image, big_tiff=True)
    save("in/jpeg.tif", image.convert("CMYK"), compression="jpeg")
    save("in/animated.webp", image, save_all=True, append_images=[image.rotate(180)], icc_profile=bytes(3000))
    Path("in/tiled.tif").write_bytes(tiff({256: 16, 257: 16, 322: 16, 323: 16}, bytes(256)))
    Path("in/zstd.tif").write_bytes(tiff({256: 16, 257: 16, 259: 50000}, bytes(256)))
    avif = Path(save("picture.avif", image)).read_bytes()
    Path("in/phone.jpg").write_bytes(avif.replace(b"avif", b"heic").replace(b"av01", b"hvc1"))
    Path("in/grid.avif").write_bytes(avif.replace(b"av01", b"grid"))
    Path("in/drawing.png").write_text(
        '<?xml version="1.0"?>\n<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9"/>'
    )
    Path(video()).rename("in/clip.jpg")
    causes = {
        "float.tif": "floating-point",
        "wide.tif": "signed",
        "lab.tif": "Lab",
        "palette.tif": "palette and alpha",
        "grey.tga": "grey TGA",
        "print.jp2": "CMYK",
        "big.tif": "BigTIFF",
        "jpeg.tif": "JPEG compression",
        "animated.webp": "animated WebP",
        "tiled.tif": "in tiles",
        "zstd.tif": "compression 50000",
        "phone.jpg": "HEIC",
        "grid.avif": "in tiles",
        "drawing.png": "SVG",
        "clip.jpg": "a video",
    }
    done = inferry("run", *eye(), "in", status=1)
    errors = errors_by_source(done.stderr)
    assert (done.stdout, errors.keys()) == ("", causes.keys())
    for name, cause in causes.items():
        assert cause in errors[name]
        assert "; " in errors[name], "it names a cure"


def test_no_part_of_a_picture_passes_for_the_whole():
    noise = np.random.default_rng(0).integers(0, 256, (64, 64, 3), np.uint8)
    kinds = {f"x.{kind}": {} for kind in ("jpg", "png", "bmp", "tif", "webp", "gif", "ppm", "avif", "tga")}
    kinds |= {
        "progressive.jpg": {"progressive": True},
        "lossless.webp": {"lossless": True},
        "lzw.tif": {"compression": "tiff_lzw"},
        "rle.tga": {"rle": True},
    }
    Path("in").mkdir()
    for name, options in kinds.items():
        whole = Path(save(name, noise, **options)).read_bytes()
        for percent in (1, 50, 97):
            Path(f"in/{percent}-{name}").write_bytes(whole[: len(whole) * percent // 100])
    Path("in/few-rows.png").write_bytes(png(8, 64, zlib.compress(bytes(25 * 60))))
    Path("in/bad-strip.tif").write_bytes(tiff({256: 8, 257: 8, 259: 8}, bytes(range(20))))
    done = inferry("run", *eye(), "in", status=1)
    assert [result["source"] for result in lines_of(done.stdout)] == []
    assert len(errors_by_source(done.stderr)) == 3 * len(kinds) + 2


@pytest.mark.parametrize("resize", ["stretch", "letterbox", "crop"])
def test_pictures_of_extreme_sizes(resize):
    sizes = [(1, 1), (1, 7), (7, 1), (33, 17), (20001, 3), (3, 20001)]
    for width, height in sizes:
        for kind in ("png", "jpg", "bmp"):
            save(f"in/{width}x{height}.{kind}", Image.new("RGB", (width, height), (200, 100, 50)))
    results = look("in", "--resize", resize, "-o", "-", "-o", "out/")
    assert len(results) == len(list(Path("out").iterdir())) == 3 * len(sizes)
    for result in results:
        assert "{}x{}".format(*size_of(result)) == Path(result["source"]).stem
        middle = seen(result)[HEIGHT // 2 - 1 : HEIGHT // 2 + 1, WIDTH // 2 - 1 : WIDTH // 2 + 1]
        assert np.abs(middle - (200, 100, 50)).max(axis=2).min() <= 2, result["source"]
