import errno
import json
import os
import pickle
import struct
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import polytag
from polytag import ModelFileError, OutputError, store

RELEASED = Path(__file__).parent / "released"


def test_a_reloaded_model_agrees_exactly(tagger, model_file, tickets, tmp_path):
    loaded = polytag.load(model_file)
    assert (loaded.predict_proba(tickets.texts) == tagger.predict_proba(tickets.texts)).all()
    assert (loaded.predict_confidence(tickets.texts) == tagger.predict_confidence(tickets.texts)).all()
    assert loaded.info() == tagger.info()
    loaded.save(tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == model_file.read_bytes()


@pytest.mark.parametrize("name", sorted(json.loads((RELEASED / "expected.json").read_text("utf-8"))["models"]))
def test_files_of_released_formats_open_whole(name):
    expected = json.loads((RELEASED / "expected.json").read_text("utf-8"))
    loaded, then = polytag.load(RELEASED / name), expected["models"][name]
    assert loaded.predict(expected["texts"]) == then["labels"]
    close = 5e-3 if "best" in name else 1e-4  # on another CPU, an activation may round to the next int8 value
    assert loaded.predict_proba(expected["texts"]) == pytest.approx(np.array(then["probabilities"]), abs=close)
    assert loaded.predict_confidence(expected["texts"]) == pytest.approx(then["confidence"], abs=close)
    assert loaded.tune(optimize="hamming").info()["optimize"] == "hamming"


def test_no_training_text_is_in_the_file(model_file):
    assert b"charged" not in model_file.read_bytes().lower()


def test_any_changed_byte_is_refused(model_file, tmp_path):
    data = model_file.read_bytes()
    for at in [*range(40), *np.random.default_rng(0).integers(len(data), size=30), len(data) - 1]:
        (tmp_path / "changed").write_bytes(data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :])
        with pytest.raises(ModelFileError):
            polytag.load(tmp_path / "changed")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda data: data[:-1], "truncated"),
        (lambda data: data[:12], "truncated"),
        (lambda data: data + b"x", "altered"),
        (lambda data: data[:-99] + bytes(99), "checksum"),
        (lambda data: b"", "not a polytag model"),
        (lambda data: pickle.dumps([1]), "not a polytag model"),
        (lambda data: data[:8] + struct.pack("<Q", 99) + data[16:], "newer"),
    ],
)
def test_the_cause_of_a_refusal_is_named(model_file, tmp_path, change, cause):
    (tmp_path / "bad").write_bytes(change(model_file.read_bytes()))
    with pytest.raises(ModelFileError, match=cause):
        polytag.load(tmp_path / "bad")


def test_arrays_that_would_send_a_kernel_out_of_bounds_are_refused(tagger, tmp_path):
    predictor = tagger.predictor_
    model, crf = predictor.model, predictor.decisions.crf
    for forged in (
        replace(predictor, model=replace(model, weights=model.weights[:5])),
        replace(predictor, model=replace(model, columns=model.columns + 99)),
        replace(predictor, labels=predictor.labels[:-1]),
        replace(
            predictor,
            decisions=replace(
                predictor.decisions, crf=replace(crf, tree=replace(crf.tree, order=crf.tree.order[::-1]))
            ),
        ),
        {"record": 1},
    ):
        store.write(tmp_path / "forged", forged)
        with pytest.raises(ModelFileError, match="not a valid"):
            polytag.load(tmp_path / "forged")


def test_a_full_disk_leaves_the_old_file_whole(tagger, model_file, tmp_path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    (tmp_path / "m").write_bytes(old := model_file.read_bytes()[:500])
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OutputError, match="No space"):
        tagger.save(tmp_path / "m")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [old]


def test_a_kill_while_saving_leaves_the_old_file_whole(model_file, tmp_path):
    (tmp_path / "m").write_bytes(old := model_file.read_bytes()[:500])
    script = "import os, sys, polytag; os.fsync = lambda _: os._exit(9); polytag.load(sys.argv[1]).save(sys.argv[2])"
    assert subprocess.run([sys.executable, "-c", script, model_file, tmp_path / "m"]).returncode == 9
    assert (tmp_path / "m").read_bytes() == old
