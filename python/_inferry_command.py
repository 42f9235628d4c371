"""Starts the `inferry` command that the package holds, with the runtimes of this Python's wheels.

It stands outside the package so that the command does not wait for NumPy to load.
"""

import os
import signal
import sys
from importlib.util import find_spec
from pathlib import Path


def _found(package: str, part: str) -> list[str]:
    """That part of an installed package, which is not imported."""
    try:
        spec = find_spec(package)
    except ValueError:  # Something has put a stand-in into sys.modules.
        return []
    paths = [Path(folder, part) for folder in (spec and spec.submodule_search_locations) or []]
    return [str(path) for path in paths if path.exists()]


def announce_runtimes() -> None:
    """Tells the library where the makers' wheels keep their runtimes. What the user has set comes first."""
    listed = os.environ.get("INFERRY_LIBRARY_PATH", "").split(":")
    folders = [*listed, *_found("onnxruntime", "capi"), *_found("openvino", "libs")]
    os.environ["INFERRY_LIBRARY_PATH"] = ":".join(dict.fromkeys(filter(None, folders)))
    for provider in _found("onnxruntime_qnn", "libonnxruntime_providers_qnn.so"):
        os.environ.setdefault("INFERRY_QNN_LIBRARY", provider)


def main() -> None:
    announce_runtimes()
    os.environ.setdefault("INFERRY_PYTHON", sys.executable)
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    os.execv(Path(__file__).parent / "inferry/bin/inferry", ["inferry", *sys.argv[1:]])
