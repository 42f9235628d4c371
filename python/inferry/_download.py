"""Fetches a file from a web server."""

import math
import re
import ssl
import urllib.request
from http.client import HTTPException, InvalidURL, responses
from pathlib import Path
from urllib.error import HTTPError
from urllib.parse import quote, unquote, urlsplit

from inferry._errors import Error
from inferry._library import native
from inferry._media import is_media_name, suffix_of

TIMEOUT = 30


def without_secrets(url: str) -> str:
    """A URL as the library shows it, and without its query."""
    if url.lower().startswith("file:"):
        return url
    # urllib ends a login at the first slash, so what follows a later @ may be a host or a part of a token.
    if unclear := re.match(r"([^:]*://)[^/?#]*:[^/?#]*[/?#].*@", url, re.DOTALL):
        return f"{unclear[1].lower()}..."
    address = re.split("[?#]", url)[0]
    shown = native.without_secrets(address)
    # A hidden name still tells a video from a picture.
    return shown + suffix_of(address) if shown.endswith("/***") and is_media_name(address) else shown


def _cause_of(error: Exception) -> str:
    """Without the address, which a server's reason or a complaint about its form may repeat."""
    if isinstance(error, HTTPError):
        return f"HTTP Error {error.code}: {responses.get(error.code, 'unknown')}"
    return "its address is malformed" if isinstance(error, (InvalidURL, ValueError)) else str(error)


def _cure_for(error: Exception) -> str:
    if isinstance(getattr(error, "reason", None), ssl.SSLCertVerificationError):
        return "install the package ca-certificates, or name the authority's certificate in SSL_CERT_FILE"
    return "check the address, the connection and the room in TMPDIR"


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
        raise Error(f"{name}: the download failed ({_cause_of(error)}); {_cure_for(error)}") from None
