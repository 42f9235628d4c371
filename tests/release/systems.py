"""The packages of `make release`, and the systems of `scripts/setup.sh systems` to install them in."""

import os
import re
from dataclasses import dataclass, replace
from pathlib import Path

import pytest

from helpers import BUILD, ROOT, call, lines_of

RELEASE = Path(os.environ.get("INFERRY_RELEASE", BUILD / "release")).resolve()
SYSTEMS = ROOT / ".deps/systems"
VERSION = re.search(r"project\(inferry VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())[1]
NAMES = ["debian11", "debian12", "debian13", "debian11-arm64"]


def released(name):
    if not RELEASE.is_dir():
        pytest.skip(f"{RELEASE} is absent; `make release` builds it")
    assert (RELEASE / name).is_file()
    return RELEASE / name


def prepared(name):
    """A system, or SYSTEM+LAYER, whose set-up has come to its end."""
    if os.geteuid() != 0:
        pytest.skip("only root can enter other systems")
    if not (ROOT / ".deps/stamps" / name).exists():
        pytest.skip(f"{name} is absent; `scripts/setup.sh systems` makes it")
    return name


@dataclass(frozen=True)
class System:
    """Of this machine, a command sees the working folder, as /job. All else that it changes is thrown away."""

    name: str
    layers: tuple[str, ...] = ()
    prefix: str = "/usr"

    @property
    def is_arm(self):
        return self.name.endswith("arm64")

    @property
    def machine(self):
        return "aarch64" if self.is_arm else "x86_64"

    @property
    def program(self):
        return f"{self.prefix}/bin/inferry"

    def having(self, layer):
        prepared(f"{self.name}+{layer}")
        return replace(self, layers=(layer, *self.layers))

    def command(self, *words, sandbox=(), keep=None):
        """`sandbox` has options of bubblewrap, and `keep` a folder for the changes."""
        return [
            Path(__file__).with_name("enter.sh"),
            *(["--keep", keep] if keep else []),
            "+".join([prepared(self.name), *self.layers]),
            *["--bind", Path.cwd(), "/job", "--chdir", "/job", *sandbox],
            *words,
        ]

    def call(self, *words, sandbox=(), **environment):
        """Runs as nobody, to whom a package's wrong permissions matter. A camera would be called for ever."""
        Path.cwd().chmod(0o777)
        environment |= {"HOME": "/job", "PATH": f"{self.prefix}/bin:/usr/bin:/bin"}
        user = [
            "timeout",
            "-sKILL",
            300,
            "setpriv",
            "--reuid=65534",
            "--regid=65534",
            "--clear-groups",
            "env",
        ]
        settings = [f"{name}={value}" for name, value in environment.items()]
        return call(*self.command(*user, *settings, *words, sandbox=sandbox))

    def run(self, model, *arguments, **options):
        return lines_of(self.call("inferry", "run", "-m", model, "-o", "-", *arguments, **options).stdout)

    def traced(self, *words):
        """A program's output, and the paths of the shared libraries that it starts."""
        done = self.call(*words, LD_DEBUG="files")
        return done.stdout, set(re.findall(r"calling init: (/.+)", done.stderr))

    def after(self, folder, package, *words, prefix):
        """The system once root has run a command, to which the package is /packages/NAME."""
        sandbox = ["--ro-bind", package, f"/packages/{package.name}"]
        call(*self.command(*words, sandbox=sandbox, keep=folder))
        return replace(self, layers=(*self.layers, str(folder)), prefix=prefix)

    def with_tarball(self, folder):
        name = f"inferry-{VERSION}-linux-{self.machine}"
        tarball = released(f"{name}.tar.gz")
        return self.after(
            folder, tarball, "tar", "-xf", f"/packages/{tarball.name}", "-C", "/opt", prefix=f"/opt/{name}"
        )

    def with_deb(self, folder):
        deb = released(f"inferry_{VERSION}_{'arm64' if self.is_arm else 'amd64'}.deb")
        return self.after(folder, deb, "dpkg", "--install", f"/packages/{deb.name}", prefix="/usr")

    def with_wheel(self, folder):
        tag = {"debian12": "cp311-cp311", "debian13": "cp312-abi3"}.get(self.name, "cp310-cp310")
        wheel = released(f"inferry-{VERSION}-{tag}-manylinux_2_31_{self.machine}.whl")
        extra = "" if self.is_arm else "[convert]"  # Models are converted on a workstation.
        pip = [
            "/opt/python/bin/python",
            "-m",
            "pip",
            "install",
            "--no-compile",
            "--no-index",
            "-f",
            "/opt/wheels",
        ]
        return self.having("python").after(
            folder, wheel, *pip, f"/packages/{wheel.name}{extra}", prefix="/opt/python"
        )
