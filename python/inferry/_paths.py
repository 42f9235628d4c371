"""File names as Python programs hold them. They need not be UTF-8."""

import os
import re
from urllib.parse import unquote_to_bytes, urlsplit

from inferry._errors import UsageError

PathLike = str | os.PathLike[str] | os.PathLike[bytes]


def path_in(file_url: str) -> str:
    return os.fsdecode(unquote_to_bytes(os.fsencode(urlsplit(file_url).path)))


def refuse_name(content: bytes | bytearray) -> None:
    """Bytes are never opened as a name, or an upload could make a server read its own files."""
    if len(content) < 4096 and re.fullmatch(rb"[^\0-\x1f]*\.\w+", content):
        raise UsageError(
            f"{os.fsdecode(bytes(content))}: bytes stand for a file's content; give its name as os.fsdecode(name)"
        )
