from dataclasses import replace

import numpy as np
import pytest
from helpers import CHAIN
from hypothesis import given
from hypothesis import strategies as st

from flexlib.structures import sequences
from flexlib.structures.chain import join
from flexlib.structures.sequences import homology_clusters, match_residues, sequence_identities

UBIQUITIN = CHAIN.sequence
NEDD8 = "MLIKVKTLTGKEIEIDIEPTDKVERIKERVEEKEGIPPQQQRLIYSGKQMNDEKTAADYKILGGSVLHLVLALRGG"


def test_identity_is_taken_over_the_alignment_with_its_gaps():
    substituted = UBIQUITIN[:20] + "WW" + UBIQUITIN[22:]
    deleted = UBIQUITIN[:30] + UBIQUITIN[34:]
    under_half = UBIQUITIN[:30] + "W" * 46
    targets = [substituted, deleted, NEDD8, under_half, UBIQUITIN[::-1]]
    same_as_nedd8 = sum(a == b for a, b in zip(UBIQUITIN, NEDD8, strict=True))
    expected = np.array([74, 72, same_as_nedd8, 0, 0]) / 76
    np.testing.assert_allclose(sequence_identities([UBIQUITIN], targets).toarray()[0], expected)


def mutants(seed, count=8):
    """Ubiquitin with more and more substitutions and deletions, past the edge of being related."""
    rng = np.random.default_rng(seed)
    for share in np.linspace(0, 0.9, count):
        random = rng.choice(list("ACDEFGHIKLMNPQRSTVWYX"), 76)
        letters = np.where(rng.random(76) < share, random, list(UBIQUITIN))
        yield "".join(letters[rng.random(76) > share / 10])


@given(st.integers(0, 999))
def test_identities_are_the_same_without_pyopal_and_in_either_order(seed):
    chains = list(mutants(seed))
    found = sequence_identities(chains).toarray()
    assert 0 < np.count_nonzero(found) < 28
    np.testing.assert_array_equal(sequence_identities(chains[::-1]).toarray()[::-1, ::-1].T, found)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sequences, "find_spec", lambda name: None)
        np.testing.assert_array_equal(sequence_identities(chains).toarray(), found)


def test_clusters_link_through_a_third_chain():
    first, second = UBIQUITIN, UBIQUITIN[::-1]
    assert len(set(homology_clusters(sequence_identities([first, second])))) == 2
    assert len(set(homology_clusters(sequence_identities([first, second, first + second])))) == 1


def test_each_chain_is_matched_once_and_prefers_its_own_id():
    other = replace(CHAIN, label=np.full(76, "B"), part=CHAIN.part + 1)
    ours, theirs = match_residues(join([CHAIN[5:], other]), join([other, CHAIN]))
    assert ours.tolist() == list(range(71 + 76))
    assert theirs.tolist() == [*range(81, 152), *range(76)]
    assert match_residues(CHAIN, replace(CHAIN, kind=CHAIN.kind[::-1])).size == 0
