"""A corpus spoken by espeak-ng, whose word and phone boundaries are known to the sample."""

import io
import json
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np
import soundfile

from manicap.data.arrays import Seed, as_generator
from manicap.errors import InputError, ManicapError, check_count, needs_extra
from manicap.progress import progress
from manicap.speech.audio import SAMPLE_RATE, cut, resample
from manicap.speech.corpus import Corpus
from manicap.speech.files import cause_of
from manicap.speech.loading import load_corpus
from manicap.speech.presets import PRESETS
from manicap.speech.spans import Span

with needs_extra("demo"):
    import espeakng_loader

_ACCENTS = (
    "en-us",
    "en",
    "en-gb-x-rp",
    "en-gb-scotland",
    "en-us-nyc",
    "en-gb-x-gbclan",
    "en-029",
    "en-gb-x-gbcwmd",
)
# These variants are sound effects more than voices.
_EFFECTS = re.compile(r"robo|whisper|fast|demonic|croak", re.IGNORECASE)
_SEPARATOR = " | "  # keeps espeak-ng from running short words into one
_MARGIN = 0.1  # seconds of silence at either end
_SHORTEST = 1.0  # seconds, as in corpora of isolated words
_RECIPE = "recipe.json"


@dataclass(frozen=True)
class _Line:
    name: str
    words: list[str]
    voice: str
    rate: int
    pitch: int


def generate_corpus(
    folder: str | Path,
    *,
    words: int | Sequence[str] = 20,
    n_voices: int = 60,
    n_utterances: int | None = None,
    sentence_length: int | tuple[int, int] = 1,
    rng: Seed = 0,
) -> Corpus:
    """Write SPEAKER/NAME.wav files with words.ctm and phones.ctm into `folder`, and load them.

    Parameters
    ----------
    folder : str or Path
        If it already holds the same corpus, that is loaded as it is.
    words : int or sequence of str, default 20
        A vocabulary, or how many of the paper's words to use.
    n_voices : int, default 60
    n_utterances : int, optional
        The random sequences that each voice says. By default enough to say every word once.
    sentence_length : int or (int, int), default 1
        Their words, or the fewest and the most.
    rng : int or numpy.random.Generator, default 0

    Returns
    -------
    Corpus

    Examples
    --------
    >>> mc.speech.generate_corpus("answers", words=["yes", "no"], n_voices=2)
    Corpus(recordings, 4 utterances, 2 speakers, 4 s)
    """
    folder = Path(folder)
    vocabulary = _vocabulary(words)
    fewest, most = np.broadcast_to(sentence_length, 2).tolist()
    length = check_count("sentence_length", fewest), check_count("sentence_length", most, least=fewest)
    count = (
        -(-len(vocabulary) // fewest) if n_utterances is None else check_count("n_utterances", n_utterances)
    )
    seed = int(as_generator(rng).integers(2**62))
    n_voices = check_count("n_voices", n_voices)
    recipe = json.dumps(
        {
            "format": 1,
            "words": vocabulary,
            "voices": n_voices,
            "utterances": count,
            "length": length,
            "seed": seed,
        }
    )
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        if not (folder / _RECIPE).is_file() or (folder / _RECIPE).read_text() != recipe:
            raise InputError(f"{folder} already holds something other than this corpus. Choose a new folder.")
        return load_corpus(folder)
    try:
        _build(folder, _script(vocabulary, n_voices, count, length, np.random.default_rng(seed)), recipe)
    except OSError as error:
        raise InputError(
            f"Cannot write a corpus to {folder}: {cause_of(error)}. Choose another folder; "
            "for the cache folder, set MANICAP_CACHE."
        ) from error
    return load_corpus(folder)


def _build(folder: Path, lines: list[_Line], recipe: str) -> None:
    folder.parent.mkdir(parents=True, exist_ok=True)
    # Built aside, so that an interrupted run leaves no half of a corpus.
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".") as scratch:
        draft = Path(scratch, "corpus")
        _write(draft, lines)
        (draft / _RECIPE).write_text(recipe)
        folder.mkdir(exist_ok=True)
        for entry in sorted(draft.iterdir(), key=lambda path: path.name == _RECIPE):
            entry.rename(folder / entry.name)


def _vocabulary(words: int | Sequence[str]) -> list[str]:
    if np.iterable(words) and not isinstance(words, str | int):
        chosen = list(dict.fromkeys(str(word).lower() for word in words))
        wrong = [word for word in chosen if not re.fullmatch(r"[a-z]+('[a-z]+)?", word)]
        if wrong or not chosen:
            raise InputError(f"words must be single English words in letters, but they include {wrong[:5]}.")
        return chosen
    listed = (word for preset in PRESETS.values() if preset.by == "word" for word in preset.labels)
    known = list(dict.fromkeys(word for word in listed if word.isalpha()))
    if check_count("words", words) > len(known):
        raise InputError(f"There are {len(known)} built-in words, not {words}. Pass a list of your own.")
    return known[: check_count("words", words)]


