"""Contacts between atoms and between residues. All fade out smoothly, with no sharp cutoff."""

import numpy as np

from flexlib.models.springs.neighbourhood import Neighbourhood
from flexlib.structures.geometry import close_pairs
from flexlib.structures.residues import CA, CB, OXT, OXYGEN

# Each kind of atomic contact counts in full below its first distance, and not at all past its last.
_PACKING = 3.8, 5.0  # Å
_HYDROGEN_BOND = 3.1, 3.9
_DISULFIDE = 2.7, 3.2

# The channels of an edge. Packing has four: backbone or side chain, at its own end and the other.
# Hydrogen bonds have two for the backbone (acceptor, donor) and three with a side chain.
_FIRST_HYDROGEN_BOND = 4
_DISULFIDE_CHANNEL = 9
CHANNELS = 10

SHELLS = np.array([6.0, 8, 10, 13, 16])  # Å
_SHELL_WIDTH = 4  # Å over which a neighbour fades out of a shell
_REACH = 18  # Å, where the last shell has faded out
_PULL = 9, 15  # Å; the neighbours that say on which side a residue is crowded
_TYPICAL_COUNT = (SHELLS / 4) ** 2.7
_LEAST_TERTIARY_SEPARATION = 5


def _fade(distance: np.ndarray, full: float, none: float) -> np.ndarray:
    return ((none - distance) / (none - full)).clip(0, 1)


def atomic_contacts(around: Neighbourhood, position: np.ndarray) -> np.ndarray:
    """Packing, hydrogen bonds and disulfides on each edge, shape (n, k, CHANNELS).

    They are zero where the file lacks the atoms. Residues whose `position` differs by one count as
    bonded, and the peptide bond is no contact.
    """
    chain = around.chain
    used = chain.present & around.ordered[:, None]
    used[:, [CA, OXT]] = False
    used &= used[:, OXYGEN, None]  # a bare trace of N, CA and C tells nothing of contacts
    residue, slot = np.nonzero(used)
    side_chain = slot >= CB

    a, b, distance = close_pairs(chain.atoms[used], _PACKING[1])
    least_apart = np.where(side_chain[a] | side_chain[b], 1, 2)
    apart = position[residue[b]] - position[residue[a]] >= least_apart
    a, b = np.r_[a[apart], b[apart]], np.r_[b[apart], a[apart]]
    distance = np.tile(distance[apart], 2)
    edge = _edges_between(around.neighbours, residue[a], residue[b])
    listed = edge >= 0
    a, b, distance, edge = a[listed], b[listed], distance[listed], edge[listed]

    element = chain.elements[used]
    nitrogen, oxygen, sulfur = element == "N", element == "O", element == "S"
    polar = nitrogen | oxygen
    sides = 2 * side_chain[a] + side_chain[b]
    backbone_only = sides == 0
    donor_and_acceptor = (nitrogen[a] & oxygen[b]) | (oxygen[a] & nitrogen[b])
    can_bond = np.where(backbone_only, donor_and_acceptor, polar[a] & polar[b])
    bond_channel = _FIRST_HYDROGEN_BOND + np.where(backbone_only, nitrogen[a], 1 + sides)

    size = around.neighbours.size * CHANNELS
    first = edge * CHANNELS
    packing = _fade(distance, *_PACKING) / 3
    hydrogen_bond = _fade(distance, *_HYDROGEN_BOND) * can_bond
    disulfide = _fade(distance, *_DISULFIDE) * 2 * (sulfur[a] & sulfur[b])
    total = (
        np.bincount(first + sides, packing, size)
        + np.bincount(first + bond_channel, hydrogen_bond, size)
        + np.bincount(first + _DISULFIDE_CHANNEL, disulfide, size)
    )
    return 1.5 * np.log1p(total.reshape(around.n, -1, CHANNELS).astype(np.float32))


def _edges_between(neighbours: np.ndarray, own: np.ndarray, other: np.ndarray) -> np.ndarray:
    """The flat index of the edge from each `own` to its `other`; -1 where there is none."""
    is_other = neighbours.astype(np.int32).take(own, axis=0) == other.astype(np.int32)[:, None]
    pair, slot = np.divmod(np.flatnonzero(is_other), neighbours.shape[1])
    edge = np.full(len(own), -1)
    edge[pair] = own[pair] * neighbours.shape[1] + slot
    return edge


class ResidueContacts:
    """The pairs (i, j) of ordered residues within reach of each other, each in both directions."""

    def __init__(self, around: Neighbourhood) -> None:
        self._around = around
        rows = np.flatnonzero(around.ordered)
        first, second, distance = close_pairs(around.ca[rows], _REACH)
        self.i = rows[np.r_[first, second]]
        self.j = rows[np.r_[second, first]]
        self._distance = np.tile(distance, 2)

        # One histogram at 1 Å, interpolated, gives the counts of all shells in one product.
        self._radii = np.arange(_REACH + 2)
        whole_angstroms = self._distance.astype(int)
        self._bins = self.i * len(self._radii) + whole_angstroms
        self._remainder = self._distance - whole_angstroms

        separation = np.abs(around.position[self.i] - around.position[self.j])
        self.tertiary = self.count(separation >= _LEAST_TERTIARY_SEPARATION)

    def count(self, weight: np.ndarray | float = 1.0) -> np.ndarray:
        """The summed weight of each residue's pairs in each shell, shape (n, shells)."""
        size = self._around.n * len(self._radii)
        histogram = np.bincount(self._bins, weight * (1 - self._remainder), size)
        histogram += np.bincount(self._bins + 1, weight * self._remainder, size)
        inside = _fade(self._radii[:, None] - SHELLS, -_SHELL_WIDTH / 2, _SHELL_WIDTH / 2)
        return histogram.reshape(self._around.n, -1) @ inside

    @staticmethod
    def relative(counts: np.ndarray) -> np.ndarray:
        """Counts over those that are typical of their shell."""
        return counts / _TYPICAL_COUNT

    def crowded_side(self) -> np.ndarray:
        """The sum of the unit vectors to each residue's neighbours, shape (n, 3)."""
        weight = _fade(self._distance, *_PULL) / (self._distance + 1e-6)
        sums = [
            np.bincount(self.i, weight * (x[self.j] - x[self.i]), self._around.n)
            for x in np.ascontiguousarray(self._around.ca.T)
        ]
        return np.column_stack(sums)
