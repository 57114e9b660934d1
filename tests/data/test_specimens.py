import argparse
import json
from collections import Counter
from pathlib import Path

import pytest

from polytag.data.options import ReadOptions
from polytag.data.reader import read
from polytag.data.stream import stream_texts
from polytag.errors import DataError

SPECIMENS = Path(__file__).parents[1] / "specimens"
CASES = {path.parent.name: json.loads(path.read_bytes()) for path in sorted(SPECIMENS.glob("*/expected.json"))}
READABLE = [name for name, case in CASES.items() if "rows" in case]

# Specimens share their texts. A word from each text, with the labels that the row must have.
ROWS = {
    "charged twice this month": [{"billing", "login"}, {"3", "17"}],
    "middle of the sea": [{"shipping", "bug"}, {"0", "8"}],
    "new colours": [set()],
    "Leave pears": [{"slow-cooked", "dessert", "vegan"}],
    "Roast a chicken": [set()],
    "night-shift baker": [{"Thriller", "Drama"}, {"3", "4"}],
    "Huge suite": [{"room size", "value for money", "room service"}],
    "Menu à 12": [{"prix", "délai"}],
    "Small rucksack": [{"Children's", "Sport, Travel & Outdoors"}],
    "Marshalling": [{"c#", "c++", ".net"}],
    "鱼片": [{"辣味", "汤"}],
    "这么贵的鞋": [{"价格", "质量"}],
    "Buses should be free": [{"Environment", "Fairness"}],
    "Writing missing values": [{"python", "sql", "None", "null"}],
    "it crashes": [{"bug", "login"}],
    "spoken orders": [{"language", "robotics"}],
    "Heizkörper": [{"Heizung", "Lärm", "Wasser"}],
    "The cat came home": [{"joy", "surprise"}],
    "white screen": [{"login", "bug", "mobile_app"}],
}


def arguments(name):
    parser = argparse.ArgumentParser()
    parser.add_argument("path", type=SPECIMENS.joinpath(name).joinpath)
    parser.add_argument("--labels-file", type=SPECIMENS.joinpath(name).joinpath)
    parser.add_argument("--text", action="append")
    parser.add_argument("--labels", action="append")
    parser.add_argument("--label-sep")
    parser.add_argument("--encoding")
    options = vars(parser.parse_args(CASES[name]["args"]))
    return options.pop("path"), options


@pytest.mark.parametrize("name", READABLE)
def test_specimen_is_read(name):
    path, options = arguments(name)
    data = read(path, **options)
    assert len(data) == CASES[name]["rows"]
    assert Counter(label for labels in data.labels for label in labels) == CASES[name]["labels"]
    assert data.texts[0] == CASES[name]["first_text"]
    rows = zip(data.texts, data.labels, strict=True)
    known = [(set(labels), ROWS[words]) for text, labels in rows for words in ROWS if words in text]
    assert known
    assert all(labels in allowed for labels, allowed in known)


@pytest.mark.parametrize("name", READABLE)
def test_prediction_finds_the_texts_that_training_used(name):
    path, options = arguments(name)
    data = read(path, **options)
    batches = stream_texts(path, ReadOptions(encoding=options["encoding"]), data.as_hint())
    texts = [text for batch in batches for text in batch.texts.to_pylist()]
    assert (list(dict.fromkeys(texts)) if name == "long-format" else texts) == data.texts


@pytest.mark.parametrize("name", sorted(CASES.keys() - set(READABLE)))
def test_specimen_is_refused(name):
    path, options = arguments(name)
    with pytest.raises(DataError) as refusal:
        read(path, **options)
    message = str(refusal.value).replace(str(path.parent), "").lower()
    assert all(words.lower() in message for words in CASES[name]["error_mentions"])
