"""Chapter 5: the Gaussian network model's variants, and what it adds to the SVR."""

import numpy as np
import pandas as pd

from flexlib.chapters import paper
from flexlib.chapters.claims import Claim
from flexlib.chapters.inputs import StudyData, Tables
from flexlib.chapters.results import Results
from flexlib.elastic.classic import gnm
from flexlib.elastic.threads import single_thread
from flexlib.evaluation.metrics import paired_difference, score_each

CUTOFFS = (7, 10, 13, 16, 20, None)  # Å


def networks(data: StudyData) -> Tables:
    """GNM with several cutoffs and with none, as a mean square and as its root."""
    truth, scores = data.md_rmsf(data.curated), []
    for cutoff in CUTOFFS:
        with single_thread():
            squares = {name: gnm(data.md.protein(name).chain.ca, cutoff).clip(0) for name in truth}
        roots = {name: np.sqrt(square) for name, square in squares.items()}
        label = f"{cutoff} Å" if cutoff else "no cutoff"
        scores.append(score_each(truth, squares, cutoff=label, form="squared"))
        scores.append(score_each(truth, roots, cutoff=label, form="root"))
    return {"scores": pd.concat(scores)[["cutoff", "form", "id", "r", "p"]]}


def cutoff_claims(results: Results) -> dict[str, Claim]:
    """The paper's claim about the cutoff, from the step `networks`."""
    theirs, squares = paper.TABLE_1["r"], results["scores"].query("form == 'squared'")
    return {
        "no cutoff": Claim(
            "GNM is better without a cutoff",
            "Difference in r",
            "Table 1",
            theirs["gnm"] - theirs["gnm_16"],
            paired_difference(squares, "cutoff", "no cutoff", "16 Å"),
        )
    }


def svr_claims(results: Results) -> dict[str, Claim]:
    """The paper's claims about GNM and the SVR, from the step `sets`."""
    svr = results["scores"].query("set == 15 and not gnm").assign(method="SVR")
    both = pd.concat([svr, results["gnm"].assign(method="GNM")])
    over_sets = results["scores"].groupby(["gnm", "id"], as_index=False)[["r", "rms"]].mean()
    return {
        "beats gnm": Claim(
            "The SVR beats GNM (set 15)",
            "Difference in r",
            "Tables 1 and 2",
            paper.TABLE_2["r"][15] - paper.TABLE_1["r"]["gnm"],
            paired_difference(both, "method", "SVR", "GNM"),
        ),
        "r": Claim(
            "Adding GNM lowers its r",
            "Change in r, over the sets",
            "Fig. 5",
            paper.ADDING_GNM["r"],
            paired_difference(over_sets, "gnm", True, False, "r"),
        ),
        "rms": Claim(
            "Adding GNM lowers its RMS",
            "Change in RMS (Å), over the sets",
            "Fig. 5",
            paper.ADDING_GNM["rms"],
            paired_difference(over_sets, "gnm", True, False, "rms"),
        ),
    }
