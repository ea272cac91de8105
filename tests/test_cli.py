import io
import os
import subprocess
import sys
from functools import partial
from pathlib import Path

import gemmi
import numpy as np
import pandas as pd
import pytest
from helpers import ATOMS, UBIQUITIN, cli

import flexlib
from flexlib.io.tables import print_table

NMR = flexlib.example("2k39_ca.pdb.gz")
EXPECTED = flexlib.predict(UBIQUITIN)
READERS = {
    "csv": pd.read_csv,
    "csv.gz": pd.read_csv,
    "TSV": lambda path: pd.read_csv(path, sep="\t"),
    "json": pd.read_json,
    "parquet": pd.read_parquet,
}


def test_tables_go_to_standard_output_and_notes_to_standard_error():
    done = cli("predict", UBIQUITIN, "--model", "flexpred")
    assert done.stdout.startswith("structure,chain,resnum,icode,resname,rmsf,low,high")
    assert len(done.stdout.splitlines()) == 77 and "set 15" in done.stderr
    table = pd.read_csv(io.StringIO(cli("features", UBIQUITIN, "--cutoff", 9).stdout))
    assert table.contacts_9.between(table.contacts_8, table.contacts_12).all()
    table = pd.read_csv(
        io.StringIO(cli("rmsf", flexlib.example("md.pdb"), flexlib.example("md.xtc")).stdout)
    )
    assert list(table)[5:] == ["rmsf_mean", "rmsf_ref"] and len(table) == 76


@pytest.mark.parametrize("kind", READERS)
def test_table_formats(kind, tmp_path):
    assert cli("predict", UBIQUITIN, "-o", tmp_path / f"out.{kind}").returncode == 0
    table = READERS[kind](tmp_path / f"out.{kind}")
    assert list(table) == list(EXPECTED)
    np.testing.assert_allclose(table.rmsf, EXPECTED.rmsf)


@pytest.mark.parametrize("kind", ["pdb", "cif"])
def test_values_in_the_b_column(kind, tmp_path):
    path = tmp_path / f"out.{kind}"
    cli("predict", UBIQUITIN, "-o", path)
    column = [
        [atom.b_iso for atom in residue] for residue in gemmi.read_structure(str(path))[0]["A"]
    ]
    assert sum(map(len, column)) == len(ATOMS)
    for ends in min, max:
        np.testing.assert_allclose(list(map(ends, column)), EXPECTED.rmsf, atol=0.006)
    assert flexlib.read_structure(path).bcolumn == "unknown"


def test_bad_input_is_one_line_and_nothing_is_lost(tmp_path, save):
    earlier, good = save(b"kept", "out.csv"), save(ATOMS, "good.pdb")
    (tmp_path / "link.pdb").hardlink_to(good)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    for cause, arguments in {
        "no such file": [tmp_path / "absent.pdb", "-o", earlier],
        "would be overwritten": [good, "-o", tmp_path / "link.pdb"],
        "unknown output format": [good, "-o", tmp_path / "out.xlsx"],
        "cannot be written": [good, "-o", good / "out.csv"],
    }.items():
        done = cli("predict", *arguments)
        assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1)
        assert cause in done.stderr
    assert before == {path: path.read_bytes() for path in tmp_path.iterdir()}


def test_a_formula_in_a_file_name_stays_text(save):
    assert cli("predict", save(ATOMS, "=1+1.pdb")).stdout.splitlines()[1].startswith("'=1+1,")


def run_command(*arguments, **options):
    command = [sys.executable, "-m", "flexlib", *map(str, arguments)]
    return subprocess.run(command, stderr=subprocess.PIPE, timeout=600, **options)


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
@pytest.mark.parametrize(
    "arguments",
    [["predict", UBIQUITIN], ["features", UBIQUITIN], ["predict", UBIQUITIN, NMR], ["example"]],
)
def test_standard_output_on_a_full_disk_is_one_line(arguments):
    with open("/dev/full", "w") as full:
        done = run_command(*arguments, stdout=full)
    last = done.stderr.decode().splitlines()[-1]
    assert done.returncode == 1 and b"Traceback" not in done.stderr
    assert last.startswith("flexlib: ") and "No space left on device" in last


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on file size")
@pytest.mark.parametrize("name", ["out.csv", "out.parquet", "out.json.gz", "out.pdb", "batch.csv"])
def test_a_file_on_a_full_disk_is_one_line_and_the_old_one_stays(name, save, tmp_path):
    import resource

    old = save(b"kept", name)
    inputs = [UBIQUITIN, NMR] if name == "batch.csv" else [UBIQUITIN]
    fill_disk = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (500, 500))
    done = run_command("predict", *inputs, "-o", old, preexec_fn=fill_disk)
    assert done.returncode == 1 and done.stderr.count(b"\n") == 1
    assert b"cannot be written" in done.stderr and name.encode() in done.stderr
    assert old.read_bytes() == b"kept" and list(tmp_path.iterdir()) == [old]


def test_a_closed_pipe_ends_quietly():
    reading, writing = os.pipe()
    os.close(reading)
    done = run_command("example", stdout=writing)
    os.close(writing)
    assert done.returncode == 1 and b"Traceback" not in done.stderr


def test_standard_output_is_utf_8_whatever_the_systems_code_page(save):
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    done = run_command("predict", save(ATOMS, "αÅ.pdb"), stdout=subprocess.PIPE, env=environment)
    assert done.stdout.decode().splitlines()[1].startswith("αÅ,")


def test_a_terminal_gets_aligned_columns(capsys, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    print_table({"resnum": np.array([9, 10]), "rmsf": np.array([12.5, np.nan])})
    lines = capsys.readouterr().out.splitlines()
    assert [line.split() for line in lines] == [["resnum", "rmsf"], ["9", "12.500"], ["10"]]
    assert len(set(map(len, lines))) == 1


def test_a_prediction_into_a_file_loads_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "flexlib", "predict", UBIQUITIN]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    loaded = {line.rpartition("|")[2].strip() for line in imports.splitlines()}
    heavy = {"pandas", "pyarrow", "sklearn", "MDAnalysis", "mdtraj", "matplotlib", "requests"}
    assert "gemmi" in loaded and not loaded & heavy


def test_examples_by_name():
    assert Path(cli("example", "1hvr.pdb").stdout.strip()) == flexlib.example("1hvr.pdb")
    done = cli("example", "../lists/nmr.tsv")
    assert done.returncode == 1 and "there are 1ubi.pdb" in done.stderr
