"""Training `fast` for many labels: each block learns only from the texts that have a label under it."""

import threading
from typing import NamedTuple

import numpy as np
from scipy.sparse import csc_array, csr_array, diags_array, vstack

from polytag.arrays import Array, Floats, Ints, aligned_zeros
from polytag.kernels import in_threads, kernel
from polytag.models.job import Job, Trained
from polytag.models.sparse.features import Rows, build_features
from polytag.models.sparse.grouping import grouped
from polytag.models.sparse.indexed import IndexedModel, blocks_for, level_sizes, salts
from polytag.models.sparse.lanes import LANES, any_above, load, splat, store
from polytag.models.sparse.solver import MARGIN_TO_LOGIT, block_cells, solve
from polytag.texts import joined

_C = 0.4
_OTHER_WORTH = 0.1  # in grouping, what pairs and n-grams count for: most are shared by chance
_SLIGHT = 0.35  # a block drops a feature whose weights are all smaller
_MOST_FEATURES = 4_000_000
_ONE_ROUND_ROWS = 30_000
_ENOUGH_ROWS = 6000


class _Level(NamedTuple):
    present: csc_array  # (rows, groups)
    unknown: csc_array


def train(job: Job) -> Trained:
    job.progress("Finding n-grams", 0, 1)
    problem = _Problem(job)
    return job.cross_fitted(job.rounds(_ONE_ROUND_ROWS, _ENOUGH_ROWS), problem.fit, {"c": problem.c, "index": True})


class _Problem:
    def __init__(self, job: Job) -> None:
        self._job, self.c, names = job, job.settings.c or _C, job.meanings
        self._features = build_features(joined(job.texts, names), job.settings.min_texts, _MOST_FEATURES, job.jobs)
        self._rarity = self._features.parts.values[self._features.parts.starts]
        self._is_word = self._features.parts.stops - self._features.parts.starts > 1
        # A label's name is one more example of it.
        named = diags_array([[any(map(str.isalpha, name)) for name in names]], offsets=[0], dtype=bool).tocsr()
        self._present = vstack([job.targets.present, named], format="csr")
        self._unknown = vstack([job.targets.unknown, csr_array(named.shape, dtype=bool)], format="csr")
        self._names = len(job.texts) + np.flatnonzero(named.diagonal())
        self._scratch = threading.local()

    def fit(self, rows: Ints, stage: str) -> IndexedModel:
        job, rows, texts = self._job, np.concatenate([rows, self._names]), self._features.texts
        texts, present = texts._replace(starts=texts.starts[rows], stops=texts.stops[rows]), self._present[rows]
        worth = np.where(self._is_word, self._rarity, _OTHER_WORTH * self._rarity)
        order = grouped(texts, worth, present.tocsc(), job.seed, job.jobs)
        sizes, place = level_sizes(len(order)), np.argsort(order)

        def level(depth: int) -> _Level:
            cells = np.arange(len(order)), place // LANES ** (len(sizes) - 1 - depth)
            up = csr_array((np.ones(len(order), bool), cells), (len(order), LANES * blocks_for(sizes[depth])))
            return _Level((present @ up).tocsc(), (self._unknown[rows] @ up).tocsc())

        levels = list(map(level, range(len(sizes))))

        def fit_block(task: tuple[int, int]) -> tuple[Array, Array, Floats]:
            depth, block = task
            above = levels[depth - 1].present
            which = above.indices[above.indptr[block] : above.indptr[block + 1]] if depth else np.arange(len(rows))
            signs = _signs(levels[depth], block, which, sizes[depth])
            return self._block(texts, which.astype(np.int64), signs, everything=not depth)

        tasks = [(depth, block) for depth, size in enumerate(sizes) for block in range(blocks_for(size))]
        keys, weights, bias = [], [], []
        for number, (kept, rounded, own_bias) in enumerate(in_threads(fit_block, tasks, job.jobs)):
            job.progress(stage, number, len(tasks))
            keys.append(kept ^ salts(np.array([number])))
            weights.append(rounded)
            bias.append(own_bias)
        joined_weights = np.concatenate(weights, out=aligned_zeros((sum(map(len, weights)), LANES), np.uint16))
        words = self._features.keys[self._is_word]
        return IndexedModel(words, np.concatenate(keys), joined_weights, np.array(bias), order, job.settings.beam)

    def _block(self, texts: Rows, which: Ints, signs: Floats, everything: bool) -> tuple[Array, Array, Floats]:
        """The keys of the features that it keeps, their weights, and its bias."""
        if not len(which):
            return np.zeros(0, np.uint64), np.zeros((0, LANES), np.uint16), np.full(LANES, -MARGIN_TO_LOGIT, np.float32)
        texts, features = (
            (texts, np.arange(len(self._rarity), dtype=np.int32)) if everything else self._compact(texts, which)
        )
        masked, settings = self._unknown.nnz > 0, self._job.settings
        block = solve(
            texts, np.arange(len(which)), signs, masked, len(features), self.c, settings.passes, self._job.seed
        )
        rounded, used = np.empty(block.weights.shape, np.uint16), abs(signs).max(0) * np.float32(MARGIN_TO_LOGIT)
        count = _prune(block.weights, used, self._rarity, np.float32(_SLIGHT), features, rounded)
        return self._features.keys[features[:count]], rounded[:count].copy(), block.bias * np.float32(MARGIN_TO_LOGIT)

    def _compact(self, texts: Rows, which: Ints) -> tuple[Rows, Ints]:
        """A copy of `which` rows over their own features alone, which then fit in cache; and those features."""
        if not hasattr(self._scratch, "numbers"):
            self._scratch.numbers = np.zeros(len(self._rarity), np.int32)
        lengths = texts.stops[which] - texts.starts[which]
        stops = lengths.cumsum()
        own = Rows(stops - lengths, stops, np.empty(stops[-1], np.int32), np.empty(stops[-1], np.float32))
        features = np.empty(min(stops[-1], len(self._rarity)), np.int32)
        return own, features[: _renumber(*texts, which, self._scratch.numbers, own.columns, own.values, features)]


