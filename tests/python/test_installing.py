"""Each way to install inferry, from a copy of the checkout that is moved away before the result is used."""

import itertools
import os
import re
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from helpers import ROOT, RUNTIMES, call, lines_of, photos, picture
from models import detector, python
from test_process import use_in_order
from test_specialisation import tiny_yolo

pytestmark = pytest.mark.slow

# With the flags of `make test`, in a folder as deep as its build/, these builds find their objects in ccache.
LIKE_THE_TESTS = ["-G", "Ninja", "-DINFERRY_WERROR=ON", "-DCMAKE_BUILD_TYPE=Release"]


@pytest.fixture(autouse=True)
def _clean_environment(monkeypatch, _children_import_the_package, tmp_path):
    monkeypatch.delenv("PYTHONPATH")
    monkeypatch.setenv("CXX", os.environ.get("CXX", "c++"))  # A wheel's build would call it g++.
    monkeypatch.setenv("SKBUILD_CMAKE_DEFINE", "INFERRY_WERROR=ON")
    monkeypatch.setenv("CMAKE_BUILD_PARALLEL_LEVEL", str(len(os.sched_getaffinity(0))))
    yield
    shutil.rmtree(tmp_path)  # Each test leaves some hundred megabytes.


def build(*command, **options):
    done = subprocess.run([str(word) for word in command], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout[-4000:] + done.stderr[-4000:]


@contextmanager
def checkout():
    copy = Path("checkout").absolute()
    for name in call(
        "git", "-C", ROOT, "ls-files", "-z", "--cached", "--others", "--exclude-standard"
    ).stdout.split("\0"):
        if (ROOT / name).is_file():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, copy / name)
    for words in ("init", "add .", "-c user.name=test -c user.email=test@localhost commit -m copy"):
        call("git", "-C", copy, *words.split())
    yield copy
    copy.rename("moved away")


def assert_runs_the_main_job(program):
    for runtime in RUNTIMES:
        arguments = [
            "run",
            "-m",
            detector(),
            picture(),
            "-r",
            runtime,
            "--strict",
            "-o",
            "-",
            "-o",
            "boxes.jpg",
        ]
        done = call(program, *arguments, env=os.environ | {"LD_DEBUG": "files"})
        assert lines_of(done.stdout)[0]["detections"][0]["label"] == "dog"
        assert str(ROOT / "build") not in done.stderr
        assert str(ROOT / ".deps" / runtime) not in done.stderr


def assert_serves_python(environment):
    assert_runs_the_main_job(f"{environment}/bin/inferry")
    program = "import inferry, sys; print(inferry.Model('detector.onnx', runtime=sys.argv[1]).predict('picture.png'))"
    for runtime in RUNTIMES:
        assert (
            f"on {runtime}:cpu: dog"
            in python(program, runtime, interpreter=f"{environment}/bin/python").stdout
        )
    assert Path(environment, "share/bash-completion/completions/inferry").is_file()


