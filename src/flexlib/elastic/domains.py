"""Rigid domains: clusters of residues whose distances vary little.

A part is cut in two so that distances vary least within the halves. The cut stands if superposing
the smaller half on itself takes away much of its motion, and each half is then tried again. The
distances come from the slowest modes and each node's variance, so no dense covariance is formed.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh
from scipy.ndimage import median_filter
from scipy.spatial.distance import cdist

from flexlib.elastic.modes import slowest_modes
from flexlib.elastic.solver import Network
from flexlib.elastic.superposition import Fit
from flexlib.structures.geometry import close_pairs

SMALLEST_DOMAIN = 30  # packed residues
LEAST_SWING = 1.36  # a domain's RMSF when fitted with its neighbour, over that when fitted alone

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
    motion = _slow_motion(network, nodes)
    first_row = np.empty(len(nodes), int)
    while pending:
        rows = pending.pop()
        for side in _cuts(motion, rows):
            if _swing(network, nodes[rows], side) >= LEAST_SWING:
                pending += [rows[side], rows[~side]]
                break
        else:
            first_row[rows] = rows[0]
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


def _cuts(motion: _Motion, rows: np.ndarray) -> list[np.ndarray]:
    """Masks that cut `rows` into two packed halves. The cut that explains most motion is first."""
    packed = np.flatnonzero(_packed(motion.xyz, rows))
    if len(packed) < 2 * SMALLEST_DOMAIN:
        return []
    landmarks = packed[:: math.ceil(len(packed) / _LANDMARKS)]
    variance = motion.distance_variance(rows, rows[landmarks])
    cuts = []
    for trial in _trial_cuts(variance[landmarks]):
        side = _two_means(variance, landmarks, trial)
        sizes = [_packed(motion.xyz, rows[half]).sum() for half in (side, ~side)]
        if min(sizes) >= SMALLEST_DOMAIN:
            cuts.append(side)
    return sorted(cuts, key=lambda side: _variance_within(variance[landmarks], side[landmarks]))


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
    return median_filter(side, _SMOOTHING, mode="mirror")


def _variance_within(variance: np.ndarray, half: np.ndarray) -> float:
    """What k-means minimises."""
    return sum(variance[np.ix_(own, own)].sum() / max(own.sum(), 1) for own in (half, ~half))


def _swing(network: Network, nodes: np.ndarray, side: np.ndarray) -> float:
    """The smaller side's typical RMSF when both are fitted as one, over that when it is alone."""
    smaller = nodes[side if side.mean() < 0.5 else ~side]
    joint, own = (
        network.superposed(Fit.on(np.isin(np.arange(network.n), fitted))).variance()[smaller]
        for fitted in (nodes, smaller)
    )
    return float(np.sqrt(np.median(joint / own)))
