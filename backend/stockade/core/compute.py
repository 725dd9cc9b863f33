"""Runs the policy engine in other processes, so that no input can stall a server's threads."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from typing import TypeVar

from pebble import ProcessExpired, ProcessPool

from stockade.core.errors import Throttled, Undecided
from stockade.policy.memory import collect_garbage_rarely

Result = TypeVar("Result")
MAX_WAITING_REQUESTS = 12  # a pool; the API has 40 threads, and the rest must keep answering


class Compute:
    """A pool that starts on first use. Functions, arguments and results must pickle."""

    def __init__(self, processes: int) -> None:
        self._pool = ProcessPool(
            max_workers=processes,
            initializer=_prepare_process,
            context=multiprocessing.get_context("spawn"),
        )
        self._starting = threading.Lock()
        self._places = threading.Semaphore(MAX_WAITING_REQUESTS)

    def answer(self, function: Callable[..., Result], *arguments: object, seconds: float) -> Result:
        """For a request, which is refused sooner than left in a long queue."""
        if not self._places.acquire(blocking=False):
            raise Throttled("too many analyses are waiting; try again in a moment", retry_after=2)
        try:
            return self.run(function, *arguments, seconds=seconds)
        finally:
            self._places.release()

    def run(self, function: Callable[..., Result], *arguments: object, seconds: float) -> Result:
        with self._starting:
            future = self._pool.schedule(function, list(arguments), timeout=seconds)
        try:
            result: Result = future.result()
        except TimeoutError:
            raise Undecided(f"the analysis was stopped after {seconds:g} seconds") from None
        except ProcessExpired:
            raise Undecided("the analysis process ended without an answer") from None
        return result

    def close(self) -> None:
        self._pool.stop()  # type: ignore[no-untyped-call]  # pebble leaves it unannotated
        self._pool.join()


def _prepare_process() -> None:
    collect_garbage_rarely()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the whole process group

    def end_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(0)

    threading.Thread(target=end_with_parent, daemon=True).start()
