"""What a network costs: parameters, operations and memory by layer, and time."""

import math
import time
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from numbers import Real
from pathlib import Path
from typing import Any

import pandas as pd
import torch
from torch import Tensor, nn

from manicap.capture.placement import device_of
from manicap.errors import InputError, check_count
from manicap.networks.contract import SpeechNetwork, seeded
from manicap.networks.lecture.memory_network import MemoryNetwork, spell
from manicap.networks.lecture.mlp import perceptron
from manicap.networks.lecture.rnn_lm import RNNLanguageModel
from manicap.networks.lecture.sequence import SequenceModel
from manicap.networks.loading import load
from manicap.networks.sizes import check_clip_seconds
from manicap.speech.audio import SAMPLE_RATE
from manicap.study.tables import to_rows
from manicap.training.counting import count_by_layer, differentiable, objective

_BATCH = 8
_N_WORDS = 10
_MOST_PARAMETERS = 10**9


@dataclass(frozen=True, repr=False)
class Cost:
    """Counts are for one example, and times for `n_examples`: at `flops`, or measured if that is None.

    A multiply-add is two operations. `layers` has the counts by layer.

    Examples
    --------
    >>> found = mc.training.cost("mlp", n_layers=3, n_units=10, flops=1e9, n_examples=1e6)
    >>> found.forward_operations, found.forward_seconds
    (600, 0.6)
    """

    example: str
    parameters: int
    multiply_adds: int
    forward_operations: int
    backward_operations: int
    parameter_bytes: int
    saved_bytes: int
    n_examples: float
    total_multiply_adds: float
    flops: float | None
    forward_seconds: float
    training_seconds: float
    layers: pd.DataFrame = field(compare=False)

    def to_dict(self) -> dict[str, Any]:
        return vars(self) | {"layers": to_rows(self.layers)}

    def __repr__(self) -> str:
        table = self.layers.set_index("layer").rename_axis(None)
        table.loc["total"] = table.sum()
        table.columns = ["parameters", "forward ops", "backward ops", "output bytes", "saved bytes"]
        where = (
            f"at {self.flops:.3g} FLOPS" if self.flops else f"on this machine's CPU, in batches of {_BATCH}"
        )
        return (
            f"For {self.example}. A multiply-add is two operations.\n"
            f"{table.map('{:,}'.format).to_string()}\n\n"
            f"The parameters take {self.parameter_bytes / 1e6:,.1f} MB, and their gradients as much again.\n"
            f"{self.n_examples:,.0f} of these take {self.total_multiply_adds:.3g} multiply-adds forward. "
            f"Time {where}:\n  forward only          {_duration(self.forward_seconds)}\n"
            f"  forward and backward  {_duration(self.training_seconds)}"
        )


def cost(
    network: str | Path | nn.Module,
    example: Tensor | Sequence[Tensor] | None = None,
    *,
    seconds: float | None = None,
    n_examples: float | None = None,
    hours: float | None = None,
    flops: float | None = None,
    n_layers: int | None = None,
    n_units: int | None = None,
) -> Cost:
    """Count a network's matrix products, convolutions and attention, forward and backward.

    Parameters
    ----------
    network : str, Path or torch.nn.Module
        Anything that `manicap.networks.load` takes, or any module with an `example`.
    example : Tensor or sequence of Tensor, optional
        The module's arguments for a batch of one.
    seconds : float, optional
        The length of a clip. By default the network's own, or 2.
    n_examples, hours : float, optional
        The amount of data to give the time for. By default 1,000 examples.
    flops : float, optional
        Operations a second. By default, the time is measured on this machine's CPU.
    n_layers, n_units : int, optional
        With "mlp", cost the lecture's S layers of T units on T inputs instead.

    Returns
    -------
    Cost

    Examples
    --------
    >>> mc.training.cost("mlp", n_layers=3, n_units=10, flops=1e9).multiply_adds
    300
    """
    for name, value in {"n_examples": n_examples, "hours": hours, "flops": flops}.items():
        if value is not None and not (isinstance(value, Real) and 0 < value < math.inf):
            raise InputError(f"{name} must be a number above 0, but it is {value!r}.")
    if n_layers is not None or n_units is not None:
        network, example = _plain_perceptron(network, n_layers, n_units)
    model = network if isinstance(network, nn.Module) else load(network)
    if device_of(model).type == "cuda":  # cuDNN hides a recurrent layer's products from the count
        model = deepcopy(model).cpu()
    if example is None:
        inputs, described, seconds = _example(model, seconds)
    else:
        arguments = example if isinstance(example, list | tuple) else [example]
        inputs, described, seconds = [torch.as_tensor(each).cpu() for each in arguments], "one example", None
    if hours is not None:
        if seconds is None or n_examples is not None:
            raise InputError("hours is for networks that hear speech, and takes the place of n_examples.")
        n_examples = 3600 * hours / seconds
    n_examples = n_examples or 1000

    with differentiable(model):
        layers = count_by_layer(model, inputs)
        forward, backward = (int(layers[f"{way}_operations"].sum()) for way in ("forward", "backward"))
        times = (forward / flops, (forward + backward) / flops) if flops else _measure(model, inputs)
    return Cost(
        example=described,
        parameters=int(layers.parameters.sum()),
        multiply_adds=forward // 2,
        forward_operations=forward,
        backward_operations=backward,
        parameter_bytes=sum(weights.nbytes for weights in model.parameters()),
        saved_bytes=int(layers.saved_bytes.sum()),
        n_examples=n_examples,
        total_multiply_adds=forward / 2 * n_examples,
        flops=flops,
        forward_seconds=times[0] * n_examples,
        training_seconds=times[1] * n_examples,
        layers=layers,
    )


