import shutil
from contextlib import suppress

import numpy as np
import pytest
from helpers import toy_corpus

import flexlib
from flexlib import FlexlibError, open_corpus
from flexlib.corpora.corpus import read_residues
from flexlib.corpora.curation import CULLED, UNREADABLE, UNRESOLVED, curate, usable
from flexlib.io.files import read_text, write_text
from flexlib.structures.sequences import sequence_identities
from flexlib.structures.writer import structure_text


@pytest.fixture(scope="module")
def toy(tmp_path_factory):
    return toy_corpus(tmp_path_factory.mktemp("toy") / "corpus")


def test_values_join_on_position_and_each_exclusion_has_its_reason(toy, tmp_path):
    folder = shutil.copytree(toy, tmp_path / "corpus")
    whole = open_corpus(toy).protein("1e10")
    for name, chain in ("1e10", whole.chain[5:]), ("p1", whole.chain[20:]), ("p2", whole.chain[6:]):
        write_text(folder / f"structures/{name}.pdb.gz", structure_text([chain], chain.bcolumn))
    (folder / "structures/p3.pdb.gz").unlink()
    corpus = open_corpus(folder)
    np.testing.assert_array_equal(corpus.protein("1e10").rmsf, whole.rmsf[5:])
    assert whole.rmsf.argmax() >= 73
    cut = corpus.protein("1e10")
    assert cut.sequence == whole.chain.sequence and cut.places.tolist() == list(range(5, 76))
    np.testing.assert_array_equal(cut.whole_rmsf, whole.rmsf)
    table = curate(corpus)
    assert table.excluded.tolist() == ["", UNRESOLVED, CULLED, UNREADABLE, "", ""]
    assert table.cluster["1e10"] == table.cluster["p2"] != table.cluster["p4"]


def test_a_damaged_corpus_is_refused_or_keeps_its_other_proteins(toy, tmp_path):
    folder = shutil.copytree(toy, tmp_path / "corpus")
    (folder / "corpus.json").write_text('{"format": 1, "source": "table"}')
    expected, rng, opened = open_corpus(toy).protein("p5").rmsf, np.random.default_rng(0), []
    for file in ["proteins.tsv", "residues.tsv.gz", "corpus.json"] * 30:
        text = read_text(folder / file)
        at = rng.integers(min(60, text.find("p4") % len(text)))
        junk = "".join(rng.choice(list('\t\n"-.,e9x/\0'), rng.integers(5)))
        write_text(folder / file, text[:at] + junk + text[at + 2 :])
        with suppress(FlexlibError):
            np.testing.assert_array_equal(open_corpus(folder).protein("p5").rmsf, expected)
            opened.append(file)
        write_text(folder / file, text)
    assert len(set(opened)) == 3 and 10 < len(opened) < 80


def test_ids_that_look_like_missing_values_and_decimal_commas(toy, tmp_path):
    folder = shutil.copytree(toy, tmp_path / "corpus")
    (folder / "proteins.tsv").write_text("id\tresolution\nNA\t1,8\np2\tNMR\n")
    (folder / "structures/p1.pdb.gz").rename(folder / "structures/NA.pdb.gz")
    write_text(folder / "residues.tsv.gz", read_text(toy / "residues.tsv.gz").replace("p1", "NA"))
    corpus = open_corpus(folder)
    np.testing.assert_array_equal(corpus.protein("NA").rmsf, open_corpus(toy).protein("p1").rmsf)
    np.testing.assert_array_equal(corpus.proteins.resolution, [1.8, np.nan])


@pytest.mark.parametrize(
    "text",
    [
        '"id"\t"position"\t"aa"\t"rmsf"\n"a"\t1\t"M"\t0.5\n"a"\t2\t"Q"\tNA\n',
        "My runs\r\nID; Position ;AA;RMSF\r\n a ;1.0;m;0,5\r\n;;;\r\na;2;Q;\r\n",
    ],
    ids=["R", "Excel"],
)
def test_residues_as_other_programs_write_them(text, save):
    rows = read_residues(save(text.encode(), "residues.tsv"), ["rmsf"])["a"]
    assert rows.index.tolist() == [1, 2] and rows.aa.tolist() == ["M", "Q"]
    np.testing.assert_array_equal(rows.rmsf, [0.5, np.nan])


@pytest.mark.parametrize(
    "row", ["1.5\t1", "\t1", "1e30\t1", "1\tabout 1", "1\t-1", "1\tinf", "2\t1"]
)
def test_impossible_residues_are_refused(row, save):
    with pytest.raises(FlexlibError, match="no whole number|no number|negative or absurd"):
        read_residues(save(["id\tposition\trmsf", "a\t2\t1", f"a\t{row}"], "r.tsv"), ["rmsf"])


def test_atlas_curation(data):
    corpus = open_corpus(data / "corpora/atlas")
    table, listed = curate(corpus), corpus.proteins
    assert (table.excluded == "").sum() > 600
    assert table.resolved.tolist() == listed.resolved.astype(int).tolist()
    assert usable(table).index.tolist() == flexlib.load_model("flexpred").card["ids"]
    assert usable(table, resolved=0.7).index.tolist() == flexlib.load_model().card["ids"]
    assert (table.groupby("own_cluster").size() > 0).sum() == pytest.approx(
        listed.cluster.nunique(), abs=8
    )
    assert (listed.cluster.groupby(table.own_cluster).nunique() > 1).sum() <= 1
    kept = table.query("excluded == ''").sequence.tolist()
    assert sequence_identities(kept).max() <= 0.35