def _signs(level: _Level, block: int, which: Ints, size: int) -> Floats:
    """(which, LANES): 1 present, -1 absent, 0 unknown."""
    signs, first = aligned_zeros((len(which), LANES)), block * LANES
    signs[:, : size - first] = -1
    for cells, sign in ((level.unknown, 0), (level.present, 1)):
        rows, lanes = block_cells(cells, first)
        if len(rows) and len(which):
            places = np.minimum(which.searchsorted(rows), len(which) - 1)
            signs[places[which[places] == rows], lanes[which[places] == rows]] = sign
    return signs


@kernel
def _renumber(
    starts: Ints, stops: Ints, columns: Ints, values: Floats,
    which: Ints, numbers: Ints, own_columns: Ints, own_values: Floats, features: Ints,
) -> int:  # fmt: skip
    """`numbers` count from 1, and are all zeros before and after."""
    at = count = 0
    for row in which:
        for cell in range(starts[row], stops[row]):
            if numbers[columns[cell]] == 0:
                features[count] = columns[cell]
                numbers[columns[cell]] = count = count + 1
            own_columns[at], own_values[at] = numbers[columns[cell]] - 1, values[cell]
            at += 1
    for feature in features[:count]:
        numbers[feature] = 0
    return count


@kernel
def _prune(weights: Floats, scale: Floats, rarity: Floats, least: float, features: Ints, out: Array) -> int:
    """Moves the features that are kept to the front, with their rarity folded into their weights."""
    count = 0
    for at in range(len(features)):
        row = load(weights, at * LANES) * load(scale, 0) * splat(rarity[features[at]])
        if any_above(row * row, splat(least * least)):
            store(out, count * LANES, row)
            features[count] = features[at]
            count += 1
    return count
