import numpy as np
import pytest

import manicap as mc
from manicap.speech import generate_corpus


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_every_voice_says_every_word_in_the_middle_of_its_clip(tmp_path):
    corpus = generate_corpus(tmp_path / "words", words=["cat", "Seven", "don't"], n_voices=5)
    assert corpus.isolated
    said = {(u.speaker, u.text) for u in corpus.utterances}
    assert said == {(speaker, word) for speaker in corpus.speakers for word in ("cat", "seven", "don't")}
    assert len(corpus.speakers) == 5
    for utterance in corpus.utterances:
        (word,), power = utterance.words, utterance.read() ** 2
        assert word.middle == pytest.approx(utterance.duration / 2, abs=1e-3)
        assert power[round(16_000 * word.start) : round(16_000 * word.end)].sum() > 0.98 * power.sum()


def test_boundaries_in_sentences_agree_with_an_aligner(tmp_path):
    corpus = generate_corpus(
        tmp_path, words=["of", "the", "management", "street"], n_voices=4, sentence_length=4
    )
    bare = [mc.speech.Utterance(u.id, u.audio, u.speaker, u.duration, u.text) for u in corpus.utterances]
    aligned = mc.speech.align(mc.speech.Corpus(tmp_path, "bare", tuple(bare)))
    pairs = zip(corpus.utterances, aligned.utterances, strict=True)
    errors = [a.middle - b.middle for u, v in pairs for a, b in zip(u.words, v.words, strict=True)]
    assert np.median(np.abs(errors)) < 0.03


def test_more_voices_than_variants_stay_distinct(tmp_path):
    assert len(generate_corpus(tmp_path, words=1, n_voices=120).speakers) == 120


def test_a_seed_fixes_every_byte(tmp_path):
    for name, rng in (("a", 0), ("b", 0), ("c", 1)):
        generate_corpus(tmp_path / name, words=4, n_voices=3, sentence_length=2, rng=rng)
    assert contents(tmp_path / "a") == contents(tmp_path / "b") != contents(tmp_path / "c")


def test_a_folder_is_reused_but_never_overwritten(tmp_path):
    corpus = generate_corpus(tmp_path, words=2, n_voices=2)
    before = contents(tmp_path)
    assert generate_corpus(tmp_path, words=2, n_voices=2) == corpus
    with pytest.raises(mc.InputError, match="new folder"):
        generate_corpus(tmp_path, words=3, n_voices=2)
    assert contents(tmp_path) == before


@pytest.mark.parametrize("words", [0, 5000, [], ["two words"], "cat"])
def test_bad_vocabularies(tmp_path, words):
    with pytest.raises(mc.InputError, match="words"):
        generate_corpus(tmp_path, words=words)
