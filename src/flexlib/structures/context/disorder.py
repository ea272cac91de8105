"""Which residues of a predicted structure are disordered, going by their pLDDT."""

import numpy as np

from flexlib.structures.chain import Chain
from flexlib.structures.context.subunits import CONTACT, SMALLEST_FOLD
from flexlib.structures.geometry import close_pairs

LOW_PLDDT = 70  # AlphaFold DB's boundary between "confident" and "low"

_SHORTEST_STRETCH = 10  # residues; shorter dips are loops of a fold
_SHORTEST_CONFIDENT = 5  # residues; shorter rises are noise


def runs(mask: np.ndarray) -> np.ndarray:
    """The start and stop of each run of True, shape (runs, 2).

    >>> runs(np.array([True, True, False, True])).tolist()
    [[0, 2], [3, 4]]
    """
    return np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)


def _long_runs(mask: np.ndarray, shortest: int) -> np.ndarray:
    kept = np.zeros(len(mask), bool)
    for start, stop in runs(mask):
        kept[start:stop] = stop - start >= shortest
    return kept


def low_confidence(plddt: np.ndarray) -> np.ndarray:
    """Long stretches of low pLDDT in one chain. All of it, if no part is confident."""
    confident = _long_runs(~(plddt < LOW_PLDDT), min(_SHORTEST_CONFIDENT, len(plddt)))
    if not confident.any():
        return np.ones(len(plddt), bool)
    return _long_runs(~confident, _SHORTEST_STRETCH)


def stranded_pieces(chain: Chain, disordered: np.ndarray, beads: np.ndarray) -> np.ndarray:
    """Confident pieces amid disorder that are too short to fold and touch nothing ordered.

    Predictors are often sure of a helix or a motif that forms only on a partner.
    """
    starts = np.r_[True, (np.diff(chain.part) != 0) | (np.diff(disordered) != 0)]
    piece = np.cumsum(starts) - 1
    short = np.bincount(piece)[piece] < SMALLEST_FOLD
    candidates = short & ~disordered & np.isin(chain.part, chain.part[disordered])
    if not candidates.any():
        return candidates

    owner = np.r_[piece[~disordered], np.full(len(beads), -1)]
    i, j, _ = close_pairs(np.concatenate([chain.ca[~disordered], beads]), CONTACT)
    apart = owner[i] != owner[j]
    return candidates & ~np.isin(piece, np.r_[owner[i[apart]], owner[j[apart]]])
