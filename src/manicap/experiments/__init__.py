"""A model on a dataset of speech, text or images; tracking a training run; and the paper's experiments."""

import lazy_loader

from manicap.errors import needs_extra

with needs_extra("torch"):
    import torch  # noqa: F401

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
