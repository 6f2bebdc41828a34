import pytest

import manicap as mc
from manicap.training import setups


@pytest.fixture
def little_generated_data(monkeypatch):
    monkeypatch.setitem(setups.GENERATED, "words", {"words": 3, "n_voices": 6})
    monkeypatch.setitem(setups.GENERATED, "sentences", {"words": 3, "n_voices": 6, "sentence_length": (1, 3)})
    monkeypatch.setattr(setups, "_N_GENERATED_PAIRS", 60)


@pytest.fixture(scope="session")
def words(tmp_path_factory):
    """Six voices say three words twice each."""
    return mc.speech.generate_corpus(tmp_path_factory.mktemp("words"), words=3, n_voices=6, n_utterances=6)


@pytest.fixture(scope="session")
def sentences(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sentences")
    return mc.speech.generate_corpus(folder, words=3, n_voices=3, n_utterances=3, sentence_length=3)
