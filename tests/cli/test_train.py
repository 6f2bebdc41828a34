import io
import json

import pandas as pd

import manicap as mc


def test_train_prints_its_checkpoints_and_how_to_measure_them(cli, tmp_path):
    corpus = mc.speech.generate_corpus(tmp_path / "my words", words=3, n_voices=3)
    command = ["train", "cnn", corpus.path, "--task", "multitask", "--width", 0.03, "--out", tmp_path / "run"]
    first = cli(*command, "--epochs", 2)
    assert first.status == 0
    assert first.out.split()[:4] == ["epoch", "loss", "word_error", "speaker_error"]
    assert f"manicap speech {tmp_path / 'run'} '{corpus.path}'" in first.out
    assert "Epoch 2 of 2" in first.err

    again = cli(*command, "--epochs", 2, "--format", "json")
    assert "already finished" in again.err
    table = pd.read_csv(io.StringIO(cli(*command, "--epochs", 2, "--format", "csv").out))
    assert [row["epoch"] for row in json.loads(again.out)] == table.epoch.tolist() == [0, 1, 2]

    other = cli(*command, "--epochs", 3)
    assert other.status == 2
    assert "holds another run" in other.err


def test_a_missing_corpus_is_named(cli, tmp_path):
    result = cli("train", "cnn", tmp_path / "nowhere")
    assert result.status == 2
    assert "nowhere" in result.err
