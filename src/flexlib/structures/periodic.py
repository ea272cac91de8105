"""Making a protein whole across a periodic box, with no bonds to go by.

A box is its three vectors, as rows, in Å. It may not line up with the coordinates: a run that was
fitted keeps its old box, and a crystal's cell looks like one. So a lattice shift is made only where
it restores a bond or a contact, and what is whole already is never moved.
"""

from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np

from flexlib.structures.chain import LONGEST_STEP, Chain
from flexlib.structures.geometry import close_pairs, norm

# Distances between C-alpha atoms, in Å.
CLASH = 2.6  # a cis peptide bond has 2.9
REACH = 12.0  # the farthest at which two chains are held to belong together
_NARROWEST_BOX = 2 * LONGEST_STEP  # files with no box write zeros, or a placeholder of 1 Å
_LONGEST_RESIDUE = 8.0  # from the C-alpha atom to the tip of an arginine
_FEW_CLASHES = 2
_NEIGHBOUR_CELLS = np.array(list(product([0, -1, 1], repeat=3)))


def box_vectors(dimensions: Any) -> np.ndarray:
    """Boxes (..., 3, 3) from three lengths and three angles in degrees (..., 6); zeros for None.

    >>> box_vectors([40, 50, 60, 90, 90, 90]).round(6).diagonal()
    array([40., 50., 60.])
    """
    if dimensions is None:
        return np.zeros((3, 3))
    dimensions = np.asarray(dimensions, float)
    with np.errstate(all="ignore"):  # an impossible box is no box
        cos_alpha, cos_beta, cos_gamma = np.moveaxis(np.cos(np.radians(dimensions[..., 3:])), -1, 0)
        sin_gamma = np.sqrt(1 - cos_gamma**2)
        tilt = (cos_alpha - cos_beta * cos_gamma) / sin_gamma
        boxes = np.zeros((*dimensions.shape[:-1], 3, 3))
        boxes[..., 0, 0] = 1
        boxes[..., 1, 0], boxes[..., 1, 1] = cos_gamma, sin_gamma
        boxes[..., 2, 0], boxes[..., 2, 1] = cos_beta, tilt
        boxes[..., 2, 2] = np.sqrt(1 - cos_beta**2 - tilt**2)
        boxes *= dimensions[..., :3, None]
    return np.where(np.isfinite(boxes), boxes, 0)


def is_periodic(boxes: np.ndarray) -> np.ndarray:
    """Which of `boxes` (..., 3, 3) are real."""
    boxes = np.where(np.isfinite(boxes), boxes, 0).astype(float)
    wide = norm(boxes).min(axis=-1) > _NARROWEST_BOX
    return wide & (np.abs(np.linalg.det(boxes)) > _NARROWEST_BOX**3)


