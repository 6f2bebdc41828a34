"""Hugging Face encoders of the wav2vec2, HuBERT, WavLM and Whisper families."""

import math
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from manicap.errors import InputError, needs_extra
from manicap.networks.contract import SpeechNetwork, seeded
from manicap.speech.audio import SAMPLE_RATE
from manicap.speech.frontends.waveforms import as_waveforms

with needs_extra("speech"):
    import transformers

    from manicap.capture import hub

_FAMILIES = {
    "wav2vec2": "Wav2Vec2Model",
    "hubert": "HubertModel",
    "wavlm": "WavLMModel",
    "whisper": "WhisperModel",
}
_MOST_WEIGHTS = 10**10  # XLS-R has up to 2e9


class PretrainedEncoder(SpeechNetwork):
    """An encoder whose hidden states are the layers layer_00 (the transformer's input), layer_01, and so on.

    Those layers are taps, which each state passes through as soon as it is computed. So they have one shape,
    (clips, frames, features), in every family, and a forward pass can stop at the last one that is wanted.
    """

    def __init__(self, model: Any, extractor: Any, blocks: nn.ModuleList, last: nn.Module) -> None:
        super().__init__()
        self.model, self.extractor = model, extractor
        self._names = [f"layer_{index:02}" for index in range(len(blocks) + 1)]
        self._n_frames: int | None = None
        for name in self._names:
            self.add_module(name, nn.Identity())
        blocks[0].register_forward_pre_hook(partial(self._tap_input, self._names[0]))
        for name, module in zip(self._names[1:], [*blocks[:-1], last], strict=True):
            module.register_forward_hook(partial(self._tap_output, name))
        self.eval()

    @property
    def time_axes(self) -> dict[str, int | None]:
        return dict.fromkeys(self._names, 1)

    def untrained(self, *, rng: int | np.random.Generator = 0) -> SpeechNetwork:
        seed = int(np.random.default_rng(rng).integers(2**63))
        return _wrap(hub.untrained(self.model, seed), self.extractor)

    def extra_repr(self) -> str:
        return self.extractor.to_json_string()

    def _tap_input(self, name: str, module: nn.Module, inputs: tuple[Any, ...]) -> None:
        self._tap_output(name, module, (), inputs)

    def _tap_output(self, name: str, module: nn.Module, inputs: tuple[Any, ...], output: Any) -> None:
        state = output[0] if isinstance(output, tuple) else output
        self.get_submodule(name)(state[:, : self._n_frames])


class WaveformEncoder(PretrainedEncoder):
    """wav2vec2, HuBERT and WavLM: unpadded convolutions over the waveform, then a transformer."""

    def __init__(self, model: Any, extractor: Any) -> None:
        super().__init__(model, extractor, model.encoder.layers, model.encoder.layers[-1])

    def forward(self, waveforms: torch.Tensor) -> torch.Tensor:
        waveforms = as_waveforms(waveforms)
        if self.extractor.do_normalize:
            variance, mean = torch.var_mean(waveforms, dim=1, keepdim=True, correction=0)
            waveforms = (waveforms - mean) / torch.sqrt(variance + 1e-7)
        return self.model(waveforms).last_hidden_state

    def frame_times(self, layer: str, n_samples: int) -> np.ndarray:
        width, hop = 1, 1
        for kernel, stride in zip(self.model.config.conv_kernel, self.model.config.conv_stride, strict=True):
            width, hop = width + (kernel - 1) * hop, hop * stride
        return (np.arange(0, n_samples - width + 1, hop) + width / 2) * 1000 / SAMPLE_RATE


class WhisperEncoder(PretrainedEncoder):
    """Whisper always hears 30 s, since a shorter input changes its features. The padding is cropped off."""

    def __init__(self, model: Any, extractor: Any) -> None:
        # Its last hidden state is taken after the final normalisation.
        super().__init__(model, extractor, model.layers, model.layer_norm)

    def forward(self, waveforms: torch.Tensor) -> torch.Tensor:
        waveforms = as_waveforms(waveforms)
        self._n_frames = len(self.frame_times("", waveforms.shape[1]))
        mel = self.extractor(list(waveforms.cpu().numpy()), sampling_rate=SAMPLE_RATE, return_tensors="pt")
        return self.model(mel.input_features.to(waveforms.device)).last_hidden_state[:, : self._n_frames]

    def frame_times(self, layer: str, n_samples: int) -> np.ndarray:
        if n_samples > self.extractor.n_samples:
            raise InputError(
                f"This Whisper model hears at most {self.extractor.chunk_length} s, but the clips have "
                f"{n_samples / SAMPLE_RATE:g} s. Choose a shorter window."
            )
        hop = self.extractor.hop_length * self.model.conv2.stride[0]
        return np.arange(math.ceil(n_samples / hop)) * hop * 1000 / SAMPLE_RATE


