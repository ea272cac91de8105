"""A spring network, and its exact covariance under any superposition."""

from copy import copy
from itertools import pairwise

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from flexlib.elastic.hessian import Hessian
from flexlib.elastic.superposition import (
    Fit,
    RigidBody,
    balance_forces,
    remove_rigid_motion,
    rigid_bodies,
)

# A faint spring, in kT/Å², ties each node to its place, so no network is singular. It caps a
# residue's variance at 3 / GROUND Å².
GROUND = 0.0005
_LEAST_VARIANCE = 1e-4  # Å²; keeps rounding from giving a variance that has no logarithm
_BODIES_PER_SOLVE = 32  # bounds the memory that a fit of many groups takes


def breadth_first_levels(n: int, pairs: np.ndarray) -> np.ndarray:
    """Each node's distance, in springs, from a node at the far end of the network.

    Where no spring joins two pieces, the levels of the second follow those of the first.

    >>> breadth_first_levels(5, np.array([[0, 1], [1, 2], [3, 4]]))
    array([2, 1, 0, 4, 3])
    """
    graph = sparse.csr_array((np.ones(len(pairs)), pairs.T), shape=(n, n))
    level = np.full(n, -1)
    while (level < 0).any():
        start = np.argmax(level < 0)
        far_end = _hops(graph, start).argmax()
        hops = _hops(graph, far_end)
        reached = hops >= 0
        level[reached] = level.max() + 1 + hops[reached]
    return level


def _hops(graph: sparse.csr_array, start: np.integer) -> np.ndarray:
    """How many springs lie between `start` and each node; -1 where there is no path."""
    hops = csgraph.dijkstra(graph, directed=False, unweighted=True, indices=start)
    return np.where(np.isinf(hops), -1, hops).astype(int)


class Network:
    """A factored spring network. Its covariance is that left after superposition.

    All the nodes are fitted as one; :meth:`superposed` gives the network under another fit.

    Parameters
    ----------
    xyz
        Node coordinates, shape (n, 3).
    pairs
        Distinct pairs of nodes, shape (p, 2).
    springs
        A symmetric stiffness block per pair, in kT/Å²: shape (p, 3, 3), or (p, 1, 1) for a
        Gaussian network. Its dtype sets the working precision.
    level
        ``breadth_first_levels(n, pairs)``.
    """

    def __init__(self, xyz: np.ndarray, pairs: np.ndarray, springs: np.ndarray, level: np.ndarray):
        self.xyz = xyz
        self.n, self.dims, self.dtype = len(xyz), springs.shape[1], springs.dtype
        self._hessian = Hessian(pairs, springs, level, GROUND)
        self._bodies = rigid_bodies(xyz, None, self.dims, self.dtype)

    def superposed(self, fit: Fit) -> "Network":
        """The same springs under another fit. Nothing is factored again."""
        network = copy(self)
        network._bodies = rigid_bodies(self.xyz, fit, self.dims, self.dtype)
        return network

    def respond(self, forces: np.ndarray) -> np.ndarray:
        """The covariance matrix times `forces`, which has a row per degree of freedom."""
        displacements = self._hessian.solve(balance_forces(forces, self._bodies))
        return remove_rigid_motion(displacements, self._bodies)

    def variance(self) -> np.ndarray:
        """Mean square fluctuation of each node in Å², shape (n,)."""
        variance = self._hessian.inverse_diagonal.copy()
        for start in range(0, len(self._bodies), _BODIES_PER_SOLVE):
            bodies = self._bodies[start : start + _BODIES_PER_SOLVE]
            variance -= self._rigid_variance(bodies)
        per_node = variance.reshape(self.n, self.dims).sum(axis=1)
        return np.maximum(per_node, _LEAST_VARIANCE)

    def _rigid_variance(self, bodies: list[RigidBody]) -> np.ndarray:
        """What fitting `bodies` takes off the diagonal of the inverse Hessian C.

        That is the diagonal of (2 CQ - R QᵀCQ) Rᵀ, which needs one solve for each column of Q.
        """
        bounds = np.cumsum([0] + [body.basis.shape[1] for body in bodies])
        columns = [slice(start, stop) for start, stop in pairwise(bounds)]
        forces = np.zeros((self.n * self.dims, bounds[-1]), self.dtype)
        for body, own in zip(bodies, columns, strict=True):
            forces[body.rows, own] = body.basis
        drifts = self._hessian.solve(forces)

        removed = np.zeros(len(forces), self.dtype)
        for body, own in zip(bodies, columns, strict=True):
            drift = drifts[body.rows, own]
            internal = drift - body.motions @ (body.basis.T @ drift)
            removed[body.rows] = (body.motions * (drift + internal)).sum(axis=1)
        return removed

    def gradient(self, weights: np.ndarray) -> np.ndarray:
        """Derivative of ``weights @ variance()`` with respect to each pair's stiffness block."""
        unit_forces = np.eye(self.n * self.dims, dtype=self.dtype)
        response = self._hessian.solve(balance_forces(unit_forces, self._bodies))
        return self._hessian.spring_gradient(response, np.repeat(weights, self.dims))
