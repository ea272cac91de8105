"""HTTP with time-outs and bounded retries. Nothing is kept before it has been checked."""

import io
import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import requests

from flexlib.io.errors import FlexlibError, one_line
from flexlib.io.files import atomic_write

T = TypeVar("T")
TRIES, PAUSE, LONGEST_PAUSE = 4, 1.0, 30.0
MAX_BYTES = 2_000_000_000


class OfflineError(FlexlibError):
    """The server cannot be reached at all, so asking it for anything else is pointless."""


class _TransientError(Exception):
    def __init__(self, cause: str, wait: float = 0) -> None:
        super().__init__(cause)
        self.wait = wait


def _request(url: str, read: Callable[[requests.Response], T], span: Callable[[], str]) -> T:
    """GET `url` and `read` the reply, again after failures that may pass."""
    patience = float(os.environ.get("FLEXLIB_TIMEOUT", 30))
    for attempt in range(TRIES):
        wait = PAUSE * 2**attempt
        headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={span()}"} if span() else {})
        try:
            with requests.get(url, headers=headers, stream=True, timeout=(4, patience)) as reply:
                status, after = reply.status_code, reply.headers.get("Retry-After", "")
                if status == 429 or status >= 500:
                    raise _TransientError(f"HTTP {status}", int(after) if after.isdecimal() else 0)
                if status >= 400:
                    cause = {404: "no such entry", 400: "malformed id"}.get(status, "refused")
                    raise FlexlibError(f"{url}: {cause} (HTTP {status})")
                return read(reply)
        except _TransientError as error:
            cause, wait = str(error), max(wait, error.wait)
        except requests.RequestException as error:
            # urllib3 reports a failure to connect, and only that, with a reason.
            if hasattr(error.args[0], "reason"):
                raise OfflineError(
                    f"cannot reach {url}; with no network, download it elsewhere and give its path"
                ) from error
            cause = "no answer in time" if "timed out" in str(error) else one_line(error)
        if attempt < TRIES - 1:
            time.sleep(min(wait, LONGEST_PAUSE))
    raise FlexlibError(f"{url}: failed {TRIES} times ({cause})")


def _append(reply: requests.Response, body: io.BytesIO) -> None:
    for block in reply.iter_content(1 << 16):
        body.write(block)
        if body.tell() > MAX_BYTES:
            raise FlexlibError(f"{reply.url}: over the limit of {MAX_BYTES:,} bytes")


def get(url: str) -> bytes:
    """The body at `url`. A cut transfer goes on from where it stopped, if the server can."""
    body = io.BytesIO()

    def read(reply: requests.Response) -> bytes:
        if reply.status_code != 206:
            body.seek(0)
            body.truncate()
        _append(reply, body)
        return body.getvalue()

    return _request(url, read, lambda: f"{body.tell()}-" if body.tell() else "")


def save(url: str, path: Path, check: Callable[[bytes], object]) -> Path:
    """Download to `path`, unless `check` raises on the content."""
    content = get(url)
    check(content)
    with atomic_write(path) as draft:
        draft.write_bytes(content)
    return path


class _Ranges(io.RawIOBase):
    """A remote file that is fetched only where it is read."""

    def __init__(self, url: str, size: int) -> None:
        self.url, self.size, self.position = url, size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        self.position = max(0, offset + (0, self.position, self.size)[whence])
        return self.position

    def readinto(self, buffer: Any) -> int:
        start, count = self.position, min(len(buffer), self.size - self.position)
        if count <= 0:
            return 0

        def read(reply: requests.Response) -> bytes:
            if reply.status_code != 206 or len(reply.content) != count:
                raise _TransientError("the server did not send the bytes asked for")
            return reply.content

        buffer[:count] = _request(self.url, read, lambda: f"{start}-{start + count - 1}")
        self.position += count
        return count


def open_remote(url: str) -> io.BufferedIOBase:
    """A seekable view of `url`: by range requests, or all of it if the server has none."""

    def read(reply: requests.Response) -> io.BufferedIOBase:
        size = reply.headers.get("Content-Range", "").rpartition("/")[2]
        if reply.status_code == 206 and size.isdecimal():
            return io.BufferedReader(_Ranges(url, int(size)), 1 << 16)
        body = io.BytesIO()
        _append(reply, body)
        body.seek(0)
        return body

    return _request(url, read, lambda: "0-0")
