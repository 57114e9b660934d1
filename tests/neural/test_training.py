import gzip
import json
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from sklearn.base import clone

import polytag
from polytag import Tagger, neural
from polytag.models.neural import loop, registry
from polytag.models.neural.vectors import from_file
from polytag.models.presets import PRESETS
from polytag.training import Plan

SMALL = ["--set", "width=16", "--set", "epochs=2", "--set", "batch=64"]


@pytest.mark.parametrize("model", ["hseq", "lc-rnn"])
def test_resuming_reaches_the_same_file(run, tickets_file, monkeypatch, model):
    command = ["train", tickets_file, "--model", model, *SMALL, "--set", "checkpoint_seconds=0", "-o"]
    assert run(*command, "whole").status == 0
    step, taken = loop.Trainer.step, []

    def interrupted(self, rows, number):
        taken.append(number)
        if len(taken) in (4, 11):
            raise KeyboardInterrupt
        return step(self, rows, number)

    monkeypatch.setattr(loop.Trainer, "step", interrupted)
    assert run(*command, "resumed").status == 130
    assert "--resume" in run(*command, "resumed").err
    assert "other data, settings or seed" in run(*command, "resumed", "--resume", "--seed", "1").err
    assert [run(*command, "resumed", "--resume").status for _ in range(2)] == [130, 0]
    assert taken == sorted([*range(14), 3, 9])
    assert Path("resumed").read_bytes() == Path("whole").read_bytes()
    assert sorted(path.name for path in Path().iterdir()) == ["resumed", "whole"]


