"""Whether `precision=0.9` and `recall=0.9` hold on rows that training never saw."""

import numpy as np
from corpus import Corpus, arguments, print_table
from scipy.stats import binomtest

from polytag import Tagger

LEVEL = 0.9
SPLITS = 40


def precision_row(corpus):
    """Each split deals all the rows again, into a training set and a test set of the original test size."""
    texts, labels = ([*train, *dev, *test] for train, dev, test in zip(*corpus.parts(), strict=True))
    precisions, recalls, under = [], [], 0
    for seed in range(SPLITS):
        test, train = np.split(np.random.default_rng(seed).permutation(len(texts)), [len(corpus.test.texts)])
        tagger = Tagger(optimize=f"precision={LEVEL}", random_state=seed)
        tagger.fit([texts[row] for row in train], [labels[row] for row in train])
        predicted = corpus.matrix(tagger.predict([texts[row] for row in test]))
        true = corpus.matrix([labels[row] for row in test])
        hits = (predicted & true).sum()
        precisions.append(hits / predicted.sum())
        recalls.append(hits / true.sum())
        under += binomtest(hits, predicted.sum(), LEVEL, alternative="less").pvalue < 0.05
    return [100 * np.mean(precisions), 100 * min(precisions), under, 100 * np.mean(recalls)]


def recall_row(corpus):
    tagger = Tagger(optimize=f"recall={LEVEL}").fit(*corpus.train, dev=corpus.dev)
    predicted, true = corpus.matrix(tagger.predict(corpus.test.texts)), corpus.matrix(corpus.test.labels)
    hits = (predicted & true).sum()
    return [100 * hits / true.sum(), 100 * hits / predicted.sum(), 100 * predicted[~true.any(1)].any(1).mean()]


def main():
    given = arguments(__doc__, ["goemotions", "arxiv_cs"]).parse_args()
    print_table(
        f"recall={LEVEL}, percent",
        ["test recall", "test precision", "clean texts flagged"],
        {"jigsaw_natural": recall_row(Corpus(given.data / "jigsaw_natural"))},
    )
    print_table(
        f"precision={LEVEL} over {SPLITS} splits, percent",
        ["mean precision", "lowest", "splits significantly under", "mean recall"],
        {name: precision_row(Corpus(given.data / name)) for name in given.sets},
    )


if __name__ == "__main__":
    main()