def lattice_shifts(vectors: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """The lattice vectors to take off short `vectors` (..., n, 3) that appear long."""
    return np.rint(vectors @ np.linalg.inv(boxes)) @ boxes


def segment_numbers(bonded: np.ndarray) -> np.ndarray:
    """For each residue, which unbroken stretch it is in, given which steps (n - 1,) are bonds."""
    return np.r_[0, np.cumsum(~bonded)]


def mend_bonds(
    frames: np.ndarray, boxes: np.ndarray, bonds: np.ndarray, stretched: np.ndarray
) -> np.ndarray:
    """Restore, in place, the `stretched` bonds (f, n - 1) that a shift restores, and say which.

    In each segment of `bonds` (n - 1,), the first residue stays where it is.
    """
    frame, row = np.nonzero(stretched & is_periodic(boxes)[:, None])
    steps = frames[frame, row + 1] - frames[frame, row]
    shifts = lattice_shifts(steps[:, None], boxes[frame])[:, 0]
    works = _is_bond(norm(steps - shifts))
    frame, row = frame[works], row[works]

    # A shift carries the rest of its segment along.
    carried = np.zeros_like(frames)
    carried[frame, row + 1] = shifts[works]
    for segment in np.split(carried, np.flatnonzero(~bonds) + 1, axis=1):
        np.cumsum(segment, axis=1, out=segment)
    frames -= carried
    restored = np.zeros_like(stretched)
    restored[frame, row] = True
    return restored


def _is_bond(lengths: np.ndarray) -> np.ndarray:
    return (lengths > CLASH) & (lengths < LONGEST_STEP)


def join_segments(ca: np.ndarray, box: np.ndarray, segment: np.ndarray, split: bool) -> np.ndarray:
    """Shift the segments of one frame (n, 3) into contact, the largest interfaces first.

    `split` says that the box cut through a bond. That proves the box right, and makes the cell in
    which a segment lies an accident. Otherwise segments that touch stay as they are, and no shift
    may push one into another.
    """
    count = segment[-1] + 1
    if count == 1:
        return ca
    links, contacts, clashes = _interfaces(ca, box, segment)
    in_place = ~links[:, 2:].any(axis=1)
    allowed = split | in_place | (clashes <= _FEW_CLASHES)
    order = np.lexsort((-contacts, ~(in_place | split)))

    cells = np.zeros((count, 3), int)  # how many boxes each segment moves along each vector
    group = np.arange(count)
    members = [[number] for number in range(count)]
    for first, second, *cell in links[order[allowed[order]]].tolist():
        kept, moved = group[first], group[second]
        if kept == moved:
            continue
        change = cells[first] + cell - cells[second]
        if len(members[moved]) > len(members[kept]):
            kept, moved, change = moved, kept, -change
        cells[members[moved]] += change
        group[members[moved]] = kept
        members[kept] += members[moved]
    return ca + cells[segment] @ box


def _interfaces(
    ca: np.ndarray, box: np.ndarray, segment: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each way in which two segments can touch, and how many contacts and clashes it makes.

    A way is a row of five: two segments, and the boxes by which the second must move.
    """
    inverse = np.linalg.inv(box)
    fractions = ca @ inverse
    # Bring every atom into the box, and add its images that lie within reach of the box.
    cells = _NEIGHBOUR_CELLS[:, None] - np.floor(fractions).astype(int)
    near = np.abs(fractions + cells - 0.5) <= 0.5 + REACH * norm(inverse.T)
    image, row = np.nonzero(near.all(axis=2))
    cells = cells[image, row]

    i, j, distances = close_pairs(ca[row] + cells @ box, REACH)
    swap = segment[row[i]] > segment[row[j]]
    i, j = np.where(swap, j, i), np.where(swap, i, j)
    # Count each pair once: where its first atom is the one in the box.
    counted = (image[i] == 0) & (segment[row[i]] != segment[row[j]])
    i, j, distances = i[counted], j[counted], distances[counted]
    ways = np.column_stack([segment[row[i]], segment[row[j]], cells[j] - cells[i]])
    links, way, contacts = np.unique(ways, axis=0, return_inverse=True, return_counts=True)
    return links, contacts, np.bincount(way.ravel(), distances < CLASH, len(links))


def _whole_frame(ca: np.ndarray, box: np.ndarray, possible_bonds: np.ndarray) -> np.ndarray:
    steps = np.diff(ca, axis=0)
    short = norm(steps) < LONGEST_STEP
    cut = possible_bonds & ~short & _is_bond(norm(steps - lattice_shifts(steps, box)))
    bonds = short | cut
    if bonds.mean() < 0.5:  # no protein, or not in Å, which the caller reports
        return ca
    mended = ca.copy()
    mend_bonds(mended[None], box[None], bonds, cut[None])
    return join_segments(mended, box, segment_numbers(bonds), split=bool(cut.any()))


def unwrap(frames: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """Make each of the C-alpha `frames` (f, n, 3) whole on its own, in `boxes` (f, 3, 3).

    >>> whole = np.array([[[14.0, 5, 5], [17.8, 5, 5], [21.6, 5, 5]]])
    >>> np.allclose(unwrap(whole % 20, 20 * np.eye(3)[None]), whole)
    True
    """
    any_step = np.ones(frames.shape[1] - 1, bool)
    whole = frames.astype(float)
    for number in np.flatnonzero(is_periodic(boxes)):
        whole[number] = _whole_frame(whole[number], boxes[number], any_step)
    return whole


def make_whole(chain: Chain, box: np.ndarray) -> Chain:
    """One structure, made whole across `box`. With no box or no need, it is returned as it is."""
    if len(chain) < 2 or not is_periodic(box) or not np.isfinite(chain.ca).all():
        return chain
    same_chain = chain.label[1:] == chain.label[:-1]
    next_number = np.isin(np.diff(chain.resnum), (0, 1))
    ca = _whole_frame(chain.ca, box, same_chain & next_number)

    arms = np.nan_to_num(chain.atoms - chain.ca[:, None], posinf=0, neginf=0)
    shifts = lattice_shifts(arms, box)
    shifts[norm(arms - shifts) > _LONGEST_RESIDUE] = 0
    shifts[norm(arms) < _LONGEST_RESIDUE] = 0
    if not shifts.any() and np.array_equal(ca, chain.ca):
        return chain
    return replace(chain, atoms=chain.atoms - shifts).at(ca)
