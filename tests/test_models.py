"""Models at work: their invariants, their inputs, their intervals and their files."""

import json
import subprocess
import sys
from dataclasses import asdict, replace

import numpy as np
import pandas as pd
import pytest
from helpers import ATOMS, CHAIN, ROOT, UBIQUITIN, name, number, put
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation
from sklearn.preprocessing import MinMaxScaler
from sklearn.svm import SVR

import flexlib
from flexlib import FlexlibError, load_model, predict
from flexlib.corpora.simulated import with_missing
from flexlib.descriptors.sets import SETS
from flexlib.models.intervals import calibrate, interval_bounds
from flexlib.models.springs.graph import build_graph
from flexlib.models.springs.inputs import EDGE_INPUTS, RESIDUE_INPUTS
from flexlib.models.store import SHIPPED, save_model
from flexlib.models.svr import apply_svr, fit_svr
from flexlib.structures.chain import join
from flexlib.structures.molecule import Molecule
from flexlib.training.settings import Recipe, SvrRecipe

MODEL = load_model()
WEIGHTS = (SHIPPED / "springs.npz").read_bytes()


def rmsf_of(chain=CHAIN, model=MODEL, **changes):
    return model.solve(Molecule.bare(replace(chain, **changes))).estimate().rmsf


EXPECTED = rmsf_of()


@given(st.integers(0, 9999), st.floats(-900, 900))
def test_rotation_and_translation_change_nothing(seed, shift):
    atoms = CHAIN.atoms @ Rotation.random(rng=seed).as_matrix() + shift
    np.testing.assert_allclose(rmsf_of(atoms=atoms), EXPECTED, rtol=1e-3)
    np.testing.assert_allclose(rmsf_of(atoms=atoms.round(3)), EXPECTED, rtol=3e-3)


def test_the_default_model_reads_no_b_factor():
    np.testing.assert_array_equal(rmsf_of(bcolumn=CHAIN.bcolumn[::-1]), EXPECTED)


@given(st.integers(0, 60), st.integers(1, 15), st.integers(0, 999))
def test_no_input_reads_the_coordinates_of_a_disordered_residue(start, count, seed):
    rows = np.arange(76)
    disordered = (rows >= start) & (rows < start + count)
    shift = np.random.default_rng(seed).uniform(-0.3, 0.3, CHAIN.atoms.shape)
    graphs = []
    for atoms in CHAIN.atoms, CHAIN.atoms + shift * disordered[:, None, None]:
        molecule = replace(Molecule.bare(replace(CHAIN, atoms=atoms)), disordered=disordered)
        graphs.append(build_graph(molecule, Recipe().residue_inputs, list(EDGE_INPUTS))[0])
    for first, second in zip(*graphs, strict=True):
        np.testing.assert_allclose(first, second, atol=1e-5)


def test_atomic_contacts_find_the_hydrogen_bonds_of_a_helix():
    graph, _ = build_graph(Molecule.bare(CHAIN), ["residue_type"], ["atomic_contacts"])
    accepts, donates, disulfide = 4, 5, 9
    for row in range(22, 30):  # in ubiquitin's helix, the O of i takes the NH of i + 4
        assert graph.edges[row][graph.neighbours[row] == row + 4][0, accepts] > 0.7
        assert graph.edges[row + 4][graph.neighbours[row + 4] == row][0, donates] > 0.7
    assert graph.edges[..., :4].max() > 1 and not graph.edges[..., disulfide].any()
    trace, _ = build_graph(Molecule.bare(CHAIN.trace()), ["residue_type"], ["atomic_contacts"])
    assert not trace.edges.any()


def test_the_order_of_the_chains_changes_nothing():
    halves = [CHAIN[:9], replace(CHAIN[9:], part=np.ones(67, int))]  # cut in the hairpin's turn
    backwards = rmsf_of(join(halves[::-1]))
    np.testing.assert_allclose(np.roll(backwards, 9), rmsf_of(join(halves)), rtol=1e-3)


@pytest.mark.parametrize("input_name", RESIDUE_INPUTS)
def test_every_input_varies_and_is_finite(input_name):
    rows = np.arange(76)
    molecule = with_missing(CHAIN[rows != 40], rows[1:] > 72, np.zeros(75, bool))
    nodes = build_graph(molecule, [input_name], ["log_distance"])[0].nodes
    assert np.isfinite(nodes).all() and np.ptp(nodes, axis=0).max() > 0.1


def test_a_model_computes_the_inputs_that_its_file_lists(tmp_path, monkeypatch):
    svr = load_model("flexpred")
    expected = rmsf_of(model=svr)
    save_model(svr, tmp_path / "saved.npz")
    monkeypatch.setitem(SETS, 15, ["gnm", *SETS[15][::-1]])
    np.testing.assert_array_equal(rmsf_of(model=load_model(tmp_path / "saved.npz")), expected)

    # Listing the inputs backwards, with the machine's columns to match, is the same model.
    by_feature = "least", "span", "typical", "vectors"
    machine = {k: a[..., ::-1] if k in by_feature else a for k, a in svr.arrays["set15"].items()}
    inputs = svr.card["inputs"] | {"set15": svr.card["inputs"]["set15"][::-1]}
    backwards = replace(svr, arrays=svr.arrays | {"set15": machine})
    assert np.abs(rmsf_of(model=backwards) - expected).max() > 0.5
    backwards = replace(backwards, card=svr.card | {"inputs": inputs})
    np.testing.assert_allclose(rmsf_of(model=backwards), expected)


