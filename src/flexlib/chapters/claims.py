"""A claim of the paper, our measurement of it, and the rule that gives the verdict."""

from collections.abc import Iterable, Mapping
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from flexlib.evaluation.metrics import Interval


class Claim(NamedTuple):
    """A claim that a difference has the paper's sign, or that a level is as good as the paper's.

    Attributes
    ----------
    measure
        What `paper` and `ours` are values of.
    source
        Where the paper's value comes from.
    """

    text: str
    measure: str
    source: str
    paper: float
    ours: Interval
    kind: Literal["difference", "at least", "at most"] = "difference"

    @property
    def verdict(self) -> str:
        """A claim is settled only if our whole interval lies on one side of its threshold.

        >>> Claim("", "", "", 0.02, Interval(-0.01, -0.02, -0.001)).verdict
        'reversed'
        >>> Claim("", "", "", 0.669, Interval(0.3, -0.1, 0.7), "at least").verdict
        'not settled'
        """
        mean, low, high = self.ours
        if np.isnan(mean):
            return "not tested"
        if self.kind == "at least":
            supported, contradicted = low >= self.paper, high < self.paper
        elif self.kind == "at most":
            supported, contradicted = high <= self.paper, low > self.paper
        elif self.paper > 0:
            supported, contradicted = low > 0, high < 0
        else:
            supported, contradicted = high < 0, low > 0

        if supported:
            return "holds"
        if contradicted:
            return "reversed" if self.kind == "difference" else "falls short"
        return "not settled"


def claims_table(claims: Iterable[Claim]) -> pd.DataFrame:
    """A row per claim, as a page shows it."""
    from flexlib.plotting.page import format_interval

    return pd.DataFrame(
        {
            "Claim": claim.text,
            "Verdict": claim.verdict,
            "Measure": claim.measure,
            "Here": format_interval(claim.ours, sign=claim.kind == "difference"),
            "Paper": claim.paper,
            "Source": claim.source,
        }
        for claim in claims
    )


def show_claims(*groups: Mapping[str, Claim]) -> None:
    """Show a chapter's claims. Chapter 9 gathers these very rows."""
    from flexlib.plotting.page import show_table

    claims = [claim for group in groups for claim in group.values()]
    show_table(claims_table(claims), "The paper's claims, with 95% intervals and chapter 9's rule.")
