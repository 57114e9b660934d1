"""Goals, guarantees and rules, through the estimator."""

import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import binomtest
from sklearn.linear_model import LogisticRegression

import polytag
from polytag import DataError, SettingError, Tagger, logistic
from polytag.decide.advice import broken_rules, proposed_rules
from polytag.decide.guarantees import lower_bound
from polytag.decide.rules import Rules
from polytag.labels.matrix import LabelMatrix, PartialLabels

GOALS = ["micro-f1", "macro-f1", "samples-f1", "exact-match", "hamming", "precision=0.9", "recall=0.9", "native"]


@pytest.fixture(scope="module")
def fitted(noisy_corpus):
    return Tagger().fit(*noisy_corpus(6000))


@pytest.fixture(scope="module")
def new(noisy_corpus):
    return noisy_corpus(8000, seed=1)


def test_logistic_regression_matches_scikit_learn():
    rng = np.random.default_rng(0)
    features, counts, problems = rng.normal(size=(600, 3)), rng.uniform(1, 3, 600), np.arange(600) % 2
    present = rng.random(600) < expit(features @ [2, -1, 0] * (1 - 2 * problems))
    cells = logistic.Cells.of(features, np.zeros(600), present, counts)._replace(problems=problems)
    for problem, weights in enumerate(logistic.fit(cells, np.full(3, 2.0), 2)):
        own = problems == problem
        expected = LogisticRegression(C=0.5, fit_intercept=False).fit(features[own], present[own], counts[own])
        assert weights == pytest.approx(expected.coef_[0], abs=0.005)


@pytest.mark.parametrize(
    ("goal", "metric"),
    [("micro-f1", "micro_f1"), ("macro-f1", "macro_f1"), ("samples-f1", "samples_f1"), ("exact-match", "exact_match")],
)
def test_each_goal_is_about_the_best_at_its_own_metric(goal, metric, fitted, new):
    rivals = [fitted.tune(optimize=other).evaluate(*new)[metric] for other in ("native", "hamming", "recall=0.9")]
    reached = fitted.tune(optimize=goal).score(*new)
    assert reached > max(rivals) - 0.003
    assert reached > np.mean(rivals) + 0.002


def test_dependence_is_used_where_it_helps(fitted, new, noisy_corpus):
    alone = Tagger(optimize="exact-match", settings={"stacking": "off", "tree": "off"}).fit(*noisy_corpus(6000))
    treed = Tagger(optimize="exact-match", settings={"stacking": "off"}).fit(*noisy_corpus(6000))
    strongest = max(fitted.info()["tree"], key=lambda edge: edge["coupling"])
    assert {strongest["parent"], strongest["child"]} == {"t000", "t001"}
    assert not alone.info()["tree_used"] and not alone.info()["stacking"]
    assert treed.score(*new) > alone.score(*new)


def test_probabilities_and_confidence_are_calibrated(fitted, new):
    results = fitted.evaluate(*new)
    assert results["calibration_error"] < 0.03
    assert results["confidence_error"] < 0.03


def test_bound_is_clopper_pearson_and_widens_when_labels_fail_together():
    hits = np.arange(100) < 90
    exact = binomtest(90, 100, alternative="greater").proportion_ci(0.95).low
    assert lower_bound(hits * 1, np.ones(100, int)) == pytest.approx(exact)
    assert lower_bound(hits * 3, np.full(100, 3)) == pytest.approx(exact)


@pytest.mark.parametrize("measure", ["precision", "recall"])
def test_a_guarantee_holds_on_new_data_without_much_slack(measure, fitted, new):
    tuned = fitted.tune(optimize=f"{measure}=0.93")
    assert tuned.info()["guarantees"][0]["holds"]
    assert 0.925 < tuned.evaluate(*new)[f"micro_{measure}"] < 0.96


