"""`polytag info`"""

import json as jsonlib

from polytag.cli.options import Json, ModelFile
from polytag.cli.output import say, say_json, say_table
from polytag.cli.wording import say_quality

_SHOWN = 40


def info(model: ModelFile, json: Json = False) -> None:
    """Show a tagger's settings, thresholds, label tree and expected quality."""
    from polytag.describe import describe
    from polytag.predictor import Predictor

    described = describe(Predictor.load(model))
    if json:
        say_json(described)
        return
    labels, tree = described["labels"], described["tree"]
    size = f"{described['rows']:,} rows and {len(labels):,} labels"
    say(f"A {described['model']} model for {described['optimize']}, from {size}.")
    if described["text_columns"]:
        say(f"Text: {' + '.join(described['text_columns'])}.")
    settings = {"seed": described["seed"], **described["settings"]}
    settings |= {
        name: "on" if described[key] else "off" for name, key in (("stacking", "stacking"), ("tree", "tree_used"))
    }
    say(
        "Settings: " + ", ".join(f"{name}={value}" for name, value in settings.items()) + ".",
        *described["notes"],
    )
    for name, rule in described["rules"].items():
        say(f"Rule: {name} = {jsonlib.dumps(rule, ensure_ascii=False)}")
    say("")
    say_quality(described)
    say("", "Labels:")
    commonest = sorted(labels, key=lambda label: -labels[label])[:_SHOWN]
    say_table(
        ["label", "rows", "threshold"],
        ([label, labels[label], described["thresholds"].get(label)] for label in commonest),
    )
    if tree:
        say(
            "",
            "The label tree. A positive coupling draws two labels together, beyond what the text says of each:",
        )
        strongest = sorted(tree, key=lambda edge: -abs(edge["coupling"]))[:_SHOWN]
        say_table(["parent", "child", "coupling"], (list(edge.values()) for edge in strongest), 2)
    if len(labels) > _SHOWN:
        say("", f"These are the commonest {_SHOWN} labels and the strongest edges; --json lists them all.")
