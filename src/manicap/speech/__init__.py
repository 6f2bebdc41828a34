"""Speech corpora, the clips that make manifolds of them, and the networks' front ends."""

import lazy_loader

from manicap.errors import needs_extra

with needs_extra("speech"):
    import soundfile  # noqa: F401
    import soxr  # noqa: F401

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
