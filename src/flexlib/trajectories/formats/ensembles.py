"""The models of a PDB or mmCIF file or a gemmi structure, and MoDEL's compressed runs."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from flexlib.io.errors import FlexlibError
from flexlib.structures.pcz import read_pcz
from flexlib.structures.reader import Topology, read_models
from flexlib.trajectories.formats.base import (
    Block,
    Frame,
    SeekableFrames,
    StreamedFrames,
    as_slice,
    no_boxes,
)


class ModelFrames(StreamedFrames):
    """Models with the topology's residues. Their other atoms need not be the topology's."""

    def __init__(self, source: Any, name: str, topology: Topology) -> None:
        self.name, self._source, self._topology = name, source, topology

    def stream(self, atoms: np.ndarray) -> Iterator[Frame]:
        """Every model."""
        expected, indices = self._topology.chain, self._topology.indices
        order = np.argsort(indices)
        rows = order[np.searchsorted(indices, atoms, sorter=order)]
        for number, (model, box) in enumerate(read_models(self._source), 1):
            if not np.array_equal(model.kind, expected.kind):
                raise FlexlibError(
                    f"{self.name}: model {number} is truncated or differs in its residues "
                    f"({len(model)} against {len(expected)})"
                )
            yield model.ca[rows], box


class PczFrames(SeekableFrames):
    """A run that is stored as its principal components."""

    def __init__(self, path: Path) -> None:
        self.name, self._pcz = str(path), read_pcz(path)
        self.size, self.count = len(self._pcz.mean), len(self._pcz.projections)
        kept = f"keeps {self._pcz.explained:.0%} of the variance"
        self.notes = (f"{path.name} {kept}, so RMSF is a little low",)

    def read(self, numbers: range, atoms: np.ndarray) -> Block:
        """The given frames, which exist."""
        columns = (3 * atoms[:, None] + np.arange(3)).ravel()
        vectors = self._pcz.vectors[:, columns].astype(float)
        moves = self._pcz.projections[as_slice(numbers)] @ vectors
        xyz = self._pcz.mean[atoms] + moves.reshape(len(numbers), -1, 3)
        return Block(numbers, xyz, no_boxes(len(numbers)))
