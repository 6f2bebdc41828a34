"""Time default studies, empirical capacity and the centre search beside another checkout of manicap.

python benchmarks/against_release.py CHECKOUT [--quick] [--jobs ...]

Each side runs warm, in a process of its own. With several seeds, the spread of the capacities shows whether
the two are equally precise.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

#: The function, its input, and the number of seeds. The full size of each is the one in docs/performance.md.
JOBS = {
    "study-words": ("analyze", "words", 3),
    "study-2x30x100": ("analyze", "2x30x100", 3),
    "study-10x10x100": ("analyze", "10x10x100", 3),
    "study-20x10x200": ("analyze", "20x10x200", 3),
    "empirical": ("empirical_capacity", "words/layer_04", 20),
    "empirical-large": ("empirical_capacity", "100x50x5000", 1),
    "centres": ("meanfield", "1000x3x2048", 1),
}
FEW_TRIALS = 8


def study(shape):
    """The four layers of words.npz, or a sweep of 40 small cells."""
    import measures
    from exact_capacity import clusters

    import manicap as mc

    if shape == "words":
        return {n: mc.Manifolds(*measures.load(f"words/layer_{n}")) for n in ("00", "04", "07", "12")}
    return {seed: clusters(*map(int, shape.split("x")), seed=seed) for seed in range(40)}


def run(job, quick, n_jobs, is_other):
    import breadth
    import measures

    import manicap as mc

    name, shape, n_seeds = JOBS[job]
    function = getattr(mc, name)
    function(mc.synthetic.gaussian(160, 2, 200), **({"center_rank": 1} if job == "centres" else {}))
    if name == "analyze":
        data = study(shape)
    else:
        data = breadth.load(shape) if job == "centres" else mc.Manifolds(*measures.load(shape))

    def timed(**options):
        start = np.array([time.perf_counter(), time.process_time()])
        found = function(data, device="cpu", n_jobs=n_jobs, **options)
        seconds = [time.perf_counter(), time.process_time()] - start
        return np.append(seconds, found.to_pandas().capacity[0] if name == "analyze" else found.capacity)

    if job == "empirical-large" and is_other:  # all 101 trials would take a quarter of an hour
        few, more = timed(n_dichotomies=2), timed(n_dichotomies=FEW_TRIALS)
        return [[*(few + (more - few) * 99 / (FEW_TRIALS - 2))[:2], more[2]]]
    return [timed(rng=seed).tolist() for seed in range(min(n_seeds, 2) if quick else n_seeds)]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=list(JOBS))
    parser.add_argument("--quick", action="store_true", help="two seeds at most")
    parser.add_argument("--n-jobs", type=int)
    parser.add_argument("--side", choices=["other", "this"], help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.side:
        print(json.dumps(run(options.jobs[0], options.quick, options.n_jobs, options.side == "other")))
        return
    print("| Job | Checkout | Time | CPU time | Capacity | Its spread over seeds |\n" + "|---" * 6 + "|")
    for job in options.jobs:
        for side, root in {"other": options.checkout, "this": Path(__file__).parents[1]}.items():
            command = [sys.executable, *sys.argv, "--jobs", job, "--side", side]
            printed = subprocess.check_output(command, env=os.environ | {"PYTHONPATH": str(root / "src")})
            wall, cpu, values = np.transpose(json.loads(printed))
            spread = f"{values.std(ddof=1):.2g}" if len(values) > 1 else ""
            times = f"{np.median(wall):.3g} s | {np.median(cpu):.3g} s"
            print(f"| {job} | {side} | {times} | {values.mean():.4f} | {spread} |", flush=True)


if __name__ == "__main__":
    main()