def load_pretrained(name_or_folder: str) -> SpeechNetwork:
    """The encoder of a model on the Hugging Face Hub, or in a folder written by `save_pretrained`."""
    if Path(name_or_folder).is_dir() and not Path(name_or_folder, "config.json").is_file():
        raise InputError(
            f"{name_or_folder} holds neither the checkpoints of manicap train nor a Hugging Face config.json."
        )
    settings = hub.read_config(name_or_folder)
    if (family := str(settings.get("model_type"))) not in _FAMILIES:
        raise InputError(
            f"{name_or_folder} is a model of type {family!r}, but the types that can be measured by name "
            f"are {', '.join(_FAMILIES)}. For any other PyTorch model, use manicap.extract."
        )
    architecture = getattr(transformers, _FAMILIES[family])
    # Weights that a file lacks are drawn at random, which must not disturb the caller's generator.
    with hub.loading(name_or_folder), seeded(0):
        _check_size(architecture, settings)
        model, loading = architecture.from_pretrained(
            name_or_folder, dtype=torch.float32, output_loading_info=True, ignore_mismatched_sizes=True
        )
        extractor = _load_extractor(name_or_folder, model.config)
    if misfits := sorted(key for key, *_ in loading["mismatched_keys"]):
        raise InputError(
            f"{len(misfits)} weights of {name_or_folder}, such as {misfits[0]}, have another shape than its "
            "config.json says. The two files come from different models."
        )
    # masked_spec_embed serves only in training.
    missing = sorted(
        key for key in loading["missing_keys"] if not key.startswith(("masked_spec", "decoder."))
    )
    if missing:
        raise InputError(
            f"The files of {name_or_folder} lack {len(missing)} encoder weights, such as {missing[0]}, "
            "which would be left random. Save the whole model with save_pretrained."
        )
    if extractor.sampling_rate != SAMPLE_RATE:
        raise InputError(
            f"{name_or_folder} listens at {extractor.sampling_rate} Hz, but only 16 kHz is supported."
        )
    return _wrap(model.encoder if family == "whisper" else model, extractor)


def _wrap(model: Any, extractor: Any) -> SpeechNetwork:
    return (WhisperEncoder if model.config.model_type == "whisper" else WaveformEncoder)(model, extractor)


def _check_size(architecture: Any, settings: dict[str, Any]) -> None:
    """Count the weights that config.json claims, without allocating them."""
    # The masking vector would be allocated even on the meta device.
    config = architecture.config_class.from_dict(settings | {"mask_time_prob": 0.0, "mask_feature_prob": 0.0})
    if config.num_hidden_layers < 1:
        raise ValueError("its config.json gives it no layers.")
    with torch.device("meta"):
        n_weights = architecture(config).num_parameters()
    if n_weights > _MOST_WEIGHTS:
        raise ValueError(
            f"its config.json claims {n_weights:,} weights, over the limit of {_MOST_WEIGHTS:,}."
        )


def _load_extractor(name_or_folder: str, config: Any) -> Any:
    whisper = config.model_type == "whisper"
    kind = transformers.WhisperFeatureExtractor if whisper else transformers.Wav2Vec2FeatureExtractor
    folder = Path(name_or_folder)
    if not folder.is_dir() or any(folder.glob("*processor_config.json")):
        return kind.from_pretrained(name_or_folder)
    if whisper:
        return kind(feature_size=config.num_mel_bins, chunk_length=config.max_source_positions // 50)
    raise OSError(
        "it has no preprocessor_config.json, which says whether clips are normalised. "
        "Save the model's feature extractor into the folder too."
    )
