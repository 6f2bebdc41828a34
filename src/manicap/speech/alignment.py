"""Word and phone times for English speech that comes with transcripts only, from pocketsphinx."""

import hashlib
import json
import logging
import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import joblib

from manicap.disk import write_atomically
from manicap.errors import InputError, needs_extra
from manicap.parallel import thread_count
from manicap.progress import progress
from manicap.speech.corpus import Corpus, Utterance
from manicap.speech.files import cause_of
from manicap.speech.spans import NO_SPANS, Spans
from manicap.speech.sphinx import find_times, in_dictionary
from manicap.wording import abridged, counted

with needs_extra("speech"):
    import platformdirs

logger = logging.getLogger("manicap")

_FORMAT = 1
_SECONDS_A_PROCESS = 60  # less audio than this does not repay starting a process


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
    aligned = {utterance: found for utterance in transcribed if (found := _recall(utterance))}
    missing = [utterance for utterance in transcribed if utterance not in aligned]
    if missing:
        aligned.update(_align_all(missing, n_jobs))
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
        corpus,
        utterances=tuple(
            aligned.get(u, replace(u, words=NO_SPANS, phones=NO_SPANS)) for u in corpus.utterances
        ),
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


def _recall(utterance: Utterance) -> Utterance | None:
    """The utterance with its times from the cache, unless they are absent or damaged."""
    try:
        times = json.loads(_cache_file(utterance).read_bytes())
        return replace(utterance, words=Spans.of(times["words"]), phones=Spans.of(times["phones"]))
    except (OSError, ValueError, LookupError, TypeError):
        return None


def _keep(utterance: Utterance) -> bool:
    """Whether its times could be put in the cache."""
    times = {"format": _FORMAT, "words": list(utterance.words), "phones": list(utterance.phones)}
    try:
        file = _cache_file(utterance)
        file.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(file, json.dumps(times))
    except OSError as error:
        logger.warning(
            f"Cannot write to {cache_folder()}: {cause_of(error)}. The times will be used but not kept. "
            "To keep them, set MANICAP_CACHE to another folder."
        )
        return False
    return True


def _align_all(utterances: list[Utterance], n_jobs: int | None) -> Iterator[tuple[Utterance, Utterance]]:
    """Each utterance, and the same with its times."""
    words = {word for utterance in utterances for word in utterance.text.split()}
    unknown = sorted(word for word in words if not in_dictionary(word))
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
    times = joblib.Parallel(n_processes, return_as="generator")(map(joblib.delayed(find_times), utterances))
    keeping = True
    with progress("Aligning", len(utterances)) as advance:
        for utterance, (words, phones) in zip(utterances, times, strict=True):
            aligned = replace(utterance, words=Spans.of(words), phones=Spans.of(phones))
            keeping = keeping and _keep(aligned)
            advance(1)
            yield utterance, aligned
