"""`explain`, `audit` and `suggest`."""

import csv
import json
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from test_cli import READABLE, write_csv

import polytag
from polytag import PartialLabels, Tagger
from polytag.inspect.explain import explain
from polytag.labels.sets import LabelSets
from polytag.models.evidence import by_deletion
from polytag.scores import Scores

AWKWARD = [
    "Ｃharged twice, charged TWICE! Straße ﬁne cafe\u0301 ｶﾞｷﾞ 荷物が届かない 🙂\ufe0f c++ refund refund refund",
    "İstanbul ½ ㈱ \u200b\ud800 한국어 \u1112\u1161\u11ab",
    "refund",
    "  ",
    "",
]


@pytest.mark.parametrize("text", AWKWARD, ids=ascii)
def test_the_contributions_add_up_to_the_score(text, tickets):
    tagger = Tagger().fit(tickets.texts[:200] + AWKWARD * 2, tickets.labels[:200] + [["refund"]] * 10)
    model = tagger.predictor_.model
    evidence = model.evidence(text, np.arange(model.width))
    assert evidence.base + evidence.weights.sum(0) == pytest.approx(model.score([text]).logits[0], abs=1e-4)
    for label in tagger.explain(text)["labels"]:
        assert label["base"] + sum(word["weight"] for word in label["words"]) == pytest.approx(label["score"], abs=1e-4)
        assert "".join(part for part, _ in label["marked"]) == text


def test_evidence_is_marked_in_the_original_text(tagger):
    text = "Straße ﬁne: I need a ＲＥＦＵＮＤ now"
    found = tagger.explain(text)
    (start, end), *_ = found["labels"][0]["for"][0]["spans"]
    assert (found["predicted"], text[start:end]) == (tagger.predict([text])[0], "ＲＥＦＵＮＤ")


@pytest.mark.parametrize("filler", [3, 400])
def test_deletion_finds_the_words_that_a_model_uses(filler):
    def score(texts):
        return Scores.dense(np.array([[3 * ("wonderful" in t) - 2 * ("terrible" in t), -9] for t in texts]))

    text = " ".join(["terrible", *(f"w{n}" for n in range(filler)), "wonderful", "end"])
    spans, weights, _ = by_deletion(score, text, np.array([0]))
    assert {text[a:b]: w for (a, b), (w,) in zip(spans, weights, strict=True) if w} == {"wonderful": 3, "terrible": -2}


def test_a_rule_that_changed_the_outcome_is_named(tagger, run):
    tagger.tune(rules={"implies": [["login", "urgent"]], "min_labels": 1}).save("m")
    labels = json.loads(run("explain", "m", "I forgot my password and cannot log in", "--json").out)["labels"]
    changed = [(label["rule"], label["predicted"]) for label in labels if label["rule"]]
    assert changed in ([("login implies urgent", True)], [("login implies urgent", False)])
    assert "every text gets at least 1" in run("explain", "m", "hello").out


def test_a_related_label_that_changed_the_outcome_is_named(tagger):
    predictor, (urgent, refund) = tagger.predictor_, map(list(tagger.classes_).index, ("urgent", "refund"))
    own, influence = np.zeros((2, 10), np.float32), np.zeros((10, 1), np.float32)
    own[:, urgent], influence[urgent] = (-1, -0.7), 10  # faint by itself, and drawn in by refund
    changes = {"own": own, "neighbours": np.full((10, 1), refund, np.int32), "influence": influence}
    decisions = replace(predictor.decisions, calibration=replace(predictor.decisions.calibration, **changes))
    found = explain(replace(predictor, decisions=decisions), "Please refund my money")
    assert {label["label"]: label["related"] for label in found["labels"]}["urgent"] == ["refund"]


@pytest.mark.parametrize("rows_at_once", [20_000, 100])  # the second trains a model for each fold
def test_audit_finds_planted_slips_and_their_repairs(rows_at_once, tickets, monkeypatch):
    monkeypatch.setattr("polytag.inspect.audit._ROWS_AT_ONCE", rows_at_once)
    labels = [list(row) for row in tickets.labels]
    rows = [
        at
        for at, (text, row) in enumerate(zip(tickets.texts, labels, strict=True))
        if "refund" in text and "refund" in row
    ]
    for row in rows[:3]:
        labels[row].remove("refund")
    labels[7] = PartialLabels()
    found = Tagger().audit(tickets.texts, labels)
    first = {entry["index"]: entry for entry in found[:20]}
    assert sorted(entry["index"] for entry in found) == list(range(len(labels))) and found[-1]["index"] == 7
    assert all(first[row]["add"] == ["refund"] for row in rows[:3])


def test_candidates_can_be_made_to_include_given_labels():
    scores = Scores(np.array([[1, -3, 2]], np.float32), np.array([[0, 4, 7]], np.int32), 9)
    wider = scores.including(LabelSets(np.array([0, 0]), np.array([4, 5]), 1))
    assert (wider.labels.tolist(), wider.logits.tolist()) == ([[4, 5, 7]], [[-3, -3, 2]])


