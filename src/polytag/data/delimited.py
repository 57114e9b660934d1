"""CSV and its relatives: which separator, which quoting, or no table at all."""

import csv
import re
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

from polytag.data.header import SAMPLE_ROWS, Row, Start, find_start
from polytag.data.table import Origin
from polytag.data.vocabulary import CORRECTED, HEADER_NAMES, PREDICTED, name_key
from polytag.errors import DataError

MAX_CELL = 2**26
_SEPARATORS = "\t;,|"  # of two that fit equally well, the one rarer in prose wins
_NO_SEPARATOR = "\udfff"  # no decoded text holds half a surrogate pair


@dataclass(frozen=True)
class Dialect:
    separator: str
    spaced: bool  # a space follows each separator
    start: Start

    @property
    def fit(self) -> float:
        """The share of the sample's rows that have the table's width."""
        lengths = {self.start.width}
        if self.start.header and self.start.usual_length == self.start.width + 1:
            lengths.add(self.start.usual_length)  # a separator ends each row
        body = self.start.body
        return sum(len(cells) in lengths for cells in body) / len(body) if body else 1.0


def sniff(head: list[str], wanted: frozenset[str], origin: Origin) -> Dialect:
    """The reading of the first lines that gives the most convincing table; failing that, one column."""
    declared = re.fullmatch(r'"?sep=(.)"?[,;\t]*', head[0].rstrip("\r\n"), re.IGNORECASE)
    if declared:
        head = ["\n", *head[1:]]
    sample = "".join(head)
    separators = declared[1] if declared else [each for each in _SEPARATORS if each in sample]
    single = _tried(head, _NO_SEPARATOR, False, wanted, origin)
    tables = [_best_spacing(head, separator, wanted, origin) for separator in separators]
    tables = [table for table in tables if _is_table(table)]
    best = max(tables, key=_conviction, default=single)
    names_one_column = single.start.header and name_key(single.start.header[0]) in HEADER_NAMES | wanted
    heads_table = best.start.familiar and (best.start.familiar > 1 or best.fit > 0.9)
    return single if names_one_column and not heads_table else best


def _is_table(dialect: Dialect) -> bool:
    start = dialect.start
    return start.width > 1 and (start.familiar > 0 or dialect.fit >= (0.6 if start.header else 0.8))


def _conviction(dialect: Dialect) -> float:
    start = dialect.start
    return min(start.familiar, 2) + dialect.fit + 0.25 * (start.header is not None) - 0.01 * start.number


def _best_spacing(head: list[str], separator: str, wanted: frozenset[str], origin: Origin) -> Dialect:
    tight = _tried(head, separator, False, wanted, origin)
    if not any(f"{separator} " in line for line in head):
        return tight
    first = tight.start.header or next(iter(tight.start.body), [])
    padded = len(first) > 1 and all(cell.startswith(" ") for cell in first[1:] if cell)
    if not padded and not any(f'{separator} "' in line for line in head):
        return tight
    spaced = _tried(head, separator, True, wanted, origin)
    return spaced if padded or _conviction(spaced) > _conviction(tight) else tight


def _tried(head: list[str], separator: str, spaced: bool, wanted: frozenset[str], origin: Origin) -> Dialect:
    sample = list(islice(split_rows(head, separator, spaced, origin), SAMPLE_ROWS))
    return Dialect(separator, spaced, find_start(sample, wanted))


def split_rows(
    lines: Iterable[str], separator: str, spaced: bool, origin: Origin, start: Start | None = None
) -> Iterator[Row]:
    """Rows by the rules of CSV, except that a quote which breaks those rules is part of the text.

    Without `start` this is a trial on a sample, and nothing is refused.
    """
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL))
    lines = iter(lines)
    again: deque[str] = deque()
    taken: list[str] = []  # the lines of the row being read
    number = 1
    is_our_output = start is not None and not {PREDICTED, CORRECTED}.isdisjoint(start.header or ())
    may_lack_quoting = separator == "\t" and not is_our_output

    def feed() -> Iterator[str]:
        while line := again.popleft() if again else next(lines, ""):
            taken.append(line)
            yield line

    while True:
        try:
            for cells in csv.reader(feed(), delimiter=separator, skipinitialspace=spaced, strict=True):
                if len(taken) > 1 and may_lack_quoting and _each_a_row(taken, len(cells)):
                    break
                yield number, cells
                number += len(taken)
                taken.clear()
            else:
                return
        except csv.Error as error:
            if "field limit" in str(error):
                raise DataError(
                    f"{origin.place(number)} starts a cell of more than {MAX_CELL:,} characters. "
                    "Close its double quote, or shorten it."
                ) from error
            if start is None and "end of data" in str(error) and not _each_a_row(taken, 0):
                return  # the sample stops inside a cell
        cells = _loose_cells(taken[0], separator, spaced, start.width + 1 if start else 200)
        if start and number > start.number and len(cells) != start.width:
            raise DataError(
                f"{origin.place(number)} has a double quote that is not closed where its cell ends. "
                'Close it, and write any quote inside a quoted cell twice ("").'
            )
        yield number, cells
        number += 1
        again.extendleft(reversed(taken[1:]))
        taken.clear()


def _each_a_row(lines: list[str], width: int) -> bool:
    """Whether two stray quotes in a file with no quoting have swallowed the rows between them."""
    tabs = {line.count("\t") for line in lines if line.strip()}
    return len(tabs) == 1 and max(tabs) >= max(1, width - 1)


def _loose_cells(line: str, separator: str, spaced: bool, limit: int) -> list[str]:
    line = line.rstrip("\r\n")
    if separator == "\t":
        return line.split("\t")
    mark = re.escape(separator)
    # In `"She said "no", twice"` the space shows that the sentence goes on.
    end = mark if spaced else f'{mark}(?! [^"])'
    cell = re.compile(rf' *"(.*?)" *(?={end}|$)|([^{mark}]*)')
    cells: list[str] = []
    at = 0
    while at <= len(line) and len(cells) < limit and (found := cell.match(line, at)):
        cells.append(found[2] if found[1] is None else found[1].replace('""', '"'))
        at = found.end() + 1
    return cells
