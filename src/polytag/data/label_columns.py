"""Which columns hold the labels."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from polytag.data import vocabulary as words
from polytag.data.columns import Column, chosen, named
from polytag.data.marks import looks_marked, mark_share, mark_style
from polytag.data.options import ReadOptions, Trained
from polytag.data.phrases import listed
from polytag.errors import DataError
from polytag.labels.names import key

_SEVERAL = re.compile(r"""[|;；、，,\n]|><|^[\[({]|__label__""")
_ID_LIST = re.compile(r"\d{1,5}([,; |] ?\d{1,5})*")
_NOT_TRUTH = {"predicted", "prediction", "predictions", "pred", "suggested", "num", "n", "count", "has"}
_ORDINALS = {"primary", "secondary", "tertiary", "main", "other", "additional", "extra"}
_ORDINALS |= {"first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth", "ninth", "tenth"}


@dataclass(frozen=True)
class LabelColumns:
    marks: Sequence[Column] = ()  # one column for each label
    names: Sequence[Column] = ()  # labels by name in the cells

    @property
    def all(self) -> list[Column]:
        return [*self.names, *self.marks]


def label_columns(
    columns: Sequence[Column], taken: Sequence[Column], options: ReadOptions, trained: Trained
) -> LabelColumns:
    if corrected := named(columns, words.CORRECTED):
        corrected[0].name = words.CORRECTED
        return LabelColumns(names=corrected[:1])
    if options.labels:
        return _as_given(chosen(columns, options.labels, "--labels"))
    free = [column for column in columns if column not in taken]
    found = _as_trained(free, trained) or _detected(free, columns)
    return LabelColumns(found.marks, [*found.names, *_overflow(found.names, free)])


def _overflow(names: Sequence[Column], free: Sequence[Column]) -> list[Column]:
    """Columns with no header that carry on from the labels, as Excel's Text to Columns leaves them."""
    if not names or not names[-1].table.origin.has_header:
        return []
    by_position = {column.position: column for column in free if not column.name and column not in names}
    seen = {key(cell.strip()) for column in names for cell in column.distinct[0]} if by_position else set()
    more: list[Column] = []
    at = names[-1].position + 1
    while (column := by_position.get(at)) and column.share(lambda cell: key(cell) in seen) >= (0.01 if more else 0.5):
        more.append(column)
        at += 1
    return more


def _as_given(columns: Sequence[Column]) -> LabelColumns:
    marks = [column for column in columns if looks_marked(column) and not _name_rank(column)]
    if len(columns) > 1 and all(looks_marked(column) or not column.sample for column in columns):
        marks = list(columns)
    elif marks:
        # Beside marks, an empty column is a label that no row has, and a column of numbers is a mistake.
        marks = [c for c in columns if c in marks or (not _name_rank(c) and (not c.sample or c.holds_facts))]
    if len(columns) == 1 and (mark_share(columns[0]) < 1 and columns[0].holds_facts):
        marks = []  # class ids, most of them 0 or 1
    return LabelColumns(marks, [column for column in columns if column not in marks])


def _as_trained(free: Sequence[Column], trained: Trained) -> LabelColumns | None:
    labels = set(map(key, trained.label_names))
    used = [name for name in trained.label_columns if not words.NUMBERED_COLUMN.fullmatch(name)]
    by_key: dict[str, list[Column]] = {}
    for column in free:
        by_key.setdefault(words.name_key(column.name), []).append(column)
    found = list(dict.fromkeys(c for name in used for c in by_key.get(words.name_key(name), ())))
    if not found:
        return None
    # A header spelt "gluten free" still means the label that training knew as "gluten-free". But "c#" is not "c++".
    spellings = {words.name_key(name): name for name in used if key(name) in labels}
    for column in found:
        spelling = spellings.get(column.key, column.own_name)
        same_signs = all(spelling.count(sign) == column.own_name.count(sign) for sign in "+#")
        if same_signs and key(column.own_name) not in labels:
            column.own_name = spelling
    marks = [c for c in found if key(c.own_name) in labels and (mark_share(c) > 0 or not c.sample)]
    rest = [column for column in found if column not in marks]
    given = _as_given(rest) if rest else LabelColumns()
    stems = {_stem(column) for column in given.names}
    names = [column for column in free if column in given.names or _stem(column) in stems]
    marks += given.marks
    if marks and not names:
        marks = list(dict.fromkeys(marks + _mark_columns(free)))
    return LabelColumns(marks, names)


def _detected(free: Sequence[Column], columns: Sequence[Column]) -> LabelColumns:
    marks = _mark_columns(free)
    groups = _named_groups([column for column in free if len(marks) < 2 or column not in marks])
    if groups:
        if len(groups) > 1:
            raise _undecided(columns, [listed(group) for group in groups])
        group = groups[0]
        lists_tags = len(group) > 1 or _holds_several(group[0]) or group[0].key in ("tags", "labels")
        if len(marks) > 1 and not lists_tags and not all(map(_is_flag, marks)):
            raise _undecided(columns, [listed(group), f"the marks in {listed(marks)}"])
        return LabelColumns(names=group)
    ticked_by_name = [column for column in free if set(map(key, column.sample)) == {key(column.name)}]
    if len(ticked_by_name) > 1:
        return LabelColumns(names=ticked_by_name)
    others = [column for column in free if _could_name_labels(column)]
    several = [column for column in others if _holds_several(column)]
    if len(marks) > 1:
        if not several:
            return LabelColumns(marks)
        if not all(map(_is_flag, marks)):
            raise _undecided(columns, [listed(several), f"the marks in {listed(marks)}"])
    lone = [column for column in marks if not _is_flag(column)]
    candidates = several or others + lone
    if len({_stem(column) for column in candidates}) > 1:
        raise _undecided(columns, list(map(str, candidates)))
    if candidates:
        return LabelColumns(marks=lone) if candidates == lone else LabelColumns(names=candidates)
    by_name = [column for column in free if _name_rank(column) == 3]
    if fallback := named(free, words.PREDICTED) or by_name[:1]:
        return LabelColumns(names=fallback)
    raise DataError(
        f"No column of {columns[0].table.origin.name} looks like labels. Its columns are "
        f"{listed(columns, 30)}. Name one with --labels, or give a second file with --labels-file."
    )


def _undecided(columns: Sequence[Column], choices: list[str]) -> DataError:
    return DataError(
        f"The labels of {columns[0].table.origin.name} could be {' or '.join(choices[:8])}. Choose with "
        "--labels, which takes a name, a number or a range such as 3-8, and can be repeated."
    )


def _stem(column: Column) -> str:
    """The same for `tag1`, `Tag 2`, `tags/3` and `secondary tag`."""
    if not column.table.origin.has_header:
        return column.name
    parts = [part.rstrip("0123456789") for part in words.name_words(column.own_name)]
    return "".join(part for part in parts if part not in _ORDINALS).removesuffix("s") or column.name


def _name_rank(column: Column) -> int:
    """3 for a name such as "tags", 2 for "category", 1 for "ticket tags", otherwise 0."""
    parts = [part for word in words.name_words(column.own_name) if (part := word.rstrip("0123456789"))]
    if not parts or _NOT_TRUTH.intersection(parts):
        return 0
    bare = "".join(part for part in parts if part not in _ORDINALS)
    if bare in words.TAG_NAMES:
        return 3
    if parts[-1] in words.TAG_NAMES or (parts[0] in words.TAG_NAMES and parts[-1] in ("names", "name", "list")):
        return 2 if bare in words.CLASS_NAMES else 1
    return 2 if bare in words.CLASS_NAMES else int(parts[-1] in words.CLASS_NAMES or bare == "labelids")


def _named_groups(free: Sequence[Column]) -> list[list[Column]]:
    """The best-named columns, numbered ones together. More than one group means a tie."""
    groups: dict[str, list[Column]] = {}
    for column in free:
        if _name_rank(column):
            groups.setdefault(_stem(column), []).append(column)
    merits = {
        stem: (len(group) > 1 or _holds_several(group[0]) or group[0].key == "tags", _name_rank(group[0]))
        for stem, group in groups.items()
        if any(column.share(lambda cell: cell != "[]") for column in group)
    }
    # A column called "labels" is not beaten by a list of keywords or the like, but neither does it win.
    top = [stem for stem, merit in merits.items() if merit == max(merits.values()) or merit[1] == 3]
    if len(top) > 1 and any(merits[stem] == (True, 3) for stem in top):
        top = [stem for stem in top if merits[stem] == (True, 3)]
    return [groups[stem] for stem in top]


def _holds_several(column: Column) -> bool:
    if column.share(_SEVERAL.search) >= 0.03:
        return True
    alone = set(column.sample)
    return column.share(lambda cell: " " in cell and all(word in alone for word in cell.split())) >= 0.1


def _could_name_labels(column: Column) -> bool:
    """For a column whose name says nothing: short values that come again."""
    has_header = column.table.origin.has_header
    if not column.sample or looks_marked(column) or column.is_nested:
        return False
    if has_header and (words.is_record_name(column.name) or _NOT_TRUTH & set(words.name_words(column.name))):
        return False
    if column.holds_facts:
        ids = column.share(_ID_LIST.fullmatch) == 1 and column.variety < 0.6
        return ids and not has_header
    if column.share(lambda cell: cell.startswith(("{", "[{")) and ":" in cell) > 0.5:
        return False
    if column.share(lambda cell: cell == "[]") == 1 or len(set(column.sample)) == 1 < len(column.filled):
        return False
    if column.share(words.is_sentence) > 0.5 and column.share(lambda cell: cell[-1:] in ".?!。") > 0.5:
        return False
    tokens = [token for cell in column.sample for token in cell.split()]
    spaced = column.share(words.is_sentence) < 0.5 and len(set(tokens)) < 0.5 * len(tokens)
    return spaced or column.variety < (0.75 if len(column.sample) >= 10 else 1)


def _is_flag(column: Column) -> bool:
    return _is_workflow_flag(column) or words.name_words(column.own_name)[:1] in (["is"], ["has"], ["was"])


def _is_workflow_flag(column: Column) -> bool:
    """True for "reviewed" and "is_public", but not for "public health"."""
    parts = [part for part in words.name_words(column.own_name) if part not in ("is", "has", "was", "flag")]
    return len(parts) == 1 and parts[0] in words.FLAG_WORDS


def _mark_columns(free: Sequence[Column]) -> list[Column]:
    """The columns of marks, less those that stand out from the rest as facts about the row."""
    marked = [column for column in free if not column.is_nested and looks_marked(column)]
    marked = [column for column in marked if column.name and not _is_bookkeeping(column)]
    if len(marked) < 2:
        return marked
    # Among labels, "language" or "reply" is one more. At the edge of them, with other values, it is not.
    marked = [column for column in marked if not words.is_record_name(column.name) or mark_share(column) == 1]
    plain = [column for column in marked if not _is_flag(column)]
    if len(plain) < 2:
        plain = [column for column in marked if not _is_workflow_flag(column)]
    if not plain:
        return []
    style = Counter(map(mark_style, plain)).most_common(1)[0][0]
    alike = [column.position for column in plain if mark_style(column) == style]
    inside = range(min(alike), max(alike) + 1)
    return [
        column
        for column in free
        if column.position in inside
        and not column.is_nested
        and not _is_workflow_flag(column)
        and (column in marked or (mark_share(column) > 0 and not words.is_record_name(column.name)))
    ]


def _is_bookkeeping(column: Column) -> bool:
    """True for "status" and "label count", but "order status" may well be a label."""
    parts = words.name_words(column.name) or [""]
    return (
        column.key in ("status", "priority", "fold", "split")
        or parts[-1] in ("id", "index", "count", "total")
        or parts[0] in ("unnamed", "score", "predicted", "num")
    )
