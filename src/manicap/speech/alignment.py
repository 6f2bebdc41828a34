"""Word and phone times for English speech that comes with transcripts only, from pocketsphinx."""

import hashlib
import json
import logging
import os
import re
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import platformdirs

from manicap.errors import InputError, needs_extra
from manicap.parallel import thread_count
from manicap.progress import progress
from manicap.speech.corpus import Corpus, Span, Utterance
from manicap.speech.text import abridged, counted, plain_word
from manicap.study.folder import write_atomically

logger = logging.getLogger("manicap")

_FORMAT = 1
_FRAME = 0.01  # seconds
_SECONDS_A_PROCESS = 60  # less audio than this does not repay starting a process
# A rough pronunciation is enough to carry the alignment across a word that the dictionary lacks.
_SOUNDS = {
    "ch": "CH",
    "sh": "SH",
    "th": "TH",
    "ph": "F",
    "ng": "NG",
    "ck": "K",
    "qu": "K W",
    "ee": "IY",
    "ea": "IY",
    "oo": "UW",
    "ou": "AW",
    "ai": "EY",
    "ay": "EY",
    "er": "ER",
    "a": "AE",
    "e": "EH",
    "i": "IH",
    "o": "AA",
    "u": "AH",
    "y": "IY",
    "c": "K",
    "h": "HH",
    "j": "JH",
    "q": "K",
    "x": "K S",
    **{letter: letter.upper() for letter in "bdfgklmnprstvwz"},
}


def align(corpus: Corpus, *, phones: bool = False, n_jobs: int | None = None) -> Corpus:
    """The corpus with word times, and with phone times too if `phones`.

    If most utterances have them already, it is returned as it is, so that two sets of symbols never mix.
    Otherwise every transcript is aligned. Results are kept in the user's cache folder, or in $MANICAP_CACHE.
    """
    n_timed = sum(bool(u.phones if phones else u.words) for u in corpus.utterances)
    transcribed = [utterance for utterance in corpus.utterances if utterance.text]
    if n_timed and 2 * n_timed >= len(transcribed):
        return corpus
    if not transcribed:
        raise InputError(
            f"{corpus.path} has neither transcripts nor {'phone' if phones else 'word'} times. Put NAME.txt "
            "or NAME.TextGrid beside each recording, or name a folder of alignments with --alignments."
        )
    files = {utterance: _cache_file(utterance) for utterance in transcribed}
    missing = [utterance for utterance in transcribed if not files[utterance].exists()]
    if missing:
        _align_all(missing, files, n_jobs)
    aligned = {u: _with_times(u, json.loads(files[u].read_text(encoding="utf-8"))) for u in transcribed}
    failed = [utterance.id for utterance in aligned.values() if not utterance.words]
    if 2 * len(failed) > len(transcribed):
        raise InputError(
            f"pocketsphinx could not align {len(failed)} of {counted(len(transcribed), 'utterance')} "
            f"({abridged(failed, 3)}). It needs English speech that matches its transcript. "
            "Name a folder of alignments with --alignments."
        )
    if failed and missing:
        logger.warning(f"These do not match their transcripts, and have no times: {abridged(failed)}.")
    return replace(
        corpus, utterances=tuple(aligned.get(u, replace(u, words=(), phones=())) for u in corpus.utterances)
    )


def cache_folder() -> Path:
    """Where manicap keeps what it can make again."""
    return Path(os.environ.get("MANICAP_CACHE") or platformdirs.user_cache_dir("manicap"))


def _cache_file(utterance: Utterance) -> Path:
    audio = utterance.audio.resolve()
    state = audio.stat()
    key = (_FORMAT, str(audio), state.st_size, state.st_mtime_ns, utterance.offset, utterance.duration)
    name = hashlib.sha256(repr((key, utterance.text)).encode()).hexdigest()
    return cache_folder() / "alignments" / name[:2] / f"{name[2:32]}.json"


def _with_times(utterance: Utterance, times: dict[str, Any]) -> Utterance:
    words, phones = (tuple(Span(*span) for span in times[tier]) for tier in ("words", "phones"))
    return replace(utterance, words=words, phones=phones)


def _align_all(utterances: list[Utterance], files: dict[Utterance, Path], n_jobs: int | None) -> None:
    words = {word for utterance in utterances for word in utterance.text.split()}
    unknown = sorted(word for word in words if not _in_dictionary(word))
    if len(unknown) > max(10, len(words) / 2):
        raise InputError(
            f"pocketsphinx aligns English, but most of these words are not ({abridged(unknown, 5)}). "
            "Align them with another tool, and name its TextGrid or CTM files with --alignments."
        )
    seconds = sum(utterance.duration for utterance in utterances)
    logger.warning(
        f"Aligning {counted(len(utterances), 'utterance')} ({seconds / 60:,.1f} min) as English with "
        f"pocketsphinx. The times are kept in {cache_folder() / 'alignments'}."
    )
    # Processes, since pocketsphinx holds the GIL.
    n_processes = min(thread_count(n_jobs), 1 + int(seconds // _SECONDS_A_PROCESS))
    tasks = (joblib.delayed(_align_one)(utterance, files[utterance]) for utterance in utterances)
    with progress("Aligning", len(utterances)) as advance:
        for _ in joblib.Parallel(n_processes, return_as="generator_unordered")(tasks):
            advance(1)


@cache
def _decoder() -> tuple[Any, set[str]]:
    """This process's decoder, and the words whose pronunciations it was told."""
    with needs_extra("speech"):
        from pocketsphinx import Decoder
    return Decoder(lm=None, bestpath=False, beam=1e-80, pbeam=1e-80, wbeam=1e-60, loglevel="FATAL"), set()


def _in_dictionary(word: str) -> bool:
    decoder, guessed = _decoder()
    return word not in guessed and decoder.lookup_word(word) is not None


def _align_one(utterance: Utterance, file: Path) -> None:
    decoder, guessed = _decoder()
    for word in utterance.text.split():
        if decoder.lookup_word(word) is None:
            letters = re.findall("|".join(_SOUNDS), re.sub(r"([^aeiou])\1", r"\1", word))
            decoder.add_word(word, " ".join(_SOUNDS[letter] for letter in letters) or "+SPN+", False)
            guessed.add(word)
    words, phones = [], []
    for entry in _decode(decoder, utterance):
        if word := plain_word(entry.name):
            words.append(_span(word, entry))
            phones += [_span(phone.name, phone) for phone in entry if word not in guessed]
    if len(words) < len(list(filter(plain_word, utterance.text.split()))):
        words, phones = [], []
    file.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(file, json.dumps({"format": _FORMAT, "words": words, "phones": phones}))


def _decode(decoder: Any, utterance: Utterance) -> Any:
    """The aligned words, each holding its phones; none if the audio does not fit the text."""
    samples = (utterance.read().clip(-1, 1) * 32767).astype(np.int16).tobytes()

    def listen() -> None:
        # Otherwise the noise estimate carries over, and times depend on what was aligned before.
        decoder.reinit_feat()
        decoder.start_utt()
        decoder.process_raw(samples, full_utt=True)
        decoder.end_utt()

    try:
        decoder.set_align_text(utterance.text)
        listen()
        decoder.set_alignment()
        listen()
    except RuntimeError:
        return ()
    return decoder.get_alignment() or ()


def _span(label: str, entry: Any) -> Span:
    return Span(label, round(entry.start * _FRAME, 2), round((entry.start + entry.duration) * _FRAME, 2))
