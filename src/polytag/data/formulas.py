"""Keeping a spreadsheet from running a CSV cell as a formula, and getting the cell back afterwards."""

import pyarrow as pa
import pyarrow.compute as pc

from polytag.data.arrays import concatenated

# Cells that already begin with apostrophes get one more, so that the step can be undone exactly.
_FORMULA = r"^'*[\t\r]*[=+\-@]"
_NUMBER = r"^'*[+-](\d+[.,]?\d*|\.\d+)([eE][+-]?\d+)?$"


def defused(cells: pa.Array) -> pa.Array:
    risky = _risky(cells)
    return pc.if_else(risky, concatenated("'", cells), cells) if pc.any(risky).as_py() else cells


def restored(cells: pa.Array) -> pa.Array:
    marked = pc.starts_with(cells, "'")
    if not pc.any(marked).as_py():
        return cells
    return pc.if_else(pc.and_(marked, _risky(cells)), pc.utf8_slice_codeunits(cells, 1), cells)


def _risky(cells: pa.Array) -> pa.Array:
    risky = pc.match_substring_regex(cells, _FORMULA)
    return pc.and_not(risky, pc.match_substring_regex(cells, _NUMBER)) if pc.any(risky).as_py() else risky
