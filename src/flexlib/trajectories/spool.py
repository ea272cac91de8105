"""Frames that are decoded once, and then replayed in constant memory."""

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import IO

import numpy as np

from flexlib.io.errors import FlexlibError, one_line
from flexlib.trajectories.formats.base import BLOCK_ATOMS

_IN_MEMORY = 16_000_000  # bytes; more goes to a temporary file


class Spool:
    """Frames in single precision, stored with each frame's x, y and z apart."""

    def __init__(self, file: IO[bytes], residues: int) -> None:
        self._file, self._residues, self.count = file, residues, 0

    def append(self, frames: np.ndarray) -> None:
        """Add `frames`, shape (f, n, 3)."""
        try:
            self._file.write(np.ascontiguousarray(frames.transpose(0, 2, 1), np.float32).data)
            self._file.flush()
        except OSError as cause:
            raise FlexlibError(
                f"no room for a temporary copy of the C-alpha frames ({one_line(cause)}); "
                "free some, set TMPDIR to another folder, or use fewer frames with --step"
            ) from cause
        self.count += len(frames)

    def replay(self, start: int, stop: int) -> Iterator[np.ndarray]:
        """The frames from `start` to before `stop`, in blocks (f, n, 3) that share one buffer."""
        length = min(1 + BLOCK_ATOMS // self._residues, stop - start)
        buffer = np.empty((length, 3, self._residues), np.float32)
        self._file.seek(start * buffer[0].nbytes)
        for first in range(start, stop, length):
            block = buffer[: stop - first]
            self._file.readinto(block.data)  # type: ignore[attr-defined]
            yield block.transpose(0, 2, 1)


@contextmanager
def spooled(blocks: Iterable[np.ndarray], residues: int) -> Iterator[Spool]:
    """Store all of `blocks`, each (f, n, 3), until the end of the ``with``."""
    file = tempfile.SpooledTemporaryFile(_IN_MEMORY)  # noqa: SIM115
    try:
        spool = Spool(file, residues)
        for block in blocks:
            spool.append(block)
        yield spool
    finally:
        with suppress(OSError):  # on a full disk, closing tries to write again
            file.close()
