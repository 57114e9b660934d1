"""Finding the header among the first rows of a sheet or a delimited file."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from polytag.data.vocabulary import HEADER_NAMES, is_figure, is_sentence, name_key

Row = tuple[int, list[str]]  # its line number and its cells

SAMPLE_ROWS = 200
_DEEPEST_HEADER = 30
_PROFILED_COLUMNS = 60
_MARKS = frozenset({"x", "yes", "no", "y", "n", "p", "true", "false"})


@dataclass(frozen=True)
class Start:
    """Where a table begins."""

    number: int  # of the header or, without one, of the first row
    header: list[str] | None
    body: list[list[str]]  # the sample's rows of data
    familiar: int = 0  # how many of the header's names are usual ones, or wanted
    wanted: bool = False  # the header has a name that the user or the model asked for

    @property
    def usual_length(self) -> int:
        lengths = Counter(map(len, self.body))
        return max(lengths, key=lambda length: (lengths[length], length), default=0)

    @property
    def width(self) -> int:
        return len(self.header) if self.header else max(self.usual_length, 1)


def find_start(sample: Sequence[Row], wanted: frozenset[str]) -> Start:
    """The row that looks most like names for the rows under it, or else the first row of data."""
    rows = [(number, cells) for number, cells in sample if _filled(cells)]
    if not rows:
        return Start(1, None, [])
    after_gap = {number for (_, above), (number, _) in pairwise(sample) if not _filled(above)}
    grid = [[cell.strip()[:300] for cell in cells[:_PROFILED_COLUMNS]] for _, cells in rows]
    # The later rows show what data looks like, whichever of the earlier ones is the header.
    later = grid[max(1, min(len(grid) // 2, _DEEPEST_HEADER)) :]
    width = max(1, len({at for cells in later or grid for at, cell in enumerate(cells) if cell}))
    if later:
        width = min(width, sorted(map(len, later))[len(later) // 2])
    profile = _Profile(grid, later, width, wanted)
    candidates = [at for at, row in enumerate(rows[:_DEEPEST_HEADER]) if _may_head(at, row[0] in after_gap, profile)]
    best = max(candidates, key=profile.score)
    if profile.score(best) >= 0:
        header = rows[best][1]
        is_wanted = any(name_key(cell) in wanted for cell in header if cell.strip())
        body = [cells for _, cells in rows[best + 1 :]]
        return Start(rows[best][0], header, body, profile.familiar(best), is_wanted)
    first = _first_data_row(rows, after_gap, width)
    return Start(rows[first][0] if width > 1 else 1, None, [cells for _, cells in rows[first:]])


def _filled(cells: list[str]) -> int:
    return sum(1 for cell in cells if cell.strip())


def _may_head(at: int, set_apart: bool, profile: "_Profile") -> bool:
    """Whether the rows above can be given up as a title, export details or group names."""
    if at == 0 or profile.familiar(at) >= 2:
        return True
    if at == len(profile.grid) - 1 and not profile.familiar(at):
        return False
    above = [len({cell for cell in cells if cell}) for cells in profile.grid[:at]]
    if profile.width == 1:
        return set_apart and profile.familiar(at) > 0
    if not profile.familiar(at) and (profile.score(at) < 1 or (not set_apart and profile.is_bare_text(at - 1))):
        return False
    narrower = max(above) < len({cell for cell in profile.grid[at] if cell})
    return narrower or (set_apart and max(above) <= 2 and profile.familiar(0) < 2)


def _first_data_row(rows: list[Row], after_gap: set[int], width: int) -> int:
    """Without a header, lone cells are a title only as comments, or if an empty row sets them apart."""
    for at in range(1, min(len(rows), 6) if width > 1 else 0):
        above = rows[at - 1][1]
        if _filled(above) > 1 or (len(above) > 1 and any(map(is_sentence, above))):
            break
        commented = all(len(cells) == 1 and cells[0].startswith(("#", "```")) for _, cells in rows[:at])
        if rows[at][0] in after_gap or (commented and _filled(rows[at][1]) > 1):
            return at
    return 0


class _Profile:
    """What each column holds, against which a would-be header stands out or does not."""

    def __init__(self, grid: list[list[str]], later: list[list[str]], width: int, wanted: frozenset[str]) -> None:
        self.grid, self.width, self.wanted = grid, width, wanted
        self.figures: set[int] = set()
        self.prose: set[int] = set()
        for at in range(max(map(len, grid))):
            cells = [row[at] for row in later[:40] if at < len(row) and row[at]]
            if 2 * sum(map(_is_value, cells)) > len(cells):
                self.figures.add(at)
            elif 4 * sum(map(_is_prose, cells)) > len(cells):
                self.prose.add(at)
        # A header that comes again, where files were joined, is not a value that recurs.
        self.pieces = Counter(
            (at, piece) for row in set(map(tuple, grid)) for at, cell in enumerate(row) for piece in _pieces(cell)
        )

    def familiar(self, row: int) -> int:
        keys = [(name_key(cell), at) for at, cell in enumerate(self.grid[row]) if cell]
        return sum(
            key in self.wanted or (key.rstrip("0123456789") in HEADER_NAMES and not self._recurs(row, at))
            for key, at in keys
        )

    def score(self, row: int) -> int:
        """Negative for a row that looks like data."""
        cells = {at: cell for at, cell in enumerate(self.grid[row]) if cell}
        over_figures = [_is_value(cell) for at, cell in cells.items() if at in self.figures]
        over_prose = [is_sentence(cell) for at, cell in cells.items() if at in self.prose]
        familiar = self.familiar(row)
        score = 2 * min(familiar, 3)
        if over_figures:
            score += -2 if 2 * sum(over_figures) > len(over_figures) else 2
        elif any(map(is_figure, cells.values())):
            score -= 2
        if over_prose:
            score += -2 if any(over_prose) else 1
        if any(self._recurs(row, at) for at in cells if at not in self.figures):
            score -= 2
        if len(cells) < max(0.6 * self.width, min(self.width, 2)):
            score -= 2 if familiar else 4
        # Nothing but its name tells the header of a lone column from a short text.
        return -1 if self.width == 1 and len(cells) == 1 and not familiar else score

    def is_bare_text(self, row: int) -> bool:
        """Whether the row could be a text with no labels rather than a title."""
        cells = self.grid[row]
        return len(cells) > 1 and any(is_sentence(cell) for at, cell in enumerate(cells) if at in self.prose)

    def _recurs(self, row: int, at: int) -> bool:
        pieces = _pieces(self.grid[row][at]) if at not in self.prose else ()
        return 2 * sum(self.pieces[at, piece] > 1 for piece in pieces) >= len(pieces) > 0


def _is_value(cell: str) -> bool:
    return is_figure(cell) or cell.lower() in _MARKS


def _is_prose(cell: str) -> bool:
    return is_sentence(cell) and not cell.startswith(("[", "{"))


def _pieces(cell: str) -> set[str]:
    return set(re.split(r"""[\s,;|、，\[\]<>'"]""", cell)) - {""}
