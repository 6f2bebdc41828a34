"""Cells × measures to Results: running, resuming and saving."""
