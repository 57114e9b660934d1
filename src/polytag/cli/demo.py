"""`polytag demo`"""

from pathlib import Path

from polytag.cli.options import Reading, Training
from polytag.cli.output import command_line, note, say, say_table
from polytag.cli.train import trained
from polytag.cli.wording import say_quality

_EXAMPLE = Path(__file__).parent.parent / "example" / "tickets.csv"
_NEW_TICKETS = [
    "You charged my card twice, please give me my money back",
    "The app crashes whenever I type my password",
    "Parcel still not here and I need it by tomorrow morning!",
    "The teapot arrived cracked, I'd like a refund",
    "Would be nice to be able to pause my membership",
    "I can't log in since the update, and the reset email never comes",
]


def demo() -> None:
    """Train on the bundled example, and show predictions. Nothing is saved."""
    from polytag.describe import describe

    note("The example's support tickets are model-written and model-labelled.")
    dataset = Reading().read([_EXAMPLE])
    note(*dataset.summary())
    predictor = trained(dataset, Training().plan("fast"))
    say("")
    say_quality(describe(predictor))
    sets, _, confidence = predictor.run(_NEW_TICKETS, confidence=True)
    assert confidence is not None
    labels = [", ".join(names) or "(none)" for names in sets.named(predictor.names)]
    say("", "Tickets that it has not seen:")
    say_table(["text", "labels", "confidence"], zip(_NEW_TICKETS, labels, confidence.tolist(), strict=True), 2)
    say("", "Next, with your own file or with this one:", "  " + command_line("train", _EXAMPLE))
