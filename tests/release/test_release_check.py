"""The check that fails a release, on small libraries with one fault each."""

import os
import sys
from pathlib import Path

import pytest

from helpers import ROOT, call

ENTRY = "int inferry_plugin_entry(void) { return 0; }"


def check(source=ENTRY, *options, name="lib/inferry/backends/x.so", machine=None, status=0):
    Path("tree", name).parent.mkdir(parents=True)
    Path("x.c").write_text(source)
    call("cc", "-shared", "-fPIC", "x.c", "-o", Path("tree", name), "-Wl,--no-as-needed", *options)
    script = ROOT / "scripts/release/check.py"
    return call(sys.executable, script, machine or os.uname().machine, "tree", status=status).stderr


def library(soname, folder="."):
    Path(folder).mkdir(parents=True, exist_ok=True)
    call("cc", "-shared", "-xc", "/dev/null", f"-Wl,-soname,{soname}", "-o", Path(folder, soname))
    return Path(folder, soname).absolute()


def test_a_module_may_need_what_comes_along():
    vendor = library("libvendor.so.1", "tree/lib/inferry/runtimes/x")
    assert check(ENTRY, vendor, "-lm", "-Wl,-rpath,$ORIGIN/../runtimes/x") == ""


@pytest.mark.parametrize("rpath", ["/opt/toolchain/lib", "$ORIGIN/../../../..", "$ORIGIN:"])
def test_a_stray_rpath(rpath):
    assert "x.so has the RPATH" in check(ENTRY, f"-Wl,-rpath,{rpath}", status=1)


@pytest.mark.parametrize("soname", ["libz.so.1", "libavcodec.so.61"])
def test_a_library_that_is_not_on_the_list(soname):
    assert f"x.so needs {soname}" in check(ENTRY, library(soname), status=1)


def test_only_its_own_module_may_need_the_systems_ffmpeg():
    assert check(ENTRY, library("libavcodec.so.61"), name="lib/inferry/codecs/ffmpeg-7.so") == ""


def test_a_newer_symbol_version():
    source = "int close_range(unsigned, unsigned, int); int inferry_x(void) { return close_range(9, 9, 0); }"
    assert "x.so needs GLIBC_2.34" in check(source, status=1)


def test_a_symbol_of_what_is_linked_in():
    assert "such as curl_easy_init" in check(ENTRY + "void curl_easy_init(void) {}", status=1)


def test_the_other_architecture():
    other = "aarch64" if os.uname().machine == "x86_64" else "x86_64"
    assert f"x.so is not for {other}" in check(machine=other, status=1)
