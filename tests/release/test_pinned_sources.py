"""Downloading a pinned source, from a server on loopback."""

import functools
import hashlib
import re
import shutil
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from helpers import ROOT, call

RIGHT = hashlib.sha256(b"the source").hexdigest()


@pytest.fixture
def mirror():
    Path("served").mkdir()
    Path("served/right.tar").write_bytes(b"the source")
    Path("served/changed.tar").write_bytes(b"something else")
    with ThreadingHTTPServer(
        ("127.0.0.1", 0), functools.partial(SimpleHTTPRequestHandler, directory="served")
    ) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def fetch(*places, status=0):
    shutil.copy(ROOT / "scripts/libraries/sources.sh", ".")
    Path("sources.txt").write_text("".join(f"thing {RIGHT} {place}\n" for place in places))
    return call("bash", "-euc", "source ./sources.sh; fetch_source thing", status=status)


def test_the_first_place_with_the_right_checksum_is_taken_and_kept(mirror):
    places = [f"{mirror}/{name}.tar" for name in ("gone", "changed", "right")]
    file = Path(fetch(*places).stdout.strip())
    assert file.read_bytes() == b"the source"
    assert list(file.parent.iterdir()) == [file]

    shutil.rmtree("served")
    assert fetch(*places).stdout.strip() == str(file)


def test_a_changed_archive_is_never_used(mirror):
    said = fetch(f"{mirror}/changed.tar", status=1)
    assert said.stdout == ""
    assert "changed.tar does not have its pinned checksum" in said.stderr
    assert list(Path(".deps/sources").iterdir()) == []


def test_each_recipe_has_a_source_that_needs_no_debian():
    recipes = re.findall(r"^build_(\w+)\(\)", (ROOT / "scripts/libraries/recipes.sh").read_text(), re.M)
    table = (ROOT / "scripts/libraries/sources.txt").read_text()
    assert "onnx" in recipes
    assert set(recipes) <= set(re.findall(r"^(\S+) +[0-9a-f]{64} https://", table, re.M))
