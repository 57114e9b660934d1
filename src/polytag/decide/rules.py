"""The user's rules: reading them from TOML, and cleaning tags by them."""

import os
import tomllib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from polytag.errors import SettingError
from polytag.labels.names import clean, key
from polytag.settings import unknown_name

if TYPE_CHECKING:
    from polytag.labels.matrix import LabelMatrix

_MAX_FILE_BYTES = 20_000_000
_TARGETS = ("precision", "recall", "threshold")

Lists = tuple[tuple[str, ...], ...]


@dataclass(frozen=True)
class LabelTarget:
    """One label's own precision, recall or threshold."""

    label: str
    measure: str
    level: float


@dataclass(frozen=True)
class Rules:
    implies: Lists = ()  # (label, the label it brings with it)
    excludes: Lists = ()  # at most one of each
    one_of: Lists = ()  # exactly one of each
    min_labels: int | None = None  # None leaves it to validation
    max_labels: int | None = None
    rename: dict[str, str] = field(default_factory=dict)
    ignore: tuple[str, ...] = ()
    labels: tuple[LabelTarget, ...] = ()

    @classmethod
    def load(cls, source: "RuleSource") -> "Rules":
        """From a TOML file, or a dict of the same shape."""
        if source is None or isinstance(source, Rules):
            return source or cls()
        if isinstance(source, Mapping):
            return cls._parsed(source)
        try:
            if Path(source).stat().st_size > _MAX_FILE_BYTES:
                raise SettingError(f"it is larger than {_MAX_FILE_BYTES // 10**6} MB")
            return cls._parsed(tomllib.loads(Path(source).read_text("utf-8-sig")))
        except (OSError, ValueError, RecursionError) as error:
            cause = error.strerror if isinstance(error, OSError) else error
            kind = "" if isinstance(error, SettingError | OSError) else " (it must be TOML, in UTF-8)"
            raise SettingError(f"Cannot use the rules in {source}{kind}: {cause}") from error

    @classmethod
    def _parsed(cls, given: Mapping[str, Any]) -> Self:
        valid = [rule.name for rule in fields(cls)]
        for name in given:
            if name not in valid:
                raise unknown_name("rule", str(name), valid)
        rename = given.get("rename", {})
        if not isinstance(rename, Mapping) or not _are_names([*rename, *rename.values()]):
            raise SettingError('Write rename as a table of names, such as rename = {bugs = "bug"}.')
        if not _are_names(given.get("ignore", [])):
            raise SettingError('Write ignore as a list of names or patterns, such as ignore = ["auto_*"].')
        rules = cls(
            implies=_lists(given, "implies"),
            excludes=_lists(given, "excludes"),
            one_of=_lists(given, "one_of"),
            min_labels=_count(given, "min_labels", 0),
            max_labels=_count(given, "max_labels", 1),
            rename=_final_names(rename),
            ignore=tuple(given.get("ignore", ())),
            labels=_label_targets(given.get("labels", {})),
        )
        if rules.max_labels is not None and (rules.min_labels or 0) > rules.max_labels:
            raise SettingError("min_labels is greater than max_labels. Lower the one or raise the other.")
        return rules

    def to_json(self) -> dict[str, Any]:
        """The shape of the TOML file, without the rules that are not set."""
        given = {rule.name: getattr(self, rule.name) for rule in fields(self)}
        given["labels"] = {target.label: {target.measure: target.level} for target in self.labels}
        return {name: value for name, value in given.items() if value not in (None, (), {})}

    def cleaned(self, targets: "LabelMatrix") -> "LabelMatrix":
        """Tags after `rename` and `ignore`."""
        if not self.rename and not self.ignore:
            return targets
        renamed = {key(old): new for old, new in self.rename.items()}
        spelt = {key(new): new for new in self.rename.values()}
        names = [renamed.get(key(name)) or spelt.get(key(name), name) for name in targets.names]
        kept = (
            "" if any(_matches(pattern, [old, new]) for pattern in self.ignore) else new
            for old, new in zip(targets.names, names, strict=True)
        )
        return replace(targets, names=tuple(kept)).tidied()

    def check_cleaning(self, names: Sequence[str]) -> None:
        """Refuse a `rename`, or an `ignore` without wildcards, that names no tag: it is probably misspelt."""
        known = {key(name) for name in (*names, *self.rename.values())}
        plain = [pattern for pattern in self.ignore if not {"*", "?"} & set(pattern)]
        for name in (*self.rename, *plain):
            if key(name) not in known:
                raise unknown_name("label in the rules:", name, names)

    def own_labels(self, names: Sequence[str]) -> list[int]:
        """The position in `names` of each label that has its own target."""
        return self.numbered([[target.label for target in self.labels]], names)[0]

    def numbered(self, lists: Iterable[Iterable[str]], names: Sequence[str]) -> list[list[int]]:
        """Lists of names as lists of positions in `names`. A renamed tag may go by either name."""
        number = {key(name): at for at, name in enumerate(names)}
        number |= {key(old): number[key(new)] for old, new in self.rename.items() if key(new) in number}

        def position(name: str) -> int:
            if key(name) not in number:
                raise unknown_name("label in the rules:", name, names)
            return number[key(name)]

        return [[position(name) for name in members] for members in lists]


