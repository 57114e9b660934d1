"""The options that several commands share, each declared once."""

import functools
import inspect
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, is_dataclass, replace
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from polytag.data.options import NO_HINT, ReadOptions, Trained
from polytag.errors import DataError, SettingError
from polytag.models.presets import PRESETS

if TYPE_CHECKING:
    from polytag.data.dataset import Dataset
    from polytag.predictor import Predictor
    from polytag.training import Plan


def _option(panel: str) -> Callable[..., Any]:
    return functools.partial(typer.Option, rich_help_panel=panel, show_default=False)


_reading, _training = _option("Reading the data (most files need none of these)"), _option("Training")
GOALS = "micro-f1, macro-f1, samples-f1, exact-match, hamming, precision=0.9, recall=0.9 or native"
MODELS = f"One of: {', '.join(PRESETS)}."
DATA = "CSV, TSV, Excel, JSON Lines, Parquet or fastText files of texts and labels, or a folder of them."
_JOBS = "Threads. Default: one a core."
_RULES = "Rules that predictions obey, in TOML."
_LABEL_NAMES = "One label a line, with any description after a colon or a tab; or a table of both."
_OUTPUT = "A .csv, .tsv, .jsonl, .parquet or .xlsx file."
_SET = "Change a setting. Repeatable."

ModelFile = Annotated[Path, typer.Argument(metavar="MODEL", help="A file that `polytag train` wrote.")]
DataFile = Annotated[Path, typer.Argument(metavar="DATA", help="A file of texts and their labels.")]
DataFiles = Annotated[list[Path], typer.Argument(metavar="DATA", help=DATA)]
ModelName = Annotated[str, typer.Option("--model", metavar="NAME", help=MODELS)]
Output = Annotated[Path | None, typer.Option("--output", "-o", metavar="OUT", help=_OUTPUT)]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Jobs = Annotated[int | None, typer.Option(metavar="N", min=1, help=_JOBS, show_default=False)]
RulesFile = Annotated[Path | None, typer.Option("--rules", metavar="FILE", help=_RULES)]
Changes = Annotated[list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help=_SET)]


class Blank(StrEnum):
    NONE = "none"
    UNKNOWN = "unknown"


@dataclass(frozen=True)
class Reading:
    text: Annotated[list[str] | None, _reading(metavar="COLUMN", help="By name or number. Repeatable.")] = None
    labels: Annotated[list[str] | None, _reading(metavar="COLUMN", help="By name or number. Repeatable.")] = None
    label_sep: Annotated[str | None, _reading(metavar="TEXT", help="What separates the labels in a cell.")] = None
    labels_file: Annotated[Path | None, _reading(metavar="FILE", help="If labels are in another file.")] = None
    encoding: Annotated[str | None, _reading(metavar="NAME", help="Such as cp1252 or utf-16. Default: UTF-8.")] = None
    blank: Annotated[Blank, _reading(help="What a row with no labels means. Default: none.")] = Blank.NONE

    def options(self, date: str | None = None) -> ReadOptions:
        return ReadOptions(
            tuple(self.text or ()),
            tuple(self.labels or ()),
            self.label_sep,
            self.labels_file,
            self.encoding,
            "unknown" if self.blank == Blank.UNKNOWN else "none",
            date,
        )

    def read(
        self, paths: Sequence[Path], hint: Trained = NO_HINT, date: str | None = None, keep_table: bool = False
    ) -> "Dataset":
        from polytag.data.reader import read_dataset

        return read_dataset(paths, replace(self.options(date), keep_table=keep_table), hint)

    def read_truth(self, path: Path, hint: Trained) -> "Dataset":
        """Rows to measure or tune on."""
        return self.as_truth(self.read([path], hint), hint)

    def as_truth(self, dataset: "Dataset", hint: Trained) -> "Dataset":
        """Nobody may have checked a column of predictions, so it must be named."""
        from polytag.data.vocabulary import PREDICTED

        if dataset.label_columns == (PREDICTED,) and PREDICTED not in hint.label_columns and not self.labels:
            raise DataError(
                f"The only labels in {dataset.sources[0]} are {PREDICTED}, and a model always agrees with itself. "
                f"If a person has corrected them, give --labels {PREDICTED}."
            )
        return dataset

    def read_beside(self, path: Path, training: "Dataset") -> "Dataset":
        """A dev or test file, read as the training data were. --labels-file belongs to those alone."""
        return replace(self, labels_file=None).read_truth(path, training.as_hint())


@dataclass(frozen=True)
class Training:
    dev: Annotated[Path | None, _training(metavar="DATA", help="Rows to estimate quality on.")] = None
    date: Annotated[str | None, _training(metavar="COLUMN", help="Estimate quality on the newest rows.")] = None
    optimize: Annotated[str | None, _training(metavar="GOAL", help=f"{GOALS}. Default: micro-f1.")] = None
    rules: Annotated[Path | None, _training(metavar="FILE", help=_RULES)] = None
    min_count: Annotated[int, _training(metavar="N", min=1, help="Drop labels with fewer examples.")] = 1
    label_names: Annotated[Path | None, _training(metavar="FILE", help=_LABEL_NAMES)] = None
    seed: Annotated[int, _training(metavar="N", min=0, help="One seed gives one result. Default: 0.")] = 0
    jobs: Annotated[int | None, _training(metavar="N", min=1, help=_JOBS)] = None
    changes: Annotated[list[str] | None, _training("--set", metavar="KEY=VALUE", help=_SET)] = None

    def inputs(self) -> list[Path | None]:
        return [self.dev, self.rules, self.label_names]

    def plan(self, model: str, changes: Iterable[str] = ()) -> "Plan":
        from polytag.decide.goals import Goal
        from polytag.decide.rules import Rules
        from polytag.training import Plan

        if self.dev and self.date:
            raise SettingError("--dev and --date each choose the held-out rows. Give one of them.")
        settings = assignments([*(self.changes or ()), *changes])
        goal, rules = None if self.optimize is None else Goal.parse(self.optimize), Rules.load(self.rules)
        return Plan(model, goal, rules, settings, self.min_count, self.seed, self.jobs)


def assignments(pairs: Iterable[str]) -> dict[str, str]:
    found = {}
    for pair in pairs:
        name, equals, value = pair.partition("=")
        if not equals:
            raise SettingError(f"Write {pair!r} as NAME=VALUE.")
        found[name.strip().lower().replace("-", "_")] = value.strip()
    return found


def hint_of(predictor: "Predictor") -> Trained:
    return Trained(predictor.record.text_columns, predictor.record.label_columns, predictor.labels)


def with_option_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Typer sees the fields of a command's dataclass parameters as options; the command gets the dataclasses."""
    own = inspect.signature(command).parameters
    groups: dict[str, Any] = {name: given.annotation for name, given in own.items() if is_dataclass(given.annotation)}
    members = {name: inspect.signature(group).parameters for name, group in groups.items()}
    flat = [given for name, given in own.items() if name not in groups]
    flat += [member for parameters in members.values() for member in parameters.values()]

    @functools.wraps(command)
    def run(**values: Any) -> None:
        made = {
            name: group(**{member: values.pop(member) for member in members[name]}) for name, group in groups.items()
        }
        command(**values, **made)

    run.__signature__ = inspect.Signature([given.replace(kind=given.KEYWORD_ONLY) for given in flat])  # type: ignore[attr-defined]
    run.__annotations__ = {given.name: given.annotation for given in flat}
    return run
