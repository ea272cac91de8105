"""Chapter 1: which proteins are kept, and why not the others."""

import numpy as np
import pandas as pd

from flexlib.chapters.inputs import StudyData, Tables
from flexlib.corpora.curation import curate

_PUBLISHED_COLUMNS = [
    *("excluded", "detail", "length", "resolved", "atoms", "has_b"),
    *("split", "cath_class", "own_cluster", "cluster", "nearest"),
]


def curation(data: StudyData) -> Tables:
    """Every protein, with the reason for excluding it, its closest relative and its mean RMSF."""
    table = curate(data.md)
    profiles = data.md_rmsf(table.query("resolved > 0"))
    mean_rmsf = pd.Series({name: np.nanmean(rmsf) for name, rmsf in profiles.items()})
    return {
        "proteins": table[_PUBLISHED_COLUMNS].assign(mean_rmsf=mean_rmsf).reset_index(),
        "_names": table[["name"]].reset_index(),
    }
