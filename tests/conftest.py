import json
import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import pytest

import polytag
from polytag import cli

TICKETS = Path(polytag.__file__).parent / "example" / "tickets.csv"


@pytest.fixture(scope="session")
def tickets_file():
    return TICKETS


@pytest.fixture(scope="session")
def tickets():
    return polytag.read(TICKETS)


@pytest.fixture(scope="session")
def tagger(tickets):
    """Has not seen the rows from 400 on."""
    return polytag.Tagger().fit(tickets.texts[:400], tickets.labels[:400])


@pytest.fixture(scope="session")
def model_file(tagger, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "tickets.polytag"
    tagger.save(path)
    return path


@pytest.fixture(scope="session")
def noisy_corpus():
    """Makes texts whose words hint at their labels, unreliably. Label 1 mostly comes with label 0."""

    def make(rows, labels=6, seed=0):
        rng = np.random.default_rng(seed)
        marks = rng.random((rows, labels)) < 1.2 / (np.arange(labels) + 3)
        marks[:, 1] = marks[:, 0] ^ (rng.random(rows) < 0.05)
        hinted = rng.random((rows, labels, 3)) < np.where(marks, 0.55, 0.25 / labels)[:, :, None]
        texts = [
            " ".join(
                [
                    *(f"cue{label}x{cue}" for label, cue in np.argwhere(row)),
                    *(f"w{n}" for n in rng.integers(999, size=4)),
                ]
            )
            for row in hinted
        ]
        return texts, [[f"t{label:03}" for label in np.flatnonzero(row)] for row in marks]

    return make


@pytest.fixture(scope="session")
def tiny_encoder(tmp_path_factory, tickets):
    """Makes the folder of an untrained encoder, two layers deep, whose tokenizer knows the tickets' words."""

    @cache
    def make(kind="bert"):
        import tokenizers
        import torch
        import transformers

        specials = {"pad_token": "[PAD]", "unk_token": "[UNK]", "cls_token": "[CLS]", "sep_token": "[SEP]"}
        words = tokenizers.Tokenizer(tokenizers.models.WordLevel(unk_token="[UNK]"))
        words.normalizer = tokenizers.normalizers.Lowercase()
        words.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
        trainer = tokenizers.trainers.WordLevelTrainer(special_tokens=list(specials.values()), show_progress=False)
        words.train_from_iterator([*tickets.texts, "荷物"], trainer)
        words.post_processor = tokenizers.processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2))
        sizes = {"hidden_size": 64, "intermediate_size": 64, "num_hidden_layers": 2, "num_attention_heads": 2}
        own = {"local_attention": 8} if kind == "modernbert" else {}
        config = transformers.AutoConfig.for_model(
            kind, vocab_size=words.get_vocab_size(), pad_token_id=0, **sizes, **own
        )
        folder = tmp_path_factory.mktemp(kind)
        torch.manual_seed(0)
        transformers.AutoModel.from_config(config).save_pretrained(folder)
        transformers.PreTrainedTokenizerFast(tokenizer_object=words, **specials).save_pretrained(folder)
        (folder / "tokenizer_config.json").write_text(json.dumps({"tokenizer_class": "PreTrainedTokenizerFast"}))
        return str(folder)

    return make


@dataclass
class Outcome:
    status: int
    out: str
    err: str


@pytest.fixture
def run(monkeypatch, capsys, tmp_path):
    """Runs the command line in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def command(*words):
        monkeypatch.setattr(sys, "argv", ["polytag", *map(str, words)])
        with pytest.raises(SystemExit) as stopped:
            cli.main()
        return Outcome(stopped.value.code or 0, *capsys.readouterr())

    return command
