"""The paper's and the lecture's networks, pretrained encoders, and the files that hold them."""

from manicap.errors import needs_extra

with needs_extra("speech"):
    from manicap.networks.catalog import NETWORKS
    from manicap.networks.checkpoint import Checkpoint
    from manicap.networks.cnn import CNN
    from manicap.networks.contract import SpeechNetwork
    from manicap.networks.deepspeech2 import DeepSpeech2
    from manicap.networks.loading import checkpoints, load

__all__ = ["CNN", "NETWORKS", "Checkpoint", "DeepSpeech2", "SpeechNetwork", "checkpoints", "load"]
