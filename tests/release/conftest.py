import functools
import shutil

import pytest

from cli.conftest import _isolated
from servers import site_fixture
from systems import System

__all__ = ["_isolated", "site_fixture"]


@pytest.fixture(scope="session")
def installed(tmp_path_factory):
    """Gives a system that has the "tarball", "deb" or "wheel". Each is installed once, and no test can change it."""
    folder = tmp_path_factory.mktemp("installed")

    @functools.cache
    def install(name, package):
        return getattr(System(name), f"with_{package}")(folder / f"{name}-{package}")

    yield install
    shutil.rmtree(folder)
