"""Every network that manicap trains, by name."""

from typing import Any

from torch import nn

from manicap.networks.cnn import CNN
from manicap.networks.deepspeech2 import DeepSpeech2
from manicap.networks.lecture.attention import AttentionDecoder
from manicap.networks.lecture.cnn_embedding import CNNEmbedding
from manicap.networks.lecture.encoder_decoder import EncoderDecoder
from manicap.networks.lecture.memory_network import MemoryNetwork
from manicap.networks.lecture.mlp import MLP
from manicap.networks.lecture.rnn_embedding import RNNEmbedding
from manicap.networks.lecture.rnn_lm import RNNLanguageModel
from manicap.networks.lecture.transformer import Transformer

#: Each takes `rng`, and has a `config` of the other arguments that build it.
NETWORKS: dict[str, Any] = {
    "cnn": CNN,
    "deepspeech2": DeepSpeech2,
    "mlp": MLP,
    "rnn-embedding": RNNEmbedding,
    "cnn-embedding": CNNEmbedding,
    "memory-network": MemoryNetwork,
    "rnn-lm": RNNLanguageModel,
    "encoder-decoder": EncoderDecoder,
    "attention": AttentionDecoder,
    "transformer": Transformer,
}


def name_of(network: nn.Module) -> str:
    return next(name for name, kind in NETWORKS.items() if type(network) is kind)
