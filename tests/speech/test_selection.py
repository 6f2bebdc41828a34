from collections import Counter
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import manicap as mc
from manicap.speech import PRESETS, Corpus, Span, Utterance, choose_clips
from manicap.speech.sampling import by_unit
from manicap.speech.units import UNITS


def shape(clip_set):
    sizes = Counter(clip_set.labels)
    assert len(set(sizes.values())) == 1
    return len(sizes), max(sizes.values())


def sentence(speaker, text):
    words = tuple(Span(word, 1.0 + index, 2.0 + index) for index, word in enumerate(text.split()))
    return Utterance(f"{speaker}/{text}", Path("unread.wav"), str(speaker), len(words) + 2.0, text, words)


def corpus_of(*utterances):
    return Corpus(Path("corpus"), "recordings", utterances)


def test_the_presets_have_the_papers_sizes():
    assert [len(set(preset.labels)) for preset in PRESETS.values()] == [50, 50, 23, 59]


def test_librispeech_gives_the_papers_words_and_says_what_it_dropped(librispeech, caplog):
    caplog.set_level("INFO", "manicap")
    words = choose_clips(librispeech)
    assert set(words.labels) == set(PRESETS["librispeech-words"].labels)
    assert all(
        Span(c.label, c.center, c.center) in {Span(w.label, w.middle, w.middle) for w in c.utterance.words}
        for c in words.clips
    )
    # The corpus's own note lists 57 eligible words.
    assert "7 words beyond the number asked for" in caplog.text
    assert "words of under four letters: a, and" in caplog.text
    assert (
        words.clips
        == choose_clips(librispeech, "librispeech-words").clips
        != choose_clips(librispeech, rng=1).clips
    )


@pytest.mark.parametrize(
    ("by", "size", "window"), [("word", (50, 20), 2), ("phoneme", (38, 20), 1), ("character", (25, 20), 1)]
)
def test_clips_lie_inside_their_utterances_and_differ_in_speaker(librispeech, by, size, window):
    clip_set = choose_clips(librispeech, by)
    assert (shape(clip_set), clip_set.window) == (size, window)
    assert len({(clip.label, clip.utterance.speaker) for clip in clip_set.clips}) == len(clip_set.clips)
    assert all(
        window / 2 - 1e-6 < c.center < c.utterance.duration - window / 2 + 1e-6 for c in clip_set.clips
    )


def test_a_speakers_clips_do_not_overlap(librispeech, caplog):
    speakers = choose_clips(librispeech, "speakers")
    assert shape(speakers) == (40, 20)
    assert "largest balanced set within 50 × 20" in caplog.text
    assert all(1 - 1e-6 < clip.center < clip.utterance.duration - 1 + 1e-6 for clip in speakers.clips)
    same = [(a, b) for a, b in combinations(speakers.clips, 2) if a.utterance is b.utterance]
    assert min(abs(a.center - b.center) for a, b in same) > 2 - 1e-6


@given(st.lists(st.integers(2, 9), min_size=2, max_size=8), st.integers(2, 6), st.integers(2, 8))
def test_a_small_corpus_gets_the_balanced_set_with_the_most_points(counts, n_manifolds, n_points):
    said = [sentence(speaker, f"word{w} a") for w, count in enumerate(counts) for speaker in range(count)]
    p, m = shape(choose_clips(corpus_of(*said), n_manifolds=n_manifolds, n_points=n_points))
    subsets = (subset for size in range(2, n_manifolds + 1) for subset in combinations(counts, size))
    assert p * m == max(len(subset) * min(n_points, *subset) for subset in subsets)


def test_isolated_words_are_padded_and_may_be_short(shared):
    digits = mc.speech.load_corpus(shared / "data" / "fsdd")
    assert shape(choose_clips(digits)) == (10, 6)
    repeated = choose_clips(digits, repeat_speakers=True)
    assert shape(repeated) == (10, 20)
    assert set(Counter((c.label, c.utterance.speaker) for c in repeated.clips).values()) == {3, 4}
    speakers = choose_clips(digits, "speaker")
    assert set(Counter((c.label, c.utterance.text) for c in speakers.clips).values()) == {2}
    assert speakers.with_window(0.5).read().shape == (120, 8000)


def test_listed_labels(librispeech, caplog):
    assert set(choose_clips(librispeech, only=["The", "of", "zzz"]).labels) == {"the", "of"}
    assert "1 word not in the corpus: zzz" in caplog.text
    assert {"AA", "SH"} < set(choose_clips(librispeech, "timit-phonemes").labels)


def test_parts_of_speech():
    moments = zip(*UNITS["pos"](sentence("ann", "the old man didn't carry water")), strict=True)
    assert list(moments) == [("AT0", 1.5), ("AJ0", 2.5), ("NN1", 3.5), ("VVI", 5.5), ("NN1", 6.5)]


def test_letters_fall_in_their_phones():
    words = (Span("cat", 0, 1), Span("i'm", 1, 2))
    phones = (Span("K", 0, 0.1), Span("AE", 0.1, 0.9), Span("T", 0.9, 1))
    letters, times = UNITS["character"](Utterance("", Path(), "", 2, "", words, phones))
    assert ("".join(letters), tuple(times)) == ("catim", pytest.approx((0.05, 0.5, 0.95, 1.25, 1.75)))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": "colour"}, "Choose from word, speaker"),
        ({"by": "word"}, "--repeat-speakers"),
        ({"by": "speaker"}, r"at least 2 speakers.*has 1"),
        ({"window": float("nan")}, "window must be"),
        ({"n_points": 1}, "at least 2"),
        ({"only": ["word"]}, "at least two words"),
    ],
)
def test_sets_that_cannot_be_made(options, message):
    with pytest.raises(mc.InputError, match=message):
        choose_clips(corpus_of(sentence("ann", "these words these words")), **options)


@given(
    st.lists(st.tuples(st.integers(0, 3), st.text("abc", max_size=5)), min_size=1, max_size=12),
    st.integers(1, 3),
    st.sampled_from([0, 4]),
)
def test_pools_take_each_speakers_clips_in_turn(said, per_speaker, window):
    utterances = [sentence(speaker, " ".join(letters)) for speaker, letters in said]
    pools = by_unit(corpus_of(*utterances), "word", window, per_speaker, np.random.default_rng(0))
    assert list(pools) == sorted({letter for _, letters in said for letter in letters})
    for label, pool in pools.items():
        fitting = Counter(
            (u.speaker, u.id, word.middle)
            for u in utterances
            for word in u.words
            if word.label == label and window / 2 <= word.middle <= u.duration - window / 2
        )
        assert Counter((c.utterance.speaker, c.utterance.id, c.center) for c in pool) <= fitting
        speakers = [clip.utterance.speaker for clip in pool]
        offered = Counter(speaker for speaker, *_ in fitting.elements())
        assert Counter(speakers) == {speaker: min(count, per_speaker) for speaker, count in offered.items()}
        turns = [speakers[:index].count(speaker) for index, speaker in enumerate(speakers)]
        assert turns == sorted(turns)
