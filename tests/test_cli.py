import csv
import io
import json
import shlex
import subprocess
import sys
from pathlib import Path

import openpyxl
import pyarrow.parquet as pq
import pytest

import polytag

READABLE = [
    case.parent
    for case in sorted((Path(__file__).parent / "specimens").glob("*/expected.json"))
    if not case.parent.name.startswith("refuse")
]


def write_csv(path, header, rows):
    with Path(path).open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([header, *rows])
    return path


@pytest.fixture
def unseen(tickets, tmp_path):
    rows = zip(tickets.texts[400:], map("|".join, tickets.labels[400:]), strict=True)
    return write_csv(tmp_path / "unseen.csv", ["text", "tags"], rows)


def test_demo(run):
    done = run("demo")
    assert done.status == 0 and "billing, refund" in done.out and "model-written" in done.err
    assert not list(Path().iterdir())


def test_train_reports_and_its_next_command_works(run, tickets_file, tickets):
    done = run("train", tickets_file)
    assert "520 rows and 10 labels" in done.err and "104 held-out rows" in done.out
    assert run(*shlex.split(done.out.split("Next:\n")[1].splitlines()[0])[1:]).status == 0
    library = polytag.Tagger().fit(tickets.texts, tickets.labels)
    assert (polytag.load("tickets.polytag").predict_proba(tickets.texts) == library.predict_proba(tickets.texts)).all()


@pytest.mark.parametrize("case", READABLE, ids=lambda case: case.name)
def test_every_readable_specimen_checks_trains_and_evaluates(case, run):
    expected = json.loads((case / "expected.json").read_text("utf-8"))
    arguments = [case / word if (case / word).is_file() else word for word in expected["args"]]
    assert json.loads(run("check", *arguments, "--json").out)["labels"] == expected["labels"]
    assert run("train", *arguments, "-o", "m").status == 0
    assert json.loads(run("evaluate", "m", *arguments, "--json").out)["seen_in_training"] == expected["rows"]


def test_predict_agrees_with_the_library(run, model_file, tagger, tickets, unseen):
    assert run("predict", model_file, unseen, "-o", "out.parquet", "--scores", "--review-below", 0.8).status == 0
    table, texts = pq.read_table("out.parquet").to_pydict(), tickets.texts[400:]
    confidence = tagger.predict_confidence(texts)
    assert (table["text"], table["predicted_labels"]) == (texts, tagger.predict(texts))
    assert [table[f"score_{label}"] for label in tagger.classes_] == tagger.predict_proba(texts).T.tolist()
    assert (table["confidence"], table["needs_review"]) == (confidence.tolist(), (confidence < 0.8).tolist())


def test_top_gives_the_most_probable_first(run, model_file, tagger):
    best = tagger.classes_[(-tagger.predict_proba(["late parcel"])[0]).argsort()[:3]]
    assert run("predict", model_file, "--input", "late parcel", "--top", 3).out == "|".join(best) + "\n"


def test_predict_finds_the_columns_that_training_used(run, tickets):
    rows = [(text[:12], text[12:], "|".join(row)) for text, row in zip(tickets.texts, tickets.labels, strict=True)]
    run("train", write_csv("a.csv", ["Subject", "Body", "Tags"], rows))
    write_csv("b.csv", ["body", "text", "subject"], [["my password", "refund refund refund", "I forgot"]])
    assert next(csv.DictReader(io.StringIO(run("predict", "a.polytag", "b.csv").out)))["predicted_labels"] == "login"


def test_a_formula_stays_text_in_a_workbook(run, model_file):
    run("predict", model_file, "--input", "=1+1 é", "-o", "out.xlsx")
    cell = openpyxl.load_workbook("out.xlsx").active["A2"]
    assert (cell.value, cell.data_type) == ("=1+1 é", "s")


def test_predicting_from_a_pipe_imports_no_scikit_learn(model_file):
    command = [sys.executable, "-X", "importtime", "-m", "polytag", "predict", model_file, "-"]
    done = subprocess.run(command, input=b"I forgot my password\n", capture_output=True, check=True)
    assert done.stdout.splitlines()[1] == b"I forgot my password,login"
    assert b"polytag.predictor" in done.stderr and b"sklearn" not in done.stderr


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("predict m data.csv -o data.csv", "would replace the input"),
        ("train data.csv -o data.csv", "would replace the input"),
        ("tune m -o m", "would replace the input"),
        ("train data.csv -o other.csv", "not a polytag model"),
        ("train data.csv -o nowhere/m", "does not exist"),
        ("predict m data.csv -o out.doc", "format"),
        ("predict data.csv m", "not a polytag model"),
        ("predict m missing.csv", "missing.csv"),
        ("train data.csv --set c", "NAME=VALUE"),
        ("train data.csv --rules other.csv", "TOML"),
        ("train data.csv --min-count 999", "commonest"),
        ("train data.csv --dev data.csv --date when", "one of them"),
        ("evaluate m data.csv --fail-under f2=0.5", "micro_f1"),
        ("evaluate m data.csv --fail-under micro_f1=80", "from 0 to 1"),
        ("compare data.csv --models fast,br:depth=2", "depth"),
    ],
)
def test_bad_usage_is_explained_and_changes_nothing(words, cause, run, model_file, unseen):
    files = {"m": model_file.read_bytes(), "data.csv": unseen.read_bytes(), "other.csv": b"a,b\n"}
    unseen.unlink()
    for name, content in files.items():
        Path(name).write_bytes(content)
    done = run(*words.split())
    assert (done.status, done.out) == (2, "") and cause in done.err
    assert {path.name: path.read_bytes() for path in Path().iterdir()} == files


