"""The processes that train one network together under `accelerate launch`, or the one that trains alone."""

import atexit
import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from functools import cache
from typing import Any

import numpy as np
import torch
from torch import distributed, nn

from manicap.capture.placement import network_device
from manicap.errors import InputError
from manicap.training.shared_norms import shared_norms

# The others wait while the main process aligns a corpus or takes error rates. NCCL's own limit is 10 minutes.
_PATIENCE = timedelta(days=1)


def is_main() -> bool:
    """Whether this is the process that writes and speaks."""
    return not _launched() or distributed.get_rank() == 0


class Processes:
    """This process's place among them. All must make the same calls in the same order."""

    def __init__(self, device: str) -> None:
        self.device, self.index, self.count = network_device(device), 0, 1
        if _launched():
            if device not in ("auto", "cuda") and self.device.index:
                raise InputError(
                    f"Each launched process gets a GPU of its own, so device cannot be {device}. "
                    "Choose them with accelerate launch --gpu_ids."
                )
            state = _join(cpu=self.device.type == "cpu")
            self.device, self.index, self.count = state.device, state.process_index, state.num_processes

    @contextmanager
    def main_first(self) -> Iterator[None]:
        """The others run the block after the main process. If that fails, they leave it to say why."""
        if not is_main():
            if self.total(0)[0]:
                raise SystemExit(1)
            yield
            return
        try:
            yield
        except Exception:
            self.total(1)
            raise
        self.total(0)

    def share(self, batch: np.ndarray) -> np.ndarray:
        """This process's part of a batch."""
        return batch[self.index :: self.count]

    def total(self, *values: float) -> list[float]:
        """Each value, summed over the processes."""
        if not _launched():
            return list(values)
        sums = torch.tensor(values, dtype=torch.float64, device=self.device)
        distributed.all_reduce(sums)
        return sums.tolist()

    @contextmanager
    def sharing(self, network: nn.Module) -> Iterator[None]:
        """Start from the main process's weights, and normalise over whole batches."""
        if not _launched():
            yield
            return
        for tensor in network.state_dict().values():
            distributed.broadcast(tensor, 0)
        with shared_norms(network):
            yield

    def add_gradients(self, network: nn.Module) -> None:
        # Not DistributedDataParallel, which sees only `forward`: tasks enter a network past its front end.
        for weights in network.parameters() if _launched() else []:
            if weights.grad is not None:
                distributed.all_reduce(weights.grad)


def _launched() -> bool:
    return "LOCAL_RANK" in os.environ and "WORLD_SIZE" in os.environ


@cache
def _join(*, cpu: bool) -> Any:
    # Optimisers import this. If that came later, its default arguments would keep the group's threads alive
    # until the interpreter ends, which can abort the process.
    import torch.distributed.nn
    from accelerate import PartialState

    if not distributed.is_initialized():
        wanted, n_gpus = int(os.environ.get("LOCAL_WORLD_SIZE", 1)), torch.cuda.device_count()
        if not cpu and wanted > n_gpus:
            raise InputError(
                f"{wanted} processes were launched, and each needs a GPU, but this machine has {n_gpus}. "
                "Launch fewer, or train with --device cpu."
            )
        atexit.register(lambda: distributed.is_initialized() and distributed.destroy_process_group())
    state = PartialState(cpu=cpu, timeout=_PATIENCE)
    if (state.device.type == "cpu") != cpu:
        raise InputError(f"These processes already work on {state.device.type}. Keep to that device.")
    if not state.is_main_process:
        logging.getLogger("manicap").setLevel(logging.ERROR)
    return state
