"""`polytag check`"""

from dataclasses import replace

from polytag.cli.options import DataFiles, Json, Reading, RulesFile
from polytag.cli.output import say, say_json, say_table, shortened

_LABELS_SHOWN = 40


def check(data: DataFiles, reading: Reading, rules: RulesFile = None, json: Json = False) -> None:
    """Show what was read, and what is wrong with it."""
    from polytag.data import checks
    from polytag.decide.advice import as_toml, broken_rules, proposed_rules
    from polytag.decide.rules import Rules

    given = Rules.load(rules)
    dataset = reading.read(data)
    given.check_cleaning(dataset.targets.names)
    dataset = replace(dataset, targets=given.cleaned(dataset.targets))
    report = checks.check(dataset)
    if rules:
        report = replace(report, problems=[*broken_rules(dataset.targets, given), *report.problems])
    proposed = proposed_rules(dataset.targets)
    if json:
        say_json(report.to_json() | {"proposed_rules": proposed})
        return
    say(*dataset.summary(), "", "First rows:")
    say_table(["text", "labels"], ([shortened(row["text"]), " | ".join(row["labels"])] for row in report.preview), 2)
    say("", "Labels:")
    say_table(["label", "rows"], list(report.labels.items())[:_LABELS_SHOWN])
    if len(report.labels) > _LABELS_SHOWN:
        say(f"  ... and {len(report.labels) - _LABELS_SHOWN:,} rarer ones, which --json lists.")
    say("", f"Labels a text, {report.mean_labels_per_text:.2f} on average:")
    say_table(["labels", "rows"], report.labels_per_text.items(), 0)
    say("", "Problems:" if report.problems else "No problems found.")
    say(*(f"  - {problem.message}" for problem in report.problems))
    if proposed:
        say("", "No row breaks these rules. Any that must always hold can go in a file for --rules:")
        say(*(f"  {line}" for line in as_toml(proposed)))
