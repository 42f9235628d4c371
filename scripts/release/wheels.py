"""Packs an installation into one wheel for each Python module that was built. It runs in the checkout's root.

Usage: wheels.py MACHINE INSTALLATION MODULES NANOBIND OUTPUT
"""

import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from check import check
from scikit_build_core.build import prepare_metadata_for_build_wheel

STABLE_ABI_SINCE = "3.12"
WITHOUT_OPENVINO_WHEELS = "3.10"


def add_package(root: Path, installation: Path, module: Path, data: Path) -> None:
    package = root / "inferry"
    shutil.copytree("python/inferry", package, ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copy("python/_inferry_command.py", root)
    shutil.copy(module / "_native.so", package)
    shutil.copytree(installation, package, symlinks=True, dirs_exist_ok=True)

    # A wheel holds no links, and the linker takes a script as well.
    link = package / "lib/libinferry.so"
    library = link.readlink()
    link.unlink()
    link.write_text(f"INPUT({library})\n")

    for shell in ("bash-completion", "fish", "zsh"):
        shutil.move(package / "share" / shell, data / "share" / shell)


def add_licences(folder: Path, nanobind: Path) -> None:
    [own] = nanobind.glob("*.dist-info/licenses")
    shutil.copytree(own, folder)
    header = (nanobind / "nanobind/ext/robin_map/include/tsl/robin_map.h").read_text()
    (folder / "LICENSE-robin_map").write_text(header[: header.index("*/")] + "*/\n")


def describe(info: Path, tag: str) -> None:
    metadata = info / "METADATA"
    # ONNX Runtime is inside, and its maker's wheel would overwrite a Jetson's onnxruntime-gpu.
    metadata.write_text(re.sub(r"Requires-Dist: onnxruntime>=.*\n", "", metadata.read_text()))
    (info / "WHEEL").write_text(
        f"Wheel-Version: 1.0\nGenerator: inferry\nRoot-Is-Purelib: false\nTag: {tag}\n"
    )


def main(machine: str, installation: Path, modules: Path, nanobind: Path, output: Path) -> None:
    for module in sorted(modules.glob("3.*")):
        python = "cp" + module.name.replace(".", "")
        abi = "abi3" if module.name == STABLE_ABI_SINCE else python
        with tempfile.TemporaryDirectory() as scratch:
            root = Path(scratch)
            info = root / prepare_metadata_for_build_wheel(scratch)
            describe(info, f"{python}-{abi}-manylinux_2_31_{machine}")
            add_package(root, installation, module, info.with_suffix(".data") / "data")
            add_licences(root / "inferry/share/doc/inferry/third-party/nanobind", nanobind)
            check(machine, root / "inferry")
            if module.name != WITHOUT_OPENVINO_WHEELS:  # Its maker's wheel brings it.
                shutil.rmtree(root / "inferry/lib/inferry/runtimes/openvino")
            subprocess.run([sys.executable, "-m", "wheel", "pack", "--dest-dir", output, root], check=True)


if __name__ == "__main__":
    main(sys.argv[1], *map(Path, sys.argv[2:]))
