"""Real files' quirks, each made from the embedded example."""

import gzip
import re
import subprocess
import sys

import gemmi
import numpy as np
import pytest
from helpers import (
    ATOMS,
    CHAIN,
    LINES,
    UBIQUITIN,
    XRAY,
    as_cif,
    as_gro,
    copy,
    edited,
    hetero,
    models,
    moved,
    name,
    number,
    put,
    renumbered,
)

import flexlib
from flexlib import FlexlibError, predict, read_structure
from flexlib.structures.chain import MAX_RESIDUES, Structure, join
from flexlib.structures.reader import read_models, read_topology
from flexlib.structures.reading import pdb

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


def without_columns(*names):
    document = gemmi.cif.read_string(as_cif())
    loop = document[0].find_values("_atom_site.id").get_loop()
    for column in names:
        loop.remove_column(f"_atom_site.{column}")
    return document.as_string().encode()


def ter_after(resnum, lines=ATOMS):
    at = max(i for i, line in enumerate(lines) if number(line) == resnum) + 1
    return [*lines[:at], "TER", *lines[at:]]


OPTIONAL = ["group_PDB", "id", "type_symbol", "label_alt_id", "label_asym_id", "label_entity_id"]
OPTIONAL += ["label_seq_id", "pdbx_PDB_ins_code", "occupancy", "B_iso_or_equiv", "auth_asym_id"]
OPTIONAL += ["auth_seq_id", "pdbx_PDB_model_num"]
SAME = {
    **{f"no_{column}.cif": without_columns(column) for column in OPTIONAL},
    "second_block.cif": b"data_global\n_audit.revision_id 1\n" + as_cif(),
    "ter_after_first.pdb": ter_after(1),
    "ter_before_last.pdb": ter_after(75, copy(" ")),
    "ter_inside.pdb": ter_after(40, copy(" ")),
    "side_chains_last.pdb": sorted(ATOMS, key=lambda line: name(line) not in ("N", "CA", "C")),
    "conformer_last.pdb": ATOMS + [x for x in conformers(" ", "B") if x[16] == "B"] + ["END"],
    "lone_blank_id.pdb": edited(20, lambda line: put(line, 21, " ")),
    "long_serials.pdb": [f"ATOM  {100_000 + i}{line[11:]}" for i, line in enumerate(ATOMS)],
    "charges.pdbqt": [f"{line[:70]}{i / 1000:6.3f} C" for i, line in enumerate(ATOMS)],
    "one_number.pdb": renumbered(lambda _: 1),
    "ligand_after_end.pdb": [*ATOMS, "END", hetero(" C1 ", "LIG", 1, FAR), "END"],
    "ligand_first.pdb": [hetero(" C1 ", "LIG", 1, FAR), "END", *ATOMS, "END"],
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
    table = predict(save(copy(labels[0]) + between + copy(labels[1], (24, 0, 0))), alone=True)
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
    "long tail.*A:106": ATOMS + TAIL,
    r"size is outside .* 15 \(A:1 to A:15\)": [line for line in ATOMS if number(line) <= 15],
    "under 2.6 Å apart at A:9 to A:10": edited(
        10, lambda x: moved([x], lambda xyz: xyz + 0.7 * (CHAIN.ca[8] - CHAIN.ca[9]))[0]
    ),
    "superposed on themselves.*A:1 to A:40": [
        x if number(x) <= 40 else moved([x], lambda xyz: xyz + 200)[0] for x in ATOMS
    ],
    "does not look like pLDDT": ["TITLE     ALPHAFOLD MONOMER V2.0 PREDICTION", *ATOMS],
    "left out chains.*B:1 to B:3": ATOMS + [line for line in copy("B", FAR) if number(line) <= 3],
}


@pytest.mark.parametrize("note", NOTED)
def test_odd_input_is_predicted_with_a_note(note, save):
    table = predict(save(NOTED[note]))
    assert re.search(note, "\n".join(table.attrs["notes"]))
    assert table.rmsf.between(0.2, 40).all()


