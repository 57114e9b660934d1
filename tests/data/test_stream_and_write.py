import csv
import io
import json
import subprocess
import sys

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from polytag.data import sinks, table
from polytag.data.options import ReadOptions, Trained
from polytag.data.reader import read
from polytag.data.stream import TextBatch, stream_texts
from polytag.data.writer import check_table_output, open_writer
from polytag.errors import DataError, OutputError
from polytag.labels.names import clean, key

FORMATS = ["csv", "TSV", "jsonl", "parquet", "xlsx"]
TICKETS = Trained(("Subject", "Body"))


def texts_of(content, trained=TICKETS):
    batches = stream_texts(io.BytesIO(content.encode()), ReadOptions(), trained)
    return [text for batch in batches for text in batch.texts.to_pylist()]


def predicted(rows):
    return {"predicted_labels": pa.array(rows, pa.list_(pa.string()))}


def copy(source, target):
    with open_writer(target, ["a", "b"]) as writer:
        for batch in stream_texts(source, ReadOptions()):
            writer.write(batch, predicted([["a", "b"]] * len(batch)))
    return target


def write(path, texts, labels):
    with open_writer(path, sorted({name for names in labels for name in names})) as writer:
        writer.write(TextBatch.from_texts(texts), predicted(labels))
    return path


@pytest.mark.parametrize(
    "lines",
    [
        ["Hello, where is my parcel?", "Well, it broke", "Thanks, bye"],
        ["refund", "", '"quoted" start, and; more', "007"],
        ["Hi, question", "Sorry, feedback"],
        ["", "after an empty line"],
        ["[urgent] it broke", "{name} is shown in the mail"],
        ["question", "one\ttab"],
        [],
    ],
)
def test_plain_lines_stay_whole(lines):
    assert texts_of("".join(line + "\r\n" for line in lines)) == lines


@pytest.mark.parametrize(
    "content",
    [
        'id,BODY ,subject\n1,"It broke, again",Help\n2,,\n3,Only a body,\n',
        "Tickets\n\nSubject;Body;id\nHelp;It broke, again;1\n;;2\n;Only a body;3\n",
        '{"body": "It broke, again", "subject": "Help"}\n{}\n{"body": "Only a body", "subject": null}\n',
    ],
)
def test_tables_on_standard_input_are_joined_in_training_order(content):
    assert texts_of(content) == ["Help\nIt broke, again", "", "Only a body"]


def test_half_of_the_trained_columns_is_an_error_and_none_is_detected():
    with pytest.raises(DataError, match=r"lacks Body.*--text"):
        texts_of("id,subject\n1,Help\n")
    assert texts_of("id,message\n1,It broke\n") == ["It broke"]


def test_a_lone_column_keeps_its_commas_and_empty_rows(save_text):
    (batch,) = stream_texts(save_text('text\nHello, you\n\n"Well, then"\n\n'), ReadOptions())
    assert batch.texts.to_pylist() == ["Hello, you", "", "Well, then"]


def test_input_is_read_only_as_far_as_needed():
    source = io.BytesIO(b"id,text\n" + b"1,some words to tag\n" * 500_000)
    assert len(next(stream_texts(source, ReadOptions()))) == table.BATCH_ROWS
    assert source.tell() < 1_000_000


def test_values_and_clashing_columns_survive(save_text, tmp_path):
    source = save_text('id,text,predicted_labels,n\n007,"=1+1, ""ok""",old,-5\n')
    assert copy(source, tmp_path / "out.csv").read_bytes().decode() == (
        '\ufeffid,text,input_predicted_labels,n,predicted_labels\n007,"\'=1+1, ""ok""",old,-5,a|b\n'
    )


def test_standard_output_is_utf8_without_a_bom(capsysbinary):
    write(None, ["@café"], [["x|y", "z"]])
    rows = list(csv.reader(capsysbinary.readouterr().out.decode().splitlines()))
    assert rows == [["text", "predicted_labels"], ["'@café", '["x|y", "z"]']]


def test_late_keys_and_changing_types(save_text, tmp_path, monkeypatch):
    monkeypatch.setattr(table, "BATCH_ROWS", 1)
    records = [
        {"text": "one", "n": 1, "mixed": "a", "meta": {"k": [1]}},
        {"text": "two", "n": 2.5, "mixed": 3, "meta": None, "late": True},
    ]
    source = save_text("\n".join(map(json.dumps, records)), "in.jsonl")
    added = {"predicted_labels": ["a", "b"]}
    lines = copy(source, tmp_path / "out.jsonl").read_bytes().splitlines()
    assert list(map(json.loads, lines)) == [record | added for record in records]
    assert pq.read_table(copy(source, tmp_path / "out.parquet")).to_pylist() == [
        records[0] | added | {"late": None},
        records[1] | added | {"mixed": "3"},
    ]
    assert copy(source, tmp_path / "out.csv").read_text("utf-8-sig").splitlines() == [
        "text,n,mixed,meta,late,predicted_labels",
        'one,1,a,"{""k"": [1]}",,a|b',
        "two,2.5,3,,true,a|b",
    ]


