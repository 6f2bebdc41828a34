"""The paper's networks, pretrained encoders, and the files that hold them."""

from manicap.errors import needs_extra

with needs_extra("speech"):
    from manicap.networks.contract import SpeechNetwork

__all__ = ["SpeechNetwork"]
