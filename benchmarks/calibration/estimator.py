"""Is exact capacity's estimator unbiased, and is its standard error right?

python -m benchmarks.calibration.estimator

Default runs with different seeds are pooled until they hold 10,000 draws. The truth is a closed form, or
10,000 plain draws that SciPy solves.
"""

from itertools import count

from benchmarks.calibration import DATA  # isort: skip
import numpy as np
from support.populations import KINDS, POINTS, Recorded, Simulated
from support.problems import nnls_dimension

import manicap as mc

N_DRAWS = 10_000


def cases():
    """A name, the manifolds, and their critical dimension if it is known."""
    yield "two points", mc.Manifolds(np.eye(2), [0, 1]), 1 / 2
    yield "three points", mc.Manifolds(np.eye(3), [0, 1, 2]), 1 / 2 + 1 / 3
    simulated = [
        Simulated(kind, size, 48 // size, 60, POINTS) for kind, size in zip(KINDS, (2, 4, 8, 12), strict=True)
    ]
    recorded = Recorded(DATA / "data/recordings/majaj_hong.npz", "V4", "category", 8, 7)
    for population in (*simulated, recorded):
        yield str(population), population.batch(0)[0].cached(), None


def main():
    print("| Manifolds | Runs | Bias | Spread over the standard error |\n" + "|---" * 4 + "|")
    for name, manifolds, known in cases():
        runs, seeds = [], count()
        while sum(run.n_draws for run in runs) < N_DRAWS or len(runs) < 50:
            runs.append(mc.capacity(manifolds, rng=next(seeds)))
        dimensions = np.array([run.critical_dimension for run in runs])
        truth, doubt = nnls_dimension(manifolds, N_DRAWS) if known is None else (known, 0)
        doubt = np.hypot(doubt, dimensions.std() / len(runs) ** 0.5)
        claimed = np.sqrt(np.mean([(run.standard_error / run.capacity) ** 2 for run in runs]))
        bias = f"{dimensions.mean() / truth - 1:+.2%} ± {doubt / truth:.2%}"
        ratio = f"{np.log(dimensions).std(ddof=1) / claimed:.2f}" if claimed > 1e-6 else "no noise"
        print(f"| {name} | {len(runs)} | {bias} | {ratio} |", flush=True)


if __name__ == "__main__":
    main()
