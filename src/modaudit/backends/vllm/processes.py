"""Processes that a library spawns: started from any script, and never left behind."""

import multiprocessing
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import ModuleType


@contextmanager
def own_processes() -> Iterator[Callable[[], None]]:
    """Those spawned within are ended if this process is killed, until the yielded function is called."""
    watchers: list[subprocess.Popen[bytes]] = []

    def release() -> None:
        for watcher in watchers:
            watcher.communicate(b"\n")

    earlier = set(multiprocessing.active_children())
    # A spawned process first runs its parent's script, which would spawn another.
    main, sys.modules["__main__"] = sys.modules["__main__"], ModuleType("__main__")
    try:
        yield release
    finally:
        sys.modules["__main__"] = main
    ids = [str(child.pid) for child in set(multiprocessing.active_children()) - earlier]
    # `read` fails when the pipe closes without a line, which it does however this process dies.
    watchers.append(subprocess.Popen(["sh", "-c", 'read _ || kill "$@"', "sh", *ids], stdin=subprocess.PIPE))
