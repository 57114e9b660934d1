"""Multi-label text classification: `read` a spreadsheet, fit a `Tagger`, `load` it again."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from polytag.errors import DataError, MissingExtraError, ModelFileError, OutputError, PolytagError, SettingError

if TYPE_CHECKING:
    from polytag.data.reader import read
    from polytag.labels.matrix import PartialLabels
    from polytag.predictor import Predictor
    from polytag.tagger import Tagger, load

__version__ = "0.1.0"
__all__ = [
    "DataError",
    "MissingExtraError",
    "ModelFileError",
    "OutputError",
    "PartialLabels",
    "PolytagError",
    "Predictor",
    "SettingError",
    "Tagger",
    "load",
    "read",
]

# Imported on first use: scikit-learn alone takes longer to import than a prediction takes to make.
_HOMES = {
    "read": "data.reader",
    "PartialLabels": "labels.matrix",
    "Predictor": "predictor",
    "Tagger": "tagger",
    "load": "tagger",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'polytag' has no attribute {name!r}")
    return getattr(import_module(f"polytag.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
