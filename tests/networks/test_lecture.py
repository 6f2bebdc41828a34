"""The lecture's networks, untrained."""

import itertools
import math

import numpy as np
import pytest
import torch
from support.networks import activations, noise, same_weights

import manicap as mc
from manicap.networks import NETWORKS, load
from manicap.networks.lecture.memory_network import spell
from manicap.networks.lecture.vocabulary import END, UNKNOWN, shifted
from manicap.speech.frontends.filterbank import Filterbank

SEQUENCES = ["encoder-decoder", "attention", "transformer"]
HEARING = ["mlp", "rnn-embedding", "cnn-embedding", *SEQUENCES]


def test_the_filterbank_puts_a_tone_in_its_mel_band_at_its_time_whatever_its_level():
    tone = torch.sin(2 * torch.pi * 1000 * torch.arange(16000) / 16000) * torch.signal.windows.gaussian(
        16000, std=400
    )
    loud, quiet, silent = Filterbank()(torch.stack([tone, tone / 1000, 0 * tone]))
    band, frame = np.unravel_index(int(loud.argmax()), loud.shape)
    assert band + 1 == round(41 * 1000 / (2595 * math.log10(1 + 8000 / 700)))  # 1,000 Hz is 1,000 mels
    assert Filterbank.frame_times(16000)[frame] == 500
    torch.testing.assert_close(quiet, loud, atol=1e-3, rtol=0)
    assert silent.abs().max() < 0.01


@pytest.mark.parametrize("name", HEARING)
def test_layers_are_as_declared_and_a_clip_does_not_depend_on_its_batch(name):
    network, clips = load(name), noise(3, 16000)
    together, alone = activations(network, clips), activations(network, clips[:1])
    assert list(together) == list(network.time_axes)
    for layer, axis in network.time_axes.items():
        first, second = (
            found[layer][0] if layer == "states" else found[layer] for found in (together, alone)
        )
        torch.testing.assert_close(first[:1], second, atol=1e-4, rtol=0)
        assert axis is None or first.shape[axis] == len(network.frame_times(layer, 16000))
    assert same_weights(network, network.untrained()) and not same_weights(network, network.untrained(rng=1))


@pytest.mark.parametrize("name", [*HEARING, "cnn", "deepspeech2"])
def test_a_forward_pass_makes_its_tensors_where_its_input_is(name):
    network, clips = NETWORKS[name](width=0.05).eval(), noise(2, 8000)
    expected = network(clips)
    with torch.device("meta"):  # any tensor made without a device now has no values
        found = network(clips)
    torch.testing.assert_close(found, expected)


def test_step_units_give_zeros_and_ones():
    found = activations(NETWORKS["mlp"](activation="step").eval(), noise(2, 16000))
    assert torch.equal(found["layers.units1"], (found["layers.sum1"] >= 0).float())


@pytest.mark.parametrize("name", SEQUENCES)
def test_padding_and_later_words_change_nothing(name):
    network = NETWORKS[name](["x", "y"], ["a", "b", "c"]).eval()
    inputs, before = (
        network.source.batch(["a b", "c a b c c a"]),
        shifted(network.vocabulary.batch(["x y x"] * 2)),
    )
    torch.testing.assert_close(network(inputs, before)[:1, :2], network(inputs[:1, :3], before[:1, :2]))

    network, frames = load(name), torch.randn(2, 30, 40, generator=torch.Generator().manual_seed(0))
    frames[0, 18:] = 0
    padded = network.decode(*network.remember(frames, torch.tensor([18, 30])), before)
    alone = network.decode(*network.remember(frames[:1, :18], torch.tensor([18])), before[:1])
    torch.testing.assert_close(padded[:1], alone)


@pytest.mark.parametrize("name", SEQUENCES)
@torch.no_grad()
def test_a_wide_beam_finds_the_likeliest_sentence_and_a_beam_of_one_is_greedy(name):
    n_different = 0
    for seed in range(8):
        network = NETWORKS[name](["x", "y"], ["a"], width=0.1, rng=seed).eval()
        network.logits.weight *= 4
        inputs = network.source.batch(["a"])

        def score(tokens, network=network, inputs=inputs):
            tokens = torch.tensor([[*tokens, END]])
            return network(inputs, shifted(tokens)).log_softmax(2).gather(2, tokens[..., None]).sum()

        every = [t for n in range(4) for t in itertools.product([UNKNOWN, 4, 5], repeat=n)]
        found = [network.vocabulary.tokens.index(word) for word in network.translate("a", beam=50).split()]
        assert len(found) == 14 or score(found) >= max(map(score, every)) - 1e-5
        greedy = []
        while len(greedy) < 14 and END not in greedy:
            logits = network(inputs, shifted(torch.tensor([[*greedy, 0]])))[0, -1]
            greedy.append(END + int(logits[END:].argmax()))
        assert network.translate("a") == network.vocabulary.decode(greedy)
        n_different += found != [token for token in greedy if token != END]
    assert n_different


def test_the_probabilities_of_all_sentences_sum_to_one():
    network = NETWORKS["rnn-lm"](["a"]).eval()
    network.logits.bias.data = torch.tensor([-99.0, -99, 3, 0, 0])
    sentences = [" ".join(words) for n in range(5) for words in itertools.product(["a", "other"], repeat=n)]
    assert sum(math.exp(network.log_probability(s)) for s in sentences) == pytest.approx(1, abs=0.002)
    assert network.perplexity("A, a!") == pytest.approx(math.exp(-network.log_probability("a a") / 3))
    assert set(network.sample("a", rng=1).split()) == {"a"}


def test_networks_that_read_text_work_with_extract():
    sentences, labels = ["a b", "b a b", "a", "b b", "a a b a", "b"], [0, 1] * 3
    translators = [NETWORKS[name](["x"], ["a", "b"]) for name in SEQUENCES]
    for network in [NETWORKS["rnn-lm"](["a", "b"]), *translators]:
        vocabulary = getattr(network, "source", network.vocabulary)
        tokens = [vocabulary.encode(sentence) for sentence in sentences]
        layers = mc.extract(network, tokens, labels, reduce="mean")
        assert layers["logits"].n_features == len(network.vocabulary)
    tables = torch.stack([spell([row, "b", "c"]) for row in range(6)])
    layers = mc.extract(load("memory-network"), (spell(range(6)), tables, tables.flip(1)), labels)
    assert layers["attention"].n_features == 3


@pytest.mark.parametrize("name", ["mlp", "attention", "deepspeech2"])
def test_clips_may_differ_in_length_and_other_things_are_refused(name):
    network = NETWORKS[name](width=0.05).eval()
    hear = getattr(network, "transcribe", None) or (lambda clips: network.classify(clips)["word"])
    clip = noise(1, 9000)[0].numpy()
    assert hear([clip, clip[:3000]]) == hear(clip[None]) + hear([clip[:3000]])
    for wrong, message in [(clip, r"shape \(9000,\)"), (["a.wav"], "read_audio")]:
        with pytest.raises(mc.InputError, match=message):
            hear(wrong)
