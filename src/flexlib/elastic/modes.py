"""Collective motion in a network: who moves with whom, and the slowest modes."""

import numpy as np
from scipy.sparse.linalg import LinearOperator, eigsh

from flexlib.elastic.solver import Network


def to_correlation(covariance: np.ndarray) -> np.ndarray:
    """Turn a covariance matrix into correlations."""
    spread = np.sqrt(covariance.diagonal())
    return covariance / np.outer(spread, spread)


def cross_correlation(network: Network, rows: np.ndarray | None = None) -> np.ndarray:
    """Correlation of displacements between the residues in `rows` (all by default), -1 to 1."""
    rows = np.arange(network.n) if rows is None else rows
    covariance = np.zeros((len(rows), len(rows)))
    for axis in range(network.dims):
        freedoms = rows * network.dims + axis
        forces = np.zeros((network.n * network.dims, len(rows)), network.dtype)
        forces[freedoms, np.arange(len(rows))] = 1
        covariance += network.respond(forces)[freedoms]
    return to_correlation((covariance + covariance.T) / 2)


def slowest_modes(network: Network, count: int = 1) -> tuple[np.ndarray, np.ndarray]:
    """Variances, shape (count,), and unit directions, shape (count, n, dims), slowest first."""
    size = network.n * network.dims
    operator = LinearOperator((size, size), network.respond, dtype=float)
    start = np.random.default_rng(0).normal(size=size)
    variances, vectors = eigsh(operator, count, v0=start, tol=1e-6)
    vectors *= np.sign(vectors[np.abs(vectors).argmax(axis=0), np.arange(count)])
    return variances[::-1], vectors.T[::-1].reshape(count, network.n, network.dims)
