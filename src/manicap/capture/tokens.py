"""`reduce="tokens"`: from labels for positions or words to the positions that make each point."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from manicap.capture.feed import Feed, Input, Pick
from manicap.capture.labels import Column, Labellings
from manicap.capture.points import Labelled
from manicap.capture.records import N_WORDS, NO_LABEL, WORD_IDS, Field
from manicap.capture.sampling import Sample
from manicap.data.labelling import is_missing
from manicap.errors import InputError

SUBWORDS = ("mean", "first", "last")
Span = tuple[Any, list[int]]  # a label, and its positions in the input without padding


@dataclass(frozen=True)
class Alignment:
    """What one labelling's labels stand beside.

    Attributes
    ----------
    sequences : list of fields
        The input's tokens, or its decoder's, or both if they have the same positions. Empty if the labels
        are for the steps of the layers themselves, such as the frames of a waveform.
    by_word : bool
        Whether there is a label for each word, rather than for each position.
    """

    column: Column
    sequences: list[Field]
    by_word: bool = False

    @classmethod
    def find(cls, column: Column, feed: Feed) -> "Alignment":
        """By the first few inputs."""
        pairs = [(one, _labels(column, one)) for one in feed.head]
        fitting = [
            field
            for field in feed.head[0].steps
            if all(
                len(labels) in (len(one.steps[field].kept), one.steps[field].size) for one, labels in pairs
            )
        ]
        if len(fitting) == 2 and any(
            len({tuple(one.steps[field].kept) for field in fitting}) > 1 for one, _ in pairs
        ):
            fitting = fitting[1:] if column.field == "labels" else _without_labelled_padding(fitting, pairs)
        has_words = _knows_words(feed.head[0]) and feed.main in feed.head[0].steps
        if not fitting and (feed.takes_tokens or has_words):
            return cls(column, [feed.main], by_word=has_words)
        return cls(column, fitting)

    def spans(self, one: Input) -> tuple[list[Span], int]:
        """An input's points, and how many positions it has."""
        labels = _labels(self.column, one)
        if self.sequences:
            kept, size = one.steps[self.sequences[0]]
            if self.by_word or (_knows_words(one) and len(labels) not in (len(kept), size)):
                return _word_spans(labels, one, kept), len(kept)
            if len(labels) not in (len(kept), size):
                raise InputError(
                    f"Input {one.row} has {len(kept)} positions but {len(labels)} labels. Give a label for "
                    f"each position, with None or {NO_LABEL} for those that are no point. For a label per "
                    "word, pass what a fast tokenizer returns with is_split_into_words=True."
                )
            labels = labels if len(labels) == len(kept) else [labels[step] for step in kept]
        return [(label, [step]) for step, label in enumerate(labels) if label is not None], len(labels)


def choose_points(
    feed: Feed,
    labellings: Labellings,
    alignments: dict[str | None, Alignment],
    *,
    n_manifolds: int | None,
    n_points: int | None,
    subword: str,
    seed: int,
) -> tuple[list[Input], dict[str | None, Labelled]]:
    """Read every input and sample the points. Gives the inputs that must run, each with its `picks`."""
    samples = {name: Sample(n_manifolds, n_points, seed) for name in alignments}
    all_must_run = len(alignments) < len(labellings.labels)
    inputs: dict[int, Input] = {}
    for one in feed.inputs():
        if all_must_run:
            inputs[one.row] = one
        for name, alignment in alignments.items():
            spans, n_positions = alignment.spans(one)
            for label, positions in spans:
                samples[name].offer(label, (one, positions, n_positions))
    part = {"mean": slice(None), "first": slice(1), "last": slice(-1, None)}[subword]
    labelled = {}
    for name, sample in samples.items():
        chosen = sample.chosen("labels" if name is None else f"labels of {name!r}")
        for point, (_, (one, positions, n_positions)) in enumerate(chosen):
            inputs[one.row] = one
            one.picks.setdefault(name, []).append(Pick(point, positions[part], n_positions))
        rows = [one.row for _, (one, *_) in chosen]
        groups = rows if labellings.groups is None else [int(labellings.groups.values[row]) for row in rows]
        labelled[name] = Labelled([label for label, _ in chosen], groups)
    return list(inputs.values()), labelled


def _labels(column: Column, one: Input) -> list[Any]:
    """An input's labels, with None wherever there is no point."""
    given = column.of(one.row, one.record)
    labels = given.tolist() if hasattr(given, "tolist") else given
    if isinstance(labels, str) or not isinstance(labels, Sequence):
        raise InputError(
            f"With reduce='tokens' each input needs a list of labels, but input {one.row} has {labels!r}."
        )
    labels = [label.tolist() if hasattr(label, "tolist") else label for label in labels]
    if any(isinstance(label, list | dict | set) for label in labels):
        raise InputError(f"Each label must be one number or text, but input {one.row} has {labels!r:.80}.")
    return [None if is_missing(label) or label == NO_LABEL else label for label in labels]


def _knows_words(one: Input) -> bool:
    return WORD_IDS in one.record and WORD_IDS not in one.arguments


def _word_spans(labels: list[Any], one: Input, kept: np.ndarray) -> list[Span]:
    """The positions of each labelled word. Words that were truncated away give no point."""
    words = one.record[WORD_IDS]
    words = words.tolist() if hasattr(words, "tolist") else words
    positions: dict[int, list[int]] = {}
    for position, word in enumerate(words if len(words) == len(kept) else [words[step] for step in kept]):
        if word is not None and word >= 0:
            positions.setdefault(word, []).append(position)
    n_words = one.record.get(N_WORDS)
    surplus = n_words is not None and any(label is not None for label in labels[n_words:])
    if surplus or len(labels) <= max(positions, default=-1):
        raise InputError(
            f"Input {one.row} has {max(positions, default=-1) + 1} words in {len(kept)} tokens, but "
            f"{len(labels)} labels. Tokenize lists of words with is_split_into_words=True, so that the "
            "tokenizer's words are yours."
        )
    return [(labels[word], steps) for word, steps in positions.items() if labels[word] is not None]


def _without_labelled_padding(
    sequences: list[Field], pairs: Iterable[tuple[Input, list[Any]]]
) -> list[Field]:
    """Of the encoder's and the decoder's sequence, the one whose padding has no labels."""

    def fits(field: Field) -> bool:
        return all(
            len(labels) == len(one.steps[field].kept)
            or {step for step, label in enumerate(labels) if label is not None} <= {*one.steps[field].kept}
            for one, labels in pairs
        )

    if len(fitting := [field for field in sequences if fits(field)]) != 1:
        raise InputError(
            f"The labels fit the positions of both {sequences[0]!r} and {sequences[1]!r}. Give each input's "
            "labels without padding, in a list, so that their number says which."
        )
    return fitting
