"""Pretrained encoders, from the Hugging Face hub or a folder. Code that comes with one is never run."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
import transformers

from polytag.errors import SettingError


def load_encoder(name: str, **options: Any) -> tuple[Any, Any]:
    """The model, in float32, and its tokenizer."""
    if (Path(name).is_absolute() or name.startswith((".", "~"))) and not Path(name).expanduser().is_dir():
        raise SettingError(f"There is no folder {name} to load an encoder from. Check the path.")
    name = str(Path(name).expanduser()) if name.startswith("~") else name
    try:
        with _quietly():
            model = transformers.AutoModel.from_pretrained(
                name, trust_remote_code=False, dtype=torch.float32, **options
            )
            return model, transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False)
    except (OSError, ValueError) as error:
        cause = str(error).strip().partition("\n")[0]
        if "trust_remote_code" in str(error):
            remedy = "It needs code of its own, which polytag never runs. Choose another."
        elif Path(name).is_dir():
            remedy = "The folder must hold what `save_pretrained` writes, for both the model and its tokenizer."
        else:
            remedy = (
                f"Check the name. With no network here, run `hf download {name} --local-dir encoder` elsewhere, "
                "copy that folder, and give its path in place of the name."
            )
        raise SettingError(f"Cannot load the encoder {name}: {cause} {remedy}") from error


@contextmanager
def _quietly() -> Iterator[None]:
    """Transformers reports each unused weight of a language model's own head."""
    logging = transformers.logging
    level, hide_bars = logging.get_verbosity(), logging.is_progress_bar_enabled() and not sys.stderr.isatty()
    logging.set_verbosity(logging.get_log_levels_dict()["error"])
    if hide_bars:
        logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(level)
        if hide_bars:
            logging.enable_progress_bar()
