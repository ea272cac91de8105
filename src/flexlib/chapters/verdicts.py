"""Each claim of the paper, its measurement here, and a verdict by rule."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from flexlib.chapters import paper
from flexlib.chapters.results import results
from flexlib.evaluation.metrics import interval, paired
from flexlib.io.files import PathLike


class Claim(NamedTuple):
    """`kind` is "sign" for a difference, and "least" or "most" for a level."""

    claim: str
    chapter: int
    measure: str
    paper: float
    ours: tuple[float, float, float]
    kind: str = "sign"

    def verdict(self) -> str:
        """Apply the rule to our interval.

        >>> Claim("", 1, "", 0.02, (-0.01, -0.02, -0.001)).verdict()
        'reversed'
        """
        mean, low, high = self.ours
        if np.isnan(mean):
            return "not tested"
        if self.kind != "sign":
            reached = high >= self.paper if self.kind == "least" else low <= self.paper
            return "holds" if reached else "falls short"
        return (
            "not settled" if low <= 0 <= high else "holds" if mean * self.paper > 0 else "reversed"
        )


def _features(corpus: PathLike | None) -> Iterator[Claim]:
    runs = results("definitions", corpus)["runs"]
    yield Claim(
        "The two definitions agree",
        2,
        "r within a run",
        paper.DEFINITIONS["r"],
        interval(runs["r"]),
        "least",
    )
    yield Claim(
        "Eq. 1 is the smaller",
        2,
        "Share of residues",
        paper.DEFINITIONS["smaller"],
        interval(runs["smaller"]),
        "least",
    )
    scores = results("correlations", corpus)["scores"].query("cohort == 'complete'")
    scores = scores.assign(r=scores["r"] * np.sign(scores["feature"].map(paper.TABLE_1["r"])))
    for claim, first, second in [
        ("Contact number beats the B-factor", "contacts_16", "bfactor"),
        ("So does the squared distance to the centre", "distance_sq", "bfactor"),
        ("Wide contacts beat narrow ones (16 Å, 8 Å)", "contacts_16", "contacts_8"),
        ("GNM beats the best static feature", "gnm", "contacts_15"),
        ("GNM is better without a cutoff", "gnm", "gnm_16"),
    ]:
        theirs = paper.TABLE_1["r"].abs()
        ours = paired(scores, "feature", first, second)
        yield Claim(claim, 3, "Difference in r", theirs[first] - theirs[second], ours)


def _regression(corpus: PathLike | None) -> Iterator[Claim]:
    sets, theirs = results("sets", corpus), paper.TABLE_2
    plain = sets["scores"].query("not gnm")
    best, closest = plain.query("set == 15"), plain.query("set == 12")
    yield Claim(
        "The SVR follows MD (set 15)", 4, "Mean r", theirs["r"][15], interval(best["r"]), "least"
    )
    yield Claim(
        "It is right to about 1 Å (set 12)",
        4,
        "Mean RMS (Å)",
        theirs["rms"][12],
        interval(closest["rms"]),
        "most",
    )
    within = interval(closest["rms"] <= 1)
    yield Claim(
        "Most proteins are within 1 Å",
        4,
        "Share of chains",
        paper.WITHIN_ONE_ANGSTROM,
        within,
        "least",
    )
    gain = theirs["r"][9] - theirs["r"][8]
    yield Claim(
        "B-factors help it (sets 9, 8)", 4, "Difference in r", gain, paired(plain, "set", 9, 8)
    )
    margin = paired(pd.concat([best, sets["gnm"].assign(set=0)]), "set", 15, 0)
    yield Claim(
        "It beats GNM (set 15)",
        5,
        "Difference in r",
        theirs["r"][15] - paper.TABLE_1["r"]["gnm"],
        margin,
    )
    chains = sets["scores"].groupby(["gnm", "id"], as_index=False)[["r", "rms"]].mean()
    for name, measure in ("r", "r"), ("RMS", "rms"):
        change = paired(chains, "gnm", True, False, measure)
        yield Claim(
            f"Adding GNM lowers its {name}",
            5,
            f"Change in {name}",
            paper.ADDING_GNM[measure],
            change,
        )


def _experiments(corpus: PathLike | None) -> Iterator[Claim]:
    ours, theirs = results("bfactors", corpus)["scores"], paper.TABLE_3
    for claim, first, second, measure in [
        ("The SVR follows MD better than B-factors", "r_svr", "r_b", "Difference in r"),
        ("It is closer in Å", "rms_svr", "rms_b", "Difference in RMS"),
        ("It is closer even than the best rescaling", "rms_svr", "rms_best", "Difference in RMS"),
    ]:
        yield Claim(
            claim,
            6,
            measure,
            (theirs[first] - theirs[second]).mean(),
            interval(ours[first] - ours[second]),
        )
    closer = interval(ours["rms_svr"] < ours["rms_b"])
    yield Claim("It is always closer than B-factors", 6, "Share of chains", 1.0, closer, "least")

    r, found = paper.TABLE_4["r"], interval(results("nmr", corpus)["scores"]["r"])
    yield Claim("It predicts NMR spread", 7, "Mean r", r["NMR vs. prediction"], found, "least")
    margin = paired(results("nmr_md", corpus)["scores"], "pair", "NMR vs. prediction", "NMR vs. MD")
    yield Claim(
        "It does so better than MD does",
        7,
        "Difference in r",
        r["NMR vs. prediction"] - r["NMR vs. MD"],
        margin,
    )


def verdicts(corpus: PathLike | None = None) -> pd.DataFrame:
    """A row per claim, from the published results or from a corpus."""
    return pd.DataFrame(
        claim._asdict()
        | dict(zip(("mean", "low", "high"), claim.ours, strict=True))
        | {"signed": claim.kind == "sign", "verdict": claim.verdict()}
        for group in (_features, _regression, _experiments)
        for claim in group(corpus)
    )
