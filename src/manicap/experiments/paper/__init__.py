"""The experiments of the paper's supplement, one a file. Each has a `run(labs)` that gives an `Outcome`."""
