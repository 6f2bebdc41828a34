"""The worked examples, run small on models built here."""

import runpy
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers


def example(name):
    return runpy.run_path(str(Path(__file__).parents[1] / "examples" / f"{name}.py"))


def run(name, out, *arguments):
    table = example(name)["main"]([*map(str, arguments), "--out", str(out)]).to_pandas()
    assert (out / "report.html").is_file()
    assert table["error"].isna().all()
    return table


@pytest.fixture(autouse=True)
def _seeded_weights():
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        yield


def test_image_model(tmp_path):
    config = transformers.ResNetConfig(embedding_size=16, hidden_sizes=[64, 64], depths=[2, 2])
    transformers.ResNetModel(config).save_pretrained(tmp_path)
    table = run("image_model", tmp_path / "out", "--model", tmp_path, "--per-digit", 4, "--size", 32)
    capacity = table.pivot(index="layer", columns="control", values="capacity")
    assert {"input", "embedder", "encoder.stages.1.layers.1"} < set(capacity.index)
    assert capacity["none"]["input"] > 1.2 * capacity["shuffled"]["input"]


def test_text_transformer(tmp_path):
    texts = example("text_transformer")["sentences"](4, 2)[0]
    words = sorted({word for text in texts for word in text.replace(".", " .").split()})
    vocabulary = {word: index for index, word in enumerate(["[PAD]", "[UNK]", "[CLS]", "[SEP]", *words])}
    transformers.BertTokenizer(vocab=vocabulary).save_pretrained(tmp_path)
    config = transformers.BertConfig(
        vocab_size=len(vocabulary), hidden_size=48, num_hidden_layers=2, intermediate_size=16
    )
    transformers.BertModel(config).save_pretrained(tmp_path)
    table = run("text_transformer", tmp_path / "out", "--model", tmp_path, "--kinds", 4, "--versions", 2)
    assert set(table["manifolds"]) == {"subject", "action"}
    assert list(table["layer"].unique()) == ["embeddings", "encoder.layer.0", "encoder.layer.1"]
    assert set(table["n_features"]) == {48}
    capacity = table.groupby("control")["capacity"].mean()
    assert capacity["none"] > capacity["shuffled"]


def test_spike_counts(tmp_path):
    table = run("spike_counts", tmp_path, "--stimuli", 8, "--trials", 6, "--neurons", 80)
    capacity = table.pivot(index="layer", columns="control", values="capacity")
    assert list(capacity["none"].sort_values().index) == ["before", "0-100 ms", "200-300 ms", "100-200 ms"]
    assert capacity["none"]["before"] == pytest.approx(capacity["shuffled"]["before"], rel=0.15)


def test_the_lecture(tmp_path):
    table = run("lecture", tmp_path).query("layer == 'embedding' and control == 'none'")
    before, after = table.sort_values("epoch").meanfield_capacity
    assert after > 1.5 * before
    assert (tmp_path / "attention.png").is_file()


def test_concepts(tmp_path):
    untangled, tangled = example("concepts")["main"](["--out", str(tmp_path / "concepts.png")])
    assert untangled > 2 * tangled and (tmp_path / "concepts.png").is_file()


def test_sample_sizes(tmp_path):
    points = np.random.default_rng(0).normal(size=(100, 120))
    np.savez(tmp_path / "noise.npz", labels=np.arange(100) % 10, noise=points)
    options = ["--manifolds", "10", "--points", "5", "10", "--features", "20", "--samples", "2"]
    table = example("sample_sizes")["main"]([str(tmp_path / "noise.npz"), "noise", *options])
    assert table[["M", "N", "separable"]].to_numpy().tolist() == [[10, 120, 1], [5, 120, 1], [10, 20, 0]]
    assert list(table["capacity"][:2]) == pytest.approx([0.2, 0.4], rel=0.15)
