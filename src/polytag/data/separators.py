"""What stands between the labels in a cell, judged from the whole column."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping

from polytag.labels.names import key

# Of two that occur together, the earlier separates and the later is part of a name.
PUNCTUATION = ("|", "\n", "\t", ";#", ";", "；", "؛", "、", "，", "،", ",")
_ALSO_IN_NAMES = ("/", "／", "・", "+", "&")
_WIDE_COMMAS = "、，"
_LINKING_WORD = re.compile(r"(?<!\S)(and|or|of|for|to|the|in|on|not|with|by|&|-|>|/|und|et|de|y)(?!\S)|:\s")
_PHRASE = re.compile(r" (&|and|or) |^[A-Z][a-z][^,]*, [a-z]")
_TAG_SHAPED = re.compile(r"\w[-_.:]\w|^#\w|^\d+$")


class UnclearSpacesError(Exception):
    """The spaces in a column may or may not separate labels. The argument is an example."""


def split(cell: str, separators: Iterable[str]) -> list[str]:
    pieces = [cell]
    for separator in separators:
        pieces = [part for piece in pieces for part in piece.split(None if separator == " " else separator)]
    return [name for piece in pieces if (name := piece.strip())]


def detect_separators(cells: Mapping[str, int]) -> list[str]:
    """`cells` maps each distinct cell to its number of rows."""
    found: list[str] = []
    pieces = cells
    for separator in (*PUNCTUATION, *_ALSO_IN_NAMES, " "):
        holding = [piece for piece in pieces if separator in piece]
        if not holding or (found and _is_inside_names(separator, found, cells)):
            continue
        if separator == ";#":  # SharePoint's, unless these are hashtags
            separates = not all(piece.startswith("#") for piece in holding)
        elif separator == " ":
            separates = _spaces_separate(holding, pieces, sure=bool(found))
        elif separator in _ALSO_IN_NAMES:
            separates = len(holding) > 1 and _standing_alone(separator, holding, pieces) >= 0.8
        elif found:
            separates = _recurring(separator, holding, pieces) >= 0.7
        else:
            separates = separator != "," or not _are_names_with_commas(holding, pieces)
        if separates:
            found.append(separator)
            pieces = _split_counts(pieces, separator)
    return found


def known_separators(cells: Mapping[str, int], known: frozenset[str]) -> list[str] | None:
    """The separators that turn the cells into labels seen in training. None where that settles nothing."""
    found: list[str] = []
    strange = [cell for cell in cells if key(cell) not in known]
    for separator in (*PUNCTUATION, *_ALSO_IN_NAMES, " "):
        parts = [part for piece in strange if separator in piece for part in split(piece, [separator])]
        if not parts:
            continue
        hits = sum(key(part) in known for part in parts)
        in_names = any(separator in name for name in known)
        if separator == ";#":
            separates = not any(name.startswith("#") for name in known)
        elif separator in PUNCTUATION and not in_names:
            separates = hits > 0 or not found
        elif found:
            separates = hits == len(parts)
        else:
            separates = 2 * hits >= len(parts) + in_names
        if separates:
            found.append(separator)
            strange = [part for piece in strange for part in split(piece, [separator]) if key(part) not in known]
    settled = found or len(strange) < len(cells) or any(" " in name for name in known)
    return found if settled else None


def _split_counts(pieces: Mapping[str, int], separator: str) -> Counter[str]:
    counts: Counter[str] = Counter()
    for piece, count in pieces.items():
        for part in split(piece, [separator]):
            counts[part] += count
    return counts


def _is_inside_names(separator: str, found: list[str], cells: Mapping[str, int]) -> bool:
    """People mix separators from row to row, but rarely within a cell."""
    if separator in _WIDE_COMMAS:
        return False
    holding = [cell for cell in cells if any(separator in piece for piece in split(cell, found))]
    separated = [cell for cell in cells if any(each in cell for each in found)]
    both = len(set(holding).intersection(separated))
    return both > 0.1 * len(holding) or (len(separated) > 2 and both > 0.5 * len(separated))


def _standing_alone(separator: str, holding: list[str], pieces: Iterable[str]) -> float:
    alone = {piece.casefold() for piece in pieces}
    parts = [part for piece in holding for part in piece.split(separator)]
    return sum(part.strip().casefold() in alone for part in parts) / len(parts)


def _recurring(separator: str, holding: list[str], pieces: Iterable[str]) -> float:
    """The share of the parts that also occur without the same neighbours."""
    contexts = Counter(part for piece in set(map(str.casefold, pieces)) for part in split(piece, [separator]))
    parts = [part for piece in holding for part in split(piece.casefold(), [separator])]
    return sum(contexts[part] > 1 for part in parts) / max(1, len(parts))


def _are_names_with_commas(holding: list[str], pieces: Mapping[str, int]) -> bool:
    """As in "Home, Garden & DIY", whose parts never occur apart."""
    phrases = sum(", " in piece and bool(_PHRASE.search(piece)) for piece in holding)
    repeated = sum(pieces[piece] for piece in holding) > len(holding)
    exceptional = 4 * len(holding) <= len(pieces)
    return (repeated or exceptional) and 2 * phrases >= len(holding) and _recurring(",", holding, pieces) < 0.25


def _spaces_separate(holding: list[str], pieces: Mapping[str, int], sure: bool) -> bool:
    """Tags also stand alone, change places or are spelt like-this. The words of a name do none of that.

    With `sure`, another separator is in use already, so doubt means no.
    """
    phrases = [piece.split() for piece in holding]
    words = [word for phrase in phrases for word in phrase]
    alone = {piece.casefold() for piece in pieces}
    first = {phrase[0] for phrase in phrases}
    moving = {word for phrase in phrases for word in phrase[1:] if word in first}
    tags = {word for word in set(words) if word.casefold() in alone or word in moving or _is_tag_shaped(word)}
    tag_share = sum(word in tags for word in words) / len(words)
    linked = sum(bool(_LINKING_WORD.search(piece)) for piece in holding) / len(holding)
    if linked > 0.1:
        return False
    if sure:
        return tag_share >= 0.9 and sum(pieces[piece] for piece in holding) > sum(pieces.values()) / 5
    if tag_share >= 0.7:
        return True
    # A few names fill many rows, whereas combinations of tags are mostly new.
    rows_each = sum(pieces[piece] for piece in holding) / len(holding)
    if rows_each >= 3:
        return False
    fresh = rows_each < 1.4 and all(piece == piece.lower() for piece in holding)
    shaped = sum(map(_is_tag_shaped, holding)) / len(holding)
    if fresh and len(holding) >= 8 and (tag_share > 0.5 or (shaped >= 0.3 and tag_share > 0.3)):
        return True
    varied = 4 * sum(len(phrase) > 2 for phrase in phrases) >= len(holding) >= (2 if rows_each == 1 else 5)
    if tag_share <= 0.5 and not (fresh and (varied or not alone.isdisjoint(words))):
        return False
    raise UnclearSpacesError(max(holding, key=lambda piece: pieces[piece]))


def _is_tag_shaped(word: str) -> bool:
    return bool(_TAG_SHAPED.search(word))
