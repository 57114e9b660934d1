"""How much of the CPU's matrix-product rate paper-size training uses, and what a beam costs. Run it alone."""

from dataclasses import replace

import numpy as np
import torch
from corpus import Corpus, arguments, print_table
from measuring import timed

from polytag.labels.matrix import LabelMatrix
from polytag.models.job import Job
from polytag.models.neural import batches
from polytag.models.neural.loop import Lesson, Trainer
from polytag.models.neural.network import Network
from polytag.models.neural.readout import LabelSpace
from polytag.models.neural.tokens import Tokenizer, vocabulary_of
from polytag.models.neural.train import settled
from polytag.texts import lengths_of
from polytag.training import Plan

STEPS, ROWS, DECODED = 3, 8192, 64


def matrix_rate(precision):
    square = torch.randn(2048, 2048).to(torch.bfloat16 if precision == "bf16" else torch.float32)
    return 2 * 2048**3 / timed(lambda: square @ square, 15)[0]


def useful_flops(network, settings, tokens, steps):
    """Two for each multiply-add of a product on a real token or step, and three times that with the backward pass."""

    def weights(module, keys):
        named = module.named_parameters()
        return sum(
            p.numel() for name, p in named if p.ndim > 1 and "embedding" not in name and (".key." in name) == keys
        )

    per_token = weights(network.encoder, False) + weights(network.encoder, True) + weights(network.head, True)
    self_attention = 2 * settings.width * settings.attention_layers * (settings.encoder == "stacks")
    attention = 2 * settings.width * len(network.head.blocks)
    products = (
        per_token * tokens + self_attention * tokens**2 + (weights(network.head, False) + attention * tokens) * steps
    )
    return 6 * products.sum()


def measure(corpus, model):
    texts, targets = corpus.train.texts[:ROWS], LabelMatrix.from_rows(corpus.train.labels[:ROWS])
    settings = settled(Plan(model, settings={"preset": "paper", "device": "cpu"}).filled_settings()[0], ROWS)
    numbered, _ = Tokenizer(vocabulary_of(texts, settings), settings)(texts)
    vectors = torch.randn(settings.vocabulary + 1, settings.embedding)
    network = Network.over_words(settings, vectors, LabelSpace.of(targets, "pearson"))
    lesson = Lesson(numbered, targets, lambda text, rng: text, lambda name: 1)
    trainer = Trainer(network, lesson, settings, Job(texts, targets, None, settings, 0, None, None))
    lengths = lengths_of(numbered)
    some = batches.shuffled(lengths, settings.batch, np.random.default_rng(0))[:STEPS]

    def train():
        for number, rows in enumerate(some):
            trainer.step(rows, number)

    train()  # kernels are compiled for each new shape
    rows = np.concatenate(some)
    useful = useful_flops(network, settings, lengths[rows], targets.sizes()[rows] + 1) / timed(train, 1)[0]
    peak, seconds = matrix_rate(settings.precision), []
    for size in (1, settings.beam):
        network.eval().head.beam = replace(network.head.beam, size=size)
        seconds.append(timed(lambda: network.score(numbered[:DECODED]), 1)[0])
    rates = [f"{useful / 1e9:.0f}", f"{peak / 1e9:.0f} ({settings.precision})", f"{useful / peak:.0%}"]
    return [*rates, f"{DECODED / seconds[0]:.0f}", f"{seconds[1] / seconds[0]:.2f}× (beam {settings.beam})"]


if __name__ == "__main__":
    given = arguments(__doc__, ["arxiv_cs"]).parse_args()
    corpus = Corpus(given.data / given.sets[0])
    columns = ["useful GFLOP/s", "matrix products", "share", "greedy texts/s", "beam's time"]
    print_table("Paper-size models", columns, {model: measure(corpus, model) for model in ("hseq", "sgm")})
