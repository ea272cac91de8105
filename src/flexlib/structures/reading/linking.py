"""The second half of the reader's rules: which amino acids make a chain.

Geometry outranks the records: bonded residues with one chain id are never parted.
"""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from flexlib.structures.atoms import Atoms, among, changes
from flexlib.structures.chain import LONGEST_BOND, LONGEST_STEP, Chain
from flexlib.structures.geometry import norm
from flexlib.structures.reading.amino_acids import ABSENT, AminoAcids
from flexlib.structures.residues import CA, CAPS, OXT

_FEWEST_UNBONDED = 4  # so many amino acids with no bond are a chain in the wrong unit, not ligands
_WIDEST_UNNUMBERED_GAP = 20.0  # Å


def _bonded_to_previous(chain: Chain, longest: float) -> np.ndarray:
    return np.r_[False, norm(np.diff(chain.ca, axis=0)) < longest] & ~changes(chain.label)


def mend_labels(chain: Chain) -> Chain:
    """Where one residue has an id of its own, give it that of the chain that it is bonded into."""
    starts = changes(chain.label)
    alone = starts & np.r_[starts[1:], True]
    if not alone.any():
        return chain
    bonded = (norm(np.diff(chain.ca, axis=0)) < LONGEST_BOND) & (np.diff(chain.resnum) == 1)
    stretch = np.r_[0, np.cumsum(~bonded)]
    usual = dict(zip(stretch[~alone].tolist(), chain.label[~alone].tolist(), strict=True))
    label = chain.label.copy()
    for row in np.flatnonzero(alone):
        label[row] = usual.setdefault(int(stretch[row]), label[row])
    return replace(chain, label=label)


def free_amino_acids(found: AminoAcids, atoms: Atoms) -> np.ndarray:
    """Which are ligands, bonded to nothing. The lone remains of a loop are not."""
    chain, ca = found.chain, found.rows[:, CA]
    terminal, hetero = found.rows[:, OXT] != ABSENT, atoms.hetero[ca]
    real_end = changes(atoms.piece[ca]) & ~_bonded_to_previous(chain, LONGEST_BOND)
    starts = changes(chain.label) | real_end
    linked = _bonded_to_previous(chain, LONGEST_STEP) & ~starts
    lone = ~(linked | np.r_[linked[1:], False])

    free = np.zeros(len(chain), bool)
    if not lone.any():
        return free
    for start, stop in pairwise([*np.flatnonzero(starts).tolist(), len(chain)]):
        rows = slice(start, stop)
        if lone[rows].all():
            free[rows] = hetero[rows] | (stop - start < _FEWEST_UNBONDED)
        elif lone[rows].any():
            follows = np.diff(chain.resnum[rows], prepend=0) == 1
            past_terminus = np.cumsum(terminal[rows]) > (terminal[rows] & follows)
            bonded = start + np.flatnonzero(~lone[rows])
            free[rows] = hetero[rows] | past_terminus
            free[bonded[0] : bonded[-1] + 1] = False
    in_line = ~changes(chain.label)[1:] & (np.diff(chain.resnum) > 0) & ~terminal[:-1]
    between_gaps = np.r_[False, in_line & ~free[:-1]] & np.r_[in_line & ~free[1:], False]
    return free & ~(between_gaps & ~hetero)


@dataclass
class _Growing:
    """A chain so far: the places of its residues, and their numbers with insertion codes."""

    places: list[int]
    numbers: set[tuple[int, str]]


def link_chains(found: AminoAcids, atoms: Atoms) -> list[np.ndarray]:
    """The places of each chain's residues, in order."""
    chain, ca = found.chain, found.rows[:, CA]
    caps_so_far = np.cumsum(among(atoms.resname, CAPS))[ca]
    capped = np.r_[np.diff(caps_so_far) > 0, False]
    # Where chains have ids, caps are as likely to close a gap.
    terminal = (found.rows[:, OXT] != ABSENT) | (capped & (chain.label == ""))
    segment = atoms.segment[ca]
    after_terminus = np.r_[False, terminal[:-1]]
    numbered_back = np.r_[False, np.diff(chain.resnum) < 0]
    said_to_end = changes(atoms.piece[ca], segment) | after_terminus | numbered_back
    starts = changes(chain.label) | (said_to_end & ~_bonded_to_previous(chain, LONGEST_BOND))
    numbers = list(zip(chain.resnum.tolist(), chain.icode.tolist(), strict=True))

    def continues(earlier: _Growing, start: int, stop: int) -> bool:
        last = earlier.places[-1]
        distance = float(norm(chain.ca[start] - chain.ca[last]))
        if distance < LONGEST_BOND:
            return True
        if terminal[last] or segment[last] != segment[start]:
            return False
        if not earlier.numbers.isdisjoint(numbers[start:stop]):
            return False
        ids = chain.resnum[last], chain.resnum[start]
        return bool(chain.label[start]) or _is_gap(*ids, distance, marks_termini=terminal[-1])

    chains: list[_Growing] = []
    latest: dict[str, _Growing] = {}
    for start, stop in pairwise([*np.flatnonzero(starts).tolist(), len(chain)]):
        label = str(chain.label[start])
        if label not in latest or not continues(latest[label], start, stop):
            latest[label] = _Growing([], set())
            chains.append(latest[label])
        latest[label].places.extend(range(start, stop))
        latest[label].numbers.update(numbers[start:stop])
    return [np.array(growing.places) for growing in chains]


def _is_gap(before: int, after: int, distance: float, marks_termini: bool) -> bool:
    """With no chain id to go by, whether a break between two residue numbers is a missing loop."""
    skipped = after - before - 1
    if skipped == 0:  # renumbered, so only the lack of an OXT tells a gap from a terminus
        return marks_termini and distance < _WIDEST_UNNUMBERED_GAP
    starts_afresh = skipped > 10 and after % 100 == 1  # as chains are numbered from 101 or 1001
    return skipped > 0 and not starts_afresh and distance < (skipped + 1) * LONGEST_BOND
