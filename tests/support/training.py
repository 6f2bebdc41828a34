"""Starting and stopping training runs."""

import os
import signal
import socket
import subprocess
import sys
from types import SimpleNamespace

from torch.distributed import TCPStore

from manicap.training import Recipe, fit


def launch(script, count):
    """Run Python source in processes with the environment of `accelerate launch`, on loopback alone.

    Gives each one's `.status`, `.out` and `.err`.
    """
    listener = socket.create_server(("127.0.0.1", 0))
    port = listener.getsockname()[1]
    store = TCPStore("127.0.0.1", port, is_master=True, master_listen_fd=listener.detach())
    loopback = "lo0" if sys.platform == "darwin" else "lo"
    shared = os.environ | {
        "MASTER_ADDR": "127.0.0.1",
        "MASTER_PORT": str(store.port),
        "TORCHELASTIC_USE_AGENT_STORE": "True",
        "GLOO_SOCKET_IFNAME": loopback,
        "NCCL_SOCKET_IFNAME": loopback,
        "WORLD_SIZE": str(count),
        "LOCAL_WORLD_SIZE": str(count),
        "OMP_NUM_THREADS": "1",
        "PYTHONPATH": os.pathsep.join(sys.path),
    }
    processes = [
        subprocess.Popen(
            [sys.executable, "-c", script],
            env=shared | {"RANK": str(rank), "LOCAL_RANK": str(rank)},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
        for rank in range(count)
    ]
    try:
        texts = [process.communicate(timeout=300) for process in processes]
    finally:
        for process in processes:
            process.kill()
    return [
        SimpleNamespace(status=process.returncode, out=out, err=err)
        for process, (out, err) in zip(processes, texts, strict=True)
    ]


def pressing_ctrl_c(monkeypatch, at, times=1):
    """Gives the list of the steps that are begun."""
    rate, steps = Recipe.rate, []

    def interrupting(self, step, per_epoch):
        steps.append(step)
        for _ in range(times if step == at and steps.count(at) == 1 else 0):
            signal.raise_signal(signal.SIGINT)
        return rate(self, step, per_epoch)

    monkeypatch.setattr(Recipe, "rate", interrupting)
    return steps


def fit_in_float64(task, *arguments, **options):
    """Stands in for `fit`. In float32, a few steps magnify rounding until it could hide a fault."""
    task.network.double()
    if hasattr(task.network, "conv1"):
        task.network.conv1.register_forward_pre_hook(lambda _, inputs: inputs[0].double())
    return fit(task, *arguments, **options)
