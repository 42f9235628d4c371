"""Runs contenders in turn, and prints how they compare."""

import json
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from common import BUILD, ROOT

T = TypeVar("T")
Command = list[str | Path]

INFERRY = BUILD / "bin/inferry"
PEER: Command = [ROOT / ".deps/peers/bin/python", ROOT / "bench/peer.py"]
UNCOUNTED_FRAMES = 10


class NoFigureError(Exception):
    """A contender could not be prepared or run. That costs only the figures that need it."""


@dataclass
class Run:
    fps: float
    start: float
    megabytes: float
    runtime: str


def failure_of(command: Command, log: str) -> NoFigureError:
    words = " ".join(Path(word).name for word in command)
    return NoFigureError(f"`{words}` failed: {' '.join(log.strip().splitlines()[-2:])[-400:]}")


def output_of(command: Command, folder: Path | None = None) -> str:
    try:
        done = subprocess.run(command, capture_output=True, text=True, cwd=folder, timeout=900)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise failure_of(command, str(error)) from error
    if done.returncode != 0:
        raise failure_of(command, done.stderr or f"status {done.returncode}")
    return done.stdout


def watch(command: Command, frames: int) -> Run:
    """The rate is that between the tenth line and the last, so that it leaves out starting."""
    if not Path(command[0]).exists():
        raise failure_of(command, "it is not installed")
    began = time.perf_counter()
    with (
        tempfile.TemporaryFile("w+") as log,
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log, text=True) as process,
    ):
        assert process.stdout is not None
        lines = [(time.perf_counter(), line) for line in process.stdout if line.startswith("{")]
        usage = os.wait4(process.pid, 0)[2]
        if len(lines) != frames:
            log.seek(0)
            raise failure_of(command, f"{log.read()}\n{len(lines)} results for {frames} frames")
    fps = (frames - UNCOUNTED_FRAMES) / (lines[-1][0] - lines[UNCOUNTED_FRAMES - 1][0])
    return Run(fps, lines[0][0] - began, usage.ru_maxrss / 1024, json.loads(lines[-1][1]).get("runtime", ""))


@contextmanager
def tolerated(name: str) -> Iterator[None]:
    try:
        yield
    except NoFigureError as error:
        print(f"  {name}: {error}", flush=True)


def interleaved(rounds: int, ways: Mapping[str, Callable[[], T]]) -> dict[str, list[T]]:
    """One that fails is left out."""
    results: dict[str, list[T]] = {name: [] for name in ways}
    for _ in range(rounds):
        for name in list(results):
            so_far = results.pop(name)
            with tolerated(name):
                results[name] = [*so_far, ways[name]()]
    return results


def settle(command: Command) -> None:
    """Fills the cache for an `inferry run`: with the runtimes' times, and then with what their winner compiles."""
    for _ in range(2):
        output_of(["env", "INFERRY_TIMING=wait", *command, "--max-frames", "12"])


def race(rounds: int, frames: int, commands: Mapping[str, Callable[[], Command]]) -> dict[str, list[Run]]:
    """Prints and gives the runs of each command."""
    ready = {}
    for name, make in commands.items():
        with tolerated(name):
            command = make()
            if command[0] == INFERRY:
                settle(command)
            ready[name] = partial(watch, command, frames)
    runs = interleaved(rounds, ready)
    print(f"  {'':<34} {'frames a second':<22} {'first result, s':<16} peak MB")
    for name, each in runs.items():
        start, memory = (
            statistics.median(getattr(run, key) for run in each) for key in ("start", "megabytes")
        )
        runtimes = ", ".join(sorted({run.runtime for run in each}))
        print(
            f"  {name:<34} {spread([run.fps for run in each]):<22} {start:<16.2f} {memory:<8.0f} {runtimes}",
            flush=True,
        )
    return runs


def figures(runs: Mapping[str, list[Run]], key: str = "fps") -> dict[str, list[float]]:
    return {name: [getattr(run, key) for run in each] for name, each in runs.items()}


def spread(values: list[float]) -> str:
    return f"{statistics.median(values):.3g} ({min(values):.3g} to {max(values):.3g})"


def ratios(values: Mapping[str, list[float]], over: str, *under: str) -> list[float]:
    """For each round, over the greatest of `under`. Empty if one of them has no figures."""
    if not {over, *under} <= values.keys():
        return []
    return [mine / max(values[name][i] for name in under) for i, mine in enumerate(values[over])]


def print_ratio(title: str, values: list[float]) -> None:
    print(f"  {title}: {spread(values) if values else 'no figure'}", flush=True)


def ratio(title: str, over: list[float], under: list[float]) -> None:
    print_ratio(title, [a / b for a, b in zip(over, under, strict=True)])


def bench(*arguments: str | Path) -> Any:
    return json.loads(output_of([INFERRY, "bench", "-q", "--json", *arguments]))


def accuracy(data: Path, model: Path, *options: str) -> float:
    labelled: Command = ["--coco", data / "coco/instances.json", data / "coco/images"]
    report = json.loads(output_of([INFERRY, "eval", "-q", "--json", "-m", model, *labelled, *options]))
    return float(report["map50_95"])
