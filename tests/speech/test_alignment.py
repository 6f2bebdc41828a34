import shutil
from dataclasses import replace

import numpy as np
import pytest
from support.corpora import write_tone

import manicap as mc
from manicap.speech import align, alignment, choose_clips, load_corpus


def test_times_agree_with_the_montreal_forced_aligner_and_are_cached(mfa, tmp_path, monkeypatch):
    truth = min(mfa.utterances, key=lambda utterance: utterance.duration)
    shutil.copyfile(truth.audio, tmp_path / "ann_1.flac")
    # The last word is misspelled, so that the dictionary lacks it.
    (tmp_path / "ann_1.txt").write_text(f"{truth.text.title()}hh.")
    (aligned,) = align(load_corpus(tmp_path), phones=True).utterances
    errors = [
        abs(ours.middle - theirs.middle) for ours, theirs in zip(aligned.words, truth.words, strict=True)
    ]
    assert np.median(errors) <= 0.02
    assert max(errors) < 0.16
    assert aligned.phones[0].label == truth.phones[0].label
    assert aligned.phones[-1].end <= aligned.words[-1].start, "guessed phones must not become labels"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["ann_1.flac", "ann_1.txt"]

    monkeypatch.delattr(alignment, "find_times")
    assert align(load_corpus(tmp_path), phones=True).utterances == (aligned,)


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
        ("far too many words for a tone that lasts one third of a second", "does not sound like"),
        ("ở địa bàn vùng núi người được những một của không trường", "aligns English"),
    ],
)
def test_what_cannot_be_aligned(tmp_path, transcript, message):
    write_tone(tmp_path / "a.wav", 0.3)
    if transcript:
        (tmp_path / "a.lab").write_text(transcript, encoding="utf-8")
    with pytest.raises(mc.InputError, match=message):
        align(load_corpus(tmp_path))


def without_times(corpus):
    return replace(corpus, utterances=tuple(replace(u, words=(), phones=()) for u in corpus.utterances))


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ("das wasser ist am morgen sehr kalt und ich will nicht mit meinen freunden im meer schwimmen", {}),
        ("el agua está muy fría por la mañana y no quiero nadar en el mar con mis amigos", {}),
        ("agua fría", {}),
        ("de la casa", {"locale": "es"}),
    ],
)
def test_other_languages_in_the_same_alphabet_are_refused(mfa, text, columns):
    utterances = tuple(replace(u, text=text, columns=columns) for u in without_times(mfa).utterances)
    with pytest.raises(mc.InputError, match="another language"):
        choose_clips(replace(mfa, utterances=utterances))


def test_arabic_under_english_glosses_is_refused_but_accented_english_at_8_khz_is_not(shared):
    with pytest.raises(mc.InputError, match=r"does not sound like the English.*translations"):
        choose_clips(load_corpus(shared / "data" / "arabic_speech_commands"), "phoneme")
    digits = choose_clips(load_corpus(shared / "data" / "fsdd"), "phoneme", only=["S", "N"], n_points=3)
    assert digits.labels == ["N"] * 3 + ["S"] * 3


@pytest.mark.parametrize(("by", "most_aligned"), [("word", 479), ("phoneme", 250), ("character", 250)])
def test_aligning_on_demand_gives_as_large_a_set_as_having_every_time(
    librispeech, monkeypatch, by, most_aligned
):
    """The corpus's own times stand in for the aligner's."""
    truth, asked = {u.id: u for u in librispeech.utterances}, []

    def find_times(utterance, phones):
        asked.append(utterance.id)
        return truth[utterance.id].words, truth[utterance.id].phones

    monkeypatch.setattr(alignment, "find_times", find_times)
    monkeypatch.setattr(alignment.Aligner, "_check_audio", lambda self: None)
    expected, found = (choose_clips(c, by, n_jobs=1) for c in (librispeech, without_times(librispeech)))
    assert found.labels == expected.labels
    assert len({(clip.label, clip.utterance.speaker) for clip in found.clips}) == len(found.clips)
    assert all(clip.fills(found.window) for clip in found.clips)
    assert len(asked) == len(set(asked)) <= most_aligned


def test_only_what_the_clips_need_is_aligned_whatever_the_cache_holds(librispeech, cache):
    bare, truth = without_times(librispeech), {u.id: u for u in librispeech.utterances}
    clips = choose_clips(bare, n_manifolds=3, n_points=3, n_jobs=1).clips
    assert len(clips) == 9 and len(list(cache.rglob("*.json"))) <= 9
    for label, utterance, center in clips:
        assert min(abs(w.middle - center) for w in truth[utterance.id].words if w.label == label) < 0.06
    choose_clips(bare, only=["little", "good"], n_points=2, n_jobs=1)
    assert choose_clips(bare, n_manifolds=3, n_points=3, n_jobs=1).clips == clips


def test_one_short_sentence_that_everyone_reads_is_not_a_words_only_context(tmp_path, monkeypatch):
    def find_times(utterance, phones):
        return [(word, 1 + index, 2 + index) for index, word in enumerate(utterance.text.split())], []

    monkeypatch.setattr(alignment, "find_times", find_times)
    monkeypatch.setattr(alignment.Aligner, "_check_audio", lambda self: None)
    audio, texts = (
        write_tone(tmp_path / "a.wav"),
        [f"a cold water {end}" for end in ("is", "is in", "is in it")],
    )
    said = [mc.speech.Utterance(f"{s}{t}", audio, s, len(t), t, offset=ord(s)) for s in "xyz" for t in texts]
    clips = choose_clips(mc.speech.Corpus(tmp_path, "recordings", tuple(said)), n_points=3, n_jobs=1).clips
    assert sorted(clip.utterance.text for clip in clips if clip.label == "water") == texts
