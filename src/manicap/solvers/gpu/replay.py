"""CUDA graphs, for steps of a hundred small kernels, which take longer to launch than to run."""

import threading
from collections.abc import Callable

import torch

_ROOM = 2**31  # bytes


class _Recorder(threading.local):
    """Each thread's stream and last graph, by device. A graph takes over the memory of the one before it."""

    def __init__(self) -> None:
        self.last: dict[torch.device, tuple[torch.cuda.Stream, torch.cuda.CUDAGraph]] = {}


_recorder = _Recorder()


def replayed(step: Callable[[], None], device: torch.device) -> Callable[[], None]:
    """What to call in place of `step`, until this thread asks again. `step` may be run once meanwhile."""
    if device.type != "cuda":
        return step
    if torch.cuda.mem_get_info(device)[0] < _ROOM:
        torch.cuda.empty_cache()  # which torch cannot do while it records
    side, before = _recorder.last.get(device) or (torch.cuda.Stream(device), None)
    graph, main = torch.cuda.CUDAGraph(), torch.cuda.current_stream(device)
    side.wait_stream(main)
    with torch.cuda.stream(side):
        step()  # libraries set themselves up on first use, which cannot be recorded
        graph.capture_begin(pool=before.pool() if before else None, capture_error_mode="thread_local")
        try:
            step()
        finally:
            graph.capture_end()
    main.wait_stream(side)
    _recorder.last[device] = side, graph
    return graph.replay
