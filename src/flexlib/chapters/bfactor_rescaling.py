"""Chapter 6: B-factors as fluctuations (Eq. 8 and 9), and the paper's four examples."""

import numpy as np
import pandas as pd

from flexlib.chapters import paper
from flexlib.chapters.claims import Claim
from flexlib.chapters.inputs import MissingInputError, StudyData, Tables, profile_table
from flexlib.chapters.results import Results
from flexlib.chapters.svr_validation import FEWEST_CLUSTERS, RESIDUES_PER_FIT, SvrCrossValidation
from flexlib.corpora.protein import Protein
from flexlib.descriptors.sets import SETS
from flexlib.evaluation.metrics import interval, paired_difference, score
from flexlib.io.files import stem
from flexlib.models.store import load_model
from flexlib.prediction.structure import predict_body
from flexlib.reporting.evidence import from_bfactor
from flexlib.structures.reader import read_structure

SETTINGS = {"residues_per_fit": RESIDUES_PER_FIT}
ALPHAS = np.arange(1, 11) / 10

# Our Fig. 6 shows the chains at these quantiles of the SVR's r.
_SHOWN = {"90th percentile": 0.9, "median": 0.5, "10th percentile": 0.1, "worst": 0.0}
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


def rms_by_alpha(values: np.ndarray, truth: np.ndarray) -> pd.Series:
    """The RMS error of Eq. 9 at each α."""
    errors = [score(truth, rescale(values, truth, alpha))["rms"] for alpha in ALPHAS]
    return pd.Series(errors, ALPHAS)


def _table_3_row(protein: Protein, svr: np.ndarray) -> dict[str, object]:
    implied = from_bfactor(protein.chain.bcolumn)
    raw, predicted = score(protein.rmsf, implied), score(protein.rmsf, svr)
    scan = rms_by_alpha(implied, protein.rmsf)
    return {
        "id": protein.id,
        "r_b": raw["r"],
        "r_svr": predicted["r"],
        "rms_b": raw["rms"],
        "rms_one": scan[1.0],
        "rms_best": scan.min(),
        "alpha": scan.idxmin(),
        "rms_svr": predicted["rms"],
        **{f"at_{alpha}": rms for alpha, rms in scan.items()},
    }


def _chains_to_show(scores: pd.DataFrame) -> pd.DataFrame:
    worst_first = scores.sort_values("r_svr")
    rows = [round(quantile * (len(scores) - 1)) for quantile in _SHOWN.values()]
    return worst_first.iloc[rows].assign(rank=list(_SHOWN)).drop_duplicates("id")


def bfactors(data: StudyData) -> Tables:
    """Table 3's columns for every chain with B-factors, the SVR's out of fold."""
    table = data.curated.query("has_b")
    if table["cluster"].nunique() < FEWEST_CLUSTERS:
        raise MissingInputError("crystallographic B-factors")
    validation = SvrCrossValidation.on(data, table)
    svr = validation.by_protein(validation.predict(SETS[15]))
    scores = pd.DataFrame([_table_3_row(data.md.protein(name), svr[name]) for name in svr])

    chosen, panels = _chains_to_show(scores), []
    for row in chosen.to_dict("records"):
        protein = data.md.protein(row["id"])
        implied = from_bfactor(protein.chain.bcolumn)
        lines = {
            "SVR": svr[protein.id],
            "B-factor": implied,
            "B-factor, rescaled": rescale(implied, protein.rmsf),
        }
        title = f"{protein.id}: {row['rank']}, r = {row['r_svr']:.2f}"
        panels.append(profile_table(protein, **lines).assign(title=title))
    return {"scores": scores, "chosen": chosen, "_profiles": pd.concat(panels)}


def examples(data: StudyData) -> Tables:
    """The paper's four proteins, each chain alone, by the shipped SVR with their B-factors."""
    paths = {stem(path): path for path in data.files("structures")}
    if not paths.keys() >= _PEAKS.keys():
        raise MissingInputError("structures of the paper's four examples")
    model = load_model("flexpred")
    data.fingerprints[model.kind] = model.digest

    peaks, panels = [], []
    for name, regions in _PEAKS.items():
        chain = read_structure(paths[name], bfactors=True).chains[0]
        (rmsf, _, _), _ = predict_body(chain, model)
        in_any_region = np.zeros(len(chain), bool)
        for region, (first, last) in regions.items():
            inside = (first <= chain.resnum) & (chain.resnum <= last)
            in_any_region |= inside
            peak = rmsf[inside].max()
            place = {"id": name, "region": region, "first": first, "last": last}
            percentile = 100 * np.mean(rmsf <= peak)
            peaks.append(
                place | {"peak": peak, "median": np.median(rmsf), "percentile": percentile}
            )
        lines = {"SVR": rmsf, "B-factor": from_bfactor(chain.bcolumn), "shade": in_any_region}
        panels.append(pd.DataFrame({"id": name, "title": name, "resnum": chain.resnum} | lines))
    return {"peaks": pd.DataFrame(peaks), "_profiles": pd.concat(panels)}


def claims(results: Results) -> dict[str, Claim]:
    """The paper's claims about B-factors, from the step `bfactors`."""
    scores, source = results["scores"], "Table 3, mean of four proteins"
    by_column = scores.melt("id", var_name="column")

    def differs(text: str, measure: str, first: str, second: str) -> Claim:
        theirs = (paper.TABLE_3[first] - paper.TABLE_3[second]).mean()
        ours = paired_difference(by_column, "column", first, second, "value")
        return Claim(text, f"Difference in {measure}", source, theirs, ours)

    return {
        "r": differs("The SVR follows MD better than B-factors", "r", "r_svr", "r_b"),
        "rms": differs("It is closer in Å", "RMS (Å)", "rms_svr", "rms_b"),
        "oracle": differs(
            "It is closer even than the best rescaling", "RMS (Å)", "rms_svr", "rms_best"
        ),
        "always": Claim(
            "It is always closer than B-factors",
            "Share of chains",
            "Table 3, four proteins",
            (paper.TABLE_3["rms_svr"] < paper.TABLE_3["rms_b"]).mean(),
            interval(scores["rms_svr"] < scores["rms_b"]),
            "at least",
        ),
    }
