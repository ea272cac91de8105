"""Where the springs are, and how stiff they are before any learning."""

from typing import NamedTuple

import numpy as np

from flexlib.elastic.solver import Network, breadth_first_levels
from flexlib.models.springs.neighbourhood import Neighbourhood
from flexlib.structures.geometry import unit

# Stiffnesses are in kT/Å². Each of a pair's two residues gives its share.
_CONTACT_STIFFNESS = 0.5  # at _CONTACT_DISTANCE, falling with the fourth power of distance
_CONTACT_DISTANCE = 8  # Å
_SIDEWAYS = 0.037  # a contact's stiffness in all directions, as a share of that along it
_COIL_STIFFNESS = 0.15  # of a loose residue's bond, falling with the square of the separation


def base_stiffness(around: Neighbourhood) -> np.ndarray:
    """Each edge's stiffness along itself and in all directions, shape (n, k, 2).

    The springs of a missing or disordered residue have no direction, like those of a Rouse chain.
    """
    contact = _CONTACT_STIFFNESS * (_CONTACT_DISTANCE / around.distance) ** 4
    coil = _COIL_STIFFNESS / np.maximum(around.separation**2, 1)
    ordered = around.ordered[:, None]
    axial = np.where(ordered, contact, 0)
    isotropic = np.where(ordered, _SIDEWAYS * contact, coil)
    return np.stack([axial, isotropic], axis=2) * around.fade[..., None]


class SpringTopology(NamedTuple):
    """The p pairs that springs join. Two residues that list each other share one."""

    xyz: np.ndarray  # (n, 3)
    pairs: np.ndarray  # (p, 2)
    pair_of_edge: np.ndarray  # (n * k,); p for an unused edge

    @classmethod
    def of(cls, around: Neighbourhood) -> "SpringTopology":
        """A spring for every edge that is in use."""
        n, rows, neighbours = around.n, np.arange(around.n)[:, None], around.neighbours
        unused = n * n
        key = np.minimum(rows, neighbours) * n + np.maximum(rows, neighbours)
        key[neighbours == rows] = unused
        keys, pair_of_edge = np.unique(key.ravel(), return_inverse=True)
        pairs = np.column_stack(np.divmod(keys[keys < unused], n))
        return cls(around.chain.ca, pairs, pair_of_edge)

    def sum_by_pair(self, per_edge: np.ndarray) -> np.ndarray:
        """Add up a value (n, k) over the edges of each pair, shape (p,)."""
        return np.bincount(self.pair_of_edge, per_edge.ravel(), len(self.pairs) + 1)[:-1]

    def _axial_blocks(self) -> np.ndarray:
        axis = unit(self.xyz[self.pairs[:, 0]] - self.xyz[self.pairs[:, 1]])
        return axis[:, :, None] * axis[:, None]

    def blocks(self, stiffness: np.ndarray) -> np.ndarray:
        """Each pair's stiffness block, shape (p, 3, 3), from the edges' (n, k, 2)."""
        axial = self.sum_by_pair(stiffness[..., 0])[:, None, None]
        isotropic = self.sum_by_pair(stiffness[..., 1])[:, None, None]
        return (axial * self._axial_blocks() + isotropic * np.eye(3)).astype(stiffness.dtype)

    def gradient(self, network: Network, weights: np.ndarray) -> np.ndarray:
        """Derivative of ``weights @ network.variance()`` by the stiffnesses, shape (n, k, 2)."""
        by_block = network.gradient(weights)
        by_pair = np.zeros((len(self.pairs) + 1, 2), network.dtype)
        by_pair[:-1, 0] = np.einsum("pab,pab->p", by_block, self._axial_blocks())
        by_pair[:-1, 1] = np.einsum("paa->p", by_block)
        return by_pair[self.pair_of_edge].reshape(len(self.xyz), -1, 2)


def factor_network(xyz: np.ndarray, pairs: np.ndarray, blocks: np.ndarray) -> Network:
    """The network of these springs, ready to solve."""
    return Network(xyz, pairs, blocks, breadth_first_levels(len(xyz), pairs))
