"""Selections, as people type them."""

from dataclasses import replace

import numpy as np
import pytest
from helpers import CHAIN
from hypothesis import given
from hypothesis import strategies as st

from flexlib import FlexlibError
from flexlib.structures.chain import join
from flexlib.structures.selection import selection_mask


def piece(label, part, names):
    residues = names.split()
    return replace(
        CHAIN[: len(residues)],
        label=np.full(len(residues), label),
        part=np.full(len(residues), part),
        resnum=np.array([int(name.rstrip("AB")) for name in residues]),
        icode=np.array([name.lstrip("-0123456789") for name in residues]),
    )


BODY = join(
    [
        piece("A", 0, "-2 -1 0 1 2 2A 2B 3 9"),
        piece("B", 1, "1 2"),
        piece("b", 2, "1"),
        piece("", 3, "7 8"),
        piece("Heavy-2", 4, "20"),
        piece("9", 5, "30"),
    ]
)


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("A:1-3,B", "A:1 A:2 A:2A A:2B A:3 B:1 B:2"),
        (" a : 3 - 100 , ", "A:3 A:9"),
        ("A:-2--1", "A:-2 A:-1"),
        ("A:-1", "A:-1"),
        ("A:\u22121\u20130", "A:-1 A:0"),
        ("A:2", "A:2"),
        ("A:2a", "A:2A"),
        ("A:1-2", "A:1 A:2 A:2A A:2B"),
        ("A:1-2A", "A:1 A:2 A:2A"),
        ("A:2B-", "A:2B A:3 A:9"),
        ("A:0 to A:1", "A:0 A:1"),
        ("A:0..1", "A:0 A:1"),
        ("A:0,3-9", "A:0 A:3 A:9"),
        ("1", "A:1 B:1 b:1"),
        ("b", "b:1"),
        (":", "7 8"),
        (":8-9", "8"),
        ("heavy-2", "Heavy-2:20"),
        ("9", "9:30"),
    ],
)
def test_selection(typed, expected):
    rows = np.flatnonzero(selection_mask(BODY, typed, "x"))
    assert " ".join(BODY.name(row) for row in rows) == expected


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        (" , ", "empty"),
        ("C:1-2", "no protein chain 'C'; it has A, B, b, .blank."),
        ("A10-20", "like A:10-200"),
        ("A:x", "cannot read 'x'"),
        ("A:1-2-3", "cannot read"),
        ("A:9-1", "backwards"),
        ("A:1-B:2", "one chain"),
        ("A,B:5-6", "no residue in 'B:5-6'; the file has B:1 to B:2"),
    ],
)
def test_bad_selection_names_its_cause(typed, cause):
    with pytest.raises(FlexlibError, match=f"^x: .*{cause}"):
        selection_mask(BODY, typed, "x")


@given(st.sets(st.integers(0, 75), min_size=1))
def test_residues_named_in_a_note_can_be_pasted_back(rows):
    mask = np.isin(np.arange(76), list(rows))
    assert (selection_mask(CHAIN, CHAIN.spans(mask, most=76), "x") == mask).all()
