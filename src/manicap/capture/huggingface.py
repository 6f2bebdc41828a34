"""What a Hugging Face model states about itself, so that it need not be guessed.

Nothing here imports transformers: any other model simply states nothing.
"""

import copy
import inspect
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import torch
from torch import Tensor, nn

from manicap.capture.hooks import ITS_INPUT, module_path, watching
from manicap.capture.layers import named_modules


def config_of(model: nn.Module) -> Any:
    """The configuration of a Hugging Face model, or None for any other model."""
    return model.config if hasattr(model, "base_model_prefix") and hasattr(model, "config") else None


def pad_token(model: nn.Module) -> int | None:
    """The token that only ever pads. There is none if it also starts or ends a text, as in GPT-2."""
    pad = getattr(config_of(model), "pad_token_id", None)
    return None if pad in _tokens(model, "bos_token_id", "eos_token_id") else pad


def filler_tokens(model: nn.Module) -> set[int]:
    """The tokens with which people pad this model's inputs."""
    embeddings = (module.padding_idx for module in model.modules() if isinstance(module, nn.Embedding))
    return {0, *_tokens(model, "pad_token_id", "eos_token_id"), *(i for i in embeddings if i is not None)}


def _tokens(model: nn.Module, *settings: str) -> list[int]:
    values = [getattr(config_of(model), setting, None) for setting in settings]
    return [token for v in values if v is not None for token in (v if isinstance(v, list) else [v])]


def is_encoder_decoder(model: nn.Module) -> bool:
    return bool(getattr(config_of(model), "is_encoder_decoder", False))


def has_fixed_window(model: nn.Module) -> bool:
    """Whisper always hears 30 seconds, so its inputs must keep their padding."""
    return getattr(config_of(model), "model_type", None) == "whisper"


def input_time_axes(model: nn.Module, argument: object, shape: torch.Size) -> tuple[int, ...] | None:
    """The time axes of a batch that goes in as this argument, if its name says."""
    if config_of(model) is None:
        return None
    if argument == "input_features" and has_fixed_window(model):
        return (2,)
    return {("pixel_values", 4): (2, 3), ("inputs_embeds", 3): (1,)}.get((str(argument), len(shape)))


def layer_time_axes(
    model: nn.Module, module: nn.Module, shape: torch.Size, *, is_hidden_state: bool
) -> tuple[int, ...] | None:
    """The time axes of a batch-first output, if the library's conventions and the configuration say."""
    if (config := config_of(model)) is None:
        return None
    if len(shape) == 3:
        convolves = any(isinstance(inner, nn.Conv1d) for inner in module.modules())
        features_last = shape[2] == getattr(config, "hidden_size", None) and not convolves
        return (1,) if is_hidden_state or features_last else None
    channels = [getattr(config, "embedding_size", None), *(getattr(config, "hidden_sizes", None) or ())]
    channels_first = len(shape) == 4 and shape[1] in channels and shape[3] not in channels
    return (2, 3) if channels_first else None


def hidden_state_layers(
    model: nn.Module, forward: Callable[..., Any], call: Callable[[Callable[..., Any]], Any]
) -> list[str]:
    """The layers that give the model's `hidden_states`, or none if it does not tell them all.

    `call(function)` calls a function as `forward` would be called on one batch.
    """
    if config_of(model) is None or not (isinstance(forward, nn.Module) or inspect.ismethod(forward)):
        return []
    # Asking for hidden states leaves hooks behind that cannot be pickled, so a twin that shares the weights
    # is asked instead.
    shared = {id(tensor): tensor for tensor in (*model.parameters(), *model.buffers())}
    seen: dict[tuple, list[str]] = {}
    try:
        twin, twin_forward = copy.deepcopy((model, forward), shared)
        modules = {name: m for name, m in named_modules(twin).items() if not isinstance(m, nn.Dropout)}
        watched = modules | {name + ITS_INPUT: module for name, module in modules.items()}
        with watching(watched, lambda name, tensor: seen.setdefault(_fingerprint(tensor), []).append(name)):
            output = call(lambda *given, **named: twin_forward(*given, **named, output_hidden_states=True))
        sources = [seen[_fingerprint(state)] for state in _hidden_states(output)]
    except Exception:  # the usual blocks serve instead, and a trial batch reports any fault of the inputs
        return []
    makers = [next((name for name in names if ITS_INPUT not in name), names[0]) for names in sources]
    return [_outermost(maker, names, makers) for maker, names in zip(makers, sources, strict=True)]


def _outermost(maker: str, same: list[str], makers: list[str]) -> str:
    """Of the layers that give the `same` state, the largest around its `maker` that holds no other state.

    A numbered block is preferred, so that the only block of a stack is named as one of several would be.
    """

    def held(layer: str) -> list[str]:
        return [other for other in makers if module_path(other).startswith(f"{layer}.")]

    around = [*(layer for layer in reversed(same) if held(layer) == [maker]), maker]
    return next((layer for layer in around if layer.rpartition(".")[2].isdigit()), around[0])


def _hidden_states(output: Any) -> Iterator[Tensor]:
    for name, part in output.items() if isinstance(output, Mapping) else ():
        if name in ("hidden_states", "encoder_hidden_states", "decoder_hidden_states"):
            yield from part
        else:
            yield from _hidden_states(part)


def _fingerprint(tensor: Tensor) -> tuple:
    """Enough to know a tensor again, without keeping a copy of every module's output.

    A sum of bits is exact in any order, so a time-first module still matches its batch-first state.
    """
    return tensor.numel(), tensor.shape[-1], tensor.float().view(torch.int32).sum().item()
