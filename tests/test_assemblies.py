"""Which chains and copies make the molecule, in files as deposited and as people edit them."""

import gzip
import re

import gemmi
import numpy as np
import pandas as pd
import pytest
from helpers import ATOMS, CHAIN, LINES, models
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from molecule_fixtures import (
    HALF_A,
    HALF_B,
    IDENTITY,
    INHIBITOR,
    PROTEASE,
    TWO_FOLD,
    applied,
    as_mmcif,
    assert_same_network,
    chooser,
    layout,
    operator,
    remark_350,
    renamed,
    residues,
    shifted,
)
from scipy.spatial.transform import Rotation

from flexlib import FlexlibError, example, read_structure
from flexlib.structures.assembly_records import read_assemblies
from flexlib.structures.context import assemblies, grouping
from flexlib.structures.context.select import select_molecules
from flexlib.structures.molecule import main_molecule

MONOMER = remark_350([("A", [IDENTITY])])
DIMER = remark_350([("AB", [IDENTITY])])
TWO_MONOMERS = remark_350([("A", [IDENTITY])], [("B", [IDENTITY])])
BY_SYMMETRY = remark_350([("A", [IDENTITY, TWO_FOLD])])
BOTH = [*HALF_A, "TER", *HALF_B, "TER"]
MATE = renamed(applied(TWO_FOLD, HALF_A), "B")
CELL = [line for line in LINES if line.startswith("CRYST1")]
STEP = np.array([0, 0, 28.95])  # to the next ubiquitin in its crystal, which it touches


@pytest.fixture
def choose(save):
    return chooser(save)


def docked(label):
    """Ubiquitin just touching the protease's chain A, on the side away from B."""
    a, b = (chain.ca for chain in read_structure(example("1hvr.pdb")).chains)
    outward = a.mean(axis=0) - b.mean(axis=0)
    outward /= np.linalg.norm(outward)
    shift = a[(a @ outward).argmax()] + 5 * outward - CHAIN.ca[(CHAIN.ca @ outward).argmin()]
    return renamed(shifted(ATOMS, shift), label)


def test_a_plain_chain_is_itself_and_needs_no_note(choose):
    [molecule], notes = choose(LINES)
    assert notes == ""
    np.testing.assert_array_equal(molecule.chain.atoms, CHAIN.atoms)
    assert molecule.ordered.all()
    assert set(molecule.context) == {""}


def test_protease_is_a_dimer_with_its_inhibitor(choose):
    [molecule], notes = choose(PROTEASE)
    assert re.search("chains A, B of .* assembly 1, with ligand XK2; --alone", notes)
    context = dict(zip(map(molecule.rows.name, range(198)), molecule.context, strict=True))
    assert context["A:25"] == context["B:25"] == "interface+ligand"  # the catalytic aspartates
    assert context["A:99"] == "interface"
    assert context["A:17"] == ""


