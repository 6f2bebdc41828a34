"""What a study measures: the table of measures, and its options, checked before any work."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from numbers import Integral
from typing import Any, Self

import numpy as np

from manicap.data.arrays import Seed, as_generator
from manicap.data.devices import Cost, Size
from manicap.data.manifolds import Manifolds
from manicap.errors import InputError, check_count
from manicap.measures import costs, dimension, empirical, exact, meanfield, probe


@dataclass(frozen=True)
class Measure:
    """A measure as a study runs it.

    Attributes:
        function: takes a Stack, and returns a result for each of its cells.
        options: the study's options that it takes.
        columns: for each column of the table that it fills, the attribute of its result.
        uses_labels: if not, the shuffled control has the same values.
        reads_points: if not, their inner products are enough.
    """

    function: Callable[..., list[Any]]
    cost: Callable[[Size], Cost]
    options: tuple[str, ...]
    columns: dict[str, str]
    uses_labels: bool = True
    reads_points: bool = False


def _columns(*same: str, **renamed: str) -> dict[str, str]:
    return renamed | {name: name for name in same}


MEASURES = {
    "capacity": Measure(
        exact.measure,
        costs.exact,
        ("n_draws", "rng"),
        _columns("separable", capacity="capacity", capacity_se="standard_error"),
    ),
    "meanfield": Measure(
        meanfield.measure,
        costs.meanfield,
        ("n_draws", "margin", "center_rank", "rng"),
        _columns(
            *("radius", "dimension", "center_correlation", "center_rank"),
            meanfield_capacity="capacity",
            meanfield_capacity_se="standard_error",
        ),
        reads_points=True,
    ),
    "total_dimension": Measure(
        dimension.measure,
        costs.total_dimension,
        (),
        _columns("participation_ratio", "explained_variance_dimension"),
        uses_labels=False,
    ),
    "empirical_capacity": Measure(
        empirical.measure,
        costs.empirical,
        ("n_dichotomies", "rng"),
        _columns("separable", empirical_capacity="capacity", empirical_capacity_se="standard_error"),
    ),
    "probe": Measure(
        probe.measure,
        costs.probe,
        ("rng",),
        _columns(probe_accuracy="accuracy", probe_accuracy_se="standard_error"),
    ),
}
DEFAULT_MEASURES = ("capacity", "meanfield", "total_dimension")


@dataclass(frozen=True)
class Plan:
    """The options that decide a study's numbers, as plain values. `analyze` documents them."""

    measures: tuple[str, ...]
    control: bool
    n_manifolds: int | None
    n_points: int | None
    repeats: int
    n_draws: int | None
    margin: float
    center_rank: int | str
    n_dichotomies: int
    rng: int

    @classmethod
    def checked(cls, **given: Any) -> Self:
        """The plan for options as a user gave them."""

        def count(name: str, least: int, *instead: Any) -> Any:
            return given[name] if given[name] in instead else check_count(name, given[name], least=least)

        meanfield.check_margin(given["margin"])
        if isinstance(rank := given["center_rank"], str) and rank != "auto":
            raise InputError(f'center_rank must be "auto" or a whole number, but it is {rank!r}.')
        plan = cls(
            measures=_measure_names(given["measures"]),
            control=bool(given["control"]),
            n_manifolds=count("n_manifolds", 2, None),
            n_points=count("n_points", 1, None),
            repeats=count("repeats", 1),
            n_draws=count("n_draws", 2, None),
            margin=float(given["margin"]),
            center_rank=count("center_rank", 0, "auto"),
            n_dichotomies=count("n_dichotomies", 1),
            rng=_as_seed(given["rng"]),
        )
        if plan.repeats > 1 and not plan.subsamples:
            raise InputError(
                f"repeats={plan.repeats} measures that many samples, but their size is not given. "
                "Set n_points, n_manifolds or both (--n-points, --n-manifolds)."
            )
        return plan

    @property
    def subsamples(self) -> bool:
        return self.n_manifolds is not None or self.n_points is not None

    @property
    def controls(self) -> tuple[str, ...]:
        return ("none", "shuffled") if self.control else ("none",)

    def size(self, manifolds: Manifolds) -> Size:
        """At most that of a sample."""
        n_manifolds = min(manifolds.n_manifolds, self.n_manifolds or manifolds.n_manifolds)
        n_points = min(manifolds.n_points, n_manifolds * (self.n_points or int(manifolds.sizes.max())))
        return Size(n_manifolds, n_points, manifolds.points.shape[1])

    def cost(self, manifolds: Manifolds) -> Cost:
        """Of a sample, under every measure and control."""
        seconds, card_bytes = zip(
            *(MEASURES[name].cost(self.size(manifolds)) for name in self.measures), strict=True
        )
        return Cost(len(self.controls) * sum(seconds), max(card_bytes))

    def seed(self, repeat: int) -> int:
        """The same for every cell. The first is `rng` itself, so a study agrees with each measure alone."""
        return self.rng if repeat == 0 else _as_seed(np.random.default_rng([self.rng, repeat]))

    def options(self, measure: str, repeat: int) -> dict[str, Any]:
        """The keywords to call a measure with. None leaves a measure its own default."""
        values = vars(self) | {"rng": self.seed(repeat)}
        return {name: values[name] for name in MEASURES[measure].options if values[name] is not None}


def _as_seed(rng: Seed) -> int:
    """A number that can be saved, and that cells can share in any order."""
    generator = as_generator(rng)
    return int(rng) if isinstance(rng, Integral) else int(generator.integers(2**53))


def _measure_names(measures: str | Iterable[str] | None) -> tuple[str, ...]:
    if measures is None:
        return DEFAULT_MEASURES
    listed = measures if np.iterable(measures) and not isinstance(measures, str) else str(measures).split(",")
    names = {str(name).strip().lower().replace("-", "_") for name in listed} - {""}
    if (unknown := sorted(names - {*MEASURES, "all"})) or not names:
        problem = f"There is no measure called {unknown[0]!r}" if unknown else "No measure is named"
        raise InputError(f"{problem}. Choose from {', '.join(MEASURES)} or all.")
    return tuple(name for name in MEASURES if {name, "all"} & names)
