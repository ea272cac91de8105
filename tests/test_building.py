"""Corpora built from a table of the user's own simulations."""

import errno
import os
import shutil
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from helpers import UBIQUITIN, cli

import flexlib
from flexlib import FlexlibError, example, open_corpus
from flexlib.corpora import sources
from flexlib.corpora.simulations import read_simulations
from flexlib.io import cache

RMSF = flexlib.rmsf(example("md.pdb"), example("md.xtc"), UBIQUITIN)
HEADER, RUN = "id;topology;trajectory", "md.pdb;md.xtc"


@pytest.fixture
def build(tmp_path, save):
    """Build a corpus from the rows of a table that lies beside the example's files."""
    for name in "md.pdb", "md.xtc", "1ubi.pdb":
        shutil.copy(example(name), tmp_path)

    def make(*rows, encoding="utf-8", **options):
        table = save("\n".join(rows).encode(encoding), "runs.csv")
        return flexlib.corpus(table, tmp_path / "corpus", **options)

    return make


@pytest.fixture
def made(monkeypatch):
    """The topologies of the proteins that were measured, and not taken from their records."""
    topologies, original = [], sources.from_simulation

    def spy(topology, *rest):
        topologies.append(topology.name)
        return original(topology, *rest)

    monkeypatch.setattr(sources, "from_simulation", spy)
    return topologies


def test_the_command_builds_what_it_can_and_lists_failures(tmp_path, save):
    run = f"{example('md.pdb')};{example('md.xtc')}"
    rows = [
        "My runs",
        "ID;Topology;Trajectory;Structure",
        f"1e10;{run};{UBIQUITIN}",
        f"lost;{example('md.pdb')};no.xtc;",
    ]
    folder = tmp_path / "corpus"
    done = cli("corpus", save(rows, "runs.csv"), "-o", folder, "--definition", 2)
    assert done.returncode == 1 and b"no.xtc: no such file" in (folder / "failed.tsv").read_bytes()
    protein = open_corpus(folder).protein("1e10")
    np.testing.assert_allclose(protein.rmsf, RMSF.rmsf_ref, atol=0.001)
    assert protein.chain.crystallographic


def test_replicas_are_measured_apart_and_averaged(build, tmp_path):
    import mdtraj

    run = mdtraj.load(example("md.xtc"), top=example("md.pdb"))
    run[:30].save(tmp_path / "a.xtc")
    run[30:].save(tmp_path / "b.xtc")
    apart = [flexlib.rmsf(example("md.pdb"), tmp_path / f"{n}.xtc").rmsf_mean for n in "ab"]
    corpus = build(HEADER, "rows;md.pdb;a.xtc", 'cell;md.pdb;"a.xtc; b.xtc"', "rows;md.pdb;b.xtc")
    for name in "rows", "cell":
        np.testing.assert_allclose(corpus.protein(name).rmsf, np.mean(apart, axis=0), atol=0.001)


@pytest.mark.parametrize("splits", [("", "test"), ("Test", ""), ("TEST", "test")])
def test_a_split_may_stand_in_any_row_of_a_protein(build, splits):
    corpus = build(f"{HEADER};split", *(f"a;{RUN};{split}" for split in splits))
    assert corpus.proteins.split.tolist() == ["test"]


@pytest.mark.parametrize(
    ("column", "rows", "cause"),
    [
        ("split", [f"a;{RUN};train", f"a;{RUN};test"], "a: its rows disagree on split"),
        ("cluster", [f"a;{RUN};1", f"a;{RUN};2"], "disagree on cluster"),
        ("resolution", [f"a;{RUN};1,8", f"a;{RUN};2.5"], "disagree on resolution"),
        ("resolution", [f"a;{RUN};1.8 or 2"], "'1.8 or 2' is not a number"),
        ("split", [f"a;{RUN};testing"], "'testing' is not one of"),
        ("split", [f"a;{RUN};test", f";{RUN};"], "the topology of a but no id"),
        ("split", [f"a;{RUN};", "a;1ubi.pdb;md.xtc;"], "differ in topology"),
        ("split", [f"../up;{RUN};"], "no plain name"),
        ("split", [f"a;{RUN};", f"A;{RUN};"], "repeated"),
    ],
)
def test_an_ambiguous_table_is_refused_before_any_work(build, tmp_path, column, rows, cause):
    with pytest.raises(FlexlibError, match=cause):
        build(f"{HEADER};{column}", *rows)
    assert not (tmp_path / "corpus").exists()


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
def test_a_table_as_excel_saves_it_in_europe(build, tmp_path, encoding):
    (tmp_path / "md.xtc").rename(tmp_path / "données.xtc")
    row = "a;md.pdb;données.xtc;{};Ubiquitine à 300 K"
    rows = [f"{HEADER};resolution;name", row.format("1,8"), row.format("1.80 Å")]
    facts = build(*rows, encoding=encoding).proteins.loc["a"]
    assert (facts["resolution"], facts["name"]) == (1.8, "Ubiquitine à 300 K")


