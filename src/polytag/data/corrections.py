"""The `corrected_labels` column, which `audit` and `suggest` write, a person edits, and training reads first.

Any usual separator parts two labels, so a name that holds one is written in double quotes.
"""

import re

from polytag.data.lists import quoted_list
from polytag.labels.matrix import PartialLabels

_SEPARATORS = "|,;、，；\n"
_MARK = r"\(\s*unknown\s*\)"
_QUOTED = r'"(?:[^"]|"")*+"'
_ITEM = re.compile(rf"\s*+({_QUOTED}[^{_SEPARATORS}]*|[^{_SEPARATORS}]+)")
_UNKNOWN = re.compile(rf"{_MARK}$", re.IGNORECASE)
_NEEDS_QUOTES = re.compile(rf'[{_SEPARATORS}]|^["\[{{(]|^\?$|{_MARK}$', re.IGNORECASE)
_NOT_LABELLED = "?"


def written(labels: list[str]) -> list[str]:
    unknown = labels.unknown if isinstance(labels, PartialLabels) else ()
    if unknown is None:
        return [_NOT_LABELLED]
    return [*map(_quoted, labels), *(f"{_quoted(name)} (unknown)" for name in unknown)]


def understood(cell: str) -> list[str]:
    parts = [cell] if (listed := quoted_list(cell)) is None else listed
    items = [item.strip() for part in parts for item in _ITEM.findall(part) if item.strip()]
    unknown = [_unquoted(_UNKNOWN.sub("", item).strip()) for item in items if _UNKNOWN.search(item)]
    present = [_unquoted(item) for item in items if item != _NOT_LABELLED and not _UNKNOWN.search(item)]
    if items == [_NOT_LABELLED]:
        return PartialLabels()
    return PartialLabels(present, unknown) if unknown else present


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"' if _NEEDS_QUOTES.search(name) else name


def _unquoted(item: str) -> str:
    return item[1:-1].replace('""', '"') if re.fullmatch(_QUOTED, item) else item
