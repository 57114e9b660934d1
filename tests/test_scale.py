"""Many labels, shards, streaming, and work that cannot fit."""

import csv
import json
import tracemalloc
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from scipy.special import log_expit
from test_cli import write_csv

import polytag
from polytag import DataError, PartialLabels, Tagger
from polytag.models.sparse.indexed import level_sizes, salts
from polytag.models.sparse.terms import find_terms
from polytag.scores import Scores


def themed(rows, labels, seed=0):
    """Each run of 16 labels shares a word, and each label has its own."""
    pairs = np.random.default_rng(seed).integers(labels, size=(rows, 2)).tolist()
    texts = [" ".join(f"theme{label // 16}x word{label}y" for label in pair) for pair in pairs]
    return texts, [sorted({str(label * 7919 % labels) for label in pair}) for pair in pairs]


@pytest.fixture(scope="module")
def many():
    return Tagger().fit(*themed(9000, 1280))


def test_many_labels_use_the_index_and_survive_saving(many, tmp_path):
    texts, labels = themed(500, 1280, seed=1)
    many.save(tmp_path / "m")
    assert many.info()["settings"]["index"] and many.score(texts, labels) > 0.95
    assert np.array_equal(polytag.load(tmp_path / "m").predict_proba(texts), many.predict_proba(texts))
    assert [many.predict([text])[0] for text in texts[:20]] == many.predict(texts[:20]) and many.predict([]) == []
    assert many.explain(texts[0])["labels"][0]["for"][0]["text"].startswith(("word", "theme"))