@pytest.mark.parametrize("goal", ["micro-f1", "exact-match"])
def test_a_label_has_its_own_target(goal, fitted, new):
    rules = {"labels": {"t005": {"recall": 0.93}, "t004": {"precision": 0.9}, "t003": {"threshold": 0.9}}}
    tuned = fitted.tune(optimize=goal, rules=rules)
    labels = tuned.evaluate(*new)["per_label"]
    assert labels["t005"]["recall"] > 0.925 > fitted.evaluate(*new)["per_label"]["t005"]["recall"]
    assert labels["t004"]["precision"] > 0.895
    assert ["t003" in row for row in tuned.predict(new[0])] == (tuned.predict_proba(new[0])[:, 3] > 0.9).tolist()


@pytest.mark.parametrize("measure", ["precision", "recall"])
def test_too_little_data_says_what_it_can_support(measure, tagger, caplog):
    (guarantee,) = tagger.tune(optimize=f"{measure}=0.9999").info()["guarantees"]
    assert not guarantee["holds"] and 0.8 < guarantee["supported"] < 0.9999
    assert f"cannot support {measure} 0.9999" in caplog.text


@pytest.mark.parametrize("goal", GOALS)
@pytest.mark.parametrize("labels", [8, 90])
def test_no_goal_breaks_a_rule(goal, labels, noisy_corpus, tmp_path):
    rules = {
        "implies": [["t002", "t007"]],
        "excludes": [["t000", "t001"]],
        "one_of": [["t003", "t004"]],
        "min_labels": 2,
        "max_labels": 3,
    }
    Tagger(optimize=goal, rules=rules).fit(*noisy_corpus(300, labels)).save(tmp_path / "m")
    for row in map(set, polytag.load(tmp_path / "m").predict([*noisy_corpus(200, labels, seed=1)[0], ""])):
        assert ("t002" not in row or "t007" in row) and not {"t000", "t001"} <= row
        assert len(row & {"t003", "t004"}) == 1 and 2 <= len(row) <= 3


def test_every_text_gets_a_label_when_every_training_row_has_one(tickets):
    texts, labels = zip(
        *((text, row) for text, row in zip(tickets.texts, tickets.labels, strict=True) if row), strict=True
    )
    fitted = Tagger(optimize="exact-match").fit(texts, labels)
    assert fitted.info()["min_labels"] == 1 and all(fitted.predict(["", "zzz"]))
    assert fitted.tune(optimize="micro-f1", rules={"min_labels": 0}).predict([""]) == [[]]


def test_tuning_a_saved_model_equals_training_for_that_goal(model_file, tickets):
    trained = Tagger(optimize="macro-f1").fit(tickets.texts[:400], tickets.labels[:400])
    assert polytag.load(model_file).tune(optimize="macro-f1").info() == trained.info()


def test_tuning_on_data_leaves_out_the_training_texts(tagger, tickets):
    assert (
        tagger.tune(tickets.texts, tickets.labels).info()
        == tagger.tune(tickets.texts[400:], tickets.labels[400:]).info()
    )
    with pytest.raises(DataError, match="did not learn from"):
        tagger.tune(tickets.texts[:400], tickets.labels[:400])


def test_rename_and_ignore_travel_with_the_model(tickets, tmp_path):
    untidy = [
        [f"{name}s" if name == "bug" and at % 2 else name for name in row] + [f"Auto_{at % 3}"]
        for at, row in enumerate(tickets.labels)
    ]
    rules = {"rename": {"BUGS": "bug"}, "ignore": ["auto_*"]}
    Tagger(rules=rules).fit(tickets.texts[:400], untidy[:400]).save(tmp_path / "m")
    loaded = polytag.load(tmp_path / "m").tune(rules={"max_labels": 9})
    assert list(loaded.classes_) == list(tickets.targets.names)
    assert loaded.evaluate(tickets.texts[400:], untidy[400:]) == loaded.evaluate(
        tickets.texts[400:], tickets.labels[400:]
    )
    with pytest.raises(SettingError, match="needs a new model"):
        loaded.tune(rules={"ignore": ["bug"]})


