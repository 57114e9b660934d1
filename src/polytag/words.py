"""Words in any script, for the models that keep a vocabulary. Saved models depend on these patterns."""

import re

from polytag.texts import folded

# Scripts written without spaces go one character a word; vowel signs stay with their letters.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
_MARKS = "\u0300-\u036f\u0591-\u05bd\u064b-\u065f\u0900-\u0963\u0966-\u0dff"
_WORD = rf"[{_UNSPACED}]|(?:[^\W{_UNSPACED}]++|[{_MARKS}])+"
WORDS = re.compile(_WORD)
WORDS_AND_SYMBOLS = re.compile(rf"{_WORD}|[^\s\ufe0f\u200b-\u200f]")
LETTERS = re.compile("[a-z]+")


def words(text: str, pattern: re.Pattern[str] = WORDS) -> list[str]:
    return pattern.findall(folded([text])[0].decode().lower())
