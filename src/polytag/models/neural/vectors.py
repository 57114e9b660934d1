"""Where word vectors start from: the training texts, a text file of vectors, or a pretrained encoder."""

import gzip
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from scipy.sparse import csr_array
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from polytag.arrays import Floats, Ints
from polytag.errors import DataError, SettingError
from polytag.models.neural.settings import Settings
from polytag.texts import lengths_of

_FILE_NAME = re.compile(r".*\.(txt|vec|gz|bin|zip)", re.IGNORECASE)
_MOST_TEXTS = 100_000
_NOISE = 0.3  # keeps words apart that always occur together


def check_source(source: str) -> None:
    if _FILE_NAME.fullmatch(source) and not Path(source).is_file():
        raise SettingError(f"There is no file of vectors {source}. Check the path.")


def starting_vectors(
    vocabulary: Sequence[str], texts: Sequence[Ints], settings: Settings, seed: int
) -> tuple[Floats, list[str]]:
    """(1 + words, width) vectors, and notes for the user."""
    rng, source = np.random.default_rng(seed), settings.vectors
    if source in ("random", "corpus"):
        vectors = rng.standard_normal((len(vocabulary) + 1, settings.embedding or settings.size), np.float32)
        if source == "corpus":
            topics = _topics(texts, len(vectors), vectors.shape[1], seed)
            vectors[:, : topics.shape[1]] = topics + _NOISE * vectors[:, : topics.shape[1]]
        return vectors, []
    found = from_file(Path(source), vocabulary) if Path(source).is_file() else _from_encoder(source, vocabulary)
    has_vector = np.asarray(found.any(1))
    if not has_vector.any():
        raise DataError(f"{source} has a vector for none of the training words. Check its language.")
    if (settings.embedding or 0) > found.shape[1]:
        raise SettingError(
            f"{source} has {found.shape[1]} dimensions. Give --set embedding={found.shape[1]}, or fewer."
        )
    if settings.embedding and settings.embedding < found.shape[1]:
        centred = found[has_vector] - found[has_vector].mean(0)
        axes = np.linalg.eigh(centred.T @ centred)[1][:, ::-1][:, : settings.embedding]
        found = (found - found[has_vector].mean(0)) @ axes * has_vector[:, None]
    if settings.vector_rate or not Path(source).is_file():  # a file's frozen vectors stay as published
        found /= found[has_vector].std()
    note = f"{source} has vectors for {has_vector.sum():,} of {len(vocabulary):,} words. The others start at zero."
    return np.pad(found, ((1, 0), (0, 0))).astype(np.float32), [note]


def from_file(path: Path, vocabulary: Sequence[str]) -> Floats:
    """GloVe, word2vec or fastText text, perhaps gzipped. The first spelling of a word, the commonest, counts."""
    wanted, vectors = {word: at for at, word in enumerate(vocabulary)}, None
    try:
        with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8-sig", newline="\n") as file:
            for number, line in enumerate(file, 1):
                word, _, numbers = line.partition(" ")
                if not line.strip() or (number == 1 and word.isdecimal() and numbers.strip().isdecimal()):
                    continue  # word2vec and fastText begin with their sizes
                if vectors is None:
                    vectors = np.zeros((len(vocabulary), len(np.array(numbers.split(), np.float32))), np.float32)
                # More parts than dimensions mean that the word has spaces in it.
                if word.casefold() in wanted and len(parts := numbers.split()) <= vectors.shape[1]:
                    vectors[wanted.pop(word.casefold())] = np.array(parts, np.float32).reshape(vectors.shape[1])
    except (ValueError, OSError, EOFError) as error:
        raise DataError(
            f"Cannot read the vectors in {path} ({error}). Give a text file with a word and its numbers on each line."
        ) from error
    if vectors is None or not vectors.shape[1] or not np.isfinite(vectors).all():
        raise DataError(f"{path} holds no usable vectors. Give a text file with a word and its numbers on each line.")
    return vectors


def _from_encoder(name: str, vocabulary: Sequence[str]) -> Floats:
    """A word's vector is the mean of its pieces' input embeddings."""
    from polytag.models.neural.hub import load_encoder

    model, tokenizer = load_encoder(name)
    table = model.get_input_embeddings().weight.detach().float().numpy()
    pieces = tokenizer([f" {word}" for word in vocabulary], add_special_tokens=False)["input_ids"]
    known = ([piece for piece in word if piece != tokenizer.unk_token_id] for word in pieces)
    return np.array([table[word].sum(0) / max(1, len(word)) for word in known])


def _topics(texts: Sequence[Ints], words: int, width: int, seed: int) -> Floats:
    """Latent semantic analysis: words that occur in the same texts start close together."""
    texts = texts[:: len(texts) // _MOST_TEXTS + 1]
    starts = np.concatenate([[0], lengths_of(texts).cumsum()])
    counts = csr_array((np.ones(starts[-1], np.float32), np.concatenate(texts), starts), (len(texts), words))
    counts.sum_duplicates()
    rarity = np.log((len(texts) + 1) / (np.bincount(counts.indices, minlength=words) + 0.5)).astype(np.float32)
    counts.data = np.log1p(counts.data) * rarity[counts.indices]
    _, _, axes = randomized_svd(normalize(counts), min(width, *counts.shape), n_iter=2, random_state=seed % 2**32)
    topics: Floats = normalize(axes.T) * np.sqrt(len(axes))
    return topics
