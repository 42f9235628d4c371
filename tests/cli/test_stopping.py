import os
import signal
import subprocess
import time
from pathlib import Path

import pytest

from helpers import INFERRY, colour_model, counters, frames_in, lines_of, run, save_model, video

# It takes a while for each picture.
SLOW = """g (float[1,3,700,700] x) => (float[1,3,1,1] y) {
    a = MatMul(x, x)  b = MatMul(a, x)  c = MatMul(b, x)  d = MatMul(c, x)  e = MatMul(d, x)  y = GlobalMaxPool(e) }"""


def start(*arguments, **options):
    return subprocess.Popen([INFERRY, "run", "-q", "-m", colour_model(), *map(str, arguments)], **options)


def wait_for_lines(count, path="out.jsonl"):
    deadline = time.monotonic() + 60
    while not Path(path).exists() or Path(path).read_text().count("\n") < count:
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_leaves_whole_lines_and_a_playable_video_though_a_source_stalls(number):
    os.mkfifo("stalled")
    silent = os.open("stalled", os.O_RDWR)
    with start(
        video(frames=2000), "stalled", "--live", "-o", "out.jsonl", "-o", "out.mp4", "--stats", "stats.json"
    ) as process:
        wait_for_lines(10)
        process.send_signal(number)
        assert process.wait() == 0
    os.close(silent)
    results = lines_of(Path("out.jsonl").read_text())
    assert frames_in("out.mp4") == len(results) == counters()[0]["processed"] < 2000


def test_a_file_that_was_cut_short_shows_in_the_status():
    with start(video(frames=20000, size="16x16"), stdout=subprocess.PIPE) as process:
        first = process.stdout.readline()
        process.send_signal(signal.SIGINT)
        results = lines_of((first + process.stdout.read()).decode())
        assert process.wait() == 128 + signal.SIGINT
    assert [result["frame"] for result in results] == list(range(len(results)))


@pytest.mark.parametrize(
    "signals", [[signal.SIGTERM], [signal.SIGINT, signal.SIGTERM]], ids=["by the alarm", "by a second signal"]
)
def test_a_blocked_sink_cannot_hold_up_the_stop(signals):
    with start(video(frames=5000, size="16x16"), stdout=subprocess.PIPE) as process:
        process.stdout.read(1)
        time.sleep(1)  # The pipe fills, for nobody reads it.
        for number in signals:
            process.send_signal(number)
            time.sleep(0.1)
        assert process.wait(timeout=30) == 128 + signal.SIGTERM


def test_a_killed_recording_plays_up_to_its_last_fragment():
    with start(video(frames=2000), "--live", "-o", "out.jsonl", "-o", "out.mp4") as process:
        wait_for_lines(70)
        process.kill()
    assert frames_in("out.mp4") >= 25


def test_a_slow_model_skips_live_frames_but_no_frame_of_a_file():
    model, clip = save_model(SLOW), video(frames=30, rate=1000)
    live = run(model, clip, "--task", "raw", "--live", "--stats", "stats.json")
    assert live[-1]["frame"] == 29
    assert counters()[0]["dropped"] == 30 - len(live) > 0
    assert len(run(model, clip, "--task", "raw")) == 30


def test_a_reader_that_leaves_ends_the_run_in_order():
    with start(
        video(frames=20000, size="16x16"),
        "-o",
        "-",
        "-o",
        "out.mp4",
        "--stats",
        "stats.json",
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
    ) as process:
        process.stdout.readline()
        process.stdout.close()
        assert (process.wait(), process.stderr.read()) == (128 + signal.SIGPIPE, b"")
    assert frames_in("out.mp4") >= counters()[0]["processed"] > 0
