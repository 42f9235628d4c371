import re
import shutil
from pathlib import Path

import numpy as np
import pytest

from helpers import BUILD, ROOT, call, colour_model, fixed_model, lines_of, picture


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """An installation that has been moved since."""
    folder = tmp_path_factory.mktemp("package")
    call("cmake", "--install", BUILD, "--prefix", folder / "first")
    yield (folder / "first").rename(folder / "moved here")
    shutil.rmtree(folder)


def test_a_moved_installation_uses_only_its_own_files(prefix, monkeypatch):
    monkeypatch.setenv("LD_DEBUG", "files")
    for backend in prefix.glob("lib*/inferry/backends/*.so"):
        done = call(
            prefix / "bin/inferry", "run", "-m", colour_model(), picture(), "-r", backend.stem, "--strict"
        )
        assert lines_of(done.stdout)[0]["runtime"] == f"{backend.stem}:cpu"
        assert str(ROOT) not in done.stderr
    assert (prefix / "include/inferry/rknn_template/rknn_infer_api.h").is_file()


def test_the_examples_build_against_it_and_run(prefix):
    call("cmake", "-S", ROOT / "examples", "-B", "examples", "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={prefix}")
    call("cmake", "--build", "examples", "--target", "detect", "feed", "tensors", "csv")
    detector = fixed_model({"y": np.float32([[[16, 32, 48, 56, 0.5, 0]]])}, path="detector.onnx")
    assert call("examples/detect", detector, picture()).stdout.startswith("0 0.5 at 16,32\n")
    assert call("examples/tensors", colour_model(), "mean").stdout == "float32 [1,3], starting with 0.5\n"
    assert len(lines_of(call("examples/feed", "model.onnx").stdout)) == 5


def test_a_new_plugin_builds_and_runs_as_it_says(prefix, monkeypatch):
    monkeypatch.setenv("PATH", str(prefix / "bin"), prepend=":")
    monkeypatch.setenv("CMAKE_GENERATOR", "Ninja")
    said = call("inferry", "new-plugin", "my plugins/gate").stdout
    *build, use = [line.strip().replace("MODEL", colour_model()) for line in said.splitlines()[1:]]
    for line in build:
        call("sh", "-c", line)
    assert [result["frame"] for result in lines_of(call("sh", "-c", use).stdout)] == [0, 1, 2]
    assert "exists already" in call("inferry", "new-plugin", "my plugins/gate", status=1).stderr


def test_the_exported_symbols_are_the_promised_ones():
    listed = call(
        "nm",
        "--dynamic",
        "--defined-only",
        "--demangle",
        "--format=just-symbols",
        BUILD / "lib/libinferry.so",
    ).stdout
    names = {re.sub(r"\[abi:\w+\]|\(.*", "", line) for line in listed.splitlines()}
    assert sorted(names) == (Path(__file__).parent / "exported_symbols.txt").read_text().splitlines()
