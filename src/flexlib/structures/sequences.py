"""Matching residues between two structures, and finding homologues among many."""

from collections.abc import Iterator, Sequence
from functools import cache
from importlib.util import find_spec
from itertools import islice
from typing import TYPE_CHECKING, Any

import gemmi
import numpy as np

from flexlib.io.errors import log
from flexlib.structures.chain import Chain

if TYPE_CHECKING:
    from scipy import sparse

SAME_PROTEIN = 0.80  # the least identity of two chains whose residues are matched
HOMOLOGOUS = 0.30  # the least identity of two related chains that share a cluster
RELATED_SCORE = 60  # the least score of a local alignment between related chains
_MATRIX, _GAP_OPEN, _GAP_EXTEND = "BLOSUM62", 11, 1
_MOST_TIES = 200  # alignments of equal score that are compared; repeats can have millions
_MANY_PAIRS = 50_000  # about 20 s without pyopal


def align(first: str, second: str, gaps: Sequence[int] = ()) -> np.ndarray:
    """Rows that a global alignment pairs, shape (2, matches).

    `gaps` lists rows of `second` after which residues are known to be missing.

    >>> align("MQIFVKTLTG", "QIFLTG", gaps=[2])
    array([[1, 2, 3, 7, 8, 9],
           [0, 1, 2, 3, 4, 5]])
    """
    if first == second:
        return np.tile(np.arange(len(first)), (2, 1))
    scoring = gemmi.AlignmentScoring("b")  # BLOSUM62
    # A gap costs nothing to open at either end, or where residues are missing.
    gap_opening = np.full(len(second) + 1, scoring.gapo)
    gap_opening[[0, -1]] = 0
    gap_opening[np.asarray(gaps, int) + 1] = 0
    result = gemmi.align_string_sequences(
        _residue_names(first), _residue_names(second), gap_opening.tolist(), scoring
    )
    letters = np.array([list(result.add_gaps(first, 1)), list(result.add_gaps(second, 2))])
    filled = letters != "-"
    rows = filled.cumsum(axis=1) - 1
    return rows[:, filled.all(axis=0)]


def _residue_names(sequence: str) -> list[str]:
    return gemmi.expand_one_letter_sequence(sequence, gemmi.ResidueKind.AA)


def match_residues(ours: Chain, theirs: Chain, least_identity: float = SAME_PROTEIN) -> np.ndarray:
    """Rows that correspond by sequence, shape (2, matches). Numbering plays no part.

    Each chain of `ours` takes the unused chain of `theirs` with the most identical residues;
    among equals, the one with its own id, else the first.
    """
    unused = [(np.flatnonzero(mask), theirs[mask]) for mask in theirs.parts()]
    matches = [np.zeros((2, 0), int)]
    for mask in ours.parts():
        rows, chain = np.flatnonzero(mask), ours[mask]
        candidates = []
        for index, (other_rows, other) in enumerate(unused):
            i, j = align(chain.sequence, other.sequence, other.gaps.tolist())
            identical = int((chain.kind[i] == other.kind[j]).sum())
            if identical >= least_identity * len(i) and _covers_half(len(i), chain, other):
                rank = identical, other.label[0] == chain.label[0]
                candidates.append((rank, index, np.stack([rows[i], other_rows[j]])))
        if candidates:
            _, index, pairs = max(candidates, key=lambda candidate: candidate[0])
            matches.append(pairs)
            del unused[index]
    return np.concatenate(matches, axis=1)


def _covers_half(aligned: int, first: Chain | str, second: Chain | str) -> bool:
    return aligned >= min(len(first), len(second)) / 2


def sequence_identities(
    queries: Sequence[str], targets: Sequence[str] | None = None
) -> "sparse.csr_array":
    """Sequence identity of each related pair, shape (queries, targets).

    A pair is related if its local alignment (BLOSUM62, gaps 11 and 1) scores 60 or more and covers
    half of the shorter chain. Identity is taken over the alignment's length, and is the highest
    among alignments of equal score. Identity from a global alignment would join unrelated proteins.
    Without `targets`, the upper triangle among `queries`.
    """
    from scipy import sparse

    others = queries if targets is None else targets
    identity = sparse.dok_array((len(queries), len(others)))
    for row, column in _high_scoring_pairs(queries, others, upper_triangle=targets is None):
        identity[row, column] = _local_identity(queries[row], others[column])
    return identity.tocsr()


@cache
def _local_aligner() -> Any:
    from Bio.Align import PairwiseAligner, substitution_matrices

    return PairwiseAligner(
        mode="local",
        substitution_matrix=substitution_matrices.load(_MATRIX),
        open_gap_score=-_GAP_OPEN,
        extend_gap_score=-_GAP_EXTEND,
    )


def _local_identity(first: str, second: str) -> float:
    ties = islice(_local_aligner().align(first, second), _MOST_TIES)
    best = max(ties, key=lambda alignment: alignment.counts().identities / alignment.length)
    counts = best.counts()
    if not _covers_half(counts.identities + counts.mismatches, first, second):
        return 0.0
    return counts.identities / best.length


def _high_scoring_pairs(
    queries: Sequence[str], targets: Sequence[str], upper_triangle: bool
) -> Iterator[tuple[int, int]]:
    """pyopal gives Biopython's scores 50 times faster, but has no wheel for every Python."""
    if find_spec("pyopal"):
        import pyopal

        opal = pyopal.Aligner(_MATRIX, gap_open=_GAP_OPEN, gap_extend=_GAP_EXTEND)
        database = pyopal.Database(targets, alphabet=opal.alphabet)
    else:
        opal = None
        if len(queries) * len(targets) > _MANY_PAIRS:
            log.info("aligning without pyopal, which would be faster but needs a compiler here")

    for row, query in enumerate(queries):
        columns = range(row + 1 if upper_triangle else 0, len(targets))
        if not columns:
            continue
        if opal:
            scores = [hit.score for hit in opal.align(query, database, start=columns.start)]
        else:
            scores = [_local_aligner().score(query, targets[column]) for column in columns]
        for column, score in zip(columns, scores, strict=True):
            if score >= RELATED_SCORE:
                yield row, column


def homology_clusters(identity: "sparse.csr_array") -> np.ndarray:
    """Homology groups: single linkage over related pairs that are 30% identical or more."""
    from scipy.sparse.csgraph import connected_components

    return connected_components(identity >= HOMOLOGOUS, directed=False)[1]
