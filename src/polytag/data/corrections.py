"""The `corrected_labels` column, which `audit` and `suggest` write, a person edits, and training reads first."""

import re
from collections import Counter

from polytag.labels.matrix import PartialLabels
from polytag.labels.names import key

_UNKNOWN = " (unknown)"
_EVERY = "*"
_TYPED_SEPARATOR = re.compile("[,;、，；]")


def written(labels: list[str]) -> list[str]:
    if not isinstance(labels, PartialLabels):
        return labels
    return [*labels, *(name + _UNKNOWN for name in ((_EVERY,) if labels.unknown is None else labels.unknown))]


def understood(sets: list[list[str]], counts: list[int]) -> list[list[str]]:
    """From cells split at `|`. A person may have typed a comma between labels that other rows have."""
    seen: Counter[str] = Counter()
    for names, count in zip(sets, counts, strict=True):
        seen.update(dict.fromkeys(map(key, names), count))

    def parts(name: str) -> list[str]:
        found = [part for part in _TYPED_SEPARATOR.split(name) if part.strip()]
        return found if all(seen[key(part)] >= seen[key(name)] for part in found) else [name]

    def row(names: list[str]) -> list[str]:
        names = [name.strip() for name in names]
        unknown = [name.removesuffix(_UNKNOWN) for name in names if name.endswith(_UNKNOWN)]
        present = [part for name in names if not name.endswith(_UNKNOWN) for part in parts(name)]
        return PartialLabels(present, None if _EVERY in unknown else unknown) if unknown else present

    return list(map(row, sets))
