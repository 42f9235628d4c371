"""Measures what the scheduler costs an item, and whether memory stays flat with many sources."""

import argparse
import json
import signal
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from common import BUILD, save_model

SOURCES = 32


def make_video(path: Path, seconds: int) -> Path:
    clip = path.with_name("clip.mp4")
    ffmpeg = ["ffmpeg", "-v", "error", "-y"]
    subprocess.run(
        [
            *ffmpeg,
            "-f",
            "lavfi",
            "-i",
            "testsrc2=size=640x360:rate=25",
            "-t",
            "10",
            "-pix_fmt",
            "yuv420p",
            clip,
        ],
        check=True,
    )
    subprocess.run([*ffmpeg, "-stream_loop", str(seconds // 10), "-i", clip, "-c", "copy", path], check=True)
    return path


def resident_megabytes(pid: int) -> float:
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith("VmRSS")) / 1024


def measure_memory(folder: Path, minutes: int) -> None:
    """Half of the sources are live and drop frames; the others are files, which wait for room."""
    save_model(
        folder / "pool.onnx", "g (float[1,3,320,320] x) => (float[1,3,1,1] y) { y = GlobalAveragePool(x) }"
    )
    make_video(folder / "long.mp4", 60 * minutes * 10)
    sources = (
        f'[[source]]\npath = "long.mp4"\nname = "{i}"\nlive = {json.dumps(i % 2 == 0)}\n'
        for i in range(SOURCES)
    )
    (folder / "run.toml").write_text(
        'model = "pool.onnx"\ntask = "raw"\nstats = "stats.json"\n' + "".join(sources)
    )

    command = [str(BUILD / "bin/inferry"), "run", "--quiet", "--config", str(folder / "run.toml")]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        by_minute = []
        for _ in range(minutes):
            samples = []
            for _ in range(60):
                time.sleep(1)
                samples.append(resident_megabytes(process.pid))
            by_minute.append(statistics.median(samples))
        process.send_signal(signal.SIGINT)

    counters = json.loads((folder / "stats.json").read_text())["sources"]
    processed, dropped = (sum(source[key] for source in counters) for key in ("processed", "dropped"))
    print(
        f"Resident memory with {SOURCES} sources, median of each minute, in MB: {' '.join(f'{size:.1f}' for size in by_minute)}"
    )
    print(
        f"  last over first: {by_minute[-1] / by_minute[0]:.3f}; {processed} frames processed and {dropped} dropped"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=int, default=10, help="of the memory run; 0 skips it")
    minutes: int = parser.parse_args().minutes
    with tempfile.TemporaryDirectory() as name:
        null = save_model(Path(name) / "null.onnx", "g (float[1,1] x) => (float[1,1] y) { y = Identity(x) }")
        subprocess.run([BUILD / "bench/overhead", null], check=True)
        if minutes > 0:
            measure_memory(Path(name), minutes)


if __name__ == "__main__":
    main()
