"""Which FFmpeg is loaded, and when; and what happens where it is absent or lacks a part."""

import json
import os
import re
import shutil
import socket
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from helpers import (
    BUILD,
    call,
    colour_model,
    error_of,
    ffmpeg,
    frames_in,
    inferry,
    lines_of,
    picture,
    preload,
    video,
)
from servers import site_fixture  # noqa: F401


def devices(program=BUILD / "bin/inferry"):
    return json.loads(call(program, "devices", "--json").stdout)


def library(path, source, *flags):
    call("cc", "-shared", "-fPIC", "-xc", "-", "-xnone", "-o", path, *flags, input=source.encode())
    return str(Path(path).resolve())


@pytest.fixture
def bare():
    """The program of an installation whose folder of codecs, `codecs`, is empty."""
    Path("own/lib/inferry").mkdir(parents=True)
    Path("own/bin").mkdir()
    for file in (BUILD / "lib").glob("libinferry.so*"):
        shutil.copy(file, "own/lib", follow_symlinks=False)
    Path("codecs").mkdir()
    for part in (BUILD / "lib/inferry").iterdir():
        Path("own/lib/inferry", part.name).symlink_to(
            Path.cwd() / "codecs" if part.name == "codecs" else part
        )
    return Path(shutil.copy(BUILD / "bin/inferry", "own/bin")).resolve()


def test_a_run_on_jpeg_files_loads_no_ffmpeg():
    def loaded(source):
        arguments = ["run", "-m", colour_model(), source, "-o", "seen.jpg", "-o", "seen.jsonl"]
        log = inferry(*arguments, env={**os.environ, "LD_DEBUG": "files"}).stderr
        return set(re.findall(r"file=\S*?(lib(?:av|sw)[a-z]+)\S*\.so", log))

    assert loaded(picture("photo.jpg")) == set()
    assert Image.open("seen.jpg").size == (64, 64)
    assert loaded(picture()) == {"libavcodec", "libavformat", "libavutil", "libswresample", "libswscale"}


def test_devices_says_which_ffmpeg_is_used():
    found = devices()["ffmpeg"]
    assert (found["usable"], found["problem"], found["passed_over"]) == (True, "", [])
    assert list(Path(found["folder"]).glob("libavformat*.so.*"))
    if found["origin"] == "system":
        assert call("ffmpeg", "-version").stdout.startswith(f"ffmpeg version {found['version']} ")
    assert re.search(
        rf"{found['origin']} +yes +FFmpeg {re.escape(found['version'])}", inferry("devices").stdout
    )
    usable = {feature["name"] for feature in found["features"] if feature["usable"]}
    assert usable >= {"rtsp-input", "hls-input", "v4l2-input", "png-output", "mp4-output", "rtsp-output"}


def test_without_a_module_jpeg_works_and_the_rest_gives_one_error(bare, site):
    run, photo = [bare, "run", "-m", colour_model()], picture("photo.jpg")
    assert lines_of(call(*run, photo, "-o", "seen.jpg", "-o", "-").stdout)[0]["classes"][0]["class"] == 0
    server = site.enter_context(socket.create_server(("127.0.0.1", 0)))
    address = f"rtsp://127.0.0.1:{server.getsockname()[1]}/live"
    for arguments in (
        [picture()],
        [video()],
        [address],
        *([photo, "-o", to] for to in ("x.png", "x.mp4", address)),
    ):
        errors = [
            line for line in call(*run, *arguments, status=1).stderr.splitlines() if ": error: " in line
        ]
        assert len(errors) == 1
        assert re.search(f"{arguments[-1]}: only JPEG files .* install inferry again", errors[0])
    assert not list(Path().glob("x.*"))
    found = devices(bare)
    assert not found["ffmpeg"]["usable"]
    assert "only JPEG files" in found["ffmpeg"]["problem"]
    assert [decoder["name"] for decoder in found["decoders"]] == ["jpeg"]


def test_the_newest_ffmpeg_that_loads_whole_is_used(bare, monkeypatch):
    for major, lacking in (29, "libavcodec.so.83"), (28, "libswscale.so.82"):
        gone = library("gone.so", "void f(void) {}", f"-Wl,-soname,{lacking}")
        library(f"codecs/ffmpeg-{major}.so", "void f(void); void g(void) { f(); }", gone)
    library("codecs/ffmpeg-27.so", "void av_newer(void); void g(void) { av_newer(); }")
    run = [bare, "run", "-m", colour_model(), video()]
    assert re.search("has no FFmpeg 29.*apt install ffmpeg", call(*run, status=1).stderr)

    shutil.copytree(BUILD / "lib/inferry/codecs", "codecs", dirs_exist_ok=True)
    Path("runtimes").symlink_to(BUILD / "lib/inferry/runtimes")
    assert len(lines_of(call(*run).stdout)) == 20
    first, second = devices(bare)["ffmpeg"]["passed_over"]
    assert re.match("FFmpeg 28: .*libswscale.so.82", first)
    assert re.match("FFmpeg 27: .*av_newer", second)

    monkeypatch.setenv("INFERRY_FFMPEG", "29")
    assert re.search("has no FFmpeg 29.*unset INFERRY_FFMPEG", call(*run, status=1).stderr)


def test_the_variable_names_a_module(monkeypatch):
    for module in (BUILD / "lib/inferry/codecs").iterdir():
        name = module.stem.removeprefix("ffmpeg-")
        monkeypatch.setenv("INFERRY_FFMPEG", name)
        log = inferry("run", "-v", "-m", colour_model(), picture()).stderr
        assert re.findall(r"loaded ffmpeg .*/(\S+)", log) == [module.name]
    monkeypatch.setenv("INFERRY_FFMPEG", "newest")
    assert re.search(
        f'"newest".* only: .*{name}', error_of("run", "-m", colour_model(), "v4l2:webcam", status=2)
    )


def test_an_ffmpeg_of_another_major_that_the_program_holds_is_not_called(monkeypatch):
    photo = picture()
    monkeypatch.setenv("LD_PRELOAD", library("old.so", "unsigned avutil_version(void) { return 55 << 16; }"))
    assert "already holds libavutil 55" in error_of("run", "-m", colour_model(), photo)


def test_without_an_h264_encoder_video_is_mpeg4_with_one_warning(monkeypatch):
    model, clip = colour_model(), video(size="320x240")
    inferry("run", "-m", model, clip, "-o", "best.mp4")
    with monkeypatch.context() as without:
        without.setenv("LD_PRELOAD", preload("fake_codecs"))
        log = inferry("run", "-m", model, clip, shutil.copy(clip, "other.mp4"), "-o", "seen/").stderr
        inferry("run", "-m", model, picture(size=(16380, 16)), "-o", "wide.mp4")
        (lack,) = [each for each in devices()["ffmpeg"]["features"] if not each["usable"]]
    assert lack["name"] == "h264-output"
    assert log.count(f"warning: {lack['problem']}") == 1
    assert "Video: mpeg4" in call("ffprobe", "seen/clip.mp4").stderr
    assert " 8190x8" in call("ffprobe", "wide.mp4").stderr
    assert frames_in("seen/clip.mp4") == frames_in("seen/other.mp4") == 20
    best, poor = (
        np.fromfile(ffmpeg("-i", name, "grey.yuv"), np.uint8) for name in ("best.mp4", "seen/clip.mp4")
    )
    assert np.abs(best.astype(int) - poor).mean() < 3
