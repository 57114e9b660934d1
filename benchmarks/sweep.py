"""Seconds for every command and public method, on 100 rows and on a large input. Run it alone, on Linux.

Each finished column is kept in --results, so the command can be cut off and repeated.
"""

import re
import subprocess
import tempfile
import urllib.request
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from corpus import Corpus, arguments, print_table
from measuring import POLYTAG, kept, run, timed
from synthetic import table

import polytag

# The model, the rows, and how many synthetic labels; with none, the rows are from the data set.
COLUMNS = {
    "fast-100": ("fast", 100, None),
    "fast-200000": ("fast", 200_000, 100),
    "fast-many-labels": ("fast", 200_000, 30_000),
    "lc-rnn-100": ("lc-rnn", 100, None),
    "lc-rnn-1600": ("lc-rnn", 1600, None),
    "best-100": ("best", 100, None),
    "best-1600": ("best", 1600, None),
}


def write_inputs(folder, corpus, rows, labels):
    """As many new rows as training rows, none of which repeats a text."""
    if labels:
        parts = [table(rows, labels, 12 if labels < 1000 else 30, seed) for seed in (1, 2)]
    else:
        texts, tags = (column[:: len(column) // rows][:rows] for column in corpus.train)
        parts = [pa.table({"text": [start + text for text in texts], "labels": tags}) for start in ("", "hello, ")]
    for name, part in zip(("train", "new"), parts, strict=True):
        pq.write_table(part, folder / f"{name}.parquet")
    return folder / "train.parquet", folder / "new.parquet", parts[1]["text"][0].as_py()


def first_answer(model):
    with subprocess.Popen([*POLYTAG, "serve", model, "--port", "0"], stderr=subprocess.PIPE, text=True) as server:
        address = next(found[0] for line in server.stderr if (found := re.search(r"http://[\d.:]+\d", line)))
        headers = {"Content-Type": "application/json"}
        urllib.request.urlopen(urllib.request.Request(f"{address}/predict", b'{"texts": ["a"]}', headers)).close()
        server.kill()


def commands(folder, name, train, new, text):
    model, out = folder / "model", folder / "out.parquet"
    lines = {
        "check": [train],
        "train": [train, "--model", name, "-o", model],
        "predict": [model, new, "-o", out],
        "predict --scores": [model, new, "-o", out, "--scores"],
        "predict --input": [model, "--input", text],
        "evaluate": [model, new],
        "evaluate --report": [model, new, "--report", folder / "report.html"],
        "tune": [model, "--optimize", "macro-f1", "-o", folder / "other"],
        "tune DATA": [model, new, "-o", folder / "other"],
        "compare": [train, "--models", name],
        "explain": [model, text],
        "audit": [train, "--model", name, "-o", out],
        "suggest": [model, new, "-o", out],
        "distill": [model, train, new, "-o", folder / "other"],
        "info": [model],
    }
    found = {f"polytag {line}": run([*POLYTAG, line.split()[0], *words])[0] for line, words in lines.items()}
    return found | {"polytag serve, to its first answer": timed(lambda: first_answer(model), 1)[0]}


def methods(folder, name, train, new, text):
    data, other, tagger = polytag.read(train), polytag.read(new), polytag.load(folder / "model")
    old, rows, some = (
        (data.texts, data.labels),
        (other.texts, other.labels),
        other.texts[: 10**8 // len(tagger.classes_)],
    )
    tagger.predict([text])
    calls = {
        "read": lambda: polytag.read(train).labels,
        "load": lambda: polytag.load(folder / "model"),
        "save": lambda: tagger.save(folder / "other"),
        "predict": lambda: tagger.predict(other.texts),
        "predict_proba": lambda: tagger.predict_proba(some),
        "predict_confidence": lambda: tagger.predict_confidence(other.texts),
        "score": lambda: tagger.score(*rows),
        "evaluate": lambda: tagger.evaluate(*rows),
        "report": lambda: tagger.report(*rows, folder / "report.html"),
        "tune": lambda: tagger.tune(*rows),
        "explain": lambda: tagger.explain(text),
        "suggest": lambda: tagger.suggest(other.texts),
        "distill": lambda: tagger.distill(data.texts + other.texts),
        "info": tagger.info,
    }
    if name == "fast" or len(data.texts) <= 100:  # elsewhere they take minutes, and only repeat their commands
        calls |= {"fit": lambda: polytag.Tagger(name).fit(*old), "audit": lambda: polytag.Tagger(name).audit(*old)}
    return {method: timed(call, 1)[0] for method, call in calls.items()}


def column(data, name, rows, labels):
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        inputs = write_inputs(folder, Corpus(data), rows, labels)
        return commands(folder, name, *inputs) | methods(folder, name, *inputs)


def main():
    parser = arguments(__doc__, ["nlupp_banking"])
    parser.add_argument("--only", nargs="+", choices=COLUMNS, default=list(COLUMNS))
    parser.add_argument("--results", type=Path, default=Path("results"))
    given = parser.parse_args()
    data = given.data / given.sets[0]
    run([*POLYTAG, "demo"])  # compiles
    found = [kept(given.results / f"sweep-{name}.json", column, data, *COLUMNS[name]) for name in given.only]
    rows = {name: [f"{own[name]:.2f}" if name in own else "" for own in found] for name in max(found, key=len)}
    print_table(f"Seconds. `polytag demo` takes {run([*POLYTAG, 'demo'])[0]:.1f}", given.only, rows)


if __name__ == "__main__":
    main()
