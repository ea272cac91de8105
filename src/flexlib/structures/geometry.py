"""Small geometric helpers on arrays of points."""

from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from scipy.spatial import cKDTree

_TINY = 1e-12


def norm(vectors: np.ndarray) -> np.ndarray:
    """Length along the last axis."""
    return np.sqrt(dot(vectors, vectors))


def dot(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Scalar product along the last axis."""
    return np.einsum("...i,...i->...", a, b)


def cross(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Vector product of rows, shape (n, 3). On a chain's worth, `np.cross` is thrice as slow."""
    following, preceding = [1, 2, 0], [2, 0, 1]
    return a.take(following, -1) * b.take(preceding, -1) - a.take(preceding, -1) * b.take(
        following, -1
    )


def unit(vectors: np.ndarray) -> np.ndarray:
    """Directions along the last axis; a zero vector stays zero."""
    return vectors / (norm(vectors)[..., None] + _TINY)


def kd_tree(xyz: np.ndarray) -> "cKDTree":
    """A tree for finding neighbours. SciPy loads slowly, so only when one is first needed."""
    from scipy.spatial import cKDTree

    return cKDTree(xyz)


def close_pairs(xyz: np.ndarray, cutoff: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Indices i < j of the points within `cutoff` of each other, and their distances."""
    i, j = np.ascontiguousarray(kd_tree(xyz).query_pairs(cutoff, output_type="ndarray").T)
    return i, j, norm(xyz.take(i, axis=0) - xyz.take(j, axis=0))


def torsion(a: np.ndarray, b: np.ndarray, c: np.ndarray, d: np.ndarray) -> np.ndarray:
    """Cosine and sine of the dihedral angle a-b-c-d, shape (n, 2)."""
    axis = unit(c - b)
    first, second = unit(cross(b - a, axis)), unit(cross(axis, d - c))
    return np.stack([dot(first, second), dot(cross(first, second), axis)], axis=-1)


def shift_along_chain(values: np.ndarray, linked: np.ndarray, offset: int) -> np.ndarray:
    """Each residue's value `offset` places along the chain; NaN across a break or an end."""
    run = np.concatenate([[0], np.cumsum(~linked)])
    rows = np.arange(len(run)) + offset
    inside = np.minimum(np.maximum(rows, 0), len(run) - 1)
    shifted = values[inside].astype(float)
    shifted[(rows != inside) | (run[inside] != run)] = np.nan
    return shifted


def superpose(frames: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Fit each of `frames` (f, n, 3) onto `target` (n, 3) by least squares (Kabsch).

    >>> points = np.array([[0.0, 0, 0], [1, 0, 0], [0, 2, 0], [0, 0, 3]])
    >>> turned = points[:, [1, 2, 0]] + 5
    >>> np.allclose(superpose(turned[None], points)[0], points)
    True
    """
    centre = target.mean(axis=0)
    u, _, vt = np.linalg.svd(frames.transpose(0, 2, 1) @ (target - centre))
    u[:, :, 2] *= np.sign(np.linalg.det(u @ vt))[:, None]  # never a mirror image
    rotation = u @ vt
    weights = np.full((1, len(target)), 1 / len(target))
    middle = weights @ frames  # each frame's centre, faster than by mean()
    return frames @ rotation + (centre - middle @ rotation)
