"""Whole studies against independent samples: intervals with repeats, claims, power and permutation tests.

python -m benchmarks.calibration.studies [CHECK ...] [--studies 200]
"""

import argparse
from dataclasses import replace
from itertools import cycle, islice

from benchmarks.calibration.intervals import MAJAJ, WORDS  # isort: skip
import numpy as np
from scipy import stats
from support.populations import BOTH, KINDS, POINTS, Recorded, Simulated

import manicap as mc

ONE = {"measures": "capacity", "control": False}


def simulated():
    """Every kind of population, in shapes from 2 × 50 to 50 × 8, with and without groups and repeats."""
    designs = [
        ((2, 50, 100), None, {}),
        ((8, 10, 100), None, {}),
        ((5, 16, 120), "crossed", {}),
        ((5, 16, 120), "nested", {}),
        ((12, 20, 100), None, {"n_manifolds": 6, "n_points": 10, "repeats": 4}),
        ((6, 10, 160), None, {"n_features": 80, "repeats": 3}),
        ((5, 24, 100), "crossed", {"n_points": 12, "repeats": 3}),
        ((50, 8, 300), None, {}),
    ]
    for row, (shape, groups, options) in enumerate(designs):
        for column, kind in enumerate(KINDS):
            yield Simulated(kind, *shape, sampled=(POINTS, BOTH)[(row + column) % 2], groups=groups), options


def recorded():
    yield Recorded(MAJAJ, "IT", "category", 2, 30), {}
    yield Recorded(MAJAJ, "IT", "object", 8, 10, 56), {}
    yield Recorded(MAJAJ, "IT", "object", 24, 16), {"n_manifolds": 8, "n_points": 8, "repeats": 6}
    yield Recorded(MAJAJ, "IT", "category", 4, 40, 84), {"n_points": 16, "repeats": 4}
    yield Recorded(WORDS, "layer_07", "labels", 10, 10), {}
    yield Recorded(WORDS, "layer_07", "labels", 30, 10), {"n_manifolds": 10, "repeats": 4}


def described(options):
    return ", ".join(f"{name}={value}" for name, value in options.items()) or "none"


def intervals(options):
    """The truth is the mean over independent samples. For real data, only the parts of one batch are."""
    print(
        "\n| Population | Options | Studies | Covered | Width, over the width needed |\n|---|---|---|---|---|"
    )
    for population, sampling in [*simulated(), *recorded()]:
        if not sampling:
            continue  # intervals.py has these
        rows, spreads, index = [], [], 0
        while len(rows) < options.studies // 2:
            batch = [
                mc.analyze(sample, **ONE, **sampling, rng=len(rows) + place).to_pandas().iloc[0]
                for place, sample in enumerate(population.batch(index))
            ]
            found = np.log([[row.capacity, row.capacity_low, row.capacity_high] for row in batch])
            rows, index = [*rows, *found], index + 1
            spreads.append(np.nanvar(found[:, 0], ddof=1))
        value, low, high = np.transpose(rows)
        needed = np.sqrt(np.nanmean(spreads))
        # Batches of real data overlap, so their scatter is scaled up to that of independent parts.
        errors = (value - np.nanmean(value)) * needed / np.nanstd(value, ddof=1)
        covered, width = (
            np.mean(np.abs(errors) <= (high - low) / 2),
            np.nanmean(high - low) / (2 * 1.96 * needed),
        )
        print(
            f"| {population} | {described(sampling)} | {len(rows)} | {covered:.0%} | {width:.2f} |",
            flush=True,
        )


