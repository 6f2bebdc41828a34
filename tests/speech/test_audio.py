import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st
from support.corpora import write_tone

import manicap as mc
from manicap.speech.audio import cut, find_audio, read_audio


def tone(start, seconds):
    return 0.5 * np.sin(2 * np.pi * 440 * (start + np.arange(round(16_000 * seconds)) / 16_000))


@pytest.mark.parametrize("rate", [8_000, 16_000, 22_050, 44_100, 48_000])
def test_a_clip_is_the_same_tone_at_every_rate(tmp_path, rate):
    path = write_tone(tmp_path / "a.flac", 4, rate=rate)
    clip = mc.speech.Utterance("a", path, "s", 4.0).read_clip(2.375, 1.0)
    assert clip.dtype == np.float32
    np.testing.assert_allclose(clip, tone(1.875, 1), atol=2e-3)


def test_channels_are_averaged(tmp_path):
    soundfile.write(tmp_path / "a.wav", np.stack([tone(0, 1), 0 * tone(0, 1)], 1), 16_000)
    np.testing.assert_allclose(read_audio(tmp_path / "a.wav"), tone(0, 1) / 2, atol=1e-4)


def test_a_clip_holds_nothing_from_outside_its_utterance(tmp_path):
    utterance = mc.speech.Utterance("a", write_tone(tmp_path / "a.wav", 4), "s", 0.5, offset=1.25)
    np.testing.assert_allclose(utterance.read_clip(0.25, 1.0), np.pad(tone(1.25, 0.5), 4000), atol=1e-4)


@given(st.integers(1, 300), st.integers(-300, 600), st.integers(1, 300))
def test_cut_is_a_slice_of_the_padded_samples(length, center, width):
    samples = np.arange(1.0, length + 1)
    expected = np.pad(samples, 1000)[1000 + center - width // 2 :][:width]
    np.testing.assert_array_equal(cut(samples, center / 16_000, width / 16_000), expected)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"plain words, and no audio at all", "damaged, or not WAV"),
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        (
            b"NIST_1A\n   1024\nsample_coding -s26 pcm,embedded-shorten-v2.00\nend_head\n".ljust(2000),
            "sph2pipe",
        ),
        (None, "no such file"),
    ],
)
def test_unreadable_audio_is_named_with_the_cause(tmp_path, content, cause):
    if content is not None:
        (tmp_path / "bad.wav").write_bytes(content)
    with pytest.raises(mc.InputError, match=rf"bad\.wav.*{cause}"):
        read_audio(tmp_path / "bad.wav")


def test_a_file_cut_short_is_named(tmp_path):
    path = write_tone(tmp_path / "half.flac", 4)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(mc.InputError, match=r"half\.flac.*damaged"):
        mc.speech.Utterance("a", path, "s", 4.0).read_clip(3.0, 1.0)


def test_hidden_files_and_loops_of_links_are_passed_over(tmp_path):
    wanted = write_tone(tmp_path / "a" / "b.WAV", format="WAV")
    write_tone(tmp_path / "a" / "._b.wav")
    (tmp_path / "a" / "loop").symlink_to(tmp_path)
    assert find_audio(tmp_path) == [wanted]
