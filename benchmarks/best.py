"""The accuracy of `best`: on whole sets, with each head, on 100 rows beside SetFit, on none, and distilled.

Each finished run is kept in --results, so the command can be cut off and repeated.
"""

import tempfile
import time
from pathlib import Path
from unittest.mock import patch

import numpy as np
from corpus import SEVEN, Corpus, Part, arguments, print_table, score
from measuring import kept, peak_megabytes

from polytag import Tagger
from polytag.scores import Scores

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
LABELLED, FEW, SEEDS, TORCH_ROWS = 5000, 100, 5, 6000
HEADS = ["independent", "tree", "sequence"]
GOALS = ["micro-f1", "macro-f1", "exact-match"]


def sample(part, count, seed=0):
    """`count` rows, and the texts of the others."""
    chosen, rest = np.split(np.random.default_rng(seed).permutation(len(part.texts)), [count])
    return Part(*([column[row] for row in chosen] for column in part)), [part.texts[row] for row in rest]


def decided(tagger, corpus, raw, part, goal):
    decisions = tagger.tune(optimize=goal).predictor_.decisions
    predicted = decisions.choose(raw, decisions.calibration.apply(raw)).named(tagger.classes_)
    return 100 * score(goal, corpus.matrix(part.labels), corpus.matrix(predicted))


def under_each_goal(tagger, corpus, part):
    raw = tagger.predictor_.model.score(part.texts, tagger.n_jobs)
    return {goal: decided(tagger, corpus, raw, part, goal) for goal in GOALS}


def whole(folder, jobs):
    from polytag.models.pretrained import train

    corpus, start = Corpus(folder), time.process_time()
    with patch.object(train, "exported", wraps=train.exported) as export:  # keeps hold of the torch network
        tagger = Tagger("best", n_jobs=jobs).fit(*corpus.train, dev=corpus.dev)
    found = {"CPU minutes": (time.process_time() - start) / 60, "peak GB": peak_megabytes() / 1024}
    found |= under_each_goal(tagger, corpus, corpus.test)
    found["fast"] = corpus.score("micro-f1", Tagger().fit(*corpus.train, dev=corpus.dev).predict(corpus.test.texts))
    model, (network,), texts = tagger.predictor_.model, export.call_args.args, corpus.test.texts
    if sum(map(len, texts)) < 100 * TORCH_ROWS:
        windows = (model.windows.cut(model.windows.tokens(text)[0]) for text in texts)
        raw = Scores.stack([network.encoder.scores(text, network.head) for text in windows])
        found["in float32"] = decided(
            tagger, corpus, model.blend.mix(raw, model.fast.score(texts)), corpus.test, GOALS[0]
        )
    return found | {"settings": tagger.info()["settings"]}


def with_head(folder, head, jobs, model_file):
    """On dev rows, which training does not see, since this chooses the default."""
    corpus, start = Corpus(folder), time.process_time()
    tagger = Tagger("best", n_jobs=jobs, settings={"head": head}).fit(*sample(corpus.train, LABELLED)[0])
    seconds = time.process_time() - start
    tagger.save(model_file)
    return under_each_goal(tagger, corpus, corpus.dev) | {"CPU minutes": seconds / 60}


def distilled(folder, jobs, teacher_file):
    import polytag

    corpus, teacher = Corpus(folder), polytag.load(teacher_file).set_params(n_jobs=jobs)
    labelled, others = sample(corpus.train, LABELLED)
    taggers = {"fast": Tagger().fit(*labelled), "distilled": teacher.distill(labelled.texts + others), "best": teacher}
    return {name: corpus.score("micro-f1", tagger.predict(corpus.test.texts)) for name, tagger in taggers.items()}


