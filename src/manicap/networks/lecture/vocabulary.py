"""Sentences as numbers."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Self

import torch
from torch.nn.utils.rnn import pad_sequence

from manicap.errors import InputError
from manicap.speech.text import plain_text

PAD, START, END, UNKNOWN = range(4)
_MARKS = ["<pad>", "<s>", "</s>", "<unk>"]
_MOST_WORDS = 20_000


class Vocabulary:
    """Numbers the four marks and then `words`. Text is read in lower case, without punctuation."""

    def __init__(self, words: Sequence[str]) -> None:
        self.words = list(words)
        self.tokens = _MARKS + self.words
        self._numbers = {token: number for number, token in enumerate(self.tokens)}

    @classmethod
    def of(cls, sentences: Iterable[str], *, least: int = 1) -> Self:
        """The commonest words among those that occur `least` times."""
        counts = Counter(word for sentence in sentences for word in plain_text(sentence).split())
        return cls([word for word, count in counts.most_common(_MOST_WORDS) if count >= least])

    def __len__(self) -> int:
        return len(self.tokens)

    def encode(self, sentence: str) -> torch.Tensor:
        """Its words, and </s>."""
        if not isinstance(sentence, str):
            raise InputError(f"A sentence is text, not a {type(sentence).__name__}. Pass one at a time.")
        return torch.tensor(
            [*(self._numbers.get(word, UNKNOWN) for word in plain_text(sentence).split()), END]
        )

    def batch(self, sentences: Iterable[str]) -> torch.Tensor:
        """(sentences, steps), padded."""
        return pad_sequence([self.encode(sentence) for sentence in sentences], batch_first=True)

    def count(self, sentences: Iterable[str]) -> int:
        """Their tokens, with each </s>."""
        return sum(len(self.encode(sentence)) for sentence in sentences)

    def decode(self, numbers: Iterable[int]) -> str:
        return " ".join(self.tokens[number] for number in numbers if number > END)


def shifted(tokens: torch.Tensor) -> torch.Tensor:
    """What a decoder has seen before each token: <s>, and the earlier ones."""
    return torch.nn.functional.pad(tokens[:, :-1], (1, 0), value=START)


def numbered_words(count: int) -> list[str]:
    """A stand-in vocabulary, for a network that is built without data."""
    return [f"w{number}" for number in range(count)]
