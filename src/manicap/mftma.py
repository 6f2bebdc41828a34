"""The functions of the authors' `mftma` package, under their own names, on manicap's measures.

Manifolds are lists of (N, M) arrays, a point per column. docs/mftma.md says where the numbers differ.
"""

import logging
from collections import OrderedDict
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

import manicap
from manicap.data.arrays import as_generator, as_numbers
from manicap.data.manifolds import Manifolds
from manicap.data.stack import Stack
from manicap.errors import InputError, ManicapError, check_count, needs_extra
from manicap.measures.centers import CenterRank
from manicap.measures.meanfield import anchor_points, check_margin
from manicap.measures.shapes import normalized_shapes
from manicap.parallel import serial_blas, split, thread_map

if TYPE_CHECKING:
    from torch import Tensor, nn

logger = logging.getLogger("manicap")

_INPUT = "layer_0_Input"


def manifold_analysis_corr(
    XtotT: Sequence[Any], kappa: float, n_t: int, t_vecs: Sequence[Any] | None = None, n_reps: int = 10
) -> tuple[np.ndarray, np.ndarray, np.ndarray, float, int]:
    """Mean-field capacity, radius and dimension, with the correction for correlated centres.

    Parameters
    ----------
    XtotT : sequence of arrays of shape (N, M)
        A manifold each, with a point per column.
    kappa : float
        The margin.
    n_t : int
        The Gaussian draws for each manifold.
    t_vecs : sequence of arrays of shape (min(N, M) + 1, n_t), optional
        The draws, for each manifold.
    n_reps : int
        Has no effect, since the search for the centres' subspace has no random start.

    Returns
    -------
    capacity, radius, dimension : ndarray of shape (P,)
    correlation : float
        That of the centres.
    K : int
        The rank of the subspace that was removed.

    Examples
    --------
    >>> arrays = np.random.default_rng(0).normal(size=(6, 50, 8))
    >>> capacity, radius, dimension, correlation, K = mc.mftma.manifold_analysis_corr(arrays, 0, 100)
    >>> capacity.shape
    (6,)
    """
    return _analysis(Manifolds.from_arrays(XtotT), kappa, n_t, t_vecs, "auto")


