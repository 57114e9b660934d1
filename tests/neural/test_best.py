"""`best`, on miniature encoders that are made here."""

import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import pytest
import torch
from scipy.special import expit
from torch import nn

import polytag
from polytag import DataError, SettingError, Tagger
from polytag.data.label_names import label_descriptions
from polytag.labels.matrix import LabelMatrix
from polytag.models.neural.hub import load_encoder
from polytag.models.neural.loop import Trainer
from polytag.models.neural.network import Network
from polytag.models.neural.pretrained import Pretrained, pooled
from polytag.models.neural.readout import LabelSpace
from polytag.models.neural.registry import HEADS
from polytag.models.pretrained.blend import Blend
from polytag.models.pretrained.export import exported
from polytag.models.pretrained.graphs import Session
from polytag.models.pretrained.quantise import _outside
from polytag.models.pretrained.settings import Settings
from polytag.models.pretrained.sizing import needs_many_languages
from polytag.models.pretrained.windows import Windows
from polytag.scores import Scores


@pytest.fixture(scope="module")
def best(tickets, tiny_encoder):
    settings = {"encoder": tiny_encoder(), "epochs": 4, "rate": 0.002, "window": 16, "max_tokens": 64}
    return Tagger("best", settings=settings).fit(tickets.texts[:400], tickets.labels[:400])


@pytest.mark.parametrize(("kind", "head"), [("bert", "sequence"), ("roberta", "tree"), ("modernbert", "independent")])
def test_the_graphs_agree_with_torch_at_any_length(kind, head, tiny_encoder):
    encoder = Pretrained(load_encoder(tiny_encoder(kind))[0], 0)
    labels = LabelSpace.of(LabelMatrix.from_rows([["a", "b", "c"], ["a", "d"], []]), "pearson")
    network = Network(nn.Identity(), encoder, HEADS[head](Settings(width=16), encoder, labels))
    torch.manual_seed(0)
    for parameter in network.head.parameters():
        parameter.data += 0.2 * torch.randn_like(parameter)
    windows = [np.random.default_rng(length).integers(4, 500, length) for length in (1, 2, 9, 40)]
    graphs = exported(network)
    expected = network.score(windows)
    assert expected.logits.std(0).mean() > 0.2
    for form in (graphs, replace(graphs, integer=None)):
        assert form.score([[window] for window in windows]).logits == pytest.approx(expected.logits, abs=0.06)
    # A GPU runs this graph on padded batches.
    tokens, mask = np.stack([windows[3], np.resize(windows[2], 40)]), np.arange(40) < np.array([[40], [9]])
    padded = Session(graphs.floating, graphs.weights)(tokens, mask)[0]
    assert padded[1, :9] == pytest.approx(replace(graphs, integer=None).hidden([windows[2]])[0], abs=1e-4)


def test_windows_cover_the_budget_and_special_tokens_stay_text(tiny_encoder):
    windows = Windows.of(load_encoder(tiny_encoder())[1].backend_tokenizer, 4, 10)
    tokens, cut = windows.tokens("please send my money back [SEP] today because the parcel is late")
    parts = windows.cut(tokens)
    assert cut and [len(part) for part in parts] == [6, 5, 5] and 3 not in tokens
    assert [token for part in parts for token in part[1:-1]] == tokens.tolist()
    assert {(part[0], part[-1]) for part in parts} == {(2, 3)}


def test_later_windows_count_and_a_cut_is_reported(best, caplog):
    encoder = replace(best.predictor_.model, fast=None, blend=None)
    plain, telling = encoder.score(["hello " * 40, "hello " * 30 + "refund my money back " * 2]).logits
    assert abs(plain - telling).max() > 0.1 and not caplog.text
    encoder.score(["hello " * 65])
    assert "first 64 tokens" in caplog.text


def test_a_useless_encoder_costs_little(best, tagger, tickets):
    new = tickets.texts[400:], tickets.labels[400:]
    assert best.score(*new) > tagger.score(*new) - 0.03


def test_the_blend_finds_the_true_weights():
    rng = np.random.default_rng(0)
    own, other = rng.normal(0, 2, (2, 5000, 6))
    present = rng.random(own.shape) < expit(0.2 * own + 1.1 * other)
    blend = Blend.fit(Scores.dense(own), Scores.dense(other), present, present | True, np.linspace(0.4, 0.6, 6))
    assert blend.shares().mean(1) == pytest.approx([0.2, 1.1], abs=0.04)


def test_it_predicts_without_torch_or_transformers(best, tiny_encoder, tmp_path):
    best.save(tmp_path / "m")
    script = (
        "import sys; sys.modules.update(torch=None, transformers=None, onnx=None); import polytag;"
        "print(polytag.Predictor.load(sys.argv[1]).predict_proba(['my money back']).tolist())"
    )
    printed = subprocess.check_output([sys.executable, "-c", script, tmp_path / "m"])
    assert json.loads(printed) == best.predict_proba(["my money back", "another text"])[:1].tolist()
    assert b"site-packages" not in (tmp_path / "m").read_bytes()


