from dataclasses import replace
from itertools import permutations

import numpy as np
import pytest
import torch

from polytag.labels.beam import Beam
from polytag.models.neural.parts import Targets

EOS = 4
SEQUENCES = [sequence for size in range(5) for sequence in permutations(range(4), size)]
DECODERS = [
    ("hseq", {}),
    ("hseq", {"attention": "dot", "decoder": "flat"}),
    ("hseq", {"attention": "none", "label_input": "global"}),
    ("sgm", {"layers": 2, "decoder_layers": 2}),
    ("mdc", {}),
    ("cnn-rnn", {}),
]
every_decoder = pytest.mark.parametrize(("model", "changes"), DECODERS)


def as_array(sequences):
    return np.array([[*sequence, EOS, *[-1] * (4 - len(sequence))] for sequence in sequences])


@torch.no_grad()
def rescored(made, batch, row, sequences=SEQUENCES, block=-1):
    """Each sequence's log-probability, by teacher forcing."""
    encoded = made.encode(*(part[[row] * len(sequences)] for part in batch))
    steps = made.head.teacher_forced(encoded, as_array(sequences))
    return np.array([sum(steps[t][block][at, c] for t, c in enumerate([*s, EOS])) for at, s in enumerate(sequences)])


@torch.no_grad()
def searched(made, batch, **changes):
    made.head.beam = replace(made.head.beam, **changes)
    found = made.head.search(made.encode(*batch))
    return found, [tuple(row[row >= 0].tolist()) for row in found.sequences]


@every_decoder
def test_a_full_beam_agrees_with_enumeration(network, batch, model, changes):
    made = network(model, **changes)
    found, best = searched(made, batch, size=65, negligible=-np.inf)
    holds = np.array([[label in sequence for label in range(4)] for sequence in SEQUENCES])
    for row in range(3):
        scores = rescored(made, batch, row)
        assert np.exp(scores).sum() == pytest.approx(1)
        assert best[row] == SEQUENCES[scores.argmax()]
        assert found.marginals[row] == pytest.approx(np.exp(scores) @ holds)


@every_decoder
@pytest.mark.parametrize("size", [2, 3, 9])
def test_returned_scores_equal_rescoring_and_pruning_keeps_the_winner(network, batch, model, changes, size):
    made = network(model, **changes)
    found, best = searched(made, batch, size=size, negligible=np.inf)
    assert found.scores == pytest.approx([rescored(made, batch, row, [best[row]])[0] for row in range(3)])
    assert best == searched(made, batch, negligible=-np.inf)[1]
    assert ((found.marginals > 0) & (found.marginals < 1)).all()


@every_decoder
def test_a_beam_of_one_is_greedy(network, batch, model, changes):
    made = network(model, **changes)
    for row, best in enumerate(searched(made, batch, size=1)[1]):
        steps = made.head.teacher_forced(made.encode(*(part[[row]] for part in batch)), as_array([best]))
        assert [int(step[-1].argmax()) for step in steps[: len(best) + 1]] == [*best, EOS]


@pytest.mark.parametrize(("longest", "normalised"), [(4, True), (1, False), (2, True)])
def test_length_limit_and_normalisation(network, batch, longest, normalised):
    made, allowed = network("hseq"), [sequence for sequence in SEQUENCES if len(sequence) <= longest]
    found, best = searched(made, batch, size=65, max_labels=longest, normalised=normalised)
    for row in range(3):
        scores = rescored(made, batch, row, allowed) / [1 + normalised * len(sequence) for sequence in allowed]
        assert (best[row], found.scores[row]) == (allowed[scores.argmax()], pytest.approx(scores.max()))


def test_ties_go_to_the_first_parent_and_class():
    def step(fixed, moving, previous, used):
        chances = np.where(used, 1e-9, [1, 1, 1, 1e-9 if used.sum(2).max() < 2 else 9])
        return np.log(chances / chances.sum(2, keepdims=True)), moving

    assert Beam(3, 2, 2).search(step, [np.zeros(1)], []).sequences.tolist() == [[0, 1]]


@every_decoder
def test_a_gold_label_affects_only_later_steps(network, batch, model, changes):
    made = network(model, **changes)
    one, other = (made.head.teacher_forced(made.encode(*batch), as_array([s] * 3)) for s in ((2, 0, 3), (2, 1, 3)))
    for step in range(3):
        assert [torch.equal(a, b) for a, b in zip(one[step], other[step], strict=True)] == [step < 2] * len(one[step])


def test_the_loss_is_both_blocks_on_labels_in_frequency_order(network, batch):
    made = network("hseq", first_block_loss=0.3)
    sequences = [(), (2, 0, 3, 1), (3, 1)] * 7  # enough rows for finished ones to drop off
    tokens, mask = (part.repeat(7, 1) for part in batch)
    order = np.argsort([-len(sequence) for sequence in sequences], kind="stable")
    present = torch.tensor([[label in sequence for label in range(4)] for sequence in sequences])
    expected = -7 * sum(
        weight * rescored(made, batch, row, [sequences[row]], block)[0]
        for row in range(3)
        for block, weight in enumerate((0.3, 1))
    )
    for rows in (order, order[::-1].copy()):
        loss = made(tokens[rows], mask[rows], Targets(present[rows], torch.ones_like(present)))
        assert loss.item() == pytest.approx(expected)
