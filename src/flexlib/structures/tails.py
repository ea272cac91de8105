"""Long ends that touch nothing. Their coordinates are one guess among countless others."""

import numpy as np

from flexlib.structures.chain import Chain
from flexlib.structures.geometry import close_pairs, kd_tree, norm, shift_along_chain

SHORTEST_TAIL = 15  # residues; the model reads shorter ones from their coordinates
_CONTACT = 8.0  # Å between C-alpha atoms, or to a partner's bead
_LEAST_SEPARATION = 7  # residues; closer ones touch in any coil
_WINDOW = 11  # residues over which contacts are averaged
_FOLDED = 1.0  # contacts a residue; a coil that brushes itself has fewer
_HELIX_SPANS = {3: 6.0, 4: 7.0}  # at most so many Å to the residue so many places on
_HELIX_RUN = 5  # such residues in a row make two turns


def loose_tails(
    chain: Chain, beads: np.ndarray | None = None, shortest: int = SHORTEST_TAIL
) -> np.ndarray:
    """Residues of long ends that have no fold or helix and touch nothing else, shape (n,).

    A chain that is folded nowhere has no tail: there is nothing else of it to predict.
    """
    i, j, _ = close_pairs(chain.ca, _CONTACT)
    tertiary = (j - i >= _LEAST_SEPARATION) | (chain.part[i] != chain.part[j])
    i, j = np.r_[i[tertiary], j[tertiary]], np.r_[j[tertiary], i[tertiary]]
    structured = _is_folded(np.bincount(i, minlength=len(chain)))
    one_fold = chain.part[0] == chain.part[-1] and structured.any()
    if one_fold and not _long_ends(chain, structured, shortest).any():
        return np.zeros(len(chain), bool)  # most chains; what follows could only shorten an end
    structured |= _in_helix(chain)
    if beads is not None and len(beads):
        structured |= kd_tree(beads).query(chain.ca)[0] < _CONTACT

    # An end may brush itself, as any coil does, but not the rest of the molecule.
    ends = _long_ends(chain, structured, shortest)
    structured[i[~ends[j] | (chain.part[i] != chain.part[j])]] = True
    return _long_ends(chain, structured, shortest)


def _long_ends(chain: Chain, structured: np.ndarray, shortest: int) -> np.ndarray:
    """What precedes each chain's first structured residue or follows its last, if it is long."""
    ends = np.zeros(len(chain), bool)
    starts = np.flatnonzero(np.diff(chain.part)) + 1
    for rows in np.split(np.arange(len(chain)), starts):
        for inwards in rows, rows[::-1]:
            length = structured[inwards].argmax()
            if length >= shortest:
                ends[inwards[:length]] = True
    return ends


def _is_folded(contacts: np.ndarray) -> np.ndarray:
    totals = np.convolve(contacts, np.ones(_WINDOW))[_WINDOW // 2 :][: len(contacts)]
    return (contacts > 0) & (totals >= _FOLDED * _WINDOW)


def _in_helix(chain: Chain) -> np.ndarray:
    turning = np.ones(len(chain), bool)
    for offset, most in _HELIX_SPANS.items():
        turning &= norm(shift_along_chain(chain.ca, chain.linked, offset) - chain.ca) < most
    run_ends = np.convolve(turning, np.ones(_HELIX_RUN))[: len(chain)] == _HELIX_RUN
    # A run's last residue is four short of the helix's end, and four past its start.
    reach = max(_HELIX_SPANS)
    return np.convolve(run_ends, np.ones(2 * reach + 1))[reach:][: len(chain)] > 0
