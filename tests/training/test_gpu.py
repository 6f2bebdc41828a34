"""Training and measuring on a GPU, against the CPU."""

import numpy as np
import pandas as pd
import pytest
import torch
from support.networks import contents, distance, uses
from support.training import fit_in_float64, launch, pressing_ctrl_c

import manicap as mc
from manicap.training import by_name, cost, train

pytestmark = [
    pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU"),
    pytest.mark.usefixtures("little_generated_data"),
]
SMALL = {"width": 0.125, "epochs": 2, "batch_size": 8}


@pytest.mark.parametrize(
    ("name", "options"),
    [
        *((name, {}) for name in mc.networks.NETWORKS),
        ("attention", {"task": "translation"}),
        ("mlp", {"task": "multitask", "loss": "squared"}),
        ("rnn-embedding", {"cell": "lstm"}),
    ],
)
def test_every_network_trains_there_by_default_and_then_answers_as_on_the_cpu(
    tmp_path, caplog, name, options
):
    caplog.set_level("INFO", "manicap")
    before = torch.cuda.get_rng_state()
    run = train(
        name, **options, width=0.125, epochs=2, batch_size=640 if "memory" in name else 8, out=tmp_path
    )
    assert "on cuda:0" in caplog.text and torch.equal(torch.cuda.get_rng_state(), before)
    assert distance(run.checkpoints[0].load(), run.load()) > 0
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        assert uses(run.load().cuda()) == uses(run.load())


@pytest.mark.parametrize("name", ["cnn", "deepspeech2"])
def test_a_stopped_run_resumes_to_the_same_files_and_also_on_the_cpu(words, tmp_path, monkeypatch, name):
    alone = train(name, words, **SMALL, out=tmp_path / "alone", device="cuda")
    for device in ("cuda", "cpu"):
        pressing_ctrl_c(monkeypatch, 3)
        with pytest.raises(KeyboardInterrupt):
            train(name, words, **SMALL, out=tmp_path / device, device="cuda")
        run = train(name, words, **SMALL, out=tmp_path / device, device=device)
    assert distance(run.load(), alone.load()) < distance(alone.checkpoints[-2].load(), alone.load())
    assert contents(tmp_path / "cuda") == contents(alone.folder)


@pytest.mark.parametrize("count", [1, 2])
def test_launched_processes_learn_what_one_does(words, tmp_path, monkeypatch, count):
    monkeypatch.setattr(by_name, "fit", fit_in_float64)
    options = {**SMALL, "recipe": "paper"}
    # NCCL refuses two processes on one GPU, and Gloo does not.
    script = f"""
import torch
from manicap.training import by_name, train
from support.training import fit_in_float64
by_name.fit = fit_in_float64
if torch.cuda.device_count() < {count}:
    torch.distributed.init_process_group("gloo")
train("deepspeech2", {str(words.path)!r}, **{options}, out={str(tmp_path / "launched")!r})
"""
    for process in launch(script, count):
        assert process.status == 0, process.err
    alone, launched = (
        train("deepspeech2", words, **options, out=tmp_path / out) for out in ("alone", "launched")
    )
    torch.testing.assert_close(launched.load().state_dict(), alone.load().state_dict(), rtol=1e-6, atol=1e-9)


@pytest.mark.parametrize("name", ["cnn", "deepspeech2", "transformer"])
def test_the_speech_command_gives_the_numbers_of_the_cpu(cli, words, tmp_path, name):
    run = train(name, words, **SMALL, out=tmp_path / "run")
    command = ["speech", run.folder, words.path, "--speakers", "all", "--epochs", "last"]
    tables = []
    for device in ("cuda", "cpu"):
        done = cli(
            *command, "--measures", "capacity,total_dimension", "--device", device, "--out", tmp_path / device
        )
        assert done.status == 0, done.err
        tables.append(pd.read_csv(tmp_path / device / "results.csv")[["capacity", "participation_ratio"]])
    assert tables[0].notna().any(axis=0).all()
    np.testing.assert_allclose(*tables, rtol=0.005)


def test_a_network_is_left_on_its_device(words):
    for home, device in [("cpu", "auto"), ("cuda", "cpu")]:
        network = mc.networks.DeepSpeech2(width=0.05).to(home)
        mc.experiments.measure_speech(
            network, words, layers="rnn1", measures="total_dimension", device=device
        )
        assert network.logits.weight.device.type == home
    assert cost(network, flops=1e9) == cost(network.cpu(), flops=1e9)
