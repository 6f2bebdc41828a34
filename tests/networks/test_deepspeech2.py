import torch
from support.networks import activations, n_parameters, noise

from manicap.networks import DeepSpeech2
from manicap.networks.deepspeech2 import CHARACTERS


def test_full_size_is_the_papers():
    network = DeepSpeech2().eval()
    assert n_parameters(network) == 41_187_968
    found = activations(network, noise(1, 32000))
    assert list(found) == list(network.time_axes)
    assert len(found) == 18  # the rows of Table 2
    assert found["spectrogram"].shape == (1, 161, 201)
    assert found["conv1"].shape == (1, 32, 81, 101)
    assert found["conv2"].shape == (1, 32, 41, 101)
    assert found["rnn5"].shape == (1, 101, 800)
    assert found["logits"].shape == (1, 101, 29)
    for name, axis in network.time_axes.items():
        times = network.frame_times(name, 32000)
        assert (len(times), times[0], times[-1]) == (found[name].shape[axis], 0, 2000)


def test_a_clip_does_not_depend_on_its_batch_or_its_padding():
    network, clips, lengths = DeepSpeech2(width=1 / 16).eval(), noise(4, 6000), [3001, 6000, 320, 3200]
    with torch.no_grad():
        together = network(clips, lengths)
        for clip, length, found in zip(clips, lengths, together, strict=True):
            alone = network(clip[None, :length])[0]
            torch.testing.assert_close(found[: len(alone)], alone)
    texts = [network.transcribe(clip[None, :length])[0] for clip, length in zip(clips, lengths, strict=True)]
    assert network.decode(network(clips, lengths), 1 + torch.as_tensor(lengths) // 160) == texts


def test_greedy_decoding_merges_repeats_unless_a_blank_parts_them():
    path = torch.tensor([CHARACTERS.index(character) for character in " _GGO_OD _ DAAY_XX"])
    logits = torch.nn.functional.one_hot(path, 29).float()[None]
    network = DeepSpeech2(width=1 / 32)
    assert network.decode(logits) == ["GOOD DAYX"]
    assert network.decode(logits, torch.tensor([31])) == ["GOOD DAY"]
