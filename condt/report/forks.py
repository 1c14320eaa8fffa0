"""Spreading work over the cores, in forks that inherit the loaded results and the imports."""

import gc
import multiprocessing
import os
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from contextlib import contextmanager
from threading import Thread
from typing import Any, TypeVar

from condt.jobs.hardware import usable_cpus

T = TypeVar("T")
_work: Callable[[str], Any]  # set in a fork alone: inherited, since a closure cannot be sent


@contextmanager
def forked(work: Callable[[str], T], names: Sequence[str]) -> Iterator[Iterator[T]]:
    """Yield `map(work, names)`, which forks compute while the block runs."""
    count = min(usable_cpus(), len(names))
    if count < 2 or sys.platform != "linux":  # macOS's libraries may crash in a fork
        yield map(work, names)
        return
    pool = ProcessPoolExecutor(count, multiprocessing.get_context("fork"), _begin, (work,))
    try:
        yield pool.map(_call, names)
    except BrokenProcessPool:
        message = "A process that drew figures died, perhaps for lack of memory. Try again."
        raise ChildProcessError(message) from None
    finally:
        pool.shutdown(cancel_futures=True)


def _begin(work: Callable[[str], Any]) -> None:
    global _work
    _work = work
    gc.freeze()  # or else the collector touches every result, and each fork copies them
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent answers Ctrl-C
    Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    """Or else a killed parent's forks would wait for ever, holding its lock on the report."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _call(name: str) -> Any:
    return _work(name)