def test_zero_shot_says_what_it_is_and_can_be_calibrated(run, tiny_encoder, tickets_file):
    Path("names.txt").write_text("refund: money back\nlogin: password reset\nbug\n")
    done = run("train", "--label-names", "names.txt", "--set", f"encoder={tiny_encoder()}")
    assert done.status == 0 and "uncalibrated" in done.out
    assert polytag.load("names.polytag").predict_proba(["refund money back", "bug"]).argmax(1).tolist() == [2, 0]
    assert "uncalibrated" in run("predict", "names.polytag", "--input", "bug").err
    assert "real labels" in run("tune", "names.polytag", "--optimize", "precision=0.9").err
    assert "Expected quality" in run("tune", "names.polytag", tickets_file).out
    assert "names alone" in run("train", "--label-names", "names.txt", "--model", "fast").err


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.txt", "\ufeffrefund: money, back\r\n\r\nlogin\r\n"),
        ("a.txt", "refund\tmoney, back\nlogin"),
        ("a.csv", 'refund,"money, back"\nlogin,\n'),
        ("a.csv", "Description;Label\nmoney, back;refund\n;login\n"),
        ("a.txt", "# Labels\n- refund - money, back\n- login"),
        ("a.yaml", "refund:\n  money, back\nlogin:\n"),
        ("a.txt", "label\tdescription\nrefund\tmoney, back\nlogin\t"),
        ("a.csv", 'Issue type,When to use\nrefund,"money, back"\nlogin,\n'),
        ("a.csv", "refund: money, back\nlogin"),
        ("a.json", '{"refund": "money, back", "login": null}'),
        ("a.json", '[{"name": "refund", "description": "money, back"}, {"name": "login"}]'),
    ],
)
def test_label_names_as_people_write_them(name, content, tmp_path):
    (tmp_path / name).write_text(content, "utf-8", newline="")
    assert label_descriptions(tmp_path / name) == {"refund": "money, back", "login": ""}


def test_a_colon_may_belong_to_a_name(tmp_path):
    (tmp_path / "a.txt").write_text("area: billing\narea: login: passwords\n")
    assert label_descriptions(tmp_path / "a.txt", ["Area: login"]) == {"area: billing": "", "area: login": "passwords"}


def test_label_names_on_one_line_and_near_the_datas(tmp_path):
    (tmp_path / "a.txt").write_text("Mobile App, shipping, c++")
    assert list(label_descriptions(tmp_path / "a.txt", ["mobile_app", "c#"])) == ["mobile_app", "shipping", "c++"]
    with pytest.raises(DataError, match="Did you mean 'shipping'"):
        label_descriptions(["shiping"], ["shipping"])


