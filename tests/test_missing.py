"""Residues without coordinates, and residues whose coordinates mean nothing."""

import numpy as np
import pytest
from helpers import ATOMS, CHAIN, number, put
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st
from molecule_fixtures import (
    HALF_A,
    HALF_B,
    IDENTITY,
    PREDICTED,
    TWO_FOLD,
    UBIQUITIN_NAMES,
    UBIQUITIN_OPEN,
    applied,
    as_mmcif,
    assert_same_network,
    chooser,
    confident,
    layout,
    remark_350,
    remark_465,
    renamed,
    residues,
    seqres,
    shifted,
    tail,
    unsure,
    with_bcolumn,
    without,
)

from flexlib import read_structure
from flexlib.structures.context.select import select_molecules

SEQRES = seqres(UBIQUITIN_NAMES)
HOLED = without(residues(ATOMS, 3, 72), 32, 36)
ABSENT = [1, 2, *range(32, 37), *range(73, 77)]


@pytest.fixture
def choose(save):
    return chooser(save)


def built(molecule):
    return molecule.chain.resnum[molecule.missing].tolist()


def renumbered(lines, change):
    return [put(line, 22, f"{change(number(line)):4}") for line in lines]


@pytest.mark.parametrize("listed", [[], remark_465(ABSENT)])
def test_missing_residues_are_built_and_get_rows_on_request(choose, listed):
    [molecule], notes = choose([*listed, *SEQRES, *HOLED])
    assert built(molecule) == ABSENT
    assert molecule.chain.sequence == CHAIN.sequence
    assert molecule.chain.linked.all()
    assert len(molecule.rows) == 76 - len(ABSENT)
    assert molecule.rows.resnum[molecule.context == "gap"].tolist() == [31, 37]
    assert "A:1 to A:2, A:32 to A:36, A:73 to A:76; --missing" in notes

    [whole], _ = choose([*listed, *SEQRES, *HOLED], missing=True)
    assert_same_network(whole, molecule)
    assert whole.rows.resname.tolist() == UBIQUITIN_NAMES
    assert whole.rows.resnum[whole.context == "missing"].tolist() == ABSENT
    np.testing.assert_array_equal(whole.fitted, ~whole.missing)


def test_without_a_sequence_record_a_gap_stays_a_break(choose):
    [molecule], notes = choose(HOLED, missing=True)
    assert not molecule.missing.any()
    assert "between A:31 and A:37" in notes


def test_mmcif_lists_unobserved_residues_as_pdb_does(choose):
    tags = "PDB_model_num occupancy_flag auth_asym_id auth_comp_id auth_seq_id PDB_ins_code"
    loop = ["loop_", *(f"_pdbx_unobs_or_zero_occ_residues.{tag}" for tag in tags.split())]
    loop += [f"1 1 A {UBIQUITIN_NAMES[n - 1]} {n} ?" for n in ABSENT]
    atoms = residues(HOLED, 1, 60)
    [from_cif], _ = choose(as_mmcif([*SEQRES, *atoms]) + "\n".join(["", *loop, ""]))
    [from_pdb], _ = choose([*remark_465(ABSENT), *SEQRES, *atoms])
    assert built(from_cif) == [1, 2, *range(32, 37)]
    assert_same_network(from_cif, from_pdb)


def test_only_thirty_are_built_from_each_resolved_end(choose):
    names = ["HIS"] * 50 + UBIQUITIN_NAMES[:31] + ["GLY"] * 100 + UBIQUITIN_NAMES[36:]
    [molecule], notes = choose([*seqres(names), *without(ATOMS, 32, 36)], missing=True)
    assert molecule.rows.resname.tolist() == names
    assert len({molecule.rows.name(row) for row in range(len(names))}) == len(names)
    assert np.flatnonzero(molecule.row_index < 0).tolist() == [*range(20), *range(111, 151)]
    assert set(molecule.context[molecule.row_index < 0]) == {"missing"}
    assert "60 have no value" in notes


def test_a_gap_that_its_residues_cannot_span_stays_a_break(choose):
    names = UBIQUITIN_NAMES[:22] + ["TRP"] + UBIQUITIN_NAMES[36:]
    [molecule], notes = choose([*seqres(names), *without(ATOMS, 23, 36)])
    assert len(molecule.chain.gaps) == 1
    assert "gaps in the chain" in notes


def test_built_rows_get_insertion_codes_where_no_numbers_are_free(choose):
    atoms = renumbered(without(ATOMS, 32, 34), lambda n: n - 3 * (n > 34))
    [molecule], _ = choose([*SEQRES, *atoms], missing=True)
    names = [molecule.rows.name(row) for row in range(30, 35)]
    assert names == ["A:31", "A:31A", "A:31B", "A:31C", "A:32"]


@pytest.mark.parametrize("offset", [0, 500])
@pytest.mark.parametrize(
    ("first", "last", "expected"),
    [(10, 60, [32, 33, 34, 35, 36]), (3, 31, [1, 2, 32, 33, 34, 35, 36]), (40, 72, ABSENT[-4:])],
)
def test_a_domain_cut_out_keeps_only_the_unobserved_residues_next_to_it(
    choose, first, last, expected, offset
):
    atoms = renumbered(residues(HOLED, first, last), lambda n: n + offset)
    [molecule], _ = choose([*remark_465(ABSENT), *SEQRES, *atoms])
    assert built(molecule) == [n + offset for n in expected]


def test_a_loop_that_the_user_deleted_is_not_rebuilt(choose):
    [molecule], notes = choose([*remark_465(ABSENT), *SEQRES, *without(HOLED, 50, 55)])
    assert "taken to be cut out" in notes
    assert built(molecule) == ABSENT


