"""`polytag explain`"""

from typing import Annotated, Any

import typer

from polytag.cli.options import Jobs, Json, ModelFile
from polytag.cli.output import say, say_json
from polytag.cli.wording import note_warnings

_LINE = 600  # characters of the text that are shown around its marks


def explain(
    model: ModelFile,
    text: Annotated[str, typer.Argument(metavar="TEXT", help="The text to explain.")],
    json: Json = False,
    jobs: Jobs = None,
) -> None:
    """Show why a text gets its labels, and which labels came close."""
    from polytag.inspect import explain as explaining
    from polytag.predictor import Predictor

    predictor = Predictor.load(model)
    note_warnings(predictor)
    found = explaining.explain(predictor, text.encode(errors="replace").decode(), None, jobs)
    if json:
        say_json(found)
        return
    say(f"Labels: {', '.join(found['predicted']) or 'none'} (confidence {found['confidence']:.2f})")
    for label in found["labels"]:
        threshold = "" if label["threshold"] is None else f", threshold {label['threshold']:.2f}"
        verdict = "predicted" if label["predicted"] else "not predicted"
        say("", f"{label['label']}: {verdict} (probability {label['probability']:.2f}{threshold})")
        parts = explaining.excerpt(label["marked"], _LINE)
        say("  " + " ".join("".join(f"[{'+-'[w < 0]}{part}]" if w else part for part, w in parts).split()))
        say(*(f"  {side}: {_listed(label[side])}" for side in ("for", "against") if label[side]))
        say(*(f"  {reason}" for reason in label["reasons"]))
    how = "each piece's exact share of" if found["method"] == "exact" else "how far deleting each word moves"
    say("", f"The weights are {how} the model's score, before calibration.")


def _listed(pieces: list[dict[str, Any]]) -> str:
    return ", ".join(f'"{" ".join(piece["text"].split())}" {piece["weight"]:+.2f}' for piece in pieces)
