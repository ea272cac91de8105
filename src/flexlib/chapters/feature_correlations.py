"""Chapter 3: how well each feature follows MD, and how the features follow one another."""

import numpy as np
import pandas as pd

from flexlib.chapters import paper
from flexlib.chapters.claims import Claim
from flexlib.chapters.inputs import StudyData, Tables, common_features, most_complete_chains
from flexlib.chapters.results import Results
from flexlib.descriptors.registry import FEATURES, compute_features
from flexlib.evaluation.metrics import paired_difference, score_each

SCANNED_CUTOFFS = range(6, 31, 2)  # Å


def _numeric_features(table: pd.DataFrame) -> list[str]:
    return [name for name in common_features(table) if not FEATURES[name].classes]


def _feature_scores(data: StudyData, table: pd.DataFrame, cohort: str) -> pd.DataFrame:
    """Each feature against MD, for each chain."""
    truth, scores = data.md_rmsf(table), []
    for name in _numeric_features(table):
        values = {protein: data.features(protein)[name] for protein in truth}
        scores.append(score_each(truth, values, cohort=cohort, feature=name))
    return pd.concat(scores)[["cohort", "feature", "id", "r", "p"]]


def _between_features(data: StudyData, table: pd.DataFrame) -> pd.DataFrame:
    """The correlation of each pair of features within a chain, averaged over the chains."""
    names = _numeric_features(table)
    each = [pd.DataFrame(data.features(protein))[names].corr() for protein in table.index]
    return pd.concat(each).groupby(level=0, sort=False).mean().rename_axis("feature").reset_index()


def _cutoff_scan(data: StudyData) -> pd.DataFrame:
    """The contact number at each cutoff against MD, for each chain."""
    truth = data.md_rmsf(data.curated)
    names = {cutoff: f"contacts_{cutoff}" for cutoff in SCANNED_CUTOFFS}
    counts = {name: compute_features(data.md.protein(name).chain, names.values()) for name in truth}
    scores = []
    for cutoff, name in names.items():
        values = {protein: counts[protein][name] for protein in truth}
        scores.append(score_each(truth, values, cutoff=cutoff))
    return pd.concat(scores)[["cutoff", "id", "r"]]


def correlations(data: StudyData) -> Tables:
    """Table 1 on the most complete chains and on all, the cutoff scan, and feature with feature."""
    complete = most_complete_chains(data.curated)
    cohorts = {"complete": complete, "all": data.curated}
    return {
        "scores": pd.concat(_feature_scores(data, table, name) for name, table in cohorts.items()),
        "scan": _cutoff_scan(data),
        "between": _between_features(data, complete),
    }


def claims(results: Results) -> dict[str, Claim]:
    """The paper's ranking of the features."""
    theirs = paper.TABLE_1["r"]
    scores = results["scores"].query("cohort == 'complete'")
    # Contact numbers fall as motion rises, so each r is turned to the side that the paper found.
    scores = scores.assign(r=scores["r"] * np.sign(scores["feature"].map(theirs)))

    def beats(text: str, first: str, second: str) -> Claim:
        margin = abs(theirs[first]) - abs(theirs[second])
        ours = paired_difference(scores, "feature", first, second)
        return Claim(text, "Difference in r", "Table 1", margin, ours)

    return {
        "contacts": beats("Contact number beats the B-factor", "contacts_16", "bfactor"),
        "distance": beats("So does the squared distance to the centre", "distance_sq", "bfactor"),
        "wide": beats("Wide contacts beat narrow ones (16 Å, 8 Å)", "contacts_16", "contacts_8"),
        "gnm": beats("GNM beats the best static feature", "gnm", "contacts_15"),
    }
