"""The coverage and the width of any measure's 95% intervals, against independent samples.

python -m benchmarks.calibration.intervals capacity
python -m benchmarks.calibration.intervals geometry radius dimension --only poisson --samples 60
"""

import argparse
from itertools import count

from benchmarks.calibration import DATA  # isort: skip
from support.coverage import coverage
from support.populations import BOTH, KINDS, POINTS, Recorded, Simulated

import manicap as mc

SHAPES = [(2, 30, 100), (8, 10, 100), (4, 50, 200), (50, 8, 400)]
MAJAJ, WORDS = DATA / "data/recordings/majaj_hong.npz", DATA / "reference/words.npz"


def populations():
    """Every kind at every shape, with the sources of noise and the groups taken in turn; then real data."""
    for row, kind in enumerate(KINDS):
        for column, shape in enumerate(SHAPES):
            yield Simulated(kind, *shape, sampled=(POINTS, BOTH)[(row + column) % 2])
        for column, groups in enumerate(["crossed", "nested"]):
            yield Simulated(kind, 5, 16, 120, sampled=(BOTH, POINTS)[(row + column) % 2], groups=groups)
    yield Recorded(MAJAJ, "IT", "category", 2, 50)
    yield Recorded(MAJAJ, "IT", "object", 16, 10)
    yield Recorded(MAJAJ, "IT", "object", 8, 10, 84)
    yield Recorded(MAJAJ, "V4", "category", 4, 10, 44)
    yield Recorded(WORDS, "layer_07", "labels", 10, 10)
    yield Recorded(WORDS, "layer_00", "labels", 50, 8)


def measured(measure, population, n_samples, *, shuffled=False):
    """Batches of results. Each sample has its own seed, since the intervals cover the random draws too."""
    batches, seeds = [], count()
    while sum(map(len, batches)) < n_samples:
        samples = population.batch(len(batches))
        samples = [sample.shuffled(rng=next(seeds)) for sample in samples] if shuffled else samples
        batches.append([measure(sample, rng=next(seeds)) for sample in samples])
    return batches


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("measure", help="a function of manicap, such as capacity")
    parser.add_argument("attributes", nargs="*", help="of its result; by default the measure's name")
    parser.add_argument("--samples", type=int, default=200, help="for each population")
    parser.add_argument("--only", default="", help="keep the populations whose name holds this text")
    parser.add_argument("--shuffled", action="store_true", help="measure the shuffled control instead")
    options = parser.parse_args()
    print("| Population | Value | Samples | True s.d. | Covered | Width | p < 0.05 | p < 0.001 | Power |")
    print("|---" * 9 + "|")
    for population in populations():
        if options.only in str(population):
            measure = getattr(mc, options.measure)
            batches = measured(measure, population, options.samples, shuffled=options.shuffled)
            for attribute in options.attributes or [options.measure]:
                found = coverage(batches, attribute)
                print(
                    f"| {population} | {attribute} | {found.n_samples} | {found.deviation:.1%} "
                    f"| {found.covered:.0%} | {found.width:.2f} | {found.false_at_5:.1%} "
                    f"| {found.false_at_01:.2%} | {found.power:.0%} |",
                    flush=True,
                )


if __name__ == "__main__":
    main()
