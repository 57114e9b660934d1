import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn import metrics as reference

from polytag.evaluate import ranking
from polytag.evaluate.intervals import intervals, paired
from polytag.evaluate.metrics import Tally
from polytag.labels.sets import LabelSets
from polytag.labels.truth import Truth


def tally(true, predicted, unknown=None):
    unknown = np.zeros_like(true) if unknown is None else unknown
    truth = Truth(LabelSets.from_mask(true & ~unknown), LabelSets.from_mask(unknown), true.shape[1])
    return Tally.of(truth, LabelSets.from_mask(predicted))


def draw(seed, rows=200):
    rng = np.random.default_rng(seed)
    true = rng.random((rows, 7)) < [0.5, 0.3, 0.2, 0.1, 0.1, 0.03, 0.03]
    return true, true * 0.3 + rng.random(true.shape) * 0.7


@pytest.mark.parametrize("seed", range(4))
def test_set_metrics_match_scikit_learn(seed):
    true, probabilities = draw(seed)
    predicted = probabilities > 0.6
    true[:, -1] = predicted[:, -1] = False
    found, both_empty = tally(true, predicted).metrics(), (~true.any(1) & ~predicted.any(1)).mean()
    for average in ("micro", "macro", "samples"):
        expected = reference.precision_recall_fscore_support(true, predicted, average=average, zero_division=0)[:3]
        got = [found[f"{average}_{measure}"] for measure in ("precision", "recall", "f1")]
        assert got == pytest.approx(np.array(expected) + both_empty * (average == "samples"))
    assert found["jaccard"] == pytest.approx(
        reference.jaccard_score(true, predicted, average="samples", zero_division=1)
    )
    assert found["hamming_loss"] == pytest.approx(reference.hamming_loss(true, predicted))
    assert found["exact_match"] == pytest.approx(reference.accuracy_score(true, predicted))
    per_label = tally(true, predicted).per_label()
    expected = reference.precision_recall_fscore_support(true, predicted, zero_division=0)
    assert np.array([per_label[name] for name in ("precision", "recall", "f1", "support")]) == pytest.approx(
        np.array(expected)
    )


def test_unknown_cells_count_nowhere():
    true, probabilities = draw(0)
    predicted, unknown = probabilities > 0.6, np.random.default_rng(1).random(true.shape) < 0.3
    found = tally(true, predicted, unknown).metrics()
    assert found == tally(true, predicted ^ unknown, unknown).metrics()
    assert found["micro_f1"] == pytest.approx(reference.f1_score(true[~unknown], predicted[~unknown]))
    assert found["hamming_loss"] == pytest.approx((true != predicted)[~unknown].mean())


def ranked(probabilities, true, candidates=7):
    labels = np.sort(np.argsort(-probabilities)[:, :candidates])
    truth = Truth(LabelSets.from_mask(true), LabelSets.from_mask(true & False), 7)
    return ranking.ranking(ranking.Cells.of(np.take_along_axis(probabilities, labels, 1), labels, truth))


def test_labels_that_are_not_candidates_rank_as_zeros():
    true, probabilities = draw(0)
    kept = np.where(probabilities >= np.sort(probabilities)[:, [-3]], probabilities, 0)
    found, _ = ranked(probabilities, true, 3)
    for average in ("micro", "macro"):
        assert found[f"{average}_auc"] == pytest.approx(reference.roc_auc_score(true, kept, average=average))
        expected = reference.average_precision_score(true, kept, average=average)
        assert found[f"{average}_average_precision"] == pytest.approx(expected)


def test_ranking_metrics_match_scikit_learn():
    true, probabilities = draw(0)
    tied, _ = ranked(probabilities.round(1), true)
    for average in ("micro", "macro"):
        arguments = {"y_true": true, "y_score": probabilities.round(1), "average": average}
        assert tied[f"{average}_auc"] == pytest.approx(reference.roc_auc_score(**arguments))
        assert tied[f"{average}_average_precision"] == pytest.approx(reference.average_precision_score(**arguments))
    found, _ = ranked(probabilities, true)
    true, probabilities = true[true.any(1)], probabilities[true.any(1)]
    for k in (1, 3, 5):
        assert found[f"ndcg_at_{k}"] == pytest.approx(reference.ndcg_score(true, probabilities, k=k))
        assert found[f"precision_at_{k}"] == pytest.approx(
            np.take_along_axis(true, np.argsort(-probabilities)[:, :k], 1).mean()
        )


def test_worked_calibration_error():
    probabilities, present = np.array([0.01, 0.25, 0.25, 0.95, 0.91]), np.array([1, 1, 0, 1, 0], bool)
    assert ranking.calibration_error(probabilities, present) == pytest.approx((0.5 + 0.86) / 4)


def test_worked_unattended_share():
    right = np.array([True] * 18 + [False] * 12)
    found = ranking.unattended(np.linspace(1, 0.71, 30), right)
    assert [(level["share"], level["review_below"]) for level in found] == [
        (20 / 30, pytest.approx(0.81)),
        (0.6, pytest.approx(0.83)),
    ]
    assert ranking.unattended(np.full(30, 0.5), right)[0]["share"] == 0  # no cutoff can split a tie


def test_intervals_cover_the_truth_about_95_times_in_100():
    true, probabilities = draw(0, 200_000)
    population = reference.f1_score(true, probabilities > 0.6, average="micro")
    spans = [
        intervals(tally(true[rows], probabilities[rows] > 0.6), 200)["micro_f1"]
        for rows in np.arange(30_000).reshape(100, -1)
    ]
    assert 88 <= sum(low <= population <= high for low, high in spans) <= 99


def test_intervals_of_many_rows_have_the_textbook_width():
    right = np.random.default_rng(0).random((80_000, 1)) < 0.7
    low, high = intervals(tally(np.ones_like(right), right), 400)["exact_match"]
    assert high - low == pytest.approx(2 * 1.96 * np.sqrt(0.21 / 80_000), rel=0.15)


def test_paired_test_agrees_with_the_sign_test():
    true = np.ones((100, 1), bool)
    new, old = true.copy(), true.copy()
    new[:6], old[6:20] = False, False
    test = paired(tally(true, new), tally(true, old), 4000)["exact_match"]
    assert test["difference"] == pytest.approx(0.08)
    assert test["p_value"] == pytest.approx(binomtest(6, 20).pvalue, abs=0.02)
    assert paired(tally(true, new), tally(true, new))["micro_f1"]["p_value"] == 1
