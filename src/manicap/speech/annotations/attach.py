"""Give each utterance the words and phones that annotation files hold for its recording."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from manicap.errors import InputError
from manicap.speech.annotations.ctm import read_ctm
from manicap.speech.annotations.labels import read_lab
from manicap.speech.annotations.record import Annotation
from manicap.speech.annotations.textgrid import read_textgrid
from manicap.speech.audio import AUDIO_SUFFIXES, find_files
from manicap.speech.corpus import Span, Utterance
from manicap.speech.folder import Folder
from manicap.speech.text import abridged, counted

_FORMATS = {".textgrid": read_textgrid, ".ctm": read_ctm, ".lab": read_lab}
ANNOTATION_SUFFIXES = tuple(_FORMATS)
_SLACK = 0.25  # seconds by which an annotation may outlast its audio


def attach_annotations(
    utterances: list[Utterance], folder: Folder, source: Path | None, *, beside_audio: bool = False
) -> list[Utterance]:
    """Annotations come from `source`, a folder or a file. Else from the corpus's folder, or its audio's."""
    if source:
        paths = [source] if source.is_file() else find_files(source)
    elif beside_audio:
        paths = sorted(
            path for parent in {u.audio.parent for u in utterances} for path in parent.glob("[!.]*")
        )
    else:
        paths = folder.files(*_FORMATS)
    paths = [path for path in paths if path.suffix.lower() in _FORMATS]
    if source and not paths:
        raise InputError(f"Alignments are TextGrid or CTM files, but there are none in {source}.")
    matches = _match(paths, utterances, folder) if paths else {}
    if source and not matches:
        raise InputError(
            f"None of the alignments in {source} ({abridged((path.name for path in paths), 2)}) belongs to a "
            f"recording ({abridged((u.audio.name for u in utterances), 2)}). Their names must match."
            f"{folder.summary()}"
        )
    annotated = []
    for utterance in utterances:
        by_speaker = matches.get(utterance.audio, {})
        if utterance.speaker in by_speaker:
            by_speaker = {"": by_speaker[utterance.speaker]}
        annotated += [part for a in by_speaker.values() for part in _apply(a, utterance)] or [utterance]
    return annotated


def _match(
    paths: list[Path], utterances: list[Utterance], folder: Folder
) -> dict[Path, dict[str, Annotation]]:
    """For each recording, one merged annotation a speaker."""
    index = _Index({utterance.audio for utterance in utterances})
    candidates = defaultdict(list)
    ambiguous = []
    for path, annotations in folder.read_each(lambda path: _FORMATS[path.suffix.lower()](path), paths):
        for annotation in annotations:
            closeness, recordings = index.find(path.parent, annotation.recording)
            end = max((s.end for s in annotation.words + annotation.phones + annotation.sentences), default=0)
            if len(recordings) > 1:
                ambiguous.append(f"{annotation.recording} in {path}")
            elif recordings and end > folder.durations[recordings[0]] + _SLACK:
                folder.problems.append(
                    f"Cannot use {path}: its labels run to {end:.2f} s, but {recordings[0].name} lasts "
                    f"{folder.durations[recordings[0]]:.2f} s."
                )
            elif recordings:
                candidates[recordings[0]].append((closeness, annotation))
    if ambiguous:
        folder.problems.append(
            f"{counted(len(ambiguous), 'annotation')} could belong to several recordings of one name "
            f"({abridged(ambiguous, 1)}). Keep them in folders that mirror the audio's."
        )
    matches: dict[Path, dict[str, Annotation]] = defaultdict(dict)
    for recording, found in candidates.items():
        for _, new in sorted(found, key=lambda pair: -pair[0]):
            old = matches[recording].get(new.speaker, new)
            merged = {name: value or getattr(new, name) for name, value in vars(old).items()}
            matches[recording][new.speaker] = Annotation(**merged)
    return matches


class _Index:
    """Recordings by the ends of their paths, since a name such as SA1 may recur in every folder."""

    def __init__(self, recordings: set[Path]) -> None:
        self._by_ending = defaultdict(list)
        for recording in recordings:
            parts = _parts(recording.with_suffix(""))
            for length in range(1, len(parts) + 1):
                self._by_ending[parts[-length:]].append(recording)

    def find(self, parent: Path, name: str) -> tuple[int, list[Path]]:
        """The recordings whose paths end most like this one, and how many parts they share with it."""
        stem, dot, suffix = name.rpartition(".")
        # NAME.wav.TextGrid and NAME_words.TextGrid both belong to NAME.wav.
        name = stem if dot + suffix.lower() in AUDIO_SUFFIXES else name
        stem = re.sub(r"[_.-](words?|phones?)$", "", name, flags=re.IGNORECASE)
        for spelling in dict.fromkeys((name, stem)):
            parts = _parts(parent / spelling)
            for length in range(len(parts), 0, -1):
                if parts[-length:] in self._by_ending:
                    return length, self._by_ending[parts[-length:]]
        return 0, []


def _parts(path: Path) -> tuple[str, ...]:
    return tuple(part.lower() for part in path.absolute().parts)


def _apply(annotation: Annotation, utterance: Utterance) -> Iterator[Utterance]:
    """The utterance with its annotation, or one for each of the annotation's sentences."""
    if annotation.speaker and annotation.speaker != utterance.speaker:
        utterance = replace(utterance, id=f"{utterance.id}:{annotation.speaker}", speaker=annotation.speaker)
    if annotation.sentences and not (annotation.words or annotation.phones):
        for text, start, end in _within(annotation.sentences, utterance):
            offset = utterance.offset + start
            yield replace(
                utterance, id=f"{utterance.id}@{offset:g}", text=text, offset=offset, duration=end - start
            )
        return
    words = _within(annotation.words, utterance) or utterance.words
    phones = _within(annotation.phones, utterance) or utterance.phones
    text = utterance.text or annotation.text or " ".join(word.label for word in words)
    yield replace(utterance, text=text, words=words, phones=phones)


def _within(spans: tuple[Span, ...], utterance: Utterance) -> tuple[Span, ...]:
    offset = utterance.offset
    shifted = (Span(label, start - offset, end - offset) for label, start, end in spans) if offset else spans
    return tuple(span for span in shifted if 0 <= span.middle <= utterance.duration)
