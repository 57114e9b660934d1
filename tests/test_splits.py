import numpy as np

from polytag.data.splits import Split, fingerprints, newest
from polytag.labels.matrix import LabelMatrix


def split(texts, labels, seed=0, dev=None):
    return Split.make(fingerprints(texts), LabelMatrix.from_rows(labels), seed, dev)


def test_copies_of_a_text_share_a_fold():
    texts = [f"text {at}" for at in range(50)] + [f" TEXT  {at}\n" for at in range(50)]
    folds = split(texts, [["a"]] * 50 + [["b"]] * 50).folds(5)
    assert folds[:50].tolist() == folds[50:].tolist()
    assert np.bincount(folds).tolist() == [20] * 5


def test_rare_labels_reach_every_fold():
    labels = [["common", "rare"] if at % 100 == 0 else ["common"] for at in range(1000)]
    for seed in range(5):
        folds = split([str(at) for at in range(1000)], labels, seed).folds(5)
        assert np.bincount(folds[::100], minlength=5).min() >= 1


def test_dev_rows_are_the_last_fold_unless_they_repeat_a_training_text():
    made = split([*"abcdefgh", "x", "y", "A"], [["a"]] * 11, dev=np.arange(11) >= 8)
    assert np.flatnonzero(made.folds(5) == 4).tolist() == [8, 9]
    assert made.folds(5)[10] == made.folds(5)[0]


def test_newest_rows_keep_a_day_together():
    assert np.flatnonzero(newest(np.array([5.0, 1, 9, 2, 3, 4, 9, 6, 9, 8]))).tolist() == [2, 6, 8]
    assert not newest(np.ones(10)).any()
