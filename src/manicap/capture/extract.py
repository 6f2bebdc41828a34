"""`extract`: a model and labelled inputs in, manifolds for each layer out."""

from collections.abc import Callable, Iterable
from numbers import Real
from pathlib import Path
from typing import Any

from torch import Tensor, nn

from manicap.capture import huggingface, records
from manicap.capture.feed import Feed, Input
from manicap.capture.hooks import evaluating, plain_module
from manicap.capture.labels import Labellings
from manicap.capture.layers import INPUT, check_keys, named_modules
from manicap.capture.points import Labelled
from manicap.capture.probe import Findings, Runner, probe
from manicap.capture.recorder import Recorder
from manicap.capture.store import Store
from manicap.capture.tokens import SUBWORDS, Alignment, choose_points
from manicap.capture.unmarked import UnmarkedPadding
from manicap.data.arrays import Seed, as_generator
from manicap.data.cells import Cells
from manicap.data.devices import check_device
from manicap.data.keys import Key
from manicap.errors import InputError, check_choice, check_count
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
    subword: str = "mean",
    n_manifolds: int | None = None,
    n_points: int | None = None,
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

    Parameters
    ----------
    model : torch.nn.Module
    inputs : tensor, dict, tuple, list, Dataset or DataLoader
        A tensor has an input per row, a dict or tuple holds such tensors, and a list holds inputs of any
        lengths.
    labels : sequence, str, int or dict, optional
        One per input, or the name or position of the field that holds them; by default a field called
        "label", or the last of a tuple. A dict of these gives several labellings from one pass. With
        `reduce="tokens"`, each input has a list of labels: one per position, or one per word if the inputs
        come from a fast tokenizer. None and -100 give no point.
    groups : sequence, str or int, optional
        One per input, such as its speaker, or the field that holds them. Points of one group are not
        independent. By default the tokens of one input are a group.
    layers : str, type or list of them, optional
        Module paths, patterns such as "encoder.layers.*", and types. A second call is "name#2", and what
        goes into a module "name:input". The default is "input", and then the hidden states of a Hugging Face
        model, every leaf module of a small model, or the blocks of a large one.
    reduce : str, callable or dict, default "flatten"
        "flatten"; "mean" or "center", over time or an image; the "first" or "last" step; "steps", for a cell
        per step; or "tokens", for a point per labelled position. A function gets a layer's output with the
        batch first and, if it has parameters of these names, the inputs' `rows` and the `layer`. A dict
        gives each labelling its own.
    subword : {"mean", "first", "last"}
        Which of a word's tokens make its point.
    n_manifolds, n_points : int, optional
        With "tokens", sample at most `n_manifolds` of the labels that have `n_points` points, and so many of
        each. Only the inputs that hold these points are run.
    time_axis : int or dict, optional
        The time axis of a layer's output, counting its batch axis. By default it is found by trial.
    crop : slice or dict, optional
        A part of the time axis, taken before reducing.
    steps : slice, list, callable or dict, optional
        Which steps "steps" keeps. A function gets their number. This option, `time_axis` and `crop` take a
        dict by layer name or pattern.
    lengths : sequence, str, int or False, optional
        The true length of each padded input, or the field that holds it. False says that nothing is to be
        cut: the model gets every input as it is.
    batch_size : int, optional
        By default the DataLoader's, or 32.
    batch_axis : {0, 1}, optional
        1 if the inputs and the model are time-first. By default it is found by trial.
    forward : callable, optional
        Called in place of the model, such as `model.encode_image`.
    memory : float, default 1.5e9
        Bytes of activations to hold in memory. The rest go to a temporary file in `spill_dir`, and wide
        layers among them are kept as their exact inner products.
    spill_dir : str or Path, optional
    keep_in : str or Path, optional
        A folder to which all activations go, and where they stay. The commands resume from it.
    keep_features : bool, default False
        Never replace features by inner products, which cannot be normalised or subsampled.
    rng : int or Generator, default 0
        Seeds the sample of tokens, and any random numbers that the model or the dataset draws.
    device : str, default "auto"
        Where the activations are kept; "auto" is wherever the model gives them. They take up to a third of a
        GPU's free memory, and the rest go to `memory`.
    n_jobs : int, optional
        Threads for the inner products.

    Returns
    -------
    Cells
        A read-only mapping, indexed by labelling (if `labels` is a dict), layer and step (with "steps").

    Examples
    --------
    >>> import torch
    >>> model = torch.nn.Sequential(torch.nn.Embedding(9, 16), torch.nn.GRU(16, 8, batch_first=True))
    >>> sentences = [[1, 2, 3], [4, 2], [1, 5, 6, 3]]
    >>> mc.extract(model, sentences, ["long", "short", "long"], reduce="last")["1"]
    Manifolds(2 manifolds × 1 to 2 points × 8 features)
    >>> tags = [["noun", "verb", None], ["noun", "verb"], ["noun", "verb", "noun", None]]
    >>> mc.extract(model, sentences, tags, reduce="tokens")["1"]
    Manifolds(2 manifolds × 3 to 4 points × 8 features, in 3 groups)
    """
    model = plain_module(model)
    labellings = Labellings(labels, groups, reduce)
    for name, option in {"time_axis": time_axis, "crop": crop, "steps": steps}.items():
        check_keys(name, option, named_modules(model))
    _check_reduce_options(list(labellings.reduces.values()), steps, crop, n_manifolds or n_points)
    check_choice("subword", subword, SUBWORDS)
    if batch_axis not in (None, 0, 1):
        raise InputError(f"batch_axis must be 0, or 1 for a time-first model, but it is {batch_axis!r}.")
    if batch_axis is None and huggingface.config_of(model) is not None:
        batch_axis = 0
    if not isinstance(memory, Real) or not memory >= 0:
        raise InputError(f"memory must be a number of bytes, such as 4e9, but it is {memory!r}.")
    if batch_size is not None:
        check_count("batch_size", batch_size)
    thread_count(n_jobs)
    store = Store(memory, spill_dir, check_device(device), keep_in=keep_in, keep_features=keep_features)
    seed = int(as_generator(rng).integers(2**63))

    with evaluating(model, seed=seed), store:
        source = records.read(inputs, n_labels=labellings.count, batch_axis=batch_axis)
        labellings.align(source)
        batch_size = batch_size or source.batch_size or 32
        feed = Feed(
            model, forward, source, labellings, lengths=lengths, time_axis=_input_time_axis(time_axis)
        )
        alignments = {n: Alignment.find(c, feed) for n, c in labellings.labels.items() if c.per_token}
        runner = Runner(model, feed, layers)
        found = _probe(runner, source, batch_axis, alone=batch_size == 1)
        watchers = [] if lengths is False or crop is not None else _watch_for_padding(runner)
        sequences = {name: alignment.sequences for name, alignment in alignments.items()}
        recorder = Recorder(
            runner, found, labellings.reduces, sequences, time_axis=time_axis, crop=crop, steps=steps
        )
        del found  # it holds every layer's output for two inputs

        to_run: Iterable[Input] = feed.inputs()
        n_to_run, labelled = source.count or labellings.count, dict[str | None, Labelled]()
        if alignments:
            sizes = {"n_manifolds": n_manifolds, "n_points": n_points}
            to_run, labelled = choose_points(
                feed, labellings, alignments, **sizes, subword=subword, seed=seed
            )
            n_to_run = len(to_run)
        recorder.count_points(labelled, n_to_run or 0)
        store.open(recorder.recordings)
        with progress("Running the model", n_to_run) as advance:
            for batch in feed.batches(to_run, batch_size):
                recorder.record(batch)
                for watcher in watchers:
                    watcher.note([one.arguments for one in batch if one.row >= len(feed.head)])
                advance(len(batch))
        for watcher in watchers:
            watcher.check(runner.takes_fewer_steps)
        recorder.report()

        labelled = labellings.per_input() | labelled
        recorder.count_points(labelled, feed.n_read)
        points = store.finish(recorder.recordings, n_jobs)
        by_key = {
            Key(name, recording.reduction.layer, step): cell
            for name in labellings.labels
            for recording, cells in points.items()
            if name in recording.labellings
            for step, cell in cells.items()
        }
        return store.cells(labelled, by_key)


def _check_reduce_options(reduces: list[Any], steps: Any, crop: Any, sample_size: int | None) -> None:
    if steps is not None and "steps" not in reduces:
        raise InputError(
            "steps only applies with reduce='steps'. To reduce part of the time axis, pass crop=."
        )
    if sample_size is not None and "tokens" not in reduces:
        raise InputError(
            "n_manifolds and n_points sample tokens, with reduce='tokens'. Otherwise pass them to analyze."
        )
    if crop is not None and set(reduces) == {"tokens"}:
        raise InputError(
            "crop does not apply to reduce='tokens'. Give the unwanted positions the label None."
        )


def _watch_for_padding(runner: Runner) -> list[UnmarkedPadding]:
    """A watcher for each sequence whose padding nothing marks, which has passed the first inputs."""
    feed, watchers = runner.feed, []
    for field, padding in feed.paddings.items():
        if not padding.axes and isinstance(feed.head[0].record[field], Tensor):
            watchers.append(watcher := UnmarkedPadding(field, padding.fillers))
            for batch in feed.batches(feed.head, len(feed.head)):
                watcher.note([one.arguments for one in batch])
            watcher.check(runner.takes_fewer_steps, early=True)
    return watchers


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
