"""Intervals, comparisons and tests: arrays in, arrays out."""
