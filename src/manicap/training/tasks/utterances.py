"""What the tasks on whole, transcribed utterances share."""

from typing import Any

from manicap.training.augment import Augmentation
from manicap.training.features import Features, Noise, speech_settings
from manicap.training.split import Utterances
from manicap.training.task import Task


class OnUtterances(Task):
    def __init__(
        self, network: Any, data: Utterances, augmentation: Augmentation | None, noise: Noise | None
    ) -> None:
        self.network = network
        self._features = Features(network.features, None, noise)
        self.n_examples = len(data.training)
        self.lengths = [example.utterance.duration for example in data.training]
        self.name, self.corpus = f"{data.name}-text", data.test_path
        self.training_speakers, self.held_out_speakers = data.training_speakers, data.held_out
        self.settings = speech_settings([data.training, data.test], augmentation, noise)
