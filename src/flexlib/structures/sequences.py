"""Matching residues between two structures, and finding homologues among many."""

from collections.abc import Sequence

import gemmi
import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from flexlib.structures.chain import Chain


def align(first: str, second: str, gaps: Sequence[int] = ()) -> np.ndarray:
    """Rows that a global alignment pairs, shape (2, matches).

    `gaps` lists rows of `second` after which residues are known to be missing.

    >>> align("MQIFVKTLTG", "QIFLTG", gaps=[2])
    array([[1, 2, 3, 7, 8, 9],
           [0, 1, 2, 3, 4, 5]])
    """
    if first == second:
        return np.tile(np.arange(len(first)), (2, 1))
    scoring = gemmi.AlignmentScoring("b")
    opening = np.full(len(second) + 1, scoring.gapo)
    opening[[0, -1, *(np.asarray(gaps, int) + 1)]] = 0
    names = (gemmi.expand_one_letter_sequence(s, gemmi.ResidueKind.AA) for s in (first, second))
    result = gemmi.align_string_sequences(next(names), next(names), opening.tolist(), scoring)
    filled = np.array([list(result.add_gaps(first, 1)), list(result.add_gaps(second, 2))]) != "-"
    return (filled.cumsum(axis=1) - 1)[:, filled.all(axis=0)]


def match_residues(ours: Chain, theirs: Chain, least_identity: float = 0.8) -> np.ndarray:
    """Rows that correspond by sequence, shape (2, matches). Numbering plays no part.

    Each chain of `ours` takes the unused chain of `theirs` with the most identical residues;
    among equals, the one with its own id, else the first.
    """
    free = {part: np.flatnonzero(theirs.part == part) for part in dict.fromkeys(theirs.part)}
    found = [np.zeros((2, 0), int)]
    for part in dict.fromkeys(ours.part):
        rows = np.flatnonzero(ours.part == part)
        sequence, options = ours[rows].sequence, []
        for key, others in free.items():
            other = theirs[others]
            i, j = align(sequence, other.sequence, other.gaps.tolist())
            same = int((ours.kind[rows[i]] == other.kind[j]).sum())
            if same >= least_identity * len(i) and 2 * len(i) >= min(len(rows), len(other)):
                rank = same, other.label[0] == ours.label[rows[0]]
                options.append((rank, key, np.stack([rows[i], others[j]])))
        if options:
            _, key, pairs = max(options, key=lambda option: option[0])
            found.append(pairs)
            del free[key]
    return np.concatenate(found, axis=1)


def sequence_identities(
    queries: Sequence[str], targets: Sequence[str] | None = None
) -> sparse.csr_array:
    """Sequence identity of each related pair, shape (queries, targets).

    A pair is related if its local alignment (BLOSUM62, gaps 11 and 1) scores 60 or more and covers
    half of the shorter chain. Identity is taken over the alignment's length. Identity from a global
    alignment would join unrelated proteins. Without `targets`, the upper triangle among `queries`.
    """
    import pyopal

    aligner = pyopal.Aligner("BLOSUM62", gap_open=11, gap_extend=1)
    others = queries if targets is None else targets
    database = pyopal.Database(others, alphabet=aligner.alphabet)
    found = sparse.dok_array((len(queries), len(others)))
    for row, query in enumerate(queries):
        start = row + 1 if targets is None else 0
        scores = aligner.align(query, database, start=start) if start < len(others) else []
        strong = [hit.target_index for hit in scores if hit.score >= 60]
        hits = aligner.align(query, database.extract(strong), mode="full") if strong else []
        for column, hit in zip(strong, hits, strict=True):
            same, differing = hit.alignment.count("M"), hit.alignment.count("X")
            if 2 * (same + differing) >= min(len(query), len(others[column])):
                found[row, column] = same / len(hit.alignment)
    return found.tocsr()


HOMOLOGOUS = 0.30


def homology_clusters(identity: sparse.csr_array) -> np.ndarray:
    """Homology groups: single linkage over related pairs that are 30% identical or more."""
    return csgraph.connected_components(identity >= HOMOLOGOUS, directed=False)[1]
