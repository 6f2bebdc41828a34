import numpy as np
import pytest
import scipy.signal
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from manicap import InputError
from manicap.speech.audio import find_audio, read_audio
from manicap.speech.frontends import Cochleagram, envelopes
from manicap.speech.frontends.cochleagram import filter_bank


def noise(n_clips, n_samples):
    return torch.from_numpy(np.random.default_rng(0).normal(0, 0.1, (n_clips, n_samples))).float()


def at_the_full_rate(clip):
    gains = filter_bank(np.fft.rfftfreq(len(clip), 1 / 16000))
    magnitudes = np.abs(scipy.signal.hilbert(np.fft.irfft(np.fft.rfft(clip) * gains)))
    return scipy.signal.resample_poly(magnitudes, 200, 16000, axis=1).clip(min=0) ** 0.3


def relative_error(clip):
    expected = at_the_full_rate(clip.astype(float))
    return np.linalg.norm(envelopes(clip[None])[0].numpy() - expected) / np.linalg.norm(expected)


@given(st.floats(0, 8000))
def test_squared_gains_sum_to_one(frequency):
    assert (filter_bank(np.array([frequency])) ** 2).sum() == pytest.approx(1)


def test_band_centres_are_the_published_ones():
    gains = filter_bank(np.array([24.30, 7860.08]))
    assert gains.shape == (211, 2)
    assert gains[4, 0] == pytest.approx(0.5, abs=1e-6)
    assert gains[206, 1] == pytest.approx(0.5, abs=1e-6)


@pytest.mark.parametrize("n_samples", [320, 1600, 8080])
def test_noise_matches_the_full_rate_definition(n_samples):
    assert relative_error(noise(1, n_samples)[0].numpy()) < 0.01


def test_speech_matches_the_full_rate_definition(shared):
    assert relative_error(read_audio(find_audio(shared / "data/librispeech_mfa")[0], end=1)) < 0.01


@pytest.mark.parametrize("n_samples", [16000, 32000])
def test_resizing_is_pillows_lanczos(n_samples):
    clip = noise(1, n_samples)
    levels = envelopes(clip)[0].numpy()
    assert levels.shape == (211, n_samples // 80)
    image = Image.fromarray((levels - levels.min()) / np.ptp(levels))
    expected = np.asarray(image.resize((256, 256), Image.Resampling.LANCZOS))
    np.testing.assert_allclose(Cochleagram()(clip)[0], expected, atol=1e-5)


def test_each_clip_has_its_own_range_and_silence_stays_zero():
    clip = noise(1, 4001)
    alone, batch = Cochleagram()(clip), Cochleagram()(torch.cat([clip * 0, clip, clip * 0.01]))
    assert not batch[0].any()
    torch.testing.assert_close(batch[1:], alone.expand(2, -1, -1), atol=1e-4, rtol=0)


@pytest.mark.parametrize(
    ("audio", "advice"),
    [(np.zeros(1000), r"clip\[None\]"), (np.zeros((1, 10)), "320"), (np.zeros((1, 1000), np.int16), "32768")],
)
def test_audio_of_the_wrong_kind_is_refused(audio, advice):
    with pytest.raises(InputError, match=advice):
        Cochleagram()(audio)
