import numpy as np
import pytest
import torch

from polytag.labels.matrix import LabelMatrix
from polytag.models.neural.network import Network
from polytag.models.neural.readout import LabelSpace
from polytag.models.neural.settings import Settings
from polytag.models.presets import PRESETS


@pytest.fixture
def network():
    """Makes an untrained float64 network over 20 words and four labels, whose frequency order is c, a, d, b."""

    def make(model, **changes):
        rows = [["c", "a", "d", "b"], ["c", "a", "d"], ["c", "a"], ["c"], []]
        settings = Settings(**{**PRESETS[model].settings, "width": 8, "dropout": 0, **changes})
        torch.manual_seed(0)
        made = Network.over_words(settings, torch.randn(20, 8), LabelSpace.of(LabelMatrix.from_rows(rows), "pearson"))
        for parameter in made.head.parameters():
            parameter.data += 0.5 * torch.randn_like(parameter)
        return made.double().eval()

    return make


@pytest.fixture
def batch():
    """Token numbers and the mask of texts of 1, 4 and 7 tokens."""
    tokens = torch.tensor(np.random.default_rng(0).integers(1, 20, (3, 7)))
    return tokens, torch.arange(7) < torch.tensor([[1], [4], [7]])
