"""Whether a file's atoms still sit where its crystal's symmetry expects them."""

from itertools import product

import gemmi
import numpy as np

from flexlib.structures.assembly_records import as_matrix
from flexlib.structures.context.subunits import CLASH, FEWEST_CLASHES, transform
from flexlib.structures.geometry import kd_tree

_SAME_ROTATION = 0.01
_SAME_SHIFT = 0.01  # of a cell's edge
_SAME_ATOM = 1.0  # Å
_MOST_IMAGES = 200  # cells that one symmetry operator may reach; a real crystal needs under 100


def lattice_clashes(
    parsed: gemmi.Structure, operators: np.ndarray, points: np.ndarray, sequence: str
) -> bool:
    """Whether `operators` come from the crystal's symmetry, and that makes `points` collide.

    A molecule that was moved may miss its few copies, but hardly a whole crystal of them.
    `sequence` has a letter for each point.
    """
    group = parsed.find_spacegroup()
    if group is None or not parsed.cell.is_crystal():
        return False
    to_cell = as_matrix(parsed.cell.frac)
    to_space = as_matrix(parsed.cell.orth)
    symmetry = np.array([operation.float_seitz() for operation in group.operations()])
    if not any(_is_among(operator, symmetry) for operator in to_cell @ operators @ to_space):
        return False

    fractional = transform(to_cell, points)
    margin = CLASH * np.linalg.norm(to_cell[:3, :3], axis=1)
    low, high = fractional.min(axis=0) - margin, fractional.max(axis=0) + margin
    if not np.prod(high - low + 1) < _MOST_IMAGES:  # a made-up cell, which tells nothing
        return False
    tree, letters = kd_tree(points), np.array(list(sequence))
    clashing = np.zeros(len(points), bool)
    for operation in symmetry:
        image = (transform(operation, fractional) - low) % 1 + low
        for shift in product(*(range(int(cells) + 1) for cells in high - low)):
            near = np.flatnonzero((image + shift <= high).all(axis=1))
            xyz = transform(to_space, image[near] + shift)
            distance, hit = tree.query(xyz, distance_upper_bound=CLASH)
            close = distance < CLASH
            # An atom on its own kind is itself, or a copy that the file already holds.
            itself = (distance[close] < _SAME_ATOM) & (letters[hit[close]] == letters[near[close]])
            clashing[hit[close][~itself]] = True
        if clashing.sum() >= FEWEST_CLASHES:
            return True
    return False


def _is_among(operator: np.ndarray, symmetry: np.ndarray) -> bool:
    """Whether an operator, in fractions of the cell, is one of `symmetry` but for whole cells."""
    turn = np.abs(symmetry[:, :3, :3] - operator[:3, :3]).max(axis=(1, 2))
    shift = symmetry[:, :3, 3] - operator[:3, 3]
    remainder = np.abs(shift - shift.round()).max(axis=1)
    return bool(((turn < _SAME_ROTATION) & (remainder < _SAME_SHIFT)).any())
