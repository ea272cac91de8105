"""The rule for a verdict, and that each claim measures what it says."""

import numpy as np
import pandas as pd
import pytest

from flexlib.chapters import paper
from flexlib.chapters.claims import Claim
from flexlib.chapters.results import Results, results
from flexlib.chapters.verdicts import CLAIMS, verdicts
from flexlib.evaluation.metrics import Interval

NAN = np.nan


@pytest.mark.parametrize(
    ("kind", "theirs", "ours", "verdict"),
    [
        ("at least", 0.669, (0.74, 0.72, 0.76), "holds"),
        ("at least", 0.669, (0.60, 0.55, 0.65), "falls short"),
        ("at least", 0.669, (0.30, -0.1, 0.70), "not settled"),
        ("at least", 0.669, (0.70, 0.60, 0.80), "not settled"),
        ("at least", 1.0, (1.0, 1.0, 1.0), "holds"),
        ("at most", 1.04, (0.70, 0.60, 0.80), "holds"),
        ("at most", 1.04, (1.30, 1.10, 1.50), "falls short"),
        ("at most", 1.04, (2.00, 1.00, 3.00), "not settled"),
        ("at most", 1.04, (1.00, 0.90, 1.10), "not settled"),
        ("difference", 0.08, (0.02, 0.01, 0.03), "holds"),
        ("difference", 0.08, (-0.02, -0.03, -0.01), "reversed"),
        ("difference", 0.08, (0.10, -0.01, 0.20), "not settled"),
        ("difference", 0.08, (0.0, 0.0, 0.0), "not settled"),
        ("difference", -0.08, (-0.02, -0.03, -0.01), "holds"),
        ("difference", -0.08, (0.02, 0.01, 0.03), "reversed"),
        ("difference", -0.08, (-0.10, -0.20, 0.01), "not settled"),
        ("at least", 0.669, (0.9, NAN, NAN), "not settled"),
        ("difference", 0.08, (NAN, NAN, NAN), "not tested"),
    ],
)
def test_the_rule(kind, theirs, ours, verdict):
    assert Claim("", "", "", theirs, Interval(*ours), kind).verdict == verdict


def ten_proteins(table):
    """Each row of the paper's, as if ten proteins had all given it."""
    return table.reset_index().merge(pd.DataFrame({"id": range(10)}), how="cross")


def the_papers_own_results():
    gnm = paper.TABLE_1.loc[["gnm_16", "gnm"]].assign(cutoff=["16 Å", "no cutoff"])
    sets = ten_proteins(paper.TABLE_2).assign(gnm=False)
    with_gnm = sets.assign(gnm=True, r=sets.r - 0.013, rms=sets.rms - 0.010)
    nmr = ten_proteins(paper.TABLE_4)
    tables = {
        "definitions": {"runs": ten_proteins(pd.DataFrame([paper.DEFINITIONS]))},
        "correlations": {"scores": ten_proteins(paper.TABLE_1).assign(cohort="complete")},
        "sets": {"scores": pd.concat([sets, with_gnm]), "gnm": ten_proteins(gnm.loc[["gnm"]])},
        "networks": {"scores": ten_proteins(gnm).assign(form="squared")},
        "bfactors": {"scores": paper.TABLE_3.reset_index()},
        "nmr": {"scores": nmr.query("pair == 'NMR vs. prediction'")},
        "nmr_md": {"scores": nmr},
    }
    return {step: Results(tables[step], {}) for step in tables}


def all_claims(results_of):
    return [claim for _, step, make in CLAIMS for claim in make(results_of(step)).values()]


def test_on_the_papers_own_numbers_every_claim_measures_the_papers_value():
    claims = all_claims(the_papers_own_results().get)
    assert len(claims) == 20
    for claim in claims:
        # Its tables do not say how many proteins were within 1 Å; the mean was not.
        expected = 0 if claim.source == "Fig. 4" else claim.paper
        assert claim.ours.mean == pytest.approx(expected), claim.text
        if claim.kind == "difference":
            assert claim.verdict == "holds", claim.text
        else:
            assert (claim.kind == "at most") == ("RMS" in claim.measure), claim.text


def test_claims_take_the_right_rows_of_the_published_results():
    ours = {claim.text: claim.ours.mean for claim in all_claims(results)}
    features = results("correlations")["scores"].groupby(["cohort", "feature"]).r.mean()["complete"]
    networks = results("networks")["scores"].groupby(["form", "cutoff"]).r.mean()["squared"]
    sets = results("sets")["scores"].set_index(["gnm", "set"]).sort_index().loc[False]
    expected = {
        "Contact number beats the B-factor": -features["contacts_16"] - features["bfactor"],
        "GNM is better without a cutoff": networks["no cutoff"] - networks["16 Å"],
        "The SVR follows MD (set 15)": sets.r[15].mean(),
        "Most proteins are within 1 Å (set 12)": (sets.rms[12] <= 1).mean(),
        "The SVR beats GNM (set 15)": sets.r[15].mean() - results("sets")["gnm"].r.mean(),
    }
    assert {text: ours[text] for text in expected} == pytest.approx(expected)


def test_the_table_sets_each_verdict_beside_its_claim():
    table = verdicts().set_index("Claim")
    assert set(table.Results) == {"published"}
    for claim in all_claims(results):
        row = table.loc[claim.text]
        assert (row.Verdict, row.Paper) == (claim.verdict, claim.paper)
        shown_mean = float(row.Here.split()[0].replace("−", "-"))
        assert shown_mean == pytest.approx(claim.ours.mean, abs=0.00051)
