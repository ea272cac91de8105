"""Files that release 0.1.0 (commit 618dc7c) wrote open whole, and give the numbers that it gave."""

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from helpers import ATOMS, CHAIN, LINES, ROOT, name, number, put

import flexlib

FORMAT_1 = ROOT / "tests/data/format1"
STRUCTURES = {
    "whole": LINES,
    "gapped": [line for line in ATOMS if name(line) == "CA" and not 30 < number(line) < 36],
    "halves": [put(line, 21, "B") if number(line) > 35 else line for line in ATOMS],
}
PREDICTIONS = pd.read_csv(FORMAT_1 / "predictions.tsv.gz", sep="\t")


@pytest.mark.parametrize("kind", ["springs", "flexpred"])
@pytest.mark.parametrize(
    ("structure", "together"),
    [("whole", False), ("gapped", False), ("halves", False), ("halves", True)],
)
def test_model_1(kind, structure, together, save):
    expected = PREDICTIONS.query(
        "model == @kind and structure == @structure and together == @together"
    )
    path = save(STRUCTURES[structure])
    table = flexlib.predict(path, model=FORMAT_1 / f"{kind}.npz", together=together)
    columns = ["resnum", "rmsf", "low", "high"]
    np.testing.assert_allclose(table[columns], expected[columns], atol=0.002, rtol=5e-4)


@pytest.mark.parametrize("kind", ["springs", "flexpred"])
def test_model_1_keeps_its_card(kind):
    card = flexlib.load_model(FORMAT_1 / f"{kind}.npz").card
    assert card["ids"] == ["1e10", "p1", "p2"]
    assert card.keys() >= {"flexlib", "settings", "lengths", "corpus", "scores", "licence"}


def test_corpus_1():
    corpus = flexlib.open_corpus(FORMAT_1 / "corpus")
    assert corpus.about == {"format": 1, "source": "table", "definition": 1}
    protein = corpus.protein("ubiquitin")
    simulated = flexlib.rmsf(flexlib.example("md.pdb"), flexlib.example("md.xtc")).rmsf_mean
    np.testing.assert_allclose(protein.rmsf, simulated, atol=0.001)
    np.testing.assert_array_equal(protein.chain.atoms, CHAIN.atoms)
    np.testing.assert_array_equal(protein.chain.bcolumn, CHAIN.bcolumn)
    assert protein.chain.crystallographic


def test_parquet_table_1(tmp_path):
    stored = pq.read_table(FORMAT_1 / "table.parquet")
    assert stored.schema.metadata[b"flexlib_format"] == b"1"
    assert stored.to_pandas().structure.value_counts().to_dict() == {"1ubi": 76, "md": 76}

    # A program that reads the stored table reads today's too: its columns come first, unchanged.
    flexlib.predict_many([flexlib.example()], tmp_path / "today.parquet")
    today = pq.read_table(tmp_path / "today.parquet")
    assert list(today.schema)[: stored.num_columns] == list(stored.schema)
