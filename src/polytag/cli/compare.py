"""`polytag compare`"""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer

from polytag.cli.options import DataFile, Json, Reading, Training
from polytag.cli.output import note, progress_bar, say, say_json, say_table
from polytag.cli.train import examples_of
from polytag.cli.wording import NAMES, number, span
from polytag.errors import SettingError

_OTHER_COLUMNS = ("micro_f1", "macro_f1", "exact_match", "hamming_loss")


def compare(
    data: DataFile,
    training: Training,
    reading: Reading,
    models: Annotated[
        str, typer.Option(metavar="A,B", help="Models, each with any settings: `fast,fast:c=1:tree=off,br`.")
    ] = "fast,br,nb",
    test: Annotated[Path | None, typer.Option(metavar="DATA", help="Test rows. Default: a fifth of DATA.")] = None,
    seeds: Annotated[int, typer.Option(metavar="N", min=1, help="Train each model this many times.")] = 1,
    json: Json = False,
) -> None:
    """Train several models on one split, and rank them."""
    from polytag.evaluate import compare as comparing

    specs = [spec.strip() for spec in models.split(",") if spec.strip()]
    if not specs:
        raise SettingError("Name the models to compare, such as --models fast,br.")
    plans = {spec: training.plan(spec.split(":")[0], spec.split(":")[1:]) for spec in specs}
    dataset = reading.read([data], date=training.date)
    note(*dataset.summary())
    described = next(iter(plans.values())).describing(training.label_names, dataset.targets.names, reading.encoding)
    plans = {spec: replace(plan, descriptions=described.descriptions) for spec, plan in plans.items()}
    dev, held = (
        examples_of(reading.read_beside(path, dataset), dataset.targets.names) if path else None
        for path in (training.dev, test)
    )
    examples = examples_of(dataset)
    if held is None:
        examples, held = comparing.hold_out_test(examples, training.seed)
    with progress_bar() as progress:
        results = comparing.compare(plans, examples, dev, held, seeds, progress)
    if results["seen_in_training"]:
        note(f"Warning: {results['seen_in_training']:,} test texts also occur in training, which flatters every model.")
    if json:
        say_json(results)
        return
    metric = results["metric"]
    others = [name for name in _OTHER_COLUMNS if name != metric]
    say(f"On {results['test_rows']:,} test rows; p is from a paired test against the leader:")
    header = [
        "model",
        NAMES[metric],
        "95% interval",
        "p",
        *(NAMES[name] for name in others),
        "train s",
        "texts/s",
        "MB",
    ]
    say_table(header, (_row(model, metric, others) for model in results["models"]))


def _row(model: dict[str, Any], metric: str, others: list[str]) -> list[Any]:
    test, rate = model["against_leader"], model["texts_per_second"]
    costs = [f"{model['train_seconds']:.1f}", round(rate), f"{model['model_bytes'] / 1e6:.1f}"] if rate else [None] * 3
    return [
        model["model"],
        number(metric, model[metric]),
        span(metric, model["intervals"][metric]),
        test and test["p_value"],
        *(number(name, model[name]) for name in others),
        *costs,
    ]
