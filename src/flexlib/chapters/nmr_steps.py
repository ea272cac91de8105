"""Table 4: the spread of NMR ensembles against prediction and against MD."""

import numpy as np
import pandas as pd

from flexlib.chapters.inputs import Inputs, LackingError, Tables, homologues
from flexlib.chapters.svr_validation import fit_and_apply
from flexlib.corpora.curation import CULLED, curate, usable
from flexlib.descriptors.registry import compute_features, feature_matrix
from flexlib.descriptors.sets import SETS
from flexlib.evaluation.metrics import score_each
from flexlib.structures.chain import Chain


def _predict(inputs: Inputs, table: pd.DataFrame) -> tuple[dict[str, np.ndarray], int]:
    """Set 16 on each first model, trained on no homologue of any of these ensembles."""
    nmr, training = inputs.corpus("nmr"), usable(curate(inputs.md))
    related = {name for found in homologues(table["sequence"].tolist(), training) for name in found}
    listed = inputs.md.proteins["cluster"].isin(set(nmr.proteins["cluster"][table.index]) - {""})
    names = training.index.difference([*related, *listed.index[listed]], sort=False)
    if names.empty:
        raise LackingError("MD chains unrelated to the ensembles")

    def x(chains: list[Chain]) -> np.ndarray:
        return np.vstack(
            [feature_matrix(compute_features(chain, SETS[16]), SETS[16]) for chain in chains]
        )

    known = [inputs.md.protein(name) for name in names]
    chains = [nmr.protein(name).chain for name in table.index]
    y = np.concatenate([protein.rmsf for protein in known])
    values = fit_and_apply(x([protein.chain for protein in known]), y, x(chains))
    parts = np.split(values, np.cumsum([len(chain) for chain in chains])[:-1])
    return dict(zip(table.index, parts, strict=True)), len(names)


def nmr(inputs: Inputs) -> Tables:
    """NMR against prediction, on non-redundant ensembles of over ten models."""
    corpus = inputs.corpus("nmr")
    everything = curate(corpus)
    table = everything.query("excluded == ''")
    if table.empty:
        raise LackingError("ensembles of over ten models")
    predicted, trained_on = _predict(inputs, table)
    scores = score_each({name: corpus.protein(name).rmsf for name in table.index}, predicted)
    counts = {"ensembles": len(everything), "kept": len(table), "trained_on": trained_on}
    return {"scores": scores.join(table["models"], on="id"), "counts": pd.DataFrame([counts])}


def nmr_md(inputs: Inputs) -> Tables:
    """All three pairs, on one ensemble for each distinct MD run."""
    corpus = inputs.corpus("nmr")
    table = curate(corpus).assign(run=corpus.proteins.get("md", ""))
    table = table[table["excluded"].isin(["", CULLED]) & (table["run"] != "")].drop_duplicates(
        "run"
    )
    if table.empty:
        raise LackingError("ensembles with a matching MD run")
    md = {name: corpus.simulated(name, corpus.protein(name).chain) for name in table.index}
    # All three pairs are scored on the same residues: those that MD covers.
    spread = {name: corpus.protein(name).rmsf + 0 * md[name] for name in md}
    predicted = _predict(inputs, table)[0]
    pairs = {
        "NMR vs. MD": (spread, md),
        "NMR vs. prediction": (spread, predicted),
        "MD vs. prediction": (md, predicted),
    }
    return {"scores": pd.concat([score_each(*pair, pair=name) for name, pair in pairs.items()])}
