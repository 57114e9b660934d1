"""What is wrong with a dataset, or worth a look before training on it."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from polytag.data.arrays import distinct, is_blank
from polytag.data.dataset import Dataset
from polytag.data.long_format import first_lines
from polytag.data.phrases import counted, listed
from polytag.labels.matrix import LabelMatrix
from polytag.labels.names import key

RARE = 5
PREVIEW_ROWS = 5
_EXAMPLES = 20
_JOINERS = (r"\s*[,;|/+&、，；]\s*| and ", r"\s+")
_PLACEHOLDERS = {"-", "--", "?", "n/a", "#n/a", "na", "nan", "none", "null", "\\n", "tbd"}
_TYPO_LENGTHS = range(4, 41)


@dataclass(frozen=True)
class Problem:
    kind: str
    message: str
    count: int
    labels: tuple[str, ...] = ()  # the first few concerned
    rows: tuple[int, ...] = ()  # likewise; 1-based, among the rows that were read


@dataclass(frozen=True)
class Report:
    rows: int
    labels: dict[str, int]  # commonest first
    labels_per_text: dict[int, int]  # how many rows have each number of labels
    mean_labels_per_text: float
    preview: list[dict[str, Any]]
    problems: list[Problem]
    text_columns: tuple[str, ...]
    label_columns: tuple[str, ...]
    ignored_columns: tuple[str, ...]
    layout: str
    notes: tuple[str, ...]
    rows_without_labels: int
    unlabelled_rows: int
    unknown_marks: int

    def to_json(self) -> dict[str, Any]:
        report = asdict(self, dict_factory=lambda pairs: {name: _plain(value) for name, value in pairs})
        return report | {"labels_per_text": {str(size): n for size, n in self.labels_per_text.items()}}


def _plain(value: Any) -> Any:
    return list(value) if isinstance(value, tuple) else value


def check(dataset: Dataset) -> Report:
    targets = dataset.targets
    counts = dict(sorted(zip(targets.names, targets.counts().tolist(), strict=True), key=lambda pair: -pair[1]))
    sizes = targets.sizes()[~targets.unlabelled]
    first = targets.take(np.arange(min(PREVIEW_ROWS, len(dataset)))).to_rows()
    problems = [
        _empty_texts(dataset),
        _conflicting_duplicates(dataset),
        _joined_labels(counts),
        _misspelt_labels(counts),
        _placeholder_labels(counts),
        many_one_offs(targets),
        _rare_labels(counts),
        _constant_labels(counts, len(sizes)),
    ]
    return Report(
        rows=len(dataset),
        labels=counts,
        labels_per_text={size: rows for size, rows in enumerate(np.bincount(sizes).tolist()) if rows},
        mean_labels_per_text=float(sizes.mean()) if len(sizes) else 0.0,
        preview=[{"text": dataset.text_array[at].as_py(), "labels": list(row)} for at, row in enumerate(first)],
        problems=[problem for problem in problems if problem],
        text_columns=dataset.text_columns,
        label_columns=dataset.label_columns,
        ignored_columns=dataset.ignored_columns,
        layout=dataset.layout,
        notes=dataset.notes,
        rows_without_labels=dataset.rows_without_labels(),
        unlabelled_rows=int(targets.unlabelled.sum()),
        unknown_marks=int(targets.unknown.nnz),
    )


def many_one_offs(targets: LabelMatrix) -> Problem | None:
    """Advice to use --min-count, where it would help. Cheap enough to ask before every training run."""
    once = np.flatnonzero(targets.counts() == 1)
    if len(once) < max(5, len(targets.names) / 10):
        return None
    message = (
        f"{len(once):,} of the {len(targets.names):,} labels occur only once, which is too little to learn "
        f"from. Drop them with --min-count 2, or all rare ones with --min-count {RARE}."
    )
    return Problem("one_off_labels", message, len(once), tuple(targets.names[at] for at in once[:_EXAMPLES]))


def _about_labels(kind: str, message: str, names: list[str]) -> Problem | None:
    return Problem(kind, message, len(names), labels=tuple(names[:_EXAMPLES])) if names else None


def _about_rows(kind: str, message: str, rows: NDArray[np.int64]) -> Problem | None:
    return Problem(kind, message, len(rows), rows=tuple((rows[:_EXAMPLES] + 1).tolist())) if len(rows) else None


def _empty_texts(dataset: Dataset) -> Problem | None:
    rows = np.flatnonzero(is_blank(dataset.text_array))
    message = (
        f"The text is empty in {counted(len(rows), 'row')} ({listed((rows + 1).tolist(), 5)}). "
        "Fill in or delete them, or check that --text names the right column."
    )
    return _about_rows("empty_texts", message, rows)


def _conflicting_duplicates(dataset: Dataset) -> Problem | None:
    targets = dataset.targets
    rows = np.flatnonzero(~is_blank(dataset.text_array) & ~targets.unlabelled)
    groups = distinct(pc.utf8_trim_whitespace(dataset.text_array))[1][rows]
    groups = np.unique(groups, return_inverse=True)[1]
    earlier = rows[first_lines(groups)][groups]
    again, earlier = rows[rows != earlier], earlier[rows != earlier]
    if not len(again):
        return None
    differs = targets.present[again] != targets.present[earlier]
    conflicts = np.flatnonzero((differs > targets.unknown[again] + targets.unknown[earlier]).sum(axis=1))
    pairs = [f"{earlier[at] + 1} and {again[at] + 1}" for at in conflicts[:3]]
    message = (
        f"An earlier text comes again with other labels in {counted(len(conflicts), 'row')} "
        f"(such as rows {'; '.join(pairs)}). Keep one row for each text, with all its labels."
    )
    return _about_rows("conflicting_duplicates", message, again[conflicts])


def _rare_labels(counts: dict[str, int]) -> Problem | None:
    names = [name for name, count in counts.items() if count < RARE]
    message = (
        f"Fewer than {RARE} examples for {counted(len(names), 'label')}: {listed(names)}. "
        "Label more texts, or drop rare labels with --min-count."
    )
    return _about_labels("rare_labels", message, names)


def _constant_labels(counts: dict[str, int], rows: int) -> Problem | None:
    names = [name for name, count in counts.items() if count == rows > 1]
    message = f"Every row has {listed(names)}, so every text will get it. Add texts without it, or remove it."
    return _about_labels("constant_labels", message, names)


def _placeholder_labels(counts: dict[str, int]) -> Problem | None:
    names = [name for name in counts if key(name) in _PLACEHOLDERS]
    message = f"Read as labels: {listed(map(repr, names))}. If that means no label, leave the cell empty."
    return _about_labels("placeholder_labels", message, names)


def _joined_labels(counts: dict[str, int]) -> Problem | None:
    keys = set(map(key, counts))

    def is_joined(name: str) -> bool:
        splits = (re.split(joiner, key(name)) for joiner in _JOINERS)
        return any(len(parts) > 1 and keys.issuperset(parts) for parts in splits)

    names = [name for name in counts if is_joined(name)]
    message = (
        f"These look like several labels joined together: {listed(map(repr, names), 5)}. "
        "Correct the cells, or name the separator with --label-sep."
    )
    return _about_labels("joined_labels", message, names)


def _misspelt_labels(counts: dict[str, int]) -> Problem | None:
    pairs = dict(_near_spellings(counts))
    examples = listed((f"{name!r} (for {common!r}?)" for name, common in pairs.items()), 5)
    message = f"These look like other spellings of a commoner label: {examples}. Correct them if they are."
    return _about_labels("misspelt_labels", message, list(pairs))


def _near_spellings(counts: dict[str, int]) -> Iterator[tuple[str, str]]:
    """Labels paired with a commoner one that is the same but for punctuation, a plural or one slip.

    Two words a slip apart have a form in common once each loses at most one letter. An index of those
    forms finds the pairs without comparing every label with every other. `counts` is commonest first.
    """
    by_stem: dict[str, str] = {}
    by_form: dict[tuple[str, tuple[str, ...]], str] = {}
    for name, count in counts.items():
        bare = re.sub(r"(?<=\D)[\s_-]+|[\s_-]+(?=\D)|\.$", "", unicodedata.normalize("NFKC", key(name)))
        twin = by_stem.setdefault(bare.removesuffix("s") if len(bare) > 3 else bare, name)
        # Labels that differ in a digit, such as versions, are different on purpose.
        digits = tuple(re.findall(r"\d+", bare))
        shorter = [bare[:at] + bare[at + 1 :] for at in range(len(bare))] if len(bare) in _TYPO_LENGTHS else []
        near = [by_form.setdefault((form, digits), name) for form in (bare, *shorter)]
        commoner = [other for other in near if counts[other] >= 3 * count > 0 and _one_slip(bare, other)]
        if twin != name:
            yield name, twin
        elif commoner and count < RARE:
            yield name, max(commoner, key=counts.__getitem__)


def _one_slip(bare: str, label: str) -> bool:
    """A letter added, lost or changed, or two swapped. Short words are often that close by chance."""
    other = re.sub(r"[\s_-]+", "", key(label))
    if len(bare) != len(other):
        return max(len(bare), len(other)) >= 5 or bare[:1] == other[:1]
    wrong = [at for at, (ours, theirs) in enumerate(zip(bare, other, strict=True)) if ours != theirs]
    swapped = len(wrong) == 2 and wrong[1] == wrong[0] + 1 and sorted(bare) == sorted(other)
    return swapped or (len(wrong) == 1 and len(bare) >= 5)
