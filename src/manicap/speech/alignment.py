"""Word and phone times for English speech that comes with transcripts only, from pocketsphinx."""

import hashlib
import json
import logging
import os
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import joblib
import numpy as np

from manicap.disk import write_atomically
from manicap.errors import InputError, needs_extra
from manicap.parallel import thread_count
from manicap.progress import progress
from manicap.speech.corpus import Corpus, Utterance
from manicap.speech.files import cause_of
from manicap.speech.spans import NO_SPANS, Spans
from manicap.speech.sphinx import Fit, find_times, fit_of_transcript, pronunciation
from manicap.wording import abridged, counted

with needs_extra("speech"):
    import platformdirs

logger = logging.getLogger("manicap")

_FORMAT = 2
_SECONDS_A_PROCESS = 120  # less audio than this does not repay starting a process
_LANGUAGE_COLUMNS = ("language", "locale", "lang")
_ENGLISH = re.compile(r"en|eng|en[-_].+|.*english.*", re.IGNORECASE)
# English has a few unknown words in a hundred. Other languages in its alphabet have a fifth or more.
_MOST_UNKNOWN, _MOST_UNKNOWN_IN_ONE = 0.15, 0.4
_N_PROBES, _PROBE_SECONDS = 40, 25
# Medians on isolated words, which are hardest: English at 8 kHz gives Fit(-72, 20), and Arabic Fit(-94, 0).
_POOR_FIT = Fit(score=-80, lead=12)
_REMEDY = "Align it with another tool, and name its TextGrid or CTM files with --alignments."


def align(corpus: Corpus, *, phones: bool = False, n_jobs: int | None = None) -> Corpus:
    """Find when each word of a corpus is said, from its English transcripts.

    `choose_clips` needs no call of this: it aligns just the utterances that it takes clips from.

    Parameters
    ----------
    corpus : Corpus
        If most of its utterances have times already, it is returned as it is, so that two sets of symbols
        never mix. Speech that is not English, or not what its transcripts say, is refused.
    phones : bool, default False
        Find the phones' times too, which takes several times as long.
    n_jobs : int, optional
        The number of processes. By default every core.

    Returns
    -------
    Corpus
        With the times. They are also kept in the user's cache folder, or in $MANICAP_CACHE.

    Examples
    --------
    >>> take = mc.speech.Utterance("take1", "take1.wav", "ann", 2.0, "hello", [("hello", 0.5, 1.0)])
    >>> corpus = mc.speech.Corpus("takes", "recordings", (take,))
    >>> mc.speech.align(corpus) is corpus  # it has its times already
    True
    """
    if has_times(corpus, phones=phones):
        return corpus
    aligner = Aligner(corpus, phones=phones, n_jobs=n_jobs)
    aligned = dict(zip(aligner.candidates, aligner.align(aligner.candidates), strict=True))
    utterances = (aligned.get(u) or replace(u, words=NO_SPANS, phones=NO_SPANS) for u in corpus.utterances)
    return replace(corpus, utterances=tuple(utterances))


def has_times(corpus: Corpus, *, phones: bool) -> bool:
    """Whether at least half as many utterances have times as have a transcript."""
    n_timed = sum(bool(u.phones if phones else u.words) for u in corpus.utterances)
    return n_timed > 0 and 2 * n_timed >= sum(bool(u.text) for u in corpus.utterances)


