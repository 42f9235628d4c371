"""Fails if an installation needs more than a bare system with glibc 2.31 has, or shows what is linked into it.

Usage: check.py MACHINE FOLDER
"""

import os
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

# Those of Debian 11 and Ubuntu 20.04.
NEWEST_VERSIONS = {"GLIBC": "2.31", "GLIBCXX": "3.4.28", "CXXABI": "1.3.12", "GCC": "7.0.0"}
BARE_SYSTEM = re.compile(r"lib(c|m|dl|rt|pthread|gcc_s|stdc\+\+)\.so\.\d|ld-linux-.*")
MACHINES = {"x86_64": "X86-64", "aarch64": "AArch64"}

# A module for the system's FFmpeg is loaded only where that is installed.
FFMPEG_MODULE = re.compile(r"lib/inferry/codecs/ffmpeg-\d+\.so")
FFMPEG = re.compile(r"lib(avcodec|avformat|avutil|swresample|swscale)\.so\.\d+")

# These come from their makers as they are, and `inferry devices` says so where one cannot load.
OPTIONAL = {
    "x86_64": re.compile(r"lib/inferry/runtimes/openvino/libopenvino_intel_[gn]pu_plugin\.so"),
    "aarch64": re.compile(r"lib/inferry/runtimes/openvino/.*"),
}

OUR_SYMBOLS = re.compile(r"inferry_\w+|_Z(N|NK|T[ISV]N)7inferry.*|PyInit__native")
# A plugin for RknnInferTemplate expects that program's own symbols, and a runtime's library is not ours.
EXPORTS_FREELY = re.compile(r"bin/.*|lib/inferry/(time-runtimes|(runtimes|rknn_template)/.*)")


def numbers(version: str) -> list[int]:
    return [int(part) for part in version.split(".")]


class Binary:
    def __init__(self, root: Path, file: Path) -> None:
        self.root = root
        self.file = file
        self.name = file.relative_to(root).as_posix()
        options = ["--wide", "--file-header", "--dynamic", "--version-info", "--dyn-syms"]
        self.text = subprocess.check_output(
            ["readelf", *options, file], text=True, env=os.environ | {"LC_ALL": "C"}
        )
        self.needed: list[str] = re.findall(r"\(NEEDED\).*\[(.*)\]", self.text)
        self.rpaths: list[str] = [
            folder
            for line in re.findall(r"\(R(?:UN)?PATH\).*\[(.*)\]", self.text)
            for folder in line.split(":")
        ]

    def folder_of(self, rpath: str) -> Path:
        return Path(rpath.replace("$ORIGIN", str(self.file.parent))).resolve()

    def stray_rpaths(self) -> Iterator[str]:
        for rpath in self.rpaths:
            if not (rpath.startswith("$ORIGIN") and self.folder_of(rpath).is_relative_to(self.root)):
                yield f"has the RPATH '{rpath}', which is outside the installation"

    def unlisted_libraries(self) -> Iterator[str]:
        folders = [self.folder_of(rpath) for rpath in self.rpaths]
        if self.name.startswith("lib/inferry/runtimes/"):
            folders.append(self.file.parent)  # Whoever loads it has loaded those beside it.
        for library in self.needed:
            is_brought = any((folder / library).is_file() for folder in folders)
            is_ffmpeg = FFMPEG_MODULE.fullmatch(self.name) and FFMPEG.fullmatch(library)
            if not (is_brought or is_ffmpeg or BARE_SYSTEM.fullmatch(library)):
                yield f"needs {library}, which a bare system lacks"

    def newer_versions(self) -> Iterator[str]:
        for family, version in re.findall(r"Name: (GLIBC|GLIBCXX|CXXABI|GCC)_(\S+) +Flags", self.text):
            if not version[0].isdigit() or numbers(version) > numbers(NEWEST_VERSIONS[family]):
                yield f"needs {family}_{version}, and the oldest systems have {NEWEST_VERSIONS[family]}"

    def foreign_exports(self) -> Iterator[str]:
        defined = re.findall(
            r"(?:FUNC|OBJECT|TLS) +(?:GLOBAL|WEAK|UNIQUE) +\w+ +(?:\[.*\] +)?\d+ (\S+)", self.text
        )
        if foreign := [symbol for symbol in defined if not OUR_SYMBOLS.fullmatch(symbol)]:
            yield f"exports {len(foreign)} symbols that are not inferry's, such as {foreign[0]}"

    def faults(self, machine: str) -> Iterator[str]:
        if not re.search(rf"Machine:.* {MACHINES[machine]}\n", self.text):
            yield f"is not for {machine}"
        yield from self.stray_rpaths()
        if not OPTIONAL[machine].fullmatch(self.name):
            yield from self.unlisted_libraries()
            yield from self.newer_versions()
        if not EXPORTS_FREELY.fullmatch(self.name):
            yield from self.foreign_exports()


def is_binary(file: Path) -> bool:
    if file.is_symlink() or not file.is_file():
        return False
    with file.open("rb") as content:
        return content.read(4) == b"\x7fELF"


def check(machine: str, folder: Path) -> None:
    root = folder.resolve()
    binaries = [Binary(root, file) for file in sorted(root.rglob("*")) if is_binary(file)]
    faults = [f"{binary.name} {fault}" for binary in binaries for fault in binary.faults(machine)]
    if not binaries:
        faults.append("it holds no program or library")
    if faults:
        sys.exit(f"{folder} cannot be released:\n  " + "\n  ".join(faults))


if __name__ == "__main__":
    check(sys.argv[1], Path(sys.argv[2]))
