"""With --fps, frames that nothing refers to are not decoded, and nothing else changes."""

import math
import os
from http.server import ThreadingHTTPServer
from pathlib import Path

import pytest

from helpers import counters, ffmpeg, preload, run, save_model
from servers import site_fixture  # noqa: F401
from test_recordings import Files

FRAMES = 90
H264 = ["-c:v", "libx264", "-x264-params", "b-adapt=0:bframes=3:keyint=30"]
H265 = ["-c:v", "libx265", "-x265-params"]
QUIET = "log-level=none:pools=none:b-adapt=0:keyint=30"


def clip(name, *options):
    source = ["-f", "lavfi", "-i", "testsrc2=size=128x96:rate=30", "-frames:v", FRAMES]
    return ffmpeg(*source, "-pix_fmt", "yuv420p", *options, name)


def joined():
    """Its timestamps start again in the middle."""
    Path("joined.ts").write_bytes(Path(clip("half.ts", *H264)).read_bytes() * 2)
    return "joined.ts"


# How each is made, and whether it has frames to spare.
CLIPS = {
    "H.264 in MP4": (lambda: clip("a.mp4", *H264), True),
    "H.264 in Matroska": (lambda: clip("a.mkv", *H264), True),
    "H.264 in slices": (lambda: clip("a.ts", *H264, "-slices", 3), True),
    "H.265": (lambda: clip("a.mp4", *H265, QUIET), True),
    "H.265 in temporal layers": (lambda: clip("a.ts", *H265, f"{QUIET}:temporal-layers=1"), True),
    "joined": (joined, True),
    "uneven": (lambda: clip("a.mp4", *H264, "-vf", "select='mod(n,7)*mod(n,11)'", "-vsync", "vfr"), True),
    "cut between key frames": (
        lambda: ffmpeg("-ss", 0.5, "-i", clip("a.mp4", *H264), "-c", "copy", "b.mp4"),
        True,
    ),
    "no B-frames": (lambda: clip("a.mp4", "-c:v", "libx264", "-bf", 0), False),
    "no timestamps": (lambda: clip("a.h264", *H264), False),
    "another codec": (lambda: clip("a.mp4", "-c:v", "mpeg4", "-bf", 2), False),
}


def observe(source, *options):
    """The results of a model that shows its picture, and how many packets were decoded."""
    model = save_model("g (float[1,3,12,16] x) => (float[1,3,12,16] y) { y = Identity(x) }")
    Path("packets").write_text("")
    environment = os.environ | {"LD_PRELOAD": preload("counted_packets")}
    options = ["--task", "raw", "--decoder", "software", "--stats", "stats.json", *options]
    return run(model, source, *options, env=environment), Path("packets").stat().st_size


def first_of_each(results, fps):
    samples = [math.floor((result["time"] + 1e-3) * fps) for result in results]
    return [result for i, result in enumerate(results) if i == 0 or samples[i] != samples[i - 1]]


@pytest.mark.parametrize("kind", CLIPS)
def test_the_same_frames_are_taken_and_counted(kind):
    make, has_spare_frames = CLIPS[kind]
    source = make()
    everything, packets = observe(source)
    assert packets >= len(everything) > 70
    for fps in (2, 13):
        taken, fewer = observe(source, "--fps", fps)
        assert taken == first_of_each(everything, fps)
        (counted,) = counters()
        assert (counted["read"], counted["sampled"]) == (len(everything), len(everything) - len(taken))
        assert fewer < (0.75 if fps == 2 else 0.95) * packets if has_spare_frames else fewer == packets


def test_a_recording_on_a_server_is_sampled_as_its_file_is(site):
    address = site.serve(ThreadingHTTPServer(("127.0.0.1", 0), Files))
    local, packets = observe(clip("a.mkv", *H264), "--fps", 2)
    remote, fewer = observe(f"http://{address}/ranges/a.mkv", "--fps", 2)
    assert [result | {"source": "a.mkv"} for result in remote] == local
    assert fewer == packets < FRAMES


def test_a_camera_keeps_its_frames_numbers(site):
    address = site.serve(ThreadingHTTPServer(("127.0.0.1", 0), Files))
    everything, _ = observe(clip("a.mkv", *H264))
    taken, packets = observe(f"http://{address}/ranges/a.mkv", "--live", "--fps", 2)
    assert len(taken) > 1
    assert all(result["outputs"] == everything[result["frame"]]["outputs"] for result in taken)
    assert packets < 0.75 * FRAMES
    assert counters()[0]["read"] == FRAMES