@pytest.mark.parametrize("constant", [False, True])
def test_a_graph_cannot_read_a_file(constant, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("weights").write_bytes(b"12345678")
    tensor, helper = _outside("w", np.zeros(8, np.uint8)), onnx.helper
    nodes = [
        *[helper.make_node("Constant", [], ["w"], value=tensor)] * constant,
        helper.make_node("Identity", ["w"], ["out"]),
    ]
    out = helper.make_tensor_value_info("out", tensor.data_type, [8])
    graph = helper.make_graph(nodes, "reader", [], [out], [tensor] * (not constant))
    model = helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", 20)])
    with pytest.raises(polytag.ModelFileError, match="weights"):
        Session(np.frombuffer(model.SerializeToString(), np.uint8))()


def test_tuning_again_on_held_out_rows_keeps_their_roles(tickets):
    dev = tickets.texts[400:], tickets.labels[400:]
    tagger = Tagger(settings={"refit": "off"}).fit(tickets.texts[:400], tickets.labels[:400], dev=dev)
    before, after = tagger.predictor_.held_out, tagger.tune(*dev).predictor_.held_out
    assert sorted(zip(after.prints, after.roles, strict=True)) == sorted(zip(before.prints, before.roles, strict=True))


def test_a_description_teaches_a_label_that_no_row_has(tickets):
    tagger = Tagger(label_names={"refund": "", "zoo": "giraffe giraffes"}).fit(tickets.texts, tickets.labels)
    about, other = tagger.predict_proba(["giraffe", "invoice"])[:, list(tagger.classes_).index("zoo")]
    assert about > other
    with pytest.raises(DataError, match="None of the label names"):
        Tagger(label_names=["zoo"]).fit(tickets.texts, tickets.labels)


def test_distilling_copies_the_teacher_and_promises_nothing(noisy_corpus, run):
    teacher = Tagger("br", rules={"max_labels": 3}).fit(*noisy_corpus(1500))
    teacher.save("teacher.polytag")
    Path("texts.txt").write_text("\n".join(noisy_corpus(3000, seed=1)[0]))
    done, new = run("distill", "teacher.polytag", "texts.txt"), noisy_corpus(2000, seed=2)
    student = polytag.load("teacher-fast.polytag")
    assert "teacher's probabilities" in done.out and student.info()["rules"] == {"max_labels": 3}
    assert student.score(*new) == pytest.approx(teacher.score(*new), abs=0.02)
    assert student.info()["estimate"]["metrics"]["micro_f1"] == pytest.approx(student.score(*new), abs=0.04)
    with pytest.raises(SettingError, match="real labels"):
        student.tune(optimize="recall=0.9")
    promised = teacher.distill(noisy_corpus(3000, seed=1)[0], new, Tagger(optimize="recall=0.8"))
    assert promised.info()["guarantees"][0]["holds"]


def test_other_languages_are_noticed(tickets):
    assert not needs_many_languages([*tickets.texts, "naïve café 🙂"])
    for text in ("Ik kan niet inloggen", "荷物が届かない", "Où est mon colis", "Не работает"):
        assert needs_many_languages(tickets.texts[:50] + [text] * 10)


def test_remote_code_is_never_run(tmp_path, tickets):
    config = {"model_type": "own", "auto_map": {"AutoConfig": "own.Config", "AutoModel": "own.Model"}}
    (tmp_path / "config.json").write_text(json.dumps(config))
    (tmp_path / "own.py").write_text("raise SystemExit('ran')")
    with pytest.raises(SettingError, match="never runs"):
        Tagger("best", settings={"encoder": tmp_path}).fit(tickets.texts, tickets.labels)


def test_with_no_network_it_says_what_to_download(tickets, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    with pytest.raises(SettingError, match="hf download some/encoder"):
        Tagger("best", settings={"encoder": "some/encoder"}).fit(tickets.texts, tickets.labels)


def test_word_vectors_from_an_encoder(tiny_encoder):
    from polytag.models.neural.vectors import _from_encoder

    model, tokenizer = load_encoder(tiny_encoder())
    row = model.get_input_embeddings().weight[tokenizer.convert_tokens_to_ids("refund")]
    assert _from_encoder(tiny_encoder(), ["refund"])[0] == pytest.approx(row.detach().numpy())


def test_one_telling_token_is_not_diluted(tiny_encoder):
    encoder = Pretrained(load_encoder(tiny_encoder())[0], 0)
    head = HEADS["independent"](Settings(), encoder, LabelSpace.of(LabelMatrix.from_rows([["a"], []]), "pearson"))
    head.nodes.weight.data, head.nodes.bias.data = torch.eye(encoder.width)[:1], torch.zeros(1)
    hidden = torch.eye(encoder.width)[torch.tensor([[0, 1, 2, 3, 0], [1, 2, 3, 4, 0]])]
    logits = head(pooled(hidden, torch.arange(5).expand(2, 5) < 4))[0]
    assert logits[:, 0].tolist() == pytest.approx([(8 / 2 + 8) / 2, 0])


def test_an_audit_scores_every_row_from_one_training(tickets, tiny_encoder):
    labels = [["shipping"] if at == 7 else row for at, row in enumerate(tickets.labels)]
    found = Tagger("best", settings={"encoder": tiny_encoder(), "epochs": 1}).audit(tickets.texts, labels)
    assert "shipping" not in tickets.labels[7] and 7 in [row["index"] for row in found[:25]]


def test_it_resumes_to_the_same_model(tickets, tiny_encoder, tmp_path, monkeypatch):
    settings = {"encoder": tiny_encoder(), "epochs": 2, "checkpoint_seconds": 0}
    rows, dev = ((tickets.texts[part], tickets.labels[part]) for part in (slice(80), slice(80, 120)))
    whole, step, steps = Tagger("best", settings=settings).fit(*rows, dev=dev), Trainer.step, []

    def cut_off_once(trainer, batch, number):
        steps.append(number)
        if len(steps) == 13:
            raise KeyboardInterrupt
        return step(trainer, batch, number)

    monkeypatch.setattr(Trainer, "step", cut_off_once)
    with pytest.raises(KeyboardInterrupt):
        Tagger("best", settings=settings).fit(*rows, dev=dev, checkpoint=tmp_path / "kept")
    resumed = Tagger("best", settings=settings).fit(*rows, dev=dev, checkpoint=tmp_path / "kept")
    assert steps == [*range(13), *range(12, 20)]
    assert np.array_equal(resumed.predict_proba(dev[0]), whole.predict_proba(dev[0]))
