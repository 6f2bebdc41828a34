import pytest

import manicap as mc


@pytest.fixture(scope="session")
def librispeech(shared):
    return mc.speech.load_corpus(shared / "data" / "librispeech")


@pytest.fixture(scope="session")
def mfa(shared):
    return mc.speech.load_corpus(shared / "data" / "librispeech_mfa")


@pytest.fixture(autouse=True)
def cache(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("cache")
    monkeypatch.setenv("MANICAP_CACHE", str(folder))
    return folder
