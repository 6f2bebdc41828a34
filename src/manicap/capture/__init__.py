"""Activations out of any PyTorch model."""

from manicap.errors import needs_extra

with needs_extra("torch"):
    import torch  # noqa: F401