@pytest.mark.parametrize(
    ("lines", "expected", "note"),
    [
        (BOTH, "AB", "a guess"),
        ([*TWO_MONOMERS, *BOTH], "A B", "2 molecules"),
        ([*MONOMER, *BOTH], "A B", "no assembly lists.*: B"),
        ([*remark_350([("A", [IDENTITY])], [("AB", [IDENTITY])]), *BOTH], "A Ba", "assembly 2"),
        ([*BY_SYMMETRY, *HALF_A], "Aa", "1 symmetry copy"),
        ([*remark_350([("A", [IDENTITY, TWO_FOLD, TWO_FOLD, IDENTITY])]), *HALF_A], "Aa", "1 sym"),
        ([*BOTH, *renamed(shifted(ATOMS, 300), "C")], "AB C", "2 molecules"),
        # Already expanded
        ([*BY_SYMMETRY, *HALF_A, "TER", *MATE], "AB", "already holds .* as B"),
        ([*BY_SYMMETRY, *BOTH], "AB", "assembly 1"),
        ([*BY_SYMMETRY, *HALF_A, "TER", *residues(HALF_B, 1, 30)], "AB", "assembly 1"),
        ([*BY_SYMMETRY, *shifted(BOTH[: len(HALF_A)] + MATE, 90)], "AB", "touch"),
        # Deleted, renamed or docked
        ([*DIMER, *HALF_A], "A", "lacks: B"),
        ([*DIMER, *HALF_A, "TER", *renamed(HALF_B, "X")], "AX", "join what they touch: X"),
        ([*DIMER, *renamed(HALF_A, "H"), "TER", *renamed(HALF_B, "L")], "HL", "were not used"),
        ([*DIMER, *BOTH, *docked("U")], "ABU", "join what they touch: U"),
        ([*BY_SYMMETRY, *HALF_A, "TER", *docked("U")], "AUa", "join what they touch: U"),
        ([*DIMER, *BOTH, *renamed(shifted(ATOMS, 300), "U")], "AB U", "2 molecules"),
        # Moved
        ([*BY_SYMMETRY, *shifted(HALF_A, 90)], "A", "touch nothing"),
        ([*remark_350([("A", [IDENTITY, operator(shift=(5, 0, 0))])]), *HALF_A], "A", "collide"),
        # Two structures superposed in one file
        ([*HALF_A, "TER", *renamed(shifted(HALF_A, 0.5), "B")], "A B", "overlap"),
    ],
)
def test_chains_of_the_molecule(choose, lines, expected, note):
    molecules, notes = choose(lines)
    assert layout(molecules) == expected
    assert re.search(note, notes)
    assert "".join(sorted({x for m in molecules for x in m.rows.label})) == "".join(
        sorted(filter(str.isupper, expected))
    )


def test_an_assembly_from_records_equals_its_chains_written_out(choose):
    [built], _ = choose([*BY_SYMMETRY, *HALF_A, "TER", *INHIBITOR])
    [written], _ = choose([*HALF_A, "TER", *MATE, "TER", *INHIBITOR])
    assert_same_network(built, written)  # the inhibitor is on the axis, and counts once
    assert len(built.beads)
    assert built.context.tolist() == written.context[:99].tolist()
    assert built.fitted.all()


def test_copies_given_as_models_are_not_expanded_again(choose):
    molecules, _ = choose([*BY_SYMMETRY, *models(HALF_A, renamed(MATE, "A"))])
    assert [len(molecule.chain) for molecule in molecules] == [198]


@pytest.mark.parametrize("lines", [PROTEASE, [*BY_SYMMETRY, *HALF_A], [*TWO_MONOMERS, *BOTH]])
def test_pdb_and_mmcif_agree(choose, lines):
    (from_pdb, pdb_notes), (from_cif, cif_notes) = choose(lines), choose(as_mmcif(lines))
    assert pdb_notes == cif_notes
    for pair in zip(from_pdb, from_cif, strict=True):
        assert_same_network(*pair)


@pytest.mark.parametrize("as_cif", [False, True])
def test_a_structure_in_memory_keeps_its_assembly(as_cif):
    lines = [*BY_SYMMETRY, *HALF_A]
    parsed = gemmi.read_structure_string(as_mmcif(lines) if as_cif else "\n".join(lines))
    assert layout(select_molecules(read_structure(parsed))[0]) == "Aa"


def test_rows_come_from_the_first_placement_and_keep_the_files_coordinates(choose):
    header = remark_350([("A", [IDENTITY]), ("B", [operator(shift=(-50, 0, 0))])])
    [molecule], _ = choose([*header, *HALF_A, "TER", *shifted(HALF_B, (50, 0, 0))])
    assert_same_network(molecule, choose(BOTH)[0][0])
    np.testing.assert_allclose(molecule.rows.ca[99:, 0], molecule.chain.ca[99:, 0] + 50)


