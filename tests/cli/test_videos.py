"""Recordings as cameras, phones and editors leave them."""

import struct
import subprocess
from pathlib import Path

import numpy as np
import pytest

from helpers import colour_model, error_of, ffmpeg, inferry, lines_of, run, save_model, values_of
from media import (
    HEIGHT,
    STORED,
    WIDTH,
    assert_chart,
    by_source,
    chart,
    encode,
    errors_by_source,
    look,
    played,
    probe,
    save,
    seen,
    size_of,
)
from servers import spot_model

LOSSLESS = "-c:v libx264 -preset ultrafast -qp 0 -pix_fmt yuv420p"

# The a, b, c and d of an MP4's matrix, by EXIF's number.
MATRICES = {
    1: (1, 0, 0, 1),
    2: (-1, 0, 0, 1),
    3: (-1, 0, 0, -1),
    4: (1, 0, 0, -1),
    5: (0, 1, 1, 0),
    6: (0, 1, -1, 0),
    7: (0, -1, -1, 0),
    8: (0, -1, 1, 0),
}


def turned(name, number, squeeze=1):
    """Its stored pixels are `squeeze` times as wide as high."""
    stored = STORED[number](chart())[:, ::squeeze]
    encode({name: f"{LOSSLESS} -vf setsar={squeeze} -movflags faststart"}, [stored] * 3)
    data = bytearray(Path(name).read_bytes())
    a, b, c, d = (value << 16 for value in MATRICES[number])
    struct.pack_into(">5i", data, data.index(b"tkhd") + 44, a, b, 0, c, d)
    Path(name).write_bytes(data)
    return name


def test_turned_mirrored_and_squeezed_video_is_upright_and_saved_so():
    names = [turned(f"{number}.mp4", number) for number in STORED]
    names += [turned("wide.mp4", 1, 2), turned("wide-turned.mp4", 6, 2)]
    names += encode(
        {f"narrow.{kind}": f"{LOSSLESS} -vf setsar=1/6" for kind in ("mkv", "ts", "avi")},
        [chart(6 * WIDTH)] * 3,
    )
    names += encode(
        {"in-stream.h264": f"{LOSSLESS} -bsf:v h264_metadata=display_orientation=insert:rotate=90"},
        [STORED[8](chart())] * 3,
    )
    results = by_source(
        look(*names, "-", "-o", "-", "-o", "out/", input=Path("wide-turned.mp4").read_bytes())
    )
    assert len(results) == len(names) + 1
    for name, frames in results.items():
        assert [size_of(frame) for frame in frames] == [(WIDTH, HEIGHT)] * 3, name
        assert_chart(seen(frames[2]), 3, name)
    for name in ("2.mp4", "6.mp4", "wide-turned.mp4"):
        assert played(f"out/{name}").shape == (3, HEIGHT, WIDTH, 3)
        assert_chart(played(f"out/{name}")[2], 8, name)


def planes_of(rgb, red, blue, is_full, depth):
    """By the standards' own formulas, so that no converter is checked against itself."""
    r, g, b = np.moveaxis(rgb / 255, 2, 0)
    y = red * r + (1 - red - blue) * g + blue * b
    u, v = (b - y) / (2 - 2 * blue), (r - y) / (2 - 2 * red)
    unit, top = 2 ** (depth - 8), 2**depth - 1
    levels = (
        [y * top, u * top + 128 * unit, v * top + 128 * unit]
        if is_full
        else [(16 + 219 * y) * unit, (128 + 224 * u) * unit, (128 + 224 * v) * unit]
    )
    return [np.round(plane).astype("<u2" if depth > 8 else "u1") for plane in levels]


