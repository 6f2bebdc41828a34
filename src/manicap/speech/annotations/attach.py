"""Give each utterance the words and phones that annotation files hold for its recording."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from manicap.errors import InputError
from manicap.speech.annotations.buckeye import read_buckeye
from manicap.speech.annotations.ctm import read_ctm
from manicap.speech.annotations.labels import read_lab
from manicap.speech.annotations.names import RecordingIndex
from manicap.speech.annotations.record import Annotation, check_fit
from manicap.speech.annotations.textgrid import read_textgrid
from manicap.speech.audio import Header
from manicap.speech.channels import channel_indices
from manicap.speech.corpus import Utterance
from manicap.speech.folder import Folder
from manicap.speech.spans import Spans
from manicap.wording import abridged, counted

_FORMATS = {
    ".textgrid": read_textgrid,
    ".ctm": read_ctm,
    ".lab": read_lab,
    ".words": read_buckeye,
    ".phones": read_buckeye,
}
ANNOTATION_SUFFIXES = tuple(_FORMATS)


class Voice(NamedTuple):
    """All that is known of one speaker in a recording, and the index of their channel if one is named."""

    annotation: Annotation
    channel: int | None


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
        raise InputError(
            f"Alignments are TextGrid, CTM, .lab, .words or .phones files, but there are none in {source}."
        )
    matches = _match(paths, utterances, folder) if paths else {}
    if source and not matches:
        raise InputError(
            f"None of the alignments in {source} ({abridged((path.name for path in paths), 2)}) belongs to a "
            f"recording ({abridged((u.audio.name for u in utterances), 2)}). Their names must match."
            f"{folder.summary()}"
        )
    annotated = []
    for utterance in utterances:
        voices = matches.get(utterance.audio, [])
        # A manifest may already have said who speaks, or on which channel.
        named = [voice for voice in voices if voice.annotation.speaker == utterance.speaker]
        on_channel = [
            Voice(annotation._replace(speaker=""), channel)
            for annotation, channel in voices
            if channel is not None and channel == utterance.channel
        ]
        voices = named or on_channel or voices
        annotated += [part for voice in voices for part in _apply(voice, utterance)] or [utterance]
    return annotated


def _match(paths: list[Path], utterances: list[Utterance], folder: Folder) -> dict[Path, list[Voice]]:
    """The voices of each recording."""
    index = RecordingIndex(dict.fromkeys(utterance.audio for utterance in utterances))
    candidates = defaultdict(list)
    ambiguous = []
    for path, annotations in folder.read_each(lambda path: _FORMATS[path.suffix.lower()](path), paths):
        for annotation in annotations:
            closeness, recordings = index.find(path, annotation.recording)
            if len(recordings) > 1:
                ambiguous.append(f"{annotation.recording} in {path}")
            elif recordings:
                try:
                    check_fit(path, annotation.end, recordings[0], folder.headers[recordings[0]].duration)
                    candidates[recordings[0]].append((closeness, annotation))
                except InputError as error:
                    folder.problems.append(str(error))
    if ambiguous:
        folder.problems.append(
            f"{counted(len(ambiguous), 'annotation')} could belong to several recordings of one name "
            f"({abridged(ambiguous, 1)}). Keep them in folders that mirror the audio's."
        )
    voices = {}
    for recording, found in candidates.items():
        try:
            voices[recording] = _voices(found, folder.headers[recording])
        except InputError as error:
            folder.problems.append(f"Cannot use the annotation of {recording}: {error}.")
    return voices


def _voices(found: list[tuple[int, Annotation]], header: Header) -> list[Voice]:
    """Merge the annotations of each speaker. Each tier comes from the closest file that has it."""
    names = {annotation.channel for _, annotation in found} - {""}
    indices = channel_indices(names)
    # Tools call the first channel 1 or A, so two names may be one channel.
    several = len({indices.get(name, 0 if name.isdecimal() else name) for name in names}) > 1
    merged: dict[str, Annotation] = {}
    for _, new in sorted(found, key=lambda pair: -pair[0]):
        if several and new.channel:
            new = new._replace(speaker=f"{new.recording}-{new.channel}")
        old = merged.get(new.speaker, new)
        kept = {tier: value for tier, value in old._asdict().items() if value}
        merged[new.speaker] = new._replace(**kept)._replace(tiers={**new.tiers, **old.tiers})
    return [Voice(each, header.channel(indices.get(each.channel))) for each in merged.values()]


def _apply(voice: Voice, utterance: Utterance) -> Iterator[Utterance]:
    """The utterance with its annotation, or one for each of the annotation's sentences."""
    annotation = voice.annotation
    if annotation.speaker and annotation.speaker != utterance.speaker:
        utterance = replace(utterance, id=f"{utterance.id}:{annotation.speaker}", speaker=annotation.speaker)
    if voice.channel is not None and utterance.channel is None:
        utterance = replace(utterance, channel=voice.channel)
    stretch = utterance.offset, utterance.duration
    if annotation.sentences and not (annotation.words or annotation.phones):
        for text, start, end in annotation.sentences.within(*stretch):
            start, end = max(start, 0.0), min(end, utterance.duration)
            if start < end:
                offset, duration = utterance.offset + start, end - start
                name, tiers = f"{utterance.id}@{offset:g}", _tiers(annotation, offset, duration)
                yield replace(utterance, id=name, text=text, offset=offset, duration=duration, tiers=tiers)
        return
    words = annotation.words.within(*stretch) or utterance.words
    phones = annotation.phones.within(*stretch) or utterance.phones
    text = utterance.text or annotation.text or " ".join(words.labels)
    yield replace(utterance, text=text, words=words, phones=phones, tiers=_tiers(annotation, *stretch))


def _tiers(annotation: Annotation, offset: float, duration: float) -> dict[str, Spans]:
    return {
        name: inside for name, spans in annotation.tiers.items() if (inside := spans.within(offset, duration))
    }