def false_claims(options):
    """Studies of 2 to 12 cells from one population, with the default measures. Some share their points."""
    generator, found = np.random.default_rng(0), []
    by_value = dict.fromkeys(["pair_capacity", "pair_radius", "pair_dimension"], 0)
    designs = [(p, o) for p, o in [*simulated(), *recorded()] if p.n_manifolds < 50 or p.kind == "gaussian"]
    for index, (population, sampling) in enumerate(islice(cycle(designs), options.studies)):
        n_cells = int(generator.integers(2, 13))
        samples = population.batch(index, n_cells)
        if isinstance(population, Simulated) and population.sampled == BOTH and index // len(designs) % 2:
            samples = [replace(population, layer=layer).sample(index) for layer in range(n_cells)]
            # Layers on the same stimuli differ by their neurons alone, which is the sampling of features.
        results = mc.analyze(dict(enumerate(samples)), **sampling, control=False, rng=index)
        found.append((len(samples), len(results.differences()) > 0, isinstance(population, Recorded)))
        for value in by_value:
            by_value[value] += len(results.differences(value=value)) > 0
    sizes, claimed, real = np.transpose(found)
    print(
        f"\n{claimed.sum()} of {len(found)} studies without a difference, of {sizes.min()} to "
        f"{sizes.max()} cells, have a claim: {claimed.mean():.1%}. "
        f"Of the {real.sum()} on real data, {claimed[real == 1].sum()} do."
    )
    print("Led by another value:", ", ".join(f"{count} for {value}" for value, count in by_value.items()))


def false_structure(options):
    """Studies of meaningless labels in which some cell is said to stand above its control."""
    designs = [(replace(p, strength=0), o) for p, o in simulated() if p.n_manifolds < 50]
    claimed = [
        mc.analyze(dict(enumerate(population.batch(index, 2))), **sampling, measures="capacity", rng=index)
        .above_control()
        .above.any()
        for index, (population, sampling) in enumerate(islice(cycle(designs), options.studies))
    ]
    print(f"\n{sum(claimed)} of {len(claimed)} studies of meaningless labels put a cell above its control.")


def power(options):
    """The second population's strength is set so that the ratio is about four standard deviations from 1."""
    print("\n| Population | Difference, in s.d. | Found | A half of it, unpaired | and on the same points |")
    print("|---|---|---|---|---|")
    n_studies = options.studies // 4
    for kind, shape, sampled in zip(
        KINDS, [(8, 10, 100), (2, 30, 100), (5, 16, 120), (8, 10, 100)], cycle([POINTS, BOTH])
    ):
        first = Simulated(kind, *shape, sampled=sampled)

        def logarithms(population, start, count):
            return np.log([mc.capacity(population.sample(start + i), rng=i).capacity for i in range(count)])

        def studies(second, shift, first=first):
            pairs = ({"a": first.sample(i), "b": second.sample(i + shift)} for i in range(n_studies))
            results = [mc.analyze(pair, **ONE, rng=i) for i, pair in enumerate(pairs)]
            ratios = np.log([each.compare("layer", "a", "b").ratio[0] for each in results])
            return ratios.mean() / ratios.std(ddof=1), np.mean([len(each.differences()) for each in results])

        base, step = logarithms(first, 5000, 80), 0.25 * first.strength
        for _ in range(3):  # on samples that the studies do not use
            other = logarithms(replace(first, strength=first.strength + step), 6000, 80)
            step *= 4 * np.hypot(base.std(), other.std()) / (other.mean() - base.mean())
        far, near = (replace(first, strength=first.strength + share * step) for share in (1, 0.5))
        (size, found), (_, unpaired), (_, paired) = studies(far, 1000), studies(near, 1000), studies(near, 0)
        print(f"| {first} | {size:.1f} | {found:.0%} | {unpaired:.0%} | {paired:.0%} |", flush=True)


def permutations(options):
    designs = [(replace(p, strength=0), o) for p, o in simulated() if p.n_manifolds < 50]
    p = np.array(
        [
            mc.analyze(population.sample(i), **ONE, **sampling, n_permutations=39, rng=i).to_pandas().p[0]
            for i, (population, sampling) in enumerate(islice(cycle(designs), options.studies))
        ]
    )
    counts = np.bincount((p * 10 - 1e-9).astype(int), minlength=10)
    print(
        f"\nPermutation p-values of {len(p)} meaningless labellings, by tenths: {counts.tolist()} "
        f"(uniform, by χ², with p = {stats.chisquare(counts).pvalue:.2f}); "
        f"{np.mean(p <= 0.05):.1%} are at most 0.05."
    )


def main():
    checks = {
        check.__name__: check for check in (intervals, false_claims, false_structure, power, permutations)
    }
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument(
        "checks", nargs="*", metavar="CHECK", help=f"any of {', '.join(checks)}; by default all"
    )
    parser.add_argument("--studies", type=int, default=200)
    options = parser.parse_args()
    for name in options.checks or checks:
        checks[name](options)


if __name__ == "__main__":
    main()