class Aligner:
    """Aligns any of `candidates`: the utterances of a corpus that have an English transcript."""

    def __init__(self, corpus: Corpus, *, phones: bool, n_jobs: int | None) -> None:
        transcribed = [utterance for utterance in corpus.utterances if utterance.text]
        if not transcribed:
            tiers = corpus.tiers
            raise InputError(
                f"{corpus.path} has neither transcripts nor {'phone' if phones else 'word'} times. Put "
                "NAME.txt or NAME.TextGrid beside each recording, or name a folder of them with --alignments."
                + f" Its tiers are {abridged(tiers)}: give one to --by, or name it 'words' or 'phones'."
                * bool(tiers)
            )
        self.candidates = _in_english(transcribed, corpus.path)
        self._path, self._phones, self._n_jobs = corpus.path, phones, n_jobs
        self._has_listened = False
        self._keeping = True
        self._n_tried = self._n_failed = 0

    def align(self, utterances: list[Utterance]) -> list[Utterance]:
        """Each with its times, or with none if its audio does not fit its transcript."""
        aligned = {u: found for u in utterances if (found := _recall(u, self._phones))}
        if missing := [utterance for utterance in utterances if utterance not in aligned]:
            self._check_audio()
            aligned.update(self._align_anew(missing))
        failed = [utterance.id for utterance in aligned.values() if not utterance.words]
        self._n_tried += len(aligned)
        self._n_failed += len(failed)
        if 2 * self._n_failed > self._n_tried:
            raise InputError(
                f"pocketsphinx could not align {self._n_failed} of {counted(self._n_tried, 'utterance')} "
                f"({abridged(failed, 3)}). It needs English speech that matches its transcript. {_REMEDY}"
            )
        if failed and missing:
            logger.warning(f"These do not match their transcripts, and have no times: {abridged(failed)}.")
        return [aligned[utterance] for utterance in utterances]

    def _check_audio(self) -> None:
        """English words may be translations of what is said, which only the audio can show."""
        if self._has_listened:
            return
        self._has_listened = True
        # Short utterances are quick to try, but the very shortest alone may be nothing but "uh".
        shorter = sorted(self.candidates, key=lambda u: u.duration)[
            : max(_N_PROBES, len(self.candidates) // 2)
        ]
        probes = [shorter[index] for index in np.random.default_rng(0).permutation(len(shorter))[:_N_PROBES]]
        n_within = np.cumsum([utterance.duration for utterance in probes]).searchsorted(_PROBE_SECONDS) + 1
        fits = [fit_of_transcript(utterance) for utterance in probes[:n_within]]
        if (np.median(fits, axis=0) < _POOR_FIT).all():
            raise InputError(
                f"pocketsphinx aligns English, but the audio of {self._path} does not sound like the English "
                f"words of its transcripts (such as {probes[0].text[:40]!r} in {probes[0].id}). They may be "
                f"translations, or belong to other recordings. {_REMEDY}"
            )

    def _align_anew(self, utterances: list[Utterance]) -> Iterator[tuple[Utterance, Utterance]]:
        """Each utterance, and the same with its times."""
        seconds = sum(utterance.duration for utterance in utterances)
        logger.log(
            logging.INFO if self._n_tried else logging.WARNING,
            f"Aligning {len(utterances):,} of {counted(len(self.candidates), 'utterance')} "
            f"({seconds / 60:,.1f} min) as English with pocketsphinx. "
            f"The times are kept in {cache_folder() / 'alignments'}.",
        )
        # Processes, since pocketsphinx holds the GIL.
        n_processes = min(thread_count(self._n_jobs), 1 + int(seconds // _SECONDS_A_PROCESS))
        jobs = (joblib.delayed(find_times)(utterance, self._phones) for utterance in utterances)
        times = joblib.Parallel(n_processes, return_as="generator")(jobs)
        with progress("Aligning", len(utterances)) as advance:
            for utterance, (words, phones) in zip(utterances, times, strict=True):
                aligned = replace(utterance, words=Spans.of(words), phones=Spans.of(phones))
                self._keeping = self._keeping and _keep(aligned, self._phones)
                advance(1)
                yield utterance, aligned


def _in_english(utterances: list[Utterance], path: Path) -> list[Utterance]:
    """Those whose language, by their manifest and by their words, is English."""
    english, foreign, unknown, n_words = [], [], Counter[str](), 0
    for utterance in utterances:
        words = utterance.text.split()
        strange = [word for word in words if not pronunciation(word)]
        stated = (utterance.columns[name] for name in _LANGUAGE_COLUMNS if name in utterance.columns)
        # One sentence can be unlucky with its names, so it is allowed more than a corpus is.
        if len(strange) > max(1, _MOST_UNKNOWN_IN_ONE * len(words)) or not all(
            map(_ENGLISH.fullmatch, stated)
        ):
            foreign.append(utterance)
        else:
            english.append(utterance)
            unknown.update(strange)
            n_words += len(words)
    if len(foreign) > len(english) or unknown.total() > max(2, _MOST_UNKNOWN * n_words):
        example = foreign[0].text if foreign else abridged(unknown, 5)
        raise InputError(
            f"pocketsphinx aligns English, but much of {path} is in another language, by its manifest or by "
            f"its words (such as {example[:60]!r}). {_REMEDY}"
        )
    if foreign:
        logger.warning(f"These are not English, and get no times: {abridged((u.id for u in foreign), 5)}.")
    return english


def cache_folder() -> Path:
    """Where manicap keeps what it can make again."""
    return Path(os.environ.get("MANICAP_CACHE") or platformdirs.user_cache_dir("manicap"))


def _cache_file(utterance: Utterance, phones: bool) -> Path:
    audio = utterance.audio.resolve()
    state = audio.stat()
    stretch = (utterance.offset, utterance.duration, utterance.channel)
    key = (_FORMAT, str(audio), state.st_size, state.st_mtime_ns, stretch, utterance.text, phones)
    name = hashlib.sha256(repr(key).encode()).hexdigest()
    return cache_folder() / "alignments" / name[:2] / f"{name[2:32]}.json"


def _recall(utterance: Utterance, phones: bool) -> Utterance | None:
    """The utterance with its times from the cache, unless they are absent or damaged."""
    try:
        times = json.loads(_cache_file(utterance, phones).read_bytes())
        return replace(utterance, words=Spans.of(times["words"]), phones=Spans.of(times["phones"]))
    except (OSError, ValueError, LookupError, TypeError):
        return None


def _keep(utterance: Utterance, phones: bool) -> bool:
    """Whether its times could be put in the cache."""
    times = {"format": _FORMAT, "words": list(utterance.words), "phones": list(utterance.phones)}
    try:
        file = _cache_file(utterance, phones)
        file.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(file, json.dumps(times))
    except OSError as error:
        logger.warning(
            f"Cannot write to {cache_folder()}: {cause_of(error)}. The times will be used but not kept. "
            "To keep them, set MANICAP_CACHE to another folder."
        )
        return False
    return True
