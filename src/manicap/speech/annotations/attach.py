"""Give each utterance the words and phones that annotation files hold for its recording."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from manicap.errors import InputError
from manicap.speech.annotations.ctm import read_ctm
from manicap.speech.annotations.labels import read_lab
from manicap.speech.annotations.names import RecordingIndex
from manicap.speech.annotations.record import Annotation, check_fit
from manicap.speech.annotations.textgrid import read_textgrid
from manicap.speech.corpus import Utterance
from manicap.speech.folder import Folder
from manicap.wording import abridged, counted

_FORMATS = {".textgrid": read_textgrid, ".ctm": read_ctm, ".lab": read_lab}
ANNOTATION_SUFFIXES = tuple(_FORMATS)


def attach_annotations(
    utterances: list[Utterance], folder: Folder, source: Path | None, *, beside_audio: bool = False
) -> list[Utterance]:
    """Annotations come from `source`, a folder or a file. Else from the corpus's folder, or its audio's."""
    if source:
        paths = [source] if source.is_file() else folder.find(source)
    elif beside_audio:
        paths = sorted(
            path for parent in {u.audio.parent for u in utterances} for path in parent.glob("[!.]*")
        )
    else:
        paths = folder.files(*_FORMATS)
    paths = [path for path in paths if path.suffix.lower() in _FORMATS]
    if source and not paths:
        raise InputError(f"Alignments are TextGrid, CTM or .lab files, but there are none in {source}.")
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
    index = RecordingIndex(dict.fromkeys(utterance.audio for utterance in utterances))
    candidates = defaultdict(list)
    ambiguous = []
    for path, annotations in folder.read_each(lambda path: _FORMATS[path.suffix.lower()](path), paths):
        for annotation in annotations:
            closeness, recordings = index.find(path, annotation.recording)
            if len(recordings) > 1:
                ambiguous.append(f"{annotation.recording} in {path}")
            elif recordings:
                end = max(annotation.words.end, annotation.phones.end, annotation.sentences.end)
                try:
                    check_fit(path, end, recordings[0], folder.durations[recordings[0]])
                    candidates[recordings[0]].append((closeness, annotation))
                except InputError as error:
                    folder.problems.append(str(error))
    if ambiguous:
        folder.problems.append(
            f"{counted(len(ambiguous), 'annotation')} could belong to several recordings of one name "
            f"({abridged(ambiguous, 1)}). Keep them in folders that mirror the audio's."
        )
    return {recording: _merged(found) for recording, found in candidates.items()}


def _merged(found: list[tuple[int, Annotation]]) -> dict[str, Annotation]:
    """By speaker. Each tier comes from the closest file that has it."""
    merged: dict[str, Annotation] = {}
    for _, new in sorted(found, key=lambda pair: -pair[0]):
        old = merged.get(new.speaker, new)._asdict()
        merged[new.speaker] = new._replace(**{tier: value for tier, value in old.items() if value})
    return merged


def _apply(annotation: Annotation, utterance: Utterance) -> Iterator[Utterance]:
    """The utterance with its annotation, or one for each of the annotation's sentences."""
    if annotation.speaker and annotation.speaker != utterance.speaker:
        utterance = replace(utterance, id=f"{utterance.id}:{annotation.speaker}", speaker=annotation.speaker)
    stretch = utterance.offset, utterance.duration
    if annotation.sentences and not (annotation.words or annotation.phones):
        for text, start, end in annotation.sentences.within(*stretch):
            start, end = max(start, 0.0), min(end, utterance.duration)
            if start < end:
                offset = utterance.offset + start
                name = f"{utterance.id}@{offset:g}"
                yield replace(utterance, id=name, text=text, offset=offset, duration=end - start)
        return
    words = annotation.words.within(*stretch) or utterance.words
    phones = annotation.phones.within(*stretch) or utterance.phones
    text = utterance.text or annotation.text or " ".join(words.labels)
    yield replace(utterance, text=text, words=words, phones=phones)
