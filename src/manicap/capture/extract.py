"""`extract`: a model and labelled inputs in, manifolds for each layer out."""

from collections.abc import Callable
from numbers import Real
from pathlib import Path
from typing import Any

from torch import nn

from manicap.capture import records
from manicap.capture.feed import Feed
from manicap.capture.hooks import evaluating, plain_module
from manicap.capture.labels import Labellings
from manicap.capture.layers import INPUT, check_keys, named_modules
from manicap.capture.points import Labelled
from manicap.capture.probe import Findings, Runner, probe
from manicap.capture.recorder import Recorder
from manicap.capture.reduce import reductions_by_labelling
from manicap.capture.store import Store
from manicap.data.arrays import Seed, as_generator
from manicap.data.cells import Cells, Key
from manicap.data.devices import check_device
from manicap.errors import InputError, check_count
from manicap.parallel import thread_count
from manicap.progress import progress


def extract(
    model: nn.Module,
    inputs: Any,
    labels: Any = None,
    *,
    groups: Any = None,
    layers: Any = None,
    reduce: Any = "flatten",
    time_axis: Any = None,
    crop: Any = None,
    steps: Any = None,
    lengths: Any = None,
    batch_size: int | None = None,
    batch_axis: int | None = None,
    forward: Callable[..., Any] | None = None,
    memory: float = 1.5e9,
    spill_dir: str | Path | None = None,
    keep_in: str | Path | None = None,
    keep_features: bool = False,
    rng: Seed = 0,
    device: Any = "auto",
    n_jobs: int | None = None,
) -> Cells:
    """Run a model on labelled inputs, and return the manifolds of each layer in order of execution.

    Every input gets the activations that it would get alone. The model runs in eval mode without gradients,
    and is left as it was.

    Args:
        inputs: a tensor with an input per row, a dict or tuple of such tensors, a list of inputs of any
            lengths, a Dataset or a DataLoader.
        labels: one per input, or the name or position of the field that holds them; by default a field
            called "label", or the last of a tuple. A dict of these gives several labellings from one pass.
        groups: one per input, such as its speaker. Inputs of one group are not independent.
        layers: module paths, patterns such as "encoder.layers.*", and types. The default is "input", then
            every leaf module of a small model or the blocks of a large one. A second call is "name#2".
        reduce: "flatten"; "mean" or "center", over time or an image; "steps", for a cell per time step; or a
            function of a layer's output with the batch moved first. Or a dict of these by labelling.
        time_axis: the time axis of a layer's output, counting its batch axis; by default found by trial.
        crop: a slice of the time axis, taken before reducing.
        steps: which steps "steps" keeps: a slice, indices, or a function from their number to indices.
            This option, `time_axis` and `crop` also take a dict by layer name or pattern.
        lengths: the true length of each padded input, or the field that holds it.
        batch_size: by default the DataLoader's, or 32.
        batch_axis: 1 if the inputs and the model are time-first. By default it is found by trial.
        forward: called in place of the model, such as `model.encode_image`.
        memory: bytes of activations to hold in memory. The rest go to a temporary file in `spill_dir`, and
            wide layers among them are kept as their exact inner products.
        rng: seeds any random numbers that the model or the dataset draws from torch.
        device: where the activations are kept; "auto" is wherever the model gives them. They take up to a
            third of a GPU's free memory, and the rest go to `memory`.
        n_jobs: threads for the inner products.

    Returns:
        A read-only mapping, indexed by labelling (if `labels` is a dict), layer and step (with "steps").
    """
    model = plain_module(model)
    lengths = None if lengths is False else lengths
    labellings = Labellings(labels)
    reduces = reductions_by_labelling(reduce, list(labellings.values))
    for name, option in {"time_axis": time_axis, "crop": crop, "steps": steps}.items():
        check_keys(name, option, named_modules(model))
    if steps is not None and "steps" not in reduces.values():
        raise InputError(
            "steps only applies with reduce='steps'. To reduce part of the time axis, pass crop=."
        )
    if batch_axis not in (None, 0, 1):
        raise InputError(f"batch_axis must be 0, or 1 for a time-first model, but it is {batch_axis!r}.")
    if not isinstance(memory, Real) or not memory >= 0:
        raise InputError(f"memory must be a number of bytes, such as 4e9, but it is {memory!r}.")
    if batch_size is not None:
        check_count("batch_size", batch_size)
    thread_count(n_jobs)
    store = Store(memory, spill_dir, check_device(device), keep_in=keep_in, keep_features=keep_features)

    with evaluating(model, seed=int(as_generator(rng).integers(2**63))), store:
        source = records.read(inputs, n_labels=labellings.count, batch_axis=batch_axis)
        labellings.align(source)
        batch_size = batch_size or source.batch_size or 32
        feed = Feed(
            model, forward, source, labellings, lengths=lengths, time_axis=_input_time_axis(time_axis)
        )
        runner = Runner(model, feed, layers)
        found = _probe(runner, source, batch_axis, alone=batch_size == 1)
        recorder = Recorder(runner, found, reduces.values(), time_axis=time_axis, crop=crop, steps=steps)
        del found  # it holds every layer's output for two inputs

        expected, n_inputs = source.count or labellings.count, 0
        for recording in recorder.recordings:
            recording.n_points = expected or 0
        store.open(recorder.recordings)
        with progress("Running the model", expected) as advance:
            for rows, batch in feed.batches(batch_size):
                recorder.record(rows, batch)
                n_inputs += len(rows)
                advance(len(rows))
        labellings.finish(n_inputs)
        recorder.report()
        for recording in recorder.recordings:
            recording.n_points = n_inputs
        points = store.finish(recorder.recordings, n_jobs)
        groups = None if groups is None else list(groups)
        return store.cells(
            {name: Labelled(list(values), groups) for name, values in labellings.values.items()},
            {
                Key(name, recording.reduction.layer, step): cell
                for name in labellings.values
                for recording, cells in points.items()
                if recording.reduction.how == reduces[name]
                for step, cell in cells.items()
            },
        )


def _probe(runner: Runner, source: records.Source, batch_axis: int | None, *, alone: bool) -> Findings:
    """Probe the model, and check that it agrees with the axis along which the inputs were split."""
    if source.swapped is not None:
        try:
            return probe(runner, batch_axis=1, alone=False)
        except InputError as error:
            raise InputError(
                f"There are {source.count} labels for {source.swapped} inputs. Give one label per row. They "
                "match the second axis, but the model does not run as a time-first one."
            ) from error
    found = probe(runner, batch_axis=batch_axis, alone=alone)
    if source.unsure and runner.feed.axis == 1:
        raise InputError(
            "The model is time-first, and either of the inputs' first two axes could be time. Pass a list "
            "of inputs, or (time, batch, ...) tensors with batch_axis=1."
        )
    return found


def _input_time_axis(time_axis: Any) -> int | None:
    """The stated time axis of the input, counted without the batch axis, whether that is 0 or 1."""
    axis = time_axis.get(INPUT) if isinstance(time_axis, dict) else None
    return None if not isinstance(axis, int) else axis - (axis > 0)
