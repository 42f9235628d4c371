"""Fetches a file from a web server."""

import math
import urllib.request
from http.client import HTTPException
from pathlib import Path
from urllib.parse import quote, unquote, urlsplit

from inferry._errors import Error
from inferry._library import native

TIMEOUT = 30


def without_secrets(url: str) -> str:
    """A URL as it may be shown: logins and signed queries stay out of results and errors."""
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"


def download(url: str, file: Path, most_bytes: float = math.inf) -> None:
    parts, name = urlsplit(url), without_secrets(url)
    logins = urllib.request.HTTPPasswordMgrWithPriorAuth()
    plain = parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
    # People paste addresses with spaces and accents.
    address = quote(plain, safe="%/:=&?~#+!$,;'@()*[]", errors="surrogateescape")
    if parts.username:
        logins.add_password(None, address, unquote(parts.username), unquote(parts.password or ""))
    opener = urllib.request.build_opener(urllib.request.HTTPBasicAuthHandler(logins))
    opener.addheaders = [("User-Agent", f"inferry/{native.version}")]
    try:
        with opener.open(address, timeout=TIMEOUT) as response, file.open("wb") as copy:
            if response.headers.get_content_maintype() == "multipart":
                raise Error(f"{name}: it is a camera's stream, which has no end; give it to Model.stream")
            while chunk := response.read(1 << 16):
                copy.write(chunk)
                if copy.tell() + (response.length or 0) > most_bytes:
                    raise Error(
                        f"{name}: it is over {most_bytes / 2**20:.0f} MiB; download it, and give the file"
                    )
            if response.length:
                raise HTTPException(f"it broke off {response.length} bytes before its end")
    except (OSError, HTTPException, ValueError) as error:
        raise Error(
            f"{name}: the download failed ({error}); check the address, the connection and the room in TMPDIR"
        ) from None
