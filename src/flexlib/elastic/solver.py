"""Exact covariance of a sparse spring network, without ever forming it.

Breadth-first search sorts the nodes into levels such that springs only join the same or adjacent
levels. The Hessian is then block tridiagonal, and two sweeps over the levels give the diagonal of
its inverse (Takahashi's recurrence). The cost is cubic in the largest level, a cross-section of
the protein, instead of in the whole.
"""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from scipy import sparse
from scipy.linalg import lapack
from scipy.sparse import csgraph

# A faint spring ties each node to its place, so no network is singular. It caps a residue's
# variance at 3 / GROUND Å².
GROUND = 0.0005
_SMALLEST_LEVEL = 120  # in matrix rows; smaller blocks cost more in calls than in arithmetic


def rigid_motions(xyz: np.ndarray, dims: int = 3) -> np.ndarray:
    """Orthonormal basis of translations and rotations, shape (3n, 6); (n, 1) if `dims` is 1."""
    if dims == 1:
        return np.full((len(xyz), 1), len(xyz) ** -0.5)
    turns = np.cross(np.eye(3), (xyz - xyz.mean(axis=0))[:, None]).transpose(0, 2, 1)
    shifts = np.broadcast_to(np.eye(3), turns.shape)
    return np.linalg.qr(np.concatenate([shifts, turns], axis=2).reshape(-1, 6))[0]


def breadth_first_levels(n: int, pairs: np.ndarray) -> np.ndarray:
    """Each node's distance, in springs, from a node at the far end of the network."""
    graph = sparse.csr_array((np.ones(len(pairs)), pairs.T), shape=(n, n))
    hops = np.zeros(n, int)
    for _ in range(2):
        found = csgraph.dijkstra(graph, directed=False, unweighted=True, indices=hops.argmax())
        hops = np.where(np.isinf(found), 0, found).astype(int)
    return hops


