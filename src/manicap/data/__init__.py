"""Labelled points, their inner products, and the files that hold them."""
