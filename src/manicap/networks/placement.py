"""Which device a network runs on."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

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
    home = device_of(network)
    with (
        torch.cuda.device(device) if device.type == "cuda" else nullcontext(),
        torch.backends.cudnn.flags(enabled=True, deterministic=True, allow_tf32=tf32),
    ):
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
