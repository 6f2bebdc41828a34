"""The experiments of the paper's supplement, one a file. Each has a `run(lab)` that gives an `Outcome`."""
