"""One bound for all the engine's caches.

A cache that counts entries is not bounded in bytes, because a pattern can be long. So whoever
adds to a cache also says roughly how much, and past a total every cache starts again. Nothing
but speed depends on what is remembered.
"""

import gc
from collections.abc import Callable
from functools import lru_cache
from typing import Any, TypeVar, cast

_LIMIT = 2_500_000  # in units of about 100 bytes

Function = TypeVar("Function", bound=Callable[..., Any])


class _Memory:
    def __init__(self) -> None:
        self.used = 0
        self._forgetters: list[Callable[[], None]] = []

    def remembered(self, entries: int) -> Callable[[Function], Function]:
        def decorate(function: Function) -> Function:
            cached = lru_cache(maxsize=entries)(function)
            self.watch(cached.cache_clear)
            return cast(Function, cached)

        return decorate

    def watch(self, forget: Callable[[], None]) -> None:
        self._forgetters.append(forget)

    def trim(self) -> None:
        """Called between documents."""
        if self.used > _LIMIT:
            self.used = 0
            for forget in self._forgetters:
                forget()


memory = _Memory()


def collect_garbage_rarely() -> None:
    """For a process that mostly analyses. Automata are many small objects that live long."""
    gc.set_threshold(50_000)
