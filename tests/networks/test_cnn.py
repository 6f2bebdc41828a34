import numpy as np
import pytest
import torch
from support.networks import activations, n_parameters, noise, same_weights
from torch.nn import functional

from manicap import InputError
from manicap.networks import CNN

LABELS = {"word": ["a", "b", "c"], "speaker": ["x", "y"]}


def narrow(**options):
    return CNN(LABELS, width=1 / 32, **options).eval()


def test_full_size_is_the_papers():
    with torch.device("meta"):
        network = CNN()
        assert n_parameters(network) == 89_992_601
        assert n_parameters(CNN({"speaker": range(433)})) == 88_517_681
        found = activations(network, torch.empty(2, 256, 256), run=network.from_features)
    maps = {"conv1": (96, 86), "pool1": (96, 43), "conv2": (256, 22), "pool2": (256, 11), "conv3": (512, 11)}
    maps |= {"conv4": (1024, 11), "conv5": (512, 11), "pool5": (512, 6)}
    for name, (channels, side) in maps.items():
        assert found[name].shape == (2, channels, side, side)
    assert found["fc6"].shape == (2, 4096)


def test_pools_pad_as_tensorflow_does():
    found = activations(narrow(), noise(1, 32000))
    padded = functional.pad(found["relu1"], (0, 1, 0, 1), value=-torch.inf)
    torch.testing.assert_close(found["pool1"], functional.max_pool2d(padded, 3, 2))
    torch.testing.assert_close(found["pool5"][..., 0, 0], found["relu5"][..., :2, :2].mean((2, 3)))


def test_a_clip_does_not_depend_on_its_batch():
    network, clips = narrow(), noise(3, 32000) * torch.tensor([[1], [9], [0]])
    together, alone = activations(network, clips), activations(network, clips[:1])
    assert list(together) == list(network.time_axes)
    for name in together:
        torch.testing.assert_close(together[name][:1], alone[name])


def test_other_lengths_are_cut_or_padded_about_the_centre():
    network, clip = narrow(clip_seconds=0.5), noise(1, 8000)
    torch.testing.assert_close(network(functional.pad(clip, (500, 500), value=0.3)), network(clip))
    torch.testing.assert_close(network(clip[:, :4000]), network(functional.pad(clip[:, :4000], (2000, 2000))))


@pytest.mark.parametrize("layer", ["conv1", "pool1", "conv2", "pool2", "conv5"])
def test_frame_times_are_the_centres_of_receptive_fields(layer):
    network = narrow().double()  # single precision's rounding would look like a response
    for weights in network.parameters():
        weights.data = weights.data.abs()
    # Picture j is lit in column j alone; a frame sees the columns that change it.
    pictures = torch.cat([torch.eye(256), torch.zeros(1, 256)]).double()[:, None, :].expand(-1, 256, -1)
    found = torch.cat(
        [activations(network, part, run=network.from_features)[layer] for part in pictures.split(16)]
    )
    frame = found.shape[3] // 2
    (seen,) = np.nonzero((found[:-1, ..., frame] - found[-1, ..., frame]).abs().amax((1, 2)).numpy() > 1e-6)
    times = network.frame_times(layer, 32000)
    assert len(times) == found.shape[network.time_axes[layer]]
    assert times[frame] == pytest.approx(((seen[0] + seen[-1]) / 2 + 0.5) / 256 * 2000)
    np.testing.assert_allclose(network.frame_times(layer, 48000), times + 500)


def test_the_last_pool_is_centred_on_every_other_frame():
    # Its receptive fields all pass an edge of the picture, so the test above cannot find their centres.
    network = narrow()
    pooled = network.pool5(torch.tensor(network.frame_times("conv5", 32000))[None, None])[0, 0]
    np.testing.assert_allclose(network.frame_times("pool5", 32000)[1:-1], pooled[1:-1])


def test_weights_come_from_rng_alone():
    before = torch.get_rng_state()
    assert same_weights(narrow(rng=3), narrow().untrained(rng=3))
    assert not same_weights(narrow(rng=3), narrow(rng=4))
    assert torch.equal(torch.get_rng_state(), before)


@pytest.mark.parametrize("options", [{"width": 0}, {"width": 96}, {"width": np.nan}, {"clip_seconds": 2000}])
def test_impossible_sizes_are_refused(options):
    with pytest.raises(InputError, match=next(iter(options))):
        CNN(**options)
