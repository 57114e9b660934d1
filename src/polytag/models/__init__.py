"""The named models. Each is a row of settings for a family, whose code is imported only when it is used."""

from collections.abc import Mapping
from importlib import import_module
from types import ModuleType
from typing import Any, NamedTuple, Protocol

from polytag.scores import Scores
from polytag.settings import unknown_name
from polytag.texts import Texts


class Model(Protocol):
    @property
    def width(self) -> int:
        """How many labels it scores."""

    def score(self, texts: Texts) -> Scores:
        """Safe to call from several threads. A text's scores do not depend on the others."""


class Preset(NamedTuple):
    """`family` is a package here, with `model.Model` to predict, and `train.Settings` and `train.train`."""

    family: str
    about: str
    settings: Mapping[str, Any] = {}

    def trainer(self) -> ModuleType:
        return import_module(f"polytag.models.{self.family}.train")

    def model_class(self) -> type[Any]:
        kind: type[Any] = import_module(f"polytag.models.{self.family}.model").Model
        return kind


PRESETS = {
    "fast": Preset("sparse", "word and character n-grams, linear"),
    "br": Preset("classical", "binary relevance: one linear SVM a label", {"method": "br"}),
    "cc": Preset("classical", "classifier chain of linear SVMs", {"method": "cc"}),
    "lp": Preset("classical", "label powerset: one linear SVM a label set", {"method": "lp"}),
    "nb": Preset("classical", "multinomial naive Bayes, one a label", {"method": "nb"}),
}


def preset(name: str) -> Preset:
    if name not in PRESETS:
        raise unknown_name("model", str(name), PRESETS)
    return PRESETS[name]
