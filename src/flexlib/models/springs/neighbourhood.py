"""Who neighbours whom in a molecule: the geometry that all the network's inputs share.

An ordered residue's neighbours are the nearest ordered ones in space. The coordinates of a missing
or disordered residue mean nothing, so its neighbours are those along the chain.
"""

from functools import cached_property

import numpy as np

from flexlib.structures.geometry import cross, kd_tree, shift_along_chain, unit
from flexlib.structures.molecule import Molecule

NEIGHBOURS = 20
_FADE_WIDTH = 1.5  # Å over which the farthest neighbours fade out
_DISTANCE_RANGE = 2.5, 25  # Å; closer is a clash, and farther is no contact
_ALONG_CHAIN = np.array([-4, -3, -2, -1, 1, 2, 3, 4])
_STEPS_IN_GAP = 6  # what a break counts for in the sequence
_STEPS_BETWEEN_CHAINS = 1005
_SIDE_CHAIN = 0.8, -0.6  # its direction: out of the chain's bend, and across it


class Neighbourhood:
    """A molecule's n residues, with k = `NEIGHBOURS` edges each.

    Attributes
    ----------
    ca
        C-alpha coordinates about their centre, shape (n, 3).
    neighbours
        The row at the far end of each edge; a residue's own for an unused edge, shape (n, k).
    distance
        Each edge's length in Å, shape (n, k).
    fade
        Each edge's weight, shape (n, k). It reaches zero where a residue stops being a neighbour,
        so that rounded coordinates cannot make a prediction jump.
    """

    def __init__(self, molecule: Molecule) -> None:
        self.chain = molecule.chain
        self.ordered = molecule.ordered
        self.n = len(self.chain)
        self.ca = self.chain.ca - self.chain.ca.mean(axis=0)
        self.neighbours = np.repeat(np.arange(self.n)[:, None], NEIGHBOURS, axis=1)
        self.distance = np.full((self.n, NEIGHBOURS), float(_DISTANCE_RANGE[1]))
        self.fade = np.zeros((self.n, NEIGHBOURS))
        self._shifted: dict[int, np.ndarray] = {}
        self._join_in_space(np.flatnonzero(self.ordered))
        self._join_along_chain(np.flatnonzero(~self.ordered))

    def _join_in_space(self, rows: np.ndarray) -> None:
        # The nearest point is the residue itself, and the farthest only sets the horizon.
        distance, nearest = kd_tree(self.ca[rows]).query(self.ca[rows], NEIGHBOURS + 2)
        horizon = np.minimum(distance[:, -1:], 1e7)  # infinite where there are too few residues
        distance, nearest = distance[:, 1:-1], nearest[:, 1:-1]
        own = np.arange(len(rows))[:, None]
        self.neighbours[rows] = rows[np.where(np.isinf(distance), own, nearest)]
        self.distance[rows] = distance.clip(*_DISTANCE_RANGE)
        self.fade[rows] = ((horizon - distance) / _FADE_WIDTH).clip(0, 1)

    def _join_along_chain(self, rows: np.ndarray) -> None:
        own = rows[:, None]
        others = own + _ALONG_CHAIN
        exists = (others >= self.chain_start[own]) & (others < self.chain_stop[own])
        self.neighbours[rows, : len(_ALONG_CHAIN)] = np.where(exists, others, own)
        self.fade[rows, : len(_ALONG_CHAIN)] = exists

    @cached_property
    def _chain_index(self) -> np.ndarray:
        return np.r_[0, np.cumsum(np.diff(self.chain.part) != 0)]

    @cached_property
    def chain_start(self) -> np.ndarray:
        """The first row of each residue's chain, shape (n,)."""
        return np.searchsorted(self._chain_index, self._chain_index)

    @cached_property
    def chain_stop(self) -> np.ndarray:
        """One past the last row of each residue's chain, shape (n,)."""
        return np.searchsorted(self._chain_index, self._chain_index, side="right")

    @cached_property
    def position(self) -> np.ndarray:
        """Place in the sequence. A gap counts for several steps, and another chain for many."""
        steps = np.where(self.chain.linked, 1, _STEPS_IN_GAP)
        steps[np.diff(self.chain.part) != 0] = _STEPS_BETWEEN_CHAINS
        return np.r_[0, np.cumsum(steps)]

    @cached_property
    def separation(self) -> np.ndarray:
        """Steps along the sequence to each neighbour, with their sign, shape (n, k)."""
        return self.position[self.neighbours] - self.position[:, None]

    @cached_property
    def ordered_bonds(self) -> np.ndarray:
        """Whether each residue and the next are bonded, and both ordered, shape (n - 1,)."""
        return self.chain.linked & self.ordered[:-1] & self.ordered[1:]

    def ca_at(self, offset: int) -> np.ndarray:
        """The C-alpha atom `offset` places on; NaN past an end, a gap or disorder."""
        if offset not in self._shifted:
            self._shifted[offset] = shift_along_chain(self.ca, self.ordered_bonds, offset)
        return self._shifted[offset]

    @cached_property
    def axes(self) -> np.ndarray:
        """Towards the side chain, along the chain and across it, shape (n, 3, 3); zero at ends."""
        back = unit(self.ca_at(-1) - self.ca)
        ahead = unit(self.ca_at(1) - self.ca)
        outward = -unit(back + ahead)
        forward = unit(ahead - back)
        across = cross(outward, forward)
        side_chain = _SIDE_CHAIN[0] * outward + _SIDE_CHAIN[1] * across
        return np.nan_to_num(np.stack([side_chain, forward, across], axis=1))

    @cached_property
    def direction(self) -> np.ndarray:
        """The unit vector along each edge, shape (n, k, 3)."""
        return unit(self.ca[self.neighbours] - self.ca[:, None])