def test_a_file_that_is_no_checkpoint_is_left_alone(tickets, tmp_path):
    (path := tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(polytag.SettingError, match="not a checkpoint"):
        Tagger("cnn").fit(tickets.texts, tickets.labels, checkpoint=path)
    assert path.read_text() == "mine"


@pytest.mark.skipif(sys.platform != "linux", reason="names the loopback interface")
def test_two_processes_agree_with_one(run, tickets_file, tickets, monkeypatch):
    steady = ["--set", "dropout=0", "--set", "precision=fp32", "--set", "device=cpu", "--set", "batch=63"]
    command = ["train", str(tickets_file), "--model", "hseq", *SMALL, *steady, "-o"]
    assert run(*command, "one").status == 0
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    launcher = ["-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1", f"--master-port={port}"]
    done = subprocess.run([sys.executable, *launcher, "-m", "polytag", *command, "two"], capture_output=True, text=True)
    assert (done.stdout.count("Saved"), "in 2 processes" in done.stderr) == (1, True), done.stderr
    one, two = (polytag.load(name).predictor_.model.score(tickets.texts).logits for name in ("one", "two"))
    assert np.median(abs(one - two)) < 1e-3


@pytest.mark.parametrize(
    ("model", "settings", "message"),
    [
        ("hseq", {"attention": "addative"}, "Did you mean 'additive'"),
        ("hseq", {"depth": 3}, "attention_layers"),
        ("hseq", {"kernels": "4,3"}, "must be odd"),
        ("hseq", {"attention_heads": 7}, "multiple"),
        ("hseq", {"convolution": "off", "self_attention": "off"}, "no encoder"),
        ("hseq", {"preset": "aapd"}, "paper-aapd"),
        ("cnn", {"attention": "dot"}, "is for the head sequence"),
        ("lstm", {"encoder": "gru"}, "stacks, lstm"),
        ("lstm", {"vectors": "glove.txt"}, "no file"),
        ("fast", {"preset": "paper"}, "Choose from: default"),
    ],
)
def test_bad_settings_are_refused_before_the_data_are_read(model, settings, message):
    with pytest.raises(polytag.SettingError, match=message):
        Plan(model, settings=settings)


@pytest.mark.parametrize(("preset", "millions"), [("paper-rcv1", 21.5), ("paper-aapd", 12.1), ("paper-zhihu", 15.2)])
def test_published_encoders_have_the_published_sizes(preset, millions):
    settings, _ = Plan("hseq", settings={"preset": preset}).filled_settings()
    with torch.device("meta"):
        encoder = registry.ENCODERS[settings.encoder](settings, settings.embedding)
    assert sum(parameter.numel() for parameter in encoder.parameters()) / 1e6 == pytest.approx(millions, abs=0.06)


@pytest.mark.parametrize("model", [name for name, row in PRESETS.items() if row.published])
def test_paper_presets_train_and_decode_natively(tickets, model):
    tagger = Tagger(model, settings={"preset": "paper", "epochs": 1, "width": 16, "embedding": 8})
    tagger = clone(tagger).fit(tickets.texts[:60], tickets.labels[:60])
    native = tagger.predictor_.model.score(tickets.texts[:20]).native()
    assert tagger.predict(tickets.texts[:20]) == [tagger.classes_[row].tolist() for row in native]
    assert Plan(model, tagger.tune(optimize="hamming").predictor_.decisions.goal).goal.name == "hamming"


def test_the_letters_of_a_paper_preset_are_refused_for_other_scripts():
    with pytest.raises(polytag.DataError, match="tokens=any"):
        Tagger("lstm", settings={"preset": "paper"}).fit(["頭が痛い", "熱がある", "咳が出る"], [["a"], ["b"], ["a"]])


def test_training_leaves_torch_as_it_was(tickets):
    state, threads = torch.random.get_rng_state(), torch.get_num_threads()
    tagger = Tagger("cnn", n_jobs=1, settings={"epochs": 1, "max_tokens": 9}).fit(tickets.texts, tickets.labels)
    assert torch.equal(state, torch.random.get_rng_state()) and threads == torch.get_num_threads()
    assert "have over 9 tokens" in tagger.info()["notes"][0]


def test_evaluate_gives_edge_f1_and_the_oracle_bound(run, tickets_file):
    run("train", tickets_file, "--model", "lc-rnn", "--set", "epochs=8", "--optimize", "native")
    results = json.loads(run("evaluate", "tickets.polytag", tickets_file, "--json").out)
    assert 0.3 < results["edge_f1"] <= 1 and results["oracle_edge_accuracy"] > 1 - results["hamming_loss"]


@pytest.mark.parametrize("header", ["", "4 2\n"])
@pytest.mark.parametrize("name", ["vectors.txt", "vectors.vec.gz"])
def test_vector_files(tmp_path, header, name):
    content = f"{header}the 1 2 \r\nrefund me 9 9\nRefund 3 4\nrefund 5 6\n".encode()
    (tmp_path / name).write_bytes(gzip.compress(content) if name.endswith("gz") else content)
    assert from_file(tmp_path / name, ["refund", "late", "the"]).tolist() == [[3, 4], [0, 0], [1, 2]]


def test_frozen_vectors_stay_as_given(tickets, tmp_path):
    (path := tmp_path / "glove.txt").write_text("refund 1 2 3\nthe 4 5 6\n")
    settings = {"vectors": path, "vector_rate": 0, "epochs": 1}
    model = Tagger("lstm", settings=settings).fit(tickets.texts, tickets.labels).predictor_.model
    assert model.weights["embedding.vectors"][1 + model.vocabulary.index("refund")].tolist() == [1, 2, 3]


def test_a_researchers_own_encoder_and_head(tickets, tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs" / "neural.md").read_text("utf-8")
    monkeypatch.chdir(tmp_path)
    names = {"data": tickets}
    try:
        exec(page.split("```python\n")[1].split("```")[0], names)
        names["tagger"].save("own.polytag")
        assert polytag.load("own.polytag").score(tickets.texts, tickets.labels) > 0.7
    finally:
        del registry.ENCODERS["bag"], registry.HEADS["deep"]
    with pytest.raises(polytag.MissingExtraError, match="register_encoder"):
        polytag.load("own.polytag")
    with pytest.raises(polytag.SettingError, match="taken"):
        neural.register_head("tree", neural.Head)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
@pytest.mark.parametrize("model", ["hseq", "sgm", "lc-rnn"])
def test_cuda(tickets_file, tickets, tmp_path, model):
    # Accelerate keeps one device for a process, so this takes its own.
    subprocess.run([sys.executable, "-m", "polytag", "train", tickets_file, "--model", model], cwd=tmp_path, check=True)
    tagger = polytag.load(tmp_path / "tickets.polytag")
    assert tagger.info()["settings"]["device"] == "cuda" and tagger.score(tickets.texts, tickets.labels) > 0.8
