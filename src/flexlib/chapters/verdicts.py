"""Chapter 9: every claim of the paper, as its own chapter measured it."""

import pandas as pd

from flexlib.chapters import (
    bfactor_rescaling,
    feature_correlations,
    fluctuation_definitions,
    gnm_comparison,
    nmr_comparison,
    svr_feature_search,
)
from flexlib.chapters.claims import claims_table
from flexlib.chapters.results import results
from flexlib.io.files import PathLike

# Each function makes claims from the results of one step.
CLAIMS = (
    (2, "definitions", fluctuation_definitions.claims),
    (3, "correlations", feature_correlations.claims),
    (4, "sets", svr_feature_search.claims),
    (5, "networks", gnm_comparison.cutoff_claims),
    (5, "sets", gnm_comparison.svr_claims),
    (6, "bfactors", bfactor_rescaling.claims),
    (7, "nmr", nmr_comparison.prediction_claims),
    (7, "nmr_md", nmr_comparison.md_claims),
)


def verdicts(corpus: PathLike | None = None) -> pd.DataFrame:
    """A row per claim. `Results` says whether it rests on published or recomputed ones."""
    found = {step: results(step, corpus) for step in {step for _, step, _ in CLAIMS}}
    tables = []
    for chapter, step, make_claims in CLAIMS:
        origin = "recomputed" if found[step].recomputed else "published"
        claims = make_claims(found[step]).values()
        tables.append(claims_table(claims).assign(Chapter=chapter, Results=origin))
    return pd.concat(tables, ignore_index=True)
