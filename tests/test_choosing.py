"""The chosen set against enumeration, under random rules."""

from itertools import product

import numpy as np
import pytest
from scipy.sparse import csr_array
from scipy.special import expit, softmax

from polytag import SettingError
from polytag.decide.choose import Chooser, Cutoffs
from polytag.decide.constraints import Constraints
from polytag.decide.crf import UNARY_FEATURES, TreeCrf
from polytag.decide.rules import Rules
from polytag.labels.tree import spanning_tree
from polytag.scores import Scores


def obeys(rules, sets):
    """(sets,) straight from the rules' definitions."""
    fine = (sets.sum(1) >= rules.get("min_labels", 0)) & (sets.sum(1) <= rules.get("max_labels", 10**6))
    for label, implied in rules["implies"]:
        fine &= sets[:, int(label)] <= sets[:, int(implied)]
    for names in rules["excludes"]:
        fine &= sets[:, list(map(int, names))].sum(1) <= 1
    for names in rules["one_of"]:
        fine &= sets[:, list(map(int, names))].sum(1) == 1
    return fine


def chooser_for(rules, size, rng):
    constraints = Constraints.compile(Rules.load(rules), [str(label) for label in range(size)])
    groups = [group.members for group in constraints.groups]
    tree = spanning_tree(csr_array(rng.random((50, size)) < 0.3), "pearson", groups)
    crf = TreeCrf(tree, rng.normal(0, 2, size), rng.normal(0, 0.2, UNARY_FEATURES), constraints.fewest > 0)
    return Chooser(constraints, crf), crf


def random_rules(rng, size):
    def lists(count, length):
        return [list(map(str, rng.choice(size, length, replace=False))) for _ in range(rng.integers(count + 1))]

    rules = {"implies": lists(4, 2), "excludes": lists(2, rng.integers(2, 4)), "one_of": lists(2, 3)}
    if rng.random() < 0.5:
        rules["min_labels"] = int(rng.integers(4))
    if rng.random() < 0.5:
        rules["max_labels"] = int(rng.integers(3, 6))
    return rules


def random_case(seed, size):
    rng = np.random.default_rng(seed)
    while True:
        rules = random_rules(rng, size)
        try:
            chooser, crf = chooser_for(rules, size, rng)
        except SettingError:
            continue
        cutoffs = Cutoffs(rng.uniform(0.1, 0.7, size), np.zeros(size, bool))
        return rules, chooser, crf, Scores.dense(rng.normal(-0.5, 2, (25, size))), cutoffs


def every_set(size):
    return np.array(list(product([0, 1], repeat=size)))


def chances_of(crf, scores, sets):
    field = crf.field(scores)
    total = field.unary @ sets.T + sum(crf.coupling[c] * sets[:, c] * sets[:, p] for p, c in crf.tree.edges())
    return softmax(np.where(crf.never_empty & (sets.sum(1) == 0), -np.inf, total), axis=1)


def assert_best(chosen, values, rules, sets):
    """`values` is (rows, sets)."""
    mask = chosen.to_mask(sets.shape[1])
    assert obeys(rules, mask).all()
    reached = values[np.arange(len(mask)), mask @ 2 ** np.arange(sets.shape[1])[::-1]]
    assert reached == pytest.approx(values[:, obeys(rules, sets)].max(1), abs=1e-6)


@pytest.mark.parametrize("seed", range(40))
def test_thresholds_give_the_greatest_sum_of_probability_minus_threshold(seed):
    rules, chooser, _, scores, cutoffs = random_case(seed, 12)
    sets = every_set(12)
    assert_best(
        chooser.over_thresholds(scores, cutoffs), (expit(scores.logits) - cutoffs.thresholds) @ sets.T, rules, sets
    )


@pytest.mark.parametrize("seed", range(40))
def test_exact_match_gives_the_most_probable_set(seed):
    rules, chooser, crf, scores, cutoffs = random_case(seed, 11)
    sets = every_set(11)
    chances, chosen = chances_of(crf, scores, sets), chooser.most_probable(scores, cutoffs)
    assert_best(chosen, chances, rules, sets)
    assert crf.field(scores).probability(chosen) == pytest.approx(chances[:, obeys(rules, sets)].max(1))


@pytest.mark.parametrize("seed", range(30))
def test_samples_f1_gives_the_greatest_expected_f1(seed):
    rules, chooser, crf, scores, cutoffs = random_case(seed, 8)
    sets = every_set(8)
    sizes = np.add.outer(sets.sum(1), sets.sum(1))
    f1 = np.where(sizes == 0, 1, 2 * sets @ sets.T / np.maximum(sizes, 1))
    assert_best(chooser.best_expected_f1(scores, cutoffs), chances_of(crf, scores, sets) @ f1, rules, sets)


@pytest.mark.parametrize("seed", range(60))
def test_rules_are_refused_exactly_when_a_label_has_no_valid_set(seed):
    rng = np.random.default_rng(seed)
    rules, sets = random_rules(rng, 6), every_set(6)
    try:
        chooser_for(rules, 6, rng)
        accepted = True
    except SettingError:
        accepted = False
    assert accepted == sets[obeys(rules, sets)].any(0).all()


def taxonomy(size, rng):
    """Five tops, of which a text has exactly one; some labels have two parents."""
    implies = [[str(label), str(label % 5 + 5 * rng.integers(label // 5))] for label in range(5, size) for _ in "ab"]
    return {"implies": implies, "excludes": [], "one_of": [list("01234")]}


@pytest.mark.parametrize("limits", [{}, {"min_labels": 2, "max_labels": 14}])
@pytest.mark.parametrize("way", ["over_thresholds", "most_probable", "best_expected_f1"])
def test_groups_too_large_to_list_are_still_obeyed(way, limits):
    rng = np.random.default_rng(0)
    rules = taxonomy(100, rng) | limits
    rules["implies"] += [[str(label), str(label % 5)] for label in range(100, 200)]
    chooser, _ = chooser_for(rules, 200, rng)
    assert chooser.constraints.groups[0].valid_sets is None
    chosen = getattr(chooser, way)(
        Scores.dense(rng.normal(-4, 2, (20, 200))), Cutoffs(np.full(200, 0.3), np.zeros(200, bool))
    )
    assert obeys(rules, chosen.to_mask(200)).all()


def test_in_a_large_group_children_can_pay_for_their_parent_together():
    rules = {"implies": [[str(child), "0"] for child in range(1, 30)], "excludes": [], "one_of": []}
    chooser, _ = chooser_for(rules, 30, np.random.default_rng(0))
    logits = np.full((2, 30), -5.0)
    logits[0, 1:4] = logits[1, 1] = 1.0  # each gains 0.23, and the parent costs 0.49
    chosen = chooser.over_thresholds(Scores.dense(logits), Cutoffs(np.full(30, 0.5), np.zeros(30, bool)))
    assert chosen.named(np.arange(30)) == [[0, 1, 2, 3], []]