def test_the_ends_of_a_gap_are_not_termini(save):
    kept = [line for line in ATOMS if not 45 <= number(line) <= 48]
    gapped = predict(save(kept)).set_index("resnum").rmsf
    cut = predict(save([put(x, 21, "B") if number(x) > 48 else x for x in kept]), together=True)
    assert gapped[[44, 49]].mean() < cut.set_index("resnum").rmsf[[44, 49]].mean()
    assert gapped[[44, 49]].max() < gapped[76] / 3


def cif_up_to(atom):
    """The example as mmCIF with its sequence, cut before the line of an atom."""
    structure = gemmi.read_structure(str(UBIQUITIN))
    structure.setup_entities()
    structure.assign_label_seq_id()
    text = structure.make_mmcif_document().as_string().encode()
    return text[: text.index(f"ATOM {atom} ".encode())]


BAD = {
    "stops in the middle of a chain; .* #": cif_up_to(301),
    "stops in the middle of a chain; .* END": [x for x in ATOMS if number(x) <= 50]
    + [x for x in ATOMS if number(x) == 51][:2],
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


BESIDE = (27, 0, 0)
NO_OXT = [line for line in ATOMS if name(line) != "OXT"]


def second(label, start=1, lines=ATOMS):
    shifted = moved(lines, lambda xyz: xyz + BESIDE)
    return [put(line, 21, label) for line in renumbered(lambda n: n + start - 1, shifted)]


def in_segment(segment, lines):
    return [put(line, 72, segment) for line in lines]


BENT = moved(ATOMS, lambda xyz: xyz * [1.02, 1, 0.98])
TWO_CHAINS = {
    "END between": ([*ATOMS, "TER", "END", *second("B"), "END"], "AB"),
    "END between, one id": ([*ATOMS, "END", *second("A", lines=BENT), "END"], "AB"),
    "whole files joined": ([*LINES, *models(second("B")), "END"], "AB"),
    "copies as models": (models(ATOMS, second("A")), "AB"),
    "chains as models": (models(ATOMS, second("B", lines=BENT)), "AB"),
    "blank ids": (copy(" ") + second(" "), "AB"),
    "blank ids, OXT": (copy(" ") + second(" ", 77), ["", ""]),
    "blank ids, caps": (
        [put(x, 21, " ") for x in [*NO_OXT, hetero(" N  ", "NME", 77, FAR)]] + second(" ", 78),
        ["", ""],
    ),
    "one id, OXT": (ATOMS + second("A", 101), "AA"),
    "blank ids, TER": (
        [put(x, 21, " ") for x in [*NO_OXT, "TER"]] + second(" ", 77, NO_OXT),
        ["", ""],
    ),
    "blank ids, from 101": (
        [put(x, 21, " ") for x in [*NO_OXT, "TER"]] + second(" ", 101),
        ["", ""],
    ),
    "segments": (
        in_segment("PROA", NO_OXT) + in_segment("PROB", second("A", 77, NO_OXT)),
        ["PROA", "PROB"],
    ),
    "two-letter ids": ([put(x, 20, "A") for x in ATOMS + second("B")], ["AA", "AB"]),
}


@pytest.mark.parametrize("form", TWO_CHAINS)
def test_two_chains_however_they_are_parted(form, save):
    lines, labels = TWO_CHAINS[form]
    path = save(lines)
    read = read_structure(path)
    assert [(chain.label[0], len(chain)) for chain in read.chains] == [(x, 76) for x in labels]
    assert read.models == 1 and read.expanded == form.endswith("as models")
    assert [len(frame) for frame, _ in read_models(path)] == [152]
    assert not predict(path).duplicated(["chain", "resnum", "icode"]).any()


def test_copies_as_models_and_merged_chains_in_mmcif(save):
    copies = read_structure(save(as_cif(save(models(ATOMS, second("A")))), "copies.cif"))
    assert [chain.label[0] for chain in copies.chains] == ["A", "B"]
    assert copies.file_labels == ("A", "A")
    one_id = as_cif(save([*ATOMS, "TER", *second("B")])).replace(b" B 1\n", b" A 1\n")
    first, other = read_structure(save(one_id, "one_id.cif")).chains
    np.testing.assert_allclose(other.atoms - BESIDE, first.atoms, atol=1e-6)


ENSEMBLES = {
    "NMR": models(ATOMS, BENT, ATOMS),
    "drifting": models(ATOMS, second("A", lines=BENT), copy("A", FAR)),
    "rigid, and back again": models(ATOMS, second("A"), ATOMS),
    "rigid, far-flung": models(ATOMS, copy("A", FAR), copy("A", (-90, 0, 0))),
    "END, drifting": [*ATOMS, "END", *second("A"), "END", *BENT, "END"],
}


@pytest.mark.parametrize("form", ENSEMBLES)
def test_frames_are_not_taken_for_copies(form, save):
    path = save(ENSEMBLES[form])
    read = read_structure(path)
    assert (len(read.chains), read.models, read.expanded) == (1, 3, False)
    assert [len(frame) for frame, _ in read_models(path)] == [76] * 3


def test_frames_of_chains_joined_with_cat(save):
    path = save([*ATOMS, "END", *second("B"), "END"] * 3)
    assert [len(frame) for frame, _ in read_models(path)] == [152] * 3


@pytest.mark.parametrize("renumber", [False, True])
def test_ter_at_a_gap_with_blank_ids(renumber, save):
    kept = [line for line in copy(" ") if not 31 <= number(line) <= 33]
    lines = renumbered(lambda n: n - 3 if renumber and n > 33 else n, kept)
    (chain,) = read_structure(save(ter_after(30, lines))).chains
    assert chain.gaps.tolist() == [29]


def test_a_lone_residue_between_two_gaps_is_no_ligand(save):
    lines = []
    for first, last in (1, 7), (10, 10), (13, 76):
        lines += [*(line for line in ATOMS if first <= number(line) <= last), "TER"]
    (chain,) = read_structure(save(lines)).chains
    assert chain.resnum[6:9].tolist() == [7, 10, 13]


def hybrid_36(n):
    return np.base_repr(n - 10_000 + int("A000", 36), 36)


SPELLINGS = {
    "into the insertion code": lambda line, n: put(line, 22, str(n)),
    "into the chain id": lambda line, n: put(line, 21, str(n)),
    "pushing the line on": lambda line, n: line[:22] + str(n) + line[26:],
    "hybrid-36": lambda line, n: put(line, 22, hybrid_36(n)),
    "VMD": lambda line, n: put(line, 22, f"{n:4x}"),
    "OpenMM": lambda line, n: put(line, 22, f"{n - 10_000 + 0xA000:4X}"),
    "GROMACS": lambda line, n: put(line, 22, f"{n % 10_000:4}"),
    "stars": lambda line, n: put(line, 22, "****"),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_residue_numbers_past_9999(spelling, save):
    lines = [
        SPELLINGS[spelling](line, n) if n > 9999 else put(line, 22, str(n))
        for line, n in ((line, number(line) + 9960) for line in ATOMS)
    ]
    (chain,) = read_structure(save(lines)).chains
    assert chain.resnum.tolist() == list(range(9961, 10037))
    assert set(chain.label) == {"A"} and set(chain.icode) == {""}
    np.testing.assert_array_equal(chain.atoms, CHAIN.atoms)


def test_long_ids_in_mmcif(save):
    structure = gemmi.read_structure(str(UBIQUITIN))
    structure.rename_chain("A", "the_receptor")
    structure.setup_entities()
    path = save(structure.make_mmcif_document().as_string().encode(), "x.cif")
    assert predict(path).chain.tolist() == ["the_receptor"] * 76


def test_bare_atom_lines_may_end_in_part_of_a_side_chain(save):
    assert name(ATOMS[399]) == "CD"  # of a glutamate
    assert len(read_structure(save(ATOMS[:400])).chains[0]) == 51


def test_pdb_cut_between_residues_is_told_from_a_domain_cut_out(save):
    header = LINES[: LINES.index(ATOMS[0])]
    domain = [line for line in ATOMS if 10 < number(line) <= 60]
    assert len(read_structure(save(header + domain)).chains[0]) == 50
    with pytest.raises(FlexlibError, match="truncated"):
        read_structure(save(header + [line for line in ATOMS if number(line) <= 60]))


def test_mmcif_cut_between_residues_is_told_from_a_domain_cut_out(save):
    text = cif_up_to(303)  # the first atom of residue 40
    assert len(read_structure(save(text, "domain.cif")).chains[0]) == 39
    as_the_pdb_writes = re.sub(rb"\n\n+", b"\n#\n", text)
    with pytest.raises(FlexlibError, match="truncated"):
        read_structure(save(as_the_pdb_writes, "cut.cif"))


TRACE = [line for line in ATOMS if name(line) == "CA"]


@pytest.mark.parametrize("file", ["x.pdb", "x.gro", "x.cif"])
def test_home_made_names_in_a_trace_keep_their_rows(file, save):
    lines = TRACE
    for resnum, resname in {1: "MYG", 30: "CYSP", 31: "CYSG", 48: "RET", 76: "CYF"}.items():
        lines = renamed(resnum, resname, lines)
    lines = [*lines, hetero(" CA ", "SAM", 77, FAR), hetero("CA  ", "CA", 78, CHAIN.ca[-1] + 2.2)]
    if file == "x.cif":
        lines = as_cif(save([XRAY, *(put(line, 20, " ") for line in lines)]))
    read = read_structure(save(as_gro(lines) if "gro" in file else lines, file))
    assert read.chains[0].resnum.tolist() == list(range(1, 77))
    assert read.chains[0].resname[47] == "RET"
    assert read.notes == ("no rows for 1 SAM: not part of a protein chain",)


LIGAND = [hetero(f" C{i} ", "LIG", 77, CHAIN.ca[7] + [3, i, 0]) for i in range(1, 4)]
BOX = np.array([50.0, 55, 60])


@pytest.mark.parametrize("file", ["x.pdb", "x.gro"])
def test_a_topology_split_by_its_box_is_made_whole(file, save):
    water = hetero(" OW ", "SOL", 78, FAR)
    lines = moved([water, *ATOMS, *LIGAND], lambda xyz: (xyz - CHAIN.ca[29]) % BOX)
    cell = "CRYST1   50.000   55.000   60.000  90.00  90.00  90.00 P 1           1"
    path = save(as_gro(lines, BOX) if "gro" in file else [cell, *lines], file)
    read = read_structure(path)
    shift = read.chains[0].ca[0] - CHAIN.ca[0]
    np.testing.assert_allclose(read.chains[0].atoms - shift, CHAIN.atoms, atol=0.002)
    np.testing.assert_allclose(read.others.xyz[0] - shift, CHAIN.ca[7] + [3, 1, 0], atol=0.002)
    topology = read_topology(path)
    assert [lines[i][12:26] for i in topology.indices] == [line[12:26] for line in TRACE]
    assert topology.size == len(lines) and np.allclose(topology.box, np.diag(BOX))


def test_a_crystals_cell_is_no_box(save):
    cell = "CRYST1   30.000   30.000   30.000  90.00  90.00  90.00 P 1           1"
    assert not read_topology(save(["EXPDTA    X-RAY DIFFRACTION", cell, *ATOMS])).box.any()
    assert not read_topology(UBIQUITIN).box.any()


def test_other_atoms_are_heavy_dry_and_of_one_conformer(save):
    conformer = [put(line, 16, altloc) for line in LIGAND for altloc in "AB"]
    rest = [hetero(" H1 ", "LIG", 77, FAR), hetero("ZN  ", "ZN", 78, FAR)]
    others = read_structure(save([*LINES[:-1], *conformer, *rest])).others
    assert others.element.tolist() == ["C", "C", "C", "ZN"]
    assert [rows.tolist() for rows in others.residues()] == [[0, 1, 2], [3]]
    assert set(others.label) == {"A"} and set(others.bcolumn) == {20}


@pytest.mark.parametrize("filler", ["REMARK\n", "END\n", ATOMS[0] + "\n", " "])
def test_a_model_that_never_ends_is_refused(filler, monkeypatch):
    def endless():
        yield "\n".join([*ATOMS, "END", ""])
        while True:
            yield filler * 10_000

    for limit in "MAX_TEXT", "_LONGEST_HEADER":
        monkeypatch.setattr(pdb, limit, 2_000_000)
    with pytest.raises(FlexlibError, match="past the limit|endless line"):
        list(pdb.stream_pdb(endless(), "bomb"))


@pytest.mark.parametrize("size", [1, 7, 81, 5000])
def test_models_do_not_depend_on_where_chunks_end(size):
    text = "\n".join(models(TRACE[:9], TRACE[9:20]) + ["END", *TRACE[20:23]])
    chunks = [text[at : at + size] for at in range(0, len(text), size)]
    found = [(len(model.atoms), model.after_end) for model in pdb.stream_pdb(chunks, "x")]
    assert found == [(9, False), (11, False), (3, True)]


def test_an_unreadable_line_is_named_by_its_number(save):
    lines = ["REMARK", *models(TRACE, edited(10, lambda line: put(line, 30, "********"), TRACE))]
    with pytest.raises(FlexlibError, match="line 90 has NaN or unreadable"):
        list(read_models(save(lines)))


@pytest.mark.parametrize(
    "wrong",
    [TEXT.decode(), TEXT, None, [UBIQUITIN], CHAIN.ca, 1e10],
    ids=lambda wrong: type(wrong).__name__,
)
def test_wrong_types_get_a_short_message(wrong):
    with pytest.raises(FlexlibError, match="^.{10,200}$"):
        read_structure(wrong)


@pytest.mark.parametrize("cutoffs", [10, "10", None, ["10"], [-1], [np.nan]])
def test_cutoffs_are_a_list_of_distances(cutoffs):
    with pytest.raises(FlexlibError, match="cutoffs must be a list"):
        flexlib.features(UBIQUITIN, cutoffs=cutoffs)


def test_a_body_too_large_for_the_dense_gnm_gets_the_other_features(monkeypatch):
    monkeypatch.setattr("flexlib.descriptors.table.MAX_GNM_RESIDUES", 75)
    table = flexlib.features(UBIQUITIN)
    assert table.columns[table.isna().all()].tolist() == ["gnm_16", "gnm"]
    assert "76 residues is past the limit of 75" in table.attrs["notes"][-1]


def test_reading_pdb_imports_no_heavy_library():
    script = (
        "import sys, flexlib; flexlib.read_structure(flexlib.example());"
        "print(*{'MDAnalysis', 'mdtraj', 'pandas', 'scipy'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == ""


def test_every_real_structure(data):
    residues = {"1a1x": 106, "1d3z": 76, "1vcc_old_layout": 77, "4ake": 428, "7dde": 6300}
    for path in (data / "structures").glob("*.gz"):
        for model in "springs", "flexpred":
            table = predict(path, model=model)
            assert len(table) == residues.get(table.structure[0], len(table))
            assert ((table.low > 0) & (table.low <= table.rmsf) & (table.rmsf <= table.high)).all()
    assert read_structure(data / "structures/1d3z.pdb.gz").bcolumn == "unknown"
    assert read_structure(data / "structures/AF-O49373-F1-model_v4.cif.gz").bcolumn == "plddt"