def test_related_labels_share_blocks(many):
    theme = {str(label * 7919 % 1280): label // 16 for label in range(1280)}
    blocks = np.array([theme[name] for name in many.classes_[many.predictor_.model.order]]).reshape(-1, 16)
    assert np.mean([np.bincount(block).max() for block in blocks]) > 8


def test_the_search_agrees_with_scoring_every_path():
    rows = np.random.default_rng(0).integers(300, size=(3000, 2))
    texts = [" ".join(chr(0x4E00 + label) for label in pair) for pair in rows]  # words with no n-grams
    model = Tagger(settings={"index": "on"}).fit(texts, rows.tolist()).predictor_.model
    weights = dict(zip(model.keys.tolist(), (model.weights.astype(np.uint32) << 16).view(np.float32), strict=True))
    terms = find_terms(["一"])
    keys = terms.keys[: terms.starts[1]]
    margins = model.bias + [
        sum(weights.get(int(key ^ salt), np.zeros(16)) for key in keys) * 4**-0.375
        for salt in salts(np.arange(len(model.bias)))
    ]
    assert level_sizes(300) == [19, 300]
    paths = log_expit(margins[:2].ravel()[np.arange(300) // 16]) + log_expit(margins[2:].ravel()[:300])
    labels, logits = model.score(["一"]).best(5)
    assert labels[0].tolist() == model.order[np.argsort(-paths)[:5]].tolist()
    assert log_expit(logits[0]) == pytest.approx(np.sort(paths)[:-6:-1], abs=1e-3)


@pytest.mark.parametrize("goal", ["samples-f1", "exact-match", "native"])
def test_rules_hold_with_the_index(many, goal):
    predicted = many.tune(optimize=goal, rules={"one_of": [["1", "2"]]}).predict(themed(20, 1280, seed=1)[0])
    assert all(("1" in row) != ("2" in row) for row in predicted)


def test_searching_the_candidates_alone_finds_the_best_set(many):
    rules = {"one_of": [["1", "2"]], "implies": [["5", "7"]], "max_labels": 3}
    predictor = many.tune(rules=rules).predictor_
    raw = predictor.model.score(themed(300, 1280, seed=1)[0])
    scores = predictor.decisions.calibration.apply(raw)
    narrow, wide = (predictor.decisions.choose(raw, given) for given in (scores, Scores.dense(scores.to_dense())))
    assert narrow.named(predictor.names) == wide.named(predictor.names)


def test_the_index_masks_unknown_labels_and_ignores_the_thread_count(tickets):
    texts, labels = tickets.texts + ["refund please"] * 40, tickets.labels + [PartialLabels([], ["refund"])] * 40
    one, two = (Tagger(settings={"index": "on"}, n_jobs=jobs).fit(texts, labels) for jobs in (1, 2))
    assert one.predict(["refund please"]) == [["refund"]]
    assert np.array_equal(one.predict_proba(texts), two.predict_proba(texts))


def test_nothing_is_as_large_as_texts_by_labels(many, tmp_path):
    rows = themed(10_000, 20_000)
    tracemalloc.start()
    tagger = Tagger(n_jobs=1, settings={"passes": 1, "min_texts": 10**5}).fit(*rows, dev=themed(20_001, 20_000, 1))
    tagger.report(*rows, tmp_path / "report.html")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20_000 * len(tagger.classes_)


def test_work_that_cannot_fit_is_refused(many, monkeypatch):
    monkeypatch.setattr("polytag.memory._limit", lambda: 1e8)
    with pytest.raises(DataError, match=r"needs about .* GB.*--min-count"):
        Tagger("br").fit(*themed(9000, 1280))
    with pytest.raises(DataError, match="fewer texts"):
        many.predict_proba([""] * 100_000)


@pytest.fixture
def folder(tickets, run):
    Path("shards/day=1").mkdir(parents=True)
    Path("shards/_SUCCESS").touch()
    Path("shards/README.txt").write_text("Not data.")
    for name, rows in (("day=1/part-2", slice(200)), ("day=1/part-10", slice(200, 350)), ("part-0", slice(350, None))):
        pq.write_table(pa.table({"text": tickets.texts[rows], "tags": tickets.labels[rows]}), f"shards/{name}.parquet")
    return "shards"


def test_a_folder_of_shards_trains_and_predicts_in_order(folder, run, tickets):
    assert run("train", folder).status == run("predict", "shards.polytag", folder, "-o", "out.parquet").status == 0
    expected = Tagger().fit(tickets.texts, tickets.labels).predict(tickets.texts)
    assert pq.read_table("out.parquet")["predicted_labels"].to_pylist() == expected
    assert "would replace" in run("predict", "shards.polytag", folder, "-o", "shards/part-0.parquet").err


def test_shards_of_text_may_differ_in_their_columns(run, model_file):
    Path("in").mkdir()
    write_csv("in/a.csv", ["id", "text"], [["007", "refund please"]])
    write_csv("in/b.csv", ["text", "from", "id"], [["it crashes", "web", "8"]])
    assert run("predict", model_file, "in", "-o", "out.csv").status == 0
    assert polytag.read("out.csv", text="from", labels="id").labels == [["007"], ["8"]]


def test_shards_may_differ_in_a_columns_type(run, model_file):
    Path("in").mkdir()
    pq.write_table(pa.table({"text": ["refund please"], "id": [7], "tags": [["a"]]}), "in/a.parquet")
    write_csv("in/b.csv", ["text", "id", "tags"], [["it crashes", "008", "b"]])
    assert run("predict", model_file, "in", "-o", "out.parquet").status == 0
    assert pq.read_table("out.parquet", columns=["id", "tags"]).to_pydict() == {
        "id": ["7", "008"],
        "tags": ['["a"]', "b"],
    }


def test_shards_may_spell_and_order_their_columns_differently(run, model_file, tickets):
    Path("in").mkdir()
    rows = [[at, text, "|".join(tickets.labels[at])] for at, text in enumerate(tickets.texts[:80])]
    write_csv("in/a.csv", ["id", "text", "tags"], rows[:40])
    write_csv("in/b.csv", ["Tags", "TEXT", "ID"], [row[::-1] for row in rows[40:]])
    printed = list(csv.reader(run("predict", model_file, "in").out.splitlines(keepends=True)))
    assert [row[:3] for row in printed] == [["id", "text", "tags"], *([str(at), *rest] for at, *rest in rows)]
    assert run("audit", "in", "-o", "audited.csv").status == 0
    assert sorted(polytag.read("audited.csv").texts) == sorted(tickets.texts[:80])


@pytest.mark.parametrize("command", ["predict", "audit"])
def test_an_output_left_in_the_folder_is_not_read_as_data(command, folder, run, model_file):
    assert run(command, *[model_file] * (command == "predict"), folder, "-o", "shards/out.csv").status == 0
    for done in (run("train", folder), run("evaluate", model_file, folder), run("predict", model_file, folder)):
        assert done.status == 2 and "out.csv looks like polytag's own output" in done.err


def test_labels_that_no_test_row_has_are_pointed_out(run, model_file):
    write_csv("few.csv", ["text", "tags"], [["I want my money back, refund please", "refund"]] * 3)
    assert "Over the others it is 1.000" in run("evaluate", model_file, "few.csv").err


def test_rules_that_the_rows_break_are_pointed_out(tagger, caplog):
    tagger.tune(rules={"max_labels": 5})
    assert "break a rule" not in caplog.text
    tagger.tune(rules={"implies": [["bug", "refund"]]})
    assert "break a rule" in caplog.text


def test_label_columns_that_differ_in_their_signs_stay_apart(tmp_path):
    for name, label in (("a", "c++"), ("b", "c#")):
        rows = [[f"a question about code, {name} {at}", at % 2, 1 - at % 2] for at in range(6)]
        write_csv(tmp_path / f"{name}.csv", ["text", "java", label], rows)
    targets = polytag.read(tmp_path).targets
    assert dict(zip(targets.names, targets.counts(), strict=True)) == {"c#": 3, "c++": 3, "java": 6}


def test_streamed_evaluation_counts_every_row(folder, run, model_file, tickets, monkeypatch):
    pq.write_table(pa.table({"text": ["new", "newer"], "tags": [["unseen"], ["bug"]]}), "shards/z.parquet")
    whole = json.loads(run("evaluate", model_file, folder, "--json").out)
    monkeypatch.setattr("polytag.evaluate.streaming._SAMPLE_ROWS", 250)
    streamed = json.loads(run("evaluate", model_file, folder, "--json", "--report", "r.html").out)
    assert (streamed["sampled_rows"], streamed["unseen_labels"]) == (250, {"unseen": 1})
    for name in ("rows", "micro_f1", "macro_f1", "hamming_loss", "exact_match", "seen_in_training"):
        assert streamed[name] == pytest.approx(whole[name])
    assert streamed["intervals"]["micro_f1"] == pytest.approx(whole["intervals"]["micro_f1"], abs=0.01)


def test_empty_shards_are_skipped(folder, run, model_file, tickets):
    Path("shards/a.csv").write_text("text,tags\n")
    Path("shards/part-00007").touch()
    assert polytag.read(folder).texts == tickets.texts
    assert json.loads(run("evaluate", model_file, folder, "--json").out)["rows"] == len(tickets.texts)
    assert run("predict", model_file, folder, "-o", "out.csv").status == 0
    Path("none").mkdir()
    Path("none/a.csv").write_text("text,tags\n")
    assert "any rows" in run("check", "none").err and "any rows" in run("evaluate", model_file, "none").err


@pytest.mark.parametrize("sample", [40, 1000])
def test_a_label_with_no_column_in_a_shard_is_unknown_there(sample, run, model_file, monkeypatch):
    monkeypatch.setattr("polytag.evaluate.streaming._SAMPLE_ROWS", sample)
    Path("in").mkdir()
    rows = [[f"please refund my money {n}", 1, 0] if n % 3 else [f"it crashes {n}", 0, 1] for n in range(90)]
    write_csv("in/a.csv", ["text", "refund", "bug"], rows[:30])
    write_csv("in/b.csv", ["text", "bug", "new"], [[text, bug, 1 - bug] for text, _, bug in rows[30:]])
    write_csv("in/c.csv", ["text", "new", "newer"], [["hello there", 1, 0], ["good day", 0, 1]])
    refund = json.loads(run("evaluate", model_file, "in", "--json").out)["per_label"]["refund"]
    assert (refund["support"], refund["predicted"]) == (20, 20)


def test_shards_that_cannot_fit_are_refused_after_the_first(folder, monkeypatch):
    monkeypatch.setattr("polytag.memory._SURELY_FITS", 0)
    monkeypatch.setattr("polytag.memory._limit", lambda: 10_000)
    with pytest.raises(DataError, match="Reading 3 files needs"):
        polytag.read(folder)


@pytest.mark.parametrize("index", ["on", "off"])
def test_a_large_file_is_fitted_once_unless_that_would_lose_a_label(index, monkeypatch):
    for module in ("train", "train_indexed"):
        monkeypatch.setattr(f"polytag.models.sparse.{module}._ONE_ROUND_ROWS", 100)
        monkeypatch.setattr(f"polytag.models.sparse.{module}._ENOUGH_ROWS", 100)
    texts, labels = themed(3000, 48)
    texts = [f"{text} {at}" for at, text in enumerate(texts)]
    tagger = Tagger(settings={"index": index})
    predictor = tagger.fit(texts, labels).predictor_
    assert 2850 < predictor.record.rows < 2950 and tagger.score(*themed(200, 48, seed=1)) > 0.95
    assert not np.isin(predictor.held_out.prints, predictor.record.fingerprints).any()
    singles = [[*row, f"once{at}"] if at < 200 else row for at, row in enumerate(labels)]
    assert tagger.fit(texts, singles).info()["rows"] == 3000


@pytest.mark.parametrize("goal", ["exact-match", "samples-f1"])
def test_whole_set_goals_agree_with_a_search_of_every_label(many, goal):
    rules = {"implies": [["5", "7"]], "one_of": [["1", "2"]]} if goal == "samples-f1" else None
    predictor = many.tune(optimize=goal, rules=rules).predictor_
    raw = predictor.model.score([text.split()[0] for text in themed(40, 1280, seed=1)[0]])
    scores = predictor.decisions.calibration.apply(raw)
    narrow, wide = (predictor.decisions.choose(raw, given) for given in (scores, Scores.dense(scores.to_dense())))
    assert narrow.named(predictor.names) == wide.named(predictor.names) and narrow.sizes().min() > 0
