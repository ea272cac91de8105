"""Collective motion: who moves with whom, and the slowest mode."""

import math
import reprlib
from dataclasses import dataclass

import numpy as np
from scipy.linalg import orthogonal_procrustes

from flexlib.elastic.threads import threads_for
from flexlib.io.errors import FlexlibError
from flexlib.io.files import PathLike
from flexlib.models.model import DEFAULT, Model
from flexlib.prediction.options import Options
from flexlib.prediction.solved import SolvedMolecule, main_task, plan_tasks, solve, split_task
from flexlib.structures.chain import Chain
from flexlib.structures.reader import Readable


@dataclass(frozen=True)
class Motions:
    """Collective motion of one molecule's ordered residues, from the model's spring network.

    Attributes
    ----------
    chain
        The residues described: the molecule's rows of :func:`flexlib.predict` that have values.
    rows
        Those of them in `correlation`: the ordered ones, or an even sample of many.
    correlation
        Cross-correlation of displacements, from -1 to 1.
    mode
        The slowest motion at one standard deviation, in Å, shape (n, 3), in the file's axes.
        Disordered residues only follow it.
    share
        That motion's share of the ordered residues' variance.
    """

    chain: Chain
    rows: np.ndarray
    correlation: np.ndarray
    mode: np.ndarray
    share: float


def collective_motion(solved: SolvedMolecule, most: int) -> Motions:
    """:func:`motions` for a molecule that has been solved already."""
    from flexlib.elastic.modes import cross_correlation, slowest_modes

    molecule, core = solved.molecule, solved.core
    has_value = molecule.row_index >= 0
    chain, nodes = molecule.rows[has_value], molecule.row_index[has_value]
    ordered = np.flatnonzero(np.isin(nodes, core))
    rows = ordered[:: math.ceil(len(ordered) / most)]
    with threads_for(len(molecule.chain)):
        network = solved.network
        (variance,), (direction,) = slowest_modes(network, 1, core)
        share = float(variance / network.variance()[core].sum())
        correlation = cross_correlation(network, nodes[rows])
    mode = _in_file_axes(direction[nodes] * np.sqrt(variance), molecule.chain.ca[nodes], chain)
    return Motions(chain, rows, correlation, mode, share)


def _in_file_axes(moves: np.ndarray, placed: np.ndarray, chain: Chain) -> np.ndarray:
    """Turn displacements back, for chains that their assembly places away from the file's atoms."""
    turned = moves.copy()
    for own in chain.parts():
        if not np.allclose(placed[own], chain.ca[own]):
            here, there = (xyz - xyz.mean(axis=0) for xyz in (placed[own], chain.ca[own]))
            turned[own] = moves[own] @ orthogonal_procrustes(here, there)[0]
    return turned


def motions(
    structure: Readable,
    chain: str | None = None,
    model: PathLike | Model = DEFAULT,
    *,
    together: bool = False,
    alone: bool = False,
    assembly: str | None = None,
    select: str | None = None,
    fit: str | None = None,
    missing: bool = False,
    plddt: bool | None = None,
    most: int = 1000,
) -> Motions:
    """The cross-correlation map and slowest motion of the molecule with the largest chosen chain.

    The map holds at most `most` residues a side. The other parameters are those of
    :func:`flexlib.predict`, and choose the same molecule and the same superposition.

    >>> import flexlib
    >>> flexlib.motions(flexlib.example()).correlation.shape
    (76, 76)
    """
    if not isinstance(most, int | np.integer) or most < 1:
        raise FlexlibError(f"most must be a whole number above 0, not {reprlib.repr(most)}")
    options = Options(
        chain=chain,
        together=together,
        alone=alone,
        assembly=assembly,
        select=select,
        fit=fit,
        missing=missing,
        plddt=plddt,
    )
    loaded = options.load(model)
    tasks, _ = plan_tasks(options.read(structure), loaded, options)
    _, task = max(split_task(main_task(tasks), loaded), key=lambda piece: piece[0].sum())
    solved = solve(task, loaded)
    if solved.solution.network is None:
        raise FlexlibError(f"{model}: this model has no springs, and so no covariance")
    return collective_motion(solved, most)
