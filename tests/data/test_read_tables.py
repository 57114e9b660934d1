import gzip
import json

import openpyxl
import pytest

from polytag.data.reader import read
from polytag.errors import DataError

ONE, TWO, THREE = (
    "My card was charged twice today.",
    "Where has my parcel got to?",
    "I cannot sign in at all.",
)
BODY = f"{ONE},billing|refund\n{TWO},shipping\n{THREE},login|billing\n"
LABELS = [["billing", "refund"], ["shipping"], ["billing", "login"]]


@pytest.mark.parametrize(
    "content",
    [
        BODY,
        "text,labels\n" + BODY.replace("\n", "\r"),
        "Anliegen,Bereich\n" + BODY,
        "What went wrong for you today?,Codes\n" + BODY,
        "Export of tickets, all of March\nBy,Sam\n\n TEXT , Labels \n" + BODY,
        "Tickets,\n,\nAnliegen,Bereich\n" + BODY + ",\n,\n",
        "Exported,2024-03-01\nRows,3\nText,Tags\n" + BODY,
        "sep=;\ntext;labels\n" + BODY.replace(",", ";"),
        "text, labels\n" + BODY.replace(",", ', "').replace("\n", '" \n'),
        "text,labels\n" + BODY.replace("\n", ",\n"),
        "```csv\ntext,labels\n" + BODY + "```\n",
        "text,labels\n" + BODY.replace("shipping\n", "shipping\n\ufefftext,labels\n"),
        "text,Labels,Labels\n" + BODY.replace("|", ",").replace("shipping", "shipping,"),
        f"text,billing,login,refund,shipping\n,(0/1),(0/1),(0/1),(0/1)\n{ONE},1,0,1,0\n{TWO},0,0,0,1\n"
        f"{THREE},1,1,0,0\nTotal,2,1,1,1\n",
        json.dumps({"text": [ONE, TWO, THREE], "labels": LABELS}),
        "".join(
            json.dumps({"ticket": {"body": text, "tags": tags}}, indent=2)
            for text, tags in zip([ONE, TWO, THREE], LABELS, strict=True)
        ),
    ],
)
def test_files_as_people_save_them(save_text, content):
    data = read(save_text(content))
    assert (data.texts, data.labels) == ([ONE, TWO, THREE], LABELS)


def test_what_was_skipped_or_mended_is_reported(save_text):
    data = read(save_text(f"My tickets\n\nid,text,tags\n1,{ONE},a\n2,{TWO}\n3,{THREE},b\n"))
    assert data.labels == [["a"], [], ["b"]]
    assert data.summary()[2:5] == [
        "Ignored columns: id.",
        "Skipped above the table: 1 line (1).",
        "Took cells missing from the end as empty: 1 line (5).",
    ]


def test_short_first_rows_are_not_taken_for_a_header(save_text):
    data = read(save_text("thanks,other\nrefund please,question\n" + BODY + "hi,other\nwhy,question\n"))
    assert data.texts[:2] == ["thanks", "refund please"]


def test_an_unlabelled_first_row_of_several_lines_is_not_a_title(save_text):
    data = read(save_text(f'"Hello,\nall is well.",\nno luck here,login billing\n{BODY.replace("|", " ")}'))
    assert data.texts[:2] == ["Hello,\nall is well.", "no luck here"]


def test_stray_quotes_far_down_a_file_are_text(save_text):
    texts = [f"plain text number {at}" for at in range(3000)] + ['"opens', "between", 'closes"', '"never']
    assert read(save_text("text\ttags\n" + "".join(f"{text}\ta\n" for text in texts))).texts == texts


def test_quotes_typed_inside_a_quoted_cell(save_text):
    data = read(save_text(f'text,labels\n{BODY}"He said "no", twice","billing|login"\n'))
    assert (data.texts[3], data.labels[3]) == ('He said "no", twice', ["billing", "login"])


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        ("", "a.csv", "a.csv has no rows"),
        (f"text,labels\n{BODY}Hello, world,\n", "a.csv", "line 5 has 3 cells"),
        (f'text,labels\n{BODY}"Cut off in the mid', "a.csv", "line 5 has a double quote"),
        ("id,text,tags\n1,,a\n2,,b\n", "a.csv", "empty in every row"),
        ('{"text": "a"}\n\n{"text": "b\n', "a.jsonl", "line 3 is not valid JSON"),
        ('{"text": "a"}\n7\n', "a.jsonl", "line 2 is not a JSON object"),
        ('{"text": "a", "x": ' + "[" * 200 + "]" * 200 + "}", "a.jsonl", "nested more than 100"),
        ("[" * 100_000, "a.json", "nested more than 100"),
        ("PK\x03\x04 but no more", "a.xlsx", "cannot be read as a workbook"),
        ("text,labels\n", "a.parquet", "cannot be read as Parquet"),
    ],
    ids=lambda value: value[:20],
)
def test_broken_files_are_explained(save_text, content, name, message):
    with pytest.raises(DataError, match=message):
        read(save_text(content, name))


def test_files_that_cannot_be_opened(tmp_path):
    cut = tmp_path / "cut.csv.gz"
    cut.write_bytes(gzip.compress(BODY.encode())[:-12])
    (tmp_path / "empty").mkdir()
    for path, message in (cut, "cut short"), (tmp_path / "empty", "folder"), (tmp_path / "no.csv", "does not exist"):
        with pytest.raises(DataError, match=message):
            read(path)


def test_encodings_are_named_not_guessed(tmp_path):
    path = tmp_path / "data.txt"
    path.write_bytes(("text\ttags\n" + BODY.replace(",", "\t")).encode("utf-16"))
    assert read(path, encoding="utf-16").labels == LABELS
    for encoding in None, "klingon":
        with pytest.raises(DataError, match="--encoding"):
            read(path, encoding=encoding)


def test_a_long_cell_is_read(save_text):
    text = "many, many words\n" * 100_000
    assert read(save_text(f'text,labels\n"{text}",bug\n{BODY}')).texts == [text, ONE, TWO, THREE]


def test_sheets_with_one_header_are_read_together_and_merged_cells_span_rows(tmp_path):
    book = openpyxl.Workbook()
    for row in ["id", "Text", "Tag"], [1, ONE, "billing"], [None, None, "refund"], [2, TWO, "shipping"]:
        book.active.append(row)
    book.active.merge_cells("A2:A3")
    book.active.merge_cells("B2:B3")
    april = book.create_sheet("April")
    for row in ["id", "text", "tag"], [3, THREE, "login"], [3, THREE, "billing"]:
        april.append(row)
    book.save(tmp_path / "book.xlsx")
    data = read(tmp_path / "book.xlsx")
    assert (data.texts, data.labels) == ([ONE, TWO, THREE], LABELS)