def test_ids_choose_rows_of_a_table(build):
    rows = HEADER, f"ab;{RUN}", f"b;{RUN}", f"c;{RUN}"
    for ids, expected in (["c", "b"], ["c", "b"]), ("AB", ["ab"]), ("b,c", ["b", "c"]):
        assert build(*rows, ids=ids).proteins.index.tolist() == expected
    with pytest.raises(FlexlibError, match="no row has the id 'd'"):
        build(*rows, ids=["d"])


def test_a_protein_is_measured_again_only_if_its_files_or_the_code_changed(
    build, made, tmp_path, monkeypatch
):
    header = f"{HEADER};structure;split"
    build(header, f"a;{RUN};;train")
    assert build(header, f"a;{RUN};;test").proteins.split["a"] == "test" and len(made) == 1
    assert build(header, f"a;{RUN};1ubi.pdb;").protein("a").chain.crystallographic
    start = build(header, f"a;{RUN};;").protein("a").chain.ca
    np.testing.assert_allclose(
        start, flexlib.read_structure(example("md.pdb")).chains[0].ca, atol=2e-3
    )
    assert len(made) == 3
    os.utime(tmp_path / "md.xtc", (0, 0))
    build(header, f"a;{RUN};;")
    (tmp_path / "corpus/structures/a.pdb.gz").unlink()
    build(header, f"a;{RUN};;")
    monkeypatch.setattr(cache, "_code_digest", lambda *names: "edited".join(["", *names]).encode())
    build(header, f"a;{RUN};;")
    assert len(made) == 6


def test_a_folder_with_other_content_is_left_alone(build, tmp_path):
    build(HEADER, f"a;{RUN}")
    with pytest.raises(FlexlibError, match="another source or definition"):
        build(HEADER, f"a;{RUN}", definition=2)
    with pytest.raises(FlexlibError, match="not empty"):
        flexlib.corpus(tmp_path / "runs.csv", tmp_path)


def test_a_full_disk_stops_the_build_and_leaves_the_corpus(build, made, tmp_path, monkeypatch):
    build(HEADER, f"a;{RUN}")

    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", full)
    (tmp_path / "runs.csv").write_text("\n".join([HEADER, f"b;{RUN}", f"c;{RUN}"]))
    with pytest.raises(FlexlibError, match=r"b\.pdb\.gz: cannot be written \(No space"):
        flexlib.corpus(tmp_path / "runs.csv", tmp_path / "corpus")
    assert len(made) == 2 and len(open_corpus(tmp_path / "corpus").protein("a").rmsf) == 76


def test_the_home_folder_is_expanded(home):
    shutil.copy(example("md.xtc"), home)
    (home / "runs.csv").write_text(f"{HEADER}\na;{example('md.pdb')};~/md.xtc", encoding="utf-8")
    assert flexlib.corpus("~/runs.csv", "~/corpus").path == (home / "corpus").resolve()


@pytest.mark.parametrize(
    "arguments",
    [
        {"source": None},
        {"source": f"{HEADER}\na;{RUN}\n" * 99},
        {"source": RMSF},
        {"output": 3},
        {"ids": [1e10]},
        {"ids": 7},
        {"chains": None},
        {"definition": "2"},
    ],
    ids=lambda arguments: "".join(arguments),
)
def test_wrong_types_get_a_short_error(arguments, tmp_path):
    with pytest.raises(FlexlibError) as error:
        flexlib.corpus(**{"source": "nmr", "output": tmp_path / "corpus"} | arguments)
    assert len(str(error.value)) < 100 and not list(tmp_path.iterdir())


def test_a_damaged_table_is_refused_or_keeps_its_other_rows(save):
    start, end = f"{HEADER};split;resolution\n", f"\nlast;{RUN};test;2,5\n"
    row, rng, read = f"a;{RUN};train;1.8", np.random.default_rng(0), 0
    expected = read_simulations(save((start + end).encode(), "runs.csv"))["last"]
    for _ in range(150):
        at = rng.integers(len(row))
        junk = "".join(rng.choice(list('\t\n\r";|,.~\\/ 9é\0'), rng.integers(5)))
        damaged = row[:at] + junk + row[at + rng.integers(8) :]
        with suppress(FlexlibError):
            assert (
                read_simulations(save((start + damaged + end).encode(), "runs.csv"))["last"]
                == expected
            )
            read += 1
    assert 15 < read < 140
