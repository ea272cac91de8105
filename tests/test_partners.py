"""Which ligands and nucleic acids hold the protein."""

import numpy as np
import pytest
from helpers import ATOMS, CHAIN, hetero, position, put
from molecule_fixtures import (
    HALF_A,
    HALF_B,
    IDENTITY,
    INHIBITOR,
    PREDICTED,
    assert_same_network,
    chooser,
    confident,
    layout,
    remark_350,
    renamed,
    shifted,
    unsure,
    with_bcolumn,
)
from scipy.spatial.distance import cdist, pdist

from flexlib import read_structure
from flexlib.structures.context.select import select_molecules
from flexlib.structures.residues import ATOM_NAMES

DIMER = [*HALF_A, "TER", *HALF_B, "TER"]
HEAVY = np.array([position(line) for line in INHIBITOR if line[76:78] != " H"])


@pytest.fixture
def choose(save):
    return chooser(save)


def called(name, lines=INHIBITOR, resnum=263):
    return [put(line, 17, f"{name:>3} A{resnum:4}") for line in lines]


def test_a_ligand_is_covered_by_beads_three_angstroms_apart(choose):
    [molecule], _ = choose([*DIMER, *INHIBITOR])
    assert pdist(molecule.beads).min() >= 3
    assert cdist(HEAVY, molecule.beads).min(axis=1).max() < 3


@pytest.mark.parametrize(
    "extra",
    [
        called("GOL"),
        called("BOG"),
        called("DUM"),
        called("NO3", INHIBITOR[:5]),
        [hetero("ZN", "ZN", 300, HEAVY[0])],
        [hetero(" O", "HOH", 300 + n, xyz) for n, xyz in enumerate(HEAVY)],
        shifted(INHIBITOR, 60),
    ],
    ids=["glycerol", "detergent", "dummies", "small", "ion", "water", "unbound"],
)
def test_what_is_no_partner_changes_nothing(choose, extra):
    assert_same_network(choose([*DIMER, *extra])[0][0], choose(DIMER)[0][0])


@pytest.mark.parametrize(
    "lines",
    [
        [*DIMER, *called("UNL")],
        [*DIMER, *[put(line, 0, "ATOM  ") for line in called("LIG")]],
        [*remark_350([("AB", [IDENTITY])]), *DIMER, *renamed(INHIBITOR, "L")],
        [*DIMER, *INHIBITOR, *shifted(called("XK3", resnum=264), 0.4)],
    ],
    ids=["unknown", "not hetero", "not in the records", "overlapping"],
)
def test_a_bound_ligand_counts_once(choose, lines):
    assert_same_network(choose(lines)[0][0], choose([*DIMER, *INHIBITOR])[0][0])


@pytest.mark.parametrize(("plddt", "counts"), [(confident, True), (unsure, False)])
def test_a_predicted_ligand_counts_if_it_is_confident(choose, plddt, counts):
    protein = with_bcolumn(HALF_A + HALF_B, confident)
    [molecule], notes = choose([PREDICTED, *protein, "TER", *with_bcolumn(INHIBITOR, plddt)])
    assert bool(len(molecule.beads)) == counts
    assert ("XK2 (low pLDDT)" in notes) != counts


def sugar(first_carbon, outward, resnum):
    """A flat ring of six atoms, whose C4 is furthest from C1."""
    across = np.cross(outward, [0, 0, 1]) / np.linalg.norm(np.cross(outward, [0, 0, 1]))
    angles = np.radians(60 * np.arange(6))[:, None]
    ring = first_carbon + 1.45 * ((1 - np.cos(angles)) * outward + np.sin(angles) * across)
    names = [" C1", " C2", " C3", " C4", " C5", " O5"]
    return [hetero(name, "NAG", resnum, xyz) for name, xyz in zip(names, ring, strict=True)]


@pytest.mark.parametrize("only_ca", [False, True])
def test_a_glycan_holds_nothing_but_a_free_sugar_does(choose, only_ca):
    nitrogen = CHAIN.atoms[24, ATOM_NAMES["N"].index("ND2")]
    outward = (nitrogen - CHAIN.ca[24]) / np.linalg.norm(nitrogen - CHAIN.ca[24])
    protein = [line for line in ATOMS if line[12:16] == " CA " or not only_ca]
    glycan = sugar(nitrogen + 1.4 * outward, outward, 101)
    glycan += sugar(nitrogen + 5.8 * outward, outward, 102)
    [molecule], notes = choose([*protein, "TER", *glycan])
    assert not len(molecule.beads)
    assert "left out 2 NAG" in notes
    assert len(choose([*protein, "TER", *sugar(CHAIN.ca[43] + 3, outward, 101)])[0][0].beads)


def strand(name, start, count):
    """Phosphorus atoms 6 Å apart along x, each with an O3' that bonds to the next."""
    points = start + 6 * np.arange(count)[:, None] * np.array([1, 0, 0])
    atoms = [(" P", 0), (" O3'", 4.4)]
    lines = [
        hetero(atom, name, n + 1, xyz + np.array([shift, 0, 0]), "ATOM")
        for n, xyz in enumerate(points)
        for atom, shift in atoms
    ]
    return renamed(lines, "N"), points


@pytest.mark.parametrize("name", ["DA", "U", "RA5", "5CM"])
def test_a_strand_has_a_bead_on_each_phosphorus_and_joins_what_it_touches(choose, name):
    top = CHAIN.ca[CHAIN.ca[:, 2].argmax()]
    lines, points = strand(name, top + np.array([0, 0, 5]), 12)
    far = renamed(shifted(ATOMS, (60, 0, 0)), "B")
    [molecule], notes = choose([*ATOMS, "TER", *far, "TER", *lines])
    assert layout([molecule]) == "AB"
    np.testing.assert_allclose(molecule.beads, points, atol=1e-3)
    assert molecule.context[CHAIN.ca[:, 2].argmax()] == "nucleic"
    assert len(molecule.rows) == 152
    assert "nucleic acid chain N" in notes
    assert not len(choose([*ATOMS, "TER", *shifted(lines, 90)])[0][0].beads)


@pytest.mark.parametrize(
    ("path", "present", "left_out"),
    [
        ("structures/3mht.pdb.gz", "nucleic acid chains C, D and ligand SAH", ""),
        ("structures/1igy.cif.gz", "assembly 1; --alone", "6 NAG"),
        ("structures/2nwl-opm.pdb.gz", "ASP", "2001 DUM"),
        ("corpora/crystals/structures/1abe.cif.gz", "ligand ARA;", "1 ARB"),
        ("corpora/crystals/structures/1e20.cif.gz", "ligand FMN", "BME"),
    ],
)
def test_real_partners(data, path, present, left_out):
    notes = select_molecules(read_structure(data / path))[1]
    assert any(present in note for note in notes if note.startswith("the molecule"))
    assert left_out in "".join(note for note in notes if note.startswith("left out"))
