"""Which of a maker's libraries is taken, and what `devices` says of one that cannot be."""

import json
import platform
import shutil
from pathlib import Path

import pytest

from helpers import BUILD, ROOT, RUNTIMES, call, colour_model, lines_of, picture

pytestmark = pytest.mark.skipif(len(RUNTIMES) < 2, reason="it needs both CPU runtimes")

MODULES = Path("copy/lib/inferry")


@pytest.fixture(autouse=True)
def _installation(_isolated, monkeypatch):
    """One that a test may change. It has no OpenVINO, like a wheel on arm64, and no module for a TensorRT."""
    monkeypatch.delenv("LD_LIBRARY_PATH", raising=False)
    Path("copy/bin").mkdir(parents=True)
    shutil.copy(BUILD / "bin/inferry", "copy/bin")
    left_out = shutil.ignore_patterns("openvino", "tensorrt", "cmake", "*.a")
    shutil.copytree(BUILD / "lib", "copy/lib", symlinks=True, ignore=left_out)


def library(path, source="", *flags):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    call("cc", "-shared", "-fPIC", "-o", path, "-x", "c", "-", "-x", "none", *flags, input=source.encode())
    return Path(path).resolve()


def library_for_newer_glibc(path):
    Path("future.map").write_text("GLIBC_2.999 { global: future; };")
    libc = library("future/libc.so", "void future() {}", "-Wl,-soname,libc.so.6,--version-script=future.map")
    return library(path, "void future(); void use() { future(); }", "-nostdlib", libc)


def status_of(name):
    done = call("copy/bin/inferry", "devices", "--json")
    assert not done.stderr
    return next(one for one in json.loads(done.stdout)["runtimes"] if one["name"] == name)


def assert_auto_runs_without_a_word():
    done = call("copy/bin/inferry", "run", "-m", colour_model(), picture())
    assert lines_of(done.stdout)[0]["runtime"] == "onnxruntime:cpu"
    for word in ("warning", "openvino", "tensorrt", "passed over", "api"):
        assert word not in done.stderr.lower()


def openvino_name():
    """The module's own path into the build's runtimes must not find it."""
    module = MODULES / "backends/openvino.so"
    name = next(word for word in call("readelf", "-d", module).stdout.split() if "[libopenvino.so" in word)[
        1:-1
    ]
    renamed = name.replace(".so.", ".so.0")[:-1]
    module.write_bytes(module.read_bytes().replace(f"\0{name}\0".encode(), f"\0{renamed}\0".encode()))
    return renamed


def test_without_openvino_the_extra_is_named():
    name = openvino_name()
    problem = status_of("openvino")["problem"]
    assert problem.startswith(f"{name} was not found; ")
    assert "pip install 'inferry[openvino]'" in problem
    assert_auto_runs_without_a_word()


def test_libraries_for_a_newer_glibc_are_a_line_in_devices(monkeypatch):
    openvino = library_for_newer_glibc(Path("wheel", openvino_name()))
    qnn = library_for_newer_glibc("wheel/libonnxruntime_providers_qnn.so")
    monkeypatch.setenv("INFERRY_LIBRARY_PATH", str(openvino.parent))
    monkeypatch.setenv("INFERRY_QNN_LIBRARY", str(qnn))
    for name, file in (("openvino", openvino), ("qnn", qnn)):
        assert status_of(name)["problem"].startswith(
            f"this system's glibc {platform.libc_ver()[1]} is too old for {file.name}, "
            "which asks for GLIBC_2.999; upgrade the system"
        )
    assert_auto_runs_without_a_word()


def onnxruntime_as(version, path):
    """The installation's library under another version. It leaves a file when it is loaded."""
    real = next(MODULES.glob("runtimes/onnxruntime/libonnxruntime.so*")).resolve()
    source = f"""#include <dlfcn.h>
        #include <stdio.h>
        struct Base {{ void* api; const char* (*version)(void); }};
        static const char* version(void) {{ return "{version}"; }}
        __attribute__((constructor)) static void loaded(void) {{ fclose(fopen("loaded", "w")); }}
        struct Base* OrtGetApiBase(void) {{
          static struct Base base;
          struct Base* (*get)(void) = dlsym(dlopen("{real}", RTLD_NOW), "OrtGetApiBase");
          base = (struct Base){{get()->api, version}};
          return &base;
        }}"""
    return library(path, source, "-ldl")