@pytest.mark.parametrize(
    ("rules", "cause"),
    [
        ({"implies": [["refnud", "billing"]]}, "Did you mean 'refund'"),
        ({"labels": {"threat": {"recall": 0.9}}}, "threat"),
        ({"rename": {"bugz": "bug"}}, "bugz"),
        ({"implies": [["refund", "billing"]], "excludes": [["refund", "billing"]]}, "'refund' could never"),
        ({"one_of": [["bug", "login"], ["login", "urgent"], ["urgent", "bug"]]}, "contradict"),
        ({"one_of": [["bug", "login"], ["refund", "urgent"]], "max_labels": 1}, "contradict"),
        ({"min_labels": 11}, "contradict"),
        ({"one_of": [["bug", "login"]], "max_labels": 1}, "could never"),
        ({"min_labels": 3, "max_labels": 2}, "greater"),
        ({"implies": ["refund", "billing"]}, "list of lists"),
        ({"implys": []}, "Did you mean 'implies'"),
        ({"rename": {"bug": "login", "login": "bug"}}, "circle"),
        ({"labels": {"bug": {"recall": 90}}}, "below 1"),
        ({"labels": {"bug": {"recall": 0.9, "precision": 0.9}}}, "exactly one"),
    ],
)
def test_bad_rules_are_refused_before_training(rules, cause, tickets, monkeypatch):
    monkeypatch.delattr("polytag.models.sparse.train.train")
    with pytest.raises(SettingError, match=cause):
        Tagger(rules=rules).fit(tickets.texts, tickets.labels)


def test_rows_that_break_rules_are_found_unless_an_unknown_excuses_them():
    rows = [["a", "b"], ["a"], PartialLabels(["a"], ["b"]), ["b", "c"], [], PartialLabels()]
    rules = Rules.load({"implies": [["a", "b"]], "excludes": [["b", "c"]], "min_labels": 1})
    assert [problem.rows for problem in broken_rules(LabelMatrix.from_rows(rows), rules)] == [(2,), (4,), (5,)]


def test_proposals_are_the_planted_rules_and_no_others():
    marks = np.random.default_rng(0).random((600, 5)) < [0.5, 0.4, 0.3, 0.3, 0.005]
    rows = [
        ["high" if high else "low", *["billing"] * pay, *["refund"] * (pay and back), *["bug"] * bug, *["odd"] * odd]
        for high, pay, back, bug, odd in marks.tolist()
    ]
    proposed = proposed_rules(LabelMatrix.from_rows(rows))
    assert (proposed.pop("implies"), sorted(*proposed.pop("one_of")), proposed.pop("min_labels")) == (
        [["refund", "billing"]],
        ["high", "low"],
        1,
    )
    assert not proposed


def test_copies_of_a_text_are_one_trial(tickets):
    once, often = (Tagger(optimize="precision=0.97").fit(tickets.texts * n, tickets.labels * n).info() for n in (1, 20))
    assert often["estimate"]["rows"] == once["estimate"]["rows"]
    assert often["guarantees"][0]["supported"] < 0.99


def test_an_unreachable_recall_does_not_predict_every_label(noisy_corpus):
    texts, labels = noisy_corpus(600, 300)
    predicted = Tagger(optimize="recall=0.999").fit(texts, labels).predict_proba(texts[:1])
    thresholds = Tagger(optimize="recall=0.999").fit(texts, labels).info()["thresholds"]
    assert 1e-12 < min(thresholds.values()) < predicted.max()


def test_the_automatic_minimum_gives_way_to_a_labels_own_threshold(noisy_corpus):
    texts, labels = zip(*(row for row in zip(*noisy_corpus(1500), strict=True) if row[1]), strict=True)
    tuned = Tagger(rules={"labels": {"t005": {"threshold": 0.95}}}).fit(texts, labels)
    texts = noisy_corpus(2000, seed=2)[0]
    assert ["t005" in row for row in tuned.predict(texts)] == (tuned.predict_proba(texts)[:, 5] > 0.95).tolist()


def test_tuning_on_a_few_rows_keeps_the_calibration(fitted, new):
    tuned = fitted.tune(new[0][:25], new[1][:25])
    assert tuned.predict_proba(new[0]) == pytest.approx(fitted.predict_proba(new[0]), abs=0.1)
