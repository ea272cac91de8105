"""B-factors as fluctuations (Eq. 8 and 9), and the paper's four examples."""

import numpy as np
import pandas as pd

from flexlib.chapters.inputs import Inputs, LackingError, Tables, profiles
from flexlib.chapters.svr_validation import SvrCrossValidation
from flexlib.descriptors.sets import SETS
from flexlib.evaluation.metrics import score
from flexlib.io.files import stem
from flexlib.models.store import load_model
from flexlib.prediction.structure import predict_structure
from flexlib.reporting.evidence import from_bfactor
from flexlib.structures.reader import read_structure

ALPHAS = np.arange(1, 11) / 10
# Where the paper's text puts the peaks of each example, as residue numbers.
_PEAKS = {
    "1mof": {"N-terminus": (46, 49), "end of the long helix": (76, 82), "C-terminus": (95, 98)},
    "1dq3": {},
    "1gpc": {"loop 150 to 160": (150, 160)},
    "1a1x": {"N-terminus": (3, 6), "loop 35 to 40": (35, 40), "long loop 50 to 60": (50, 60)},
}


def rescale(values: np.ndarray, truth: np.ndarray, alpha: float = 1.0) -> np.ndarray:
    """Eq. 9: stretch `values` over a share `alpha` of the range of the MD profile itself.

    >>> rescale(np.array([10.0, 20, 30]), np.array([1.0, 5, 2]), 0.5)
    array([1., 2., 3.])
    """
    least, most = np.nanmin(truth), np.nanmax(truth)
    return least + alpha * (most - least) * (values - values.min()) / np.ptp(values)


def bfactors(inputs: Inputs) -> Tables:
    """Table 3's columns for every chain with B-factors, the SVR's out of fold."""
    table = inputs.kept.query("has_b")
    if table["cluster"].nunique() < 3:
        raise LackingError("crystallographic B-factors")
    bench = SvrCrossValidation.on(inputs, table)
    predicted, rows, curves = bench.split(bench.predict(SETS[15])), [], {}
    for name, values in predicted.items():
        protein = inputs.md.protein(name)
        implied, truth = from_bfactor(protein.chain.bcolumn), protein.rmsf
        scan = [score(truth, rescale(implied, truth, alpha))["rms"] for alpha in ALPHAS]
        raw, ours = score(truth, implied), score(truth, values)
        rows.append(
            {"id": name, "r_b": raw["r"], "r_svr": ours["r"], "rms_b": raw["rms"]}
            | {"rms_one": scan[-1], "rms_best": min(scan), "alpha": ALPHAS[np.argmin(scan)]}
            | {"rms_svr": ours["rms"]}
            | {f"at_{alpha}": rms for alpha, rms in zip(ALPHAS, scan, strict=True)}
        )
        shown = {"SVR": values, "B-factor": implied, "B-factor, rescaled": rescale(implied, truth)}
        curves[name] = profiles(protein, **shown)
    scores = pd.DataFrame(rows)
    # The rule for Fig. 6: the chains at the 90th, 50th and 10th percentile of r, and the worst.
    ranked = scores.sort_values("r_svr")
    chosen = ranked.iloc[[round(q * (len(ranked) - 1)) for q in (0.9, 0.5, 0.1, 0)]]
    chosen = chosen.assign(rank=["90th percentile", "median", "10th percentile", "worst"])
    chosen = chosen.drop_duplicates("id")
    shown_curves = [
        curves[row["id"]].assign(title=f"{row['id']}: {row['rank']}, r = {row['r_svr']:.2f}")
        for _, row in chosen.iterrows()
    ]
    return {"scores": scores, "chosen": chosen, "_profiles": pd.concat(shown_curves)}


def examples(inputs: Inputs) -> Tables:
    """The paper's four proteins, predicted by the shipped SVR with their B-factors."""
    paths = {stem(path): path for path in inputs.files("structures")}
    if not paths.keys() >= _PEAKS.keys():
        raise LackingError("structures of the paper's four examples")
    peaks, curves = [], []
    for name, regions in _PEAKS.items():
        structure = read_structure(paths[name], bfactors=True)
        result = predict_structure(structure, None, load_model("flexpred"), False)
        rmsf, resnum = result.table["rmsf"], result.chain.resnum
        named = np.zeros(len(rmsf), bool)
        for region, (first, last) in regions.items():
            inside = (resnum >= first) & (resnum <= last)
            named |= inside
            peak = rmsf[inside].max()
            row = {"id": name, "region": region, "first": first, "last": last, "peak": peak}
            peaks.append(
                row | {"median": np.median(rmsf), "percentile": 100 * np.mean(rmsf <= peak)}
            )
        values = {"SVR": rmsf, "B-factor": from_bfactor(result.chain.bcolumn), "shade": named}
        curves.append(pd.DataFrame({"id": name, "title": name, "resnum": resnum} | values))
    return {"peaks": pd.DataFrame(peaks), "_profiles": pd.concat(curves)}