def test_a_wheel():
    with checkout() as source:
        build(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", "wheels", source)
    [wheel] = Path("wheels").iterdir()
    assert wheel.stat().st_size < 10e6  # It holds no runtime.
    call(sys.executable, "-m", "venv", "env")
    build("env/bin/pip", "install", f"{wheel}[convert]")
    assert_serves_python("env")
    call("env/bin/inferry", "convert", "-m", tiny_yolo(), "--to", "int8", "--calibrate", photos())
    Path("use.py").write_text(
        "import inferry\nreveal_type(inferry.Model('x').predict('y').detections[0].box.x1)"
    )
    assert (
        'float"'
        in call(sys.executable, "-m", "mypy", "--python-executable", "env/bin/python", "use.py").stdout
    )


def test_pip_from_git_beside_pytorch():
    peers = ROOT / ".deps/peers/bin/python"
    if not peers.exists():
        pytest.skip("PyTorch is absent; `scripts/setup.sh peers` installs it")
    call(peers, "-m", "venv", "env")
    where = "import sysconfig; print(sysconfig.get_path('purelib'))"
    own, theirs = (python(where, interpreter=each).stdout.strip() for each in ("env/bin/python", peers))
    Path(own, "peers.pth").write_text(theirs)  # The runtimes' wheels are then in another folder than inferry.
    with checkout() as source:
        build("env/bin/pip", "install", f"git+{source.as_uri()}")
    assert_serves_python("env")
    for first, second in itertools.permutations(["inferry", "torch"]):
        use_in_order([first, "onnxruntime", "cv2", "openvino", second], interpreter="env/bin/python")


def test_a_deb_and_a_tarball():
    with checkout() as source:
        (source / ".deps").symlink_to(ROOT / ".deps")
        build(
            "cmake",
            "-S",
            source,
            "-B",
            source / "build",
            *LIKE_THE_TESTS,
            "-DCMAKE_DISABLE_FIND_PACKAGE_nanobind=ON",
        )
        build("cmake", "--build", source / "build", "--target", "package")
        [deb], [tarball] = (
            [shutil.move(file, ".") for file in source.glob(f"build/packages/{name}")]
            for name in ("*.deb", "*.tar.gz")
        )

    call("tar", "-xf", tarball)
    assert_runs_the_main_job(tarball.removesuffix(".tar.gz") + "/bin/inferry")

    assert "libavcodec" in call("dpkg-deb", "--field", deb, "Depends").stdout
    assert "Inst inferry" in call("apt-get", "install", "--simulate", deb).stdout
    call("dpkg-deb", "--extract", deb, "root")
    assert_runs_the_main_job("root/usr/bin/inferry")
    assert Path("root/usr/share/zsh/vendor-completions/_inferry").is_file()


def test_the_deb_cross_builds_for_arm64():
    sysroot = ROOT / ".deps/arm64/sysroot"
    if not sysroot.is_dir():
        pytest.skip("the arm64 libraries are absent; `scripts/setup.sh arm64` installs them")
    with checkout() as source:
        (source / ".deps").symlink_to(ROOT / ".deps")
        folder = source / "build/arm64"
        build(
            "cmake",
            "-S",
            source,
            "-B",
            folder,
            *LIKE_THE_TESTS,
            "--toolchain",
            source / "cmake/aarch64.cmake",
        )
        build("cmake", "--build", folder)
        build("cpack", "-G", "DEB", cwd=folder)
        [deb] = [shutil.move(file, ".") for file in folder.glob("packages/*.deb")]

    fields = call("dpkg-deb", "--field", deb).stdout
    assert "Architecture: arm64" in fields
    assert "libavcodec" in fields
    call("dpkg-deb", "--extract", deb, "root")
    libraries = [
        sysroot / "lib/aarch64-linux-gnu",
        *(sysroot / "usr/lib/aarch64-linux-gnu" / part for part in ("", "blas", "lapack")),
    ]
    qemu = [
        "qemu-aarch64",
        "-cpu",
        "cortex-a72",
        "-L",
        sysroot,
        "-E",
        "LD_LIBRARY_PATH=" + ":".join(map(str, libraries)),
    ]
    done = call(*qemu, "root/usr/bin/inferry", "run", "-m", detector(), picture())
    assert lines_of(done.stdout)[0]["detections"][0]["label"] == "dog"


def test_the_tools_of_ubuntu_22_04_and_pinned_sources_for_what_it_lacks():
    old = ROOT / ".deps/old-tools"
    if not old.is_dir():
        pytest.skip("g++ 11 and CMake 3.22 are absent; `scripts/setup.sh packages` installs them")
    cmake = old / "cmake/data/bin/cmake"
    assert "version 3.22" in call(cmake, "--version").stdout
    with checkout() as source:
        (source / ".deps").symlink_to(ROOT / ".deps")
        settings = [
            "-DCMAKE_C_COMPILER=gcc-11",
            "-DCMAKE_CXX_COMPILER=g++-11",
            "-DINFERRY_PINNED=fmt;highway;json;onnx;toml",
            f"-DINFERRY_LIBRARIES={old}/libraries",  # They are kept for the next run.
            "-DCMAKE_DISABLE_FIND_PACKAGE_nanobind=ON",
        ]
        build(cmake, "-S", source, "-B", source / "build", "-G", "Ninja", *settings)
        build(cmake, "--build", source / "build")
        build(cmake, "--install", source / "build", "--prefix", "installed")
    assert_runs_the_main_job("installed/bin/inferry")
    needed = call("readelf", "--dynamic", "installed/lib/libinferry.so").stdout
    assert "libcurl" in needed
    assert not re.search(r"lib(fmt|hwy|onnx|protobuf|toml)", needed)
    assert Path("installed/share/doc/inferry/third-party/onnx/LICENSE").is_file()


def test_fetch_content():
    Path("app").mkdir()
    shutil.copy(ROOT / "examples/detect.cpp", "app")
    with checkout() as source:
        Path("app/CMakeLists.txt").write_text(f"""cmake_minimum_required(VERSION 3.22)
            project(app LANGUAGES CXX)
            include(FetchContent)
            FetchContent_Declare(inferry SOURCE_DIR [[{source}]])
            FetchContent_MakeAvailable(inferry)
            add_executable(detect detect.cpp)
            target_link_libraries(detect PRIVATE inferry::inferry)
            set_target_properties(detect PROPERTIES INSTALL_RPATH $ORIGIN/../${{CMAKE_INSTALL_LIBDIR}})
            install(TARGETS detect)""")
        build("cmake", "-S", "app", "-B", source / "build", *LIKE_THE_TESTS)
        build("cmake", "--build", source / "build", "--target", "detect")
        assert call(source / "build/detect", detector(), picture()).stdout.startswith("dog 0.9")
        build("cmake", "--build", source / "build")
        build("cmake", "--install", source / "build", "--prefix", "installed")
    assert call("installed/bin/detect", detector(), picture()).stdout.startswith("dog 0.9")
