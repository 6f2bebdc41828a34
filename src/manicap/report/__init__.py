"""Figures and the HTML report."""

import lazy_loader

# Lazy, so that writing a page does not import matplotlib.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