def test_c_alpha_atoms_are_enough(save):
    assert (
        np.corrcoef(predict(save([x for x in ATOMS if name(x) == "CA"])).rmsf, EXPECTED)[0, 1]
        > 0.98
    )


def test_two_halves_hold_each_other_together(save):
    path = save([put(line, 21, "B") if number(line) > 35 else line for line in ATOMS])
    alone, together = predict(path, alone=True).rmsf, predict(path, together=True).rmsf
    assert together.median() < 0.7 * alone.median()
    assert together.median() == pytest.approx(np.median(EXPECTED), rel=0.3)


def test_motions():
    motions = flexlib.motions(UBIQUITIN, most=40)
    assert motions.rows.tolist() == list(range(0, 76, 2))
    assert np.linalg.eigvalsh(motions.correlation).min() > -1e-4
    assert np.linalg.norm(motions.mode, axis=1).argmax() == 75
    np.testing.assert_allclose(motions.mode.sum(axis=0), 0, atol=1e-3)
    with pytest.raises(FlexlibError, match="no covariance"):
        flexlib.motions(UBIQUITIN, model="flexpred")


def test_prediction_loads_no_heavy_library():
    code = (
        "import sys; from flexlib.cli import app\n"
        f"app(['predict', {str(UBIQUITIN)!r}], standalone_mode=False)\n"
        "assert not {'jax', 'sklearn', 'pandas', 'MDAnalysis', 'matplotlib'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True, capture_output=True)


def test_plain_arrays_equal_scikit_learn():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 50, (300, 3))
    y, scaled = 2 + np.sin(x[:, 0] / 8) + x[:, 1] / 20, MinMaxScaler().fit_transform(x)
    expected = SVR(C=64, gamma=1, epsilon=0.5).fit(scaled, y).predict(scaled)
    np.testing.assert_allclose(apply_svr(fit_svr(x, y, 300), x), expected, atol=0.01)


def test_intervals_cover_nine_in_ten_at_every_size():
    rng = np.random.default_rng(0)
    rmsf, scale = rng.lognormal(0, 0.6, (2, 40_000))
    truth = rmsf * np.exp(rng.normal(size=40_000) * scale * 0.1 * np.sqrt(rmsf))
    low, high = interval_bounds(
        calibrate(truth[::2], rmsf[::2], scale[::2]), rmsf[1::2], scale[1::2]
    )
    inside = ((low <= truth[1::2]) & (truth[1::2] <= high))[np.argsort(rmsf[1::2])]
    np.testing.assert_allclose(
        [third.mean() for third in np.array_split(inside, 3)], 0.9, atol=0.02
    )


@pytest.mark.parametrize(("kind", "recipe"), [("springs", Recipe), ("flexpred", SvrRecipe)])
def test_shipped_models_come_from_todays_recipe_and_no_test_chain(kind, recipe):
    card, listed = load_model(kind).card, pd.read_csv(ROOT / "data/lists/atlas.tsv", sep="\t")
    assert card["settings"] == json.loads(json.dumps(asdict(recipe())))
    assert set(card["ids"]) <= set(listed.query("split != 'test'").id)
    assert "CC BY-NC" in card["licence"]
    assert (SHIPPED / f"{kind}.npz").stat().st_size < 5e6


def test_bad_model_files(tmp_path, save):
    np.savez(tmp_path / "newer.npz", card=json.dumps({"format": 99}))
    np.savez(tmp_path / "pickled.npz", card=np.array([{}], object))
    save_model(replace(MODEL, arrays={"member0": MODEL.members[0]}), tmp_path / "partial.npz")
    save(WEIGHTS[:9999], "cut.npz")
    inputs = MODEL.card["inputs"] | {"edges": ["salt_bridges"]}
    save_model(replace(MODEL, card=MODEL.card | {"inputs": inputs}), tmp_path / "richer.npz")
    causes = {
        "newer": "newer flexlib",
        "richer": "input 'salt_bridges' needs a newer flexlib",
        "pickled": "damaged",
        "partial": "damaged",
        "cut": "damaged",
        "no": "no such",
    }
    for file, cause in causes.items():
        with pytest.raises(FlexlibError, match=f"{file}.npz.*{cause}"):
            load_model(tmp_path / f"{file}.npz")


def test_a_damaged_model_is_refused_or_unharmed(tmp_path):
    rng, outcomes = np.random.default_rng(0), set()
    # The archive's first and last bytes hold its headers, some of which nothing reads.
    for attempt, at in enumerate([*range(4, 40, 2), *rng.integers(len(WEIGHTS), size=12)]):
        path = tmp_path / f"{attempt}.npz"
        path.write_bytes(WEIGHTS[:at] + rng.bytes(2) + WEIGHTS[at + 2 :])
        try:
            np.testing.assert_array_equal(rmsf_of(model=load_model(path)), EXPECTED)
            outcomes.add("unharmed")
        except FlexlibError:
            outcomes.add("refused")
    assert outcomes == {"unharmed", "refused"}


def test_an_interval_lies_either_side_of_its_prediction_and_grows_with_the_error():
    truth = np.exp(np.linspace(-0.1, 0.3, 1001))
    calibration = calibrate(truth, np.ones(1001), np.ones(1001))
    low, high = interval_bounds(calibration, np.array([2.0, 2.0]), np.array([1.0, 2.0]))
    np.testing.assert_allclose(low, 2 * np.exp([-0.08, -0.16]))
    np.testing.assert_allclose(high, 2 * np.exp([0.28, 0.56]))
