"""Try the model on a few inputs, to learn by evidence what its layers are and where their batch lies."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import zip_longest

import torch
from torch import Tensor, nn

from manicap.capture import huggingface
from manicap.capture.feed import Feed
from manicap.capture.hooks import attributes, devices_of, main_tensor, module_path, watching
from manicap.capture.layers import INPUT, Choice, default_layers, named_modules
from manicap.capture.layout import Layout, candidates
from manicap.capture.placement import seeded
from manicap.capture.records import Field, Record
from manicap.errors import InputError


class Runner:
    """The model, its feed and the chosen layers.

    Attributes
    ----------
    may_stop : bool
        Whether a pass may end at the last chosen layer, as the rest leaves the model unchanged.
    hidden_states : list of str
        The layers that are a Hugging Face model's hidden states, if they are the ones chosen.
    """

    def __init__(self, model: nn.Module, feed: Feed, layers: object) -> None:
        self.model = model
        self.feed = feed
        self.modules = named_modules(model)
        self.by_default = layers is None
        self.may_stop = True
        self.hidden_states: list[str] = []
        self.choice = Choice(self.modules, INPUT if layers is None else layers)

    def run(
        self,
        inputs: Sequence[Record],
        receive: Callable[[str, Tensor], None],
        finish: Callable[[], None] = lambda: None,
    ) -> None:
        """One forward pass, handing over each chosen layer as it is computed.

        `finish` is called at its end, while the model still holds the hooks that watch those layers.
        """
        batch = self.feed.collate(inputs)
        if INPUT in self.choice and (tensor := main_tensor(batch[self.feed.main])) is not None:
            receive(INPUT, tensor)
        watched = {name: self.modules[module_path(name)] for name in sorted(self.choice.paths - {INPUT})}
        with watching(watched, lambda name, tensor: receive(name, tensor) if name in self.choice else None):
            self.feed.arguments.call(batch)
            finish()

    def outputs(self, inputs: Sequence[Record], *, seed: int = 0) -> dict[str, Tensor]:
        """Copies of the chosen layers' outputs."""
        outputs: dict[str, Tensor] = {}
        state: list[object] = []

        def keep(name: str, tensor: Tensor) -> None:
            outputs[name] = tensor.clone()
            state[:] = attributes(self.model)

        def compare() -> None:
            self.may_stop &= all(old is new for old, new in zip_longest(state, attributes(self.model)))

        with seeded(seed, devices_of(self.model)):
            self.run(inputs, keep, compare)
        return outputs

    def choose_default(self, inputs: Sequence[Record]) -> None:
        """Choose the hidden states that the model states, or else the blocks that run."""
        arguments = self.feed.arguments
        self.hidden_states = huggingface.hidden_state_layers(
            self.model, arguments.forward, partial(arguments.call, self.feed.collate(inputs[:1]))
        )
        layers = [INPUT, *(name if "#" in name else f"{name}#1" for name in self.hidden_states)]
        if not self.hidden_states:
            called = set()
            with watching(self.modules, lambda name, _: called.add(self.modules[module_path(name)])):
                arguments.call(self.feed.collate(inputs))
            layers = default_layers(self.model, called)
        self.choice = Choice(self.modules, layers)
        self.choice.named.clear()

    def sequence_of(self, layer: str) -> Field | None:
        """The field over whose steps a layer runs. None for a decoder that makes its own input, as BART's."""
        decoder, parts = self.feed.arguments.decoder, module_path(layer).split(".")
        if decoder is None:
            shifted = "decoder" in parts and huggingface.is_encoder_decoder(self.model)
            return None if shifted else self.feed.main
        return self.feed.main if layer == INPUT or "encoder" in parts else decoder

    def takes_fewer_steps(self, one: Record, field: Field, axis: int) -> bool:
        """Whether the model still runs when an input loses one step along this axis."""
        shorter = self.feed.resized(one, field, axis, one[field].shape[axis] - 1)
        with suppress(Exception):
            self.feed.arguments.call(self.feed.collate([shorter]))
            return True
        return False


@dataclass
class Findings:
    """What a probe found. Each layer has a layout, or is in `unbatched` or `mixed`."""

    inputs: list[Record]
    row: int = 0  # of the input whose shape they have
    layouts: dict[str, Layout] = field(default_factory=dict)
    outputs: dict[str, Tensor] = field(default_factory=dict)  # for `inputs`, batch first
    unbatched: list[str] = field(default_factory=list)  # no axis runs over the inputs
    mixed: list[str] = field(default_factory=list)  # one input's row depends on the others
    pooled: bool = False  # some unbatched layer depends on the inputs


