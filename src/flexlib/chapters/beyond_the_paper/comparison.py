"""The shipped models beside their peers, on proteins with no homologue in training."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from flexlib.chapters.inputs import MissingInputError, StudyData, Tables
from flexlib.corpora.corpus import read_residues
from flexlib.corpora.curation import scored_proteins
from flexlib.corpora.protein import Protein
from flexlib.corpora.simulated import as_resolved, as_simulated
from flexlib.elastic.threads import single_thread
from flexlib.evaluation.baselines import UNSCALED, boosted_trees
from flexlib.evaluation.metrics import coverage, score
from flexlib.models.solution import Estimate
from flexlib.models.store import load_model
from flexlib.prediction.fits import default_fit, superposed_network
from flexlib.reporting.evidence import from_bfactor
from flexlib.training.crossval import TrainingSet
from flexlib.training.settings import Recipe

DEFAULT_FIT = "flexlib, default fit"
_PEERS = {"flexpert_seq": "Flexpert-Seq", "flexpert_3d": "Flexpert-3D"}

Scores = dict[str, dict[str, float]]  # by method


def _score_estimate(truth: np.ndarray, estimate: Estimate, rows: np.ndarray) -> dict[str, float]:
    rmsf, low, high = (values[rows] for values in estimate)
    intervals = {"coverage": coverage(truth[rows], low, high), "width": float(np.mean(high - low))}
    return score(truth[rows], rmsf) | intervals


def _baselines(protein: Protein, trees: Callable[[Protein], np.ndarray]) -> Scores:
    """The methods that know only the resolved residues."""
    chain, truth = protein.chain, protein.rmsf
    no_unit = {"rms": np.nan, "mae": np.nan}
    scores = {name: score(truth, method(chain)) | no_unit for name, method in UNSCALED.items()}
    if chain.crystallographic:
        scores["B-factor"] = score(truth, from_bfactor(chain.bcolumn))
    scores["Boosted trees"] = score(truth, trees(protein))
    svr = load_model("flexpred").solve(as_resolved(protein).molecule).estimate()
    return scores | {"SVR": _score_estimate(truth, svr, np.ones(len(chain), bool))}


def _ours_and_peers(protein: Protein, peers: pd.DataFrame | None) -> dict[str, Scores]:
    """The methods that know the whole chain, on its resolved residues and on all."""
    molecule, truth = as_simulated(protein)
    solution = load_model("springs").solve(molecule)
    assert solution.network is not None
    fit = default_fit(molecule, molecule.chain.parts())
    by_default = superposed_network(solution.network, molecule, fit, fit.fitted).variance()
    estimates = {"flexlib": solution.estimate(), DEFAULT_FIT: solution.estimate(by_default)}
    scores = {}
    for residues, rows in ("resolved", ~molecule.missing), ("whole", np.ones(len(truth), bool)):
        found = {name: _score_estimate(truth, e, rows) for name, e in estimates.items()}
        if peers is not None:
            for column, name in _PEERS.items():
                theirs = peers[column].reindex(molecule.chain.resnum).to_numpy()
                found[name] = score(truth[rows], theirs[rows])
        scores[residues] = found
    return scores


def comparison(data: StudyData) -> Tables:
    """`scores` has every method on the resolved residues, and `whole` adds the missing ones."""
    published = data.md.path / "flexpert.tsv.gz"
    if not published.exists():
        raise MissingInputError("published predictions of the peers")
    peers = read_residues(published, list(_PEERS))
    listed = scored_proteins()[["corpus", "id"]].to_numpy()
    proteins = [(role, data.corpus(role).protein(name)) for role, name in listed]
    trees = boosted_trees(TrainingSet.of(data.md, Recipe()).proteins)
    data.fingerprints.update({kind: load_model(kind).digest for kind in ("flexpred", "springs")})

    rows: dict[str, list[dict[str, object]]] = {"resolved": [], "whole": []}
    for role, protein in proteins:
        with single_thread():
            scores = _ours_and_peers(protein, peers[protein.id] if role == "atlas" else None)
            scores["resolved"] |= _baselines(protein, trees)
        for residues, by_method in scores.items():
            for method, figures in by_method.items():
                rows[residues].append(
                    {"corpus": role, "method": method, "id": protein.id, **figures}
                )
    whole = pd.DataFrame(rows["whole"]).query("corpus != 'nmr'")  # an ensemble lacks nothing
    return {"scores": pd.DataFrame(rows["resolved"]), "whole": whole}
