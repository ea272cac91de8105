"""What flexlib writes, it reads back with the same residues, values and molecule."""

from dataclasses import replace

import gemmi
import numpy as np
import pandas as pd
import pytest
from helpers import ATOMS, CHAIN, LINES, UBIQUITIN, copy, edited, keys, models, number, put
from hypothesis import given
from hypothesis import strategies as st

import flexlib
from flexlib import FlexlibError, read_structure
from flexlib.structures.assembly_records import read_assemblies
from flexlib.structures.chain import join
from flexlib.structures.records import read_sequences, read_unobserved
from flexlib.structures.writer import write_models

both_formats = pytest.mark.parametrize("suffix", ["pdb", "cif"])


def rewritten(source, path):
    read = read_structure(source)
    body = join(read.chains)
    write_models([body], np.ones(len(body)), path, source=read)
    return read, read_structure(path)


@given(
    suffix=st.sampled_from(["pdb", "cif", "pdb.gz"]),
    labels=st.lists(st.sampled_from("AAB1 "), min_size=1, max_size=3),
    first_number=st.integers(-500, 9000),
    exponent=st.integers(-7, 7),
    signed=st.booleans(),
    empty=st.sets(st.integers(0, 75), max_size=5),
)
def test_residues_and_values_read_back(
    tmp_path_factory, suffix, labels, first_number, exponent, signed, empty
):
    folder = tmp_path_factory.mktemp("written")
    lines = [line for i, label in enumerate(labels) for line in copy(label, (30 * i, 0, 0))]
    lines = [put(line, 22, f"{number(line) + first_number:4}") for line in lines]
    (folder / "in.pdb").write_text("\n".join(lines))
    body = join(read_structure(folder / "in.pdb").chains)
    values = np.random.default_rng(0).uniform(-1 if signed else 0, 1, len(body)) * 10.0**exponent
    values[list(empty)] = np.nan

    write_models([body], values, folder / f"out.{suffix}", "gnm")
    back = join(read_structure(folder / f"out.{suffix}").chains)
    assert keys(back) == keys(body) and back.part.tolist() == body.part.tolist()
    np.testing.assert_array_equal(back.atoms, body.atoms)
    np.testing.assert_allclose(back.bcolumn, values, atol=0.003 * np.nanmax(np.abs(values)))


@both_formats
@pytest.mark.parametrize(("column", "factor"), [("gnm_16", 1000), ("contacts_8", 1), ("asa", 1)])
def test_another_reader_finds_the_stated_factor(column, factor, suffix, tmp_path):
    path = tmp_path / f"x.{suffix}"
    table = flexlib.features(UBIQUITIN, output=path, column=column)
    written = [residue["CA"][0].b_iso for residue in gemmi.read_structure(str(path))[0][0]]
    np.testing.assert_allclose(written, table[column] * factor, atol=0.0051)
    assert (f"times {factor}," in " ".join(table.attrs["notes"])) == (factor != 1)


def test_features_writes_a_table_and_never_its_input(save, tmp_path):
    table = flexlib.features(UBIQUITIN, output=tmp_path / "x.csv")
    np.testing.assert_allclose(pd.read_csv(tmp_path / "x.csv").gnm, table.gnm)
    path = save(ATOMS)
    for source in path, read_structure(path):
        with pytest.raises(FlexlibError, match="is also an input"):
            flexlib.features(source, output=path)
    with pytest.raises(FlexlibError, match="numeric feature"):
        flexlib.features(path, output=tmp_path / "y.pdb", column="secondary")


@both_formats
def test_residues_with_no_value_or_no_coordinates(suffix, tmp_path):
    atoms, values = CHAIN.atoms.copy(), np.ones(76)
    atoms[:3], values[:5] = np.nan, np.nan
    notes = write_models([replace(CHAIN, atoms=atoms)], values, tmp_path / f"x.{suffix}")
    assert notes == [
        "B is -1 where rmsf is empty: A:4 to A:5",
        "not written, as they have no coordinates: A:1 to A:3",
    ]
    (back,) = read_structure(tmp_path / f"x.{suffix}").chains
    np.testing.assert_array_equal(back.bcolumn, values[3:])


@both_formats
def test_modified_residues_are_written_as_their_parents(suffix, save, tmp_path):
    lines = edited(1, lambda line: put(line, 17, "MSE").replace(" SD ", "SE  "))
    lines = edited(68, lambda line: put(line, 17, "HSD"), lines)
    _, back = rewritten(save(lines), tmp_path / f"out.{suffix}")
    assert back.chains[0].resname.tolist() == CHAIN.resname.tolist()
    np.testing.assert_array_equal(back.chains[0].atoms, CHAIN.atoms)


RECORDS = [
    "REMARK 350 BIOMOLECULE: 1",
    "REMARK 350 APPLY THE FOLLOWING TO CHAINS: A",
    *(
        f"REMARK 350   BIOMT{row + 1}   {index} {x:9.6f} {y:9.6f} {z:9.6f} {shift:14.5f}"
        for index, matrix in enumerate([np.eye(3, 4), np.eye(3, 4) * [-1, -1, 1, 1]], 1)
        for row, (x, y, z, shift) in enumerate(matrix)
    ),
    "REMARK 465     GLY A    76",
    *(line for line in LINES if line.startswith(("SEQRES", "CRYST1"))),
]


@both_formats
@pytest.mark.parametrize("first", ["pdb", "cif"])
def test_records_are_kept_from_either_format_to_either(first, suffix, save, tmp_path):
    source = save([*RECORDS, *(line for line in ATOMS if number(line) < 76), "END"])
    read, _ = rewritten(source, tmp_path / f"first.{first}")
    _, back = rewritten(tmp_path / f"first.{first}", tmp_path / f"second.{suffix}")
    assert read_sequences(back) == {"A": CHAIN.resname.tolist()}
    assert read_unobserved(back) == {"A": [("GLY", 76, "")]}
    [ours], [theirs] = read_assemblies(back)[0].generators, read_assemblies(read)[0].generators
    assert ours.labels == ("A",) and len(ours.operators) == 2
    np.testing.assert_allclose(ours.operators, theirs.operators)
    assert back.parsed.spacegroup_hm == "P 21 21 21" and not back.method


@both_formats
def test_the_output_stands_for_the_same_molecule(suffix, tmp_path):
    source, output = flexlib.example("1hvr.pdb"), tmp_path / f"1hvr.{suffix}"
    read, back = rewritten(source, output)
    assert back.others.resname.tolist() == read.others.resname.tolist() != []
    ours, theirs = (flexlib.predict(path).drop(columns="resname") for path in (output, source))
    pd.testing.assert_frame_equal(ours, theirs)


@both_formats
def test_chains_that_were_renamed_keep_their_new_ids(suffix, save, tmp_path):
    pair = ATOMS, copy("A", (27, 0, 0))
    segments = [put(line, 72, f"PRO{i}") for i, lines in enumerate(pair) for line in lines]
    for lines in segments, [*RECORDS, *models(*pair)]:
        read, back = rewritten(save(lines), tmp_path / f"out.{suffix}")
        assert keys(join(back.chains)) == keys(join(read.chains))
    assert len(read_assemblies(back)[0].generators[0].operators) == 1  # not to be expanded again


def test_what_pdb_cannot_hold_is_refused(tmp_path):
    for change in {"label": np.full(76, "long")}, {"resnum": CHAIN.resnum + 9990}:
        with pytest.raises(FlexlibError, match="write .cif"):
            write_models([replace(CHAIN, **change)], np.ones(76), tmp_path / "x.pdb")
    assert not list(tmp_path.iterdir())
