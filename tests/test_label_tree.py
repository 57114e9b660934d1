from itertools import combinations, product

import numpy as np
import pytest
from scipy.sparse import csr_array
from scipy.special import expit, logit, logsumexp

from polytag.labels.inference import max_product, set_scores, sum_product
from polytag.labels.tree import LabelTree, spanning_tree


def random_tree(rng, size, root=0):
    names = rng.permutation(size)
    return LabelTree.from_edges(size, [(names[rng.integers(at)], names[at]) for at in range(1, size)], root)


def edge_set(tree):
    return {tuple(sorted(edge)) for edge in tree.edges()}


@pytest.mark.parametrize("size", [1, 2, 3, 7, 12])
def test_inference_matches_enumeration(size):
    rng = np.random.default_rng(size)
    tree, unary, coupling = random_tree(rng, size), rng.normal(0, 2, (4, size)), rng.normal(0, 3, (4, size))
    chosen, best = max_product(tree, unary, coupling)
    found = sum_product(tree, unary, coupling)
    sets = np.array(list(product([0, 1], repeat=size)))
    for row in range(4):
        scores = sets @ unary[row] + sum(coupling[row, c] * sets[:, c] * sets[:, p] for p, c in tree.edges())
        chances = np.exp(scores - logsumexp(scores))
        assert chosen[row].tolist() == sets[scores.argmax()].tolist()
        assert best[row] == pytest.approx(scores.max())
        assert found.log_z[row] == pytest.approx(logsumexp(scores))
        assert found.single[row] == pytest.approx(chances @ sets)
        for parent, child in tree.edges():
            assert found.joint[row, child] == pytest.approx(chances @ (sets[:, parent] * sets[:, child]))
    assert set_scores(tree, unary, coupling, chosen) == pytest.approx(best)


def test_marginals_are_the_gradient_of_log_z():
    rng = np.random.default_rng(0)
    tree, unary, coupling = random_tree(rng, 6), rng.normal(size=6), rng.normal(size=6)
    up, down = (sum_product(tree, unary + step * np.eye(6), coupling).log_z for step in (1e-5, -1e-5))
    assert (up - down) / 2e-5 == pytest.approx(sum_product(tree, unary[None], coupling).single[0], abs=1e-7)


def test_labels_are_independent_without_coupling():
    rng = np.random.default_rng(0)
    unary = rng.normal(size=(3, 9))
    assert sum_product(random_tree(rng, 9), unary, np.zeros(9)).single == pytest.approx(expit(unary))


def test_the_root_changes_nothing():
    rng = np.random.default_rng(0)
    unary, weights = rng.normal(size=(3, 8)), rng.normal(size=(8, 8))
    trees = [random_tree(np.random.default_rng(1), 8, root) for root in (0, 5)]
    first, second = (sum_product(tree, unary, (weights + weights.T)[np.arange(8), tree.parent]) for tree in trees)
    assert trees[0].parent.tolist() != trees[1].parent.tolist()
    assert first.log_z == pytest.approx(second.log_z)
    assert first.single == pytest.approx(second.single)


def test_worked_chain():
    tree = LabelTree.from_edges(3, [(0, 1), (1, 2)])
    unary, coupling = logit([[0.8, 0.4, 0.3]]), logit([0.5, 0.7, 0.2])
    chosen, best = max_product(tree, unary, coupling)
    found = sum_product(tree, unary, coupling)
    assert chosen.tolist() == [[True, True, False]]
    assert (best[0], found.log_z[0]) == pytest.approx((1.828127, 2.692587), abs=1e-6)
    assert found.single[0] == pytest.approx([0.853305, 0.516389, 0.195056], abs=1e-6)


def test_oracle_edges_force_the_gold_products():
    rng = np.random.default_rng(0)
    tree, gold = random_tree(rng, 12), rng.random((200, 12)) < 0.5
    chosen, _ = max_product(tree, rng.uniform(-10, 10, gold.shape), np.where(gold & gold[:, tree.parent], 1000, -1000))
    for parent, child in tree.edges():
        assert ((chosen[:, parent] & chosen[:, child]) == (gold[:, parent] & gold[:, child])).all()


def test_a_forest_over_candidates_is_the_tree_with_the_other_labels_off():
    rng = np.random.default_rng(0)
    tree, unary, coupling = random_tree(rng, 10), rng.normal(size=(20, 10)), rng.normal(size=10)
    labels = np.sort(rng.permuted(np.tile(np.arange(10), (20, 1)), axis=1)[:, :6])
    off = np.full(unary.shape, -1e3)
    np.put_along_axis(off, labels, np.take_along_axis(unary, labels, 1), 1)
    among = sum_product(tree.among(labels), np.take_along_axis(unary, labels, 1), coupling[labels])
    whole = sum_product(tree, off, coupling)
    assert among.log_z == pytest.approx(whole.log_z)
    assert among.single == pytest.approx(np.take_along_axis(whole.single, labels, 1))


@pytest.mark.parametrize(
    ("criterion", "edges"),
    [("nc", {(0, 1), (0, 2), (2, 3)}), ("cosine", {(0, 1), (0, 2), (2, 3)}), ("pearson", {(0, 2), (0, 3), (1, 2)})],
)
def test_worked_spanning_trees(criterion, edges):
    rows = [[int(mark) for mark in row] for row in ("1100", "1100", "1010", "1000", "0011", "0010")]
    assert edge_set(spanning_tree(csr_array(np.array(rows, bool)), criterion)) == edges


@pytest.mark.parametrize("criterion", ["nc", "cosine", "pearson"])
@pytest.mark.parametrize("seed", range(3))
def test_no_tree_outweighs_the_spanning_tree(criterion, seed):
    marks = np.random.default_rng(seed).random((40, 6)) < 0.3
    both, counts = marks.T @ marks.astype(float), marks.sum(0)
    weights = {
        "nc": both / np.minimum.outer(counts, counts),
        "cosine": both / np.sqrt(np.outer(counts, counts)),
        "pearson": abs(np.corrcoef(marks.T)),
    }[criterion]
    every = (
        edges
        for edges in combinations(combinations(range(6), 2), 5)
        if len(LabelTree.from_edges(6, edges).edges()) == 5
    )
    best = max(sum(weights[edge] for edge in edges) for edges in every)
    assert sum(weights[edge] for edge in spanning_tree(csr_array(marks), criterion).edges()) == pytest.approx(best)


def test_labels_that_are_constant_or_alone_still_get_a_tree():
    assert spanning_tree(csr_array(np.ones((3, 1), bool)), "pearson").edges() == []
    assert len(spanning_tree(csr_array(np.array([[1, 0, 0], [1, 0, 1]], bool)), "pearson").edges()) == 2
