"""Why capacity is what it is: the dimension, radius and utility of the anchors that the exact solver finds.

For one Gaussian target t, the projection on the cone gives each manifold an anchor s. Its centre s₀ is the
mean anchor over the draws, and its axis is s₁ = s − s₀. With G₀ and G₁ the Gram matrices of the centres and
of the axes, and u the axes' products with t,

    a = ‖projection‖²        b = uᵀ G₁⁺ u        c = uᵀ (G₀ + G₁)⁺ u

and every value here comes from the means of these three.
"""

import math
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from manicap.data.arrays import Seed, as_generator
from manicap.data.manifolds import Manifolds
from manicap.data.stack import Stack
from manicap.errors import InputError, check_count
from manicap.measures import costs, pairs
from manicap.measures.declaration import N_DRAWS, Measure, Option, Table, Value
from manicap.measures.geometry.in_pairs import measure_pairs
from manicap.measures.geometry.means import NAMES, Means, values_of
from manicap.measures.geometry.together import measure_together
from manicap.measures.registry import register
from manicap.measures.result import Result
from manicap.parallel import serial_blas

if TYPE_CHECKING:
    import pandas as pd

_CHOU_2025 = (
    "Chou, C.-N. et al. (2025). Geometry linked to untangling efficiency reveals structure and computation "
    "in neural populations. bioRxiv, doi:10.1101/2024.02.26.582157."
)
_COLUMNS = (
    "pair_capacity",
    "pair_radius",
    "pair_dimension",
    "pair_utility",
    "pair_axis_alignment",
    "pair_center_axis_alignment",
)


@dataclass(frozen=True, repr=False)
class Geometry(Result):
    """What `geometry` gives. capacity = utility × (1 + radius⁻²) / dimension.

    Attributes
    ----------
    capacity, standard_error : float
        The exact capacity of the manifolds that were taken together, and the error of its random draws.
    radius : float
        The anchors' spread, in lengths of their centres.
    dimension : float
        How many directions of a manifold its anchors use.
    utility : float
        The share of the projection that the anchors' axes account for, at most about 1.
    axis_alignment, center_axis_alignment : float
        The mean |cosine| between one manifold's axis and another's axis, or another's centre.
    center_alignment : float
        The same between centres. It is NaN for pairs, whose two centres are always opposite.
    separable : bool
        If not, most pairs or splits cannot be separated, and the values above are NaN.
    n_pairs, n_inseparable : int
        The pairs that were tried, and those that no hyperplane separates, which are in no mean.
    n_draws : int
        For each pair, or for all manifolds together.
    reason : str or None
        Names the inseparable pairs.
    """

    capacity: float
    standard_error: float
    radius: float
    dimension: float
    utility: float
    axis_alignment: float
    center_axis_alignment: float
    center_alignment: float
    separable: bool
    n_pairs: int
    n_inseparable: int
    n_draws: int
    reason: str | None
    _names: tuple[Hashable, ...] = field(repr=False)
    _means: Means = field(repr=False, compare=False)

    @property
    def left_out(self) -> float:
        """The share of the pairs that is missing from the means."""
        return self.n_inseparable / max(self.n_pairs, 1)

    @cached_property
    def per_pair(self) -> "pd.DataFrame":
        """A row for each pair that was tried, by `label` and `other_label`. An inseparable pair's is NaN."""
        return _frame(_PER_PAIR, self)

    @cached_property
    def per_manifold(self) -> "pd.DataFrame":
        """A row for each `label`, pooled over the separable pairs that it is in."""
        return _frame(_PER_MANIFOLD, self)

    def _pair_rows(self) -> Iterator[tuple[Any, ...]]:
        chosen, names = self._means.pairs, self._names
        order = np.lexsort(chosen.T[::-1])
        values = values_of(self._means.of_pairs[order], 2)
        for (first, second), row in zip(chosen[order].tolist(), values.tolist(), strict=True):
            yield names[first], names[second], *row

    def _manifold_rows(self) -> Iterator[tuple[Any, ...]]:
        if self.n_pairs:
            values = values_of(self._means.of_manifolds(len(self._names)), 2)
            for name, row in zip(self._names, values.tolist(), strict=True):
                yield name, *row

    def _shown(self) -> dict[str, Any]:
        hidden = ("center_alignment",) if self.n_pairs else ("n_pairs", "n_inseparable")
        return {name: value for name, value in super()._shown().items() if name not in hidden}


_PER_PAIR = Table(
    "per_pair", ("label", "other_label"), _COLUMNS, Geometry._pair_rows, unordered=True, of_control=False
)
_PER_MANIFOLD = Table("per_manifold", ("label",), _COLUMNS, Geometry._manifold_rows)


def _frame(table: Table, result: Geometry) -> "pd.DataFrame":
    import pandas as pd  # slow to import, and a study reads the rows alone

    frame = pd.DataFrame(list(table.rows(result)), columns=[*table.index, *table.columns])
    return frame.set_index(list(table.index))


