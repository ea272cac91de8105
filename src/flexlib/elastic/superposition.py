"""Superposition of small displacements, which is a linear projection.

A least-squares fit takes from a displacement x its share of rigid motion: x - R Qᵀ x. The columns
of Q are an orthonormal basis of the translations and rotations of the fitted nodes, and those of R
are the same motions, carried over to every node that moves with them. The covariance after any
fit therefore follows from one solved network.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np


class Fit(NamedTuple):
    """Which nodes are superposed together, and on which of them.

    The arrays may stop short of the network's last nodes, which are then in no group.

    Attributes
    ----------
    group
        An integer for each node. The nodes of one group are moved as one rigid body.
    fitted
        Whether each node counts in its group's fit. A group needs three that are not in line.
    """

    group: np.ndarray
    fitted: np.ndarray

    @classmethod
    def on(cls, fitted: np.ndarray) -> "Fit":
        """Superpose everything on the nodes of one mask."""
        return cls(np.zeros(len(fitted), int), fitted)


class RigidBody(NamedTuple):
    """One group of a fit, as matrices with a row per degree of freedom of its nodes."""

    rows: np.ndarray | slice  # those degrees of freedom, in the whole network
    motions: np.ndarray  # R
    basis: np.ndarray  # Q: as R on the fitted nodes, and zero on the others


def degrees_of_freedom(nodes: np.ndarray, dims: int) -> np.ndarray:
    """The matrix rows of each node, shape (len(nodes), dims).

    >>> degrees_of_freedom(np.array([0, 2]), 3).tolist()
    [[0, 1, 2], [6, 7, 8]]
    """
    return nodes[:, None] * dims + np.arange(dims)


def _translations_and_rotations(offsets: np.ndarray) -> np.ndarray:
    """Unit shifts along x, y and z, and turns about them, for points at `offsets`: (3n, 6)."""
    turns = np.cross(np.eye(3), offsets[:, None]).transpose(0, 2, 1)
    shifts = np.broadcast_to(np.eye(3), turns.shape)
    return np.concatenate([shifts, turns], axis=2).reshape(-1, 6)


def rigid_motions(xyz: np.ndarray, dims: int = 3) -> np.ndarray:
    """Orthonormal basis of translations and rotations, shape (3n, 6); (n, 1) if `dims` is 1."""
    if dims == 1:
        return np.full((len(xyz), 1), len(xyz) ** -0.5)
    return np.linalg.qr(_translations_and_rotations(xyz - xyz.mean(axis=0)))[0]


def _carried_motions(xyz: np.ndarray, fitted: np.ndarray, dims: int) -> np.ndarray:
    """Rigid motions of all the points, combined so as to be orthonormal on the fitted ones."""
    if fitted.all():
        return rigid_motions(xyz, dims)
    if dims == 1:
        return np.full((len(xyz), 1), fitted.sum() ** -0.5)
    motions = _translations_and_rotations(xyz - xyz[fitted].mean(axis=0))
    basis = rigid_motions(xyz[fitted])
    combination = np.linalg.lstsq(motions[np.repeat(fitted, 3)], basis, rcond=None)[0]
    return motions @ combination


def rigid_bodies(xyz: np.ndarray, fit: Fit | None, dims: int, dtype: np.dtype) -> list[RigidBody]:
    """The matrices of each group of a fit. With no fit, all the nodes are fitted as one."""
    if fit is None:
        motions = rigid_motions(xyz, dims).astype(dtype)
        return [RigidBody(slice(None), motions, motions)]
    bodies = []
    for group in np.unique(fit.group):
        nodes = np.flatnonzero(fit.group == group)
        fitted = fit.fitted[nodes]
        if not fitted.any():
            raise ValueError(f"group {group} has no node to be fitted on")
        motions = _carried_motions(xyz[nodes], fitted, dims).astype(dtype)
        basis = motions * np.repeat(fitted, dims)[:, None]
        bodies.append(RigidBody(degrees_of_freedom(nodes, dims).ravel(), motions, basis))
    return bodies


def remove_rigid_motion(displacements: np.ndarray, bodies: Sequence[RigidBody]) -> np.ndarray:
    """Superpose displacements, which have a row per degree of freedom: (I - R Qᵀ) x."""
    superposed = displacements.copy()
    for body in bodies:
        superposed[body.rows] -= body.motions @ (body.basis.T @ displacements[body.rows])
    return superposed


def balance_forces(forces: np.ndarray, bodies: Sequence[RigidBody]) -> np.ndarray:
    """Cancel each body's net force and torque on its fitted nodes: the transpose, (I - Q Rᵀ) f."""
    balanced = forces.copy()
    for body in bodies:
        balanced[body.rows] -= body.basis @ (body.motions.T @ forces[body.rows])
    return balanced
