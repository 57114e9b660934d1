import json

import pyarrow as pa

from polytag.data.checks import check, many_one_offs
from polytag.data.dataset import Dataset
from polytag.labels.matrix import LabelMatrix, PartialLabels


def report_on(labels, texts=None):
    texts = texts or [f"text {at}" for at in range(len(labels))]
    return check(Dataset(pa.array(texts, pa.large_string()), LabelMatrix.from_rows(labels)))


def problems(labels, texts=None):
    return {problem.kind: problem for problem in report_on(labels, texts).problems}


def test_a_clean_dataset_has_counts_and_no_problems():
    report = report_on([["bug"], ["bug", "login"], []] * 5).to_json()
    assert report == json.loads(json.dumps(report))
    assert (report["rows"], report["labels"], report["problems"]) == (15, {"bug": 10, "login": 5}, [])
    assert report["preview"][1] == {"text": "text 1", "labels": ["bug", "login"]}
    assert report["labels_per_text"] == {"0": 5, "1": 5, "2": 5}


def test_empty_texts_and_conflicting_duplicates():
    labels = [["a"], ["b"], ["a"], ["a"], ["b"], PartialLabels([], ["a"]), PartialLabels()]
    found = problems(labels, ["same", "same ", "same", " ", "", "same", "same"])
    assert found["empty_texts"].rows == (4, 5)
    assert found["conflicting_duplicates"].rows == (2,)


def test_labels_that_look_wrong():
    common = ["billing", "login", "bug", "front desk", "python2", "c++", "cats"]
    odd = ["biling", "lgoin", "bugs", "front_desk", "billing login", "n/a", "python3", "c#", "cars"]
    found = problems([common] * 9 + [odd])
    assert set(found["misspelt_labels"].labels) == {"biling", "lgoin", "bugs", "front_desk"}
    assert found["joined_labels"].labels == ("billing login",)
    assert found["placeholder_labels"].labels == ("n/a",)
    assert set(found["rare_labels"].labels) == set(odd)


def test_a_label_in_every_row():
    assert problems([["all", "a"], ["all"]])["constant_labels"].labels == ("all",)


def test_min_count_is_suggested_only_when_one_offs_are_many():
    assert many_one_offs(LabelMatrix.from_rows([["a"], ["a"], ["b"]])) is None
    assert "--min-count" in many_one_offs(LabelMatrix.from_rows([[name] for name in "abcdefg"])).message
