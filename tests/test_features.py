"""Features against the tools that define them. benchmarks/agreement.py stores their output."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from helpers import ATOMS, CHAIN, ROOT, STORED, UBIQUITIN, XRAY, moved, name, number
from scipy.spatial.distance import cdist
from scipy.spatial.transform import Rotation

from flexlib import FlexlibError, features
from flexlib.descriptors import surface
from flexlib.descriptors.registry import FEATURES, compute_features, feature_matrix
from flexlib.descriptors.sets import SETS

OURS = features(UBIQUITIN, cutoffs=[7.5, 30])


@pytest.mark.parametrize("column", ["gnm_16", "gnm"])
def test_gnm_equals_prody(column):
    np.testing.assert_allclose(OURS[column], STORED[column], rtol=0, atol=1e-8)


@pytest.mark.parametrize("column", ["hse_up_ca", "hse_down_ca", "hse_up_cb", "hse_down_cb"])
def test_half_spheres_equal_biopython(column):
    np.testing.assert_array_equal(OURS[column], STORED[column])


def test_area_and_secondary_structure_follow_mkdssp():
    assert OURS.asa.corr(STORED.asa) >= 0.99
    assert OURS.asa.sum() == pytest.approx(STORED.asa.sum(), rel=0.02)
    assert (OURS.secondary == STORED.secondary).mean() >= 0.95
    assert OURS.asa_norm[75] == pytest.approx(OURS.asa[75] / 85)


@pytest.mark.parametrize("column", ["depth_mean", "depth_ca"])
def test_depth_follows_msms(column):
    assert OURS[column].corr(STORED[column]) >= 0.95
    assert (OURS[column] - STORED[column]).abs().mean() < 0.25


def test_contacts_and_distances_by_brute_force():
    distance = cdist(CHAIN.ca, CHAIN.ca) + 99 * np.eye(76)
    for cutoff in 6, 7.5, 16, 22, 30:
        assert OURS[f"contacts_{cutoff}"].tolist() == (distance < cutoff).sum(axis=1).tolist()
    from Bio.SeqUtils.ProtParamData import kd

    scale = np.array([kd[letter] for letter in CHAIN.sequence])
    assert OURS.hydrophobic.tolist() == (distance[:, scale > 0] < 16).sum(axis=1).tolist()
    assert OURS.hydrophilic.tolist() == (distance[:, scale < 0] < 16).sum(axis=1).tolist()
    assert OURS.distance_sq.mean() == pytest.approx(CHAIN.ca.var(axis=0).sum())


def test_rotation_changes_nothing(save):
    turn = Rotation.from_rotvec([1, 2, 3]).as_matrix()
    turned = features(save([XRAY, *moved(ATOMS, lambda xyz: turn @ xyz + 50)]))
    numeric = [column for column, entry in FEATURES.items() if not entry.classes]
    np.testing.assert_allclose(turned[numeric], OURS[numeric], rtol=0.03, atol=1.1)
    assert turned.secondary.equals(OURS.secondary)


def test_absent_atoms_leave_features_empty_with_the_reason(save):
    table = features(save([line for line in ATOMS if name(line) == "CA"]))
    assert table[["asa", "depth_ca", "hse_up_cb", "bfactor"]].isna().all(axis=None)
    assert (table.secondary == "").all()
    assert table.gnm.equals(OURS.gnm)
    assert "lack of all heavy atoms" in " ".join(table.attrs["notes"])

    table = features(save([line for line in ATOMS if (number(line), name(line)) != (48, "NZ")]))
    assert table.resnum[table.asa.isna()].tolist() == [48]


def test_the_papers_sets():
    assert len(SETS) == 17
    assert set(SETS[15]) ^ set(SETS[16]) == {"bfactor", "contacts_15"}
    assert SETS[5] == ["contacts_16", "distance_sq", "bfactor", "contacts_18", "residue_type"]
    last = {number: SETS[number][-1] for number in (4, 11, 17)}
    assert last == {4: "secondary", 11: "asa_norm", 17: "hydrophilic"}
    assert all(FEATURES.keys() >= set(names) for names in SETS.values())


def test_a_bad_cutoff():
    with pytest.raises(FlexlibError, match="positive distances"):
        features(UBIQUITIN, cutoffs=[-3])
    with pytest.raises(FlexlibError, match="no feature 'contacts_0'"):
        compute_features(CHAIN, ["contacts_0"])


def test_the_published_agreement_meets_its_targets():
    table = pd.read_csv(ROOT / "data/results/agreement.tsv", sep="\t")
    assert len(table) >= 20
    least = table.min(numeric_only=True)
    assert least.asa >= 0.99 and least.secondary >= 0.95 and least.hse == 1
    assert min(least.depth_ca, least.depth_mean) >= 0.95
    assert table[["gnm", "gnm_16"]].max(axis=None) < 1e-8


def test_the_feature_matrix_keeps_the_order_asked_for_and_spreads_out_letters():
    names = ["distance_sq", "secondary", "contacts_8"]
    matrix = feature_matrix(compute_features(CHAIN), names)
    np.testing.assert_array_equal(matrix[:, [0, -1]], OURS[["distance_sq", "contacts_8"]])
    one_hot = matrix[:, 1:-1]
    assert one_hot.sum(axis=1).tolist() == [1] * 76
    # The order of the classes is part of any model that was fitted on them.
    assert ["HGIEBTSC"[column] for column in one_hot.argmax(axis=1)] == OURS.secondary.tolist()


def test_the_b_factor_and_the_residue_type_are_the_files():
    c_alpha = [line for line in ATOMS if name(line) == "CA"]
    assert OURS.bfactor.tolist() == pytest.approx([float(line[60:66]) for line in c_alpha])
    assert "".join(OURS.residue_type[:10]) == "MQIFVKTLTG"


def test_a_surface_needs_most_side_chains(save):
    def area_without_side_chains_before(resnum):
        kept = [x for x in ATOMS if number(x) >= resnum or name(x) in ("N", "CA", "C", "O")]
        return features(save(kept)).asa

    assert area_without_side_chains_before(20)[19:].notna().all()
    assert area_without_side_chains_before(30).isna().all()


def test_a_closed_cavity_is_no_surface(save):
    """Take out the core's side chains: what lines the hole is exposed, and yet it is deep."""
    core = np.isin(CHAIN.resnum, [3, 5, 15, 17, 26, 30, 43, 56, 67])
    atoms = CHAIN.atoms.copy()
    atoms[core, 5:] = np.nan
    hollow = replace(CHAIN, atoms=atoms)
    valine_26 = 25
    assert surface.accessible_area(hollow)[valine_26] > OURS.asa[valine_26] + 10
    depth = surface.atom_depth(hollow)[valine_26, 1]
    assert depth == pytest.approx(OURS.depth_ca[valine_26], abs=0.5)
