"""In a live run, a worker, sink or disk that fails harms nothing else."""

import fcntl
import json
import os
import signal
import subprocess
import time
from pathlib import Path

import pytest

from faults import FAULTY, fillable_disk
from helpers import INFERRY, counters, frames_in, lines_of, picture, video
from mjpeg import camera_fixture  # noqa: F401
from servers import free_port, site_fixture, spot_model, text_of, visits, wait_for  # noqa: F401

NAMES = ["a", "b", "c", "d"]


def four_cameras(camera):
    Path("site.toml").write_text(
        "".join(f'[[source]]\nname = "{name}"\nurl = "{camera.url}"\n' for name in NAMES)
    )
    return ["-m", spot_model(), "--config", "site.toml"]


def health(watcher):
    return json.loads(watcher.get("healthz")[1])


def goes_on(watcher, count, more=10):
    before = count()
    watcher.wait_for(lambda: count() >= before + more)


@pytest.mark.parametrize(
    "options",
    [["--worker-timeout", 4], pytest.param([], marks=pytest.mark.slow)],
    ids=["a short limit", "the default"],
)
def test_a_call_that_never_returns_costs_one_input_and_is_told_everywhere(site, camera, options):
    site.broker(port := free_port())
    messages = site.subscribe(port)
    outputs = ["-o", "-", "-o", f"mqtt://127.0.0.1:{port}", "--serve", 0]
    watcher = site.watch(*four_cameras(camera), *FAULTY, "--workers", 2, *outputs, *options)
    watcher.wait_for(lambda: health(watcher)["status"] == "ok")
    Path("hang_once").touch()
    stalled = watcher.wait_for(
        lambda: [s["source"] for s in health(watcher)["sources"] if s["state"] == "stalled"]
    )
    hung_at = time.time()
    watcher.wait_for(lambda: f"error: {stalled[0]}, frame" in watcher.log())
    replaced_at = time.time()
    seeing = {
        line["source"] for line in watcher.lines() if hung_at < line["clock"] < (hung_at + replaced_at) / 2
    }
    assert seeing == set(NAMES) - set(stalled)

    report = health(watcher)
    assert (report["status"], report["hung_workers"], watcher.metric("frames_hung_total")) == (
        "degraded",
        1,
        1,
    )
    assert "has not returned" in report["error"]
    watcher.wait_for(lambda: messages(f"inferry/{stalled[0]}/status")[-2:] == [b"offline", b"online"])
    assert (
        "has not returned"
        in json.loads(watcher.wait_for(lambda: messages(f"inferry/{stalled[0]}/errors"))[0])["error"]
    )
    goes_on(watcher, lambda: len(watcher.lines(stalled[0])))
    watcher.process.terminate()
    assert watcher.process.wait(timeout=60) == 1
    assert {source["source"]: source["failed"] for source in counters()} == {
        name: name in stalled for name in NAMES
    }


def test_workers_that_keep_hanging_end_the_run(site, camera):
    arguments = [
        *four_cameras(camera),
        *FAULTY,
        "--events",
        "--appear-after",
        0,
        "--gone-after",
        60,
        "-o",
        "-",
    ]
    watcher = site.watch(*arguments, "--worker-timeout", 1, "--threads", 1)
    watcher.wait_for(lambda: len(watcher.lines()) == 4)
    Path("hang_task").touch()
    assert watcher.process.wait(timeout=60) == 1
    assert "workers keep hanging (3 so far)" in watcher.log()
    assert sum(source["failed"] for source in counters()) == 3
    assert [line["event"] for line in watcher.lines()] == ["appeared"] * 4 + ["gone"] * 4


def test_a_release_that_never_returns_holds_up_only_its_source(site, camera):
    watcher = site.watch("-m", spot_model(), *FAULTY, camera.url, "faulty", "-o", "-")
    watcher.wait_for(lambda: watcher.lines("faulty"))
    Path("hang_release").touch()
    goes_on(watcher, lambda: len(watcher.lines(camera.url)), 50)
    watcher.stop()


@pytest.mark.parametrize("with_log", [False, True], ids=["alone", "with the log"])
def test_a_standard_output_that_nobody_reads_holds_up_no_other_sink(site, camera, with_log):
    reader, writer = os.pipe()
    fcntl.fcntl(writer, fcntl.F_SETPIPE_SZ, 4096)
    port = free_port()
    command = [INFERRY, "run", *four_cameras(camera), "-o", "-", "-o", "r.jsonl", "--stats", "stats.json"]
    process = site.start(
        "inferry.log", *command, "--serve", port, stdout=writer, **{"stderr": writer} if with_log else {}
    )
    os.close(writer)
    wait_for(lambda: text_of("r.jsonl").count("\n") > 800)  # Long enough for it to count as stuck.
    assert with_log or "standard output: it has taken nothing" in text_of("inferry.log")
    process.terminate()
    assert process.wait(timeout=60) == 0
    with os.fdopen(reader) as pipe:
        got = [line for line in pipe if line.startswith("{")]
    (sink,) = json.loads(Path("stats.json").read_text())["sinks"]
    assert (sink["sink"], sink["sent"]) == ("standard output", len(got))
    processed = sum(source["processed"] for source in counters())
    assert sink["sent"] + sink["missed"] == len(lines_of(text_of("r.jsonl"))) == processed