SHARES = {
    "smpte170m": (0.299, 0.114),
    "bt709": (0.2126, 0.0722),
    "bt2020nc": (0.2627, 0.0593),
    "smpte240m": (0.212, 0.087),
    "unknown": (0.299, 0.114),
}
LAYOUTS = {
    "yuv420p": (2, 2, 8),
    "yuv422p": (2, 1, 8),
    "yuv444p": (1, 1, 8),
    "yuv411p": (4, 1, 8),
    "yuv440p": (1, 2, 8),
    "yuv420p10le": (2, 2, 10),
    "yuv422p10le": (2, 1, 10),
    "yuv444p12le": (1, 1, 12),
}


def test_every_matrix_range_depth_and_subsampling_gives_the_same_rgb():
    inputs, outputs = [], []
    for matrix, shares in SHARES.items():
        for levels in ("tv", "pc"):
            for layout, (across, down, depth) in LAYOUTS.items():
                y, u, v = planes_of(chart(), *shares, levels == "pc", depth)
                name = f"{matrix}-{levels}-{layout}"
                Path(name).write_bytes(
                    y.tobytes() + u[::down, ::across].tobytes() + v[::down, ::across].tobytes()
                )
                outputs += f"-map {len(inputs)} -c:v ffv1 -colorspace {matrix} -color_range {levels} {name}.mkv".split()
                inputs.append(
                    f"-f rawvideo -s {WIDTH}x{HEIGHT} -pix_fmt {layout} -color_range {levels} -i {name}"
                )
    ffmpeg(*" ".join(inputs).split(), *outputs)
    results = look("*.mkv", "-o", "-", "-o", "out/")
    assert len(results) == len(inputs)
    for result in results:
        assert_chart(seen(result), 3, result["source"])
    for name in ("bt709-tv-yuv420p", "bt2020nc-pc-yuv422p10le"):
        assert_chart(played(f"out/{name}.mp4")[0], 3, name)


def test_codecs_state_their_colours_in_their_own_ways():
    as_709 = (
        "-vf scale=out_color_matrix=bt709:out_range={0}:flags=accurate_rnd -colorspace bt709 -color_range {0}"
    )
    x265 = "-c:v libx265 -x265-params lossless=1:log-level=none:pools=none"
    names = encode(
        {
            "full.mp4": f"{LOSSLESS} {as_709.format('pc')}",
            "deep.ts": f"{LOSSLESS}10le {as_709.format('tv')}",
            "deep.hevc": f"{x265} -pix_fmt yuv422p10le {as_709.format('pc')}",
            "vp9.webm": f"-lossless 1 -pix_fmt yuv420p {as_709.format('tv')}",
            "vp8.webm": f"-c:v libvpx -qmin 0 -qmax 4 -crf 4 -pix_fmt yuv420p {as_709.format('tv')}",
            "prores.mov": "-c:v prores -vf scale=out_color_matrix=bt709,setparams=colorspace=bt709",
            "jpeg.avi": "-c:v mjpeg -q:v 1 -pix_fmt yuvj422p",
            "uyvy.avi": "-c:v rawvideo -pix_fmt uyvy422",
            "nv21.nut": "-c:v rawvideo -pix_fmt nv21",
            "rgb.mkv": "-c:v libx264rgb -qp 0",
            "deep-rgb.mkv": "-c:v ffv1 -pix_fmt gbrp10le",
            "full.y4m": "-pix_fmt yuvj420p",
        },
        [chart()] * 2,
    )
    results = look(*names)
    assert len(results) == 2 * len(names)
    for result in results:
        assert_chart(seen(result), 3, result["source"])


def test_colours_that_would_be_misread_are_refused():
    (name,) = encode({"clip.mp4": f"{LOSSLESS} -colorspace ycgco"}, [chart()])
    assert "ycgco" in error_of("run", "-m", colour_model(), name)


def test_untagged_hd_is_read_as_ffmpeg_writes_it():
    assert_chart(seen(look(*encode({"hd.mp4": LOSSLESS}, [chart(1280, 720)]))[0]), 3)


