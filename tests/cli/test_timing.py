"""`auto` has the CPU runtimes timed once, by another process, and later runs take the winner."""

import json
import os
import signal
import subprocess
import time
from pathlib import Path

import pytest

from helpers import INFERRY, error_of, inferry, lines_of
from rivals import install, laborious_identity, tensors


@pytest.fixture(autouse=True)
def _timing_is_awaited(_isolated, monkeypatch):
    monkeypatch.setenv("INFERRY_TIMING", "wait")


def runtimes_and_log(*arguments):
    done = inferry("run", "-v", "-m", laborious_identity(), *tensors(3)[0], *arguments)
    return {result["runtime"] for result in lines_of(done.stdout)}, done.stderr


def test_the_next_run_takes_the_fastest_that_answers_rightly(monkeypatch):
    install(monkeypatch, "liar", "quick")
    first, log = runtimes_and_log()
    assert (first, log.count("once for this machine")) == ({"onnxruntime:cpu"}, 1)

    second, log = runtimes_and_log()
    assert second == {"quick:cpu"}
    assert "once for this machine" not in log
    assert "as timed on this machine: onnxruntime:cpu in float32" in log
    assert "onnxruntime.so" not in log

    times = json.loads(inferry("inspect", "model.onnx", "--json").stdout)["runtime_times"]
    exact = {one["runtime"]: one for one in times if one["precision"] == "float32"}
    assert [name for name, one in exact.items() if one["wins"]] == ["quick:cpu"]
    assert "other answers" in exact["liar:cpu"]["problem"]
    assert exact["onnxruntime:cpu"]["ms"] > 0
    assert "<- the choice in float32" in inferry("inspect", "model.onnx").stdout
    assert runtimes_and_log("-r", "onnxruntime")[0] == {"onnxruntime:cpu"}

    log = inferry("run", "-m", "model.onnx", *tensors(40)[0]).stderr
    assert log.count("as fast in bfloat16 here; --precision auto") == 1
    assert "--precision" not in inferry("run", "-m", "model.onnx", "000.npy").stderr

    # Another set of runtimes is timed anew.
    Path("backends/liar.so").unlink()
    monkeypatch.setenv("INFERRY_TIMING", "background")
    assert runtimes_and_log()[0] == {"onnxruntime:cpu"}


def test_bench_measures_the_winner(monkeypatch):
    install(monkeypatch, "quick")
    monkeypatch.delenv("INFERRY_TIMING")
    arguments = ["-m", laborious_identity(), *tensors(2)[0], "--seconds", "0.01", "--json"]
    report = json.loads(inferry("bench", *arguments).stdout)
    assert (report["runtime"], report["precision"]) == ("quick:cpu", "float32")
    assert {one["runtime"] for one in report["runtime_times"] if one["wins"]} == {"quick:cpu"}


def test_a_runtime_that_crashes_harms_no_run_and_is_not_tried_again(monkeypatch):
    install(monkeypatch, "crasher")
    for timings in (1, 0):
        runtimes, log = runtimes_and_log()
        assert (runtimes, log.count("once for this machine")) == ({"onnxruntime:cpu"}, timings)
        assert "the timing ended by signal" in log


@pytest.mark.parametrize(
    ("variable", "value"),
    [
        ("INFERRY_CACHE_DIR", "/proc/nowhere"),
        ("INFERRY_CACHE_MB", "0"),
        ("INFERRY_TIMING", "off"),
        ("INFERRY_TIMING", "background"),
    ],
    ids=["no cache", "no room", "turned off", "a short run"],
)
def test_nothing_is_timed(monkeypatch, variable, value):
    monkeypatch.setenv(variable, value)
    assert "once for this machine" not in runtimes_and_log()[1]


def test_a_misspelt_mode_is_refused(monkeypatch):
    monkeypatch.setenv("INFERRY_TIMING", "never")
    error = error_of("run", "-m", laborious_identity(), *tensors(1)[0], status=2)
    assert "use background, wait or off" in error


def until(condition):
    deadline = time.monotonic() + 600
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def status_of(process):
    """Its state, its parent and so on; that of a zombie once it has gone."""
    try:
        return Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()
    except OSError:
        return ["Z", "0"]


def children_of(parent):
    return [int(one.name) for one in Path("/proc").glob("[0-9]*") if status_of(one.name)[1] == str(parent)]


def test_a_timing_that_never_ends_holds_up_no_result_and_ends_with_the_run(monkeypatch):
    install(monkeypatch, "hanger")
    monkeypatch.setenv("INFERRY_TIMING", "background")
    command = [INFERRY, "run", "-m", laborious_identity(), *tensors(1)[0] * 10_000, "--threads", "1"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as run:
        try:
            while not (children := children_of(run.pid)):
                assert run.stdout.readline()
            until(lambda: os.getpriority(os.PRIO_PROCESS, children[0]) == 19)
            assert all(run.stdout.readline() for _ in range(10))
            run.terminate()
            run.communicate(timeout=600)
            assert run.returncode in (0, 128 + signal.SIGTERM, -signal.SIGTERM)
        finally:
            run.kill()
    until(lambda: status_of(children[0])[0] == "Z")