def geometry(
    manifolds: Manifolds,
    *,
    n_together: Literal[2] | None = 2,
    n_pairs: int | Literal["all"] | None = None,
    n_draws: int | None = None,
    rng: Seed = 0,
    device: Any = "auto",
    n_jobs: int | None = None,
) -> Geometry:
    """Explain exact capacity by the manifolds' effective dimension, radius and utility.

    capacity = utility × (1 + radius⁻²) / dimension holds exactly, so a change of capacity splits into three
    factors. By default the manifolds are taken two at a time, which needs few features and gives values that
    do not depend on how many manifolds there are.

    Parameters
    ----------
    manifolds : Manifolds
    n_together : 2 or None, default 2
        None takes all manifolds at once, on balanced splits. That gives no tables and no intervals.
    n_pairs : int or "all", optional
        At least this many pairs are measured, each manifold equally often. By default 2,016, which is every
        pair of up to 64 manifolds, or twice the number of manifolds if that is more.
    n_draws : int, optional
        Random draws for each pair, rounded up to a multiple of 8 and to at least 16. By default enough for
        errors of 1 or 2% in the pooled values; one row of `per_pair` may be 10% off.
    rng : int or Generator, default 0
    device : {"auto", "cpu", "cuda"}
    n_jobs : int, optional
        Threads. By default one for each core.

    Returns
    -------
    Geometry
        With `capacity`, `radius`, `dimension` and `utility`, each with its `interval_of`; the alignments; and
        the tables `per_pair` and `per_manifold`.

    References
    ----------
    The definitions are those of the GLUE framework (Chou et al., 2025), for a readout with a free bias.

    Examples
    --------
    >>> small, large = (mc.synthetic.balls(6, 20, 100, radius=size, dimension=4) for size in (0.5, 1))
    >>> mc.geometry(small).radius < mc.geometry(large).radius
    True
    >>> mc.geometry(small).per_pair.shape
    (15, 6)
    """
    if n_together is not None and n_together != 2:
        raise InputError(
            f"n_together must be 2, for pairs, or None, for all at once, but it is {n_together!r}."
        )
    options = {"n_draws": n_draws, "rng": rng, "n_jobs": n_jobs}
    if n_together is None:
        return Stack.measure(_measure_together, manifolds, device, costs.exact, **options)
    return Stack.measure(measure, manifolds, device, pairs.cost, n_pairs=n_pairs, **options)


@serial_blas
def _measure_together(stack: Stack, *, n_draws: int | None, rng: Seed, n_jobs: int | None) -> list[Geometry]:
    return [_result(stack, measure_together(stack, _check_draws(n_draws), as_generator(rng), n_jobs))]


@serial_blas
def measure(
    stack: Stack,
    *,
    n_pairs: int | str | None = None,
    n_draws: int | None = None,
    rng: Seed,
    n_jobs: int | None,
) -> list[Geometry]:
    """`geometry` of pairs, for each cell. All have the same pairs."""
    wanted = max(2016, 2 * stack.n_manifolds) if n_pairs is None else _check_pairs(n_pairs)
    count = stack.n_manifolds**2 if wanted == "all" else int(wanted)
    found = measure_pairs(stack, count, _check_draws(n_draws), as_generator(rng), n_jobs)
    return [_result(stack, means) for means in found]


def _result(stack: Stack, means: Means) -> Geometry:
    values = dict(zip(NAMES, values_of(means.pooled, means.n_together).tolist(), strict=True))
    return Geometry(
        **values,
        standard_error=values["capacity"] * means.relative_error,
        center_alignment=means.center_alignment,
        separable=not math.isnan(values["capacity"]),
        n_pairs=len(means.pairs),
        n_inseparable=int(np.sum(~means.separable)),
        n_draws=means.n_draws,
        reason=means.reason,
        replicates=means.replicates,
        _names=stack.names,
        _means=means,
    )


def _check_draws(n_draws: int | None) -> int | None:
    return None if n_draws is None else check_count("n_draws", n_draws, least=2)


def _check_pairs(value: Any) -> int | str:
    if not isinstance(value, str):
        return check_count("n_pairs", value)
    if value.strip().lower() == "all":
        return "all"
    if not value.strip().isdecimal():
        raise InputError(f"n_pairs must be a whole number or 'all', but it is {value!r}.")
    return check_count("n_pairs", int(value))


register(
    Measure(
        name="geometry",
        version=1,
        rank=20,
        default=True,
        function=measure,
        cost=pairs.cost,
        options=(
            N_DRAWS,
            Option(
                "n_pairs",
                None,
                str,
                "How many pairs of manifolds geometry measures, or 'all'. By default 2,016 or so.",
                check=_check_pairs,
            ),
        ),
        values=(
            Value(
                "pair_capacity",
                "Pair capacity",
                meaning="The exact capacity of two manifolds alone, pooled over pairs. Two points have 4.",
                attribute="capacity",
                role="score",
                unit="Manifolds per feature",
                error="standard_error",
            ),
            Value(
                "pair_radius",
                "Pair radius",
                meaning="How far the points that decide a readout spread, in lengths of their centre. "
                "Smaller is easier to separate.",
                attribute="radius",
                explains="pair_capacity",
            ),
            Value(
                "pair_dimension",
                "Pair dimension",
                meaning="How many directions those points spread in. Fewer is easier to separate.",
                attribute="dimension",
                explains="pair_capacity",
            ),
            Value(
                "pair_utility",
                "Pair utility",
                meaning="The part of pair capacity that radius and dimension leave open, which depends on "
                "how the manifolds lie to each other. Larger is easier to separate.",
                attribute="utility",
                explains="pair_capacity",
            ),
            Value(
                "axis_alignment",
                "Axis alignment",
                meaning="How much two manifolds vary along the same directions, as a mean |cosine|.",
            ),
            Value(
                "center_axis_alignment",
                "Centre–axis alignment",
                meaning="How much a manifold varies towards the other's centre, as a mean |cosine|.",
            ),
            Value(
                "inseparable_pairs", "Inseparable pairs", attribute="n_inseparable", role="detail", whole=True
            ),
        ),
        tables=(_PER_PAIR, _PER_MANIFOLD),
        method="For pairs of manifolds, exact capacity was split into effective dimension, radius and "
        "utility. These were computed from the anchor points of the cone projection as in the GLUE framework "
        "(Chou et al., 2025), for a readout with a free bias, and pooled over the pairs that were separable.",
        references=(_CHOU_2025,),
    )
)
