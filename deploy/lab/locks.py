"""File locks that the kernel releases when their holder dies."""

import fcntl
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def exclusive(path: Path, waiting_for: str) -> Iterator[None]:
    """Hold the lock at `path`, saying so first if another process has it."""
    # Linux refuses O_CREAT on another user's file in /tmp, even when the file is readable.
    creating = 0 if path.exists() else os.O_CREAT
    descriptor = os.open(path, os.O_RDONLY | creating, 0o644)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            print(f"lab: waiting for {waiting_for}", file=sys.stderr)
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)
