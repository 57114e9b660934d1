"""The named models. Each is a row of settings for a family, whose code is imported only when it is used."""

from collections.abc import Mapping
from importlib import import_module
from types import ModuleType
from typing import Any, NamedTuple

from polytag.extras import needing
from polytag.models import papers
from polytag.settings import unknown_name

Row = Mapping[str, Any]
_NONE: Row = {}


class Family(NamedTuple):
    """A package here, with `model.Model` to predict, and `Settings`, `memory` and `train` in `train`."""

    package: str
    extra: str = "torch"  # that predicting needs, if an import fails
    resumes: bool = False  # its training keeps checkpoints
    cross_fits: bool = False  # it heeds `Job.scores_only`
    reads_names: bool = False  # it learns from the labels' names and descriptions
    zero_shot: bool = False  # and from those alone


_SPARSE = Family("sparse", cross_fits=True, reads_names=True)
_PRETRAINED = Family("pretrained", "onnx", resumes=True, cross_fits=True, reads_names=True, zero_shot=True)
_NEURAL = Family("neural", resumes=True)
_CLASSICAL = Family("classical", cross_fits=True)


class Preset(NamedTuple):
    family: Family
    about: str
    settings: Row = _NONE
    published: Mapping[str, Row] = _NONE  # what `--set preset=` adds

    def trainer(self) -> ModuleType:
        with needing("torch", "Training this model"):
            return import_module(f"polytag.models.{self.family.package}.train")

    def model_class(self) -> Any:
        with needing(self.family.extra, "This model"):
            return import_module(f"polytag.models.{self.family.package}.model").Model

    def with_changes(self, given: Row) -> dict[str, Any]:
        """The row's settings, then a published preset's, then the user's."""
        changes = {name: value for name, value in given.items() if name != "preset"}
        return {**self.settings, **self.published_in(given), **changes}

    def published_in(self, given: Row) -> Row:
        name = str(given.get("preset", "default")).strip().lower()
        if name != "default" and name not in self.published:
            raise unknown_name("preset", name, ["default", *self.published])
        return self.published.get(name, {})


def _neural(about: str, published: Mapping[str, Row], **settings: Any) -> Preset:
    return Preset(_NEURAL, about, settings, published)


PRESETS = {
    "fast": Preset(_SPARSE, "word and character n-grams, linear"),
    "best": Preset(_PRETRAINED, "a fine-tuned pretrained encoder, blended with fast"),
    "hseq": _neural("hierarchical sequence-to-sequence", papers.HSEQ, encoder="stacks", head="sequence"),
    "sgm": _neural(
        "sequence generation with a global embedding", papers.SGM,
        encoder="lstm", head="sequence", decoder="flat", label_input="global",
    ),
    "mdc": _neural(
        "dilated convolutions with hybrid attention", papers.MDC,
        encoder="dilated", head="sequence", attention="hybrid",
    ),
    "s2s": _neural("sequence-to-sequence with attention", papers.S2S, encoder="lstm", head="sequence", decoder="flat"),
    "cnn-rnn": _neural(
        "a CNN, then an LSTM over labels", papers.CNN_RNN,
        encoder="cnn", head="sequence", decoder="flat", attention="none", kernels="3,4,5",
    ),
    "lc-rnn": _neural("an LSTM with a label-tree CRF", papers.LC_RNN, encoder="lstm", head="tree"),
    "lstm": _neural("an LSTM with independent labels", papers.LSTM, encoder="lstm", head="independent"),
    "cnn": _neural("a CNN with independent labels", papers.CNN, encoder="cnn", head="independent", kernels="3,4,5"),
    "br": Preset(_CLASSICAL, "binary relevance: one linear SVM a label", {"method": "br"}),
    "cc": Preset(_CLASSICAL, "classifier chain of linear SVMs", {"method": "cc"}),
    "lp": Preset(_CLASSICAL, "label powerset: one linear SVM a label set", {"method": "lp"}),
    "nb": Preset(_CLASSICAL, "multinomial naive Bayes, one a label", {"method": "nb"}),
}  # fmt: skip


def preset(name: str) -> Preset:
    if name not in PRESETS:
        raise unknown_name("model", str(name), PRESETS)
    return PRESETS[name]
