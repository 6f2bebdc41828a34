"""Populations to draw independent samples from. The spread over those is the truth of a calibration.

`Simulated` and `Recorded` both have `batch(index)`, a list of Manifolds that are independent samples of the
same manifolds at one size, and a short name as their `str`.
"""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

import manicap as mc

KINDS = ("gaussian", "poisson", "heavy-tailed", "low-dimensional")
POINTS, BOTH = ("points",), ("points", "features")
_N_SHARED = 6  # latent dimensions that the manifolds have in common
_N_OWN = 3  # the dimension of a low-dimensional manifold


@dataclass(frozen=True)
class Simulated:
    """Neurons tuned to categories and to a few latent variables of each stimulus.

    Samples of different `index` are independent. Populations that differ only in `strength` or `layer` give
    the same stimuli for one index, as two layers of a model do, so they make a paired comparison.

    Attributes
    ----------
    kind : one of KINDS
        "poisson" gives spike counts. In "heavy-tailed" a few neurons carry much of the tuning and of the
        variance. "low-dimensional" manifolds have three dimensions each and almost no noise.
    n_manifolds, n_points, n_features : int
        `n_points` is per manifold. The control is separable if n_manifolds × n_points ≤ 1.6 n_features.
    sampled : POINTS or BOTH
        With POINTS, every sample has the same neurons.
    groups : {None, "crossed", "nested"}
        The points of a group share an offset. A crossed group holds every label, as a scanner's run does,
        and a nested one holds one label. Either has `group_size` points of a manifold.
    strength : float
        The distance between the centres, in units of the noise. At 0 the labels mean nothing.
    layer : int
        Another layer has other neurons and other noise.
    seed : int
        Another seed is another population.
    """

    kind: str = "gaussian"
    n_manifolds: int = 8
    n_points: int = 10
    n_features: int = 100
    sampled: tuple[str, ...] = BOTH
    groups: str | None = None
    group_size: int = 2
    strength: float = 0.5
    layer: int = 0
    seed: int = 0

    def __str__(self):
        shape = f"{self.n_manifolds}×{self.n_points}×{self.n_features}"
        return ", ".join(filter(None, [f"{self.kind} {shape}", "+".join(self.sampled), self.groups]))

    def batch(self, index, size=10):
        return [self.sample(size * index + each) for each in range(size)]

    def sample(self, index):
        fixed = np.random.default_rng([self.seed, 0])
        stimuli = np.random.default_rng([self.seed, 1, index])
        noise = np.random.default_rng([self.seed, 2, self.layer, index])
        neurons = np.random.default_rng(
            [self.seed, 3, self.layer, (index + 1) * ("features" in self.sampled)]
        )
        n_manifolds, n_features = self.n_manifolds, self.n_features
        labels = np.repeat(np.arange(n_manifolds), self.n_points)
        blocks = np.arange(len(labels)) % self.n_points // self.group_size
        groups = {None: None, "crossed": blocks, "nested": labels * self.n_points + blocks}[self.groups]

        def tuned(latents):
            """Unit-variance responses to `latents` (any, dimensions)."""
            return latents @ neurons.standard_normal((latents.shape[1], n_features)) / latents.shape[1] ** 0.5

        # Some categories resemble each other, in every sample alike.
        centers = 0.6 * tuned(fixed.standard_normal((n_manifolds, _N_SHARED)))
        centers += 0.8 * neurons.standard_normal((n_manifolds, n_features))
        if self.kind == "low-dimensional":
            axes = neurons.standard_normal((n_manifolds, _N_OWN, n_features)) / _N_OWN**0.5
            # Without any strength the manifolds must have the same axes too, or the labels would matter.
            axes = axes if self.strength else axes[[0] * n_manifolds]
            places = stimuli.standard_normal((n_manifolds, self.n_points, _N_OWN))
            spread = 0.5 * (places @ axes).reshape(len(labels), n_features)
            spread += 0.02 * noise.standard_normal(spread.shape)
        else:
            spread = 0.6 * tuned(stimuli.standard_normal((len(labels), _N_SHARED)))
            if self.kind != "poisson":
                spread += 0.8 * noise.standard_normal(spread.shape)
        if groups is not None:
            # One offset for the whole group, and one more for each of its labels.
            for shared in (groups, labels * self.n_points + blocks):
                offsets = 0.3 * tuned(stimuli.standard_normal((shared.max() + 1, _N_SHARED)))
                if self.kind != "low-dimensional":
                    offsets += 0.3 * noise.standard_normal(offsets.shape)
                spread += offsets[shared]

        signal = self.strength * centers[labels]
        if self.kind == "poisson":
            rates = np.exp(1 + 0.7 * neurons.standard_normal(n_features))
            points = noise.poisson(rates * np.exp(0.5 * (signal + spread))).astype(float)
        elif self.kind == "heavy-tailed":
            tuning, gain = np.exp(np.array([[0.8], [0.5]]) * neurons.standard_normal((2, n_features)))
            points = gain * (0.6 * tuning * signal + spread)
        else:
            points = signal + spread
        return mc.Manifolds(points, labels, groups=groups, sampled=self.sampled)


@dataclass(frozen=True)
class Recorded:
    """Real data, cut into parts that share no point and, if the features are sampled, no feature.

    Only the parts of one batch are independent. Another batch cuts the same data anew.

    Attributes
    ----------
    path : Path
        An NPZ file, such as majaj_hong.npz or words.npz.
    array, labels : str
        Names in that file, such as "IT" and "object", or "layer_07" and "labels".
    n_manifolds, n_points : int
        `seed` chooses the manifolds, and all parts have the same ones. `n_points` is per manifold.
    n_features : int, optional
        If given, the features are sampled, and each part has this many of its own.
    """

    path: Path
    array: str
    labels: str
    n_manifolds: int
    n_points: int
    n_features: int | None = None
    seed: int = 0

    def __str__(self):
        shape = f"{self.n_manifolds}×{self.n_points}×{self.n_features or 'all'}"
        return f"{self.path.stem} {self.array} {shape}, {'+'.join(self.sampled)}"

    @property
    def sampled(self):
        return BOTH if self.n_features else POINTS

    def batch(self, index, size=10):
        """At most `size` parts, and as many as the data hold."""
        points, labels = _load(self.path, self.array), _load(self.path, self.labels)
        names = np.random.default_rng(self.seed).permutation(np.unique(labels))[: self.n_manifolds]
        generator = np.random.default_rng([self.seed, index])
        members = [generator.permutation(np.flatnonzero(labels == name)) for name in names]
        features = generator.permutation(points.shape[1])
        size = min(size, min(map(len, members)) // self.n_points, len(features) // (self.n_features or 1))
        parts = []
        for part in range(size):
            rows = np.concatenate([each[part * self.n_points :][: self.n_points] for each in members])
            columns = (
                features[part * self.n_features :][: self.n_features] if self.n_features else slice(None)
            )
            parts.append(mc.Manifolds(points[rows][:, columns], labels[rows], sampled=self.sampled))
        return parts


@cache
def _load(path, name):
    with np.load(path) as saved:
        return saved[name]