def manifold_analysis(
    XtotT: Sequence[Any], kappa: float, n_t: int, t_vecs: Sequence[Any] | None = None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Mean-field capacity, radius and dimension, without the correction for correlated centres.

    Parameters
    ----------
    XtotT : sequence of arrays of shape (N, M)
        A manifold each, with a point per column.
    kappa : float
        The margin.
    n_t : int
        The Gaussian draws for each manifold.
    t_vecs : sequence of arrays of shape (min(N, M) + 1, n_t), optional
        The draws, for each manifold.

    Returns
    -------
    capacity, radius, dimension : ndarray of shape (P,)

    Examples
    --------
    >>> arrays = np.random.default_rng(0).normal(size=(6, 50, 8))
    >>> capacity, radius, dimension = mc.mftma.manifold_analysis(arrays, 0, 100)
    >>> radius.shape
    (6,)
    """
    return _analysis(Manifolds.from_arrays(XtotT), kappa, n_t, t_vecs, 0)[:3]


@serial_blas
def each_manifold_analysis_D1(
    sD1: Any, kappa: float, n_t: int, eps: float = 1e-8, t_vec: Any = None
) -> tuple[float, float, float]:
    """The capacity, radius and dimension of one manifold.

    Parameters
    ----------
    sD1 : array of shape (D + 1, M)
        The points about their centre, in lengths of that centre, above a row of ones.
    kappa : float
        The margin.
    n_t : int
        The number of Gaussian draws.
    eps : float
        Has no effect.
    t_vec : array of shape (D + 1, n_t), optional
        The draws.

    Returns
    -------
    capacity, radius, dimension : float

    Examples
    --------
    >>> segment = [[-0.5, 0.5], [1, 1]]
    >>> capacity, radius, dimension = mc.mftma.each_manifold_analysis_D1(segment, 0, 1000)
    >>> round(dimension, 1)
    1.0
    """
    check_margin(kappa, "kappa")
    lifted = as_numbers(sD1).astype(float)
    if lifted.ndim != 2 or len(lifted) < 2 or not lifted.size or not np.isfinite(lifted).all():
        raise InputError(f"sD1 must be a finite matrix (D + 1, M), but its shape is {lifted.shape}.")
    if not np.allclose(lifted[-1], 1):
        raise InputError("The last row of sD1 is the centre's coordinate, and must be all ones.")
    check_count("n_t", n_t)
    draws = _draws(t_vec, len(lifted), n_t, np.random.default_rng(0))
    capacity, radius, dimension = _geometry(lifted[None, :-1].mT, draws[None], kappa)[:, 0].tolist()
    return capacity, radius, dimension


def alldata_dimension_analysis(XtotT: Sequence[Any], perc: float = 0.90) -> tuple[float, int, int]:
    """The dimension of all the points together.

    Parameters
    ----------
    XtotT : sequence of arrays of shape (N, M)
        A manifold each, with a point per column.
    perc : float
        The share of the variance to explain.

    Returns
    -------
    participation_ratio : float
    n_components : int
        The fewest that explain `perc` of the variance.
    N : int

    Examples
    --------
    >>> ratio, n_components, N = mc.mftma.alldata_dimension_analysis([np.eye(4)])
    >>> round(ratio, 6), n_components, N
    (3.0, 3, 4)
    """
    arrays = list(XtotT)
    if len(arrays) == 1:  # labels play no part, but Manifolds needs two
        arrays = np.array_split(as_numbers(arrays[0]), 2, axis=-1)
    manifolds = Manifolds.from_arrays(arrays)
    manifolds.sampled = ()  # no interval is returned, so none is worked out
    found = manicap.total_dimension(manifolds, explained=perc)
    return found.participation_ratio, found.explained_variance_dimension, manifolds.n_features


def manifold_simcap_analysis(
    XtotT: Sequence[Any], n_rep: int, seed: int = 0
) -> tuple[float, int, float, list[int], list[float]]:
    """Empirical capacity, by separating random splits of the manifolds.

    Parameters
    ----------
    XtotT : sequence of arrays of shape (N, M)
        A manifold each, with a point per column.
    n_rep : int
        The number of splits.
    seed : int

    Returns
    -------
    capacity : float
    P : int
    critical_dimension : float
    dimensions, fractions : list
        Numbers of directions, and the share of the splits that each separates.

    Examples
    --------
    >>> arrays = np.random.default_rng(0).normal(size=(6, 50, 8))
    >>> capacity, P, critical, dimensions, fractions = mc.mftma.manifold_simcap_analysis(arrays, 11)
    >>> capacity == P / critical
    True
    """
    manifolds = Manifolds.from_arrays(XtotT)
    found = manicap.empirical_capacity(manifolds, n_dichotomies=n_rep, rng=seed)
    if found.reason:
        logger.warning("%s", found.reason)
    curve = found.dimensions.tolist(), found.separable_fractions.tolist()
    return found.capacity, manifolds.n_manifolds, found.critical_dimension, *curve


def make_manifold_data(
    dataset: Any, sampled_classes: int, examples_per_class: int, max_class: int | None = None, seed: int = 0
) -> list["Tensor"]:
    """Sample the inputs of some classes from a dataset.

    Parameters
    ----------
    dataset : sequence of (input, label)
    sampled_classes, examples_per_class : int
    max_class : int, optional
        Classes are chosen below this. By default `sampled_classes`.
    seed : int

    Returns
    -------
    list of Tensor
        A batch for each class, in ascending order.

    Examples
    --------
    >>> import torch
    >>> dataset = [(torch.cos(row * torch.arange(20.0)), row % 3) for row in range(30)]
    >>> [tuple(batch.shape) for batch in mc.mftma.make_manifold_data(dataset, 2, 5)]
    [(5, 20), (5, 20)]
    """
    with needs_extra("torch"):
        import torch
    check_count("sampled_classes", sampled_classes)
    check_count("examples_per_class", examples_per_class)
    n_classes = check_count("max_class", max_class or sampled_classes, least=sampled_classes)
    generator = as_generator(seed)
    chosen = np.sort(generator.choice(n_classes, sampled_classes, replace=False))
    batches: dict[int, list[Tensor]] = {int(label): [] for label in chosen}
    n_missing = sampled_classes * examples_per_class
    for index in generator.permutation(len(dataset)).tolist():
        sample, label = dataset[index]
        batch = batches.get(int(label))
        if batch is not None and len(batch) < examples_per_class:
            batch.append(torch.as_tensor(sample))
            if not (n_missing := n_missing - 1):
                return [torch.stack(batch) for batch in batches.values()]
    label, batch = min(batches.items(), key=lambda item: len(item[1]))
    raise InputError(
        f"Class {label} has {len(batch)} examples, but examples_per_class is {examples_per_class}."
    )


def extractor(
    model: "nn.Module",
    data: Iterable["Tensor"],
    layer_nums: Collection[int] | None = None,
    layer_types: Collection[str] | None = None,
) -> OrderedDict[str, list[np.ndarray]]:
    """The activations of a model's input and leaf modules.

    Parameters
    ----------
    model : torch.nn.Module
    data : iterable of Tensor
        A batch for each manifold.
    layer_nums : collection of int, optional
    layer_types : collection of str, optional
        Either chooses the leaf modules, by number or by class name. By default all.

    Returns
    -------
    OrderedDict
        By names such as layer_3_ReLU, an array for each batch.

    Examples
    --------
    >>> import torch
    >>> model = torch.nn.Sequential(torch.nn.Linear(20, 10), torch.nn.ReLU())
    >>> list(mc.mftma.extractor(model, [torch.ones(5, 20)]))
    ['layer_0_Input', 'layer_1_Linear', 'layer_2_ReLU']
    """
    from manicap.capture.hooks import evaluating, watching

    modules = _numbered_leaves(model, layer_nums, layer_types)
    found: OrderedDict[str, list[np.ndarray]] = OrderedDict()

    def keep(name: str, tensor: "Tensor") -> None:
        found.setdefault(name, []).append(as_numbers(tensor).copy())

    with evaluating(model):
        for batch in data:
            keep(_INPUT, batch)
            with watching(modules, keep):
                model(batch.clone())  # the first layer may work in place
    return found


def analyze(
    model: "nn.Module",
    dataset: Any,
    sampled_classes: int = 50,
    examples_per_class: int = 50,
    kappa: float = 0,
    n_t: int = 300,
    n_reps: int = 1,
    max_class: int | None = None,
    projection: bool = True,
    projection_dimension: int = 5000,
    layer_nums: Collection[int] | None = None,
    layer_types: Collection[str] | None = None,
    verbose: bool = True,
    cuda: bool = True,
    seed: int = 0,
) -> OrderedDict[str, dict[str, Any]]:
    """Sample a dataset, and give `manifold_analysis_corr` of each layer of a model.

    Parameters
    ----------
    model : torch.nn.Module
    dataset, sampled_classes, examples_per_class, max_class, seed
        As for `make_manifold_data`.
    kappa, n_t
        As for `manifold_analysis_corr`.
    layer_nums, layer_types
        As for `extractor`.
    verbose : bool
        Whether to print each layer's name.
    n_reps, projection, projection_dimension, cuda
        Have no effect. Wide layers are measured exactly, and the model runs where it is.

    Returns
    -------
    OrderedDict
        By layer, a dict of "capacity", "radius", "dimension", "correlation", "K" and "feature dimension".

    Examples
    --------
    >>> import torch
    >>> dataset = [(torch.cos(row * torch.arange(20.0)), row % 3) for row in range(30)]
    >>> model = torch.nn.Sequential(torch.nn.Tanh())
    >>> list(mc.mftma.analyze(model, dataset, 3, 5, verbose=False))
    ['layer_0_Input', 'layer_1_Tanh']
    """
    from manicap.capture.layers import INPUT, named_modules

    check_margin(kappa, "kappa")
    check_count("n_t", n_t, least=2)
    names: dict[Any, str] = {INPUT: _INPUT} if _is_chosen(0, "Input", layer_nums, layer_types) else {}
    names |= {leaf: name for name, leaf in _numbered_leaves(model, layer_nums, layer_types).items()}
    batches = make_manifold_data(dataset, sampled_classes, examples_per_class, max_class, seed)
    labels = np.repeat(np.arange(sampled_classes), examples_per_class)
    layers = manicap.extract(
        model, [x for batch in batches for x in batch], labels, layers=names, lengths=False, rng=seed
    )
    modules = named_modules(model)
    results: OrderedDict[str, dict[str, Any]] = OrderedDict()
    for layer in layers:
        path, mark, call = layer.partition("#")
        name = names[modules.get(path, INPUT)] + mark + call
        if verbose:
            print(f"Analyzing {name}")
        try:
            manifolds = layers[layer]
            values: tuple[Any, ...] = (
                *_analysis(manifolds, kappa, n_t, None, "auto", seed),
                manifolds.n_features,
            )
        except ManicapError as error:  # one dead layer must not cost the others
            logger.warning("Could not measure %s: %s", name, error)
            values = (*np.full((3, sampled_classes), np.nan), np.nan, np.nan, np.nan)
        keys = ("capacity", "radius", "dimension", "correlation", "K", "feature dimension")
        results[name] = dict(zip(keys, values, strict=True))
    return results


@serial_blas
def _analysis(
    manifolds: Manifolds,
    kappa: float,
    n_t: int,
    t_vecs: Sequence[Any] | None,
    center_rank: CenterRank,
    seed: int = 0,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, float, int]:
    check_margin(kappa, "kappa")
    if t_vecs is not None and len(t_vecs) != manifolds.n_manifolds:
        raise InputError(f"t_vecs has {len(t_vecs)} arrays for {manifolds.n_manifolds} manifolds.")
    check_count("n_t", n_t)
    shapes = normalized_shapes(Stack.on("cpu", [manifolds]), center_rank, None, weigh_by_size=True)
    table = np.empty((3, manifolds.n_manifolds))

    def measure(group: tuple[np.ndarray, np.ndarray]) -> None:
        members, points = group
        source = np.random.default_rng([seed, members[0]])
        draws = [
            _draws(None if t_vecs is None else t_vecs[i], points.shape[2] + 1, n_t, source) for i in members
        ]
        table[:, members] = _geometry(points, np.stack(draws), kappa)

    groups = [
        (members[some], points[0, some])
        for members, points in shapes.by_size
        for some in split(len(members), 2**16 // (n_t * points.shape[2]))
    ]
    thread_map(measure, groups, None)
    return table[0], table[1], table[2], float(shapes.center_correlations[0]), int(shapes.center_ranks[0])


def _draws(given: Any, size: int, n_t: int, generator: np.random.Generator) -> np.ndarray:
    """Gaussian draws (n_t, size), unless the caller gave them, a draw per column."""
    if given is None:
        return generator.standard_normal((n_t, size))
    draws = as_numbers(given).astype(float)
    if draws.ndim != 2 or len(draws) != size or draws.shape[1] < n_t:
        raise InputError(f"The given draws must have the shape {(size, n_t)}, but it is {draws.shape}.")
    return draws.T[:n_t]


def _geometry(points: np.ndarray, draws: np.ndarray, kappa: float) -> np.ndarray:
    """Capacity, and mftma's own variants of the radius and the dimension (3, group)."""
    anchors, distances = anchor_points(points, draws, kappa)
    directions = draws[..., :-1]
    lengths = np.linalg.norm(anchors, axis=2) * np.linalg.norm(directions, axis=2)
    cosines = np.vecdot(anchors, directions) / np.where(lengths > 0, lengths, 1)
    with np.errstate(divide="ignore"):  # a few draws may all miss a manifold
        capacity = 1 / distances.mean(axis=1)
    radius = np.sqrt(anchors.var(axis=1).sum(axis=1))
    return np.stack([capacity, radius, points.shape[2] * cosines.mean(axis=1) ** 2])


def _numbered_leaves(
    model: "nn.Module", numbers: Collection[int] | None, types: Collection[str] | None
) -> dict[str, "nn.Module"]:
    def leaves(module: "nn.Module") -> Iterator["nn.Module"]:
        yield from [leaf for child in module.children() for leaf in leaves(child)] or [module]

    if numbers is not None and types is not None:
        raise InputError("Give layer_nums or layer_types, not both.")
    # A module that stands in two places goes by its later number.
    last = {leaf: number for number, leaf in enumerate(leaves(model), 1)}
    kinds = sorted({type(leaf).__name__ for leaf in last})
    if (types and not any(kind in types for kind in ["Input", *kinds])) or (
        numbers is not None and min(numbers, default=0) > max(last.values())
    ):
        raise InputError(
            f"No layer is among {types or numbers}. The model has layers 1 to {max(last.values())}, of the "
            f"types {', '.join(kinds)}."
        )
    return {
        f"layer_{number}_{type(leaf).__name__}": leaf
        for leaf, number in last.items()
        if _is_chosen(number, type(leaf).__name__, numbers, types)
    }


def _is_chosen(
    number: int, kind: str, numbers: Collection[int] | None, types: Collection[str] | None
) -> bool:
    return (numbers is None or number in numbers) and (types is None or kind in types)
