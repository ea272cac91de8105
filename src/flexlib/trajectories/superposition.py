"""Least-squares superposition of many frames at once."""

import numpy as np

_FEW_FRAMES = 60  # for fewer, a decomposition of each is the quicker way
_FLAT = 1e-7  # determinant, at unit norm, below which the points are as good as flat
_SETTLED = 1e-5  # Newton's method doubles the digits, so the next change would be 1e-10
_NEXT, _AFTER_NEXT = [1, 2, 0], [2, 0, 1]


def superposed_moves(frames: np.ndarray, target: np.ndarray, fitted: np.ndarray) -> np.ndarray:
    """Displacements of `frames` (f, n, 3) from `target` (n, 3), after a fit on the `fitted` atoms.

    Single precision stays single. Each product is of one frame, too small for BLAS to use threads.
    """
    precision = np.result_type(frames, np.float32)
    weights = (fitted / fitted.sum())[:, None]
    target = target - (weights * target).sum(axis=0)
    by_axis = frames.transpose(0, 2, 1)
    # One product gives each frame's covariance with the target, and its centre.
    products = by_axis @ np.hstack([weights * target, weights]).astype(precision)
    rotations = best_rotations(products[..., :3]).transpose(0, 2, 1).astype(precision, order="C")
    moves = rotations @ by_axis
    moves -= rotations @ products[..., 3:]
    moves -= np.ascontiguousarray(target.T, precision)
    return moves.transpose(0, 2, 1)


def best_rotations(covariances: np.ndarray) -> np.ndarray:
    """Kabsch's rotations R, for which ``points @ R`` best fits a target.

    `covariances` (f, 3, 3) holds ``points.T @ target`` of each frame, both centred. R is the
    orthogonal factor of that matrix, unless that is a mirror image.

    >>> quarter_turn = np.array([[0.0, 1, 0], [-1, 0, 0], [0, 0, 1]])
    >>> np.allclose(best_rotations(np.diag([3, 2, 1]) @ quarter_turn[None]), quarter_turn)
    True
    """
    if len(covariances) < _FEW_FRAMES:
        return _by_decomposition(covariances)
    matrices = np.array(covariances.transpose(1, 2, 0), float, order="C")
    matrices /= np.sqrt(np.square(matrices).sum(axis=(0, 1))) + np.finfo(float).tiny
    awkward = _cofactors(matrices)[1] < _FLAT
    matrices[..., awkward] = np.eye(3)[..., None]
    rotations = _orthogonal_factors(matrices).transpose(2, 0, 1).copy()
    if awkward.any():
        rotations[awkward] = _by_decomposition(covariances[awkward])
    return rotations


def _by_decomposition(covariances: np.ndarray) -> np.ndarray:
    u, _, vt = np.linalg.svd(covariances.astype(float))
    u[:, :, 2] *= np.sign(np.linalg.det(u @ vt))[:, None]  # never a mirror image
    return u @ vt


def _orthogonal_factors(matrices: np.ndarray) -> np.ndarray:
    """Newton's method: average each matrix (3, 3, f) with its inverse transpose, until they agree.

    It needs only arithmetic on all the frames together, where NumPy decomposes them one by one.
    """
    while True:
        cofactors, determinants = _cofactors(matrices)
        scale = np.cbrt(determinants)  # at a determinant of one, it converges in a few rounds
        matrices, inverses = matrices / scale, cofactors / scale**2
        change = (inverses - matrices) / 2
        matrices += change
        if not np.abs(change).max() > _SETTLED:
            return matrices


def _cofactors(matrices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The cofactors (3, 3, f) and the determinants (f,) of `matrices` (3, 3, f)."""
    below, further = matrices[_NEXT], matrices[_AFTER_NEXT]
    cofactors = below[:, _NEXT] * further[:, _AFTER_NEXT]
    cofactors -= below[:, _AFTER_NEXT] * further[:, _NEXT]
    return cofactors, (matrices[0] * cofactors[0]).sum(axis=0)
