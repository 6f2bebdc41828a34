"""One measure a file, each with its result class."""
