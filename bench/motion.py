"""Measures how many cameras one core can watch, with and without --motion, on quiet and on busy footage.

That is the footage's length over the processor time that it takes, with its decoding and without the start.
"""

import argparse
import json
import subprocess
import tempfile
from pathlib import Path

from common import BUILD
from scale import children_seconds

SCENE = "size=1920x1080:rate=25"
NOISE = "noise=alls=6:allf=t"
FOOTAGE = {"quiet": f"smptehdbars={SCENE},{NOISE}", "busy": f"testsrc2={SCENE},{NOISE}"}


def generated(path: Path, seconds: float) -> Path:
    source = ["-f", "lavfi", "-i", FOOTAGE[path.stem], "-t", str(seconds), "-pix_fmt", "yuv420p"]
    encoder = ["-c:v", "libx264", "-preset", "veryfast", "-b:v", "4M", "-bf", "0", "-g", "50"]
    subprocess.run(["ffmpeg", "-v", "error", *source, *encoder, path], check=True)
    return path


def timed(model: Path, clip: Path, flags: list[str]) -> tuple[float, list[dict[str, float]]]:
    command = [str(BUILD / "bin/inferry"), "run", "--quiet", "--threads", "1", "-m", str(model), str(clip)]
    before = children_seconds()
    lines = subprocess.run([*command, *flags], check=True, stdout=subprocess.PIPE).stdout.splitlines()
    return children_seconds() - before, [json.loads(line) for line in lines]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("clips", type=Path, nargs="*", help="by default, generated ones of 1080p")
    parser.add_argument("--seconds", type=float, default=20, help="of each generated clip")
    options = parser.parse_args()
    print("| Footage | Still frames | Cameras a core | With `--motion` |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        clips = options.clips or [generated(Path(folder, f"{name}.mp4"), options.seconds) for name in FOOTAGE]
        for clip in clips:
            # The first run fills the cache.
            start = min(timed(options.model, clip, ["--max-frames", "1"])[0] for _ in range(2))
            plain, _ = timed(options.model, clip, [])
            gated, results = timed(options.model, clip, ["--motion"])
            length = results[-1]["time"] - results[0]["time"]
            still = sum("still" in result for result in results) / len(results)
            cameras = [f"{length / max(seconds - start, 1e-3):.2f}" for seconds in (plain, gated)]
            print(f"| {clip.stem} | {still:.0%} | {' | '.join(cameras)} |")


if __name__ == "__main__":
    main()
