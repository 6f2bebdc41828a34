"""Looking inside networks."""

import numpy as np
import torch


def noise(n_clips, n_samples):
    return torch.from_numpy(np.random.default_rng(0).normal(0, 0.1, (n_clips, n_samples))).float()


def activations(network, *inputs, run=None):
    """The output of each of a network's default layers, in the order they ran."""
    found = {}
    hooks = [
        network.get_submodule(name).register_forward_hook(
            lambda _, __, out, name=name: found.update({name: out})
        )
        for name in network.time_axes
    ]
    with torch.no_grad():
        (run or network)(*inputs)
    for hook in hooks:
        hook.remove()
    return found


def n_parameters(network):
    return sum(weights.numel() for weights in network.parameters())


def same_weights(first, second):
    theirs = second.state_dict()
    return all(torch.equal(tensor, theirs[name]) for name, tensor in first.state_dict().items())
