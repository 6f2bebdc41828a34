"""Which device a network runs on, and with which kernels and random numbers."""

import random
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
import torch
from torch import nn

from manicap.data.devices import TORCH_ON_CPU, check_device
from manicap.errors import InputError


def device_of(network: nn.Module) -> torch.device:
    return next((weights.device for weights in network.parameters()), torch.device("cpu"))


def network_device(device: str) -> torch.device:
    """For a network, "auto" is a GPU whenever there is one."""
    if (name := check_device(device)) != "auto":
        return torch.device("cpu" if name == TORCH_ON_CPU else name)
    return torch.device(f"cuda:{torch.cuda.current_device()}" if torch.cuda.is_available() else "cpu")


@contextmanager
def placed(network: nn.Module, device: torch.device, *, tf32: bool) -> Iterator[None]:
    """Keep the network on `device` for the block, with kernels that give the same numbers every time.

    `tf32` lets a GPU round the inputs of convolutions and recurrent layers to 10 bits, as torch's default is.
    """
    home, cudnn = device_of(network), torch.backends.cudnn
    with ExitStack() as restore:

        def change(owner: Any, name: str, value: object) -> None:
            restore.callback(setattr, owner, name, getattr(owner, name))
            setattr(owner, name, value)

        if device.type == "cuda":
            restore.enter_context(torch.cuda.device(device))
        change(cudnn, "benchmark", False)
        change(cudnn, "deterministic", True)
        # cudnn.flags() reads allow_tf32, which torch refuses once a user has set any fp32_precision.
        for operation in (cudnn.conv, cudnn.rnn):  # type: ignore[attr-defined]
            change(operation, "fp32_precision", "tf32" if tf32 else "ieee")
        try:
            network.to(device)
            yield
        except torch.OutOfMemoryError as error:
            raise InputError(
                f"{device} ran out of memory. Free some, choose another device (--device cpu), or use a "
                "smaller network or smaller batches."
            ) from error
        finally:
            network.to(home)


@contextmanager
def seeded(seed: int, devices: Iterable[torch.device] = ()) -> Iterator[None]:
    """Seed the global generators for the block, and then put them back as they were.

    They are torch's on the CPU and on each of `devices`, NumPy's and Python's. Models and the transforms of
    datasets draw from all of them, and take no generator of their own.
    """
    with ExitStack() as restore:
        restore.callback(random.setstate, random.getstate())
        restore.callback(np.random.set_state, np.random.get_state())  # noqa: NPY002
        restore.callback(torch.set_rng_state, torch.get_rng_state())
        random.seed(seed)
        np.random.seed(seed % 2**32)  # noqa: NPY002
        torch.default_generator.manual_seed(seed)
        for device in {device for device in devices if device.type not in ("cpu", "meta")}:
            backend = torch.get_device_module(device)
            restore.callback(backend.set_rng_state, backend.get_rng_state(device), device)
            backend.set_rng_state(torch.Generator(device).manual_seed(seed).get_state(), device)
        yield