RuleSource = Rules | Mapping[str, Any] | str | os.PathLike[str] | None


def _matches(pattern: str, names: Iterable[str]) -> bool:
    wildcard = key(pattern).replace("[", "[[]")  # only * and ? are special: tags may hold brackets
    return any(fnmatchcase(key(name), wildcard) for name in names)


def _are_names(names: object) -> bool:
    return isinstance(names, list | tuple) and all(isinstance(name, str) and name.strip() for name in names)


def _lists(given: Mapping[str, Any], rule: str) -> Lists:
    lists = given.get(rule, ())
    if not isinstance(lists, list | tuple) or not all(map(_are_names, lists)):
        raise SettingError(f'Write {rule} as a list of lists of quoted names: {rule} = [["a", "b"]].')
    for names in lists:
        if len(names) < 2 or len(set(map(key, names))) < len(names):
            raise SettingError(f"Each list in {rule} needs two or more different labels, unlike {names}.")
        if rule == "implies" and len(names) > 2:
            raise SettingError(f"Each list in implies is a label and what it implies. Write {names} as pairs.")
    return tuple(tuple(map(clean, names)) for names in lists)


def _count(given: Mapping[str, Any], rule: str, least: int) -> int | None:
    count = given.get(rule)
    if count is not None and (type(count) is not int or count < least):
        raise SettingError(f"{rule} must be a whole number, {least} or more, not {count!r}.")
    return count


def _final_names(rename: Mapping[str, str]) -> dict[str, str]:
    """Follows chains, so that a = "b" and b = "c" turn both into c."""
    following = {key(old): new for old, new in rename.items() if key(old) != key(new)}
    final = {}
    for old, new in rename.items():
        passed = {key(old)}
        while key(new) in following:
            if key(new) in passed:
                raise SettingError(f"rename goes round in a circle from {old!r}. Remove one step of it.")
            passed.add(key(new))
            new = following[key(new)]
        final[clean(old)] = clean(new)
    return final


def _label_targets(tables: object) -> tuple[LabelTarget, ...]:
    if not isinstance(tables, Mapping):
        raise SettingError("Write a label's own goal as a table: [labels.threat], then recall = 0.9.")
    targets = []
    for label, table in tables.items():
        if not isinstance(table, Mapping) or len(table) != 1 or not set(table) <= set(_TARGETS):
            raise SettingError(
                f"[labels.{label}] must hold exactly one of {', '.join(_TARGETS)}, not {table!r}. Other rules "
                "go above the first [labels...] line, and a name with dots or spaces goes in quotes."
            )
        ((measure, level),) = table.items()
        if not isinstance(level, float) or not 0 < level < 1:
            raise SettingError(f"The {measure} of {label!r} must be above 0 and below 1, not {level!r}.")
        targets.append(LabelTarget(clean(str(label)), measure, level))
    return tuple(targets)
