"""GROMACS's XTC. Decompressing it is most of the work, so long files go to worker processes."""

import struct
import tempfile
from array import array
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from flexlib.io.errors import FlexlibError, wrap_errors
from flexlib.structures.checks import ANGSTROM_PER_NM
from flexlib.trajectories import workers
from flexlib.trajectories.formats.base import Block, SeekableFrames, as_slice

MAGIC = 1995
_HEADER = struct.Struct(">2i44xif8i")  # magic number, atoms, (step, time, box), packing
_BOX_ENDS = 56  # bytes into a frame
_MOST_UNCOMPRESSED = 9  # atoms
_STEP_BITS = range(9, 73)
_WIDEST = 10_000  # nm
_MOST_BYTES_PER_ATOM = 14  # what the decoder's buffer holds
_SECONDS_PER_ATOM = 25e-9  # roughly, to decode
_BATCH_ATOMS = 20_000  # decoded at once, to stay in the processor's cache
_SCAN_BUFFER = 2**15  # bytes
_FEWEST_TASKS = 8  # so that the workers finish together
_SMALLEST_TASK = 200_000  # atoms


class XtcFrames(SeekableFrames):
    """An XTC file. Nothing is written beside it."""

    def __init__(self, path: Path, jobs: int) -> None:
        self.name, self._path, self._jobs = str(path), str(path.absolute()), jobs
        with wrap_errors(path, "truncated or cannot be read", OSError, struct.error):
            self.size, self._offsets, self.truncated = _find_frames(path)
        self.count = len(self._offsets)

    def read(self, numbers: range, atoms: np.ndarray) -> Block:
        """The given frames, which exist."""
        with wrap_errors(self.name, "damaged", RuntimeError, OSError, UnicodeError):
            return Block(numbers, *decode(*self._task(numbers, atoms)))

    def _task(self, numbers: range, atoms: np.ndarray) -> tuple[Any, ...]:
        offsets = self._offsets[as_slice(numbers)]
        return self._path, self.size, offsets, numbers.step == 1, atoms

    def blocks(self, wanted: range, atoms: np.ndarray) -> Iterator[Block]:
        """Those of the `wanted` frames that exist, a bounded number at a time."""
        batches = self.batches(wanted, len(atoms))
        count = sum(map(len, batches))
        length = max(count // _FEWEST_TASKS, _SMALLEST_TASK // self.size) + 1
        if batches and length < len(batches[0]):
            numbers = wanted[:count]
            batches = [numbers[first : first + length] for first in range(0, count, length)]

        tasks = (self._task(numbers, atoms) for numbers in batches)
        seconds = count * self.size * _SECONDS_PER_ATOM
        with wrap_errors(self.name, "damaged", RuntimeError, OSError, UnicodeError):
            results = workers.map_in_order(decode, tasks, seconds, self._jobs, preload="mdtraj")
            for numbers, result in zip(batches, results, strict=True):
                yield Block(numbers, *result)


def _find_frames(path: Path) -> tuple[int, np.ndarray, bool]:
    """The atoms in a frame, the byte at which each whole frame starts, and whether more follows.

    The decoder trusts each header, and would crash on a bad one, so they are checked here.
    """
    offsets, offset, end = array("q"), 0, path.stat().st_size
    with path.open("rb", buffering=_SCAN_BUFFER) as file:
        size = struct.unpack(">2i", file.read(8))[1]
        if size < 1:
            raise FlexlibError(f"{path}: damaged: it says that it has {size} atoms")
        while offset < end:
            file.seek(offset)
            header = file.read(_HEADER.size)
            magic, atoms, *packing = _HEADER.unpack(header.ljust(_HEADER.size, b"\0"))
            if magic != MAGIC:
                if len(header) == _HEADER.size and any(header):
                    del offsets[-1:]  # the frame before gave a wrong length
                break
            if atoms != size and len(header) == _HEADER.size:
                counts = f"{size:,} at first and {atoms:,} in frame {len(offsets):,}"
                raise FlexlibError(f"{path}: atom counts differ: {counts}")
            length = _frame_length(size, packing)
            if length is None or offset + length > end:
                break
            offsets.append(offset)
            offset += length
    return size, np.array(offsets), offset < end


def _frame_length(size: int, packing: list[Any]) -> int | None:
    """The bytes of a frame, from how its coordinates are packed; None if that is impossible."""
    if size <= _MOST_UNCOMPRESSED:
        return _BOX_ENDS + 12 * size
    atoms, per_nm, low_x, low_y, low_z, high_x, high_y, high_z, bits, length = packing
    ordered = low_x <= high_x and low_y <= high_y and low_z <= high_z
    extent = (high_x - low_x) + (high_y - low_y) + (high_z - low_z)
    fits = atoms == size and bits in _STEP_BITS and 0 < length <= _MOST_BYTES_PER_ATOM * size
    if not (fits and ordered and extent < _WIDEST * per_nm):
        return None
    return _HEADER.size + length + -length % 4  # padded to whole words


def decode(
    path: str, size: int, offsets: np.ndarray, adjacent: bool, atoms: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The chosen atoms and the boxes of the frames that start at `offsets`."""
    from mdtraj.formats import XTCTrajectoryFile

    xyz = np.empty((len(offsets), len(atoms), 3), np.float32)
    boxes = np.empty((len(offsets), 3, 3), np.float32)
    batch = 1 + _BATCH_ATOMS // size if adjacent else 1
    with _in_ascii(path, size, offsets) as (path, offsets), XTCTrajectoryFile(path) as file:
        file.offsets = offsets
        for first in range(0, len(offsets), batch):
            rows = slice(first, first + batch)
            file.seek(first)
            positions, _, _, box = file.read(len(offsets[rows]))
            if len(positions) < len(offsets[rows]):
                raise OSError("it ends too soon")
            xyz[rows] = positions.take(atoms, axis=1)
            boxes[rows] = 0 if box is None else box
    with np.errstate(all="ignore"):  # absurd numbers are refused later
        return xyz * ANGSTROM_PER_NM, boxes * ANGSTROM_PER_NM


@contextmanager
def _in_ascii(path: str, size: int, offsets: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    """MDTraj opens only ASCII paths, so the frames of any other go through a temporary copy."""
    if path.isascii():
        yield path, offsets
        return
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, "frames.xtc")
        with open(path, "rb") as file:
            file.seek(offsets[0])
            longest_frame = _HEADER.size + _MOST_BYTES_PER_ATOM * size
            copy.write_bytes(file.read(offsets[-1] - offsets[0] + longest_frame))
        yield str(copy), offsets - offsets[0]
