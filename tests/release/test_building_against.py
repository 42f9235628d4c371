"""Plugins and programs against the installed files, with g++ 10 and CMake 3.18, and with Debian 13's."""

import shutil

import pytest

from helpers import ROOT, lines_of
from scenes import still
from servers import spot_model

pytestmark = pytest.mark.slow


@pytest.fixture
def system(installed, name, package):
    shutil.copytree(ROOT / "examples", "examples")
    spot_model()
    still("still.jpg")
    return installed(name, package).having("compiler")


def assert_detects(system, program):
    label, score, _, corner, _, runtime = system.call(program, "spots.onnx", "still.jpg").stdout.split()
    assert (label, float(score), corner) == ("red", pytest.approx(0.9, abs=0.05), "256,384")
    assert runtime == "openvino:cpu"


def assert_writes_a_row(system, plugin):
    rows = system.call("inferry", "run", "-m", "spots.onnx", "still.jpg", "-p", plugin).stdout.splitlines()
    assert rows[1].startswith('"still.jpg","red",0,')
    assert rows[1].endswith(",256.0,384.0,512.0,640.0")


@pytest.mark.parametrize("package", ["tarball", "deb"])
@pytest.mark.parametrize("name", ["debian11", "debian13"])
def test_with_pkg_config(system, package):
    script = """cc -shared -fPIC examples/plugins/csv.c -o csv.so $(pkg-config --cflags inferry-plugin)
        c++ -std=c++20 examples/detect.cpp -o detect $(pkg-config --cflags --libs inferry) $RPATH"""
    outside_usr = {
        "PKG_CONFIG_PATH": f"{system.prefix}/lib/pkgconfig",
        "RPATH": f"-Wl,-rpath,{system.prefix}/lib",
    }
    system.call("sh", "-ec", script, **(outside_usr if package == "tarball" else {}))
    assert_writes_a_row(system, "./csv.so")
    assert_detects(system, "./detect")


@pytest.mark.parametrize(
    ("name", "package", "targets"), [("debian11", "tarball", "all"), ("debian13", "deb", "csv detect")]
)
def test_the_examples_with_cmake(system, targets):
    system.call("cmake", "-S", "examples", "-B", "build", f"-DCMAKE_PREFIX_PATH={system.prefix}")
    system.call("cmake", "--build", "build", "--parallel", 2, "--target", *targets.split())
    assert_writes_a_row(system, "build/csv.so")
    assert_detects(system, "build/detect")


@pytest.mark.parametrize(
    ("name", "package", "kind"),
    [
        *(("debian11", "deb", kind) for kind in ("source", "task", "op", "sink")),
        ("debian13", "tarball", "source"),
    ],
)
def test_a_new_plugin_builds_and_runs_as_it_says(system, kind):
    said = system.call("inferry", "new-plugin", "gate", "--kind", kind).stdout
    *build, use = said.replace("MODEL", "spots.onnx").replace("PICTURE", "still.jpg").splitlines()[1:]
    system.call("sh", "-ec", "\n".join(build))
    printed = system.call("sh", "-c", use).stdout
    if kind == "source":
        assert [result["frame"] for result in lines_of(printed)] == [0, 1, 2]
    else:
        assert {"task": '"largest_at"', "op": "openvino", "sink": " at 256,384"}[kind] in printed
