"""The one error that users see, and the channel for notes."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

log = logging.getLogger("flexlib")


class FlexlibError(ValueError):
    """Bad input. The message is one line that names the file and the cause."""


def one_line(cause: object) -> str:
    """Flatten a library's message, which may quote raw bytes, into one printable line."""
    text = str(getattr(cause, "strerror", None) or cause) or type(cause).__name__
    return " ".join("".join(c if c.isprintable() else " " for c in text).split())[:300]


@contextmanager
def wrap_errors(source: object, problem: str, *kinds: type[Exception]) -> Iterator[None]:
    """Turn a library's exceptions of the given kinds into a FlexlibError about `source`."""
    try:
        yield
    except FlexlibError:
        raise
    except kinds as cause:
        raise FlexlibError(f"{source}: {problem} ({one_line(cause)})") from cause
