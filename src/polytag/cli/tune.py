"""`polytag tune`"""

from pathlib import Path
from typing import Annotated

import typer

from polytag.cli.options import GOALS, Changes, ModelFile, Reading, RulesFile, assignments, hint_of
from polytag.cli.output import note, progress_bar
from polytag.cli.train import ModelOutput, check_model_output, examples_of, save_and_report


def tune(
    model: ModelFile,
    reading: Reading,
    data: Annotated[Path | None, typer.Argument(metavar="[DATA]", help="New labelled rows to tune on.")] = None,
    optimize: Annotated[str | None, typer.Option(metavar="GOAL", help=f"{GOALS}.")] = None,
    rules: RulesFile = None,
    output: ModelOutput = None,
    changes: Changes = None,
) -> None:
    """Change a tagger's goal or rules, without training again.

    Without DATA it uses the held-out scores saved in the model. Without -o, `tickets.polytag` gives
    `tickets-tuned.polytag`.
    """
    from polytag.decide.goals import Goal
    from polytag.decide.rules import Rules
    from polytag.predictor import Predictor
    from polytag.retuning import retune

    goal, new_rules = Goal.parse(optimize) if optimize else None, Rules.load(rules) if rules else None
    predictor = Predictor.load(model)
    output = output or model.with_stem(f"{model.stem}-tuned")
    check_model_output(output, [model, data, rules, reading.labels_file])
    examples = None
    if data is not None:
        dataset = reading.read_truth(data, hint_of(predictor))
        note(*dataset.summary())
        examples = examples_of(dataset, predictor.labels)
    with progress_bar() as progress:
        progress("Tuning decisions", 0, 0)
        tuned = retune(predictor, goal, new_rules, examples, assignments(changes or ()))
    save_and_report(tuned, output)
