"""One corpus layout a file. Each has a `KIND`, `recognises(folder)` and `read(folder)`."""
