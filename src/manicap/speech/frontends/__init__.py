"""What the networks hear: batched PyTorch modules from 16 kHz audio to frequency × time."""

from manicap.errors import needs_extra

with needs_extra("speech"):
    from manicap.speech.frontends.cochleagram import Cochleagram, envelopes
    from manicap.speech.frontends.spectrogram import Spectrogram

__all__ = ["Cochleagram", "Spectrogram", "envelopes"]
