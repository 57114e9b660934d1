"""How much a metric owes to the luck of the rows: bootstrap intervals, and a paired test."""

from collections.abc import Callable
from typing import Any

import numpy as np

from polytag.arrays import Floats
from polytag.evaluate.metrics import Tally, metrics_of

_FEWEST_ROWS = 10
_MOST_ROWS = 20_000  # resampled; with more, the spread of that many is scaled down
_STEP = 50


def estimate(tally: Tally) -> dict[str, Any]:
    """`rows` and, where there are enough, `metrics` and `intervals`. Quicker, and a little rougher."""
    if len(tally) < _FEWEST_ROWS:
        return {"rows": len(tally)}
    return {"rows": len(tally), "metrics": tally.metrics(), "intervals": intervals(tally, 200)}


def intervals(tally: Tally, draws: int = 1000) -> dict[str, list[float]]:
    """95% intervals from the Bayesian bootstrap, in which no resample loses a rare label altogether."""
    spreads, found = _spreads(lambda totals: metrics_of(totals[0]), [tally], draws), {}
    for name, value in tally.metrics().items():
        low, high = value + spreads[name]
        if high - low < 1e-9:  # all right or all wrong: resampling sees no doubt, so use the rule of three
            low, high = value - 3 / len(tally), value + 3 / len(tally)
        found[name] = [max(0.0, float(min(low, value))), min(1.0, float(max(high, value)))]
    return found


def paired(new: Tally, old: Tally, draws: int = 1000) -> dict[str, dict[str, Any]]:
    """For each metric: new minus old, its 95% interval, and a two-sided permutation test's p-value."""

    def differences(totals: list[Floats]) -> dict[str, Floats]:
        first, second = map(metrics_of, totals)
        return {name: first[name] - second[name] for name in first}

    totals = [tally.cells.sum(0)[None] for tally in (new, old)]
    observed, spreads = differences(totals), _spreads(differences, [new, old], draws)
    change = old.cells - new.cells
    change = change[np.diff(change.indptr) > 0]  # swapping the two models matters only where they differ
    rng, as_extreme = np.random.default_rng(0), dict.fromkeys(observed, 0)
    for _ in range(draws // _STEP):
        swapped = rng.integers(0, 2, (_STEP, change.shape[0]), np.int8) @ change
        for name, values in differences([totals[0] + swapped, totals[1] - swapped]).items():
            as_extreme[name] += int((abs(values) >= abs(observed[name]) - 1e-12).sum())
    return {
        name: {
            "difference": float(value[0]),
            "interval": (value + spreads[name]).tolist(),
            "p_value": (as_extreme[name] + 1) / (draws + 1),
        }
        for name, value in observed.items()
    }


def _spreads(
    statistics: Callable[[list[Floats]], dict[str, Floats]], tallies: list[Tally], draws: int
) -> dict[str, Floats]:
    """How far the 2.5% and 97.5% points of each statistic lie from its value."""
    rng, count = np.random.default_rng(0), len(tallies[0])
    rows = np.sort(rng.permutation(count)[:_MOST_ROWS])
    samples = [tally.cells[rows].T for tally in tallies]
    centre, drawn = statistics([sample.sum(1)[None] for sample in samples]), []
    for _ in range(draws // _STEP):
        weights = rng.standard_exponential((len(rows), _STEP))
        drawn.append(statistics([(sample @ weights).T for sample in samples]))
    return {
        name: (np.quantile(np.concatenate([draw[name] for draw in drawn]), [0.025, 0.975]) - value)
        * np.sqrt(len(rows) / count)
        for name, value in centre.items()
    }
