"""Real files' quirks, each made from the embedded example."""

import gzip
from contextlib import suppress

import numpy as np
import pytest
from helpers import (
    ATOMS,
    CHAIN,
    LINES,
    UBIQUITIN,
    XRAY,
    as_cif,
    copy,
    edited,
    hetero,
    models,
    moved,
    name,
    number,
    put,
)
from hypothesis import given
from hypothesis import strategies as st

import flexlib
from flexlib import FlexlibError, predict, read_structure
from flexlib.structures.chain import MAX_RESIDUES, Structure, join

TEXT = UBIQUITIN.read_bytes()
FAR = (60.0, 60.0, 60.0)


def renamed(resnum, resname, lines=ATOMS):
    return edited(resnum, lambda line: put(line, 17, resname), lines)


def conformers(first, second, resname=None):
    own = [line for line in ATOMS if number(line) == 30]
    other = [
        put(put(line, 16, second), 17, resname or line[17:20])
        for line in moved(own, lambda x: x + 1)
    ]
    at = ATOMS.index(own[0])
    return ATOMS[:at] + [put(line, 16, first) for line in own] + other + ATOMS[at + len(own) :]


def free_glycine(record):
    atoms = [" N  ", " CA ", " C  ", " O  "]
    return [hetero(atom, "GLY", 77, np.add(FAR, i), record) for i, atom in enumerate(atoms)]


SAME = {
    "x.pdb.gz": gzip.compress(TEXT),
    "X.PDB.GZ": gzip.compress(TEXT),
    "x.ent": TEXT,
    "x.pdb1": TEXT,
    "x.cif": as_cif(),
    "x.CIF.gz": gzip.compress(b"# a comment\n" + as_cif()),
    "crlf.pdb": TEXT.replace(b"\n", b"\r\n"),
    "cr.pdb": TEXT.replace(b"\n", b"\r"),
    "bom.pdb": "\ufeff".encode() + "\n".join(ATOMS).encode(),
    "bom.cif": "\ufeff".encode() + as_cif().replace(b"\n", b"\r\n"),
    "mon ubiquitine é.pdb": b"REMARK   1 caf\xe9\n" + TEXT,
    "bare.pdb": [put(line, 21, " ")[:54] for line in ATOMS],
    "no_end.pdb": LINES[: LINES.index(ATOMS[-1]) + 1],
    "old_ids.pdb": [f"{line[:72]}1UBI{i:4}" for i, line in enumerate(LINES)],
    "hydrogens.pdb": [
        x for line in ATOMS for x in [line, put(line, 12, "HG11")][: 1 + (name(line) == "CA")]
    ],
    "altloc.pdb": conformers("A", "B"),
    "only_b_and_c.pdb": conformers("B", "C"),
    "two_types.pdb": conformers("A", "B", "LEU"),
    "insertions.pdb": edited(31, lambda line: put(line, 22, "  30A")),
    "negative.pdb": [put(line, 22, f"{number(line) - 20:4}") for line in ATOMS],
    "jump.pdb": [put(line, 22, f"{number(line) + 500 * (number(line) > 40):4}") for line in ATOMS],
    "restart.pdb": [put(line, 22, f"{(number(line) - 1) % 40 + 1:4}") for line in ATOMS],
    "mse.pdb": edited(
        1, lambda line: put(put(line, 0, "HETATM"), 17, "MSE").replace(" SD ", "SE  ")
    ),
    "sep.pdb": edited(20, lambda line: put(put(line, 0, "HETATM"), 17, "SEP")),
    "charmm.pdb": [
        line.replace("CD1 ILE", "CD  ILE")
        .replace("OXT", "OT2")
        .replace("O   GLY A  76", "OT1 GLY A  76")
        for line in renamed(68, "HSD")
    ],
    "gromacs.pdb": renamed(68, "HISE"),
    "caps.pdb": [
        hetero(" CA ", "ACE", 0, CHAIN.ca[0] + 2, "ATOM"),
        *ATOMS,
        hetero(" CA ", "NME", 77, CHAIN.ca[-1] + 2, "ATOM"),
    ],
    "calcium.pdb": [*ATOMS, hetero("CA  ", "CA", 77, CHAIN.ca[-1] + 2)],
    "ligand.pdb": [*ATOMS, *free_glycine("HETATM")],
    "ligand_as_atom.pdb": [*ATOMS, *free_glycine("ATOM")],
    "dna.pdb": [*ATOMS, "TER", put(hetero(" P  ", "DA", 1, FAR, "ATOM"), 21, "B")],
    "frames.pdb": [*ATOMS, "END", *moved(ATOMS, lambda xyz: xyz * 1.1), "END"],
    "unclosed.pdb": ["MODEL        1", *ATOMS, "MODEL        1", *ATOMS],
    "models.pdb": models(ATOMS, moved(ATOMS, lambda xyz: xyz * 1.1)),
}


