"""The two definitions of fluctuation on real runs, and what run length and force field do."""

from itertools import combinations

import numpy as np
import pandas as pd

from flexlib.chapters.inputs import Inputs, Tables
from flexlib.evaluation.metrics import score
from flexlib.trajectories.fluctuation import rmsf_about_mean, rmsf_from_reference, superposed_frames


def by_length(frames: np.ndarray, parts: tuple[int, ...] = (16, 8, 4, 2, 1)) -> pd.DataFrame:
    """Cut a run into equal windows: their mean RMSF, and their r with the whole run's profile."""
    whole, rows = rmsf_about_mean(frames), []
    for count in (count for count in parts if len(frames) // count >= 6 or count == 1):
        windows = [rmsf_about_mean(w) for w in np.array_split(frames, count)]
        r = np.mean([score(whole, window)["r"] for window in windows])
        mean = np.mean(windows)
        rows.append(
            {"share": 1 / count, "mean_rmsf": mean, "relative": mean / whole.mean(), "r": r}
        )
    return pd.DataFrame(rows)


def definitions(inputs: Inputs) -> Tables:
    """Eq. 1 against Eq. 2 for every run."""
    runs, rows, lengths, residues = inputs.runs(), [], [], {}
    for name, run in runs.items():
        frames = superposed_frames(run)
        eq1, eq2 = rmsf_about_mean(frames), rmsf_from_reference(frames, run.chain.ca)
        rows.append(
            {"run": name, "residues": len(eq1), "frames": len(frames), "eq1": eq1.mean()}
            | {"eq2": eq2.mean(), "r": score(eq1, eq2)["r"], "smaller": np.mean(eq1 <= eq2)}
        )
        lengths.append(by_length(frames).assign(run=name))
        residues[name] = pd.DataFrame(
            {"run": name, "resnum": run.chain.resnum, "eq1": eq1, "eq2": eq2}
        )
    pooled = pd.concat(residues.values())
    overall = {
        "residues": len(pooled),
        "r": pooled["eq1"].corr(pooled["eq2"]),
        "smaller": (pooled["eq1"] <= pooled["eq2"]).mean(),
    }
    twins = [
        (a, b) for a, b in combinations(runs, 2) if runs[a].chain.sequence == runs[b].chain.sequence
    ]
    fields = [
        {"first": a, "second": b} | score(*(residues[run]["eq1"].to_numpy() for run in (a, b)))
        for a, b in twins
    ]
    return {
        "runs": pd.DataFrame(rows),
        "overall": pd.DataFrame([overall]),
        "lengths": pd.concat(lengths),
        "fields": pd.DataFrame(
            fields, columns=["first", "second", "r", "rms", "mean_true", "mean_predicted"]
        ),
        "_definitions": pooled,
        "_fields": pooled[pooled["run"].isin(twins[0] if twins else [])],
    }
