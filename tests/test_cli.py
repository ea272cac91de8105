import io
import os
import signal
import subprocess
import sys
import time

import gemmi
import numpy as np
import pandas as pd
import pytest
from helpers import ATOMS, UBIQUITIN, cli, number

import flexlib
from flexlib.io.files import atomic_write
from flexlib.io.tables import read_sheet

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
    assert done.stdout.splitlines()[0] == "structure,chain,resnum,icode,resname,rmsf,low,high"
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
    (tmp_path / "link.pdb").symlink_to(good)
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


def test_a_failed_write_leaves_the_old_file(save):
    path = save(b"old")
    with pytest.raises(KeyboardInterrupt), atomic_write(path) as draft:
        draft.write_text("half")
        raise KeyboardInterrupt
    assert path.read_text() == "old" and len(list(path.parent.iterdir())) == 1


def test_a_formula_in_a_file_name_stays_text(save):
    assert cli("predict", save(ATOMS, "=1+1.pdb")).stdout.splitlines()[1].startswith("'=1+1,")


@pytest.mark.parametrize(
    "text",
    [
        "id,trajectory\n1e10,a b.xtc\n",
        "\ufeffID;Trajectory;;\r\n1e10;a b.xtc;;\r\n;;;\r\n",
        'My runs, 2027\n\n"id"\t"trajectory"\n\n"1e10"\t"a b.xtc"',
        "sep=;\n id ; trajectory \r 1e10 ; a b.xtc \r",
    ],
)
def test_sheets_as_people_save_them(text, save):
    sheet = read_sheet(save(text.encode(), "x.csv"), ["trajectory"])
    assert sheet.to_dict("records") == [{"id": "1e10", "trajectory": "a b.xtc"}]


@pytest.fixture
def many(tmp_path):
    (tmp_path / "in").mkdir()
    for index in range(240):
        kept = [line for line in ATOMS if number(line) <= 76 - index % 20]
        (tmp_path / "in" / f"{index:03}.pdb").write_text("\n".join(kept) + "\n")
    return tmp_path / "in"


def assert_complete(path):
    table = pd.read_parquet(path)
    assert table.groupby("structure", sort=False).size().tolist() == [
        76 - i % 20 for i in range(240)
    ]
    np.testing.assert_allclose(table.query("structure == '220'").rmsf, EXPECTED.rmsf, atol=0.002)


def start(*arguments, **options):
    return subprocess.Popen(
        [sys.executable, "-m", *map(str, arguments)], start_new_session=True, **options
    )


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_a_bad_file_is_recorded_and_the_rest_go_on(many, tmp_path):
    (many / "100_bad.cif").write_text("nonsense")
    done = cli("predict", many, many / "000.pdb", "-o", tmp_path / "out.parquet", "--jobs", 2)
    assert done.returncode == 1 and "100_bad.cif: no atoms" in done.stderr
    assert_complete(tmp_path / "out.parquet")
    log = pd.read_csv(tmp_path / "out.parquet.log.tsv", sep="\t")
    assert log.query("kind == 'error'").source.tolist() == [str(many / "100_bad.cif")]


def test_a_killed_batch_resumes(many, tmp_path):
    output = tmp_path / "out.parquet"
    first = start("flexlib", "predict", many, "-o", output)
    wait_for(lambda: len(list(tmp_path.glob("*.parts/*.npz"))) >= 2)
    os.killpg(first.pid, signal.SIGKILL)
    first.wait()
    assert not output.exists()
    assert "resuming" in cli("predict", many, "-o", output).stderr
    assert_complete(output)
    assert {path.name for path in tmp_path.iterdir()} == {
        "in",
        "out.parquet",
        "out.parquet.log.tsv",
    }


def test_files_with_one_name_stay_apart(tmp_path, save):
    table = pd.read_csv(
        io.StringIO(cli("predict", save(ATOMS, "x.pdb"), save(ATOMS, "x.ent")).stdout)
    )
    assert table.structure.nunique() == 2


def test_a_dask_cluster_survives_a_killed_worker(many, tmp_path):
    from distributed import Client, LocalCluster

    with (
        LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        ) as cluster,
        Client(cluster) as client,
    ):
        victim = min(client.run(os.getpid).values())
        run = start(
            "flexlib",
            "predict",
            many,
            "-o",
            tmp_path / "out.parquet",
            "--scheduler",
            cluster.scheduler_address,
        )
        wait_for(lambda: any(tmp_path.glob("*.parts/*.npz")))
        os.kill(victim, signal.SIGKILL)
        assert run.wait(timeout=180) == 0
    assert_complete(tmp_path / "out.parquet")