def test_an_unseen_label_is_a_miss_and_case_does_not_matter(run, model_file):
    write_csv("t.csv", ["text", "tags"], [["I forgot my password", "LOGIN|legal"], ["reset my password", "Login"]])
    done = run("evaluate", model_file, "t.csv", "--json")
    results = json.loads(done.out)
    assert (results["micro_precision"], results["micro_recall"]) == (1, pytest.approx(2 / 3))
    assert results["unseen_labels"] == {"legal": 1} and "legal" in done.err


def test_a_label_without_a_column_is_unknown_in_a_table_of_marks(run, model_file):
    write_csv("t.csv", ["text", "login", "bug"], [["I forgot my password", 1, 0], ["please refund my money", 0, 0]])
    assert json.loads(run("evaluate", model_file, "t.csv", "--json").out)["exact_match"] == 1


def test_gates(run, model_file, tickets, unseen):
    polytag.Tagger().fit(tickets.texts[:40], tickets.labels[:40]).save("weak")

    def status(model, *words):
        return run("evaluate", model, unseen, *words).status

    assert status(model_file, "--fail-under", "micro-f1=0.7", "--fail-under", "hamming_loss=0.1") == 0
    assert status(model_file, "--fail-under", "micro_f1=0.99") == 1
    assert status(model_file, "--fail-under", "hamming_loss=0.001") == 1
    assert status(model_file, "--against", "weak", "--fail-under", "micro_f1_gain=0.05") == 0
    assert status("weak", "--against", model_file) == 0
    assert status("weak", "--against", model_file, "--fail-under", "micro_f1=0") == 1
    assert status("weak", "--against", model_file, "--fail-under", "micro_f1_gain=-0.9") == 0


def test_date_holds_out_the_newest_rows(run, noisy_corpus):
    texts, labels = noisy_corpus(500)
    rows = [
        (f"{2500 - at}-01-01", text, "|".join(["drifted"] if at < 100 else row))
        for at, (text, row) in enumerate(zip(texts, labels, strict=True))
    ]
    assert "100 newest rows" in run("train", write_csv("d.csv", ["day", "text", "tags"], rows), "--date", "day").out
    assert json.loads(run("info", "d.polytag", "--json").out)["estimate"]["metrics"]["micro_f1"] < 0.1


def test_min_count_is_suggested_and_drops_one_offs(run, tickets):
    rows = [
        (text, "|".join([*row, f"once{at}"]))
        for at, (text, row) in enumerate(zip(tickets.texts[:60], tickets.labels, strict=False))
    ]
    assert "--min-count" in run("train", write_csv("d.csv", ["text", "tags"], rows)).err
    run("train", "d.csv", "--min-count", 2)
    assert set(polytag.load("d.polytag").classes_) <= set(tickets.targets.names)


def test_rules_file_in_check_tune_and_info(run, model_file, tickets_file, tickets):
    Path("rules.toml").write_text('implies = [["Refund", "billing"]]\n[labels.urgent]\nthreshold = 0.25\n', "utf-8-sig")
    problem = json.loads(run("check", tickets_file, "--rules", "rules.toml", "--json").out)["problems"][0]
    assert problem["count"] == sum("refund" in row and "billing" not in row for row in tickets.labels)
    assert run("tune", model_file, "--rules", "rules.toml", "--optimize", "macro-f1", "-o", "t").status == 0
    assert json.loads(run("info", "t", "--json").out)["thresholds"]["urgent"] == 0.25
    assert 'implies = [["Refund", "billing"]]' in run("info", "t").out


def test_compare_ranks_models_above_the_floor(run, tickets_file):
    results = json.loads(run("compare", tickets_file, "--models", "nb,fast:c=1", "--seeds", 2, "--json").out)
    leader, second, floor = results["models"]
    assert [leader["model"], second["model"], floor["model"]] == ["fast:c=1", "nb", "predict nothing"]
    assert second["against_leader"]["p_value"] < 0.05 and floor["micro_f1"] == 0
    assert (results["test_rows"], results["seen_in_training"], len(leader["by_seed"])) == (104, 0, 2)
    assert "predict nothing" in run("compare", tickets_file, "--models", "nb").out


def test_labels_cannot_drive_the_terminal(run):
    write_csv("d.csv", ["text", "tags"], [[f"a long enough text {at}", "\x1b[2Jred|blue"] for at in range(5)])
    out = run("check", "d.csv").out
    assert "[2Jred" in out and "\x1b" not in out


def test_predictions_are_not_taken_for_the_truth(run, model_file, tickets):
    write_csv("new.csv", ["text"], [[text] for text in [*tickets.texts[400:], " "]])
    run("predict", model_file, "new.csv", "-o", "tagged.csv")
    refused = run("evaluate", model_file, "tagged.csv")
    assert refused.status == 2 and "--labels predicted_labels" in refused.err
    assert run("evaluate", model_file, "tagged.csv", "--labels", "predicted_labels").status == 0


def test_against_applies_the_other_models_renaming(run, tickets, model_file, unseen):
    renamed = polytag.Tagger(rules={"rename": {"bug": "bug_"}}).fit(tickets.texts[:400], tickets.labels[:400])
    renamed.save("renamed.polytag")
    results = json.loads(run("evaluate", model_file, unseen, "--against", "renamed.polytag", "--json").out)
    assert results["against"]["metrics"]["micro_f1"]["difference"] == pytest.approx(0, abs=0.01)
