import json

import numpy as np
import pytest

from polytag.data.options import ReadOptions, Trained
from polytag.data.reader import read, read_dataset
from polytag.errors import DataError

ROWS = {
    "I was charged twice, and now I cannot sign in.": ["billing", "login"],
    'The parcel marked "fragile" is nine days late.': ["shipping"],
    "Please send the invoice;\nthe one for March.": ["billing"],
    "Just wanted to say the new colours look lovely.": [],
    "I paid for next-day delivery and waited a week.": ["billing", "shipping"],
    "My sign-in code never arrives.": ["login"],
    "Locked out, so I cannot track my order.": ["login", "shipping"],
    "Où est passé le colis que j'attends ?": ["shipping"],
}
TEXTS, LABELS = list(ROWS), list(ROWS.values())
NAMES = ["billing", "login", "shipping"]


def in_a_cell(write):
    return ["id", "text", "tags"], [[at, text, write(ROWS[text])] for at, text in enumerate(ROWS)]


def marked(yes, no):
    return ["text", *NAMES], [[text, *(yes if name in ROWS[text] else no for name in NAMES)] for text in ROWS]


LAYOUTS = {
    "pipes": in_a_cell("|".join),
    "commas": in_a_cell(", ".join),
    "spaces": in_a_cell(" ".join),
    "lines": in_a_cell("\n".join),
    "python": in_a_cell(repr),
    "bare brackets": in_a_cell(lambda names: f"[{', '.join(names)}]"),
    "objects": in_a_cell(lambda names: json.dumps([{"id": 1, "name": name} for name in names])),
    "ones": marked(1, 0),
    "booleans": marked(True, False),
    "crosses": marked("X", None),
    "circles and crosses": marked("○", "×"),
    "ticks and crosses": marked("✓", "x"),
    "sharepoint": in_a_cell(";#".join),
    "arabic semicolons": in_a_cell("؛ ".join),
    "middle dots": in_a_cell("・".join),
    "brackets each": in_a_cell(lambda names: "".join(f"[{name}]" for name in names)),
    "ordinals": (["text", "First tag", "Fourth tag"], [[text, *[*ROWS[text], "", ""][:2]] for text in ROWS]),
    "outline": (
        ["id", "text", "label"],
        [
            ["", "", name] if below else [f"T-{at}", text, name]
            for at, text in enumerate(ROWS)
            for below, name in enumerate(ROWS[text] or [""])
        ],
    ),
    "plus and minus one": marked(1, -1),
    "numbered": (["text", "Tag 1", "Tag 2"], [[text, *[*ROWS[text], "", ""][:2]] for text in ROWS]),
    "long": (
        ["id", "text", "label"],
        [[at, t, name] for at, t in enumerate(ROWS) for name in ROWS[t] or [""]],
    ),
    "long without id": (["text", "label"], [[text, name] for text in ROWS for name in ROWS[text] or [""]]),
}


