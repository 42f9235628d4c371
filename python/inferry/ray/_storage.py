"""Files on disks, in object stores and on web servers."""

import functools
import glob
import os
import re
from collections import deque
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath
from urllib.parse import unquote, urlsplit

from pyarrow import fs

from inferry._errors import Error, UsageError
from inferry._inputs import download
from inferry._media import IMAGES, VIDEOS, suffix_of
from inferry._options import PathLike

WEB = ("http://", "https://")
LISTS = (".txt", ".lst", ".list")


def is_local(location: str) -> bool:
    return "://" not in location


def absolute(location: PathLike) -> str:
    """Under one name in every run and on every node."""
    name = os.fspath(location)
    if name.startswith("file://"):
        name = unquote(urlsplit(name).path)
    return os.path.abspath(Path(name).expanduser()) if is_local(name) else name  # noqa: PTH100


def shown(location: str) -> str:
    """Without a login. A query stays, for it may be all that tells two files apart."""
    return re.sub(r"^(https?://)[^/?#]*@", r"\1", location)


def valid(text: str) -> str:
    """As a row can hold it: a file's name need not be UTF-8."""
    return os.fsencode(text).decode(errors="replace")


@functools.cache
def _store(scheme: str, bucket: str) -> tuple[fs.FileSystem, str]:
    try:
        system, root = fs.FileSystem.from_uri(f"{scheme}://{bucket}")
    except (ValueError, OSError) as error:
        raise Error(f"{scheme}://{bucket}: it cannot be opened as a file store ({error})") from None
    return system, root.rstrip("/")


def locate(location: str) -> tuple[fs.FileSystem, str]:
    if is_local(location):
        return fs.LocalFileSystem(), location
    scheme, _, rest = location.partition("://")
    bucket, _, key = rest.partition("/")
    system, root = _store(scheme, bucket)
    return system, f"{root}/{key}".rstrip("/")


def fetch(location: str, file: Path) -> None:
    if location.startswith(WEB):
        download(location, file)
        return
    system, path = locate(location)
    try:
        fs.copy_files(path, str(file), source_filesystem=system, destination_filesystem=fs.LocalFileSystem())
    except OSError as error:
        raise Error(f"{location}: the download failed ({error})") from None


def _is_media(relative: str) -> bool:
    return suffix_of(relative) in IMAGES | VIDEOS and not any(
        part.startswith(".") for part in PurePosixPath(relative).parts
    )


def _below(folder: str) -> Iterator[str]:
    def refuse(error: OSError) -> None:
        raise Error(f"{error.filename}: cannot list it: {error.strerror}")

    # Links wait their turn, so that a new one to a folder that is here already renames no input.
    roots, visited = deque([folder]), set()
    while roots:
        for parent, folders, names in os.walk(roots.popleft(), onerror=refuse):
            if (real := os.path.realpath(parent)) in visited:
                folders.clear()
                continue
            visited.add(real)
            folders[:] = sorted(name for name in folders if not name.startswith("."))
            roots.extend(f"{parent}/{name}" for name in folders if Path(parent, name).is_symlink())
            yield from (f"{parent}/{name}" for name in names if _is_media(name))


def _matching(pattern: str) -> list[str]:
    """Once each, though links may lead to a folder in several ways; by the way without links, if it matches."""
    found: dict[Path, str] = {}
    for name in sorted(glob.glob(pattern, recursive=True)):  # noqa: PTH207
        file = Path(name)
        if suffix_of(name) in IMAGES | VIDEOS and file.is_file():
            real = file.parent.resolve() / file.name
            if real == file or real not in found:
                found[real] = name
    return sorted(found.values())


def _listed(file: Path) -> list[str]:
    content = file.read_bytes()
    text = content.decode(
        "utf-16" if content[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig", "surrogateescape"
    )
    names = [
        name for line in text.splitlines() if (name := line.strip().strip("\"'")) and not name.startswith("#")
    ]

    def found(name: str) -> PathLike:
        beside = file.parent / name
        return name if not is_local(name) or (Path(name).exists() and not beside.exists()) else beside

    return [absolute(found(name)) for name in names]


def _expand(location: str) -> list[str]:
    if location.startswith(WEB):
        return [location]
    if not is_local(location):
        system, path = locate(location)
        if suffix_of(location) in IMAGES | VIDEOS or system.get_file_info(path).is_file:
            return [location]
        entries = system.get_file_info(fs.FileSelector(path, recursive=True, allow_not_found=True))
        names = sorted(entry.path[len(path) + 1 :] for entry in entries if entry.is_file)
        return [f"{location.rstrip('/')}/{name}" for name in names if _is_media(name)]
    if Path(location).is_dir():
        return sorted(_below(location))
    if Path(location).is_file():
        return _listed(Path(location)) if suffix_of(location) in LISTS else [location]
    if glob.has_magic(location):
        return _matching(location)
    return [location] if suffix_of(location) in IMAGES | VIDEOS else []  # A missing file gets its error row.


def list_inputs(sources: PathLike | Iterable[PathLike]) -> list[str]:
    """Each once, however many of the sources name it."""
    inputs: dict[str, str] = {}
    for source in [sources] if isinstance(sources, str | os.PathLike) else sources:
        found = _expand(absolute(source))
        if not found:
            raise UsageError(f"{source}: it names no pictures or videos; check the path")
        inputs.update((shown(location), location) for location in found)
    return list(inputs.values())
