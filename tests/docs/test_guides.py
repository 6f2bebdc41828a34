"""The README and the guides, run block by block in an empty folder."""

from pathlib import Path

import numpy as np
import pytest
from support.guides import rises, saved


def test_the_readme(follow):
    follow("README.md")
    assert rises(saved()["capacity"]) and rises(-saved()["radius"])
    assert saved("shuffled")["separable"].all()


def test_recordings(follow):
    names = follow("docs/recordings.md")
    assert saved().groupby(["layer", "step"])["session"].nunique().tolist() == [5] * 6
    areas = names["areas"].set_index("step")
    assert areas.loc[150, "low"] > 1 and areas.loc[150, "p_adjusted"] < 0.05 < areas.loc[-50, "p_adjusted"]
    assert "windows of 100 ms" in names["paragraph"] and "5 sessions" in names["paragraph"]
    v1, it = names["pooled"].to_pandas().query("control == 'none'")["capacity"]
    assert it > v1


def test_mftma(follow):
    names = follow("docs/mftma.md")
    assert rises(saved()["capacity"])
    last = saved()["meanfield_capacity"].iloc[-1]
    assert 1 / np.mean(1 / names["capacity"]) == pytest.approx(last, rel=0.05)


def test_speech(follow):
    from support.corpora import save_encoder, write_textgrid, write_tone

    # A folder of the model's name is found before the hub is asked.
    save_encoder(Path("facebook/wav2vec2-base-960h"), "Wav2Vec2")
    words = ["alpha", "bravo", "delta"]
    for speaker in range(3):
        stem = Path(f"LibriSpeech/{speaker}/1/{speaker}-1-0")
        write_tone(stem.with_suffix(".flac"), 7, hertz=211.3 + 97.1 * speaker)
        (stem.parent / f"{speaker}-1.trans.txt").write_text(f"{stem.name} {' '.join(words).upper()}\n")
        times = [(1 + 2.2 * index, 1.5 + 2.2 * index, word) for index, word in enumerate(words)]
        write_textgrid(stem.with_suffix(".TextGrid"), {"words": times}, 7)
    names = follow("docs/speech.md")
    assert set(saved()["manifolds"]) == {"word", "speaker"}
    assert set(names["results"].to_pandas()["manifolds"]) == {"0.5 s", "1 s"}
    assert names["clips"].shape == (9, 32_000)
