"""What the packages weigh, and which libraries they load."""

import json
import re
from pathlib import Path

import pytest

from helpers import call
from scenes import still
from servers import spot_model
from systems import NAMES, RELEASE, VERSION, released

pytestmark = pytest.mark.slow

# Each system's FFmpeg, and the major of its libavcodec.
FFMPEG = {
    "debian11": ("4.3", 58),
    "debian12": ("5.1", 59),
    "debian13": ("7.1", 61),
    "debian11-arm64": ("4.3", 58),
}


def of_ffmpeg(libraries):
    return {path for path in libraries if Path(path).name.startswith(("libav", "libsw", "ffmpeg-"))}


def ffmpeg_of(system):
    """What `devices` says of it, and the names of the module and the libraries that it really loads."""
    said, libraries = system.traced("inferry", "devices", "--json")
    return json.loads(said)["ffmpeg"], {Path(path).name for path in of_ffmpeg(libraries)}


def test_the_checksums_are_right_and_cover_every_file():
    checked = call("sha256sum", "--check", "--strict", released("SHA256SUMS"), cwd=RELEASE).stdout
    files = [file.name for file in RELEASE.iterdir() if file.name != "SHA256SUMS"]
    assert sorted(checked.splitlines()) == sorted(f"{name}: OK" for name in files)
    assert [len(list(RELEASE.glob(f"inferry*.{kind}"))) for kind in ("tar.gz", "deb", "whl")] == [2, 2, 6]


@pytest.mark.parametrize("machine", ["x86_64", "aarch64"])
def test_the_tarball_is_small_with_both_runtimes(machine):
    tarball = released(f"inferry-{VERSION}-linux-{machine}.tar.gz")
    assert tarball.stat().st_size <= 90e6
    names = call("tar", "-tf", tarball).stdout
    assert "/libonnxruntime.so" in names
    assert "/libopenvino.so" in names


@pytest.mark.parametrize("machine", ["x86_64", "aarch64"])
def test_the_tarball_has_every_ffmpeg_module_and_the_licences(machine):
    names = call("tar", "-tf", released(f"inferry-{VERSION}-linux-{machine}.tar.gz")).stdout
    assert re.findall(r"/codecs/ffmpeg-(\w+)\.so", "".join(sorted(names.split()))) == [*"456789", "bundled"]
    licensed = set(re.findall(r"/third-party/(\w+)/\w", names))
    assert {"curl", "dejavu", "ffmpeg", "microhttpd", "openssl", "protobuf"} <= licensed
    assert ("tensorrt" in licensed) == ("/backends/tensorrt/" in names)
    assert "/runtimes/onnxruntime/LICENSE" in names
    assert "/runtimes/openvino/LICENSE" in names


@pytest.mark.parametrize("name", NAMES)
def test_the_version_takes_few_libraries(installed, name):
    said, libraries = installed(name, "tarball").traced("inferry", "--version")
    assert VERSION in said
    assert any("/libinferry.so" in path for path in libraries)
    assert len(libraries) <= 12, libraries


def test_a_run_on_jpeg_files_loads_no_ffmpeg(installed):
    system = installed("debian12", "tarball").having("ffmpeg")
    run = ["inferry", "run", "-m", spot_model(), "-o", "boxes.jpg"]
    assert of_ffmpeg(system.traced(*run, still("still.jpg"))[1]) == set()
    assert of_ffmpeg(system.traced(*run, still("still.png"))[1])


@pytest.mark.parametrize("name", NAMES)
def test_the_bundled_ffmpeg_serves_a_system_that_has_none(installed, name):
    system = installed(name, "tarball")
    status, loaded = ffmpeg_of(system)
    assert (status["usable"], status["origin"]) == (True, "bundled"), status
    assert status["folder"].startswith(system.prefix)
    assert [feature["name"] for feature in status["features"] if not feature["usable"]] == ["h264-output"]
    assert {name for name in loaded if "-inferry.so" not in name} == {"ffmpeg-bundled.so"}


@pytest.mark.parametrize("name", NAMES)
def test_the_systems_ffmpeg_comes_first(installed, name):
    version, avcodec = FFMPEG[name]
    status, loaded = ffmpeg_of(installed(name, "tarball").having("ffmpeg"))
    assert (status["usable"], status["origin"], status["passed_over"]) == (True, "system", []), status
    assert status["version"].startswith(version)
    assert {f"ffmpeg-{version[0]}.so", f"libavcodec.so.{avcodec}"} <= loaded
    assert not [name for name in loaded if "-inferry.so" in name]