@pytest.mark.parametrize("kind", ["csv", "tsv.gz", "titled.csv", "jsonl", "json.gz", "parquet", "xlsx"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_in_every_format(save_table, layout, kind):
    data = read(save_table(kind, *LAYOUTS[layout]))
    assert (data.texts, data.labels) == (TEXTS, LABELS)
    assert not data.targets.unknown.nnz


@pytest.fixture
def with_columns(save_table):
    def save(name="data", **columns):
        return save_table("csv", ["text", *columns], list(zip(TEXTS, *columns.values(), strict=False)), name)

    return save


@pytest.mark.parametrize(
    ("cells", "names"),
    [
        (["late delivery", "wrong item", "late payment", "wrong size", "late delivery"], None),
        (["bug", "bug report", "feature", "feature request", "bug report", "question"], None),
        (["Credit card", "Credit reporting", "Mortgage", "Debt collection", "Student loan"], None),
        (["Home, Garden & DIY", "Books, Film & Music", "Toys", "Home, Garden & DIY"], None),
        (["hardware/printer", "hardware", "hardware/screen", "ci/cd"], None),
        (["cs.ai cs.lg", "cs.cv cs.lg", "cs.it math.it"], ["cs.ai", "cs.cv", "cs.it", "cs.lg", "math.it"]),
        (["#food #travel", "#food #wine"], ["#food", "#travel", "#wine"]),
        (["a1, b2", "b2; c3", "a1", "c3, d4", "d4,a1"], ["a1", "b2", "c3", "d4"]),
        (["bug/login", "bug", "login", "login/refund", "refund"], ["bug", "login", "refund"]),
        (["Paris, TX|Rome, NY", "Paris, TX", "Rome, NY|Troy, NY"], ["Paris, TX", "Rome, NY", "Troy, NY"]),
        (["3.0", "", "17.0", "3.0"], ["17", "3"]),
        (["0", "1", "1", "0"], ["0", "1"]),
        (["0 1 0", "1 1 0", "0 0 1"], ["0", "1", "2"]),
        (["[0, 4]", "[1]", "[]"], ["0", "1", "4"]),
        (['c("a", "b")', "character(0)", "array(['c'], dtype=object)"], ["a", "b", "c"]),
        (["[ui] bug|docs", "docs", "[api] bug"], ["[api] bug", "[ui] bug", "docs"]),
        (["Bug", "Bug", "Bug", "bug|x", "bug|y"], ["Bug", "x", "y"]),
    ],
)
def test_how_cells_split(with_columns, cells, names):
    assert list(read(with_columns(labels=cells)).targets.names) == (names or sorted(set(cells)))


def test_spaces_that_could_go_either_way_are_refused(with_columns):
    path = with_columns(tags=["eggs", "eggs baking", "oven door", "eggs storage", "bread yeast"])
    with pytest.raises(DataError, match="--label-sep"):
        read(path)
    assert read(path, label_sep=" ").labels[4] == ["bread", "yeast"]


@pytest.mark.parametrize(
    ("cells", "known", "labels"),
    [
        (["eggs oven", "bread yeast"], ("bread", "eggs", "oven"), [["eggs", "oven"], ["bread", "yeast"]]),
        (["room", "size", "room size"], ("room", "room size", "size"), [["room"], ["size"], ["room size"]]),
        (["Home, Garden", "Toys"], ("Home, Garden", "Toys"), [["Home, Garden"], ["Toys"]]),
        (["Home, Garden/Toys"], ("Home, Garden", "Toys"), [["Home, Garden", "Toys"]]),
        (["bug, new thing", "bug"], ("bug",), [["bug", "new thing"], ["bug"]]),
    ],
)
def test_known_labels_settle_a_small_file(with_columns, cells, known, labels):
    hint = Trained(("text",), ("tags",), known)
    assert read_dataset([with_columns(tags=cells)], ReadOptions(), hint).labels == labels


A, B = [1, 0, 0, 1, 0, 0, 1, 0], [0, 1, 0, 1, 0, 1, 0, 0]
TAGS = ["|".join(names) for names in LABELS]


@pytest.mark.parametrize(
    ("columns", "used"),
    [
        ({"tags": TAGS, "urgent": A, "spam": B}, ["tags"]),
        ({"category": ["a", "b"] * 4, "Ticket Tags": TAGS}, ["Ticket Tags"]),
        ({"Status": ["open", "closed"] * 4, "Bereich": TAGS, "Team": ["x1", "x2"] * 4}, ["Bereich"]),
        ({"bug": A, "login": B, "reviewed": A}, ["bug", "login"]),
        ({"odd": [True, False] * 4, "bug": A, "login": B, "label_count": A}, ["bug", "login"]),
        ({"is_toxic": A, "is_spam": B}, ["is_toxic", "is_spam"]),
        ({"bug": A, "never": [0] * 8, "year": range(2000, 2008)}, ["bug", "never"]),
        ({"bug": A, "login": B, "is_urgent": A}, ["bug", "login"]),
        ({"predicted_labels": ["a|b"] * 8, "topics": TAGS}, ["topics"]),
        ({"labels": TAGS, "add": TAGS, "corrected_labels": TAGS}, ["corrected_labels"]),
        ({"public health": A, "verified": B, "order status": A}, ["public health", "order status"]),
        ({"bug": ["bug", ""] * 4, "login": ["", "login"] * 4}, ["bug", "login"]),
        ({"spam": A}, ["spam"]),
    ],
)
def test_which_columns_are_labels(with_columns, columns, used):
    data = read(with_columns(**columns))
    assert list(data.label_columns) == used
    assert list(data.ignored_columns) == [name for name in columns if name not in used]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"status": ["open", "closed"] * 4, "priority": ["low", "high"] * 4}, "looks like labels"),
        ({"resolved": [True, False] * 4}, "looks like labels"),
        ({"sent": ["2024-01-02", "2024-01-03"] * 4, "to": ["a@example.com"] * 8}, "looks like labels"),
        ({"bug": A, "login": [*B[:7], "maybe"]}, "line 10, column login holds 'maybe'"),
        ({"bug": A, "login": [*B[:7], 0.5], "spam": B}, "column login holds '0.5'"),
        ({"category": ["a", "b"] * 4, "bug": A, "login": B}, "could be category or the marks"),
        ({"tags": TAGS, "labels": TAGS}, "could be tags or labels"),
        ({"labels": ["['a']", "['a', 'b"]}, "line 3, column labels"),
        ({"labels": ["[0,1,0]", "[0,0,1]", "[0,1]"]}, "2 marks where other rows have 3"),
        ({"labels": ["a", "b" * 2000]}, "more than 1,000 characters"),
    ],
)
def test_doubtful_labels_are_refused(with_columns, columns, message):
    with pytest.raises(DataError, match=message):
        read(with_columns(**columns))


@pytest.mark.parametrize("labels", ["2-3", [2, 3], "bug,login", ["BUG", "login"]])
def test_ways_to_name_columns(with_columns, labels):
    assert read(with_columns(bug=A, login=B, spam=B), labels=labels).targets.names == ("bug", "login")


