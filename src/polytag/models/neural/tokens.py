"""From texts to word numbers. Number 0 stands for every word outside the vocabulary."""

from collections import Counter
from collections.abc import Sequence
from itertools import chain, repeat

import numpy as np

from polytag.arrays import Ints
from polytag.models.neural.settings import Settings
from polytag.texts import Texts
from polytag.words import LETTERS, WORDS_AND_SYMBOLS, words

_LONGEST_WORD = 100  # on average, in characters: bounds how much of a huge text is looked at


def split(text: str, settings: Settings) -> list[str]:
    """Up to one word more than `max_tokens`, which shows that the text is too long."""
    pattern, most = LETTERS if settings.tokens == "letters" else WORDS_AND_SYMBOLS, settings.max_tokens + 1
    return words(text.lstrip()[: most * _LONGEST_WORD], pattern)[:most]


def vocabulary_of(texts: Texts, settings: Settings) -> tuple[str, ...]:
    counts = Counter(chain.from_iterable(split(text, settings) for text in texts))
    return tuple(word for word, count in counts.most_common(settings.vocabulary) if count >= settings.min_word_count)


class Tokenizer:
    def __init__(self, vocabulary: Sequence[str], settings: Settings) -> None:
        self._numbers, self._settings = {word: at for at, word in enumerate(vocabulary, 1)}, settings

    def __call__(self, texts: Texts) -> tuple[list[Ints], Ints]:
        """Each text's numbers, and which texts were cut. An empty text is one unknown word."""
        numbered, cut, most = list[Ints](), [], self._settings.max_tokens
        for row, text in enumerate(texts):
            found = split(text, self._settings) or [""]
            numbered.append(np.fromiter(map(self._numbers.get, found, repeat(0)), np.int32, min(len(found), most)))
            if len(found) > most:
                cut.append(row)
        return numbered, np.array(cut, np.int64)