@pytest.mark.parametrize("file", SAME)
def test_the_same_protein_however_it_is_saved(file, save):
    (chain,) = read_structure(save(SAME[file], file)).chains
    assert chain.sequence == CHAIN.sequence
    np.testing.assert_array_equal(chain.atoms, CHAIN.atoms)
    assert chain.linked.all()


def test_ubiquitin_matches_biopython():
    from Bio.PDB import PDBParser

    residues = [
        r for r in PDBParser(QUIET=True).get_structure("x", UBIQUITIN).get_residues() if "CA" in r
    ]
    np.testing.assert_allclose(CHAIN.ca, [r["CA"].coord for r in residues], atol=1e-4)
    assert CHAIN.bcolumn.tolist() == [r["CA"].bfactor for r in residues]
    assert CHAIN.present.sum() == len(ATOMS)


def test_keys_are_the_authors(save):
    table = predict(save(renamed(68, "HSD", SAME["insertions.pdb"]), "My File.pdb"))
    assert table.loc[30, ["structure", "chain", "resnum", "icode"]].tolist() == [
        "My File",
        "A",
        30,
        "A",
    ]
    assert table.resname[67] == "HSD"


@pytest.mark.parametrize("between", [["TER"], []])
@pytest.mark.parametrize("labels", ["AB", "  ", "AA"])
def test_each_chain_by_itself(labels, between, save):
    table = predict(save(copy(labels[0]) + between + copy(labels[1], (24, 0, 0))))
    np.testing.assert_allclose(table.rmsf, np.tile(predict(UBIQUITIN).rmsf, 2), atol=0.002)


def test_unnamed_chains_part_where_the_numbering_runs_back(save):
    lines = [line for line in copy(" ") if number(line) > 2] + copy(" ", FAR)
    assert list(map(len, read_structure(save(lines)).chains)) == [74, 76]


@pytest.mark.parametrize("count", [1, 2, 5, 12, 30])
@pytest.mark.parametrize("distance", [25, 80, 2000])
def test_a_piece_far_from_the_rest_gives_no_absurd_value(count, distance, save):
    away = [line for line in ATOMS if 20 <= number(line) < 20 + count]
    lines = [moved([x], lambda xyz: xyz + [distance, 0, 0])[0] if x in away else x for x in ATOMS]
    table = predict(save(lines))
    assert table.rmsf.between(0.2, 40).all() and table.rmsf.median() < 10
    assert "A:19 and A:20" in " ".join(table.attrs["notes"])


def test_ter_inside_a_named_chain_is_a_gap(save):
    lines = [x for x in ATOMS if number(x) < 45] + ["TER"] + [x for x in ATOMS if number(x) > 49]
    assert len(read_structure(save(lines)).chains) == 1


@pytest.mark.parametrize(
    ("header", "column", "vouched", "used"),
    [
        (XRAY, None, False, True),
        ("", None, False, False),
        ("", None, True, True),
        (XRAY, "  0.00", False, False),
        (XRAY, " 20.00", True, False),
        ("EXPDTA    SOLUTION NMR", None, True, False),
        ("EXPDTA    ELECTRON MICROSCOPY", None, False, False),
        ("TITLE     ALPHAFOLD MONOMER V2.0 PREDICTION", None, True, False),
    ],
)
def test_when_the_b_column_counts(header, column, vouched, used, save):
    path = save([header, *(put(line, 60, column) if column else line for line in ATOMS)])
    notes = predict(path, model="flexpred", bfactors=vouched).attrs["notes"]
    assert f"set {15 if used else 16}" in " ".join(notes)
    assert flexlib.features(path, bfactors=vouched).bfactor.notna().all() == used


TAIL = [
    hetero(
        " CA ",
        "GLY",
        77 + i,
        CHAIN.ca[-1] + (i + 1) * np.array([2.1, 2.1, 2.1]) + i % 2 * 0.4,
        "ATOM",
    )
    for i in range(30)
]
NOTED = {
    "A:44 and A:50": [line for line in ATOMS if not 45 <= number(line) <= 49],
    "first of 2 models": SAME["models.pdb"],
    "loose tails.*A:106": ATOMS + TAIL,
    "A:1 to A:15: 15 residues is outside": [line for line in ATOMS if number(line) <= 15],
    "under 2.6 Å apart at A:9 to A:10": edited(
        10, lambda x: moved([x], lambda xyz: xyz + 0.7 * (CHAIN.ca[8] - CHAIN.ca[9]))[0]
    ),
    "no contact.*A:1 to A:40": [
        x if number(x) <= 40 else moved([x], lambda xyz: xyz + 200)[0] for x in ATOMS
    ],
    "does not look like pLDDT": ["TITLE     ALPHAFOLD MONOMER V2.0 PREDICTION", *ATOMS],
    "left out chains.*B:1 to B:3": ATOMS + [line for line in copy("B", FAR) if number(line) <= 3],
}