def test_duplicates_are_not_long_format(save_table):
    rows = [[text, (names or ["other"])[0]] for text, names in ROWS.items()]
    assert len(read(save_table("csv", ["text", "label"], [*rows, [TEXTS[0], "login"], rows[1]]))) == 10
    with_ids = [[at, *row] for at, row in enumerate(LAYOUTS["long without id"][1])]
    assert len(read(save_table("csv", ["id", "text", "label"], with_ids))) == len(with_ids)


def test_a_column_that_one_file_lacks_is_unknown_there(with_columns):
    data = read(with_columns("one", bug=A, login=B), with_columns("two", Bug=A, spam=["?", *B[1:]]))
    assert data.targets.names == ("bug", "login", "spam")
    assert (data.labels[0], data.labels[0].unknown) == (["bug"], ("spam",))
    assert (data.labels[8], data.labels[8].unknown) == (["bug"], ("login", "spam"))
    assert data.one_column_per_label


def test_blank_rows_can_mean_unknown(with_columns):
    path = with_columns(tags=TAGS)
    assert "No label: 1 row" in "\n".join(read(path).summary())
    assert np.flatnonzero(read(path, blank="unknown").targets.unlabelled).tolist() == [3]


def test_rows_that_an_annotator_skipped_are_unknown(save_table):
    rows = [[TEXTS[0], ["a"], "accept"], [TEXTS[1], ["b"], "ignore"]]
    data = read(save_table("jsonl", ["text", "accept", "answer"], rows))
    assert (data.labels, data.targets.unlabelled.tolist()) == ([["a"], []], [False, True])


def test_a_second_file_of_pairs_is_joined_on_the_id(save_table):
    texts = save_table("xlsx", ["Doc ID", "text"], list(enumerate(TEXTS)))
    pairs = [[at, name] for at, names in enumerate(LABELS) for name in names]
    data = read(texts, labels_file=save_table("csv", ["doc_id", "tag"], [*pairs[::-1], [99, "login"]]))
    assert data.labels == LABELS
    assert "1 line matched no text" in "\n".join(data.summary())


def test_an_empty_last_line_of_labels_counts(save_text):
    texts = save_text("well, the first text\nand then, the second\nthird one, with no label\n", "x.txt")
    assert read(texts, labels_file=save_text("a,b\nb,c\n\n", "y.txt")).labels == [["a", "b"], ["b", "c"], []]


@pytest.mark.parametrize(
    "dates",
    [
        ["2024-02-01T10:00:00+05:00", "2024-01-13", "2024-02-01 07:00"],
        ["01/02/2024", "13/01/2024", "02/03/2024"],
        ["2/1/24 9:00 AM", "1/13/24", "2/1/24 1:00 PM"],
        ["01.02.2024", "02.01.2024", "01.03.2024"],
        ["1 Feb 2024", "Jan 13, 2024", "Fri, 01 Mar 2024 10:00:00 +0100"],
        ["45323", "", "45352.5"],
    ],
)
def test_dates_sort(with_columns, dates):
    assert read(with_columns(tags=TAGS, when=dates), date="when").dates.argsort().tolist() == [1, 0, 2]


@pytest.mark.parametrize(
    ("dates", "message"),
    [
        (["01/02/2024", "03/01/2024"], "day or the month"),
        (["13/02/2024", "02/13/2024"], "has the month first"),
        (["2024-01-01", "soon"], "line 3, column when holds 'soon'"),
    ],
)
def test_doubtful_dates_are_refused(with_columns, dates, message):
    with pytest.raises(DataError, match=message):
        read(with_columns(tags=TAGS, when=dates), date="when")


def test_labels_carry_on_in_columns_with_no_header(save_table):
    rows = [[text, *[*ROWS[text], "", ""][:2], "ask Sam"] for text in ROWS]
    data = read(save_table("csv", ["text", "tags", "", ""], rows))
    assert data.labels == LABELS
    assert data.ignored_columns == ("column 4",)


def test_ticks_and_crosses_both_say_yes_among_empty_cells(save_table):
    header, rows = marked("x", "")
    rows[0][1] = "✓"
    assert read(save_table("csv", header, rows)).labels == LABELS


def test_hashtags_keep_their_sign_after_a_semicolon(save_table):
    path = save_table("csv", *in_a_cell(lambda names: ";".join(f"#{name}" for name in names)))
    assert read(path).labels == [[f"#{name}" for name in names] for names in LABELS]


def test_year_after_the_clock(with_columns):
    when = [f"Mon Jan 0{day} 00:00:00 +0000 2024" for day in range(1, 9)]
    dates = read(with_columns(when=when, tags=["|".join(names) for names in LABELS]), date="when").dates
    assert dates.tolist() == [1_704_067_200 + 86_400 * day for day in range(8)]


def test_read_takes_a_list_of_files_but_no_other_object(save_table):
    path = save_table("csv", *LAYOUTS["pipes"])
    assert read([path, path]).labels == 2 * LABELS
    with pytest.raises(DataError, match="names of files"):
        read({"text": TEXTS})
