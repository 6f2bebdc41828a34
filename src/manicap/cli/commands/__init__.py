"""Each file here is the subcommand of that name, and defines a function of that name."""