def test_an_operator_that_only_moves_everything_changes_nothing(choose):
    [molecule], _ = choose([*remark_350([("AB", [operator(shift=(70, 0, 0))])]), *BOTH])
    assert_same_network(molecule, choose(BOTH)[0][0])


def test_the_lattice_shows_a_move_that_the_copy_alone_would_not(choose):
    header = remark_350([("A", [IDENTITY, operator(shift=STEP)])])
    assert layout(choose([*header, *CELL, *ATOMS])[0]) == "Aa"
    moved_atoms = shifted(ATOMS, (8, 8, 0))
    assert layout(choose([*header, *moved_atoms])[0]) == "Aa"
    molecules, notes = choose([*header, *CELL, *moved_atoms])
    assert layout(molecules) == "A"
    assert "moved or superposed" in notes


def test_a_partly_expanded_crystal_does_not_collide_with_itself(choose):
    header = remark_350([("A", [IDENTITY, operator(shift=STEP), operator(shift=2 * STEP)])])
    lines = [*header, *CELL, *ATOMS, "TER", *renamed(shifted(ATOMS, STEP), "B")]
    assert layout(choose(lines)[0]) == "ABa"


def test_mtrix_is_not_applied(choose):
    matrix = [
        "MTRIX{}   1{:10.6f}{:10.6f}{:10.6f}{:15.5f}".format(i + 1, *TWO_FOLD[i]) for i in range(3)
    ]
    assert layout(choose([*BY_SYMMETRY, *matrix, *HALF_A])[0]) == "Aa"


def test_the_oldest_records_name_no_chains_and_leave_out_the_identity(choose):
    operators = remark_350([("A", [TWO_FOLD])])[2:]
    header = ["REMARK 350 APPLY THE FOLLOWING TO RESIDUES 1 TO 99:", *operators]
    assert layout(choose([*header, *HALF_A])[0]) == "Aa"


def with_expression(expression):
    """Ubiquitin as mmCIF with operators 1 to 3: the identity, a step, and a half turn."""
    turn = operator(np.diag([-1.0, -1, 1]))
    header = remark_350([("A", [IDENTITY, operator(shift=(3, 0, 0)), turn])])
    document = gemmi.cif.read_string(as_mmcif([*header, *ATOMS]))
    document[0].find_values("_pdbx_struct_assembly_gen.oper_expression")[0] = f"'{expression}'"
    return document.as_string()


def test_operator_products_are_read_whole_and_from_the_right(save):
    path = save(with_expression("(1,3)(1-2)").encode(), "x.cif")
    [assembly] = read_assemblies(read_structure(path))
    assert assembly.generators[0].operators[:, 0, 3].tolist() == [0, 3, 0, -3]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ([*BY_SYMMETRY[:-1], *BOTH], "incomplete"),
        ([*BY_SYMMETRY[:2], *BOTH], "no operators"),
        ([*remark_350([("A", [IDENTITY, operator(np.zeros((3, 3)))])]), *BOTH], "no rotation"),
        ([*remark_350([("A", [IDENTITY, operator(-np.eye(3))])]), *BOTH], "no rotation"),
        ([*remark_350([("A", [IDENTITY, operator(shift=(np.nan, 0, 0))])]), *BOTH], "incomplete"),
        (with_expression("1,9"), "absent"),
        (with_expression("(3-1)"), "no operators"),
        (with_expression("(1-999999999999)"), "over 100,000"),
        (with_expression("(1-3)" * 40), "over 100,000"),
    ],
    ids=range(9),
)
def test_a_broken_record_gets_a_note_or_if_asked_for_an_error(choose, content, cause):
    molecules, notes = choose(content)
    assert layout(molecules) in ("AB", "A")
    assert re.search(f"assembly 1 cannot be read: .*{cause}", notes)
    with pytest.raises(FlexlibError, match=cause):
        choose(content, assembly="1")


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=60)
@given(st.lists(st.tuples(st.integers(0, 7), st.integers(10, 68), st.sampled_from("-.19eA,: "))))
def test_no_damage_to_a_record_loses_a_row(choose, edits):
    header = [list(line.ljust(70)) for line in BY_SYMMETRY]
    for line, column, letter in edits:
        header[line][column] = letter
    molecules, _ = choose([*map("".join, header), *HALF_A])
    assert [len(molecule.rows) for molecule in molecules] == [99]
    assert np.isfinite(molecules[0].chain.ca).all()


