"""Numerical problems: arrays in, arrays out.

Most arrays have a leading axis over cells, which are problems of one shape. A card takes hundreds of cells at
once. The host takes one at a time, and spreads the cells over its threads.
"""
