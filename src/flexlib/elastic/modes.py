"""Collective motion in a network: who moves with whom, and the slowest modes."""

import numpy as np
from scipy.sparse.linalg import LinearOperator, eigsh

from flexlib.elastic.solver import Network
from flexlib.elastic.superposition import degrees_of_freedom

_TOLERANCE = 1e-6  # of each mode's variance, relative


def to_correlation(covariance: np.ndarray) -> np.ndarray:
    """Turn a covariance matrix into correlations."""
    deviation = np.sqrt(covariance.diagonal())
    return covariance / np.outer(deviation, deviation)


def cross_correlation(network: Network, nodes: np.ndarray | None = None) -> np.ndarray:
    """Correlation of displacements between `nodes` (all by default), from -1 to 1."""
    nodes = np.arange(network.n) if nodes is None else nodes
    covariance = np.zeros((len(nodes), len(nodes)))
    for rows in degrees_of_freedom(nodes, network.dims).T:  # x, then y, then z
        forces = np.zeros((network.n * network.dims, len(nodes)), network.dtype)
        forces[rows, np.arange(len(nodes))] = 1
        covariance += network.respond(forces)[rows]
    return to_correlation((covariance + covariance.T) / 2)


def slowest_modes(
    network: Network, count: int = 1, nodes: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """The principal components of the motion of `nodes` (all by default), largest first.

    Returns
    -------
    variances
        Of each mode, summed over `nodes`, shape (count,).
    directions
        Shape (count, n, dims), and of unit length over `nodes`. Any other node gets the
        displacement with which it follows them, on average.
    """
    nodes = np.arange(network.n) if nodes is None else nodes
    rows = degrees_of_freedom(nodes, network.dims).ravel()

    def respond(forces: np.ndarray) -> np.ndarray:
        everywhere = np.zeros((network.n * network.dims, *forces.shape[1:]), network.dtype)
        everywhere[rows] = forces
        return network.respond(everywhere)

    covariance = LinearOperator((len(rows), len(rows)), lambda x: respond(x)[rows], dtype=float)
    start = np.random.default_rng(0).normal(size=len(rows))
    variances, vectors = eigsh(covariance, count, v0=start, tol=_TOLERANCE)
    variances, vectors = variances[::-1], vectors[:, ::-1]

    largest = np.abs(vectors).argmax(axis=0)
    vectors = vectors * np.sign(vectors[largest, np.arange(count)])  # the sign is arbitrary; fix it
    directions = respond(vectors) / variances
    directions[rows] = vectors
    return variances, directions.T.reshape(count, network.n, network.dims)
