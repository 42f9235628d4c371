"""`make` and pip on Debian 13, from the bare system on. Unlike its neighbours it uses the registries, and compiles."""

import os
import shutil
import ssl
import subprocess
from pathlib import Path

import pytest

from helpers import ROOT, call
from scenes import BOX, FRAMES, assert_annotated_clip, assert_found, box_in_clip, clip, still
from servers import spot_model
from systems import SYSTEMS, System

pytestmark = pytest.mark.slow

PREPARE = """apt-get update
    apt-get install -y --no-install-recommends git make
    mkdir /src && tar -xf checkout.tar -C /src --no-same-owner && cd /src
    git init && git add . && git -c user.name=test -c user.email=test@localhost commit -qm copy"""


def as_this_machine():
    """Options of bubblewrap, with which a system reaches the registries and keeps its objects for the next run."""
    (SYSTEMS / "ccache").mkdir(exist_ok=True)
    options = ["--bind", SYSTEMS / "ccache", "/ccache", "--ro-bind", "/etc/resolv.conf", "/etc/resolv.conf"]
    settings = {
        name: value for name, value in os.environ.items() if name.lower().endswith(("_proxy", "_index_url"))
    }
    settings |= {"CCACHE_DIR": "/ccache", "CXX": "c++"}  # A wheel's build would call it g++.
    if authorities := ssl.get_default_verify_paths().cafile:
        options += ["--ro-bind", authorities, "/run/authorities.pem"]
        variables = ["SSL_CERT_FILE", "CURL_CA_BUNDLE", "PIP_CERT", "MAMBA_SSL_VERIFY"]
        settings |= dict.fromkeys(variables, "/run/authorities.pem")
    if micromamba := shutil.which(
        "micromamba"
    ):  # For ONNX Runtime's headers, which are too old in Debian 13.
        options += ["--ro-bind", micromamba, "/usr/local/bin/micromamba"]
    return options + [word for setting in settings.items() for word in ("--setenv", *setting)]


@pytest.fixture
def as_root(tmp_path):
    """Runs a script for as long as it takes, and keeps its changes in `changes`. The log is for `tail -f`."""

    def run(script):
        command = System("debian13").command("sh", "-exc", script, sandbox=as_this_machine(), keep="changes")
        with Path("log").open("a") as log:
            done = subprocess.run([str(word) for word in command], stdout=log, stderr=log)
        assert done.returncode == 0, Path("log").read_text(errors="replace")[-6000:]

    yield run
    shutil.rmtree(tmp_path / "changes", ignore_errors=True)  # Some gigabytes.


def assert_runs_the_main_job(prefix):
    system = System("debian13", (str(Path("changes").absolute()),), prefix)
    for runtime in ("onnxruntime", "openvino"):
        assert_found(system.run(spot_model(), still("still.jpg"), "-r", runtime, "--strict"), [BOX])
    results = system.run("spots.onnx", clip(), "-o", "boxes.mp4")
    assert_found(results, [box_in_clip(frame) for frame in range(FRAMES)])
    assert_annotated_clip("boxes.mp4")
    return system


def test_make_and_pip_on_debian_13(as_root):
    files = call("git", "-C", ROOT, "ls-files", "-z", "--cached", "--others", "--exclude-standard").stdout
    call(
        "tar",
        "-cf",
        "checkout.tar",
        "-C",
        ROOT,
        "--ignore-failed-read",
        "--null",
        "-T-",
        input=files.encode(),
    )
    as_root(PREPARE)

    as_root("make -C /src")
    assert_runs_the_main_job("/src/build")

    as_root("""apt-get install -y --no-install-recommends python3-dev
        python3 -m venv /opt/python
        /opt/python/bin/pip install git+file:///src
        rm -rf /src""")
    program = "import inferry; print(inferry.Model('spots.onnx').predict('still.jpg').detections[0].label)"
    assert assert_runs_the_main_job("/opt/python").call("python", "-c", program).stdout == "red\n"
