"""A paragraph for the methods section of a paper, from what the results record."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import pandas as pd

from manicap.measures import references

if TYPE_CHECKING:
    from manicap.study.results import Results

_HOLM = (
    "Holm, S. (1979). A simple sequentially rejective multiple test procedure. Scandinavian Journal of "
    "Statistics, 6, 65–70."
)
_NORMALIZED = {"zscore": "Each feature was z-scored.", "sqrt": "The square root of each value was taken."}


def methods(results: "Results") -> str:
    """See `Results.methods`."""
    version = " and ".join(_each(results.versions.get("manicap", "")))
    sentences = [
        f"Representations were analysed with manicap {version}, which builds on Stephenson et al. (2019).",
        *_each(results.settings.get("data_method")),
        *_samples(results),
        *dict.fromkeys(measure.method for measure in results.measures),
        *_statistics(results),
    ]
    paragraph = " ".join(filter(None, sentences))
    cited = {
        references.STEPHENSON_2019,
        *(each for measure in results.measures for each in measure.references),
    }
    return "\n".join([paragraph, "", *sorted(cited | ({_HOLM} if "Holm" in paragraph else set()))])


def _each(setting: Any) -> list[Any]:
    """The distinct values of a setting, in which joined results may differ."""
    if not isinstance(setting, dict):
        return [setting] if setting else []
    values = [each for value in setting.values() for each in _each(value)]
    return [value for place, value in enumerate(values) if value not in values[:place]]


def _span(numbers: Any) -> str:
    low, high = (f"{number:,.0f}" for number in pd.Series(numbers).dropna().agg(["min", "max"]))
    return low if low == high else f"{low} to {high}"


def _samples(results: "Results") -> Iterator[str]:
    table, settings = results.to_pandas().dropna(subset="n_points"), results.settings
    if table.empty:
        return
    # Sizes that happen to divide evenly may still differ.
    each = "each" if settings.get("n_points") else "each on average"
    yield (
        f"A sample held {_span(table['n_manifolds'])} manifolds of "
        f"{_span(table['n_points'] / table['n_manifolds'])} points {each}, "
        f"in {_span(table['n_features'])} features."
    )
    if "n_repeats" in table and table["n_repeats"].max() > 1:
        yield f"Values are means over {_span(table['n_repeats'])} such samples, drawn at random."
    if table["incomplete"].notna().any():
        yield "Means that lack samples or pairs, which could not be separated or measured, are marked."
    normalized = [_NORMALIZED[name] for name in _each(settings.get("normalize")) if name in _NORMALIZED]
    in_some = isinstance(settings.get("normalize"), dict)
    yield from (f"In some runs, {text[0].lower()}{text[1:]}" if in_some else text for text in normalized)
    if (table["control"] == "shuffled").any():
        yield "As a control, each measure was repeated with the labels shuffled."
    if "n_groups" in table:
        yield (
            f"The points fell into {_span(table['n_groups'])} groups. Those that shared a group and a label "
            "were shuffled as one, and groups were left out whole."
        )


def _statistics(results: "Results") -> Iterator[str]:
    has_replicates = any(name.startswith("replicates/") for name in results.arrays)
    covered = " or of ".join(" and ".join(each) for each in _each(results.settings.get("sampled")))
    if results.observations:
        unit = results.observations[0]
        yield (
            f"Each {unit} was one observation, and means over {unit}s have Student's 95% intervals on the "
            "log scale. They were compared by t-tests of their ratios, paired where they came from the same "
            f"{'network' if unit == 'seed' else unit}."
        )
        if has_replicates:
            yield f"No interval was narrower than the sampling of {covered} allows, by the jackknife."
    elif has_replicates:
        yield (
            f"95% intervals cover the sampling of {covered} and the estimates' own random draws. They "
            "are Student's t intervals on the log scale, from the change in each value as parts of the "
            "sample were left out (the jackknife). Ratios between conditions were tested likewise, as pairs "
            "where they shared their points."
        )
    if results.observations or has_replicates:
        yield (
            "Tests were two-sided, and the error rate was held at 5% (Holm, 1979) within each family: "
            "differences in the main measure, differences in the others where that one differed, and "
            "differences from the control."
        )
    if counts := _each(results.settings.get("n_permutations")):
        sample = " of the first sample" * any(n > 1 for n in _each(results.settings.get("repeats")))
        subject = f"Within each {results.observations[0]}, capacity" if results.observations else "Capacity"
        yield (
            f"{subject} was tested, one-sidedly, against {_span(counts)} permutations of the "
            f"labels{sample}, with p-values adjusted by the largest standardised value over all layers "
            "and times."
        )
