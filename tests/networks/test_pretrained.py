import json

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file
from support.corpora import save_encoder

import manicap as mc
from manicap.networks.pretrained import load_pretrained

AUDIO = (0.1 * np.random.default_rng(0).standard_normal((3, 16_000)) + 0.05).astype(np.float32)


def states(network, audio=AUDIO):
    found = {}
    for name in network.time_axes:
        network.get_submodule(name).register_forward_hook(
            lambda _, __, out, name=name: found.update({name: out})
        )
    with torch.no_grad():
        network(torch.from_numpy(audio))
    return found


@pytest.mark.parametrize(
    ("family", "options"),
    [
        ("Wav2Vec2", {}),
        ("Wav2Vec2", {"do_stable_layer_norm": True, "feat_extract_norm": "layer"}),
        ("Hubert", {"normalize": False}),
        ("WavLM", {}),
        ("Whisper", {}),
    ],
)
def test_layers_are_the_hidden_states_of_transformers(tmp_path, capfd, family, options):
    model, extractor = save_encoder(tmp_path, family, **options)
    capfd.readouterr()
    network = load_pretrained(str(tmp_path))
    assert capfd.readouterr() == ("", "")
    found = states(network)
    assert list(found) == ["layer_00", "layer_01", "layer_02", "layer_03"]
    # One clip alone, which also shows that the batch does not matter.
    inputs = extractor(AUDIO[1], sampling_rate=16_000, return_tensors="pt")
    with torch.no_grad():
        expected = (model.encoder if family == "Whisper" else model)(**inputs, output_hidden_states=True)
    n_frames = 50 if family == "Whisper" else 49
    for (name, ours), theirs in zip(found.items(), expected.hidden_states, strict=True):
        torch.testing.assert_close(ours[1], theirs[0, :n_frames], atol=1e-4, rtol=1e-4)
        times = 20 * np.arange(n_frames) + (0 if family == "Whisper" else 12.5)
        np.testing.assert_allclose(network.frame_times(name, 16_000), times)


@pytest.mark.parametrize("family", ["WavLM", "Whisper"])
def test_untrained_weights_follow_the_seed_alone(tmp_path, family):
    save_encoder(tmp_path, family)
    before = torch.get_rng_state()
    network = load_pretrained(str(tmp_path))
    trained, a, b, c = (
        states(each)["layer_03"] for each in (network, *(network.untrained(rng=rng) for rng in (5, 5, 6)))
    )
    assert torch.equal(a, b)
    assert not torch.allclose(a, c)
    assert not torch.allclose(a, trained)
    assert torch.equal(torch.get_rng_state(), before)


def test_folders_that_would_give_wrong_numbers_are_refused(tmp_path):
    save_encoder(tmp_path, "Wav2Vec2")
    weights = load_file(tmp_path / "model.safetensors")
    kept = {name: weight for name, weight in weights.items() if "layers.2." not in name}
    save_file(kept, tmp_path / "model.safetensors", metadata={"format": "pt"})
    with pytest.raises(mc.InputError, match="would be left random"):
        load_pretrained(str(tmp_path))
    (tmp_path / "preprocessor_config.json").unlink()
    with pytest.raises(mc.InputError, match="whether clips are normalised"):
        load_pretrained(str(tmp_path))
    (tmp_path / "model.safetensors").write_text("cut short")
    with pytest.raises(mc.InputError, match="Cannot load"):
        load_pretrained(str(tmp_path))
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "bert"}))
    with pytest.raises(mc.InputError, match=r"'bert'.*manicap\.extract"):
        load_pretrained(str(tmp_path))
    (tmp_path / "config.json").unlink()
    with pytest.raises(mc.InputError, match=r"config\.json"):
        load_pretrained(str(tmp_path))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"num_hidden_layers": 10**6}, "claims 1,000,000 layers, over 256"),
        ({"intermediate_size": 10**9}, "weights, over the limit of 10,000,000,000"),
        ({"num_hidden_layers": 0}, "no layers"),
        ({"hidden_size": 96}, "another shape than its config.json says"),
        ("", "is damaged"),
        ("[]", "is damaged"),
    ],
)
def test_a_config_that_is_damaged_or_claims_too_much(tmp_path, change, message):
    save_encoder(tmp_path, "Wav2Vec2")
    config = json.loads((tmp_path / "config.json").read_text())
    (tmp_path / "config.json").write_text(change if isinstance(change, str) else json.dumps(config | change))
    with pytest.raises(mc.InputError, match=message):
        load_pretrained(str(tmp_path))


def test_a_model_that_cannot_be_downloaded(tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    with pytest.raises(
        mc.InputError, match=r"could not be downloaded.*HF_HUB_OFFLINE.*folder that holds a copy"
    ):
        load_pretrained("facebook/wav2vec2-base-960h")
    with pytest.raises(mc.InputError, match="no file or folder"):
        load_pretrained(str(tmp_path / "typo"))
