"""Chapter 7: the spread of NMR ensembles against prediction and against MD (Table 4)."""

import numpy as np
import pandas as pd

from flexlib.chapters import paper
from flexlib.chapters.claims import Claim
from flexlib.chapters.inputs import MissingInputError, StudyData, Tables
from flexlib.chapters.results import Results
from flexlib.chapters.svr_validation import RESIDUES_PER_FIT, cached_svr
from flexlib.corpora.curation import CULLED, curate, homologues, usable
from flexlib.descriptors.registry import compute_features, feature_matrix
from flexlib.descriptors.sets import SETS
from flexlib.evaluation.metrics import interval, paired_difference, score_each
from flexlib.structures.chain import Chain

SETTINGS = {"residues_per_fit": RESIDUES_PER_FIT}


def _set_16(chains: list[Chain]) -> np.ndarray:
    """The paper's features for structures without B-factors, a row per residue."""
    each = (compute_features(chain, SETS[16]) for chain in chains)
    return np.vstack([feature_matrix(columns, SETS[16]) for columns in each])


def unrelated_md_chains(data: StudyData, ensembles: pd.DataFrame) -> pd.Index:
    """The training chains that have no homologue among the rows of a curated NMR table."""
    training = usable(curate(data.md))
    related = homologues(training, ensembles["sequence"], ensembles["listed_cluster"])
    if len(related) == len(training):
        raise MissingInputError("MD chains unrelated to the ensembles")
    return training.index.drop(related)


def _predict(data: StudyData, training: pd.Index, ensembles: pd.Index) -> dict[str, np.ndarray]:
    """The SVR's prediction from the first model of each ensemble."""
    proteins = [data.md.protein(name) for name in training]
    x = _set_16([protein.chain for protein in proteins])
    y = np.concatenate([protein.rmsf for protein in proteins])
    first_models = [data.corpus("nmr").protein(name).chain for name in ensembles]
    predicted = cached_svr(x, y, _set_16(first_models))
    ends = np.cumsum([len(chain) for chain in first_models])
    return dict(zip(ensembles, np.split(predicted, ends[:-1]), strict=True))


def nmr(data: StudyData) -> Tables:
    """NMR against prediction, on non-redundant ensembles of over ten models."""
    corpus = data.corpus("nmr")
    table = curate(corpus).query("excluded == ''")
    if table.empty:
        raise MissingInputError("ensembles of over ten models")
    training = unrelated_md_chains(data, table)
    spread = {name: corpus.protein(name).rmsf for name in table.index}
    scores = score_each(spread, _predict(data, training, table.index))
    counts = {"ensembles": len(corpus.proteins), "kept": len(table), "trained_on": len(training)}
    return {"scores": scores.join(table["models"], on="id"), "counts": pd.DataFrame([counts])}


def nmr_md(data: StudyData) -> Tables:
    """All three pairs, on one ensemble for each distinct MD run."""
    corpus = data.corpus("nmr")
    table = curate(corpus).assign(run=corpus.proteins.get("md", ""))
    sound = table["excluded"].isin(["", CULLED])
    table = table[sound & (table["run"] != "")].drop_duplicates("run")
    if table.empty:
        raise MissingInputError("ensembles with a matching MD run")

    md, spread = {}, {}
    for name in table.index:
        protein = corpus.protein(name)
        md[name] = corpus.simulated(name, protein.chain)
        # All three pairs are scored on the same residues: those that MD covers.
        spread[name] = np.where(np.isnan(md[name]), np.nan, protein.rmsf)
    predicted = _predict(data, unrelated_md_chains(data, table), table.index)
    scores = [
        score_each(spread, md, pair="NMR vs. MD"),
        score_each(spread, predicted, pair="NMR vs. prediction"),
        score_each(md, predicted, pair="MD vs. prediction"),
    ]
    return {"scores": pd.concat(scores)}


def prediction_claims(results: Results) -> dict[str, Claim]:
    """The paper's claim about NMR, from the step `nmr`."""
    theirs, ours = paper.TABLE_4["r"]["NMR vs. prediction"], interval(results["scores"]["r"])
    return {
        "r": Claim(
            "The SVR follows NMR spread as closely as reported",
            "Mean r",
            "Table 4",
            theirs,
            ours,
            "at least",
        )
    }


def md_claims(results: Results) -> dict[str, Claim]:
    """The paper's claim about NMR and MD, from the step `nmr_md`."""
    theirs = paper.TABLE_4["r"]
    return {
        "beats md": Claim(
            "It follows NMR spread better than MD does",
            "Difference in r",
            "Table 4",
            theirs["NMR vs. prediction"] - theirs["NMR vs. MD"],
            paired_difference(results["scores"], "pair", "NMR vs. prediction", "NMR vs. MD"),
        )
    }
