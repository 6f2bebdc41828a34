"""The `device` option: where the arithmetic runs."""

import re
import shutil
from importlib import import_module
from importlib.util import find_spec
from typing import Any, NamedTuple

from manicap.errors import InputError, needs_extra
from manicap.parallel import thread_count
from manicap.tensors import Array, Device, on_host

TORCH_ON_CPU = "torch-cpu"  # the GPU's code without a GPU, for tests
_START_UP = 4.0  # seconds to import torch and wake a card
WORKSPACE = 2**31  # bytes for the blocks under way


class Size(NamedTuple):
    n_manifolds: int
    n_points: int
    width: int


class Cost(NamedTuple):
    """Of one cell: the time that it takes one core, and the memory that it takes on a card."""

    core_seconds: float
    card_bytes: float


def check_device(device: Any) -> str:
    """The option as "auto", "cpu" or "cuda:N". It may also be given as a torch.device."""
    name = str(device).strip().lower()
    if name in ("auto", "cpu", TORCH_ON_CPU):
        return name
    if not (match := re.fullmatch(r"cuda(?::(\d+))?", name)):
        why = " Apple's GPUs lack double precision." if name.startswith("mps") else ""
        raise InputError(f"The device is {device!r}. It must be auto, cpu, cuda or one such as cuda:1.{why}")
    with needs_extra("torch"):
        import torch
    if (count := torch.cuda.device_count()) <= int(match[1] or 0):
        found = f"finds {count or 'no'} GPU{'s' * (count > 1)}" if torch.version.cuda else "is a CPU build"
        raise InputError(f"The device is {name!r}, but torch {torch.__version__} {found}. Use auto or cpu.")
    return f"cuda:{match[1] or torch.cuda.current_device()}"


def named_device(device: Any) -> Device:
    """The device of an option that is not "auto"."""
    name = check_device(device)
    return name if name == "cpu" else import_module("torch").device(name.removeprefix("torch-"))


def choose_device(device: Any, points: Array | None, cost: Cost, n_cells: int = 1) -> Device:
    """Where to measure `n_cells` cells like `points`, each at that `cost`.

    "auto" leaves points on their card, and moves others only if that repays starting one. It does not ask
    whether a card is already awake, so that one call always takes one route.
    """
    if check_device(device) != "auto":
        return named_device(device)
    seconds = n_cells * cost.core_seconds / min(thread_count(None), 4 * n_cells)
    if points is not None and not on_host(points):
        card = points.device
    elif seconds > _START_UP and may_have_gpu() and import_module("torch").cuda.is_available():
        card = named_device("cuda")
    else:
        return "cpu"
    return card if cost.card_bytes + WORKSPACE <= free_bytes(card) else "cpu"


def free_bytes(device: Device) -> int:
    """The memory that a card has left for this process."""
    import torch

    if device.type != "cuda":
        return 2**32
    cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    return torch.cuda.mem_get_info(device)[0] + cached


def may_have_gpu() -> bool:
    """Looking for the driver first spares other machines the import of torch."""
    return bool(shutil.which("nvidia-smi") and find_spec("torch"))
