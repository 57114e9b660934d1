"""`fast` for many labels. Labels lie in blocks of 16, blocks in groups of 16, and so on up; a text is scored only
against the blocks under its most probable groups. A block keeps weights only for the features that matter to it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from polytag.arrays import Array, Floats, Ints, Mask, expect
from polytag.errors import ModelFileError
from polytag.kernels import kernel
from polytag.models.base import BaseModel
from polytag.models.sparse.lanes import LANES, load, prefetch, splat, store
from polytag.models.sparse.terms import MOST_GRAMS, among, find_terms, spell, term_weight, text_scale
from polytag.models.sparse.vocabulary import find, home, passes, sieve_of, table_of
from polytag.scores import ABSENT, SHORTLIST, Scores
from polytag.texts import Texts

_MOST_AT_TOP = 64
_FEWEST_BLOCKS = SHORTLIST // LANES + 1  # enough to fill a shortlist, though one block be nearly empty
_HOPELESS = -6.0  # a group whose log-probability is this far under the best one's is not opened
_SALT = np.uint64(0xD1B54A32D192ED03)
_AT_ONCE = 512  # look-ups that are fetched together


def level_sizes(labels: int) -> list[int]:
    """How many groups each level tells apart, from the top. The last level's are the labels."""
    sizes = [labels]
    while sizes[0] > _MOST_AT_TOP:
        sizes.insert(0, blocks_for(sizes[0]))
    return sizes


def blocks_for(size: int) -> int:
    return -(-size // LANES)


def salts(blocks: Ints) -> Array:
    """A weight's key is its feature's, exclusive-or its block's salt. Blocks are numbered through all levels."""
    return (blocks + 1).astype(np.uint64) * _SALT


@dataclass(frozen=True, eq=False)
class IndexedModel(BaseModel):
    words: Array  # uint64 keys of the features that training met
    keys: Array  # (rows,) uint64
    weights: Array  # (rows, LANES) bfloat16 in uint16
    bias: Floats  # (blocks, LANES)
    order: Ints  # (labels,) the label at each place in the last level
    beam: int

    def check(self) -> None:
        expect(self.order, np.int32, None)
        expect(self.words, np.uint64, None)
        expect(self.keys, np.uint64, None)
        expect(self.weights, np.uint16, len(self.keys), LANES)
        expect(self.bias, np.float32, sum(map(blocks_for, level_sizes(self.width))), LANES)
        if not np.array_equal(np.sort(self.order), np.arange(self.width)) or self.beam < _FEWEST_BLOCKS:
            raise ModelFileError("its index of labels is not whole")

    @property
    def width(self) -> int:
        return len(self.order)

    @property
    def candidates(self) -> int:
        return min(self.width, SHORTLIST)

    @cached_property
    def _lookup(self) -> tuple[Array, Array]:
        return sieve_of(self.keys), table_of(self.keys)

    def knows(self, words: Texts) -> Mask:
        return among(words, self.words)

    def score(self, texts: Texts, jobs: int | None = 1) -> Scores:
        terms, sizes, first = find_terms(texts), level_sizes(self.width), 0
        room = int(terms.starts[-1]) + len(terms.data) + MOST_GRAMS  # a word has no more n-grams than bytes
        features = np.empty(len(texts) + 1, np.int64), np.empty(room, np.uint64), np.empty(room, np.float32)
        _spell_out(*terms, *features)
        groups = np.tile(np.arange(blocks_for(sizes[0])), (len(texts), 1))
        scores = np.zeros(groups.shape, np.float32)  # log-probabilities
        waiting = np.empty((2, _AT_ONCE), np.int64)
        for size in sizes:
            blocks, margins = first + groups, np.empty((*groups.shape, LANES), np.float32)
            opened = (scores > scores[:, :1] + _HOPELESS) | (np.arange(groups.shape[1]) < _FEWEST_BLOCKS)
            _add_weights(*features, salts(blocks) * opened, *self._lookup, self.weights, margins, *waiting)
            margins += self.bias[blocks]
            groups = (groups[:, :, None] * LANES + np.arange(LANES)).reshape(len(texts), blocks.shape[1] * LANES)
            log_odds = np.minimum(margins, 0) - np.log1p(np.exp(-abs(margins)))
            scores = (np.where(opened, scores, -np.inf)[:, :, None] + log_odds).reshape(groups.shape)
            scores[groups >= size] = -np.inf
            count = self.candidates if size == self.width else min(self.beam, size)
            best = np.argsort(-scores, 1)[:, :count]
            groups, scores = np.take_along_axis(groups, best, 1), np.take_along_axis(scores, best, 1)
            first += blocks_for(size)
        labels = self.order[groups]
        ascending, scores = labels.argsort(1), np.clip(scores, ABSENT + 1, -1e-7)
        logits = np.take_along_axis(scores - np.log(-np.expm1(scores)), ascending, 1)
        if self.candidates == self.width:
            return Scores.dense(logits)
        return Scores(logits, np.take_along_axis(labels, ascending, 1), self.width)


@kernel
def _spell_out(
    data: Array, starts: Ints, keys: Array, counts: Floats, places: Ints, firsts: Ints, features: Array, values: Floats
) -> None:
    """Each term and each word's n-grams, with their weights in the text."""
    at = 0
    for text in range(len(starts) - 1):
        firsts[text], scale = at, text_scale(counts, starts[text], starts[text + 1])
        for term in range(starts[text], starts[text + 1]):
            features[at] = keys[term]
            stop = at + 1 + (spell(data, np.int64(places[term]), features[at + 1 :]) if places[term] >= 0 else 0)
            while at < stop:
                values[at] = scale * term_weight(counts[term])
                at += 1
    firsts[len(starts) - 1] = at


@kernel
def _add_weights(
    firsts: Ints, features: Array, values: Floats, salted: Array, sieve: Array, table: Array, weights: Array,
    out: Floats, places: Ints, rows: Ints,
) -> None:  # fmt: skip
    """`salted` is (texts, blocks), with 0 for a block to skip. In passes, so that memory is never waited for."""
    for text in range(len(salted)):
        for block in range(salted.shape[1]):
            salt, total = salted[text, block], splat(0.0)
            for start in range(firsts[text], firsts[text + 1] if salt else 0, len(rows)):
                likely = found = 0
                for place in range(start, min(start + len(rows), firsts[text + 1])):
                    places[likely] = place
                    likely += passes(sieve, features[place] ^ salt)
                for place in places[:likely]:
                    prefetch(table, home(table, features[place] ^ salt))
                for place in places[:likely]:
                    places[found], rows[found] = place, find(table, features[place] ^ salt)
                    prefetch(weights, max(rows[found], 0) * LANES)
                    found += rows[found] >= 0
                for at in range(found):
                    total = total + splat(values[places[at]]) * load(weights, rows[at] * LANES)
            store(out, (text * salted.shape[1] + block) * LANES, total)
