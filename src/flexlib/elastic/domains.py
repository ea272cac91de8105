"""Rigid domains: clusters of residues whose distances vary little.

A part is cut in two where the distances between the halves vary clearly more than those within
them, and each half is tried again. Only the slowest modes and each node's variance are used, so no
dense covariance is formed.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh
from scipy.ndimage import median_filter
from scipy.spatial.distance import cdist

from flexlib.elastic.modes import slowest_modes
from flexlib.elastic.solver import Network
from flexlib.structures.geometry import close_pairs

SMALLEST_DOMAIN = 22  # packed residues
LEAST_MOTION = 0.5  # Å that distances between two domains vary by, beyond those within them
LEAST_CONTRAST = 1.22  # of distances between two domains over those within the looser, in RMS

_FEWEST_MODES, _MOST_MODES = 12, 80
_RESIDUES_PER_MODE = 60
_LANDMARKS = 300  # distances are taken to at most so many residues of a part
_TRIAL_CUTS = 3
_MOST_ROUNDS = 20
_SMOOTHING = 7  # residues; a run of under half as many joins its neighbours
_CONTACT = 10.0  # Å
_LOCAL = 6  # residues along the chain, within which a contact says nothing of packing


class _Motion(NamedTuple):
    """A covariance as a few modes, and a remainder that is taken to be uncorrelated."""

    xyz: np.ndarray  # (n, 3)
    modes: np.ndarray  # (k, n, 3) in Å, at one standard deviation
    remainder: np.ndarray  # (n,) in Å², along any one direction

    def distance_variance(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """The variance in Å² of the distance from each of `first` to each of `second`."""
        here, there = self.xyz[first], self.xyz[second]
        collective = np.zeros((len(first), len(second)))
        for mode in self.modes:
            # (x_i - x_j) · (u_i - u_j), multiplied out
            stretch = -here @ mode[second].T - mode[first] @ there.T
            stretch += (here * mode[first]).sum(axis=1)[:, None]
            stretch += (there * mode[second]).sum(axis=1)
            collective += stretch**2
        squared = cdist(here, there, "sqeuclidean")
        apart = squared > 0
        variance = self.remainder[first, None] + self.remainder[second]
        variance[apart] += collective[apart] / squared[apart]
        return np.where(apart, variance, 0)


def rigid_domains(network: Network, nodes: np.ndarray, parts: np.ndarray) -> np.ndarray:
    """Number the rigid domain of each of `nodes`, from 0 in order of appearance.

    Parameters
    ----------
    network
        In kT/Å², and best superposed on each of `parts`.
    nodes
        The residues to divide, in sequence order.
    parts
        A label for each of them. No domain spans two parts.
    """
    pending = [np.flatnonzero(parts == part) for part in np.unique(parts)]
    if max(map(len, pending)) >= 2 * SMALLEST_DOMAIN:
        motion = _slow_motion(network, nodes)
    first_row = np.empty(len(nodes), int)
    while pending:
        rows = pending.pop()
        side = _best_cut(motion, rows) if len(rows) >= 2 * SMALLEST_DOMAIN else None
        if side is None:
            first_row[rows] = rows[0]
        else:
            pending += [rows[side], rows[~side]]
    return np.unique(first_row, return_inverse=True)[1]


def _slow_motion(network: Network, nodes: np.ndarray) -> _Motion:
    count = int(np.clip(len(nodes) // _RESIDUES_PER_MODE, _FEWEST_MODES, _MOST_MODES))
    variances, directions = slowest_modes(network, count, nodes)
    modes = directions[:, nodes] * np.sqrt(variances)[:, None, None]
    remainder = network.variance()[nodes] - (modes**2).sum(axis=(0, 2))
    return _Motion(network.xyz[nodes], modes, remainder.clip(0) / 3)


def _packed(xyz: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Which of `rows` touch one far off in sequence. A tail or a lone helix has none."""
    i, j, _ = close_pairs(xyz[rows], _CONTACT)
    distant = rows[j] - rows[i] > _LOCAL
    return np.isin(np.arange(len(rows)), np.r_[i[distant], j[distant]])


def _best_cut(motion: _Motion, rows: np.ndarray) -> np.ndarray | None:
    """A mask of one side of the cut that explains most motion; None if `rows` are one domain."""
    packed = np.flatnonzero(_packed(motion.xyz, rows))
    if len(packed) < 2 * SMALLEST_DOMAIN:
        return None
    landmarks = packed[:: int(np.ceil(len(packed) / _LANDMARKS))]
    variance = motion.distance_variance(rows, rows[landmarks])
    among_landmarks = variance[landmarks]

    best, most_explained = None, 0.0
    for trial in _trial_cuts(among_landmarks):
        side = _two_means(variance, landmarks, trial)
        if any(_packed(motion.xyz, rows[half]).sum() < SMALLEST_DOMAIN for half in (side, ~side)):
            continue
        explained = _explained_motion(among_landmarks, side[landmarks])
        if explained > most_explained:
            best, most_explained = side, explained
    return best


def _trial_cuts(variance: np.ndarray) -> np.ndarray:
    """Halves along each main axis of the variances, taken as squared distances on a map."""
    centred = variance - variance.mean(axis=0)
    centred -= centred.mean(axis=1, keepdims=True)
    axes = eigh(centred, subset_by_index=(0, _TRIAL_CUTS - 1))[1]
    return axes.T > 0


def _two_means(variance: np.ndarray, landmarks: np.ndarray, half: np.ndarray) -> np.ndarray:
    """Improve a cut of the landmarks by k-means, and give every residue to its nearer half."""
    for _ in range(_MOST_ROUNDS):
        to_each_half = [variance[:, own].mean(axis=1) for own in (half, ~half)]
        to_first = to_each_half[0] - to_each_half[0][landmarks[half]].mean() / 2
        to_second = to_each_half[1] - to_each_half[1][landmarks[~half]].mean() / 2
        side = to_first < to_second
        previous, half = half, side[landmarks]
        if (half == previous).all() or half.all() or not half.any():
            break
    return median_filter(side, _SMOOTHING, mode="nearest")


def _explained_motion(variance: np.ndarray, half: np.ndarray) -> float:
    """The variance in Å² per residue that a cut explains; 0 if its halves are not two domains."""
    if half.all() or not half.any():
        return 0.0
    within = [variance[np.ix_(own, own)].mean() for own in (half, ~half)]
    between = variance[np.ix_(half, ~half)].mean()
    excess = between - np.mean(within)
    if excess < LEAST_MOTION**2 or between < LEAST_CONTRAST**2 * max(within):
        return 0.0
    return float(excess * half.mean() * (1 - half.mean()))