@pytest.mark.parametrize(
    ("selection", "expected"),
    [("A", list(range(32, 37))), ("A:10-31", []), ("A:3-20,A:25-60", list(range(32, 37)))],
)
def test_nothing_is_built_beyond_a_selection(choose, selection, expected):
    [molecule], _ = choose([*SEQRES, *HOLED], select=selection)
    assert built(molecule) == expected


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.dictionaries(st.integers(3, 72), st.sampled_from(["ALA", "HIE", "MSE"]), max_size=12))
@example(mutations=dict.fromkeys([*range(3, 11), 68, 70], "ALA") | {66: "HIE"})
def test_mutations_and_force_field_names_invent_no_missing_residue(choose, mutations):
    atoms = [put(line, 17, mutations.get(number(line), line[17:20])) for line in HOLED]
    [molecule], notes = choose([*SEQRES, *atoms])
    assert built(molecule) == ABSENT
    assert ("differ from" in notes) == (molecule.chain.sequence != CHAIN.sequence)


def test_a_loop_that_was_shortened_and_closed_lacks_nothing(choose):
    names = UBIQUITIN_NAMES[:45] + ["TRP"] * 4 + UBIQUITIN_NAMES[45:]
    [molecule], _ = choose([*seqres(names), *ATOMS])
    assert not molecule.missing.any()


def test_caps_in_the_record_are_no_missing_residues(choose):
    [molecule], _ = choose([*seqres(["ACE", *UBIQUITIN_NAMES, "NH2"]), *ATOMS])
    assert not molecule.missing.any()


def test_chains_that_share_an_id_do_not_double_their_record(choose):
    far = shifted(ATOMS, 100)
    molecules, _ = choose([*SEQRES, *SEQRES, *ATOMS, "TER", *far])
    assert [len(molecule.chain) for molecule in molecules] == [76, 76]


def test_another_proteins_record_is_ignored(choose):
    [molecule], notes = choose([*seqres(UBIQUITIN_NAMES * 2), *HALF_A])
    assert not molecule.missing.any()
    assert "sequence record does not match" in notes


def test_copies_have_the_same_missing_residues_whether_built_or_written_out(choose):
    names = [line[17:20] for line in HALF_A if line[12:16] == " CA "]
    half = without(HALF_A, 15, 19)
    header = [*remark_350([("A", [IDENTITY, TWO_FOLD])]), *seqres(names)]
    [from_records], _ = choose([*header, *half])
    [written], _ = choose([*header, *half, "TER", *renamed(applied(TWO_FOLD, half), "B")])
    assert from_records.missing.sum() == 10
    assert_same_network(from_records, written)


@pytest.mark.parametrize("length", [15, 60, 200])
def test_a_long_tail_that_touches_nothing_is_disordered(choose, length):
    [molecule], notes = choose([*UBIQUITIN_OPEN, *tail(length)])
    assert molecule.disordered[76:].all()
    assert not molecule.disordered[:70].any()
    assert set(molecule.context[76:]) == {"disordered"}
    assert "disordered" in notes


@pytest.mark.parametrize(
    ("first", "last", "expected"), [(20, 35, 16), (20, 25, 0), (71, 76, 6), (75, 76, 0)]
)
def test_only_long_stretches_of_low_plddt_are_disordered(choose, first, last, expected):
    atoms = with_bcolumn(ATOMS, lambda n: unsure(n) if first <= n <= last else confident(n))
    [molecule], _ = choose([PREDICTED, *atoms])
    assert molecule.disordered.sum() == expected
    assert not choose(["EXPDTA    X-RAY DIFFRACTION", *atoms])[0][0].disordered.any()


def test_a_fold_of_middling_plddt_is_ordered_but_a_coil_is_not(choose):
    atoms = with_bcolumn([*UBIQUITIN_OPEN, *tail(12)], lambda n: 90 if n < 10 else 58 + n % 7)
    [molecule], _ = choose([PREDICTED, *atoms])
    assert molecule.ordered[:70].all()
    assert molecule.disordered[76:].all()


def test_a_confident_scrap_amid_disorder_is_disordered_too(choose):
    atoms = [*UBIQUITIN_OPEN, *tail(60)]
    atoms = with_bcolumn(atoms, lambda n: confident(n) if n < 77 or 100 < n < 109 else unsure(n))
    [molecule], _ = choose([PREDICTED, *atoms])
    assert np.flatnonzero(molecule.ordered).tolist() == list(range(76))


def test_a_chain_with_no_confident_part_stands_as_it_is_and_holds_nothing(choose):
    lines = [PREDICTED, *with_bcolumn(HALF_A, confident), "TER", *with_bcolumn(HALF_B, unsure)]
    molecules, notes = choose(lines)
    assert layout(molecules) == "A B"
    assert molecules[1].ordered.all()
    assert "no part of chain B is confident" in notes
    assert "unreliable" in notes


def test_a_predicted_interface_is_called_unverified(choose):
    _, notes = choose([PREDICTED, *with_bcolumn(HALF_A + HALF_B, confident)])
    assert "unverified" in notes


def test_real_entries(data):
    def molecule(path):
        return select_molecules(read_structure(data / path), missing=True)[0][0]

    assert not molecule("structures/1mof.pdb.gz").disordered.any()
    cryo = molecule("structures/7dde.cif.gz")
    assert (cryo.context == "missing").sum() == 12 * 404
    assert cryo.missing.sum() <= 12 * 60
    assert len(molecule("corpora/crystals/structures/1u2z.cif.gz").chain.gaps) == 1
    assert molecule("corpora/crystals/structures/1dki.cif.gz").rows.name(0) == "A:1P"
