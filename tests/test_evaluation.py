"""Scores against outside references and cases worked by hand, and folds that cannot leak."""

import os

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import mean_absolute_error, root_mean_squared_error

from flexlib import FlexlibError
from flexlib.evaluation.folds import Folds, out_of_fold
from flexlib.evaluation.metrics import (
    coverage,
    interval,
    paired_difference,
    score,
    score_each,
    summarise,
    summary,
)

NAN = np.nan


def noisy_pair(seed, size=50):
    rng = np.random.default_rng(seed)
    truth = rng.lognormal(0, 0.5, size) + rng.uniform(0, 3)
    return truth, truth * rng.lognormal(0.1, 0.4, size)


def test_scores_worked_by_hand():
    # The errors are 1, -1, 0 and 6. The deviations are (-1.5, -0.5, 0.5, 1.5) and (-2, -3, -1, 6).
    found = score(np.array([1.0, 2, 3, 4]), np.array([2.0, 1, 3, 10]))
    r = 13 / np.sqrt(5 * 50)
    assert found == pytest.approx(
        {
            "r": r,
            "p": 1 - r,  # so it is for four points
            "spearman": 0.8,
            "rms": np.sqrt(38 / 4),
            "mae": 2,
            "mean_true": 2.5,
            "mean_predicted": 4,
            "sd_true": np.sqrt(5 / 4),
            "sd_predicted": np.sqrt(50 / 4),
            "n": 4,
        }
    )


@given(st.integers(0, 1000))
def test_scores_equal_other_libraries(seed):
    truth, predicted = noisy_pair(seed)
    found, line = score(truth, predicted), stats.linregress(truth, predicted)
    assert found["rms"] == pytest.approx(root_mean_squared_error(truth, predicted))
    assert found["mae"] == pytest.approx(mean_absolute_error(truth, predicted))
    assert (found["r"], found["p"]) == pytest.approx((line.rvalue, line.pvalue), rel=1e-6, abs=0)
    ranks = pd.DataFrame({"truth": truth, "predicted": predicted}).rank()
    assert found["spearman"] == pytest.approx(ranks.truth.corr(ranks.predicted))
    assert score(truth, -predicted)["r"] == pytest.approx(-found["r"])


def test_residues_without_a_value_on_either_side_are_left_out():
    truth, predicted = noisy_pair(0)
    assert score(np.r_[NAN, 9, truth], np.r_[9, NAN, predicted]) == score(truth, predicted)


def test_a_flat_prediction_counts_against_its_method_and_two_residues_do_not_count():
    flat = score(np.arange(5.0), 1 + 1e-15 * np.arange(5))
    assert (flat["r"], flat["p"], flat["spearman"]) == (0, 1, 0)
    assert np.isnan(score(np.array([1.0, 2]), np.array([1.0, 3]))["r"])


def test_each_protein_is_scored_against_its_own_truth():
    truth = {"a": np.arange(4.0), "b": np.arange(4.0) + 10, "unpredicted": np.arange(4.0)}
    scores = score_each(truth, {"b": truth["b"] + 2, "a": truth["a"] + 1}, method="m")
    assert scores[["method", "id", "rms"]].to_numpy().tolist() == [["m", "b", 2], ["m", "a", 1]]


def test_the_summary_weighs_proteins_alike_and_the_pooled_r_residues():
    pairs = {f"p{size}": noisy_pair(size, size) for size in (5, 6, 30, 80, 400)}
    truth, predicted = ({name: pairs[name][side] for name in pairs} for side in (0, 1))
    scores = score_each(truth, predicted)
    found, significant = summary(scores), scores.r[scores.p < 0.05]
    stacked = [np.concatenate(list(side.values())) for side in (truth, predicted)]
    assert 0 < len(significant) < 5
    assert found == pytest.approx(
        {
            "proteins": 5,
            **dict(zip(["r", "r_low", "r_high"], interval(scores.r), strict=True)),
            **dict(zip(["rms", "rms_low", "rms_high"], interval(scores.rms), strict=True)),
            "median_r": sorted(scores.r)[2],
            "spearman": scores.spearman.sum() / 5,
            "mae": scores.mae.sum() / 5,
            "pooled_r": np.corrcoef(*stacked)[0, 1],
            "significant": len(significant),
            "r_significant": significant.mean(),
        }
    )


def test_groups_are_summarised_apart_in_their_order():
    scores = pd.DataFrame({"method": list("baba"), "r": [0.1, 0.5, 0.3, 0.9]})
    assert list(summarise(scores, "method").r.items()) == [("b", 0.2), ("a", 0.7)]


