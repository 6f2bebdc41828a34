"""The word and speaker CNN of Table 1."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch
from torch import nn

from manicap.errors import InputError
from manicap.networks.classifier import ClipClassifier
from manicap.networks.contract import seeded
from manicap.networks.sizes import check_width, scaled
from manicap.speech.audio import SAMPLE_RATE
from manicap.speech.frontends.cochleagram import SIZE, Cochleagram

# Each map's frames, and the cochleagram columns from one frame to the next and to the first one's centre.
_MAPS = {
    ("conv1", "relu1"): (86, 3, 0),
    ("pool1", "norm1"): (43, 6, 3),
    ("conv2", "relu2"): (22, 12, 3),
    ("pool2", "norm2", "conv3", "relu3", "conv4", "relu4", "conv5", "relu5"): (11, 24, 15),
    ("pool5",): (6, 48, 15),
}
_FRAMES = {"cochleagram": (SIZE, 1, 0)} | {name: row for names, row in _MAPS.items() for name in names}
_TRUNK = [*list(_FRAMES)[1:], "fc6", "relu6", "dropout"]


class CNN(ClipClassifier):
    """The default `labels` are one head for the paper's 793 words.

    Parameters
    ----------
    labels : dict of str to sequence of str, optional
        Each head's classes.
    width : float, default 1
        The channels and units, as a multiple of the paper's.
    clip_seconds : float, default 2
    rng : int or numpy.random.Generator, default 0

    Examples
    --------
    >>> network = mc.networks.CNN({"word": ["yes", "no"]}, width=1 / 32).eval()
    >>> network(np.zeros((3, 32_000)))["word"].shape
    torch.Size([3, 2])
    """

    def __init__(
        self,
        labels: Mapping[str, Sequence[str]] | None = None,
        *,
        width: float = 1.0,
        clip_seconds: float = 2.0,
        rng: int | np.random.Generator = 0,
    ) -> None:
        labels = {"word": [str(index) for index in range(793)]} if labels is None else labels
        super().__init__(labels, clip_seconds, width=check_width(width))
        c1, c2, c3, c4, c5, units = (scaled(size, width) for size in (96, 256, 512, 1024, 512, 4096))
        with seeded(rng):
            # The padding is TensorFlow's SAME. For the max pools that is none before and one after.
            self.cochleagram = Cochleagram()
            self.conv1 = nn.Conv2d(1, c1, 9, stride=3, padding=4)
            self.relu1 = nn.ReLU()
            self.pool1 = nn.MaxPool2d(3, stride=2, ceil_mode=True)
            self.norm1 = nn.BatchNorm2d(c1)
            self.conv2 = nn.Conv2d(c1, c2, 5, stride=2, padding=2)
            self.relu2 = nn.ReLU()
            self.pool2 = nn.MaxPool2d(3, stride=2, ceil_mode=True)
            self.norm2 = nn.BatchNorm2d(c2)
            self.conv3 = nn.Conv2d(c2, c3, 3, padding=1)
            self.relu3 = nn.ReLU()
            self.conv4 = nn.Conv2d(c3, c4, 3, padding=1)
            self.relu4 = nn.ReLU()
            self.conv5 = nn.Conv2d(c4, c5, 3, padding=1)
            self.relu5 = nn.ReLU()
            self.pool5 = nn.AvgPool2d(3, stride=2, padding=1, count_include_pad=False)
            self.fc6 = nn.Linear(c5 * 6 * 6, units)
            self.relu6 = nn.ReLU()
            self.dropout = nn.Dropout(0.5)
            self.logits = nn.ModuleDict({head: nn.Linear(units, len(c)) for head, c in self.labels.items()})

    def features(self, waveforms: torch.Tensor) -> torch.Tensor:
        return self.cochleagram(self.fitted(waveforms))

    def from_features(self, cochleagrams: torch.Tensor) -> dict[str, torch.Tensor]:
        # These strides say "channels last", in which pooling and narrow convolutions are much faster.
        maps = cochleagrams.unsqueeze(3).permute(0, 3, 1, 2)
        for name in _TRUNK:
            maps = self.get_submodule(name)(maps.flatten(1) if name == "fc6" else maps)
        return {head: layer(maps) for head, layer in self.logits.items()}

    @property
    def time_axes(self) -> dict[str, int | None]:
        # Dropout is left out: outside training it repeats relu6.
        flat = ["fc6", "relu6", *(f"logits.{head}" for head in self.labels)]
        return {name: 2 if name == "cochleagram" else 3 for name in _FRAMES} | dict.fromkeys(flat)

    def frame_times(self, layer: str, n_samples: int) -> np.ndarray:
        if layer not in _FRAMES:
            raise InputError(f"{layer!r} has no time steps. These layers do: {', '.join(_FRAMES)}.")
        count, stride, first = _FRAMES[layer]
        columns = first + stride * np.arange(count) + 0.5
        return 1000 * columns * self.n_samples / SIZE / SAMPLE_RATE + self.start_time(n_samples)
