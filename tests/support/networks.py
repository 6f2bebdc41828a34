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


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.glob("[!.]*")}


def distance(first, second):
    """Between two networks' weights."""
    first, second = (torch.nn.utils.parameters_to_vector(n.parameters()).detach() for n in (first, second))
    return float((first - second).norm())


def uses(network):
    """What each of a network's own methods answers."""
    clips = noise(2, 8000).numpy()
    if hasattr(network, "classify"):
        return network.classify(clips)
    if hasattr(network, "recall"):
        return network.recall("b", {"a": 1, "b": 2})
    if hasattr(network, "sample"):
        return network.sample("the"), round(network.log_probability("the cat"), 2)
    reads = getattr(network, "source", None)
    answer = network.translate("the cat", beam=2) if reads else network.transcribe(clips)
    if hasattr(network, "attention_weights"):
        return answer, network.attention_weights("the cat" if reads else clips[0])[0]
    return answer
