"""Damaged files give a usable corpus or an InputError. MANICAP_FUZZ_CASES sets how many of each are tried."""

import os
import random
import re

import numpy as np
import pytest
from support.corpora import write_tone

import manicap as mc
from manicap.speech import load_corpus
from manicap.speech.units import UNITS, stretches

N_CASES = int(os.environ.get("MANICAP_FUZZ_CASES", 100))
INTERVAL = 'intervals [1]:\n xmin = {}\n xmax = {}\n text = "{}"\n'
SEEDS = {
    "a.TextGrid": '"ooTextFile"\n"TextGrid"\n0\n1\n<exists>\n2\n"IntervalTier"\n"words"\n0\n1\n2\n'
    '0\n0.5\n"one"\n0.5\n1\n"""two"""\n"IntervalTier"\n"phones"\n0\n1\n1\n0.1\n0.9\n"AH1"\n',
    "a_words.TextGrid": 'File type = "ooTextFile"\nObject class = "TextGrid"\nxmin = 0\nxmax = 1\nsize = 1\n'
    'class = "IntervalTier"\nname = "ann"\nxmin = 0\nxmax = 1\nintervals: size = 2\n'
    + INTERVAL.format(0, 0.5, "one two")
    + INTERVAL.format(0.5, 1, "three"),
    "words.ctm": ";; note\na 1 0.1 0.3 one 0.9\na 1 0.5 0.4 two\na 2 0.2 0.4 three\n",
    "a.lab": "0 1300000 x^x-sil+hh=iy\n1300000 9000000 x^sil-hh+iy=t\n",
    "a_words.lab": "#\n0.2 125 one\n0.9 125 two\n",
    "a.PHN": "0 4000 h#\n4000 8000 ax-h\n8000 16000 kcl\n",
    "a.txt": "One, [noise] two -- three.\n",
    "a.trans.txt": "a ONE TWO\nb THREE\n",
    "a.words": "signal a\n#\n 0.2 122 <SIL>; S; S; null\n 0.9 122 two; t uw; t uw; CD\n",
    "list.jsonl": '{"audio_filepath": "a.wav", "offset": 0.1, "duration": 0.4, "text": "one"}\n',
    "list.csv": 'audio,speaker,text,start,end\na.wav,ann,"one, two",0.1,0.5\na.wav,bob,three,0.5,1\n',
}
ODD = [b"", b"-1", b"0", b"nan", b"inf", b"1e999", b"1e308", b"9" * 5000, b'"', b"\n", b"\r", b"\0", b"\xff"]
ODD += [b",", b"\t", b"#", b"!", b".", b"..", b"/", b"<" * 5000, b"-" * 5000, b" " * 5000, "²٣é".encode()]


def damaged(content, chance):
    for _ in range(chance.randint(1, 3)):
        pieces = re.split(rb'([\s,"]+)', content)
        here, there = (chance.randrange(len(pieces)) for _ in range(2))
        pieces[here] = chance.choice(
            [chance.choice(ODD), pieces[here] + chance.choice(ODD), pieces[there], chance.randbytes(2)]
        )
        content = b"".join(pieces[: None if chance.random() < 0.9 else here])
    return content


def outcome(path, *, decode=False):
    try:
        corpus = load_corpus(path)
        for utterance in corpus.utterances * decode:
            assert np.isfinite(utterance.read()).all()
    except mc.InputError:
        return "refused"
    for utterance in corpus.utterances:
        assert 0 < utterance.duration < np.inf
        for span in (*utterance.words, *utterance.phones):
            assert span.label
            assert -np.inf < span.start <= span.end < utterance.duration + 1
        assert np.isfinite([*UNITS["character"](utterance)[1], *stretches(utterance, 0.25)]).all()
    return tuple((u.text, u.words, u.phones, u.duration) for u in corpus.utterances)


@pytest.mark.parametrize("name", SEEDS)
def test_damaged_text(tmp_path, name):
    write_tone(tmp_path / "a.wav")
    chance, outcomes = random.Random(name), set()
    for _ in range(N_CASES):
        (tmp_path / name).write_bytes(damaged(SEEDS[name].encode(), chance))
        outcomes.add(outcome(tmp_path / name if name.startswith("list") else tmp_path))
    assert len(outcomes) > 1, "the damage should reach the parser"


@pytest.mark.parametrize("kind", ["WAV", "NIST", "FLAC"])
def test_damaged_audio_headers(tmp_path, kind):
    whole = write_tone(tmp_path / "a.wav", 0.2, format=kind).read_bytes()
    chance, outcomes = random.Random(kind), set()
    for _ in range(N_CASES):
        content = bytearray(whole)
        for _ in range(chance.randint(1, 3)):
            content[chance.randrange(200 if kind == "NIST" else 44)] = chance.randrange(256)
        (tmp_path / "a.wav").write_bytes(content)
        outcomes.add(outcome(tmp_path, decode=True))
    assert {"refused"} < outcomes
