"""Which residues of a predicted structure are disordered, going by their pLDDT."""

import numpy as np

from flexlib.structures.chain import Chain
from flexlib.structures.context.subunits import CONTACT
from flexlib.structures.geometry import close_pairs

LOW_PLDDT = 70  # AlphaFold DB's boundary between "confident" and "low"
_VERY_LOW_PLDDT = 50  # and between "low" and "very low"
_LEAST_SEPARATION = 7  # residues; closer ones touch in any coil
_WINDOW = 11  # residues over which contacts are averaged
_PACKED = 1.5  # contacts a residue; a fold has 3 or 4
_SHORTEST_PIECE = 15  # residues, as of a helix that stands by itself
_SHORTEST_STRETCH = 10  # residues; shorter dips are loops of a fold
_SHORTEST_END = 5  # residues; even so few would sway a superposition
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


def has_confident_part(chain: Chain) -> bool:
    """Whether a predictor was sure of any of a chain. If not, its fold may have failed."""
    confident = ~(chain.bcolumn < LOW_PLDDT)  # NaN is unknown, not low
    return bool(_long_runs(confident, min(_SHORTEST_CONFIDENT, len(chain))).any())


def low_confidence(chain: Chain) -> np.ndarray:
    """One chain's long stretches of very low pLDDT, or of low pLDDT and no fold.

    Small domains, such as RAF1's first two, are often folded well at a pLDDT of 50 to 70.
    """
    low, very_low = chain.bcolumn < LOW_PLDDT, chain.bcolumn < _VERY_LOW_PLDDT
    if not low.any():
        return low
    i, j, _ = close_pairs(chain.ca, CONTACT)
    tertiary = (j - i >= _LEAST_SEPARATION) & ~very_low[i] & ~very_low[j]
    contacts = np.bincount(np.r_[i[tertiary], j[tertiary]], minlength=len(chain))
    nearby = np.convolve(contacts, np.ones(_WINDOW) / _WINDOW)[_WINDOW // 2 :][: len(chain)]
    trusted = ~low | (~very_low & (nearby >= _PACKED))
    trusted = _long_runs(trusted, min(_SHORTEST_CONFIDENT, len(chain)))
    ends = (np.cumsum(trusted) == 0) | (np.cumsum(trusted[::-1])[::-1] == 0)
    return _long_runs(~trusted, _SHORTEST_STRETCH) | _long_runs(ends, _SHORTEST_END)


def stranded_pieces(chain: Chain, disordered: np.ndarray, beads: np.ndarray) -> np.ndarray:
    """Confident pieces amid disorder that are too short to fold and touch nothing ordered.

    Predictors are often sure of a helix or a motif that forms only on a partner.
    """
    starts = np.r_[True, (np.diff(chain.part) != 0) | (np.diff(disordered) != 0)]
    piece = np.cumsum(starts) - 1
    short = np.bincount(piece)[piece] < _SHORTEST_PIECE
    candidates = short & ~disordered & np.isin(chain.part, chain.part[disordered])
    if not candidates.any():
        return candidates

    owner = np.r_[piece[~disordered], np.full(len(beads), -1)]
    i, j, _ = close_pairs(np.concatenate([chain.ca[~disordered], beads]), CONTACT)
    apart = owner[i] != owner[j]
    return candidates & ~np.isin(piece, np.r_[owner[i[apart]], owner[j[apart]]])