def probe(runner: Runner, *, batch_axis: int | None, alone: bool) -> Findings:
    """Find the stacking axis under which inputs do not affect each other, and leave it set in the feed.

    With `alone`, inputs will run one at a time, so the model may mix them or refuse a batch.
    """
    feed = runner.feed
    by_size = sorted(feed.head, key=lambda one: [-one.arguments[field].numel() for field in feed.paddings])
    # The largest input reaches the most layers. A language model's all do, so a cheaper one serves.
    states_its_layers = feed.takes_tokens and huggingface.config_of(runner.model) is not None
    base = by_size[len(by_size) // 2 if states_its_layers else 0]
    inputs = _three_inputs(feed, base.arguments)
    try:
        found = _try_axes(runner, inputs, batch_axis, alone=alone)
    except InputError:
        if not feed.arguments.fall_back_to_encoder():
            raise
        found = _try_axes(runner, inputs, batch_axis, alone=alone)
    found.row = base.row
    return found


def _try_axes(runner: Runner, inputs: list[Record], batch_axis: int | None, *, alone: bool) -> Findings:
    feed = runner.feed
    trials: dict[int, Findings] = {}
    errors = []
    for feed.axis in (0, 1) if batch_axis is None else (batch_axis,):
        try:
            trials[feed.axis] = found = _compare_batches(runner, *inputs)
        except Exception as error:
            errors.append(error)
            continue
        if not found.mixed and not found.pooled:
            return found
    for feed.axis, found in trials.items():
        if not found.mixed and len(found.layouts) == max(len(trial.layouts) for trial in trials.values()):
            return found
    feed.axis = batch_axis or 0
    if feed.axis in trials:
        if alone or not trials[feed.axis].mixed:
            return trials[feed.axis]
        raise InputError(
            f"An input's activations in layer {trials[feed.axis].mixed[0]!r} depend on the other inputs in "
            "its batch or on earlier calls. Check that each input has the shape that the model expects, less "
            "the batch axis. If the model is meant to work this way, pass batch_size=1."
        )
    if alone:
        try:
            return _one_input(runner, inputs[0])
        except Exception as error:
            errors.insert(0, error)
    raise _failure(feed, inputs[0], errors[0]) from errors[0]


def _three_inputs(feed: Feed, base: Record) -> list[Record]:
    """This input, and two that differ from it, cut or repeated to its shape."""
    like = base[feed.main]
    if like.numel() == 0:
        raise InputError(f"The inputs are empty: the first has shape {tuple(like.shape)}.")
    mains = [like]
    for one in feed.head:
        if len(mains) < 3 and (values := one.arguments[feed.main].flatten()).numel():
            other = values.repeat(like.numel() // len(values) + 1)[: like.numel()].reshape(like.shape)
            if not any(torch.equal(other, main) for main in mains):
                mains.append(other)
    while len(mains) < 3:
        mains.append(mains[-1].roll(1))
    return [base | {feed.main: main} for main in mains]


def _compare_batches(runner: Runner, a: Record, b: Record, c: Record) -> Findings:
    if runner.by_default:
        runner.choose_default([a, b])
    found = Findings([a, b])
    two, three = runner.outputs([a, b]), runner.outputs([b, c, a])
    options = {}
    for name, output in two.items():
        options[name] = candidates(output, three[name]) if name in three and output.numel() else []
        if not options[name]:
            found.unbatched.append(name)
            found.pooled |= name not in three or not torch.equal(output, three[name])

    def agrees(layout: Layout, name: str) -> bool:
        first, second = layout.batch_first(two[name], 2), layout.batch_first(three[name], 3)
        return first is not None and second is not None and _close(first, second[[2, 0]], first)

    layouts = {name: [layout for layout in options[name] if agrees(layout, name)] for name in options}
    if doubtful := [name for name in options if options[name] and not layouts[name]]:
        # A layer that draws random numbers differs between any two batches. With the same draws, the middle
        # input's activations must still not depend on its neighbours.
        reseeded = runner.outputs([a, b], seed=1)
        if noisy := [name for name in doubtful if not torch.equal(two[name], reseeded[name])]:
            left, right = runner.outputs([a, b, a]), runner.outputs([c, b, c])
            for name in noisy:
                for layout in options[name]:
                    first, second = layout.batch_first(left[name], 3), layout.batch_first(right[name], 3)
                    if first is not None and second is not None and _close(first[1], second[1], first):
                        layouts[name].append(layout)
    for name in (name for name in options if options[name]):
        if not layouts[name]:
            found.mixed.append(name)
        found.layouts[name] = layout = (layouts[name] or options[name])[0]
        found.outputs[name] = layout.batch_first(two[name], 2)  # type: ignore[assignment]
    return found


def _close(first: Tensor, second: Tensor, rows: Tensor) -> bool:
    """Equal but for rounding, which is small beside the values or the difference between two inputs."""
    eps = torch.finfo(first.dtype).eps if first.is_floating_point() else 0.0
    # On the host, since Apple's GPUs have no double precision.
    first, second, rows = (t.cpu().double().nan_to_num(0, 0, 0) for t in (first, second, rows[:2]))
    allowed = max(1e-5, 4 * eps) * first.norm() + 0.01 * (rows[0] - rows[1]).norm()
    return bool((first - second).norm() <= allowed)


def _one_input(runner: Runner, one: Record) -> Findings:
    """For a model that refuses batches, each whole output belongs to the one input."""
    if runner.by_default:
        runner.choose_default([one])
    found = Findings([one])
    for name, output in runner.outputs([one]).items():
        axis = output.shape[:2].index(1) if 1 in output.shape[:2] else None
        found.layouts[name] = Layout(output.ndim, axis)
        found.outputs[name] = output[None] if axis is None else output.movedim(axis, 0)
    return found


def _failure(feed: Feed, one: Record, error: Exception) -> InputError:
    forms = ", ".join(
        f"{name!r}: {tuple(value.shape)} {str(value.dtype).removeprefix('torch.')}"
        for name, value in one.items()
        if isinstance(value, Tensor)
    )
    padded = " If it needs its padding, pass lengths=False." * bool(feed.paddings[feed.main].axes)
    return InputError(
        f"The model failed on a trial batch ({type(error).__name__}: {error}). "
        f"Each input had the fields {{{forms}}}, to which a batch axis was added. If the model is called in "
        f"another way, pass forward=; if it takes no batches, batch_size=1.{padded}"
    )
