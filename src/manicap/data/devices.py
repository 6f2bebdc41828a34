"""The `device` option: where the arithmetic runs, and what "auto" does when a GPU cannot be trusted."""

import logging
import re
import shutil
from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec
from typing import Any, NamedTuple, TypeVar

from manicap.errors import InputError, ManicapError, needs_extra
from manicap.parallel import thread_count
from manicap.tensors import Array, Device, on_host

Value = TypeVar("Value")

TORCH_ON_CPU = "torch-cpu"  # the GPU's code without a GPU, for tests
_START_UP = 4.0  # seconds to import torch and wake a card
WORKSPACE = 2**31  # bytes for the blocks under way

_trusted: dict[str, bool] = {}  # by name, each card that this process has tried

logger = logging.getLogger("manicap")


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
    whether a card is already awake, so that one call always takes one route. Before a card's first use, it
    must agree with the CPU on a small problem. If it does not, "auto" takes the CPU, and a card that was
    asked for by name is an error.
    """
    if check_device(device) != "auto":
        return _named_and_tried(device)
    seconds = n_cells * cost.core_seconds / min(thread_count(None), 4 * n_cells)
    card = None if points is None or on_host(points) else points.device
    if card is None and not (seconds > _START_UP and may_have_gpu()):
        return "cpu"
    try:
        if card is None and not import_module("torch").cuda.is_available():
            return "cpu"
        card = card or named_device("cuda")
        if _trusted.get(str(card)) is False or cost.card_bytes + WORKSPACE > free_bytes(card):
            return "cpu"
        _try_once(card)
    except Exception as error:  # even waking a card fails if another program holds it
        card_failed(card or "cuda", error)
        return "cpu"
    return card


def with_fallback(device: Any, chosen: Device, work: Callable[[Device], Value]) -> Value:
    """`work(chosen)`, done again as `work("cpu")` if the option `device` is "auto" and its card fails.

    A ManicapError is about the input, and not about the card, so it is raised as it is.
    """
    try:
        return work(chosen)
    except Exception as error:
        if chosen == "cpu" or check_device(device) != "auto" or isinstance(error, ManicapError):
            raise
        card_failed(chosen, error)
    return work("cpu")


def card_failed(device: Device, error: BaseException) -> None:
    """Say once that this card failed, and have "auto" choose the CPU for the rest of the process."""
    if _trusted.get(str(device)) is not False:
        _trusted[str(device)] = False
        logger.debug("The GPU's error in full:", exc_info=error)
        logger.warning("%s Going on with the CPU.", _failure(device, error))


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


def _named_and_tried(device: Any) -> Device:
    named = named_device(device)
    try:
        if named != "cpu":
            _try_once(named)
    except Exception as error:
        raise ManicapError(f"{_failure(named, error)} Use the device auto or cpu.") from error
    return named


def _try_once(card: Device) -> None:
    if not _trusted.get(str(card)):
        from manicap.solvers.gpu.trial import compare_with_cpu  # imports torch

        compare_with_cpu(card)
        _trusted.setdefault(str(card), True)


def _failure(device: Device, error: BaseException) -> str:
    cause = str(error).strip().partition("\n")[0].rstrip(".")  # torch adds lines of advice on debugging
    return f"The GPU {device} failed ({type(error).__name__}: {cause})."
