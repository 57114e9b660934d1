"""Made-up texts from a seed, with long-tailed words and labels. Labels lie in topics, which share words."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

VOCABULARY, TOPIC_SIZE, OWN_WORDS, TOPIC_WORDS = 200_000, 25, 12, 100


def zipf(rng, count, shape, shift):
    weights = 1 / (np.arange(count) + shift)
    return (weights.cumsum() / weights.sum()).searchsorted(rng.random(shape)).clip(max=count - 1)


def table(rows, labels, length, seed):
    """Columns `text` and `labels`. The words and what they mean are the same for every seed."""
    world, rng = np.random.default_rng(0), np.random.default_rng([seed, 1])
    syllables = [a + b for a in "bcdfghjklmnprstvwz" for b in "aeiou"]
    spelt = world.integers(len(syllables), size=(VOCABULARY, 4)).tolist()
    words = pa.array(["".join(syllables[at] for at in word[: 2 + (n > 300) + n % 2]) for n, word in enumerate(spelt)])
    members = np.resize(world.permutation(labels), (-(-labels // TOPIC_SIZE), TOPIC_SIZE))
    topic_of = np.empty(labels, np.int64)
    topic_of[members] = np.arange(len(members))[:, None]
    own = zipf(world, VOCABULARY, (labels, OWN_WORDS), 3000)
    shared = zipf(world, VOCABULARY, (len(members), TOPIC_WORDS), 1000)

    drawn = zipf(rng, labels, (rows, 5), 1 + labels / 500)
    related = members[topic_of[drawn[:, :1]], rng.integers(TOPIC_SIZE, size=(rows, 2))]
    drawn[:, 1:3], sizes = related, rng.integers(1, 6, rows)
    shape = rows, length
    about, kind = np.take_along_axis(drawn, rng.integers(sizes[:, None], size=shape), 1), rng.random(shape)
    tokens = zipf(rng, VOCABULARY, shape, 2)
    tokens = np.where(kind < 0.35, shared[topic_of[about], zipf(rng, TOPIC_WORDS, shape, 5)], tokens)
    tokens = np.where(kind < 0.2, own[about, zipf(rng, OWN_WORDS, shape, 2)], tokens)
    texts = pc.binary_join(pa.ListArray.from_arrays(np.arange(rows + 1) * length, words.take(tokens.ravel())), " ")
    tags = pa.array([f"t{label}" for label in range(labels)]).take(drawn[np.arange(5) < sizes[:, None]])
    return pa.table({"text": texts, "labels": pa.ListArray.from_arrays(np.append(0, sizes.cumsum()), tags)})
