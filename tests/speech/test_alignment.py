import shutil
from dataclasses import replace

import numpy as np
import pytest
from support.corpora import write_tone

import manicap as mc
from manicap.speech import align, alignment, load_corpus


def test_times_agree_with_the_montreal_forced_aligner_and_are_cached(mfa, tmp_path, monkeypatch):
    truth = min(mfa.utterances, key=lambda utterance: utterance.duration)
    shutil.copyfile(truth.audio, tmp_path / "ann_1.flac")
    # The last word is misspelled, so that the dictionary lacks it.
    (tmp_path / "ann_1.txt").write_text(f"{truth.text.title()}hh.")
    (aligned,) = align(load_corpus(tmp_path)).utterances
    errors = [
        abs(ours.middle - theirs.middle) for ours, theirs in zip(aligned.words, truth.words, strict=True)
    ]
    assert np.median(errors) <= 0.02
    assert max(errors) < 0.16
    assert aligned.phones[0].label == truth.phones[0].label
    assert aligned.phones[-1].end <= aligned.words[-1].start, "guessed phones must not become labels"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["ann_1.flac", "ann_1.txt"]

    monkeypatch.delattr(alignment, "_align_all")
    assert align(load_corpus(tmp_path)).utterances == (aligned,)


def test_times_do_not_depend_on_what_was_aligned_before(mfa, tmp_path, monkeypatch):
    shortest = sorted(mfa.utterances, key=lambda utterance: utterance.duration)[:2]
    bare = tuple(replace(utterance, words=(), phones=()) for utterance in shortest)
    forwards = align(replace(mfa, utterances=bare))
    monkeypatch.setenv("MANICAP_CACHE", str(tmp_path))
    assert align(replace(mfa, utterances=bare[::-1])).utterances == forwards.utterances[::-1]


def test_given_alignments_are_kept(mfa):
    assert align(mfa, phones=True) is mfa


@pytest.mark.parametrize(
    ("transcript", "message"),
    [
        (None, "neither transcripts nor word times"),
        ("far too many words for a tone that lasts one third of a second", "could not align 1 of 1"),
        ("ở địa bàn vùng núi người được những một của không trường", "aligns English"),
    ],
)
def test_what_cannot_be_aligned(tmp_path, transcript, message):
    write_tone(tmp_path / "a.wav", 0.3)
    if transcript:
        (tmp_path / "a.lab").write_text(transcript, encoding="utf-8")
    with pytest.raises(mc.InputError, match=message):
        align(load_corpus(tmp_path))
