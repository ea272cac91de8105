"""Chapter 2: the two definitions on real runs, and what run length and force field do."""

from itertools import combinations

import numpy as np
import pandas as pd

from flexlib.chapters import paper
from flexlib.chapters.claims import Claim
from flexlib.chapters.inputs import StudyData, Tables
from flexlib.chapters.results import Results
from flexlib.evaluation.metrics import interval, score
from flexlib.trajectories.fluctuation import rmsf_about_mean, rmsf_from_reference, superposed_frames

WINDOW_COUNTS = (16, 8, 4, 2, 1)
_FEWEST_FRAMES = 6  # in a window
_PAIR_COLUMNS = ["first", "second", "r", "rms", "mean_true", "mean_predicted"]


def by_window_length(frames: np.ndarray) -> pd.DataFrame:
    """Cut a run into equal windows: their mean RMSF, and their r with the whole run's profile."""
    whole_run = rmsf_about_mean(frames)
    rows = []
    for count in WINDOW_COUNTS:
        if count > 1 and len(frames) // count < _FEWEST_FRAMES:
            continue
        profiles = [rmsf_about_mean(window) for window in np.array_split(frames, count)]
        rows.append(
            {
                "share": 1 / count,
                "mean_rmsf": np.mean(profiles),
                "relative": np.mean(profiles) / whole_run.mean(),
                "r": np.mean([score(whole_run, profile)["r"] for profile in profiles]),
            }
        )
    return pd.DataFrame(rows)


def _agreement(residues: pd.DataFrame) -> dict[str, float]:
    """The correlation of Eq. 1 with Eq. 2, and the share of residues where Eq. 1 is smaller."""
    eq1, eq2 = residues["eq1"].to_numpy(), residues["eq2"].to_numpy()
    return {"r": score(eq1, eq2)["r"], "smaller": np.mean(eq1 <= eq2)}


def definitions(data: StudyData) -> Tables:
    """Eq. 1 against Eq. 2 for every run, and one run against another of the same protein."""
    runs = data.runs()
    residues, summaries, windows = {}, [], []
    for name, run in runs.items():
        frames = superposed_frames(run)
        eq1, eq2 = rmsf_about_mean(frames), rmsf_from_reference(frames, run.chain.ca)
        residues[name] = pd.DataFrame(
            {"run": name, "resnum": run.chain.resnum, "eq1": eq1, "eq2": eq2}
        )
        size = {"run": name, "residues": len(eq1), "frames": len(frames)}
        means = {"eq1": eq1.mean(), "eq2": eq2.mean()}
        summaries.append(size | means | _agreement(residues[name]))
        windows.append(by_window_length(frames).assign(run=name))
    pooled = pd.concat(residues.values())

    pairs = []
    for first, second in combinations(runs, 2):
        if runs[first].chain.sequence == runs[second].chain.sequence:
            scores = score(residues[first]["eq1"].to_numpy(), residues[second]["eq1"].to_numpy())
            pairs.append({"first": first, "second": second} | scores)
    drawn = [pairs[0]["first"], pairs[0]["second"]] if pairs else []
    return {
        "runs": pd.DataFrame(summaries),
        "overall": pd.DataFrame([{"residues": len(pooled)} | _agreement(pooled)]),
        "lengths": pd.concat(windows),
        "fields": pd.DataFrame(pairs, columns=_PAIR_COLUMNS),
        "_definitions": pooled,
        "_fields": pooled[pooled["run"].isin(drawn)],
    }


def claims(results: Results) -> dict[str, Claim]:
    """The paper's claims about the two definitions."""
    runs = results["runs"]
    return {
        "agree": Claim(
            "The two definitions agree as closely as reported",
            "Mean r within a run",
            "Fig. 2",
            paper.DEFINITIONS["r"],
            interval(runs["r"]),
            "at least",
        ),
        "smaller": Claim(
            "Eq. 1 is the smaller",
            "Mean share of a run's residues",
            "Fig. 2",
            paper.DEFINITIONS["smaller"],
            interval(runs["smaller"]),
            "at least",
        ),
    }
