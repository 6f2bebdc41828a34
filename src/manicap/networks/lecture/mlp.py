"""The multilayer perceptron: layers of units y = h(w·x + b)."""

from collections import OrderedDict
from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np
import torch
from torch import nn

from manicap.errors import check_choice, check_count
from manicap.networks.contract import seeded
from manicap.networks.lecture.classifier import EmbeddingClassifier
from manicap.networks.sizes import check_width, scaled
from manicap.speech.frontends.filterbank import N_BANDS, Filterbank


class Step(nn.Module):
    """1 where x ≥ 0, else 0. Its gradient is zero wherever it has one, so it cannot be trained."""

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return (x >= 0).to(x.dtype)


ACTIVATIONS = {"linear": nn.Identity, "step": Step, "hinge": nn.ReLU, "sigmoid": nn.Sigmoid}


def perceptron(sizes: Sequence[int], activation: str = "hinge") -> nn.Sequential:
    """Layers of `sizes[1:]` units on `sizes[0]` inputs. sum1 is w·x + b, and units1 is h of that."""
    h = ACTIVATIONS[check_choice("activation", activation, ACTIVATIONS)]
    layers: OrderedDict[str, nn.Module] = OrderedDict()
    for number, (n_inputs, n_units) in enumerate(pairwise(sizes), 1):
        layers |= {f"sum{number}": nn.Linear(n_inputs, n_units), f"units{number}": h()}
    return nn.Sequential(layers)


class MLP(EmbeddingClassifier):
    """A perceptron that takes all the frames of a clip as one vector."""

    def __init__(
        self,
        labels: Mapping[str, Sequence[str]] | None = None,
        *,
        activation: str = "hinge",
        n_layers: int = 2,
        width: float = 1.0,
        clip_seconds: float = 1.0,
        rng: int | np.random.Generator = 0,
    ) -> None:
        n_layers, width = check_count("n_layers", n_layers), check_width(width)
        super().__init__(labels, clip_seconds, activation=activation, n_layers=n_layers, width=width)
        n_inputs, n_units = N_BANDS * len(Filterbank.frame_times(self.n_samples)), scaled(256, width)
        with seeded(rng):
            self.layers = perceptron([n_inputs] + [n_units] * n_layers, activation)
            self.add_heads(n_units)
        self.hidden = {f"layers.{name}": None for name, _ in self.layers.named_children()}

    def embed(self, frames: torch.Tensor) -> torch.Tensor:
        return self.layers(frames.flatten(1))
