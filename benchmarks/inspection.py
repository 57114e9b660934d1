"""How well `audit`, `suggest` and `explain` do, beside cleanlab and beside chance."""

import warnings

import numpy as np
from corpus import Corpus, arguments, print_table, score
from peers import WORDS
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score
from sklearn.model_selection import KFold
from sklearn.multiclass import OneVsRestClassifier

import polytag
from polytag import Tagger
from polytag.arrays import sigmoid
from polytag.inspect import audit
from polytag.labels.matrix import LabelMatrix
from polytag.models.evidence import without
from polytag.training import Examples, Plan, silent

CORRUPTED, SEEDS, SHARE, ROUNDS, EXPLAINED = 0.05, 5, 0.6, 4, 100
BUDGETS = {"nlupp_banking": (100, 600), "goemotions": (500, 5000)}  # rows at the start, and that chance gets


def corrupted(labels, seed):
    """A label is dropped, added or swapped. What comes in is any other label, each as likely."""
    rng, names = np.random.default_rng(seed), sorted({name for row in labels for name in row})
    labels, wrong = [list(row) for row in labels], rng.random(len(labels)) < CORRUPTED
    for row in np.flatnonzero(wrong):
        kind = rng.choice(["drop", "add", "swap"]) if labels[row] else "add"
        other = str(rng.choice([name for name in names if name not in labels[row]]))
        if kind != "add":
            labels[row].pop(rng.integers(len(labels[row])))
        if kind != "drop":
            labels[row].append(other)
    return labels, wrong


def logistic_probabilities(texts, marks):
    features = TfidfVectorizer(token_pattern=WORDS, sublinear_tf=True, min_df=2).fit_transform(texts)
    probabilities = np.zeros(marks.shape)
    for learn, held in KFold(5, shuffle=True, random_state=0).split(marks):
        with warnings.catch_warnings(action="ignore"):
            model = OneVsRestClassifier(LogisticRegression(C=10, solver="liblinear", dual=True, max_iter=20))
            probabilities[held] = model.fit(features[learn], marks[learn]).predict_proba(features[held])
    return probabilities


def audit_row(corpus, seed=0):
    from cleanlab.multilabel_classification.rank import get_label_quality_scores

    labels, wrong = corrupted(corpus.train.labels, seed)
    examples = Examples(corpus.train.texts, LabelMatrix.from_rows(labels))
    _, scores, crf = audit.out_of_fold(examples, Plan(), silent)
    marks = examples.targets.present.toarray()
    given = [np.flatnonzero(row).tolist() for row in marks]
    peers = sigmoid(scores.to_dense()), logistic_probabilities(examples.texts, marks)
    suspicions = audit.slips(scores, examples.targets, crf)[0], *(-get_label_quality_scores(given, p) for p in peers)
    found = [100 * average_precision_score(wrong, suspicion) for suspicion in suspicions]
    return [*found, f"{found[0] / found[2]:.2f}×"]


def suggest_row(corpus, start, budget, part):
    texts, labels = corpus.train

    def fitted(rows):
        return Tagger(optimize="macro-f1").fit([texts[row] for row in rows], [labels[row] for row in rows])

    def merit(rows):
        return 100 * score("macro-f1", corpus.matrix(part.labels), corpus.matrix(fitted(rows).predict(part.texts)))

    found = []
    for seed in range(SEEDS):
        order = np.random.default_rng(seed).permutation(len(texts)).tolist()
        rows = order[:start]
        for size in np.linspace(start, SHARE * budget, ROUNDS + 1)[1:]:
            rows += fitted(rows).suggest(texts, round(size) - len(rows))
        found.append([merit(order[:budget]), merit(order[: len(rows)]), merit(rows)])
    return [budget, *np.mean(found, 0)]


def explain_row(tagger, texts):
    """The mean fall in the top label's probability when three words go, wherever they occur."""
    rng, falls = np.random.default_rng(0), []
    for text in [text for text in texts if len(set(text.lower().split())) > 6][:EXPLAINED]:
        label = max(tagger.explain(text)["labels"], key=lambda label: label["probability"])
        weights, spans = {}, {}
        for word in label["words"]:
            if (name := text[word["start"] : word["end"]].lower()).isalnum():
                weights[name] = weights.get(name, 0) + word["weight"]
                spans.setdefault(name, []).append((word["start"], word["end"]))
        choices = [sorted(weights, key=weights.get)[-3:], *(rng.permutation(list(weights))[:3] for _ in range(5))]
        cut = [without(text, np.array(sorted(span for name in names for span in spans[name]))) for names in choices]
        fall = label["probability"] - tagger.predict_proba(cut)[:, list(tagger.classes_).index(label["label"])]
        falls.append([fall[0], fall[1:].mean()])
    top, chance = (100 * np.mean(falls, 0)).tolist()
    return [top, chance, f"{top / chance:.1f}×"]


def main():
    parser, parts = arguments(__doc__, None), ["audit", "suggest", "explain"]
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument(
        "--explain", nargs=2, action="append", default=[], metavar=("SET", "MODEL"), help="a saved model"
    )
    given = parser.parse_args()
    if "audit" in given.only:
        sets = given.sets or ["arxiv_cs", "nlupp_banking", "medweb_ja"]
        columns = ["polytag", "cleanlab, same probabilities", "cleanlab, TF-IDF", "ratio to that"]
        print_table(
            "Average precision of audit", columns, {name: audit_row(Corpus(given.data / name)) for name in sets}
        )
    if "suggest" in given.only:
        corpora = {name: Corpus(given.data / name) for name in BUDGETS}
        rows = {name: suggest_row(corpus, *BUDGETS[name], corpus.test) for name, corpus in corpora.items()}
        print_table("Macro-F1", ["rows", "at random", "60% of them at random", "60% of them suggested"], rows)
    if "explain" in given.only:
        rows = {}
        for name in given.sets or ["goemotions", "arxiv_cs", "jigsaw_toxic"]:
            corpus = Corpus(given.data / name)
            rows[f"{name}, fast"] = explain_row(Tagger().fit(*corpus.train), corpus.test.texts)
        for name, path in given.explain:
            tagger = polytag.load(path)
            rows[f"{name}, {tagger.model}"] = explain_row(tagger, Corpus(given.data / name).test.texts)
        print_table("Fall in probability, points", ["top three words", "three at random", "ratio"], rows)


if __name__ == "__main__":
    main()