@pytest.mark.parametrize("note", NOTED)
def test_odd_input_is_predicted_with_a_note(note, save):
    import re

    table = predict(save(NOTED[note]))
    assert re.search(note, "\n".join(table.attrs["notes"]))
    assert table.rmsf.between(0.2, 40).all()


def test_the_ends_of_a_gap_are_not_termini(save):
    kept = [line for line in ATOMS if not 45 <= number(line) <= 48]
    gapped = predict(save(kept)).set_index("resnum").rmsf
    cut = predict(save([put(x, 21, "B") if number(x) > 48 else x for x in kept]), together=True)
    assert gapped[[44, 49]].mean() < cut.set_index("resnum").rmsf[[44, 49]].mean()
    assert gapped[[44, 49]].max() < gapped[76] / 3


BAD = {
    "empty": b" \n",
    "not a PDB or mmCIF": b"<html>Not found</html>",
    "truncated or not a PDB": TEXT[: TEXT.index(ATOMS[300].encode()) + 40],
    "truncated: ": TEXT[: TEXT.index(ATOMS[300].encode())],
    "stops in the middle": "\n".join(ATOMS[:300]).encode()[:-20],
    "truncated or not a valid": as_cif()[:-1999],
    "no protein": [line for line in LINES if line.startswith("HETATM")],
    "NaN": edited(10, lambda line: put(line, 30, "     nan")),
    "NaN or absurd coordinates in A:1": as_cif().replace(b"26.381", b"?"),
    "too few residues: 5": [line for line in ATOMS if number(line) <= 5],
    "too few residues: no two": [line for line in ATOMS if number(line) == 1],
    "nm": moved(ATOMS, lambda xyz: xyz / 10),
    "impossible geometry: C-alpha atoms are 0.00": moved(ATOMS, lambda xyz: xyz * 0),
    "impossible geometry.*A:20 to A:30": [
        x if not 20 <= number(x) <= 30 else moved([x], lambda _: CHAIN.ca[24])[0] for x in ATOMS
    ],
}


@pytest.mark.parametrize("cause", BAD)
def test_bad_input_gets_one_line_with_file_and_cause(cause, save):
    with pytest.raises(FlexlibError, match=f"^[^\n]*bad.pdb: [^\n]*{cause}[^\n]*$"):
        predict(save(BAD[cause], "bad.pdb"))


def test_chains_are_chosen_by_id(save):
    path = save(copy("A") + copy("B", FAR))
    assert set(predict(path, "b").chain) == {"B"}
    assert list(predict(path, "B, A").chain.unique()) == ["A", "B"]
    with pytest.raises(FlexlibError, match="no protein chain 'Z'; it has A, B"):
        predict(path, "Z")


def test_past_the_size_limit():
    huge = Structure("huge", "huge.cif", (join([CHAIN] * (MAX_RESIDUES // 76 + 1)),))
    with pytest.raises(FlexlibError, match="huge.cif.*limit of 30,000"):
        predict(huge)


@given(
    st.sampled_from([TEXT, as_cif()]), st.floats(0, 1), st.integers(0, 200), st.binary(max_size=9)
)
def test_damaged_files_give_a_result_or_a_clear_error(tmp_path_factory, text, where, cut, junk):
    at, path = int(where * len(text)), tmp_path_factory.mktemp("fuzz") / "x.pdb"
    path.write_bytes(text[:at] + junk + text[at + cut :])
    with suppress(FlexlibError):
        assert np.isfinite(predict(path).rmsf).all()


def test_every_real_structure(data):
    residues = {"1a1x": 106, "1d3z": 76, "1vcc_old_layout": 77, "4ake": 428, "7dde": 6300}
    for path in (data / "structures").glob("*.gz"):
        for model in "springs", "flexpred":
            table = predict(path, model=model)
            assert len(table) == residues.get(table.structure[0], len(table))
            assert ((table.low > 0) & (table.low <= table.rmsf) & (table.rmsf <= table.high)).all()
    assert read_structure(data / "structures/1d3z.pdb.gz").bcolumn == "unknown"
    assert read_structure(data / "structures/AF-O49373-F1-model_v4.cif.gz").bcolumn == "plddt"
