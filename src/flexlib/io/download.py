"""HTTP with time-outs and bounded retries."""

import io
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http import HTTPStatus
from typing import Any, TypeVar

import requests
import tenacity
from urllib3.exceptions import MaxRetryError

from flexlib.io.errors import FlexlibError, one_line, wrap_errors

T = TypeVar("T")
TRIES = 4
PAUSE, LONGEST_PAUSE = 1.0, 30.0  # seconds; the pause doubles with each try
CONNECT_TIMEOUT, READ_TIMEOUT = 4.0, 30.0  # seconds
MAX_BYTES = 2_000_000_000
_BLOCK = 2**16
_REFUSALS = {404: "no such entry", 400: "malformed id"}


class OfflineError(FlexlibError):
    """The server cannot be reached at all, so asking it for anything else is pointless."""


class _TransientError(Exception):
    """A failure that may pass, after `retry_after` seconds if the server said so."""

    def __init__(self, cause: str, retry_after: float = 0) -> None:
        super().__init__(cause)
        self.retry_after = retry_after


def _pause(state: tenacity.RetryCallState) -> float:
    error = state.outcome.exception() if state.outcome else None
    backoff = tenacity.wait_exponential(PAUSE)(state)
    return min(max(backoff, getattr(error, "retry_after", 0)), LONGEST_PAUSE)


def _with_retries(url: str, attempt: Callable[[], T]) -> T:
    # urllib3's own Retry ends at the headers, so it would not see a transfer that is cut later.
    retrying = tenacity.Retrying(
        retry=tenacity.retry_if_exception_type(_TransientError),
        stop=tenacity.stop_after_attempt(TRIES),
        wait=_pause,
        reraise=True,
    )
    with wrap_errors(url, f"failed {TRIES} times", _TransientError):
        return retrying(attempt)


@contextmanager
def _request(url: str, byte_range: str = "") -> Iterator[requests.Response]:
    """One GET. A failure, in the request or while its body is read, says whether it may pass."""
    with wrap_errors("FLEXLIB_TIMEOUT", "is not a number of seconds", ValueError):
        timeouts = CONNECT_TIMEOUT, float(os.environ.get("FLEXLIB_TIMEOUT") or READ_TIMEOUT)
    headers = {"Accept-Encoding": "identity"}  # byte ranges must count the file's own bytes
    if byte_range:
        headers["Range"] = f"bytes={byte_range}"
    try:
        with requests.get(url, headers=headers, stream=True, timeout=timeouts) as reply:
            _check_status(url, reply)
            yield reply
    except requests.RequestException as error:
        if error.args and isinstance(error.args[0], MaxRetryError):  # it never connected
            raise OfflineError(
                f"cannot reach {url}; with no network, download it elsewhere and give its path"
            ) from error
        cause = "no answer in time" if "timed out" in str(error) else one_line(error)
        raise _TransientError(cause) from error


def _check_status(url: str, reply: requests.Response) -> None:
    status = reply.status_code
    if status == HTTPStatus.TOO_MANY_REQUESTS or status >= HTTPStatus.INTERNAL_SERVER_ERROR:
        seconds = reply.headers.get("Retry-After", "")
        raise _TransientError(f"HTTP {status}", int(seconds) if seconds.isdecimal() else 0)
    if not reply.ok:
        raise FlexlibError(f"{url}: {_REFUSALS.get(status, 'refused')} (HTTP {status})")


def _append(reply: requests.Response, body: io.BytesIO) -> None:
    for block in reply.iter_content(_BLOCK):
        body.write(block)
        if body.tell() > MAX_BYTES:
            raise FlexlibError(f"{reply.url}: over the limit of {MAX_BYTES:,} bytes")


def get(url: str) -> bytes:
    """The body at `url`. A cut transfer goes on from where it stopped, if the server can."""
    body = io.BytesIO()

    def attempt() -> bytes:
        with _request(url, f"{body.tell()}-" if body.tell() else "") as reply:
            if reply.status_code != HTTPStatus.PARTIAL_CONTENT:  # the server started again
                body.seek(0)
                body.truncate()
            _append(reply, body)
        return body.getvalue()

    return _with_retries(url, attempt)


class _RemoteFile(io.RawIOBase):
    """A remote file that is fetched only where it is read."""

    def __init__(self, url: str, size: int) -> None:
        self.url, self.size, self.position = url, size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        origin = {os.SEEK_SET: 0, os.SEEK_CUR: self.position, os.SEEK_END: self.size}[whence]
        self.position = max(0, origin + offset)
        return self.position

    def readinto(self, buffer: Any) -> int:
        start, count = self.position, min(len(buffer), self.size - self.position)
        if count <= 0:
            return 0

        def attempt() -> bytes:
            with _request(self.url, f"{start}-{start + count - 1}") as reply:
                if reply.status_code != HTTPStatus.PARTIAL_CONTENT or len(reply.content) != count:
                    raise _TransientError("the server did not send the bytes asked for")
                return reply.content

        buffer[:count] = _with_retries(self.url, attempt)
        self.position += count
        return count


def open_remote(url: str) -> io.BufferedIOBase:
    """A seekable view of `url`: by range requests, or all of it if the server has none."""

    def attempt() -> io.BufferedIOBase:
        with _request(url, "0-0") as reply:
            size = reply.headers.get("Content-Range", "").rpartition("/")[2]
            if reply.status_code == HTTPStatus.PARTIAL_CONTENT and size.isdecimal():
                return io.BufferedReader(_RemoteFile(url, int(size)), _BLOCK)
            body = io.BytesIO()
            _append(reply, body)
        body.seek(0)
        return body

    return _with_retries(url, attempt)
