"""Models from the Hugging Face Hub, or from a folder of `save_pretrained`. None of their code is ever run."""

import copy
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import psutil
import torch
import transformers
from safetensors import SafetensorError

from manicap.capture.placement import seeded
from manicap.errors import InputError, ManicapError, check_choice

DTYPES = ("float32", "bfloat16", "float16")
_MOST_LAYERS = 256  # the largest published models have about half as many
_HUB_NAME = re.compile(r"(\w[\w.-]*/)?\w[\w.-]*")
# A configuration may name a repository of kernels, which transformers would download and run.
_REMOTE_KERNEL = re.compile(r'_implementation\w*": (\{[^}]*)?"[^"]*/')


def read_config(name: str) -> dict[str, Any]:
    """A model's config.json as plain values."""
    if Path(name).is_dir() and not Path(name, "config.json").is_file():
        raise InputError(f"{name} holds no config.json. Name a folder that save_pretrained wrote.")
    try:
        with quiet():
            settings = dict(transformers.PreTrainedConfig.get_config_dict(name)[0].items())
    except (OSError, ValueError, TypeError, AttributeError) as error:
        if Path(name).is_dir():
            raise InputError(f"The config.json in {name} is damaged. Copy it again.") from error
        if not _HUB_NAME.fullmatch(name):
            raise InputError(f"There is no file or folder {name}. Check the model's path.") from error
        raise InputError(
            f"{name} is not a folder here, and could not be downloaded from Hugging Face. Check its name, "
            "the connection, HF_HUB_OFFLINE and, for a private model, HF_TOKEN. Or give a folder that holds "
            f"a copy. ({_first_line(error)})"
        ) from error
    own_code = "auto_map" in settings and settings.get("model_type") not in transformers.CONFIG_MAPPING
    if own_code or _REMOTE_KERNEL.search(json.dumps(settings, default=str)):
        raise InputError(
            f"{name} needs code from a repository, which manicap never runs. If you trust it, load the model "
            "yourself and pass it to manicap.extract."
        )
    # This setting overrides use_safetensors, and may name a pickle.
    if ".safetensors" not in str(file := settings.get("transformers_weights") or ".safetensors"):
        raise InputError(f"{name} keeps its weights in {file}, but manicap reads only safetensors files.")
    for setting, depth in settings.items():
        if re.search(r"_layers?$", setting) and isinstance(depth, int) and depth > _MOST_LAYERS:
            raise InputError(f"The config.json of {name} claims {depth:,} layers, over {_MOST_LAYERS}.")
    return settings


def load_config(name: str) -> Any:
    read_config(name)
    with loading(name):
        return transformers.AutoConfig.from_pretrained(name, trust_remote_code=False)


def load_model(name: str, config: Any, dtype: str) -> Any:
    """The model without its head. Every weight comes from a safetensors file."""
    precision = getattr(torch, check_choice("dtype", dtype, DTYPES))
    # Weights that a file lacks are drawn at random, which must not disturb the caller's generator.
    with loading(name), seeded(0):
        if type(config) in transformers.MODEL_MAPPING:
            architecture = transformers.AutoModel
            _check_size(name, config, precision)
        else:  # such as an encoder and a decoder of two kinds
            architecture = getattr(transformers, config.architectures[0])
        model, found = architecture.from_pretrained(
            name,
            config=config,
            dtype=precision,
            use_safetensors=True,
            trust_remote_code=False,
            output_loading_info=True,
            ignore_mismatched_sizes=True,
        )
    if misfits := sorted(key for key, *_ in found["mismatched_keys"]):
        raise InputError(
            f"{len(misfits)} weights of {name}, such as {misfits[0]}, have another shape than its "
            "config.json says. The two files come from different models."
        )
    # A model that was saved with a head has no pooler, which comes after every hidden state.
    if any(key.startswith("pooler.") for key in found["missing_keys"]):
        model.pooler = None
    if missing := sorted(key for key in found["missing_keys"] if not key.startswith("pooler.")):
        raise InputError(
            f"The files of {name} lack {len(missing)} weights, such as {missing[0]}, which would be left "
            "random. Save the whole model with save_pretrained."
        )
    return model


def untrained(model: Any, seed: int) -> Any:
    """The same architecture with the random weights from which its training would start."""
    with seeded(seed), quiet():
        return type(model)(copy.deepcopy(model.config)).to(model.dtype).eval()


def _check_size(name: str, config: Any, dtype: torch.dtype) -> None:
    """Count the weights that config.json claims, without allocating them."""
    with torch.device("meta"):
        empty = transformers.AutoModel.from_config(copy.deepcopy(config), trust_remote_code=False)
    needed, memory = empty.num_parameters() * dtype.itemsize, psutil.virtual_memory().total
    if needed > memory:
        raise InputError(
            f"The weights of {name} take {needed / 1e9:,.0f} GB, but this machine has {memory / 1e9:.0f} GB "
            f"of memory.{' --dtype bfloat16 halves them.' * (dtype.itemsize > 2)}"
        )


@contextmanager
def loading(name: str) -> Iterator[None]:
    """Load part of a model quietly, and turn any failure into an error that says which model and why."""
    try:
        with quiet():
            yield
    except ManicapError:
        raise
    except Exception as error:  # those of the Hub, safetensors and torch share no base class
        cause = _first_line(error)
        if isinstance(error, SafetensorError):
            cause = f"its weights are cut short or damaged. Copy or download them again. ({cause})"
        elif isinstance(error, ImportError):  # the next line has the command that installs it
            cause = " ".join(str(error).split())
        raise InputError(f"Cannot load {name}: {cause}") from error


@contextmanager
def quiet() -> Iterator[None]:
    """Hold back transformers' report on the heads that we do not load. Downloads keep their progress bars."""
    library = transformers.utils.logging
    verbosity = library.get_verbosity()
    library.set_verbosity_error()
    hook = library.set_tqdm_hook(lambda factory, args, options: factory(*args, **options | {"disable": True}))
    try:
        yield
    finally:
        library.set_verbosity(verbosity)
        library.set_tqdm_hook(hook)


def _first_line(error: Exception) -> str:
    return (str(error).strip() or type(error).__name__).splitlines()[0].rstrip(":")
