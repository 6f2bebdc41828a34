import shutil

import numpy as np
import pytest
from support.corpora import write_tone

from manicap.speech import load_corpus
from manicap.training.augment import Augmentation
from manicap.training.features import Noise, data_digest
from manicap.training.split import Example

RNG = np.random.default_rng


def test_no_augmentation_is_a_copy():
    features = RNG(0).random((16, 21), np.float32)
    changed = Augmentation()(features, RNG(0))
    np.testing.assert_array_equal(changed, features)
    assert not np.shares_memory(changed, features)


def test_jitter_and_shift_move_a_point_as_far_as_they_say():
    features, augment = np.zeros((100, 200), np.float32), Augmentation(jitter=0.1, shift=0.05)
    features[50, 100] = 1
    places = np.concatenate([np.argwhere(augment(features, RNG(seed))) for seed in range(300)])
    assert places.min(0).tolist() == [45, 80]
    assert places.max(0).tolist() == [55, 120]


def test_noise_is_0_to_20_decibels_below_speech_even_from_a_short_file(tmp_path):
    write_tone(tmp_path / "hum.wav", 0.3, rate=44_100)
    speech, noise = RNG(0).normal(0, 0.1, 16000).astype(np.float32), Noise(tmp_path)
    added = [noise.mix(speech, 1, RNG(seed)) - speech for seed in range(60)]
    decibels = 20 * np.log10(np.linalg.norm(speech) / np.linalg.norm(added, axis=1))
    assert (decibels.min(), decibels.max()) == pytest.approx((0.5, 19.5), abs=0.5)
    assert np.abs(added[0][-1000:]).max() > 0


def test_the_digest_follows_the_audio_and_not_its_place(words, tmp_path):
    def digest(corpus):
        return data_digest([[Example(utterance) for utterance in corpus.utterances]], None)

    copy = load_corpus(shutil.copytree(words.path, tmp_path / "copy"))
    assert digest(copy) == digest(words)
    write_tone(copy.utterances[0].audio, copy.utterances[0].duration)
    assert digest(copy) != digest(words)
