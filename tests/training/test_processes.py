"""Two processes, against one. These runs have no dropout or augmentation, which each process draws itself."""

import pandas as pd
import pytest
import torch
from support.networks import contents
from support.training import fit_in_float64, launch

from manicap.training import by_name, train

SPELLING = {"recipe": "paper", "width": 1 / 32, "epochs": 2, "batch_size": 8, "device": "cpu"}
TRANSLATION = {"optimizer": "sgd", "width": 0.25, "epochs": 2, "batch_size": 5, "device": "cpu"}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("launched")
    (folder / "pairs.tsv").write_text("\n".join(f"cat {n}\t{'chat ' * (1 + n % 7)}" for n in range(21)))
    return folder


@pytest.fixture(scope="module")
def launched(words, folder):
    """One launch for all the tests, since starting takes longer than training."""
    script = f"""
import os, signal
from manicap.cli.main import main
from manicap.training import Recipe, by_name, fit, train
from support.training import fit_in_float64

by_name.fit = fit_in_float64
os.chdir({str(folder)!r})
rank, words = int(os.environ["RANK"]), {str(words.path)!r}
train("deepspeech2", words, **{SPELLING}, out="spelling")
train("transformer", "pairs.tsv", **{TRANSLATION}, out="translation")

rate = Recipe.rate
def interrupting(self, step, per_epoch):
    if (rank, step) == (1, 3):
        signal.raise_signal(signal.SIGINT)
    return rate(self, step, per_epoch)
Recipe.rate = interrupting
try:
    train("deepspeech2", words, **{SPELLING}, out="stopped")
except KeyboardInterrupt:
    print("stopped")
    train("deepspeech2", words, **{SPELLING}, out="stopped")
Recipe.rate, by_name.fit = rate, fit

command = "train transformer pairs.tsv --width 0.1 --epochs 1 --device cpu --format csv".split()
for options in ["--out done", "--batch-size 1", "--out wild --batch-size 4 --learning-rate 1e30"]:
    try:
        main([*command, *options.split()])
    except SystemExit as stop:
        print("status", stop.code)
"""
    processes = launch(script, 2)
    assert [process.status for process in processes] == [0, 0], [process.err for process in processes]
    return processes


@pytest.mark.parametrize("name", ["spelling", "translation"])
def test_two_processes_learn_what_one_does(words, folder, launched, tmp_path, monkeypatch, name):
    # Deep Speech 2 normalises over batches. The sentences give the two processes unequal numbers of words.
    arguments, options = {
        "spelling": (("deepspeech2", words), SPELLING),
        "translation": (("transformer", folder / "pairs.tsv"), TRANSLATION),
    }[name]
    monkeypatch.setattr(by_name, "fit", fit_in_float64)
    alone, together = (train(*arguments, **options, out=out) for out in (tmp_path, folder / name))
    pd.testing.assert_frame_equal(together.to_pandas(), alone.to_pandas(), rtol=1e-9)
    torch.testing.assert_close(together.load().state_dict(), alone.load().state_dict(), rtol=1e-6, atol=1e-9)


def test_a_signal_to_either_stops_both_and_they_resume_to_the_same_files(folder, launched):
    assert all(process.out.startswith("stopped\n") for process in launched)
    assert "Stopped at epoch 1.33" in launched[0].err
    assert contents(folder / "stopped") == contents(folder / "spelling")


def test_only_the_main_process_speaks(launched):
    main, other = launched
    assert "in 2 processes on cpu" in main.err and "epoch,loss,word_error" in main.out
    assert "2 processes cannot share batches of 1" in main.err and "Training diverged" in main.err
    assert main.out.endswith("status 0\nstatus 2\nstatus 2\n")
    assert other.out == "stopped\nstatus 0\nstatus 1\nstatus 1\n"
    assert "Epoch" not in other.err and "Error" not in other.err