def _plain_perceptron(network: object, n_layers: int | None, n_units: int | None) -> tuple[nn.Module, Tensor]:
    if network != "mlp" or n_layers is None or n_units is None:
        raise InputError("n_layers and n_units (--layers, --units) go together, and only with mlp.")
    if check_count("n_layers", n_layers) * max(check_count("n_units", n_units), 1000) ** 2 > _MOST_PARAMETERS:
        raise InputError(
            f"The network is built to be counted, up to 1,000 layers and {_MOST_PARAMETERS:,} weights."
        )
    with seeded(0):
        return perceptron([n_units] * (n_layers + 1)), torch.ones(1, n_units)


def _example(model: nn.Module, seconds: float | None) -> tuple[list[Tensor], str, float | None]:
    """A typical input, what it is, and its seconds if it is speech."""
    sentence = torch.full((1, _N_WORDS), 3)
    if isinstance(model, SpeechNetwork) and not getattr(model, "source", None):
        if model.clip_seconds and seconds not in (None, model.clip_seconds):
            raise InputError(
                f"This network always hears {model.clip_seconds:g} s. Leave the clip's length out."
            )
        seconds = model.clip_seconds or (2.0 if seconds is None else check_clip_seconds(seconds))
        clip = torch.arange(round(seconds * SAMPLE_RATE))[None].sin()
        if isinstance(model, SequenceModel):
            return [clip, sentence], f"a clip of {seconds:g} s and {_N_WORDS} words of output", seconds
        return [clip], f"a clip of {seconds:g} s", seconds
    if seconds is not None:
        raise InputError("This network hears no speech. Leave the clip's length out.")
    if isinstance(model, SequenceModel | RNNLanguageModel):
        return [sentence] * (1 + isinstance(model, SequenceModel)), f"a sentence of {_N_WORDS} tokens", None
    if isinstance(model, MemoryNetwork):
        return [spell([0]), spell(range(10))[None], spell(range(10))[None]], "a table of 10 rows", None
    raise InputError(f"Give this {type(model).__name__} an example: its arguments for a batch of one.")


def _measure(model: nn.Module, inputs: list[Tensor]) -> tuple[float, float]:
    """Seconds an example, forward and both ways: the best of a second's runs, and of at least two."""
    batch = [torch.cat([tensor] * _BATCH) for tensor in inputs]
    best = []
    for training in (False, True):
        times: list[float] = []
        while len(times) < 2 or sum(times) < 1:
            start = time.perf_counter()
            with torch.set_grad_enabled(training):
                value = objective(model(*batch))
                if value.requires_grad:
                    value.backward()
            times.append(time.perf_counter() - start)
        best.append(min(times) / _BATCH)
    return best[0], best[1]


def _duration(seconds: float) -> str:
    for unit, size in {"years": 365.25 * 86_400, "days": 86_400, "hours": 3600}.items():
        if seconds > 2 * size:
            return f"{seconds:.3g} s ({seconds / size:,.1f} {unit})"
    return f"{seconds:,.0f} s" if seconds >= 100 else f"{seconds:.3g} s"
