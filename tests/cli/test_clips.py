"""A video around each event."""

import json
import os
import signal
from pathlib import Path

import numpy as np
import pytest

from faults import fillable_disk, with_room_for
from helpers import call, error_of, ffmpeg, frames_in, inferry, lines_of, picture, preload, run
from mjpeg import camera_fixture  # noqa: F401
from servers import footage, free_port, site_fixture, spot_model, visits  # noqa: F401

RATE = 10
X264 = ["-c:v", "libx264", "-crf", 10, "-x264-params"]
BRIEF = [
    "--clips",
    "clips/",
    "--clip-before",
    1,
    "--clip-after",
    1,
    "--appear-after",
    0.2,
    "--gone-after",
    0.5,
]


def passing(*stays, seconds=12, path="plain.mp4", size=64):
    """Red is there during each stay. Faint blue tells each frame from the others."""

    def spots(frame):
        is_there = any(start <= frame / RATE < end for start, end in stays)
        return [(2, 0.1, frame % 16 / 22, frame // 16 % 16 / 22)] + [(0, 0.9, 0.5, 0.25)] * is_there

    raw = footage("raw.mp4", spots, seconds * RATE, size, RATE)
    return ffmpeg("-i", raw, *X264, "keyint=10:scenecut=0:bframes=0", path)


def shown(path):
    """The checksum of each frame. Any complaint of the decoder's fails."""
    done = call("ffmpeg", "-v", "error", "-i", path, "-vsync", "passthrough", "-f", "framemd5", "-")
    # But for this, which any video gives that starts with an open group of pictures.
    assert all("mmco: unref short" in line for line in done.stderr.splitlines())
    return [line.rpartition(" ")[2] for line in done.stdout.splitlines() if not line.startswith("#")]


def probed(path, entries):
    return json.loads(call("ffprobe", "-v", "error", "-show_entries", entries, "-of", "json", path).stdout)


def frame_times(path):
    return [float(frame["best_effort_timestamp_time"]) for frame in probed(path, "frame")["frames"]]


def span_in(source, clip):
    """The seconds of the source from and to which the clip has exactly its pixels."""
    whole, part = shown(source), shown(clip)
    starts = [first for first in range(len(whole)) if whole[first : first + len(part)] == part]
    assert len(starts) == 1
    return starts[0] / RATE, (starts[0] + len(part) - 1) / RATE


def pixels_of(path, size=64):
    ffmpeg("-i", path, "-vsync", "passthrough", "-f", "rawvideo", "-pix_fmt", "rgb24", "pixels.raw")
    return np.fromfile("pixels.raw", np.uint8).reshape(-1, size, size, 3)


def names_in(folder):
    return [file.name for file in Path(folder).iterdir()]


def clips_of(events):
    return list(dict.fromkeys(event["clip"] for event in events))


B_FRAMES = "keyint=10:scenecut=0:bframes=3:b-adapt=0"
ENCODINGS = {
    "plain.mp4": [],
    "pyramid.mp4": [*X264, B_FRAMES],
    "open.mkv": [*X264, B_FRAMES + ":open-gop=1"],
    "pyramid.ts": [*X264, B_FRAMES],
    "bare.h264": ["-c", "copy"],
    "open.mp4": ["-c:v", "libx265", "-x265-params", "log-level=none:pools=1:keyint=10:scenecut=0:crf=10"],
    "old.mp4": ["-c:v", "mpeg4", "-q:v", 2, "-g", 10, "-bf", 2],
}


@pytest.mark.parametrize("name", ENCODINGS)
def test_a_clip_is_the_sources_own_frames_around_its_events(name):
    passing((4.5, 6))
    if ENCODINGS[name]:
        ffmpeg("-i", "plain.mp4", *ENCODINGS[name], name)
    appeared, gone = run(spot_model(), name, *BRIEF)
    assert (appeared["event"], gone["event"]) == ("appeared", "gone")
    assert appeared["clip"] == gone["clip"] == f"clips/{Path(name).stem}-{appeared['frame']:06}.mp4"
    assert names_in("clips") == [Path(gone["clip"]).name]
    start, end = span_in(name, gone["clip"])
    assert 2.5 <= start <= 3.5
    assert gone["time"] + 0.89 <= end <= gone["time"] + 1.5
    assert np.diff(frame_times(gone["clip"])) == pytest.approx(1 / RATE, abs=2e-3)


def test_by_default_it_has_three_seconds_on_each_side_and_frames_that_the_model_skipped():
    _, gone = run(spot_model(), passing((5, 7), seconds=16), "--clips", "clips", "--fps", 2, "--events")
    assert span_in("plain.mp4", gone["clip"]) == pytest.approx((2, gone["time"] + 3), abs=0.11)


def test_only_events_that_overlap_share_a_clip_and_a_second_run_replaces_them():
    source = passing((0, 1), (3, 4), (10, 12))
    for _ in range(2):
        events = run(spot_model(), source, *BRIEF)
        first, second = clips_of(events)
        assert [event["clip"] for event in events] == [first] * 4 + [second] * 2
        assert len(names_in("clips")) == 2
    assert span_in(source, first) == pytest.approx((0, events[3]["time"] + 1), abs=0.11)
    assert span_in(source, second) == (9, 11.9)

    Path(first).write_text("mine")
    assert clips_of(run(spot_model(), source, *BRIEF))[0] == first.replace(".mp4", "-2.mp4")
    assert Path(first).read_text() == "mine"


def test_events_without_end_do_not_make_a_clip_without_end():
    source = footage("busy.mp4", lambda frame: [(0, 0.9, 0.5, 0.5)] * (frame % 8 < 4), 300, 64, rate=2)
    events = run(spot_model(), source, "--clips", "clips/", "--gone-after", 1)
    first, second = clips_of(events)
    assert 110 <= frames_in(first) / 2 <= 121
    assert frames_in(first) + frames_in(second) >= 300


def test_a_long_group_of_pictures_is_kept_from_its_key_frame():
    source = ffmpeg("-i", passing((9, 10)), *X264, "keyint=1000:scenecut=0", "long.mp4")
    assert span_in(source, run(spot_model(), source, *BRIEF)[0]["clip"])[0] == 0


def test_rotation_and_wide_pixels_are_kept():
    wide = ffmpeg("-i", passing((2, 3), seconds=5), "-vf", "setsar=2", *X264, B_FRAMES, "wide.mp4")
    source = ffmpeg("-i", wide, "-c", "copy", "-metadata:s:v", "rotate=90", "turned.mp4")
    if "side_data_list" not in probed(source, "stream")["streams"][0]:
        ffmpeg("-display_rotation", 90, "-i", wide, "-c", "copy", source)
    clip = run(spot_model(), source, *BRIEF)[0]["clip"]
    (track,) = probed(clip, "stream=sample_aspect_ratio:stream_side_data=rotation")["streams"]
    assert (track["sample_aspect_ratio"], track["side_data_list"][0]["rotation"]) == ("2:1", 90)
    assert span_in(source, clip)[0] == 1


def test_timestamps_that_start_again_leave_no_mark():
    halves = [
        ffmpeg("-i", passing(stay, seconds=4), *X264, B_FRAMES, f"{stay[0]}.ts") for stay in [(3, 4), (0, 1)]
    ]
    Path("joined.ts").write_bytes(b"".join(Path(half).read_bytes() for half in halves))
    (clip,) = clips_of(run(spot_model(), "joined.ts", *BRIEF))
    times = frame_times(clip)
    assert 4.3 <= times[-1] - times[0] <= 5.1
    assert np.diff(times) == pytest.approx(1 / RATE, abs=2e-3)


@pytest.mark.parametrize(
    ("name", "options"), [("jpeg.avi", ["-c:v", "mjpeg", "-q:v", 2]), ("unordered.h264", [*X264, B_FRAMES])]
)
def test_packets_that_do_not_suit_an_mp4_give_way_to_pictures(name, options):
    _, gone = run(spot_model(), ffmpeg("-i", passing((4.5, 6)), *options, name), *BRIEF)
    assert probed(gone["clip"], "stream=codec_name")["streams"][0]["codec_name"] in ("h264", "mpeg4")
    is_red = pixels_of(gone["clip"])[:, 24, 40, 0] > 200
    assert is_red.sum() == 15
    assert 10 <= is_red.argmax() <= 30
    assert is_red[::-1].argmax() == pytest.approx(16, abs=1)


def test_with_blur_no_frame_of_a_clip_is_bare():
    stripes = "geq=r='if(lt(mod(X,4),2),r(X,Y),r(X,Y)*0.75)':g='g(X,Y)':b='b(X,Y)'"
    source = ffmpeg(
        "-i",
        passing((2, 4), seconds=6),
        "-vf",
        f"format=gbrp,{stripes},format=yuv420p",
        *X264,
        B_FRAMES,
        "striped.mp4",
    )

    def stripes_in(clip):
        red = pixels_of(clip)[:, 20:28, 36:44, 0].astype(float)
        return np.abs(red[..., 2:] - red[..., :-2]).mean(axis=(1, 2))

    assert (stripes_in(run(spot_model(), source, *BRIEF)[0]["clip"]) > 30).sum() == 20
    blurred = stripes_in(run(spot_model(), source, *BRIEF, "--blur", "red")[0]["clip"])
    assert len(blurred) > 40
    assert blurred.max() < 20


def test_each_video_of_a_piped_list_has_clips_of_its_own_and_photos_have_none():
    names = passing((2, 3), seconds=3, path="a.mp4"), passing((0, 2), seconds=4, path="b.mp4")
    events = run(spot_model(), "-", *BRIEF, input="".join(f"{name}\n" for name in names).encode())
    assert [Path(event["clip"]).name[0] for event in events] == ["a", "a", "b", "b"]
    assert [(pixels_of(clip)[:, 24, 40, 0] > 200).sum() for clip in clips_of(events)] == [10, 20]

    events = run(spot_model(), picture(colour=(255, 0, 0)), "--clips", "none/", "--appear-after", 0)
    assert events
    assert not any("clip" in event for event in events)
    assert names_in("none") == []


def test_in_a_run_file_only_the_sources_with_events_get_clips():
    Path("site").mkdir()
    passing((1, 2), seconds=3, path="site/a.mp4")
    tables = '[[source]]\npath = "a.mp4"\nname = "told"\nevents = true\n[[source]]\npath = "a.mp4"\nname = "plain"\n'
    Path("site/run.toml").write_text(f'model = "../{spot_model()}"\nclips = "clips"\n{tables}')
    lines = lines_of(inferry("run", "--config", "site/run.toml").stdout)
    assert sum(line["source"] == "plain" and "event" not in line for line in lines) == 30
    assert [f"site/clips/{name}" for name in names_in("site/clips")] == clips_of(
        line for line in lines if "event" in line
    )


def test_wrong_requests_and_a_full_disk_say_what_to_do():
    command = "run", "-m", spot_model(), passing((1, 3), seconds=6)
    assert "it is no folder" in error_of(*command, "--clips", "plain.mp4", status=2)
    Path("off.toml").write_text("clips = false")
    assert "expected a folder" in error_of(*command, "--config", "off.toml", status=2)
    assert "it holds inputs" in error_of(*command, "--clips", ".", status=2)
    assert "0 to 600 seconds" in error_of(*command, "--clips", "clips/", "--clip-after", 601, status=2)
    inferry(*command, *BRIEF)
    (clip,) = Path("clips").iterdir()
    whole = shown(clip)
    assert "free some space" in error_of(
        *command, *BRIEF, preexec_fn=with_room_for(clip.stat().st_size * 2 // 3)
    )
    part = shown(clip)
    assert part
    assert part == whole[: len(part)] != whole


def test_a_cameras_clip_holds_its_packets_through_a_reconnect_and_a_kill(site):
    port = free_port()
    server, url = site.camera(visits(), port)
    watcher = site.watch(
        "-m", spot_model(), url, "--clips", "clips/", "--clip-after", 600, "--appear-after", 0
    )
    clip = watcher.wait_for(watcher.lines)[0]["clip"]

    def grows():
        size = watcher.wait_for(lambda: Path(clip).exists() and Path(clip).read_bytes().count(b"moof"))
        watcher.wait_for(lambda: Path(clip).read_bytes().count(b"moof") >= size + 2)

    grows()
    server.kill()
    server.wait()
    watcher.wait_for(lambda: "keeps trying" in watcher.log())
    site.camera("visits.mp4", port)
    grows()
    watcher.process.send_signal(signal.SIGSTOP)  # Between two writes.
    os.waitpid(watcher.process.pid, os.WUNTRACED)
    watcher.process.kill()
    watcher.process.wait()
    frames = shown(clip)
    assert len(frames) > 10
    assert set(frames) <= set(shown("visits.mp4"))
    assert max(np.diff(frame_times(clip))) >= 0.5


def flashing():
    return footage("flash.mp4", lambda frame: [(0, 0.9, 0.5, 0.25)] * (frame % 25 < 8), 5000, 32)


QUICK = [
    "--live",
    "--clips",
    "clips/",
    "--clip-before",
    0,
    "--clip-after",
    0,
    "--appear-after",
    0,
    "--gone-after",
    0.1,
]


def test_limits_delete_old_clips_and_nothing_else(site):
    Path("clips").mkdir()
    mine = ffmpeg("-i", flashing(), "-t", 5, "-c", "copy", "clips/mine.mp4")
    watcher = site.watch("-m", spot_model(), "flash.mp4", *QUICK, "--keep-size", "3kB")
    first = Path(watcher.wait_for(watcher.lines)[0]["clip"])
    watcher.wait_for(lambda: len(clips_of(watcher.lines())) >= 4 and not first.exists())
    watcher.stop()
    assert 0 < sum(file.stat().st_size for file in Path("clips").glob("flash-*.mp4")) <= 3072
    assert Path(mine).exists()


def test_a_full_disk_costs_a_live_run_only_the_clips_of_that_time(site, monkeypatch):
    arguments = "-m", spot_model(), flashing(), *QUICK
    Path("clips").mkdir()
    full = fillable_disk(monkeypatch, "clips")
    full.touch()
    watcher = site.watch(*arguments, "--clips", Path("clips").resolve())
    watcher.wait_for(lambda: "no space" in watcher.log() and len(watcher.lines()) >= 3)
    assert names_in("clips") == []
    full.unlink()
    watcher.wait_for(lambda: names_in("clips"))
    assert watcher.stop()["sinks"][0]["connection"]["failures"] > 0
    assert all(shown(clip) for clip in Path("clips").iterdir())


def test_a_disk_that_hangs_holds_up_no_event_and_gets_its_clips_later(site):
    Path("disk_hangs").touch()
    watcher = site.watch("-m", spot_model(), flashing(), *QUICK, LD_PRELOAD=preload("hanging_disk"))
    watcher.wait_for(lambda: len(clips_of(watcher.lines())) >= 3)
    clips = clips_of(watcher.lines())
    assert names_in("clips") == []
    Path("disk_hangs").unlink()
    watcher.wait_for(lambda: Path(clips[-1]).exists())
    watcher.stop()
    assert all((pixels_of(clip, 32)[:, 12, 20, 0] > 200).any() for clip in clips)


def test_a_motion_jpeg_camera_gets_encoded_clips_that_end_when_it_freezes(site, camera):
    watcher = site.watch(
        "-m",
        spot_model(),
        camera.url,
        "--clips",
        "clips/",
        "--clip-before",
        0.5,
        "--clip-after",
        0.5,
        "--gone-after",
        0.5,
    )
    watcher.wait_for(watcher.lines)
    camera.mode = "frozen"
    watcher.wait_for(lambda: len(watcher.lines()) >= 2)
    for clip in map(Path, clips_of(watcher.lines())):
        watcher.wait_for(lambda clip=clip: clip.exists() and b"mfra" in clip.read_bytes())  # Its last box.
        assert shown(clip)
    watcher.stop()


def test_events_of_lines_and_zones_have_clips_pictures_and_rows():
    source = footage("down.mp4", lambda frame: [(0, 0.9, 0.4, frame / 60)] * (frame < 45), 70, 64, RATE)
    places = "--line", "door=0,0.5,1,0.5", "--zone", "hall=0,0.6,1,0.85"
    events = run(spot_model(), source, *BRIEF, *places, "-o", "-", "-o", "pictures/", "-o", "events.csv")
    assert [event["event"] for event in events] == ["appeared", "crossed", "entered", "left", "gone"]
    assert all(frames_in(clip) > 20 for clip in clips_of(events))
    endings = "", "-crossed-door", "-entered-hall", "-left-hall"
    assert set(names_in("pictures")) == {f"down-red-1{ending}.jpg" for ending in endings}
    rows = [row.split(",")[-9:] for row in Path("events.csv").read_text().splitlines()[1:]]
    assert rows[1][:6] == ["crossed", "door", "in", "", "", ""]
    assert (rows[3][3], float(rows[3][4]), rows[3][5]) == ("hall", events[3]["dwell"], "0")
    assert [row[6:] for row in rows] == [[event["id"], event["picture"], event["clip"]] for event in events]


@pytest.mark.parametrize("is_listed", [False, True])
def test_a_crossing_that_is_told_late_is_in_its_clip(is_listed):
    """It reaches the line after six seconds and is lost there, which shows only later, or as its video ends."""

    def spots(frame):
        return [(0, 0.9, 0.4, min(max(frame - 50, 0) * 0.028, 0.28))] * (frame < 62)

    source = footage("door.mp4", spots, 70 if is_listed else 120, 64, RATE)
    flags = "--line", "door=0,0.5,1,0.5", "--clips", "clips/", "--clip-before", 1, "--clip-after", 1
    if is_listed:
        events = run(spot_model(), "-", *flags, input=f"{source}\n{passing()}\n".encode())
    else:
        events = run(spot_model(), source, *flags)
    _, crossed, gone = events
    assert (crossed["event"], crossed["clip"]) == ("crossed", gone["clip"])
    feet = {np.flatnonzero(frame[:, 32, 0] > 128).max(initial=0) for frame in pixels_of(crossed["clip"])}
    assert {15, 33} <= feet
