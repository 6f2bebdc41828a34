import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st

from manicap.speech.frontends import Spectrogram


def by_definition(clip):
    frames = np.lib.stride_tricks.sliding_window_view(np.pad(clip, 160, "reflect"), 320)[::160]
    levels = np.log1p(np.abs(np.fft.rfft(frames * np.hamming(320)))).T
    return (levels - levels.mean()) / levels.std(ddof=1)


@given(st.lists(st.integers(320, 2000), min_size=1, max_size=3))
def test_each_padded_clip_matches_the_definition(lengths):
    clips = np.random.default_rng(0).normal(0, 0.1, (len(lengths), 2000))
    batch = Spectrogram()(clips, torch.tensor(lengths)).numpy()
    for clip, length, found in zip(clips, lengths, batch, strict=True):
        expected = by_definition(clip[:length])
        np.testing.assert_allclose(found[:, : expected.shape[1]], expected, atol=1e-4)
        assert not found[:, expected.shape[1] :].any()


def test_clips_are_normalised_apart_and_silence_stays_zero():
    clip = np.random.default_rng(0).normal(0, 0.1, 32000)
    batch = Spectrogram()(np.stack([clip * 0, clip]))
    assert batch.shape == (2, 161, 201)
    assert not batch[0].any()
    np.testing.assert_allclose(batch[1], by_definition(clip), atol=1e-4)
