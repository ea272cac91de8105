"""The textbook elastic networks: Gaussian (GNM) and anisotropic (ANM)."""

import numpy as np
from scipy import sparse
from scipy.linalg import lapack
from scipy.sparse import csgraph
from scipy.spatial.distance import cdist

from flexlib.elastic.solver import Network, breadth_first_levels
from flexlib.structures.geometry import close_pairs, unit

STIFFNESS = 30.0  # arbitrary; this large, the solver's faint ground does not show
_LEAST_SQUARED_DISTANCE = 1e-4  # Å²; atoms that coincide would get an infinite spring


def kirchhoff(xyz: np.ndarray, cutoff: float | None = None) -> np.ndarray:
    """The Kirchhoff matrix: unit springs within `cutoff` Å (Eq. 4), or r⁻² for all pairs (Eq. 5).

    The paper's Eq. 5 drops the minus sign of the off-diagonal elements.

    >>> kirchhoff(np.array([[0.0, 0, 0], [4, 0, 0], [8, 0, 0]]), cutoff=5)[1]
    array([-1.,  2., -1.])
    """
    matrix = cdist(xyz, xyz, "sqeuclidean")  # changed in place, since it may take gigabytes
    np.fill_diagonal(matrix, np.inf)
    if cutoff is None:
        np.maximum(matrix, _LEAST_SQUARED_DISTANCE, out=matrix)
        np.divide(-1, matrix, out=matrix)
    else:
        np.multiply(matrix <= cutoff**2, -1.0, out=matrix)
    np.fill_diagonal(matrix, -matrix.sum(axis=1))
    return matrix


def gnm(xyz: np.ndarray, cutoff: float | None = None) -> np.ndarray:
    """GNM mean square fluctuations (Eq. 6), in arbitrary units, shape (n,).

    This is the diagonal of the Kirchhoff matrix's pseudo-inverse, found without eigenvectors:
    add the null space back, factor, and invert the triangle. Pieces that no spring joins are
    solved apart.

    >>> gnm(np.array([[0.0, 0, 0], [4, 0, 0], [8, 0, 0]]), cutoff=5).round(3)
    array([0.556, 0.222, 0.556])
    """
    n = len(xyz)
    matrix = kirchhoff(xyz, cutoff)
    unbroken = matrix.diagonal(1).all()  # each residue is tied to the next
    if not unbroken:
        count, piece = csgraph.connected_components(sparse.csr_array(matrix != 0), directed=False)
        if count > 1:
            profile = np.empty(n)
            for index in range(count):
                profile[piece == index] = gnm(xyz[piece == index], cutoff)
            return profile
    matrix += 1 / n
    factor = lapack.dpotrf(matrix.T, lower=True, overwrite_a=True)[0]
    inverse = lapack.dtrtri(factor, lower=True, overwrite_c=True)[0]
    return np.einsum("ij,ij->j", inverse, inverse) - 1 / n


def gnm_network(xyz: np.ndarray, cutoff: float = 10.0) -> Network:
    """The Gaussian network with a cutoff, for its correlations."""
    return _uniform_network(xyz, cutoff, dims=1)


def anm(xyz: np.ndarray, cutoff: float = 15.0) -> Network:
    """The anisotropic network: equal springs, which resist only stretching, within `cutoff` Å."""
    return _uniform_network(xyz, cutoff, dims=3)


def _uniform_network(xyz: np.ndarray, cutoff: float, dims: int) -> Network:
    i, j, _ = close_pairs(xyz, cutoff)
    axis = unit(xyz[i] - xyz[j]) if dims == 3 else np.ones((len(i), 1))
    pairs = np.stack([i, j], axis=1)
    springs = STIFFNESS * axis[:, :, None] * axis[:, None]
    return Network(xyz, pairs, springs, breadth_first_levels(len(xyz), pairs))