def test_grey_video_has_a_range_too():
    Path("grey").write_bytes(bytes([16, 126, 235, 235]) * 4)
    for levels, wanted in {"tv": [0, 128, 255], "pc": [16, 126, 235]}.items():
        ffmpeg(
            "-f",
            "rawvideo",
            "-s",
            "4x4",
            "-pix_fmt",
            "gray",
            "-color_range",
            levels,
            "-i",
            "grey",
            "-c:v",
            "ffv1",
            "-color_range",
            levels,
            "grey.mkv",
        )
        (result,) = run(
            save_model("g (float[1,1,4,4] x) => (float[1,1,4,4] y) { y = Identity(x) }"),
            "grey.mkv",
            "--task",
            "raw",
            "--std",
            1,
        )
        assert values_of(result)[0, 0, 0, :3] == pytest.approx(wanted, abs=0.1)


def with_spot(width, height):
    """A red patch from a quarter to a half of each side."""
    pixels = np.zeros((height, width, 3), np.uint8)
    pixels[height // 4 : height // 2, width // 4 : width // 2, 0] = 230
    return pixels


@pytest.mark.parametrize("kind", ["h264", "ts"])
def test_boxes_follow_changes_of_size_and_format(kind):
    parts = [
        (128, 64, "yuv420p"),
        (65, 129, "yuv444p"),
        (256, 128, "yuv420p10le"),
        (256, 128, "yuv422p10le"),
        (128, 64, "yuv420p"),
    ]
    with Path(f"joined.{kind}").open("wb") as joined:
        for width, height, layout in parts:
            encode({f"part.{kind}": f"-c:v libx264 -crf 5 -pix_fmt {layout}"}, [with_spot(width, height)] * 4)
            joined.write(Path(f"part.{kind}").read_bytes())
    results = run(spot_model(), f"joined.{kind}", "-o", "-", "-o", "out.mp4")
    assert [size_of(result) for result in results] == [part[:2] for part in parts for _ in range(4)]
    assert [result["time"] for result in results] == pytest.approx(np.arange(20) / 25, abs=0.001)
    for result in results:
        box = np.divide(result["detections"][0]["box"], size_of(result) * 2)
        assert box == pytest.approx([0.25, 0.25, 0.5, 0.5], abs=0.02)
    saved = played("out.mp4")
    assert saved.shape == (20, 64, 128, 3)
    assert saved[7, :, :44].max() < 20, "the upright part keeps its shape, between bars"
    assert saved[7, :, 48:80].max() > 150


def test_odd_tiny_and_very_wide_video():
    sizes = {(1, 1): (2, 2), (33, 17): (34, 18), (20000, 10): (16384, 8), (2, 301): (2, 302)}
    for width, height in sizes:
        encode(
            {f"{width}x{height}.mkv": "-c:v ffv1 -sws_flags full_chroma_inp -pix_fmt yuv420p"},
            [np.full((height, width, 3), (200, 100, 50), np.uint8)] * 2,
        )
    results = by_source(look("*.mkv", "-o", "-", "-o", "out/"))
    for (width, height), (saved_width, saved_height) in sizes.items():
        frames = results[f"{width}x{height}.mkv"]
        assert [size_of(frame) for frame in frames] == [(width, height)] * 2
        assert np.abs(seen(frames[1]) - (200, 100, 50)).max() <= 3
        saved = played(f"out/{width}x{height}.mp4")
        assert saved.shape == (2, saved_height, saved_width, 3)
        assert np.abs(saved[0].mean(axis=(0, 1)) - (200, 100, 50)).max() <= 5


def numbered(count):
    return [np.full((32, 32, 3), 20 + 8 * number, np.uint8) for number in range(count)]


def test_times_are_the_recordings_own_with_b_frames_and_a_varying_rate():
    varying = "-vf settb=1/1000,setpts=N*N*10+N*20 -vsync passthrough -enc_time_base 1/1000 -pix_fmt yuv420p"
    reordering = "-c:v libx264 -bf 3 -x264-params b-adapt=0:scenecut=0"
    outputs = {f"varying.{kind}": f"{varying} {reordering}" for kind in ("mp4", "mkv", "ts", "flv")}
    outputs |= {f"even.{kind}": f"{reordering} -pix_fmt yuv420p" for kind in ("avi", "h264")}
    outputs |= {
        "even.vob": "-bf 2 -q:v 1",
        "even.mpg": f"{reordering} -pix_fmt yuv420p",
        "even-late.ts": "-bf 2 -q:v 1 -output_ts_offset 95443",
    }
    results = by_source(look(*encode(outputs, numbered(12), rate=50), "-o", "-", "-o", "out/"))
    steps = np.arange(12)
    for name in outputs:
        times = (steps**2 + 2 * steps) / 100 if name.startswith("varying") else steps / 50
        assert [frame["time"] for frame in results[name]] == pytest.approx(times, abs=0.001), name
        assert [seen(frame).mean() for frame in results[name]] == pytest.approx(20 + 8 * steps, abs=3), name
    saved = [float(packet["pts_time"]) for packet in probe("out/varying.mp4", "packet=pts_time")["packets"]]
    assert saved == pytest.approx((steps**2 + 2 * steps) / 100, abs=0.001)


CONTAINERS = {
    "mp4": "-movflags faststart",
    "frag.mp4": "-g 5 -movflags frag_keyframe+empty_moov",
    "mkv": "",
    "live.mkv": "-live 1",
    "webm": "-deadline realtime",
    "ts": "",
    "h264.ts": "-c:v libx264",
    "m2ts": "",
    "avi": "",
    "flv": "",
    "wmv": "",
    "mxf": "",
    "ogv": "",
    "gif": "",
    "y4m": "",
    "mjpeg": "",
}


@pytest.mark.parametrize("count", [1, 2])
def test_the_shortest_clips(count):
    kinds = CONTAINERS | {"h264": "", "hevc": "-x265-params log-level=none:pools=none", "mpg": ""}
    names = encode(
        {
            f"clip.{kind}": options + " -pix_fmt yuv420p" * (kind not in ("gif", "mjpeg"))
            for kind, options in kinds.items()
        },
        [chart(), chart()[::-1]][:count],
    )
    results = by_source(run(colour_model(), *names, "-o", "-", "-o", "out/"))
    assert {name: [frame["time"] for frame in frames] for name, frames in results.items()} == {
        name: [0, 0.04][:count] for name in names
    }
    assert len(played(next(Path("out").glob("*.mp4")))) == count


def decodable(path):
    shown = subprocess.run(
        [
            "ffprobe",
            "-v",
            "quiet",
            "-select_streams",
            "v",
            "-show_entries",
            "frame=width",
            "-of",
            "csv",
            path,
        ],
        capture_output=True,
        check=False,
    )
    return shown.stdout.count(b"frame,")


def recordings():
    sources = [
        "-f",
        "lavfi",
        "-i",
        "testsrc2=size=96x64:duration=1.2",
        "-f",
        "lavfi",
        "-i",
        "sine=duration=1.5:sample_rate=48000",
    ]
    ffmpeg(
        *sources,
        *[
            word
            for kind, options in CONTAINERS.items()
            for word in (*options.split(), *["-ar", 44100] * (kind == "flv"), f"whole.{kind}")
        ],
    )
    return {kind: Path(f"whole.{kind}").read_bytes() for kind in CONTAINERS}


def test_a_truncated_recording_gives_its_frames_and_then_an_error():
    for kind, whole in recordings().items():
        for percent in (45, 71):
            Path(f"cut{percent}.{kind}").write_bytes(whole[: len(whole) * percent // 100 | 1])
    cut = sorted(path.name for path in Path().glob("cut*"))
    done = inferry("run", "-m", colour_model(), "whole.*", *cut, status=1)
    counts = {name: len(frames) for name, frames in by_source(lines_of(done.stdout)).items()}
    errors = errors_by_source(done.stderr)
    assert sorted(errors) == cut
    assert all("truncated" in error for error in errors.values()), errors
    assert {counts[f"whole.{kind}"] for kind in CONTAINERS} == {30}
    assert {name: counts.get(name, 0) for name in cut if "71" in name} == {
        name: decodable(name) for name in cut if "71" in name
    }
    for kind in ("y4m", "gif", "avi"):
        piped = inferry("run", "-m", "model.onnx", "-", input=Path(f"cut71.{kind}").read_bytes(), status=1)
        assert len(piped.stdout.splitlines()) == counts[f"cut71.{kind}"]


def test_an_mp4_that_ends_between_frames_or_before_its_index():
    encode({"first.mp4": "-movflags faststart -bf 0", "last.mp4": ""}, numbered(20))
    end = int(probe("first.mp4", "packet=pos")["packets"][12]["pos"])
    Path("first.mp4").write_bytes(Path("first.mp4").read_bytes()[:end])
    Path("last.mp4").write_bytes(Path("last.mp4").read_bytes().partition(b"moov")[0][:-10])
    done = inferry("run", "-m", colour_model(), "first.mp4", "last.mp4", status=1)
    errors = errors_by_source(done.stderr)
    assert "12 frames could be read" in errors["first.mp4"]
    assert "lacks the index" in errors["last.mp4"]


@pytest.mark.parametrize("threads", [1, 4])
def test_damage_in_the_middle_is_reported_and_passed(threads):
    names = [f"clip.{kind}" for kind in ("mp4", "mkv", "ts", "avi")]
    ffmpeg(
        "-f",
        "lavfi",
        "-i",
        "testsrc2=size=160x120:duration=2",
        *[word for name in names for word in ("-c:v", "libx264", "-g", 10, name)],
    )
    for name in names:
        data = bytearray(Path(name).read_bytes())
        data[len(data) // 2 : len(data) // 2 + 3000] = bytes(3000)
        Path(name).write_bytes(data)
    done = inferry("run", "-m", colour_model(), *names, "--threads", threads, status=1)
    assert sorted(errors_by_source(done.stderr)) == sorted(names)
    assert {name: len(frames) for name, frames in by_source(lines_of(done.stdout)).items()} == {
        name: decodable(name) for name in names
    }


def test_a_recording_that_starts_anywhere_is_not_damaged():
    codecs = {
        "h264": "-c:v libx264 -x264-params open-gop=1:b-adapt=0",
        "hevc": "-c:v libx265 -x265-params log-level=none:pools=none:b-adapt=0",
        "mpeg2": "-bf 2",
    }
    names = []
    for codec, options in codecs.items():
        ffmpeg("-f", "lavfi", "-i", "testsrc2=size=96x64:duration=2", *options.split(), "-g", 10, "whole.ts")
        whole = Path("whole.ts").read_bytes()
        Path(f"{codec}.ts").write_bytes(whole[len(whole) // 188 // 3 * 188 :])
        names += [
            f"{codec}.ts",
            *[
                ffmpeg("-ss", 0.5, "-i", "whole.ts", "-c", "copy", f"{codec}.{kind}")
                for kind in ("mp4", "mkv")
            ],
        ]
    results = by_source(run(colour_model(), *names))
    assert {name: len(frames) for name, frames in results.items()} == {
        name: decodable(name) for name in names
    }


def test_cover_art_is_not_the_video():
    encode({"clip.mp4": "-pix_fmt yuv420p"}, [chart()])
    ffmpeg(
        "-i",
        save("cover.jpg", chart(300, 200)),
        "-i",
        "clip.mp4",
        "-map",
        0,
        "-map",
        1,
        "-c",
        "copy",
        "-disposition:v:0",
        "attached_pic",
        "covered.mp4",
    )
    assert [size_of(result) for result in look("covered.mp4")] == [(WIDTH, HEIGHT)]