def _script(
    vocabulary: list[str], n_voices: int, count: int, length: tuple[int, int], generator: np.random.Generator
) -> list[_Line]:
    """Who says what. A voice is a variant, an accent, a pace and a pitch; the last two waver by utterance."""
    files = Path(espeakng_loader.get_data_path(), "voices", "!v").iterdir()
    variants = generator.permutation(sorted(file.name for file in files if not _EFFECTS.search(file.name)))
    lines = []
    for index in range(n_voices):
        lap, place = divmod(index, len(variants))
        voice = f"{generator.choice(_ACCENTS)}+{variants[place]}"
        # Named after its variant, so that a network's training voices are known in another corpus too.
        speaker = re.sub(r"[\W_]", "", variants[place].lower()) + (f"x{lap + 1}" if lap else "")
        rate, pitch = generator.uniform(140, 190), generator.uniform(30, 70)
        ends = np.resize(np.arange(length[0], length[1] + 1), count).cumsum()
        rounds = [generator.permutation(vocabulary) for _ in range(-(-ends[-1] // len(vocabulary)))]
        for number, words in enumerate(np.split(np.concatenate(rounds), ends)[:-1]):
            pace, tone = round(rate * generator.uniform(0.9, 1.1)), round(pitch + generator.uniform(-6, 6))
            lines.append(_Line(f"{speaker}_{number:04}", words.tolist(), voice, pace, tone))
    return lines


def _write(folder: Path, lines: list[_Line]) -> None:
    entries: dict[str, list[str]] = {"words": [], "phones": []}
    with progress("Speaking", len(lines)) as advance:
        for line, (samples, rate, events) in zip(lines, _speak(lines), strict=True):
            words, phones = _boundaries(line.words, events, len(samples), rate)
            middle = (words[0].start + words[-1].end) / 2
            duration = max(_SHORTEST, round(words[-1].end - words[0].start + 2 * _MARGIN, 2))
            path = folder / line.name.split("_")[0] / f"{line.name}.wav"
            path.parent.mkdir(parents=True, exist_ok=True)
            clip = cut(resample(samples, rate), middle, duration).clip(-1, 1)
            # libsndfile would not say why a write failed.
            soundfile.write(wav := io.BytesIO(), clip, SAMPLE_RATE, format="WAV")
            path.write_bytes(wav.getvalue())
            shift = duration / 2 - middle
            for tier, spans in (("words", words), ("phones", phones)):
                entries[tier] += [
                    f"{line.name} 1 {start + shift:.5f} {end - start:.5f} {label}\n"
                    for label, start, end in spans
                ]
            advance(1)
    for tier, rows in entries.items():
        (folder / f"{tier}.ctm").write_text("".join(rows), encoding="utf-8")


def _speak(lines: list[_Line]) -> Iterator[tuple[np.ndarray, int, list[Any]]]:
    """For each line its samples, their rate, and its events: (sample, phone or None, place in the text)."""
    script = Path(__file__).with_name("espeak.py")
    command = [
        sys.executable,
        "-I",
        str(script),
        espeakng_loader.get_library_path(),
        espeakng_loader.get_data_path(),
    ]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdin and process.stdout
        with process.stdin:
            requests = [{**vars(line), "text": _SEPARATOR.join(line.words)} for line in lines]
            process.stdin.write(json.dumps(requests).encode())
        for line in lines:
            if not (answer := process.stdout.readline()):
                raise ManicapError(
                    f"espeak-ng stopped while saying {' '.join(line.words)!r} as {line.voice}."
                )
            header = json.loads(answer)
            samples = np.frombuffer(process.stdout.read(header["n_bytes"]), np.int16)
            yield samples / np.float32(32768), header["rate"], header["events"]


def _boundaries(
    words: list[str], events: list[Any], n_samples: int, rate: int
) -> tuple[list[Span], list[Span]]:
    """A phone lasts until the next phone or pause, and a word from its first phone to its last."""
    starts = list(accumulate((len(word) + len(_SEPARATOR) for word in words[:-1]), initial=0))
    sounds = []
    index = 0
    for sample, phone, place in events:
        if phone is None:
            index = starts.index(place) if place in starts else index
        else:
            sounds.append((sample, phone, index))
    by_word: list[list[Span]] = [[] for _ in words]
    ends = [sample for sample, _, _ in sounds[1:]] + [n_samples]
    for (sample, phone, index), end in zip(sounds, ends, strict=True):
        if phone and end > sample:
            by_word[index].append(Span(phone, sample / rate, end / rate))
    if not all(by_word):
        raise ManicapError(f"espeak-ng gave no boundaries for some of the words {' '.join(words)!r}.")
    spans = [Span(word, phones[0].start, phones[-1].end) for word, phones in zip(words, by_word, strict=True)]
    return spans, [phone for phones in by_word for phone in phones]
