"""When, after a stimulus, do recorded neurons tell the stimuli apart? No model and no torch are needed.

    python examples/spike_counts.py [--out results/spike_counts]

The counts are simulated. Put your own in their place: (trials, neurons) for each time window.
"""

import argparse

import numpy as np

import manicap as mc


def simulate(n_stimuli, n_trials, n_neurons):
    """Poisson counts whose tuning to the stimulus sets in and then fades, under a shared gain."""
    rng = np.random.default_rng(0)
    stimuli = np.repeat(np.arange(n_stimuli), n_trials)
    tuning = rng.standard_normal((n_stimuli, n_neurons))
    gain = rng.gamma(25, 1 / 25, (len(stimuli), 1))
    strengths = {"before": 0.0, "0-100 ms": 0.2, "100-200 ms": 0.6, "200-300 ms": 0.3}
    rates = {window: 4 * gain * np.exp(strength * tuning[stimuli]) for window, strength in strengths.items()}
    return {window: rng.poisson(rate) for window, rate in rates.items()}, stimuli


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--stimuli", type=int, default=20)
    parser.add_argument("--trials", type=int, default=15, help="of each stimulus")
    parser.add_argument("--neurons", type=int, default=400)
    parser.add_argument("--out", default="results/spike_counts")
    options = parser.parse_args(arguments)
    counts, stimuli = simulate(options.stimuli, options.trials, options.neurons)

    windows = {window: mc.Manifolds(trials, stimuli) for window, trials in counts.items()}
    # The square root evens out the variance of Poisson counts, so that fast neurons do not dominate.
    results = mc.analyze(windows, normalize="sqrt", out=options.out)

    print(results)
    return results


if __name__ == "__main__":
    main()
