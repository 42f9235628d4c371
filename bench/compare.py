"""Runs inferry and its peers in turn, several times, and prints medians, ranges, and whether each goal holds."""

import argparse
import os
import re
import tempfile
import time
from pathlib import Path

import details
import goals
from exports import FOLDER, Setting
from measuring import UNCOUNTED_FRAMES, tolerated

JOBS = [*goals.JOBS, *details.JOBS]
GROUPS = {
    "goals": list(goals.JOBS),
    "details": list(details.JOBS),
    **{start: [job for job in JOBS if job.startswith(f"{start}-")] for start in ("alone", "steps")},
}


def processor() -> str:
    name = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return f"{len(os.sched_getaffinity(0))} cores of {name[1] if name else os.uname().machine}"


def run(jobs: list[str], setting: Setting) -> None:
    print(f"On {processor()}. Figures are medians of {setting.rounds} rounds, with their range.")
    rows = []
    for job in jobs:
        print(f"\n{job}", flush=True)
        began = time.monotonic()
        with tolerated(job):
            if job in details.JOBS:
                details.JOBS[job](setting)
            for row in goals.JOBS[job](setting) if job in goals.JOBS else ():
                print(row, flush=True)
                rows.append(row)
        print(f"  It took {time.monotonic() - began:.0f} s.", flush=True)
    if rows:
        print("\nThe goals, for yolov8n unless another is named", *rows, sep="\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of models/, video/ and coco/")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--frames", type=int, default=150, help="of the 1080p video")
    parser.add_argument("--seconds", type=float, default=1, help="of each round of a model alone")
    parser.add_argument("--only", nargs="+", choices=[*GROUPS, *JOBS], default=JOBS)
    parser.add_argument("--prepare", action="store_true", help=f"only make the goals' exports, in {FOLDER}")
    arguments = parser.parse_args()
    if arguments.rounds < 1 or arguments.frames <= UNCOUNTED_FRAMES:
        parser.error(f"it takes at least one round, of over {UNCOUNTED_FRAMES} frames")
    setting = Setting(arguments.data.resolve(), arguments.rounds, arguments.frames, arguments.seconds)
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.environ.update(
            INFERRY_CACHE_DIR=folder,
            YOLO_CONFIG_DIR=folder,
            YOLO_OFFLINE="true",
            YOLO_AUTOINSTALL="false",
            ORT_DISABLE_TELEMETRY="1",
            CI="true",
        )
        if arguments.prepare:
            goals.prepare(setting)
        else:
            run([job for name in arguments.only for job in GROUPS.get(name, [name])], setting)


if __name__ == "__main__":
    main()
