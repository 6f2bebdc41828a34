"""A network on a corpus, and the paper's experiments."""

import lazy_loader

from manicap.errors import needs_extra

with needs_extra("speech"):
    import soundfile  # noqa: F401
    import torch  # noqa: F401

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