def test_a_reader_that_leaves_ends_a_live_run_too(site, camera):
    process = site.start("log", INFERRY, "run", "-q", "-m", spot_model(), camera.url, stdout=subprocess.PIPE)
    process.stdout.readline()
    process.stdout.close()
    assert (process.wait(timeout=60), text_of("log")) == (128 + signal.SIGPIPE, "")


def test_a_named_pipe_may_get_its_readers_late_and_lose_them(site, camera):
    os.mkfifo("pipe")
    watcher = site.watch("-m", spot_model(), camera.url, "-o", "pipe", "-o", "-")
    for _ in range(2):
        goes_on(watcher, lambda: len(watcher.lines()))
        with Path("pipe").open() as pipe:
            assert json.loads(pipe.readline())["source"] == camera.url
    watcher.stop()


@pytest.mark.parametrize("fault", ["hang_sink", "fail_sink"])
def test_a_plugins_sink_that_hangs_or_fails_is_counted_and_tried_again(site, camera, fault):
    watcher = site.watch(
        "-m", spot_model(), *FAULTY, camera.url, "-o", "faulty:own.txt", "-o", "-", "--serve", 0
    )
    watcher.wait_for(lambda: text_of("own.txt"))
    Path(fault).touch()
    watcher.wait_for(lambda: health(watcher)["status"] == "degraded")
    goes_on(watcher, lambda: len(watcher.lines()))
    assert watcher.metric("sink_up") == 0
    Path(fault).unlink()
    watcher.wait_for(lambda: health(watcher)["status"] == "ok")
    stats = watcher.stop()
    (sink,) = stats["sinks"]
    assert sink["sent"] == len(lines_of(text_of("own.txt")))
    assert sink["sent"] + sink["missed"] == stats["sources"][0]["processed"]
    assert (sink["missed"] > 0) == (fault == "fail_sink")  # What waited for it was not lost.
    assert watcher.log().count("inferry keeps trying") == 1


def test_a_disk_that_is_full_from_the_start_costs_only_its_own_pictures(site, monkeypatch):
    site.broker(port := free_port())
    messages = site.subscribe(port)
    url, model = site.camera(visits())[1], spot_model()
    (full := fillable_disk(monkeypatch, "disk")).touch()
    disk = Path("disk").resolve()
    outputs = [
        "-o",
        f"{disk}/pictures/",
        "-o",
        disk / "e.jsonl",
        "-o",
        disk / "v.mp4",
        "-o",
        f"mqtt://127.0.0.1:{port}/p",
    ]
    watcher = site.watch("-m", model, url, "--events", "--appear-after", 0.2, "--gone-after", 0.4, *outputs)

    def events():
        return [json.loads(payload) for topic, payload in messages() if topic.endswith("/events")]

    watcher.wait_for(lambda: len(events()) >= 2)
    assert not any("picture" in event for event in events())
    assert "free some space" in watcher.log()
    full.unlink()
    watcher.wait_for(
        lambda: "picture" in events()[-1] and (disk / "v.mp4").exists() and text_of(disk / "e.jsonl")
    )
    sinks = {Path(sink["sink"]).name: sink for sink in watcher.stop()["sinks"]}
    wait_for(lambda: lines_of(text_of(disk / "e.jsonl")) == events())
    assert all(Path(event["picture"]).is_file() for event in events() if "picture" in event)
    assert sinks["pictures"]["missed"] >= 2
    assert frames_in(disk / "v.mp4") == sinks["v.mp4"]["sent"]


def test_a_file_beside_a_camera_waits_for_a_hung_sink_and_loses_nothing(site, camera):
    Path("hang_sink").touch()
    clip = video(frames=100)
    watcher = site.watch(
        "-m", spot_model(), *FAULTY, camera.url, clip, picture(), "-o", "faulty:own.txt", "-o", "-"
    )
    goes_on(watcher, lambda: len(watcher.lines(camera.url)), 25)
    Path("hang_sink").unlink()
    watcher.wait_for(lambda: text_of("own.txt").count(clip) == 100)
    assert [line["frame"] for line in lines_of(text_of("own.txt")) if line["source"] == clip] == [*range(100)]
    watcher.stop()
