"""Cone projections and their kin: arrays in, arrays out."""
