"""Study steps that train nothing: curation, feature correlations and GNM variants."""

import numpy as np
import pandas as pd

from flexlib.chapters.inputs import Inputs, Tables, best_equipped
from flexlib.corpora.curation import curate
from flexlib.descriptors.registry import compute_features, feature
from flexlib.elastic.classic import gnm
from flexlib.elastic.threads import single_thread
from flexlib.evaluation.metrics import score_each

SCAN = range(6, 31, 2)
GNM_CUTOFFS = (7, 10, 13, 16, 20, None)


def curation(inputs: Inputs) -> Tables:
    """Every protein with its fate, and its identity to its closest relative."""
    table = curate(inputs.md)
    sound = table.index[table["resolved"] > 0]
    proteins = table.drop(
        columns=["sequence", "name", "resolution", "models", "origin", "listed_cluster"]
    ).assign(
        mean_rmsf=pd.Series(
            {name: np.nanmean(v) for name, v in inputs.truth(table.loc[sound]).items()}
        ),
    )
    return {"proteins": proteins.reset_index(), "_names": table[["name"]].reset_index()}


def correlations(inputs: Inputs) -> Tables:
    """Table 1, the cutoff scan, and how the features correlate with one another."""
    cohorts = {"complete": best_equipped(inputs.kept), "all": inputs.kept}
    scores = []
    for cohort, table in cohorts.items():
        names = [name for name in inputs.available(table) if not feature(name).classes]
        for name in names:
            values = {protein: inputs.features(protein)[name] for protein in table.index}
            scores.append(score_each(inputs.truth(table), values, cohort=cohort, feature=name))
        if cohort == "complete":
            each = [pd.DataFrame(inputs.features(p))[names].corr() for p in table.index]
            between = pd.concat(each).groupby(level=0, sort=False).mean().rename_axis("feature")

    truth, names = inputs.truth(inputs.kept), [f"contacts_{cutoff}" for cutoff in SCAN]
    counts = {
        protein: compute_features(inputs.md.protein(protein).chain, names) for protein in truth
    }
    scan = [
        score_each(truth, {protein: counts[protein][name] for protein in truth}, cutoff=cutoff)
        for cutoff, name in zip(SCAN, names, strict=True)
    ]
    return {
        "scores": pd.concat(scores)[["cohort", "feature", "id", "r", "p"]],
        "scan": pd.concat(scan)[["cutoff", "id", "r"]],
        "between": between.reset_index(),
    }


def networks(inputs: Inputs) -> Tables:
    """GNM with several cutoffs and with none, as a mean square and as its root."""
    truth, scores = inputs.truth(inputs.kept), []
    for cutoff in GNM_CUTOFFS:
        with single_thread():
            squares = {name: gnm(inputs.md.protein(name).chain.ca, cutoff) for name in truth}
        for form, power in ("squared", 1), ("root", 0.5):
            values = {name: square.clip(0) ** power for name, square in squares.items()}
            scores.append(
                score_each(
                    truth, values, cutoff=f"{cutoff} Å" if cutoff else "no cutoff", form=form
                )
            )
    return {"scores": pd.concat(scores)[["cutoff", "form", "id", "r", "p"]]}
