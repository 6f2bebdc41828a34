"""Put off Ctrl-C, or a job scheduler's SIGTERM, until the work is saved."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def deferred_stops() -> Iterator[list[int]]:
    """Yield a list that gets the first such signal, which acts after the block. A second acts at once."""
    received: list[int] = []
    # Only the main thread may set handlers. One that ignores a signal, or is not Python's, stays.
    numbers = [signal.SIGINT, signal.SIGTERM] if threading.current_thread() is threading.main_thread() else []
    handlers = {n: handler for n in numbers if (handler := signal.getsignal(n)) not in (None, signal.SIG_IGN)}

    def restore() -> None:
        for number, handler in handlers.items():
            signal.signal(number, handler)

    def note(number: int, _frame: object) -> None:
        received.append(number)
        restore()

    for number in handlers:
        signal.signal(number, note)
    try:
        yield received
    finally:
        restore()
    if received:
        signal.raise_signal(received[0])
