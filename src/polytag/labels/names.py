"""What makes two spellings the same label."""

import unicodedata
from collections.abc import Mapping
from typing import Literal

Form = Literal["names", "integers", "matrix"]  # how a Python program gives and gets labels


def clean(name: str) -> str:
    """A label as it is stored: trimmed and NFC-normalised, otherwise opaque."""
    return unicodedata.normalize("NFC", name).strip()


def key(name: str) -> str:
    """Equal for spellings that differ only in case, padding or how accents are composed."""
    return unicodedata.normalize("NFC", clean(name).casefold())


def commonest_spellings(counts: Mapping[str, int]) -> dict[str, str]:
    """Map each key to its commonest cleaned spelling. Ties go to lower case, whatever the row order."""
    totals: dict[str, int] = {}
    for name, count in counts.items():
        totals[clean(name)] = totals.get(clean(name), 0) + count
    return {key(name): name for name in sorted(totals, key=lambda name: (totals[name], name))}
