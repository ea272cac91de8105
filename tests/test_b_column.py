"""What the B column is taken for."""

import gemmi
import numpy as np
import pandas as pd
import pytest
from helpers import ATOMS, CHAIN, UBIQUITIN, XRAY, hetero, put, with_b

import flexlib
from flexlib import predict, read_structure
from flexlib.structures.chain import join
from flexlib.structures.geometry import close_pairs

ALPHAFOLD = "TITLE     ALPHAFOLD MONOMER V2.0 PREDICTION"
CONTACTS = np.bincount(np.concatenate(close_pairs(CHAIN.ca, 12)[:2]))
PLDDT = (100 - 1.5 * CHAIN.bcolumn).round(2)  # high in the core, as a predictor's is
LIGAND = hetero(" C1 ", "LIG", 77, CHAIN.ca[7] + 3)


@pytest.mark.parametrize("header", ["", ALPHAFOLD])
@pytest.mark.parametrize("scale", [1, 100])
def test_plddt_is_recognised_and_put_on_one_scale(header, scale, save):
    ligand = put(LIGAND, 60, f"{80 / scale:6.2f}")
    read = read_structure(save([header, *with_b(PLDDT / scale), ligand]), bfactors=True)
    assert read.bcolumn == "plddt" and not read.chains[0].crystallographic
    np.testing.assert_allclose(read.chains[0].bcolumn, PLDDT, atol=0.51)
    assert read.others.bcolumn.tolist() == [80]


NEVER = {
    "B-factors": ["", *ATOMS],
    "B-factors under a predictor's header": [ALPHAFOLD, *ATOMS],
    "a crystal": [XRAY, ALPHAFOLD, *with_b(PLDDT)],
    "a mask": [ALPHAFOLD, *with_b(CONTACTS > 20)],
    "a constant": [ALPHAFOLD, *with_b(np.full(76, 90))],
    "over 100": [ALPHAFOLD, *with_b(PLDDT + 20)],
    "an error in Å": [ALPHAFOLD, *with_b(CHAIN.bcolumn / 8)],
    "SWISS-MODEL": ["TITLE     SWISS-MODEL SERVER", *with_b(PLDDT / 100)],
    "MODELLER": ["EXPDTA    THEORETICAL MODEL, MODELLER 10.4", *with_b(PLDDT)],
    "contact numbers": with_b(CONTACTS),
    "a conservation score": with_b(CONTACTS / 5),
}


@pytest.mark.parametrize("column", NEVER)
def test_nothing_else_is_taken_for_plddt(column, save):
    assert read_structure(save(NEVER[column])).bcolumn != "plddt"


def test_a_near_miss_is_noted(save):
    packing = (CONTACTS - CONTACTS.mean()) / CONTACTS.std()
    noise = np.random.default_rng(0).normal(size=76)
    noise -= packing * (noise @ packing) / 76
    r = 0.12
    values = 60 + 8 * (r * packing + np.sqrt(1 - r**2) * noise / noise.std())
    read = read_structure(save(with_b(values)))
    assert read.bcolumn == "unknown" and "may be pLDDT" in read.notes[0]


def test_the_user_overrules(save):
    path = save(with_b(PLDDT / 100))
    assert read_structure(path, plddt=False).bcolumn == "unknown"
    assert read_structure(read_structure(path), plddt=False).bcolumn == "unknown"
    forced = read_structure(read_structure(path, plddt=False), plddt=True)
    np.testing.assert_allclose(forced.chains[0].bcolumn, PLDDT, atol=0.51)
    assert read_structure(UBIQUITIN, plddt=True).bcolumn == "plddt"


def model_cif(save, scores, software):
    """As early Boltz writes it: the B column is 1, and the scores are in a table."""
    structure = gemmi.read_structure(str(save(with_b(np.ones(76)))))
    structure.setup_entities()
    structure.assign_label_seq_id(force=True)
    document, subchain = structure.make_mmcif_document(), structure[0][0][0].subchain
    document[0].set_mmcif_category("_software.", {"name": [software]})
    metrics = {"id": [1, 2], "name": ["PAE", "score"], "type": ["PAE", "pLDDT"]}
    document[0].set_mmcif_category("_ma_qa_metric.", metrics)
    local = {
        "metric_id": [1] * 76 + [2] * 76,
        "label_asym_id": [subchain] * 152,
        "label_seq_id": [*range(1, 77)] * 2,
        "metric_value": [*[3] * 76, *scores.tolist()],
    }
    document[0].set_mmcif_category("_ma_qa_metric_local.", local)
    return save(document.as_string().encode(), "model.cif")


@pytest.mark.parametrize("scale", [1, 100])
def test_modelcifs_table_comes_before_the_column(scale, save):
    read = read_structure(model_cif(save, PLDDT / scale, "Boltz"))
    assert read.bcolumn == "plddt"
    np.testing.assert_allclose(read.chains[0].bcolumn, PLDDT)
    assert read_structure(model_cif(save, PLDDT / scale, "ProMod3")).bcolumn == "unknown"


@pytest.mark.parametrize("suffix", ["pdb", "cif"])
@pytest.mark.parametrize("column", ["contacts_12", "depth_ca", "asa_norm"])
def test_flexlibs_own_column_is_neither_plddt_nor_b_factors(column, suffix, save, tmp_path):
    output = tmp_path / f"out.{suffix}"
    flexlib.features(model_cif(save, PLDDT, "AlphaFold"), output=output, column=column)
    read = read_structure(output, bfactors=True)
    assert read.bcolumn == "unknown" and f"flexlib's {column}" in read.notes[-1]
    assert "ma_qa_metric" not in output.read_text()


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


def test_real_predictors(data):
    folder = data / "structures/predicted"
    for file, holds in pd.read_csv(folder / "files.tsv", sep="\t")[["file", "b_column"]].values:
        read = read_structure(folder / file)
        assert (read.bcolumn == "plddt") == ("pLDDT" in holds), file
        if read.bcolumn == "plddt":
            scores = np.r_[join(read.chains).bcolumn, read.others.bcolumn]
            assert scores.min() > 20 and scores.max() <= 100, file
    assert read_structure(data / "structures/raf1_colabfold.pdb.gz").bcolumn == "plddt"
    assert sum(map(len, read_structure(folder / "igfold.pdb.gz").chains)) == 234


def test_real_b_factors_without_their_headers(data):
    paths = sorted(data.glob("corpora/[acm]*/structures/*"))
    assert len(paths) > 1500
    for path in paths:
        bare = gemmi.Structure()
        bare.add_model(gemmi.read_structure(str(path))[0])
        assert read_structure(bare).bcolumn == "unknown", path