def contents(dataset):
    rows = zip(dataset.texts, dataset.labels, strict=True)
    return Counter((text, tuple(row), getattr(row, "unknown", ())) for text, row in rows)


@pytest.mark.parametrize("case", READABLE, ids=lambda case: case.name)
def test_an_audited_file_reads_as_the_original_did(case, run, monkeypatch):
    monkeypatch.setattr("polytag.inspect.audit._FEWEST_ROWS", 0)
    arguments = json.loads((case / "expected.json").read_text("utf-8"))["args"]
    arguments = [case / word if (case / word).is_file() else word for word in arguments]
    original, read = [], polytag.data.reader.read_dataset
    monkeypatch.setattr(
        "polytag.data.reader.read_dataset", lambda *given: original.append(read(*given)) or original[-1]
    )
    for name in ("out.csv", "out.jsonl", "out.xlsx"):
        done = run("audit", *arguments, "-o", name)
        assert done.status == 0, done.err
        text = original[0].text_columns if "--text" in arguments else None
        assert contents(polytag.read(name, text=text)) == contents(original[0])


def test_corrections_as_people_type_them(tmp_path):
    cells = ['a|"food, drink"', "a, b", "b ; A", "a", "b", "b, a(Unknown)", "?", ""]
    path = write_csv(tmp_path / "a.csv", ["text", "tags", "corrected_labels"], [["hi", "x", cell] for cell in cells])
    labels = polytag.read(path).labels
    assert labels == [["a", "food, drink"], ["a", "b"], ["a", "b"], ["a"], ["b"], ["b"], [], []]
    assert [getattr(row, "unknown", ()) for row in labels[5:]] == [("a",), None, ()]


@pytest.mark.parametrize("name", ["out.csv", "out.parquet"])
def test_awkward_names_survive_an_audit(name, run, tickets):
    names = ["food", "drink", "food, drink", "cause (unknown)", "?", 'say "a|b"', '"x"', "[p1]", "=1+1"]
    rows = [{"text": text, "labels": [names[at % 9], names[at % 4]]} for at, text in enumerate(tickets.texts[:60])]
    Path("in.jsonl").write_text("\n".join(map(json.dumps, rows)))
    assert run("audit", "in.jsonl", "-o", name).status == run("audit", name, "-o", "again.csv").status == 0
    assert contents(polytag.read("in.jsonl")) == contents(polytag.read(name)) == contents(polytag.read("again.csv"))


def test_an_audit_of_one_line_a_label_keeps_every_cell(run, tickets):
    lines = [(at, tickets.texts[at], name, f"by-{name}") for at in range(80) for name in tickets.labels[at]]
    done = run("audit", write_csv("long.csv", ["id", "text", "label", "author"], lines))
    for row in csv.DictReader(done.out.splitlines()):
        assert (
            row["author"].replace("by-", "") == row["corrected_labels"] and lines[int(row["row"]) - 1][1] == row["text"]
        )
    assert "|by-" in done.out


def test_a_second_audit_keeps_the_users_own_confidence_column(run, tickets):
    rows = [[text, "|".join(names), "high"] for text, names in zip(tickets.texts[:60], tickets.labels, strict=False)]
    run("audit", write_csv("in.csv", ["text", "tags", "confidence"], rows), "-o", "once.csv")
    assert run("audit", "once.csv").out.startswith("text,tags,confidence,row,suspicion,add,remove,corrected_labels\n")


def test_suggestions_are_new_distinct_and_doubtful(tagger, tickets):
    pool = [*tickets.texts, *tickets.texts[400:], " "]
    chosen = tagger.suggest(pool, 20)
    assert len(set(chosen)) == 20 and all(400 <= at < 520 for at in chosen)
    confidence = tagger.predict_confidence(pool)
    assert confidence[chosen].mean() < confidence[400:520].mean() - 0.15
    assert len(tagger.suggest(pool, 500)) == 120 and tagger.suggest(pool[:400]) == tagger.suggest([]) == []


def test_near_copies_give_way_to_other_texts(tagger, tickets):
    first = tickets.texts[400:][tagger.suggest(tickets.texts[400:], 1)[0]]
    chosen = tagger.suggest([*(first + "." * n for n in range(1, 30)), *tickets.texts[400:]], 10)
    assert sum(at < 29 for at in chosen) <= 1


def test_suggested_rows_keep_their_columns_and_can_be_trained_on(
    run, model_file, tagger, tickets, tickets_file, monkeypatch
):
    monkeypatch.setattr("polytag.data.table.BATCH_ROWS", 50)
    write_csv("pool.csv", ["id", "text", "tags"], [[at, text, ""] for at, text in enumerate(tickets.texts, 1)])
    assert run("suggest", model_file, "pool.csv", "-n", 5, "-o", "next.csv").status == 0
    rows = list(csv.DictReader(Path("next.csv").read_text("utf-8-sig").splitlines()))
    assert [int(row["id"]) - 1 for row in rows] == tagger.suggest(tickets.texts, 5)
    assert all(row["id"] == row["row"] for row in rows)
    assert polytag.read(tickets_file, "next.csv").labels[-5:] == tagger.predict([row["text"] for row in rows])
