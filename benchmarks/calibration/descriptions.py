"""The intervals of the mean-field values, the participation ratios, the two accuracies and NC1.

python -m benchmarks.calibration.descriptions [meanfield probe ...] [--samples 100]

Each row sums up the populations of `intervals`, which gives them one by one.
"""

import argparse
from dataclasses import replace
from functools import partial

from benchmarks.calibration.intervals import measured, populations  # isort: skip
import numpy as np
from support.coverage import coverage
from support.populations import Recorded, Simulated

import manicap as mc
from manicap.stats.replicates import p_value

VALUES = {
    "meanfield": ["capacity", "radius", "dimension", "center_correlation"],
    "total_dimension": ["participation_ratio", "corrected_participation_ratio"],
    "few_shot": ["accuracy"],
    "probe": ["accuracy"],
    "collapse": ["nc1"],
}


def differs(first, second, attribute):
    """Whether two results differ at p < 0.05, or NaN if they have no test."""
    if not all(np.isfinite(each.interval_of(attribute)).all() for each in (first, second)):
        return np.nan
    spread = (first.replicates[attribute] - second.replicates[attribute]).spread()
    return float(p_value(np.log(getattr(first, attribute) / getattr(second, attribute)), *spread) < 0.05)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("measures", nargs="*", default=list(VALUES))
    parser.add_argument("--samples", type=int, default=100, help="a quarter as many for 50 manifolds")
    options = parser.parse_args()
    print("| Value | Covered | Lowest | False, two samples | Highest | False, shuffle | Width on real data |")
    print("|---" * 7 + "|")
    for name in options.measures:
        measure, batches, nulls = partial(getattr(mc, name), n_jobs=1), {}, []
        for population in populations():
            n_samples = options.samples // (4 if population.n_manifolds == 50 else 1)
            batches[population] = measured(measure, population, n_samples)
            if isinstance(population, Simulated):
                for seed in range(n_samples // 8):
                    sample = replace(population, strength=0).sample(seed).cached()
                    nulls.append((measure(sample, rng=seed), measure(sample.shuffled(rng=seed), rng=seed)))
        for attribute in VALUES[name]:
            found = {
                population: coverage(results, attribute)
                for population, results in batches.items()
                # An accuracy that is 1 in every sample has no spread to compare with.
                if attribute in results[0][0].replicates
                and len({getattr(result, attribute) for batch in results for result in batch}) > 1
            }
            covered, false = np.transpose([(each.covered, each.false_at_5) for each in found.values()])
            widths = [each.width for population, each in found.items() if isinstance(population, Recorded)]
            shuffle = np.nanmean([differs(*pair, attribute) for pair in nulls])
            print(
                f"| {name} {attribute} | {covered.mean():.0%} | {covered.min():.0%} | {false.mean():.1%} "
                f"| {false.max():.1%} | {shuffle:.1%} | {min(widths):.1f} to {max(widths):.1f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
