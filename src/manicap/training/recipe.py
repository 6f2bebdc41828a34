"""How the weights are updated."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import torch

from manicap.errors import InputError, check_choice, check_count

_OPTIMIZERS = {
    "adamw": lambda weights, decay: torch.optim.AdamW(
        weights, betas=(0.9, 0.99), weight_decay=decay, fused=True
    ),
    "nesterov": lambda weights, decay: torch.optim.SGD(
        weights, momentum=0.9, nesterov=True, weight_decay=decay
    ),
    "sgd": lambda weights, decay: torch.optim.SGD(weights, weight_decay=decay),
}
_WARM_UP = 0.1


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """With `anneal`, the rate is divided by it after each epoch. Otherwise it rises to `learning_rate`
    over the first tenth of the run, and falls in a straight line to zero.

    Examples
    --------
    >>> recipe = mc.training.Recipe(epochs=3, batch_size=20, learning_rate=0.1, anneal=2)
    >>> recipe.rate(step=10, steps_per_epoch=10)
    0.05
    """

    epochs: int
    batch_size: int
    learning_rate: float
    optimizer: str = "adamw"
    weight_decay: float = 0.0
    anneal: float | None = None
    max_gradient_norm: float | None = None

    def __post_init__(self) -> None:
        # NumPy's numbers become Python's, since a recipe is stored as JSON.
        object.__setattr__(self, "epochs", check_count("epochs", self.epochs))
        object.__setattr__(self, "batch_size", check_count("batch_size", self.batch_size))
        object.__setattr__(self, "learning_rate", float(self.learning_rate))
        if not 0 < self.learning_rate < math.inf:
            raise InputError(f"learning_rate must be a number above 0, but it is {self.learning_rate}.")
        check_choice("optimizer", self.optimizer, _OPTIMIZERS)

    def build_optimizer(self, weights: Iterable[torch.Tensor]) -> torch.optim.Optimizer:
        return _OPTIMIZERS[self.optimizer](weights, self.weight_decay)

    def steps_per_epoch(self, n_examples: int) -> int:
        return math.ceil(n_examples / self.batch_size)

    def rate(self, step: int, steps_per_epoch: int) -> float:
        """The learning rate of a step, counted from 0."""
        if self.anneal is not None:
            return self.learning_rate / self.anneal ** (step // steps_per_epoch)
        done = (step + 0.5) / (self.epochs * steps_per_epoch)
        return self.learning_rate * min(done / _WARM_UP, (1 - done) / (1 - _WARM_UP))
