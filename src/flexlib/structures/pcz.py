"""PCAsuite's PCZ4 format, in which MoDEL stores its runs as principal components."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from flexlib.io.errors import FlexlibError, wrap_errors
from flexlib.io.files import PathLike

_HEADER = np.dtype(
    [
        ("magic", "S4"),
        ("title", "S80"),
        ("sizes", "<i4", 3),  # atoms, frames, vectors
        ("variances", "<f4", 2),  # total, explained
        ("flags", "<i4", 3),  # dimensionality, fit type, has names
    ]
)
_ATOM = np.dtype(
    [("serial", "<i4"), ("name", "S4"), ("resnum", "<i4"), ("resname", "S3"), ("chain", "S1")]
)
_FLOAT = np.dtype("<f4")
_LOWEST, _HIGHEST = -1e6, 1e12  # a coordinate in Å, and an eigenvalue in Å²


@dataclass(frozen=True)
class Pcz:
    """A compressed run: a frame is the mean plus its projections times the vectors."""

    atoms: np.ndarray | None  # a record per atom, if the file names them
    mean: np.ndarray  # (atoms, 3)
    vectors: np.ndarray  # (vectors, 3 * atoms)
    projections: np.ndarray  # (frames, vectors)
    explained: float  # share of the variance that the file keeps

    def frames(self, chosen: np.ndarray, size: int) -> Iterator[np.ndarray]:
        """Coordinates of the chosen atoms, `size` frames at a time."""
        vectors = self.vectors[:, (3 * chosen[:, None] + np.arange(3)).ravel()].astype(float)
        for start in range(0, len(self.projections), size):
            moves = self.projections[start : start + size] @ vectors
            yield moves.reshape(len(moves), -1, 3) + self.mean[chosen]


def read_pcz(path: PathLike) -> Pcz:
    """Map a PCZ4 file, after checking that its size is what its header promises."""
    with wrap_errors(path, "cannot be read", OSError):
        size, start = Path(path).stat().st_size, np.fromfile(path, _HEADER, 1)
    if not len(start) or start["magic"][0] != b"PCZ4":
        raise FlexlibError(f"{path}: not a PCZ4 file")
    atoms, frames, vectors = start["sizes"][0].tolist()
    total, explained = start["variances"][0].tolist()
    named = bool(start["flags"][0, 2])
    offset = _HEADER.itemsize + (atoms * _ATOM.itemsize if named else 0)
    per_vector = 3 * atoms + 1 + frames  # the vector, its eigenvalue and its projections
    due = offset + _FLOAT.itemsize * (3 * atoms + vectors * per_vector)
    if min(atoms, frames, vectors) < 1 or size != due:
        raise FlexlibError(
            f"{path}: truncated or damaged: {size:,} bytes, not the header's {due:,}"
        )
    numbers = np.memmap(path, _FLOAT, "r", offset)
    if not _LOWEST < numbers.min() <= numbers.max() < _HIGHEST:
        raise FlexlibError(f"{path}: damaged: it holds NaN or absurd numbers")
    records = numbers[3 * atoms :].reshape(vectors, -1)
    return Pcz(
        np.fromfile(path, _ATOM, atoms, offset=_HEADER.itemsize) if named else None,
        np.array(numbers[: 3 * atoms], float).reshape(atoms, 3),
        records[:, : 3 * atoms],
        records[:, 3 * atoms + 1 :].T,
        explained / total if 0 < explained <= total < np.inf else np.nan,
    )
