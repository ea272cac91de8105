"""The one error that users see, and the channel for notes."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

log = logging.getLogger("flexlib")
_LONGEST_CAUSE = 300  # characters


class FlexlibError(ValueError):
    """Bad input. The message is one line that names the file and the cause."""


class WriteError(FlexlibError):
    """A file cannot be written, as on a full disk."""


def printable(text: str) -> str:
    """The text with a space for each line break and control character."""
    return "".join(c if c.isprintable() else " " for c in text)


def one_line(cause: object) -> str:
    """Flatten a library's message, which may quote raw bytes, into one printable line."""
    text = str(getattr(cause, "strerror", None) or cause) or type(cause).__name__
    words = printable(text).split()
    return " ".join(words)[:_LONGEST_CAUSE]


@contextmanager
def wrap_errors(source: object, problem: str, *kinds: type[Exception]) -> Iterator[None]:
    """Turn a library's exceptions of the given kinds into a FlexlibError about `source`."""
    try:
        yield
    except FlexlibError:
        raise
    except kinds as cause:
        raise FlexlibError(f"{source}: {problem} ({one_line(cause)})") from cause


@contextmanager
def writing_standard_output() -> Iterator[None]:
    """Name standard output in the error if it is a file on a full disk."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as cause:
        raise FlexlibError(f"standard output: cannot be written ({one_line(cause)})") from cause
