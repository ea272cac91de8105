"""What every source of frames offers, whether it can seek or only stream."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from flexlib.io.errors import FlexlibError

BLOCK_ATOMS = 100_000  # frames times chosen atoms in a block: enough to pay for NumPy's overhead
_MAPPED_ATOMS = 1_000_000  # frames times all atoms, which bounds what is mapped or decoded at once

Frame = tuple[np.ndarray, np.ndarray]  # coordinates (n, 3) and box vectors (3, 3)


class Block(NamedTuple):
    """Some frames of one source: their numbers in it, coordinates (f, n, 3), boxes (f, 3, 3)."""

    numbers: range
    xyz: np.ndarray
    boxes: np.ndarray


class Frames(ABC):
    """A file or an object that holds frames.

    Attributes
    ----------
    name
        What messages call it.
    size
        Atoms in a frame; None if the format does not say.
    count
        Whole frames with coordinates; None until they have been counted.
    """

    name: str
    size: int | None = None
    count: int | None = None
    notes: tuple[str, ...] = ()

    @abstractmethod
    def blocks(self, wanted: range, atoms: np.ndarray) -> Iterator[Block]:
        """Those of the `wanted` frames that exist, a bounded number at a time."""


class SeekableFrames(Frames):
    """Frames that can be read in any order."""

    size: int
    count: int
    truncated = False  # whether part of a frame follows the whole ones

    @abstractmethod
    def read(self, numbers: range, atoms: np.ndarray) -> Block:
        """The given frames, which exist."""

    def blocks(self, wanted: range, atoms: np.ndarray) -> Iterator[Block]:
        """Those of the `wanted` frames that exist, a bounded number at a time."""
        batches = self.batches(wanted, len(atoms))
        if len(batches) < 2:
            yield from (self.read(numbers, atoms) for numbers in batches)
            return
        with ThreadPoolExecutor(1) as reader:  # reads one block while the caller checks the last
            pending = reader.submit(self.read, batches[0], atoms)
            for numbers in batches[1:]:
                block, pending = pending, reader.submit(self.read, numbers, atoms)
                yield block.result()
            yield pending.result()

    def batches(self, wanted: range, chosen: int) -> list[range]:
        """Split the `wanted` frames that exist into blocks."""
        if self.truncated and wanted.stop > self.count:
            raise truncated(self.name, self.count)
        numbers = range(wanted.start, min(wanted.stop, self.count), wanted.step)
        length = max(1, min(BLOCK_ATOMS // chosen, _MAPPED_ATOMS // (self.size * wanted.step)))
        return [numbers[first : first + length] for first in range(0, len(numbers), length)]


class StreamedFrames(Frames):
    """Frames that can only be read from the first on."""

    @abstractmethod
    def stream(self, atoms: np.ndarray) -> Iterator[Frame]:
        """Every frame that has coordinates."""

    def blocks(self, wanted: range, atoms: np.ndarray) -> Iterator[Block]:
        """Those of the `wanted` frames that exist, a bounded number at a time."""
        batch: list[Frame] = []
        count = 0
        for count, frame in enumerate(self.stream(atoms), 1):
            if count - 1 in wanted:
                batch.append(frame)
            if len(batch) * len(atoms) >= BLOCK_ATOMS:
                yield _stacked(wanted, batch)
                wanted, batch = wanted[len(batch) :], []
            if count >= wanted.stop:
                break
        else:
            self.count = count
        if batch:
            yield _stacked(wanted, batch)


def _stacked(wanted: range, batch: list[Frame]) -> Block:
    xyz, boxes = zip(*batch, strict=True)
    return Block(wanted[: len(batch)], np.array(xyz), np.array(boxes))


def as_slice(numbers: range) -> slice:
    """The slice that takes the same items, with no copy."""
    return slice(numbers.start, numbers.stop, numbers.step)


def no_boxes(count: int) -> np.ndarray:
    """The boxes of frames that have none."""
    return np.zeros((count, 3, 3))


def truncated(name: object, whole_frames: int) -> FlexlibError:
    """The error for a file that stops within a frame."""
    if not whole_frames:
        return FlexlibError(f"{name}: truncated: it stops within its first frame")
    problem = f"truncated or damaged after {whole_frames:,} whole frames"
    return FlexlibError(f"{name}: {problem}; --stop can leave out the rest")
