import os
import sys

import pytest

from cli.conftest import _isolated, data, demo_model
from helpers import BUILD

__all__ = ["_isolated", "data", "demo_model"]

if not list(BUILD.glob("python/inferry/_native*.so")):
    raise pytest.UsageError(
        "the Python package is not built; run `scripts/setup.sh python`, then cmake and the build"
    )


@pytest.fixture(autouse=True)
def _children_import_the_package(monkeypatch):
    monkeypatch.setenv(
        "PYTHONPATH", os.pathsep.join(path for path in sys.path if path.endswith("build/python"))
    )
