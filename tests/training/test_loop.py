import errno
import os
import signal
import subprocess
import sys

import numpy as np
import pytest
import torch
from support.networks import contents, same_weights
from support.training import pressing_ctrl_c

from manicap import InputError
from manicap.errors import ManicapError
from manicap.networks import load
from manicap.study.folder import claimed
from manicap.training import Recipe, loop, train
from manicap.training.loop import kept_steps

SMALL = {"width": 1 / 32, "epochs": 2, "batch_size": 4}


@pytest.fixture(scope="module")
def finished(words, tmp_path_factory):
    return train("cnn", words, **SMALL, out=tmp_path_factory.mktemp("run"))


def test_checkpoints_start_untrained_and_two_fall_in_the_first_epoch(finished):
    assert [checkpoint.epoch for checkpoint in finished.checkpoints] == [0, 0.33, 0.67, 1, 2]
    assert finished.checkpoints[0].load().norm1.num_batches_tracked == 0
    assert load(finished).norm1.num_batches_tracked == 12
    assert kept_steps(30, 10) == {0, 10, 20, 30, 60, 120, 240, 300}
    assert kept_steps(1, 1) == {0, 1}


@pytest.mark.parametrize(("number", "epoch"), [(signal.SIGKILL, "1"), (signal.SIGTERM, "1.67")])
def test_a_killed_run_resumes_to_the_same_files(words, finished, tmp_path, caplog, number, epoch):
    # The signal comes in the tenth step.
    script = f"""
import signal, torch
from manicap.training import Recipe, train
torch.set_num_threads({torch.get_num_threads()})
rate = Recipe.rate
Recipe.rate = lambda self, step, n: step == 9 and signal.raise_signal({int(number)}) or rate(self, step, n)
train("cnn", {str(words.path)!r}, **{SMALL}, out={str(tmp_path)!r})
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == -number
    caplog.set_level("INFO", "manicap")
    train("cnn", words, **SMALL, out=tmp_path)
    assert f"Resuming from epoch {epoch}." in caplog.text
    assert contents(tmp_path) == contents(finished.folder)


@pytest.mark.parametrize(("times", "repeated"), [(1, []), (2, [6, 7, 8])])
def test_ctrl_c_loses_no_step_unless_pressed_twice(
    words, finished, tmp_path, monkeypatch, caplog, times, repeated
):
    steps = pressing_ctrl_c(monkeypatch, 8, times)
    with pytest.raises(KeyboardInterrupt):
        train("cnn", words, **SMALL, out=tmp_path)
    assert ("Stopped at epoch 1.5" in caplog.text) == (times == 1)
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    train("cnn", words, **SMALL, out=tmp_path)
    assert steps == [*range(9), *repeated, 9, 10, 11]
    assert contents(tmp_path) == contents(finished.folder)


@pytest.mark.parametrize("n_fitting", [0, 3, 4, 7])
def test_a_full_disk_keeps_what_was_saved(words, finished, tmp_path, monkeypatch, n_fitting):
    written = []

    def filling(descriptor):
        if len(written) == n_fitting:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        written.append(descriptor)

    with (
        monkeypatch.context() as patch,
        pytest.raises(ManicapError, match=r"No space left.*run the same again"),
    ):
        patch.setattr(os, "fsync", filling)
        train("cnn", words, **SMALL, out=tmp_path)
    assert not list(tmp_path.glob(".*partial"))
    train("cnn", words, **SMALL, out=tmp_path)
    assert contents(tmp_path) == contents(finished.folder)


@pytest.mark.parametrize("name", ["resume.safetensors", "epoch-000.33.safetensors"])
@pytest.mark.parametrize("share", [0, 0.9])
def test_a_truncated_file_is_named_before_any_training(words, finished, tmp_path, monkeypatch, name, share):
    steps = pressing_ctrl_c(monkeypatch, 8)
    with pytest.raises(KeyboardInterrupt):
        train("cnn", words, **SMALL, out=tmp_path)
    os.truncate(tmp_path / name, int(share * (tmp_path / name).stat().st_size))
    before = contents(tmp_path)
    with pytest.raises(InputError, match=f"{name}: it is damaged.*delete"):
        train("cnn", words, **SMALL, out=tmp_path)
    assert len(steps) == 9 and contents(tmp_path) == before
    (tmp_path / name).unlink()
    assert same_weights(train("cnn", words, **SMALL, out=tmp_path).load(), finished.load())


@pytest.mark.parametrize("recipe", ["small", "paper"])
def test_interruptions_within_an_epoch_change_nothing(sentences, tmp_path, monkeypatch, recipe):
    options = {**SMALL, "batch_size": 3, "recipe": recipe, "noise": sentences.path}
    train("deepspeech2", sentences, **options, out=tmp_path / "alone")
    rate, steps = Recipe.rate, []

    def interrupting(self, step, per_epoch):
        steps.append(step)
        if step in (0, 3) and steps.count(step) == 1:
            raise KeyboardInterrupt
        return rate(self, step, per_epoch)

    monkeypatch.setattr(Recipe, "rate", interrupting)
    monkeypatch.setattr(loop, "_SECONDS_AT_RISK", -1)
    for _ in range(2):
        with pytest.raises(KeyboardInterrupt):
            train("deepspeech2", sentences, **options, out=tmp_path / "stopped")
    train("deepspeech2", sentences, **options, out=tmp_path / "stopped")
    assert steps == [0, 0, 1, 2, 3, 3]
    assert contents(tmp_path / "stopped") == contents(tmp_path / "alone")


def test_a_finished_run_is_returned_without_training(words, finished, monkeypatch):
    monkeypatch.setattr(loop, "_Training", None)
    assert train("cnn", words.path, **SMALL, out=finished.folder) == finished


@pytest.mark.parametrize(
    ("change", "named"),
    [({"epochs": 3}, r"epochs \(2 there, 3 now\)"), ({"rng": 1}, "seed"), ({"held_out": 1}, "data")],
)
def test_another_run_is_never_overwritten(words, finished, change, named):
    before = contents(finished.folder)
    with pytest.raises(InputError, match=named):
        train("cnn", words, **SMALL | change, out=finished.folder)
    assert contents(finished.folder) == before


def test_folders_in_use_or_holding_other_networks_are_refused(words, tmp_path):
    with claimed(tmp_path), pytest.raises(InputError, match="Another run"):
        train("cnn", words, **SMALL, out=tmp_path)
    (tmp_path / "epoch-000.00.safetensors").write_text("mine")
    with pytest.raises(InputError, match="already holds networks"):
        train("cnn", words, **SMALL, out=tmp_path)


def test_without_out_each_setting_has_its_own_folder_and_global_state_is_kept(words, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    before = torch.get_rng_state()
    with torch.no_grad():
        runs = [train("cnn", words, width=1 / 32, epochs=1, batch_size=64, rng=seed) for seed in (0, 1)]
    assert torch.equal(torch.get_rng_state(), before)
    assert len(list(tmp_path.glob("runs/*"))) == 2
    assert not same_weights(runs[0].load(), runs[1].load())


def test_divergence_stops_the_run(words, tmp_path):
    with pytest.raises(InputError, match="diverged"):
        train("cnn", words, **SMALL, learning_rate=1e30, out=tmp_path)


@pytest.mark.usefixtures("little_generated_data")
def test_divergence_is_told_even_while_the_loss_is_finite(tmp_path, caplog):
    with pytest.raises(InputError, match=r"diverged.*perplexity inf"):
        train("rnn-lm", epochs=2, learning_rate=1e3, out=tmp_path / "infinite")
    train("rnn-lm", epochs=2, out=tmp_path / "usual")
    assert "diverged" not in caplog.text
    train("rnn-lm", epochs=2, learning_rate=1, out=tmp_path / "large")
    assert "Training diverged" in caplog.text


@pytest.mark.parametrize("device", ["tpu", "cuda:99"])
def test_a_device_that_is_not_there_is_refused_before_anything_is_written(cli, words, tmp_path, device):
    for command in (["train", "cnn"], ["speech", "cnn", words.path], ["reproduce"], ["demo"]):
        refused = cli(*command, "--device", device, "--out", tmp_path / "out")
        assert refused.status == 2 and device in refused.err
        assert not (tmp_path / "out").exists()


def test_schedules():
    annealed = Recipe(epochs=3, batch_size=1, learning_rate=3e-4, anneal=1.1)
    rates = [annealed.rate(step, 2) for step in range(6)]
    np.testing.assert_allclose(rates, np.repeat([3e-4, 3e-4 / 1.1, 3e-4 / 1.21], 2))
    rates = [Recipe(epochs=10, batch_size=1, learning_rate=2).rate(step, 100) for step in range(1000)]
    np.testing.assert_allclose(rates, np.interp(np.arange(1000) + 0.5, [0, 100, 1000], [0, 2, 0]))
