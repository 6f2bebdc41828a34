"""The experiments at a size that only shows that they run, and read their own results rightly."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import manicap as mc
from manicap.experiments import lab
from manicap.experiments.outcome import Change, Ratio, all_of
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
    claims = mc.experiments.reproduce(out=tmp_path, seeds=1)
    assert set(claims.figure) == {*(f"SM{n}" for n in range(1, 9)), "SM9-11", "SM12-18"}
    assert set(claims.verdict) <= {"held", "contradicted", "undecided"}
    assert len(list(tmp_path.glob("*.pdf"))) == 11 and len(list(tmp_path.glob("*.csv"))) == len(EXPERIMENTS)
    assert len(list(tmp_path.glob("seed-0/runs/*"))) == 4

    table = pd.read_csv(tmp_path / "seed-0" / "studies" / "cnn-speaker" / "results.csv")
    before, after = table.query(
        "manifolds == 'word' and layer == 'relu6' and control == 'none'"
    ).meanfield_capacity
    row = claims[claims.figure == "SM3"].iloc[-1]
    assert row.found.startswith(f"{before:.3g} to {after:.3g}, ×{after / before:.2f}")

    again = cli("reproduce", "sm3", "architectures", "--seeds", 1, "--out", tmp_path)
    assert row.found in again.out and "already holds these results" in again.err
    assert again.out.count("parameters") == 8 and (tmp_path / "architectures.png").exists()


@pytest.mark.parametrize(
    ("ends", "verdict"),
    [
        ((1.02, 1.1), "held"),
        ((0.7, 0.99), "contradicted"),
        ((0.9, 3), "undecided"),
        ((np.nan,) * 2, "undecided"),
    ],
)
def test_a_verdict_needs_the_whole_interval(ends, verdict):
    assert Ratio(1.05, *ends).rises() == all_of(["held", verdict]) == verdict


@pytest.mark.parametrize(("radii", "verdict"), [((0.5, 0.55, 0.6), "held"), ((0.3, 0.5, 3), "undecided")])
def test_seeds_that_disagree_leave_a_claim_undecided(radii, verdict):
    def study(seed):
        layers = {"early": 2, "late": radii[seed]}
        balls = {
            name: mc.synthetic.balls(8, 8, 80, radius=r, dimension=5, rng=seed) for name, r in layers.items()
        }
        cells = {
            name: mc.Manifolds(each.points, each.labels, sampled="points") for name, each in balls.items()
        }
        return mc.analyze(cells, measures="meanfield", control=False)

    results = mc.Results.concat({seed: study(seed) for seed in range(3)}, key="seed")
    early, late = np.log(results.to_pandas().meanfield_capacity.to_numpy().reshape(3, 2).T)
    assert (stats.ttest_rel(early, late).pvalue < 0.05) == (verdict == "held")
    assert Change.of(results, "layer", "early", "late").ratio.rises() == verdict


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["SM19"], "no experiment 'sm19'"),
        (["--scale", "huge"], "small or paper"),
        (["speaker", "--scale", "paper"], "--words"),
        (["--seeds", "0"], "at least 1"),
        (["SM3", "--model", "any"], "needs a corpus"),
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