class Network:
    """A factored spring network. Its covariance is that left after superposition.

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
        self.n, self.dims, self.dtype = len(xyz), springs.shape[1], springs.dtype
        self.rigid = rigid_motions(xyz, self.dims).astype(self.dtype)
        order = np.argsort(level, kind="stable")
        rank = np.argsort(order)
        self._rows, self._unsort = (self._expand(nodes).ravel() for nodes in (order, rank))
        self._pairs = np.sort(rank[pairs], axis=1)

        bounds = [0]
        for end in np.cumsum(np.bincount(level)) * self.dims:
            if end - bounds[-1] >= _SMALLEST_LEVEL or end == len(self._rows):
                bounds.append(end)
        self._blocks = [slice(a, b) for a, b in pairwise(bounds)]

        self._inverses: list[np.ndarray] = []  # of each level's Schur complement
        self._links: list[sparse.csr_array] = []  # from each level to the next
        for block, link in self._assemble(springs):
            if self._inverses:
                back = self._links[-1].T
                block -= back @ (back @ self._inverses[-1]).T
            self._inverses.append(_invert(block))
            self._links.append(link)

    def _expand(self, nodes: np.ndarray) -> np.ndarray:
        return nodes[:, None] * self.dims + np.arange(self.dims)

    def _strips(self) -> Iterator[tuple[slice, int, np.ndarray, np.ndarray, np.ndarray]]:
        """For each level: its rows, where the next one ends, its pairs and their local indices."""
        first = self._pairs[:, 0] * self.dims
        for block, after in zip(self._blocks, [*self._blocks[1:], self._blocks[-1]], strict=True):
            chosen = np.flatnonzero((first >= block.start) & (first < block.stop))
            rows, columns = (self._expand(nodes) - block.start for nodes in self._pairs[chosen].T)
            yield block, after.stop, chosen, rows[:, :, None], columns[:, None, :]

    def _assemble(self, springs: np.ndarray) -> Iterator[tuple[np.ndarray, sparse.csr_array]]:
        """Each level's diagonal block of the Hessian (upper triangle), and its link onward."""
        flat = springs.reshape(len(springs), -1).T
        own = sum(np.array([np.bincount(e, k, self.n) for k in flat]) for e in self._pairs.T)
        own = np.reshape(np.transpose(own), (self.n, self.dims, -1)) + GROUND * np.eye(self.dims)
        for block, stop, chosen, rows, columns in self._strips():
            size = block.stop - block.start
            inside = columns[:, 0, 0] < size
            dense = np.zeros((size, size), self.dtype)
            dense[rows[inside], columns[inside]] = -springs[chosen[inside]]
            nodes = np.arange(size).reshape(-1, self.dims)
            dense[nodes[:, :, None], nodes[:, None, :]] = own[block.start // self.dims :][
                : len(nodes)
            ]
            where = np.broadcast_arrays(rows[~inside], columns[~inside] - size)
            entries = -springs[chosen[~inside]].ravel(), tuple(index.ravel() for index in where)
            yield dense, sparse.csr_array(entries, shape=(size, stop - block.stop))

    def _solve(self, forces: np.ndarray) -> np.ndarray:
        x = forces[self._rows].astype(self.dtype, copy=False)
        steps = list(zip(self._blocks, self._blocks[1:], self._inverses, self._links, strict=False))
        for block, after, inverse, link in steps:
            x[after] -= link.T @ (inverse @ x[block])
        x[self._blocks[-1]] = self._inverses[-1] @ x[self._blocks[-1]]
        for block, after, inverse, link in reversed(steps):
            x[block] = inverse @ (x[block] - link @ x[after])
        return x[self._unsort]

    def _superpose(self, motions: np.ndarray) -> np.ndarray:
        return motions - self.rigid @ (self.rigid.T @ motions)

    def respond(self, forces: np.ndarray) -> np.ndarray:
        """The covariance matrix times `forces`, which has a row per degree of freedom."""
        return self._superpose(self._solve(self._superpose(forces)))

    def variance(self) -> np.ndarray:
        """Mean square fluctuation of each node in Å², shape (n,)."""
        covariance = self._inverses[-1]
        diagonal = [covariance.diagonal()]
        for inverse, link in zip(self._inverses[-2::-1], self._links[-2::-1], strict=True):
            reach = link.T @ inverse
            covariance = inverse + reach.T @ (covariance @ reach)
            diagonal.append(covariance.diagonal().copy())
        free = np.concatenate(diagonal[::-1])[self._unsort]
        drift = self._solve(self.rigid)
        rigid = (self.rigid * (drift + self._superpose(drift))).sum(axis=1)
        return np.maximum((free - rigid).reshape(self.n, -1).sum(axis=1), 1e-4)

    def gradient(self, weights: np.ndarray) -> np.ndarray:
        """Derivative of ``weights @ variance()`` with respect to each pair's stiffness block."""
        response = self._solve(self._superpose(np.eye(len(self._rows), dtype=self.dtype)))
        response = response[self._rows]
        weighted = response * np.repeat(weights, self.dims).astype(self.dtype)
        cross = np.empty((len(self._pairs), self.dims, self.dims), self.dtype)
        for block, stop, chosen, rows, columns in self._strips():
            cross[chosen] = (weighted[block] @ response[block.start : stop].T)[rows, columns]
        shape = self.n, self.dims, -1
        own = weighted.reshape(shape) @ response.reshape(shape).transpose(0, 2, 1)
        return cross + cross.transpose(0, 2, 1) - own[self._pairs[:, 0]] - own[self._pairs[:, 1]]


def _invert(matrix: np.ndarray) -> np.ndarray:
    """Invert a positive definite matrix given by its upper triangle, which is overwritten."""
    potrf, potri = lapack.get_lapack_funcs(("potrf", "potri"), (matrix,))
    factor, failed = potrf(matrix.T, lower=True, overwrite_a=True)
    if failed:
        raise np.linalg.LinAlgError("the spring network is not positive definite")
    lower = potri(factor, lower=True, overwrite_c=True)[0]
    full = np.add(lower.T, lower, order="C")
    full.flat[:: len(full) + 1] /= 2
    return full