def test_a_huge_assembly_keeps_the_copies_that_touch(choose):
    row = [operator(shift=n * STEP) for n in [0, *range(-40, 0), *range(1, 40)]]
    assert len(CHAIN) * (len(row) - 1) > assemblies.MOST_COPIED
    [molecule], notes = choose([*remark_350([("A", row)]), *ATOMS])
    assert layout([molecule]) == "Aaa"
    assert "2 touching" in notes
    np.testing.assert_array_equal(molecule.fitted, ~molecule.copy)


def test_chains_past_the_size_limit_are_each_among_their_neighbours(choose, monkeypatch):
    monkeypatch.setattr(grouping, "MAX_RESIDUES", 250)
    lines = [x for n, c in enumerate("ABCD") for x in renamed(shifted(ATOMS, n * STEP), c)]
    molecules, _ = choose(lines)
    assert layout(molecules) == "Ab Bac Cbd Dc"
    assert all(m.fitted.sum() == len(m.rows) == 76 for m in molecules)


@pytest.mark.parametrize(
    ("options", "expected", "rows", "has_ligand"),
    [
        ({}, "AB C", "ABC", True),
        ({"chain": "b"}, "AB", "B", True),
        ({"alone": True}, "A B C", "ABC", False),
        ({"alone": True, "chain": "A"}, "A", "A", False),
        ({"together": True}, "ABC", "ABC", False),
        ({"together": True, "chain": "A,C"}, "AC", "AC", False),
        ({"assembly": "2"}, "Aa", "A", True),
        ({"select": "A"}, "A", "A", False),
        ({"select": "A:1-50,B"}, "AB", "AB", False),
        ({"select": "A,B", "chain": "B"}, "AB", "B", False),
        ({"context": False}, "A B C", "ABC", False),
        ({"context": False, "together": True, "select": "A,C"}, "AC", "AC", False),
    ],
)
def test_options(choose, options, expected, rows, has_ligand):
    header = remark_350([("AB", [IDENTITY])], [("A", [IDENTITY, TWO_FOLD])])
    far = renamed(shifted(ATOMS, 300), "C")
    lines = [*header, *BOTH, *far, "TER", *INHIBITOR]
    if "assembly" in options:  # or the copy would be chain B
        lines = [line for line in lines if line not in HALF_B]
    molecules, _ = choose(lines, **options)
    assert layout(molecules) == expected
    assert "".join(dict.fromkeys(x for m in molecules for x in m.rows.label)) == rows
    assert any(len(molecule.beads) for molecule in molecules) == has_ligand
    for molecule in molecules:
        np.testing.assert_array_equal(molecule.chain.ca[molecule.row_index], molecule.rows.ca)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"assembly": "7"}, "no assembly '7'; it has 1, 2"),
        ({"assembly": "1", "chain": "B"}, "assembly 1 does not hold chain B"),
        ({"select": "A:1-5"}, "too few residues: 5"),
        ({"select": "A", "chain": "B"}, "no protein chain 'B'"),
        ({"context": False, "missing": True}, "--missing needs a model"),
    ],
)
def test_options_that_cannot_be_met(choose, options, cause):
    with pytest.raises(FlexlibError, match=cause):
        choose([*TWO_MONOMERS, *BOTH], **options)


def test_chains_that_overlap_cannot_be_one_body(choose):
    with pytest.raises(FlexlibError, match="impossible geometry"):
        choose([*ATOMS, "TER", *renamed(shifted(ATOMS, 1), "B")], together=True)


