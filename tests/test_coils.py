"""Built residues, and the loose tails of a chain."""

from dataclasses import replace

import numpy as np
import pytest
from helpers import CHAIN
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from flexlib.structures.chain import join
from flexlib.structures.coils import STEP, build_missing
from flexlib.structures.tails import loose_tails


def without(rows, chain=CHAIN):
    atoms = chain.atoms.copy()
    atoms[rows] = np.nan
    return replace(chain, atoms=atoms)


def extended(ca):
    """Ubiquitin, and then more residues at `ca`."""
    return join([CHAIN, CHAIN[np.zeros(len(ca), int)].trace().at(ca)])


@given(st.integers(0, 75), st.integers(1, 40), st.integers(0, 999))
def test_built_residues_join_the_chain_and_move_with_it(start, count, seed):
    rows = slice(start, start + count)
    built = build_missing(without(rows))
    steps = np.linalg.norm(np.diff(built.ca, axis=0), axis=1)
    np.testing.assert_allclose(steps, STEP, atol=0.15)
    np.testing.assert_array_equal(without(rows, built).atoms, without(rows).atoms)

    turn = Rotation.random(rng=seed).as_matrix()
    turned = build_missing(without(rows, replace(CHAIN, atoms=CHAIN.atoms @ turn + 9)))
    np.testing.assert_allclose(turned.ca, built.ca @ turn + 9, atol=1e-6)


def test_a_built_end_leads_away_from_the_body():
    built = build_missing(without(slice(60, None)))
    radius = np.linalg.norm(built.ca - CHAIN.ca[:60].mean(axis=0), axis=1)
    assert radius[-1] > radius[59] + 25


def test_a_gap_that_cannot_be_spanned_stays_a_break():
    cut = without([5, 6], CHAIN[np.r_[0:7, 36:76]])
    built = build_missing(cut)
    assert built.gaps.tolist() == [5] and np.isfinite(built.ca).all()


@pytest.mark.parametrize("count", [15, 60, 200])
def test_a_long_free_end_is_a_tail(count):
    chain = build_missing(extended(np.full((count, 3), np.nan)))
    loose = loose_tails(chain)
    assert loose[76:].all() and not loose[:70].any()
    assert not loose_tails(chain, beads=chain.ca[-1:] + 3).any()


def test_a_short_end_and_a_helix_are_no_tails():
    assert not loose_tails(CHAIN).any()
    steps = np.arange(1, 41)
    angle = np.radians(100) * steps
    helix = np.column_stack([2.3 * np.cos(angle) - 2.3, 2.3 * np.sin(angle), 1.5 * steps])
    outward = CHAIN.ca[-1] - CHAIN.ca.mean(axis=0)
    turn = Rotation.align_vectors([outward], [[0, 0, 1]])[0]
    assert not loose_tails(extended(CHAIN.ca[-1] + turn.apply(helix))).any()
