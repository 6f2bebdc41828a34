"""Indexing a 100-hour corpus and choosing manifolds from it, beside the reading that it cannot avoid.

    python benchmarks/corpus_index.py                   # in a temporary folder: about 0.7 GB
    python benchmarks/corpus_index.py --folder /tmp/c   # keeps the corpus for the next run

The corpus has the shape of LibriSpeech's train-clean-100, with a long TextGrid of words and phones for each
utterance. Its audio is silence, of which only headers are read. The floor lists the files, has libsndfile
open each recording, and reads the other files' bytes without parsing them. Files come from the page cache.
The second row also splits those bytes at white space: the least that a parser in Python could do.
"""

import argparse
import io
import logging
import os
import tempfile
import time
from collections.abc import Callable
from functools import cache
from itertools import pairwise, product
from pathlib import Path
from typing import Any

import numpy as np
import soundfile

from manicap.speech import PRESETS, choose_clips, load_corpus

N_SPEAKERS, N_CHAPTERS, N_WORDS = 251, 2, 34_000
WORD_SECONDS, PHONES_A_WORD = 0.36, 3.6
PHONES = [phone.upper() for phone in PRESETS["timit-phonemes"].labels[:39]]


def tier(number: int, name: str, labels: list[str], seconds: float) -> str:
    """Evenly spaced labels, between two silences."""
    times = np.r_[0, np.linspace(0.2, seconds - 0.2, len(labels) + 1), seconds].round(2)
    return (
        f'    item [{number}]:\n        class = "IntervalTier" \n        name = "{name}" \n'
        f"        xmin = 0 \n        xmax = {seconds} \n        intervals: size = {len(labels) + 2} \n"
    ) + "".join(
        f"        intervals [{index}]:\n            xmin = {start} \n            xmax = {end} \n"
        f'            text = "{label}" \n'
        for index, (label, (start, end)) in enumerate(zip(["", *labels, ""], pairwise(times), strict=True), 1)
    )


@cache
def blank_utterance(n_words: int) -> tuple[bytes, str]:
    """A FLAC file, and its TextGrid with %s for each word."""
    seconds = round(n_words * WORD_SECONDS, 2)
    soundfile.write(flac := io.BytesIO(), np.zeros(round(seconds * 16_000)), 16_000, format="FLAC")
    phones = np.random.default_rng(n_words).choice(PHONES, round(n_words * PHONES_A_WORD)).tolist()
    return flac.getvalue(), (
        f'File type = "ooTextFile"\nObject class = "TextGrid"\n\nxmin = 0 \nxmax = {seconds} \n'
        "tiers? <exists> \nsize = 2 \nitem []: \n"
        f"{tier(1, 'words', ['%s'] * n_words, seconds)}{tier(2, 'phones', phones, seconds)}"
    )


def fabricate(root: Path, n_utterances: int) -> None:
    """Words follow Zipf's law, and an utterance lasts 9 to 17 s."""
    generator = np.random.default_rng(0)
    letters = generator.integers(ord("a"), ord("z") + 1, (N_WORDS, 9), np.uint8)
    vocabulary = np.array([row[: 2 + rank % 8].tobytes().decode() for rank, row in enumerate(letters)])
    odds = np.cumsum(1 / np.arange(1, N_WORDS + 1))
    for speaker, chapter in product(range(100, 100 + N_SPEAKERS), range(N_CHAPTERS)):
        audio, grids = (root / top / str(speaker) / str(chapter) for top in ("LibriSpeech", "alignments"))
        audio.mkdir(parents=True)
        grids.mkdir(parents=True)
        transcript = []
        for number in range(round(n_utterances / N_SPEAKERS / N_CHAPTERS)):
            name = f"{speaker}-{chapter}-{number:04}"
            words = vocabulary[odds.searchsorted(generator.uniform(0, odds[-1], generator.integers(25, 48)))]
            flac, grid = blank_utterance(len(words))
            (audio / f"{name}.flac").write_bytes(flac)
            (grids / f"{name}.TextGrid").write_text(grid % tuple(words))
            transcript.append(f"{name} {' '.join(words).upper()}\n")
        (audio / f"{speaker}-{chapter}.trans.txt").write_text("".join(transcript))


def bare_reading(root: Path, use: Callable[[bytes], object] = len) -> None:
    for parent, _, names in os.walk(root):
        for name in names:
            if name.endswith(".flac"):
                soundfile.SoundFile(f"{parent}/{name}").close()
            else:
                with io.FileIO(f"{parent}/{name}") as file:
                    use(file.read())


def timed(work: Callable[[], Any]) -> tuple[np.ndarray, Any]:
    """Wall and CPU seconds, and the result."""
    wall, cpu = time.perf_counter(), time.process_time()
    result = work()
    return np.array([time.perf_counter() - wall, time.process_time() - cpu]), result


def measure(root: Path) -> None:
    floor = np.min([timed(lambda: bare_reading(root))[0] for _ in range(2)], axis=0)
    splitting = timed(lambda: bare_reading(root, bytes.split))[0]
    index, corpus = timed(lambda: load_corpus(root))
    rows = {"floor": floor, "floor with bytes.split": splitting, "load_corpus": index}
    for by in ("word", "speaker", "phoneme", "character"):
        rows[f"choose_clips by {by}"] = timed(lambda by=by: choose_clips(corpus, by))[0]
    rows["load, and choose words"] = index + rows["choose_clips by word"]
    n_words, n_phones = (sum(len(getattr(u, t)) for u in corpus.utterances) for t in ("words", "phones"))
    print(f"{corpus.describe()}, {n_words:,} words, {n_phones:,} phones")
    print(f"{'':26}{'wall':>9}{'CPU':>9}{'CPU / floor':>13}")
    for name, (wall, cpu) in rows.items():
        print(f"{name:26}{wall:8.2f}s{cpu:8.2f}s{cpu / floor[1]:12.1f}×")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--folder", type=Path, help="where to keep the corpus")
    parser.add_argument("--n-utterances", type=int, default=28_000)
    options = parser.parse_args()
    logging.disable()
    with tempfile.TemporaryDirectory() as scratch:
        root = options.folder or Path(scratch, "corpus")
        if not root.exists():
            fabricate(root, options.n_utterances)
        measure(root)


if __name__ == "__main__":
    main()
