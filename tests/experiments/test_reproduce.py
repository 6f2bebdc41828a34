"""The experiments at a size that only shows that they run, and read their own results rightly."""

import pandas as pd
import pytest

import manicap as mc
from manicap.experiments import lab
from manicap.experiments.reproduction import EXPERIMENTS

TINY = lab.Scale(
    cnn={"width": 0.03, "epochs": 1},
    deepspeech2={"width": 0.04, "epochs": 1},
    others={"width": 0.1, "epochs": 1},
    n_manifolds=3,
    n_points=3,
    step_ms=700,
    generated={
        "words": {"words": 3, "n_voices": 9, "n_utterances": 6},
        "sentences": {"words": 3, "n_voices": 9, "n_utterances": 4, "sentence_length": 7},
    },
)


def test_every_experiment_gives_its_figure_and_they_share_their_networks(cli, tmp_path, monkeypatch):
    monkeypatch.setitem(lab.SCALES, "small", TINY)
    claims = mc.experiments.reproduce(out=tmp_path)
    assert set(claims.figure) == {*(f"SM{n}" for n in range(1, 9)), "SM9-11", "SM12-18"}
    assert len(list(tmp_path.glob("*.pdf"))) == 11 and len(list(tmp_path.glob("*.csv"))) == len(EXPERIMENTS)
    assert len(list(tmp_path.glob("runs/*"))) == 4

    table = pd.read_csv(tmp_path / "studies" / "cnn-speaker" / "results.csv")
    before, after = table.query(
        "manifolds == 'word' and layer == 'relu6' and control == 'none'"
    ).meanfield_capacity
    row = claims[claims.figure == "SM3"].iloc[-1]
    assert (row.found, row.held) == (f"word capacity {before:.3f} to {after:.3f}", after < before)

    again = cli("reproduce", "sm3", "architectures", "--out", tmp_path)
    assert row.found in again.out and "already holds these results" in again.err
    assert again.out.count("parameters") == 8 and (tmp_path / "architectures.png").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["SM19"], "no experiment 'sm19'"),
        (["--scale", "huge"], "small or paper"),
        (["speaker", "--scale", "paper"], "--words"),
        (["--test", "nowhere"], "no file or folder nowhere"),
    ],
)
def test_bad_options(cli, tmp_path, arguments, message):
    refused = cli("reproduce", *arguments, "--out", tmp_path)
    assert refused.status == 2 and message in refused.err


def test_the_demo_measures_unheard_voices_before_and_after_training(tmp_path):
    table = mc.experiments.demo(tmp_path, n_words=4, n_voices=12, epochs=2).to_pandas()
    assert set(zip(table.manifolds, table.epoch, strict=True)) == {
        (m, e) for m in ("word", "speaker") for e in (0, 2)
    }
    assert (table.n_points == 16).all() and table.error.isna().all()
    speakers = set(mc.Results.load(tmp_path).per_manifold.query("manifolds == 'speaker'").label)
    assert speakers.isdisjoint(mc.networks.checkpoints(tmp_path / "run")[-1].training_speakers)
    assert (tmp_path / "report.html").exists()
