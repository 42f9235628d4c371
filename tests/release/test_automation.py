"""The Dockerfile and the release's workflow, as far as they can be tried without Docker and GitHub."""

import shutil
from pathlib import Path

import pytest

from helpers import ROOT, call, lines_of
from scenes import BOX, assert_found, still
from servers import spot_model
from systems import RELEASE, SYSTEMS, VERSION, prepared, released

pytestmark = pytest.mark.slow


def test_the_workflow_is_well_formed(monkeypatch):
    monkeypatch.setenv("PATH", str(SYSTEMS / "linters/bin"), prepend=":")
    if not shutil.which("actionlint"):
        pytest.skip("actionlint is absent; `scripts/setup.sh systems` installs it")
    said = call("actionlint", "-verbose", ROOT / ".github/workflows/release.yml").stderr
    assert 'Rule "shellcheck" was disabled' not in said


@pytest.fixture
def buildah(tmp_path, monkeypatch):
    monkeypatch.setenv("BUILDAH_ISOLATION", "chroot")
    store = ["--root", tmp_path / "store/images", "--runroot", tmp_path / "store/run"]
    command = [
        "unshare",
        "--mount",
        "buildah",
        *store,
        "--storage-driver",
        "overlay",
    ]  # No mount outlasts it.
    yield lambda *words: call(*command, *words).stdout.strip()
    shutil.rmtree(tmp_path / "store", ignore_errors=True)


def test_the_dockerfile_builds_and_runs_without_root(buildah):
    """The bare Debian 13 stands in for the base image. The build asks Debian's archive for the certificates."""
    released(f"inferry-{VERSION}-linux-x86_64.tar.gz")
    bare = SYSTEMS / prepared("debian13") / "bare"
    base = buildah("from", "scratch")
    buildah("add", base, bare, "/")
    buildah("commit", "--rm", base, "docker.io/library/debian:13-slim")
    files = ["--file", ROOT / "Dockerfile", "--ignorefile", ROOT / "Dockerfile.dockerignore"]
    buildah("build", "--pull-never", "--tag", "inferry", *files, RELEASE)

    Path.cwd().chmod(0o755)
    run = ["run", "--volume", f"{Path.cwd()}:/data:ro", buildah("from", "--pull-never", "inferry")]
    assert buildah(*run, "id", "-un") == "inferry"
    assert_found(lines_of(buildah(*run, "inferry", "run", "-m", spot_model(), still("still.jpg"))), [BOX])
