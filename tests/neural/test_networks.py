from itertools import product

import numpy as np
import pytest
import torch

from polytag.labels.tree import LabelTree
from polytag.models.neural import layers
from polytag.models.neural.heads import crf_loss, oracle_sets, pair_potentials
from polytag.models.neural.parts import Targets
from polytag.models.presets import PRESETS

VARIANTS = [
    *((name, {}) for name, row in PRESETS.items() if row.family.package == "neural"),
    *(("hseq", {"attention": kind}) for kind in ("none", "dot", "hybrid")),
    ("hseq", {"convolution": False}),
    ("hseq", {"self_attention": False}),
    ("hseq", {"decoder": "flat"}),
    ("hseq", {"head": "tree"}),
    ("mdc", {"attention": "additive", "layers": 2, "directions": "sum"}),
    *(("lc-rnn", {"mode": mode}) for mode in ("pair", "soft", "hard")),
    ("lc-rnn", {"mode": "soft", "edge_encoders": "separate", "directions": "forward", "pooling": "last"}),
]
SETS = np.array(list(product((False, True), repeat=6)))
TREE = LabelTree.from_edges(6, [(0, 3), (3, 1), (3, 2), (0, 5), (5, 4)])
PAIRS = SETS & SETS[:, TREE.parent] & (TREE.parent >= 0)


@pytest.mark.parametrize(("model", "changes"), VARIANTS)
@torch.no_grad()
def test_padding_and_companions_change_nothing(network, batch, model, changes):
    made, (tokens, mask) = network(model, **changes), batch
    together = made.head.scores(made.encode(tokens, mask))
    for row, length in enumerate(mask.sum(1)):
        alone = made.head.scores(made.encode(tokens[row : row + 1, :length], mask[row : row + 1, :length]))
        assert alone.logits[0] == pytest.approx(together.logits[row], abs=1e-5)
        assert (alone.native()[0] == together.native()[row]).all()


@pytest.mark.parametrize(("model", "changes"), VARIANTS)
def test_training_mode_computes_the_same_loss_and_reaches_every_weight(network, batch, model, changes):
    made = network(model, **changes)
    present = torch.tensor([[1, 1, 1, 0], [0, 0, 0, 0], [1, 0, 0, 1]]).bool()
    targets = Targets(present, torch.ones_like(present))
    with torch.no_grad():
        expected = made(*batch, targets).item()
    loss = made.train()(*batch, targets)
    loss.backward()
    assert loss.item() == pytest.approx(expected)
    assert all(parameter.grad.isfinite().all() for parameter in made.parameters())


def reach(memory_of):
    """How far from token 15 the inputs that affect it lie."""
    inputs = torch.randn(1, 31, 8, dtype=torch.float64, requires_grad=True)
    memory_of(inputs, torch.ones(1, 31, dtype=torch.bool))[0, 15, 0].backward()
    return (inputs.grad[0].abs().sum(1).nonzero() - 15).flatten().tolist()


def test_convolutions_are_local_and_self_attention_is_not(network):
    stacks = network("hseq", kernels="5,3,3").encoder
    assert reach(lambda *given: stacks(*given).memories[0]) == list(range(-4, 5))
    assert reach(lambda *given: stacks(*given).memories[1]) == list(range(-15, 16))
    assert reach(network("mdc").encoder.phrases) == list(range(-6, 7))


def test_the_lstm_matches_torchs_packed_one(batch):
    ours, theirs = layers.Recurrent(3, 5, True).double(), torch.nn.LSTM(3, 5, batch_first=True, bidirectional=True)
    for lstm, suffix in zip(ours.directions, ("", "_reverse"), strict=True):
        theirs.double().load_state_dict({name + suffix: v for name, v in lstm.state_dict().items()}, strict=False)
    inputs, mask = torch.randn(3, 7, 3, dtype=torch.float64, requires_grad=True), batch[1]
    packed, (ends, _) = theirs(torch.nn.utils.rnn.pack_padded_sequence(inputs, mask.sum(1), True, False))
    expected = torch.nn.utils.rnn.pad_packed_sequence(packed, True)[0][mask]
    outputs, finals = ours(inputs, mask)
    found = torch.cat(outputs, 2)[mask]
    torch.testing.assert_close((found, torch.stack(finals)), (expected, ends))
    torch.testing.assert_close(*(torch.autograd.grad(values.square().sum(), inputs) for values in (found, expected)))


def test_dropouts_keep_their_moments():
    torch.manual_seed(0)
    dropped = layers.Dropout(0.25)(torch.ones(100_001))
    assert [(dropped == 0).float().mean(), dropped.mean()] == pytest.approx([0.25, 1], abs=0.01)
    alpha = layers.AlphaDropout(0.25)(torch.randn(100_001))
    assert [alpha.mean(), alpha.std()] == pytest.approx([0, 1], abs=0.02)


def test_pair_mode_recovers_a_crf_from_its_exact_marginals():
    unary, coupling = np.random.default_rng(0).normal(size=(2, 6))
    chances = np.exp(SETS @ unary + PAIRS @ coupling)
    cells = 2 * SETS[:, TREE.parent] + SETS
    edges = np.log(np.stack([chances @ (cells == cell) for cell in range(4)], 1))
    nodes = np.log((chances @ SETS) / (chances @ ~SETS))
    given = nodes[None], edges[None], np.maximum(TREE.parent, 0).astype(np.int64), TREE.parent >= 0
    found = pair_potentials(*map(torch.tensor, given))
    assert found[0][0].numpy() == pytest.approx(unary)
    assert found[1][0, 1:].numpy() == pytest.approx(coupling[1:])


def test_the_crf_loss_sums_over_unknown_labels():
    rng = np.random.default_rng(0)
    unary, coupling = (torch.tensor(rng.normal(size=(5, 6)), requires_grad=True) for _ in range(2))
    known = rng.random((5, 6)) < 0.7
    present = (rng.random((5, 6)) < 0.5) & known
    scores = unary @ torch.tensor(SETS.T).double() + coupling @ torch.tensor(PAIRS.T).double()
    agrees = torch.tensor(((present[:, None] == SETS) | ~known[:, None]).all(2))
    expected = (scores.logsumexp(1) - scores.masked_fill(~agrees, -torch.inf).logsumexp(1)).sum()
    found = crf_loss(TREE, unary, coupling, Targets(torch.tensor(present), torch.tensor(known)))
    torch.testing.assert_close(found, expected)
    torch.testing.assert_close(*(torch.autograd.grad(loss, (unary, coupling)) for loss in (found, expected)))


def test_oracle_edges_are_obeyed():
    nodes = np.random.default_rng(0).uniform(-10, 10, SETS.shape)
    chosen = oracle_sets(TREE, nodes, PAIRS, np.broadcast_to(TREE.parent >= 0, SETS.shape))
    assert ((chosen & chosen[:, TREE.parent] & (TREE.parent >= 0)) == PAIRS).all()


@torch.no_grad()
def test_hard_thresholds_are_the_first_most_accurate(network):
    head = network("lc-rnn", mode="hard").head
    logits = torch.logit(torch.tensor([0.3, 0.695, 0.9]))[:, None, None].expand(3, 4, 1)
    head.classifiers = lambda encoded: (None, logits)
    present = torch.tensor([False, False, True])[:, None].expand(3, 4)
    head.after_training([(None, Targets(present, torch.ones_like(present)))])
    assert head.thresholds[1:].sigmoid().tolist() == pytest.approx([0.7] * 3)
