"""Good valid sets for a group of labels too large to search exactly: a greedy walk from a known valid one."""

from collections.abc import Sequence

import numpy as np

from polytag.arrays import Floats, Ints, Mask
from polytag.decide.constraints import Group
from polytag.kernels import kernel, subroutine


class Walk:
    STATES = 48

    def __init__(self, group: Group, witness: Sequence[int]) -> None:
        self._members = group.members
        self._start = np.isin(group.members, witness)
        self._choices = group.choices
        # A label's move turns it on with all it implies, and off what that bars; or, if it is on, turns it
        # off with all that implies it. Either keeps implies and excludes true, so only one_of needs checking.
        self._moves = [part for cells in (group.brings, group.bars, group.brings.T) for part in _lists(cells)]

    def states(self, gains: Floats, fewest: int) -> Mask:
        """(rows, STATES x members) the sets passed on each row's walk."""
        size = len(self._members)
        passed = np.empty((len(gains), self.STATES, size), bool)
        own_gains = np.ascontiguousarray(gains[:, self._members])
        _walk(*self._moves, self._choices, self._start, own_gains, fewest, np.empty((3, size), bool), passed)
        return passed.reshape(len(gains), -1)


def _lists(cells: Mask) -> tuple[Ints, Ints]:
    return np.concatenate([[0], cells.sum(1).cumsum()]), np.nonzero(cells)[1].copy()


@subroutine
def _change(starts: Ints, lists: Ints, label: int, state: Mask, value: bool, gain: Floats) -> float:
    """What setting a label's list to `value` would gain."""
    change = 0.0
    for other in lists[starts[label] : starts[label + 1]]:
        if state[other] != value:
            change += gain[other] if value else -gain[other]
    return change


@subroutine
def _copy(source: Mask, target: Mask) -> int:
    """Returns how many labels are on."""
    size = 0
    for at in range(len(source)):
        target[at] = source[at]
        size += source[at]
    return size


@subroutine
def _meets(choices: Mask, state: Mask) -> bool:
    for choice in choices:
        met = False
        for at in range(len(state)):
            met |= choice[at] & state[at]
        if not met:
            return False
    return True


@kernel
def _walk(
    bring_starts: Ints, brings: Ints, bar_starts: Ints, bars: Ints, brought_starts: Ints, brought: Ints,
    choices: Mask, start: Mask, gains: Floats, fewest: int, scratch: Mask, passed: Mask,
) -> None:  # fmt: skip
    """Climbs; then adds the wanted labels even at a loss, as several may pay for one parent; then climbs."""
    state, trial, tried = scratch[0], scratch[1], scratch[2]
    last = passed.shape[1] - 1
    for row in range(len(gains)):
        gain, size, step = gains[row], _copy(start, state), 0
        _copy(state, passed[row, 0])
        for phase in range(3):
            for label in range(len(state)):
                tried[label] = False
            while True:
                best, move = -np.inf, -1
                for label in range(len(state)):
                    if tried[label]:
                        continue
                    if state[label]:
                        change = _change(brought_starts, brought, label, state, False, gain)
                        allowed = change > 0 and phase != 1
                    else:
                        lost = _change(bar_starts, bars, label, state, False, gain)
                        change = lost + _change(bring_starts, brings, label, state, True, gain)
                        allowed = change > 0 or (phase == 1 and lost == 0 and (gain[label] > 0 or size < fewest))
                    if allowed and change > best:
                        best, move = change, label
                if move < 0:
                    break
                tried[move] = True
                _copy(state, trial)
                off_starts, offs = (brought_starts, brought) if state[move] else (bar_starts, bars)
                for other in offs[off_starts[move] : off_starts[move + 1]]:
                    trial[other] = False
                if not state[move]:
                    for other in brings[bring_starts[move] : bring_starts[move + 1]]:
                        trial[other] = True
                if _meets(choices, trial):
                    size, step = _copy(trial, state), min(step + 1, last)
                    _copy(state, passed[row, step])
        for unused in range(step + 1, last + 1):
            _copy(state, passed[row, unused])
