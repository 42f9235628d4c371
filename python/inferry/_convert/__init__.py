"""`inferry convert`. The command reads the arguments, and hands them to `main` as JSON."""

import json
import logging
import os
import signal
import sys
import tempfile
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

from inferry._convert.request import Request
from inferry._errors import Error, UsageError
from inferry._library import LEVELS, logger

CONVERTERS = {"int8": "int8", "rknn": "rockchip", "dlc": "qualcomm"}


class _Console(logging.Handler):
    """Prints as the command does. The model is opened several times, and says the same each time."""

    def __init__(self) -> None:
        super().__init__()
        self.said: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        severity = {logging.ERROR: "error: ", logging.WARNING: "warning: "}.get(record.levelno, "")
        line = f"inferry: {severity}{record.getMessage()}"
        if line not in self.said:
            self.said.add(line)
            print(line, file=sys.stderr)


def _convert(given: dict[str, list[str]]) -> bool:
    request = Request.of(given)
    # The library has an ONNX Runtime of its own, but the quantizer is part of the Python package.
    for package in ["onnx", "onnxruntime"] if request.to == "int8" else ["onnx"]:
        if find_spec(package) is None:
            raise Error(
                f"convert needs the package {package}; "
                f"install it with: {sys.executable} -m pip install 'inferry[convert]'"
            )
    from inferry._convert.job import Job

    with tempfile.TemporaryDirectory(prefix="inferry-") as scratch:
        job = Job(request, Path(scratch))
        import_module(f"inferry._convert.{CONVERTERS[request.to]}").convert(job)
        return job.read_every_picture


def main(arguments: str) -> int:
    """Returns the exit status."""
    parsed = json.loads(arguments)
    logger.addHandler(_Console())
    logger.setLevel(LEVELS[parsed["log_level"]])
    logger.propagate = False
    for ending in (signal.SIGHUP, signal.SIGTERM):
        if signal.getsignal(ending) != signal.SIG_IGN:  # As under nohup.
            signal.signal(ending, lambda number, _: sys.exit(128 + number))  # So that it tidies up.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    given = {
        key: [os.fsdecode(value.encode("latin-1")) for value in values]
        for key, values in (parsed["given"] or {}).items()
    }
    try:
        return 0 if _convert(given) else 1
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except OSError as error:
        name = error.filename or "the temporary folder, which TMPDIR names"
        logger.error(
            "%s: %s; check the path, its permissions and the free space", name, error.strerror or error
        )
    except Error as error:
        logger.error("%s", error)
        return 2 if isinstance(error, UsageError) else 1
    return 1