def test_the_interval_is_that_of_the_mean_at_95_percent():
    values = np.random.default_rng(0).lognormal(0, 0.4, 400)
    mean, low, high = interval(values)
    assert mean == pytest.approx(values.mean())
    normal_theory = stats.norm.interval(0.95, mean, stats.sem(values))
    assert (low, high) == pytest.approx(normal_theory, abs=0.1 * stats.sem(values))
    assert interval(np.r_[values[::-1], NAN]) == (mean, low, high)


def test_too_few_proteins_have_no_interval():
    np.testing.assert_array_equal(interval([0.9, NAN]), [0.9, NAN, NAN])
    np.testing.assert_array_equal(interval([]), [NAN, NAN, NAN])


def test_a_difference_is_paired_by_protein_and_is_first_minus_second():
    r = np.linspace(0.1, 0.8, 20)
    old = pd.DataFrame({"id": range(20), "method": "old", "r": r, "rms": 1.0})
    new = old.assign(method="new", r=r + 0.01, rms=0.7).iloc[:0:-1]  # reversed, and one short
    scores = pd.concat([old, new])
    assert paired_difference(scores, "method", "new", "old") == pytest.approx([0.01] * 3)
    assert paired_difference(scores, "method", "new", "old", "rms").mean == pytest.approx(-0.3)
    assert np.isnan(paired_difference(scores, "method", "new", "absent").mean)


def test_coverage_counts_both_ends_and_only_known_values():
    truth = [0.5, 1.0, 1.5, 2.0, 2.5, NAN]
    assert coverage(truth, low=[1] * 6, high=[2] * 6) == 3 / 5
    assert coverage(truth, low=[2] * 6, high=[1] * 6) == 0


@given(st.lists(st.integers(0, 30), min_size=2).filter(lambda clusters: len(set(clusters)) > 1))
def test_folds_are_whole_clusters_in_equal_numbers(clusters):
    cluster = pd.Series(clusters, [f"p{row}" for row in range(len(clusters))])
    folds = Folds.by_cluster(cluster)
    assert (folds.fold.groupby(cluster).nunique() == 1).all()
    clusters_in_fold = cluster.groupby(folds.fold).nunique()
    assert len(clusters_in_fold) == folds.count == min(5, cluster.nunique())
    assert clusters_in_fold.max() - clusters_in_fold.min() <= 1
    assert Folds.by_cluster(cluster[::-1]).fold.to_dict() == folds.fold.to_dict()


def test_fold_membership_is_the_same_in_every_version_of_scikit_learn():
    """If this changes, the shipped models' scores and the published results are out of date."""
    cluster = pd.Series([0, 0, 1, 2, 3, 3, 3, 4, 5, 6, 7, 8, 9, 10, 11])
    assert Folds.by_cluster(cluster).fold.tolist() == [4, 4, 2, 1, 3, 3, 3, 0, 4, 0, 2, 1, 3, 1, 0]


def test_one_cluster_cannot_be_cross_validated():
    with pytest.raises(FlexlibError, match="two unrelated"):
        Folds.by_cluster(pd.Series([3, 3]))


PROTEINS = ["a1", "b1", "a2", "c1", "d1", "e1", "f1", "b2"]
FOLDS = Folds.by_cluster(pd.Series({protein: protein[0] for protein in PROTEINS}))


def test_a_protein_is_predicted_from_the_other_folds_in_another_process():
    def report(training, held_out):
        return [(protein, training, os.getpid()) for protein in held_out]

    found = out_of_fold(report, PROTEINS, FOLDS, jobs=2)
    assert [protein for protein, _, _ in found] == PROTEINS
    for protein, training, process in found:
        assert training == FOLDS.fold.index[FOLDS.fold != FOLDS.fold[protein]].tolist()
        assert protein[0] not in {other[0] for other in training}
        assert process != os.getpid()


def test_a_learner_that_memorises_gains_nothing_on_stacked_residues():
    lengths = [3, 1, 4, 1, 5, 9, 2, 6]
    cluster_of_residue = np.repeat([protein[0] for protein in PROTEINS], lengths)

    def recognised(training, held_out):
        return np.isin(held_out, training)

    found = out_of_fold(recognised, cluster_of_residue, FOLDS.per_residue(lengths), jobs=1)
    assert found == [False] * sum(lengths)


def test_some_folds_can_be_run_alone():
    found = out_of_fold(lambda _, held_out: held_out, PROTEINS, FOLDS, only=[3, 0], jobs=1)
    assert found == [protein for protein in PROTEINS if FOLDS.fold[protein] in (0, 3)]


def test_items_and_predictions_must_match_the_folds():
    with pytest.raises(ValueError, match="7 items for folds of 8"):
        FOLDS.split(PROTEINS[1:], 0)
    with pytest.raises(ValueError, match="shorter"):
        out_of_fold(lambda training, held_out: held_out[1:], PROTEINS, FOLDS, jobs=1)
