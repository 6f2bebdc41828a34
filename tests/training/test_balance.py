import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from manicap.training.balance import balance

HEADS = ["word", "speaker"]


@given(
    st.integers(2, 300),
    st.integers(2, 40),
    st.integers(1, 5),
    st.sampled_from([HEADS, ["word"], ["speaker"]]),
)
def test_a_corpus_recorded_balanced_stays_whole(n_words, n_speakers, n_takes, heads):
    word, speaker, _ = np.indices((n_words, n_speakers, n_takes)).reshape(3, -1)
    clips = pd.DataFrame({"word": word, "speaker": speaker})
    assert len(balance(clips, heads, np.random.default_rng(0))) == len(clips)


def zipfian(size):
    rng = np.random.default_rng(0)
    clips = pd.DataFrame({"word": rng.zipf(1.2, size) % 3000, "speaker": rng.zipf(1.1, size) % 150})
    clips.loc[: size // 200, ["word", "speaker"]] = -1, 7  # one speaker's favourite word
    clips.loc[: size // 500, "speaker"] = np.arange(size // 500 + 1) % 150
    return clips


@pytest.mark.parametrize(("size", "scale"), [(240_000, 1), (230_357 // 4, 0.5)])
def test_the_papers_rules_hold_at_its_size_and_shrink_with_the_corpus(size, scale):
    clips = zipfian(size)
    kept = clips.loc[balance(clips, ["word"], np.random.default_rng(0))]
    table = pd.crosstab(kept.word, kept.speaker)
    assert -1 in table.index and len(table) > 30
    assert table.sum(axis=1).between(200 * scale, 2000 * scale).all()
    assert table.sum(axis=1).max() == 2000 * scale
    assert ((table > 0).sum(axis=1) >= 50 * scale).all()
    assert (table.max(axis=1) <= table.sum(axis=1) / 4).all()


def test_two_heads_meet_the_rules_together():
    clips = zipfian(230_357 // 4)
    kept = clips.loc[balance(clips, HEADS, np.random.default_rng(0))]
    for table in pd.crosstab(kept.word, kept.speaker), pd.crosstab(kept.speaker, kept.word):
        assert len(table) > 25
        assert table.sum(axis=1).between(100, 1000).all()
        assert ((table > 0).sum(axis=1) >= 25).all()
        assert (table.max(axis=1) <= table.sum(axis=1) / 4).all()