def test_the_users_onnxruntime_comes_before_the_installations(monkeypatch):
    onnxruntime_as("1.9.0", "old/libonnxruntime.so.1.9.0")
    onnxruntime_as("1.100.0", "own/libonnxruntime.so.1.100.0")
    monkeypatch.setenv("INFERRY_LIBRARY_PATH", "absent:old:own")
    assert status_of("onnxruntime")["version"] == "1.100.0"
    assert_auto_runs_without_a_word()


@pytest.mark.parametrize("name", ["libonnxruntime.so.1.23.2", "libonnxruntime.so"])
def test_one_that_is_too_old_or_damaged_is_passed_over(monkeypatch, name):
    bundled = status_of("onnxruntime")["version"]
    old = onnxruntime_as("1.23.2", Path("own", name))
    Path("own/libonnxruntime.so.1.99.0").write_text("cut off")
    monkeypatch.setenv("INFERRY_LIBRARY_PATH", "own")
    assert status_of("onnxruntime")["version"] == bundled
    assert_auto_runs_without_a_word()
    assert Path("loaded").exists() == (name == "libonnxruntime.so")

    monkeypatch.setenv("INFERRY_ONNXRUNTIME_LIBRARY", str(old))
    assert "its library is version 1.23.2" in status_of("onnxruntime")["problem"]


@pytest.fixture(scope="module")
def tensorrt_module(tmp_path_factory):
    """It tells the name under which it was loaded."""
    source = """#include <dlfcn.h>
        #include <stdexcept>
        #include "runtime/backend.h"
        using namespace inferry::runtime;
        static std::unique_ptr<Backend> create(const Host&) {
          Dl_info self;
          dladdr(reinterpret_cast<void*>(create), &self);
          throw std::runtime_error(self.dli_fname);
        }
        static const BackendTable table{create};
        INFERRY_PLUGIN("tensorrt", INFERRY_VERSION, {BackendTable::id, &table})"""
    version = call(BUILD / "bin/inferry", "--version").stdout.split()[-1]
    module = tmp_path_factory.mktemp("tensorrt") / "module.so"
    flags = [
        "-std=c++20",
        "-shared",
        "-fPIC",
        f'-DINFERRY_VERSION="{version}"',
        f"-I{ROOT}/src",
        f"-I{ROOT}/include",
    ]
    call("c++", *flags, "-o", module, "-x", "c++", "-", input=source.encode())
    return module


@pytest.mark.parametrize(
    ("served", "installed", "named", "said"),
    [
        ([10, 11], [10], None, "/backends/tensorrt/10.so"),
        ([10, 11], [11], None, "/backends/tensorrt/11.so"),
        ([10, 11], [8, 10, 11, 12], None, "/backends/tensorrt/11.so"),
        ([10, 11], [10, 11], 10, "/backends/tensorrt/10.so"),
        ([10], [10, 11], None, "/backends/tensorrt/10.so"),
        ([10, 11], [12], None, "has TensorRT 12, and this inferry was built for TensorRT 10 or 11; install"),
        ([10], [10, 11], 11, "has TensorRT 11, and this inferry was built for TensorRT 10; install"),
        (
            [10, 11],
            [8],
            None,
            "has TensorRT 8, and inferry needs 10.3 or later; upgrade it, on a Jetson Orin",
        ),
        ([10, 11], [8], 8, "has TensorRT 8, and inferry needs 10.3 or later"),
        ([], [10], None, "has TensorRT 10, and this inferry was built without NVIDIA's headers; install"),
        ([], [], None, "this inferry was built without TensorRT; on a machine with an NVIDIA GPU"),
        ([10, 11], [], None, "was not found; on a machine with an NVIDIA GPU, install TensorRT 10 or 11"),
    ],
)
def test_the_module_for_the_systems_tensorrt_is_taken(
    monkeypatch, tensorrt_module, served, installed, named, said
):
    if "libnvinfer" in call("/sbin/ldconfig", "-p").stdout:
        pytest.skip("this machine has a TensorRT of its own")
    (MODULES / "backends/tensorrt").mkdir()
    for major in served:
        shutil.copy(tensorrt_module, MODULES / f"backends/tensorrt/{major}.so")
    for major in installed:
        version = 8502 if major == 8 else major * 10000 + 300
        library(f"system/libnvinfer.so.{major}", f"int getInferLibVersion(void) {{ return {version}; }}")
    monkeypatch.setenv("LD_LIBRARY_PATH", str(Path("system").resolve()))
    if named:
        monkeypatch.setenv("INFERRY_TENSORRT_LIBRARY", f"libnvinfer.so.{named}")
    assert said in status_of("tensorrt")["problem"]
    assert_auto_runs_without_a_word()
