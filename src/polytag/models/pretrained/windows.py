"""From texts to an encoder's tokens. A long text is read in windows, each of which looks like a text of its own."""

import json
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from tokenizers import Tokenizer

from polytag.arrays import Array, Ints, expect
from polytag.errors import ModelFileError

_LONGEST_TOKEN = 16  # on average, in characters: bounds how much of a huge text is looked at
_FIRST_WINDOW_SHARE = 0.5  # of training's draws: a text's opening tends to say most


@dataclass(frozen=True, eq=False)
class Windows:
    tokenizer: Array  # (bytes,) uint8: its JSON
    opening: tuple[int, ...]  # the special tokens around each window
    closing: tuple[int, ...]
    size: int  # tokens in a window, without those
    budget: int  # tokens that are read of a text

    @classmethod
    def of(cls, tokenizer: Tokenizer, size: int, budget: int) -> Self:
        plain = json.loads(tokenizer.to_str()) | {"truncation": None, "padding": None}
        probe = Tokenizer.from_str(text := json.dumps(plain, ensure_ascii=False)).encode("a")
        first, last = np.flatnonzero(np.array(probe.special_tokens_mask) == 0)[[0, -1]]
        opening, closing = tuple(probe.ids[:first]), tuple(probe.ids[last + 1 :])
        return cls(np.frombuffer(text.encode(), np.uint8), opening, closing, size, budget)

    def check(self) -> None:
        expect(self.tokenizer, np.uint8, None)
        if min(self.size, self.budget) < 1 or self._parsed is None:
            raise ModelFileError("its windows are empty")

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_parsed"}

    @cached_property
    def _parsed(self) -> Tokenizer:
        try:
            tokenizer = Tokenizer.from_buffer(self.tokenizer.tobytes())
        except Exception as error:  # the library raises nothing narrower
            raise ModelFileError("its tokenizer cannot be read") from error
        tokenizer.encode_special_tokens = True  # "[SEP]" in a user's text is text
        return tokenizer

    def tokens(self, text: str) -> tuple[Ints, bool]:
        """Those within the budget, and whether that left any text unread."""
        text, most = text.strip(), self.budget * _LONGEST_TOKEN
        # The batch call is the one that lets other threads run.
        (found,) = self._parsed.encode_batch_fast([text[:most].encode(errors="replace").decode()], False, False)
        return np.array(found.ids[: self.budget], np.int32), len(found) > self.budget or len(text) > most

    def wrapped(self, tokens: Ints) -> Ints:
        """Never empty, even for a tokenizer with no special tokens."""
        return np.array([*self.opening, *tokens.tolist(), *self.closing] or [0], np.int64)

    def cut(self, tokens: Ints) -> list[Ints]:
        """Windows of equal length that cover the text."""
        parts = [tokens] if len(tokens) <= self.size else np.array_split(tokens, -(-len(tokens) // self.size))
        return [self.wrapped(part) for part in parts]

    def drawn(self, tokens: Ints, rng: np.random.Generator) -> Ints:
        """One window, for a training step."""
        spare = len(tokens) - self.size
        start = 0 if spare <= 0 or rng.random() < _FIRST_WINDOW_SHARE else rng.integers(spare + 1)
        return self.wrapped(tokens[start : start + self.size])
