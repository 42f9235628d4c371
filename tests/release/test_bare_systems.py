"""The command of the tarball and the .deb, in systems that have no checkout and no compiler."""

import json
import re

import pytest

from helpers import assert_same_detections, call
from scenes import (
    BOX,
    FRAMES,
    assert_annotated_clip,
    assert_annotated_still,
    assert_found,
    box_in_clip,
    camera,
    clip,
    still,
)
from servers import certificate_for, spot_model
from systems import NAMES, System
from test_specialisation import noise, tiny_yolo

pytestmark = pytest.mark.slow

each_system = pytest.mark.parametrize("name", NAMES)
each_package = pytest.mark.parametrize("package", ["tarball", "deb"])
each_ffmpeg = pytest.mark.parametrize("package", ["tarball", "deb", "tarball+ffmpeg"])

FIVE_FRAMES = ["--max-frames", 5, "--max-backoff", 0.2]


@pytest.fixture
def system(installed, name, package):
    package, _, layer = package.partition("+")
    return installed(name, package).having(layer) if layer else installed(name, package)


@each_system
def test_the_system_is_bare(name):
    system = System(name)
    said = system.call(
        "sh", "-c", "dpkg --print-architecture; cat /etc/debian_version; ls /usr/bin /usr/lib/*-gnu"
    )
    architecture, version, *files = said.stdout.split()
    assert architecture == ("arm64" if system.is_arm else "amd64")
    assert name.startswith("debian" + version.partition(".")[0])
    assert "libc.so" in system.call("ldd", "/bin/sh").stdout
    assert not [file for file in files if re.match(r"cc$|gcc|python|libav|libcurl|libfont|libjpeg", file)]


@each_package
@each_system
def test_a_picture_on_each_runtime(system):
    model = spot_model()
    [result] = system.run(model, still("still.jpg"), "-o", "boxes.jpg")
    assert_found([result], [BOX])
    assert_annotated_still("boxes.jpg", result)
    assert result["runtime"] == "onnxruntime:cpu"

    runtime = "onnxruntime" if system.is_arm else "openvino"
    [result] = system.run(model, still("still.png"), "-o", "boxes.png", "-r", runtime, "--strict")
    assert_found([result], [BOX])
    assert_annotated_still("boxes.png", result)
    assert result["runtime"] == f"{runtime}:cpu"


@pytest.mark.parametrize("package", ["tarball", "wheel"])
@each_system
def test_the_built_in_engine_is_timed_and_agrees(system):
    arguments = [tiny_yolo(), noise((384, 384)), "--as-exported", "--conf", 0.05]
    [wanted] = system.run(*arguments, "-r", "onnxruntime")
    [found] = system.run(*arguments, "-r", "builtin", "--strict")
    assert_same_detections(found["detections"], wanted["detections"])

    system.run(*arguments, INFERRY_TIMING="wait")
    times = json.loads(system.call("inferry", "inspect", "model.onnx", "--json").stdout)["runtime_times"]
    assert {"builtin:cpu", "onnxruntime:cpu"} <= {time["runtime"] for time in times if "ms" in time}


@each_ffmpeg
@each_system
def test_a_video(system):
    assert_found(system.run(spot_model(), clip(), "-o", "boxes.mp4"), [box_in_clip(n) for n in range(FRAMES)])
    assert_annotated_clip("boxes.mp4")


@each_ffmpeg
@each_system
def test_a_camera_without_and_with_tls(system, site):
    plain, secure = camera(site)
    for source in ([plain], [secure, "--ca-file", "camera.pem"]):
        assert_found(system.run(spot_model(), *source, *FIVE_FRAMES), [box_in_clip(0)] * 5)


@pytest.mark.parametrize(
    "place",
    ["/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt"],
    ids=["Debian and Ubuntu", "Fedora"],
)
def test_the_systems_authorities_are_found(installed, site, place):
    authority = certificate_for("authority", "DNS:authority.example")
    secure = camera(site, authority)[1]
    system = installed("debian11", "tarball")
    # The folders that bubblewrap makes for a mount are closed to all but root.
    layout = ["--dir", place.rpartition("/")[0], "--ro-bind", authority[0], place]
    results = system.run(spot_model(), secure, *FIVE_FRAMES, sandbox=layout)
    assert_found(results, [box_in_clip(0)] * 5)


@each_package
@each_system
def test_devices_lists_what_runs_and_why_the_rest_does_not(system):
    listed = json.loads(system.call("inferry", "devices", "--json").stdout)
    runtimes = {runtime["name"]: runtime for runtime in listed["runtimes"]}
    usable = {name for name, runtime in runtimes.items() if runtime["usable"]}
    assert usable == {"builtin", "onnxruntime", *([] if system.is_arm else ["openvino"])}
    assert "librknnrt.so was not found" in runtimes["rknn"]["problem"]
    assert "libSNPE.so was not found" in runtimes["snpe"]["problem"]
    if system.is_arm:
        assert re.search(r"glibc|libstdc", runtimes["openvino"]["problem"])
        assert re.search(r"^  openvino +no +\S.+$", system.call("inferry", "devices").stdout, re.MULTILINE)


@each_system
def test_the_deb_is_removed_without_a_trace(installed, name):
    listing = "find /etc /opt /usr"
    before, after = (
        set(call(*system.command("sh", "-ec", script)).stdout.splitlines())
        for system, script in (
            (System(name), listing),
            (installed(name, "deb"), f"test -x /usr/bin/inferry; dpkg --remove inferry >&2; {listing}"),
        )
    )
    assert after == before