def setfit(corpus, rows, seed):
    """As its paper has it: 20 rounds of pairs, one epoch, and a logistic regression for each label."""
    from datasets import Dataset
    from setfit import SetFitModel, Trainer, TrainingArguments

    model = SetFitModel.from_pretrained(ENCODER, multi_target_strategy="one-vs-rest")
    with tempfile.TemporaryDirectory() as folder:
        settings = TrainingArguments(folder, num_iterations=20, seed=seed, save_strategy="no", report_to="none")
        data = Dataset.from_dict({"text": rows.texts, "label": corpus.matrix(rows.labels).tolist()})
        Trainer(model, settings, train_dataset=data).train()
    return lambda texts: np.asarray(model.predict_proba(texts))


def few_rows(folder, model, seed, jobs):
    corpus, start = Corpus(folder), time.process_time()
    rows, _ = sample(corpus.train, FEW, seed)
    if model != "SetFit":
        tagger = Tagger(model, random_state=seed, n_jobs=jobs).fit(*rows)
        seconds, predicted = time.process_time() - start, tagger.predict(corpus.test.texts)
    else:  # only the peer sees the dev rows, to tune its threshold
        probabilities, seconds = setfit(corpus, rows, seed), time.process_time() - start
        dev, true = probabilities(corpus.dev.texts), corpus.matrix(corpus.dev.labels)
        threshold = max(np.linspace(0.02, 0.6, 59), key=lambda cut: score("micro-f1", true, dev > cut))
        predicted = probabilities(corpus.test.texts) > threshold
    return {"micro-f1": corpus.score("micro-f1", predicted), "CPU seconds": seconds}


def zero_shot(folder, jobs):
    corpus = Corpus(folder)
    tagger = Tagger("best", n_jobs=jobs, label_names=corpus.binarizer.classes_.tolist()).fit([], [])
    return {"micro-f1": corpus.score("micro-f1", tagger.predict(corpus.test.texts))}


def table(title, rows, columns):
    print_table(title, columns, {name: [row.get(column, "") for column in columns] for name, row in rows.items()})


def main():
    parser = arguments(__doc__, [*SEVEN, "eurlex_long"])
    parts = ["whole", "heads", "distill", "few", "zero"]
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--results", type=Path, default=Path("results"))
    parser.add_argument("--jobs", type=int)
    given = parser.parse_args()
    data, jobs = given.data, given.jobs
    given.results.mkdir(parents=True, exist_ok=True)

    def result(name, work, *inputs):
        return kept(given.results / f"best-{name}.json", work, *inputs)

    def headed(name, head):
        return result(f"{name}-{head}", with_head, data / name, head, jobs, given.results / f"{name}-{head}.polytag")

    if "whole" in given.only:
        rows = {name: result(name, whole, data / name, jobs) for name in given.sets}
        table("best on test rows", rows, [*GOALS, "fast", "in float32", "CPU minutes", "peak GB"])
    if "heads" in given.only:
        rows = {f"{name}, {head}": headed(name, head) for name in given.sets for head in HEADS}
        table(f"Heads, on dev rows, from at most {LABELLED} rows", dict(sorted(rows.items())), [*GOALS, "CPU minutes"])
    if "distill" in given.only:
        headed("goemotions", HEADS[0])
        found = result(
            "distill", distilled, data / "goemotions", jobs, given.results / f"goemotions-{HEADS[0]}.polytag"
        )
        table(f"Micro-F1 with {LABELLED} rows labelled", {"goemotions": found}, list(found))
    if "few" in given.only:
        rows = {}
        for model in ("fast", "best", "SetFit"):
            runs = [result(f"few-{model}-{s}", few_rows, data / "nlupp_banking", model, s, jobs) for s in range(SEEDS)]
            rows[model] = {key: np.mean([run[key] for run in runs]) for key in runs[0]}
        table(f"{FEW} rows of nlupp_banking, mean of {SEEDS} seeds", rows, ["micro-f1", "CPU seconds"])
    if "zero" in given.only:
        rows = {name: result(f"zero-{name}", zero_shot, data / name, jobs) for name in given.sets}
        table("From the labels' names alone", rows, ["micro-f1"])


if __name__ == "__main__":
    main()
