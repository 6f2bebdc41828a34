"""What a study measures: its options, checked before any work."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, fields, replace
from numbers import Integral
from typing import Any, Self

import numpy as np

from manicap.data.arrays import Seed, as_generator
from manicap.data.devices import Cost, Size
from manicap.data.manifolds import Manifolds, check_sampled
from manicap.data.sampling import NORMALIZATIONS, Sampling
from manicap.errors import InputError, check_choice
from manicap.measures.declaration import Description, Measure, Option
from manicap.measures.registry import registered

#: N features of full rank separate random labels on up to 2 N points, and do so reliably on 1.6 N.
POINTS_PER_FEATURE = 1.6


def _as_seed(rng: Seed) -> int:
    """A number that can be saved, and that cells can share in any order."""
    generator = as_generator(rng)
    return int(rng) if isinstance(rng, Integral) else int(generator.integers(2**53))


def _normalization(name: str) -> str | None:
    name = str(name).lower().replace("-", "")
    return None if name == "none" else check_choice("way to normalize", name, NORMALIZATIONS)


#: The options of the study itself. Each measure declares its own.
STUDY_OPTIONS = (
    Option("control", True, bool, "Also measure with the labels shuffled."),
    Option(
        "match", False, bool, "Give all cells the same sizes, small enough for their features to separate."
    ),
    Option("n_manifolds", None, int, "Measure this many of the manifolds.", least=2),
    Option("n_points", None, int, "Measure this many points of each manifold.", least=1),
    Option("n_features", None, int, "Measure this many of the features.", least=1),
    Option("repeats", None, int, "Average over this many such samples.", least=1),
    Option("normalize", None, str, "zscore or sqrt, for each feature of each cell.", check=_normalization),
    Option(
        "sampled",
        None,
        str,
        "What another experiment would draw anew, and so what intervals cover: points, features or both. "
        "By default both, but only the points for a model's layers.",
        check=check_sampled,
    ),
    Option(
        "n_permutations",
        0,
        int,
        "Test capacity against this many permutations of the labels.",
        least=0,
        flag="--permutations",
    ),
    Option("rng", 0, int, "The same seed gives the same numbers.", check=_as_seed, flag="--seed"),
)


def measure_options(measures: Iterable[Measure]) -> dict[str, Option]:
    """The options that any of these measures takes, by name."""
    return {option.name: option for measure in measures for option in measure.options}


@dataclass(frozen=True)
class Plan:
    """Everything that decides a study's numbers. `analyze` documents it."""

    measures: tuple[Measure, ...]
    options: Mapping[str, Any]  # of the measures
    sampling: Sampling
    control: bool
    match: bool
    repeats: int | None
    n_permutations: int
    rng: int

    @classmethod
    def checked(cls, measures: str | Iterable[str] | None, given: Mapping[str, Any]) -> Self:
        """The plan for options as a user gave them."""
        declared = {option.name: option for option in STUDY_OPTIONS} | measure_options(registered().values())
        if unknown := [name for name in given if name not in declared]:
            raise InputError(f"There is no option {unknown[0]!r}. There are: {', '.join(declared)}.")
        values = {name: option.checked(given.get(name)) for name, option in declared.items()}
        chosen = _named_measures(measures)
        if values["n_permutations"] and not any(measure.null for measure in chosen):
            raise InputError("n_permutations tests capacity, so capacity must be among the measures.")
        return cls(
            measures=chosen,
            options={name: values.pop(name) for name in measure_options(chosen)},
            sampling=Sampling(**{field.name: values.pop(field.name) for field in fields(Sampling)}),
            **{option.name: values[option.name] for option in STUDY_OPTIONS if option.name in values},
        )

    def settings(self) -> dict[str, Any]:
        """The plan as `Results.settings` shows it."""
        own = vars(self) | asdict(self.sampling) | {"repeats": self.n_repeats}
        names = [measure.name for measure in self.measures]
        return (
            {"measures": names}
            | {option.name: own[option.name] for option in STUDY_OPTIONS}
            | {**self.options}
        )

    def descriptions(self) -> list[Description]:
        return [
            Description(m.name, m.version, m.values, m.method.format_map(self.options), m.references)
            for m in self.measures
        ]

    def with_sizes(self, **sizes: Any) -> Self:
        return replace(self, sampling=replace(self.sampling, **sizes))

    @property
    def n_repeats(self) -> int:
        return self.repeats or 1

    @property
    def subsamples(self) -> bool:
        return self.sampling.chooses_rows or self.sampling.n_features is not None

    @property
    def controls(self) -> tuple[str, ...]:
        return ("none", "shuffled") if self.control else ("none",)

    def measure(self, name: str) -> Measure:
        return next(measure for measure in self.measures if measure.name == name)

    def size(self, manifolds: Manifolds) -> Size:
        """At most that of a sample."""
        sampling, width = self.sampling, manifolds.points.shape[1]
        n_manifolds = min(manifolds.n_manifolds, sampling.n_manifolds or manifolds.n_manifolds)
        n_points = min(manifolds.n_points, n_manifolds * (sampling.n_points or int(manifolds.sizes.max())))
        return Size(n_manifolds, n_points, min(width, sampling.n_features or width))

    def cost(self, manifolds: Manifolds) -> Cost:
        """Of a sample, under every measure and control."""
        seconds, card_bytes = zip(
            *(measure.cost(self.size(manifolds)) for measure in self.measures), strict=True
        )
        return Cost(len(self.controls) * sum(seconds), max(card_bytes))

    def seed(self, repeat: int) -> int:
        """The same for every cell. The first is `rng` itself, so a study agrees with each measure alone."""
        return self.rng if repeat == 0 else _as_seed(np.random.default_rng([self.rng, repeat]))

    def keywords(self, measure: Measure, repeat: int) -> dict[str, Any]:
        """What to call a measure with. None leaves a measure its own default."""
        own = {option.name: self.options[option.name] for option in measure.options}
        return {name: value for name, value in own.items() if value is not None} | {"rng": self.seed(repeat)}


def _named_measures(measures: str | Iterable[str] | None) -> tuple[Measure, ...]:
    known = registered()
    if measures is None:
        return tuple(measure for measure in known.values() if measure.default)
    listed = measures if np.iterable(measures) and not isinstance(measures, str) else str(measures).split(",")
    names = {str(name).strip().lower().replace("-", "_") for name in listed} - {""}
    if (unknown := sorted(names - {*known, "all"})) or not names:
        problem = f"There is no measure called {unknown[0]!r}" if unknown else "No measure is named"
        raise InputError(f"{problem}. Choose from {', '.join(known)} or all.")
    return tuple(measure for name, measure in known.items() if {name, "all"} & names)
