"""Frames that are decoded once, and then replayed in constant memory."""

import tempfile
import threading
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any

import numpy as np

from flexlib.io.errors import FlexlibError, one_line
from flexlib.trajectories.formats.base import BLOCK_ATOMS

_IN_MEMORY = 1_000_000  # atoms, at 12 bytes each; the frames after them go to a temporary file


class Spool:
    """Frames in single precision, stored with each frame's x, y and z apart."""

    def __init__(self, residues: int) -> None:
        self.count = 0
        self._first_frames = np.empty((_IN_MEMORY // residues, 3, residues), np.float32)
        self._block_length = 1 + BLOCK_ATOMS // residues
        self._file: Any = None
        self._reading = threading.Lock()  # replays may run side by side

    def append(self, frames: np.ndarray) -> None:
        """Add `frames`, shape (f, n, 3)."""
        by_axis = frames.transpose(0, 2, 1)
        room = self._first_frames[self.count : self.count + len(frames)]
        room[:] = by_axis[: len(room)]
        if len(room) < len(frames):
            self._write(by_axis[len(room) :])
        self.count += len(frames)

    def _write(self, by_axis: np.ndarray) -> None:
        try:
            self._file = self._file or tempfile.TemporaryFile()  # noqa: SIM115
            self._file.write(np.ascontiguousarray(by_axis, np.float32))
            self._file.flush()
        except OSError as cause:
            raise FlexlibError(
                f"no room for a temporary copy of the C-alpha frames ({one_line(cause)}); "
                "free some, set TMPDIR to another folder, or use fewer frames with --step"
            ) from cause

    def replay(self, start: int, stop: int) -> Iterator[np.ndarray]:
        """The frames from `start` to before `stop`, in blocks (f, n, 3) that do not last."""
        in_memory = self._first_frames[start:stop]
        for first in range(0, len(in_memory), self._block_length):
            yield in_memory[first : first + self._block_length].transpose(0, 2, 1)
        start += len(in_memory)
        if start == stop:
            return
        buffer = np.empty((self._block_length, *in_memory.shape[1:]), np.float32)
        for first in range(start, stop, self._block_length):
            block = buffer[: stop - first]
            with self._reading:
                self._file.seek((first - len(self._first_frames)) * buffer[0].nbytes)
                self._file.readinto(block)
            yield block.transpose(0, 2, 1)

    def close(self) -> None:
        """Delete the temporary file."""
        if self._file is not None:
            with suppress(OSError):  # on a full disk, closing tries to write again
                self._file.close()


@contextmanager
def spooled(blocks: Iterable[np.ndarray], residues: int) -> Iterator[Spool]:
    """Store all of `blocks`, each (f, n, 3), until the end of the ``with``."""
    with closing(Spool(residues)) as spool:
        for block in blocks:
            spool.append(block)
        yield spool
