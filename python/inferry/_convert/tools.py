"""Runs the makers' programs."""

import re
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

from inferry._library import logger

COLOURS = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")


def run(command: Sequence[str], folder: Path, environment: Mapping[str, str]) -> tuple[int, list[str]]:
    """Gives the exit status and the lines that it printed, which -v shows as they come."""
    lines = []
    with subprocess.Popen(
        command,
        cwd=folder,
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
    ) as process:
        try:
            for printed in process.stdout or ():
                if line := COLOURS.sub("", printed).strip():
                    logger.debug("%s", line)
                    lines.append(line)
        except BaseException:
            process.kill()
            raise
    return process.returncode, lines


def last_words(status: int, lines: list[str]) -> str:
    return f"it was killed by signal {-status}" if status < 0 else lines[-1] if lines else f"status {status}"