def test_the_main_molecule_holds_the_largest_chosen_chain(choose):
    lines = [*renamed(shifted(ATOMS, 300), "U"), *renamed(shifted(ATOMS, 300 + STEP), "V"), *HALF_A]
    assert layout([main_molecule(choose(lines)[0])]) == "A"
    assert layout([main_molecule(choose(lines, chain="V")[0])]) == "UV"


@pytest.mark.parametrize("header", [[], MONOMER])
def test_a_bound_peptide_gets_rows_however_short(choose, header):
    peptide = residues(HALF_B, 97, 99)
    [molecule], _ = choose([*header, *HALF_A, "TER", *peptide])
    assert molecule.context[99:].tolist() == ["interface"] * 3
    molecules, notes = choose([*header, *HALF_A, "TER", *shifted(peptide, 90)])
    assert layout(molecules) == "A"
    assert "under 10 residues: B:97 to B:99" in notes


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("structures/4ake.cif.gz", "AB"),
        ("structures/3enl.pdb.gz", "Aa"),
        ("structures/1f2n.cif.gz", "ABCaabbbcccccc"),
        ("corpora/crystals/structures/3rpj.cif.gz", "AB"),
        ("corpora/crystals/structures/1e20.cif.gz", "Aaa"),
    ],
)
def test_real_assemblies(data, path, expected):
    assert layout(select_molecules(read_structure(data / path))[0]) == expected


def test_every_assembly_of_a_capsid_matches_gemmi_where_gemmi_can_read_it(data):
    structure = read_structure(data / "structures/1f2n.cif.gz")
    ours = [assembly.generators[0].operators for assembly in read_assemblies(structure)]
    assert [len(operators) for operators in ours] == [60, 1, 5, 6, 1, 60]
    theirs = structure.parsed.assemblies[0].generators[0].operators
    np.testing.assert_allclose(ours[0][:, :3, :3], [o.transform.mat.tolist() for o in theirs])
    np.testing.assert_allclose(ours[5], ours[0])


@pytest.mark.parametrize("name", ["3enl", "1a1x", "1mof"])
def test_real_oligomers_that_were_superposed_get_no_false_copies(data, choose, name):
    lines = gzip.decompress((data / f"structures/{name}.pdb.gz").read_bytes()).decode().splitlines()
    header = [line for line in lines if line.startswith(("REMARK 350", "CRYST1"))]
    atoms = [line for line in lines if line.startswith("ATOM") and line[12:16] == " CA "]
    [deposited], _ = choose([*header, *atoms])
    assert deposited.copy.any()
    centre = deposited.rows.ca.mean(axis=0)
    for turn in Rotation.random(10, random_state=0).as_matrix():
        turned = applied(operator(turn, centre - turn @ centre), atoms)
        assert not choose([*header, *turned])[0][0].copy.any()


def test_every_crystal_and_structure_gives_a_sound_molecule(data):
    folder = data / "corpora/crystals"
    entries = pd.read_csv(folder / "entries.tsv", sep="\t", dtype={"id": str})
    chains = {folder / f"structures/{e.id}.cif.gz": e.chains for e in entries.itertuples()}
    agree = 0
    for path in [*chains, *sorted((data / "structures").rglob("*.gz"))]:
        structure = read_structure(path)
        molecules, notes = select_molecules(structure, missing=True)
        keys = [m.rows.name(row) for m in molecules for row in range(len(m.rows))]
        assert len(set(keys)) == len(keys), path
        assert all(np.isfinite(molecule.chain.ca).all() for molecule in molecules), path
        assert not any("collide" in note or "cannot be read" in note for note in notes), path
        if path in chains:
            first = select_molecules(structure, assembly="1")[0]
            agree += sum(len(molecule.chain.parts()) for molecule in first) == chains[path]
    assert agree >= len(chains) - 2  # in two, a copy is too far away to touch
