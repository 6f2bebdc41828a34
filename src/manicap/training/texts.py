"""Sentences and sentence pairs to train on: from users' files, or from a small grammar."""

import csv
import logging
from collections import Counter
from pathlib import Path
from typing import TypeVar

import numpy as np

from manicap import speech
from manicap.errors import InputError
from manicap.speech.text import abridged, counted, plain_text, read_lines

Item = TypeVar("Item")
logger = logging.getLogger("manicap")

_LONGEST = 100  # words; a longer line is cut into pieces, and a longer pair left out
_MOST_TESTED = 1000
_HEADERS = {"source", "src", "input", "target", "tgt", "output", "translation"}
_WORDS = {
    "noun": [
        "cat",
        "dog",
        "bird",
        "child",
        "farmer",
        "king",
        "horse",
        "apple",
        "river",
        "house",
        "tree",
        "boat",
    ],
    "adjective": ["big", "red", "old", "small", "quiet", "happy", "green", "delicious"],
    "verb": ["sees", "likes", "finds", "follows", "paints", "hears", "carries", "wants"],
    "place": ["near", "under", "behind", "with"],
}


def read_sentences(path: Path) -> list[str]:
    """The lines of a text file, or the transcripts of a corpus."""
    if path.is_dir():
        lines = [utterance.text for utterance in speech.load_corpus(path).utterances]
    else:
        lines = [plain_text(line) for _, line in read_lines(path)]
    return [
        " ".join(words[start : start + _LONGEST])
        for words in map(str.split, lines)
        for start in range(0, len(words), _LONGEST)
    ]


def read_pairs(path: Path) -> list[tuple[str, str]]:
    """The first two columns of a file with tabs, bars, semicolons or commas between them."""
    numbers, lines = zip(*read_lines(path) or [(1, "")], strict=True)
    rows = dict(zip(numbers, _columns(lines, path), strict=True))
    n_columns = Counter(map(len, rows.values())).most_common(1)[0][0]
    pairs, left_out = [], []
    for number, cells in rows.items():
        if len(cells) > n_columns:
            raise InputError(
                f"Line {number} of {path} has {len(cells)} columns, and most have {n_columns}. "
                "Put tabs between the columns, or double quotes around text that holds the separator."
            )
        source, target = map(plain_text, [*cells, ""][:2])
        if {source, target} <= _HEADERS or not any(cells):
            continue
        if 0 < len(source.split()) <= _LONGEST and 0 < len(target.split()) <= _LONGEST:
            pairs.append((source, target))
        else:
            left_out.append(number)
    if left_out:
        logger.warning(
            f"Left out lines that are no pair of 1 to {_LONGEST} words each: {abridged(left_out)}."
        )
    return pairs


def _columns(lines: tuple[str, ...], path: Path) -> list[list[str]]:
    """By the first separator that most lines have. Sentences themselves often hold the later ones."""
    for separator in ("\t", "|||", "|", ";", ","):
        if 2 * sum(separator in line for line in lines) > len(lines):
            if separator in ";,":
                return [
                    next(csv.reader([line], delimiter=separator, skipinitialspace=True)) for line in lines
                ]
            return [line.split(separator) for line in lines]
    raise InputError(
        f"{path} holds no sentence pairs. Put a sentence, a tab and its translation on each line."
    )


def hold_out(items: list[Item], rng: np.random.Generator, source: object) -> tuple[list[Item], list[Item]]:
    """Those to train on, and a tenth of the distinct sentences to test on, which training never meets."""

    def sentence(item: Item) -> object:
        return item[0] if isinstance(item, tuple) else item

    distinct = list(dict.fromkeys(map(sentence, items)))
    if len(distinct) < 10:
        raise InputError(
            f"{source} has {counted(len(distinct), 'different sentence')}. Training needs 10 or more."
        )
    tested = {distinct[i] for i in rng.permutation(len(distinct))[: min(len(distinct) // 10, _MOST_TESTED)]}
    return [x for x in items if sentence(x) not in tested], [x for x in items if sentence(x) in tested]


def generate_pairs(count: int, rng: np.random.Generator) -> list[tuple[str, str]]:
    """English sentences, and their translations into an invented language that needs them reordered.

    It spells words backwards, and has no articles. The verb comes last, adjectives follow their noun, and
    "near the tree" becomes "tree near" and goes before its noun.
    """

    def pick(kind: str) -> str:
        return _WORDS[kind][rng.integers(len(_WORDS[kind]))]

    def phrase(depth: int) -> tuple[list[str], list[str]]:
        adjectives, noun = [pick("adjective") for _ in range(rng.integers(3))], pick("noun")
        english, other = ["the", *adjectives, noun], [noun, *adjectives]
        if depth and rng.random() < 0.45:
            place, (inner, translated) = pick("place"), phrase(depth - 1)
            return [*english, place, *inner], [*translated, place, *other]
        return english, other

    pairs = []
    for _ in range(count):
        subject, verb, thing = phrase(2), pick("verb"), phrase(2)
        other = (word[::-1] for word in [*subject[1], *thing[1], verb])
        pairs.append((" ".join([*subject[0], verb, *thing[0]]), " ".join(other)))
    return pairs
