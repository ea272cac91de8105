"""The Hessian of a sparse spring network, factored so that its inverse is never formed.

Breadth-first search sorts the nodes into levels such that springs only join the same or adjacent
levels. The Hessian is then block tridiagonal, and two sweeps over the blocks give the diagonal of
its inverse (Takahashi's recurrence). The cost is cubic in the largest level, a cross-section of
the protein, instead of in the whole.
"""

from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from flexlib.elastic.superposition import degrees_of_freedom

_SMALLEST_BLOCK = 120  # in matrix rows; smaller blocks cost more in calls than in arithmetic


class Strip(NamedTuple):
    """The springs that start in one block, and end in it or in the next.

    `rows` and `columns` index their stiffness blocks, counted from the block's first row.
    """

    block: slice
    reach: slice  # this block and the next
    springs: np.ndarray  # (s,) indices of the pairs
    rows: np.ndarray  # (s, dims, 1)
    columns: np.ndarray  # (s, 1, dims)


class Hessian:
    """A factored Hessian. Its methods take and give rows in the order of the nodes.

    `pairs`, `springs` and `level` are as for :class:`flexlib.elastic.solver.Network`, and `ground`
    is a stiffness that ties every node to its place.
    """

    def __init__(self, pairs: np.ndarray, springs: np.ndarray, level: np.ndarray, ground: float):
        self.n, self.dims, self.dtype = len(level), springs.shape[1], springs.dtype
        by_level = np.argsort(level, kind="stable")
        rank = np.argsort(by_level)
        self._sort = degrees_of_freedom(by_level, self.dims).ravel()
        self._unsort = degrees_of_freedom(rank, self.dims).ravel()
        self._pairs = np.sort(rank[pairs], axis=1)
        self._blocks = _merge_levels(np.bincount(level) * self.dims)

        self._inverses: list[np.ndarray] = []  # of each block's Schur complement
        self._links: list[sparse.csr_array] = []  # from each block to the next
        on_diagonal = self._sum_at_nodes(springs) + ground * np.eye(self.dims)
        for strip in self._strips():
            block, link = self._assemble(strip, springs, on_diagonal)
            if self._inverses:
                from_previous = self._links[-1].T
                block -= from_previous @ (from_previous @ self._inverses[-1]).T
            self._inverses.append(_invert(block))
            self._links.append(link)

    def _strips(self) -> Iterator[Strip]:
        first_row = self._pairs[:, 0] * self.dims
        following = [*self._blocks[1:], self._blocks[-1]]
        for block, after in zip(self._blocks, following, strict=True):
            springs = np.flatnonzero((first_row >= block.start) & (first_row < block.stop))
            first, second = self._pairs[springs].T
            rows = degrees_of_freedom(first, self.dims) - block.start
            columns = degrees_of_freedom(second, self.dims) - block.start
            reach = slice(block.start, after.stop)
            yield Strip(block, reach, springs, rows[:, :, None], columns[:, None, :])

    def _sum_at_nodes(self, springs: np.ndarray) -> np.ndarray:
        """The summed stiffness of each node's springs, shape (n, dims, dims), sorted by level."""
        first, second = self._pairs.T
        total = np.empty((self.n, self.dims, self.dims))
        for row, column in np.ndindex(self.dims, self.dims):
            element = springs[:, row, column]
            total[:, row, column] = np.bincount(first, element, self.n)
            total[:, row, column] += np.bincount(second, element, self.n)
        return total

    def _assemble(
        self, strip: Strip, springs: np.ndarray, on_diagonal: np.ndarray
    ) -> tuple[np.ndarray, sparse.csr_array]:
        """One diagonal block of the Hessian (its upper triangle), and its link to the next."""
        start, stop = strip.block.start, strip.block.stop
        size = stop - start
        within = strip.columns[:, 0, 0] < size
        onward = ~within

        block = np.zeros((size, size), self.dtype)
        block[strip.rows[within], strip.columns[within]] = -springs[strip.springs[within]]
        own = np.arange(size).reshape(-1, self.dims)
        nodes = slice(start // self.dims, stop // self.dims)
        block[own[:, :, None], own[:, None, :]] = on_diagonal[nodes]

        rows, columns = np.broadcast_arrays(strip.rows[onward], strip.columns[onward] - size)
        values = -springs[strip.springs[onward]]
        shape = size, strip.reach.stop - stop
        link = sparse.csr_array((values.ravel(), (rows.ravel(), columns.ravel())), shape=shape)
        return block, link

    def solve(self, forces: np.ndarray) -> np.ndarray:
        """The displacements under `forces`, which has a row per degree of freedom."""
        x = forces[self._sort].astype(self.dtype, copy=False)
        steps = list(zip(self._blocks, self._blocks[1:], self._inverses, self._links, strict=False))
        for block, after, inverse, link in steps:
            x[after] -= link.T @ (inverse @ x[block])
        last = self._blocks[-1]
        x[last] = self._inverses[-1] @ x[last]
        for block, after, inverse, link in reversed(steps):
            x[block] = inverse @ (x[block] - link @ x[after])
        return x[self._unsort]

    @cached_property
    def inverse_diagonal(self) -> np.ndarray:
        """The diagonal of the inverse, from the last block back to the first."""
        covariance = self._inverses[-1]
        diagonals = [covariance.diagonal()]
        for inverse, link in zip(self._inverses[-2::-1], self._links[-2::-1], strict=True):
            coupling = link.T @ inverse
            covariance = inverse + coupling.T @ (covariance @ coupling)
            diagonals.append(covariance.diagonal().copy())  # a view would keep the block alive
        return np.concatenate(diagonals[::-1])[self._unsort]

    def spring_gradient(self, response: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """For each pair, minus the sum of w s sᵀ over the columns of `response`: (p, dims, dims).

        Here s is how far a column stretches the pair, and w is that column's entry in `weights`.
        """
        response = response[self._sort]
        weighted = response * weights.astype(self.dtype)
        between = np.empty((len(self._pairs), self.dims, self.dims), self.dtype)
        for strip in self._strips():
            products = weighted[strip.block] @ response[strip.reach].T
            between[strip.springs] = products[strip.rows, strip.columns]
        by_node = self.n, self.dims, -1
        own = weighted.reshape(by_node) @ response.reshape(by_node).transpose(0, 2, 1)
        first, second = self._pairs.T
        return between + between.transpose(0, 2, 1) - own[first] - own[second]


def _merge_levels(sizes: np.ndarray) -> list[slice]:
    """The matrix rows of each block: consecutive levels, merged until they are worth a call."""
    ends = np.cumsum(sizes)
    bounds = [0]
    for end in ends:
        if end - bounds[-1] >= _SMALLEST_BLOCK or end == ends[-1]:
            bounds.append(end)
    return [slice(start, stop) for start, stop in pairwise(bounds)]


def _invert(matrix: np.ndarray) -> np.ndarray:
    """Invert a positive definite matrix given by its upper triangle, which is overwritten."""
    cholesky, invert_factor = lapack.get_lapack_funcs(("potrf", "potri"), (matrix,))
    factor, failed = cholesky(matrix.T, lower=True, overwrite_a=True)
    if failed:
        raise np.linalg.LinAlgError("the spring network is not positive definite")
    lower = invert_factor(factor, lower=True, overwrite_c=True)[0]
    inverse = np.add(lower.T, lower, order="C")
    np.fill_diagonal(inverse, lower.diagonal())
    return inverse