@pytest.mark.parametrize("kind", FORMATS)
def test_parquet_types_reach_every_format(tmp_path, kind):
    columns = {
        "text": pa.array(["some words", None]).dictionary_encode(),
        "n": pa.array([2**60, None]),
        "x": pa.array([0.93, float("nan")], pa.float32()),
        "when": pa.array([0, 1], pa.timestamp("ms")),
        "raw": pa.array([b"\xff", None]),
        "items": pa.array([[{"a": 1}], None]),
    }
    pq.write_table(pa.table(columns), tmp_path / "in.parquet")
    out = copy(tmp_path / "in.parquet", tmp_path / f"out.{kind}")
    (batch,) = stream_texts(out, ReadOptions())
    assert batch.texts.to_pylist() == ["some words", ""]
    assert str(batch.table["n"][0]) == str(2**60)
    if kind == "parquet":
        assert batch.table.schema.types[:-1] == pq.read_schema(tmp_path / "in.parquet").types
    else:
        assert str(batch.table["x"][0]) == "0.93"


@pytest.mark.parametrize("kind", FORMATS)
def test_no_rows_in_gives_no_rows_out(save_text, tmp_path, kind):
    out = copy(save_text("id,text\n"), tmp_path / f"out.{kind}")
    assert sum(map(len, stream_texts(out, ReadOptions()))) == 0


@pytest.mark.parametrize("kind", FORMATS)
def test_true_labels_win_over_predicted_ones(save_text, tmp_path, kind):
    source = save_text("text,bug,login\nIt crashes,1,0\nLocked out,0,1\n")
    assert read(copy(source, tmp_path / f"out.{kind}")).labels == [["bug"], ["login"]]


def test_workbook_cells_are_strings(tmp_path):
    texts = ["=SUM(A1)", "007", "http://example.com", "<r>a & b</r>"]
    sheet = openpyxl.load_workbook(write(tmp_path / "out.xlsx", texts, [[]] * 4)).active
    assert [(cell.value, cell.data_type) for cell in sheet["A"][1:]] == [(text, "s") for text in texts]


def test_what_cannot_be_written_is_refused_and_leaves_nothing(tmp_path, monkeypatch):
    with pytest.raises(OutputError, match=r"\.jsonl"):
        check_table_output(tmp_path / "out.docx")
    with pytest.raises(OutputError, match="row 2, column 1"):
        write(tmp_path / "out.xlsx", ["x" * 40_000], [[]])
    monkeypatch.setattr(sinks, "SHEET_ROWS", 2)
    with pytest.raises(OutputError, match="at most 2 rows"):
        write(tmp_path / "out.xlsx", ["a", "b"], [[], []])
    assert not list(tmp_path.iterdir())


def test_predicting_imports_nothing_heavy(save_text, tmp_path):
    script = """
import sys, pathlib
from polytag.data import options, stream, writer
for name in sys.argv[1:]:
    with writer.open_writer(pathlib.Path(name + ".csv"), []) as out:
        for batch in stream.stream_texts(pathlib.Path(name), options.ReadOptions()):
            out.write(batch, {"copy": batch.texts})
print(*{"pandas", "scipy", "sklearn", "xlsxwriter", "python_calamine"} & set(sys.modules))
"""
    files = [save_text("id,title,body\n1,Hi,It broke\n"), save_text('{"id": 1, "text": "a"}', "b.jsonl")]
    assert subprocess.check_output([sys.executable, "-c", script, *files], text=True).strip() == ""


AWKWARD = st.text(st.sampled_from("ab1 ,;|\t\n\r\"'=+-@[]{}\\é中😀"), min_size=1, max_size=12).filter(str.strip)


@pytest.mark.parametrize("kind", FORMATS)
@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(
    texts=st.lists(AWKWARD, min_size=1, max_size=6),
    names=st.lists(AWKWARD.map(clean).filter(lambda name: name != "1"), min_size=1, max_size=4, unique_by=key),
    choices=st.randoms(use_true_random=False),
)
def test_output_reads_back(tmp_path_factory, kind, texts, names, choices):
    labels = [sorted(choices.sample(names, choices.randint(0, len(names)))) for _ in texts]
    data = read(write(tmp_path_factory.getbasetemp() / f"round_trip.{kind}", texts, labels))
    assert (data.texts, data.labels) == (texts, labels)
