"""Gives each core whole strips to work on.

Splitting every small operation over the cores instead leaves the per-pixel ones serial, and
moves each strip between the cores' caches again and again.
"""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from threading import Barrier
from typing import TypeVar

import torch

T = TypeVar("T")
R = TypeVar("R")

# With more, the threads would mostly wait for the interpreter lock.
MOST_THREADS = 8


@lru_cache(maxsize=1)
def _pool(threads: int, process: int) -> ThreadPoolExecutor:
    """Start threads in which torch is single-threaded. A forked process needs its own."""
    pool, started, before = ThreadPoolExecutor(threads), Barrier(threads), torch.get_num_threads()

    def start(_: int) -> None:
        torch.get_num_threads()  # torch's own first use in a thread would undo the next line.
        torch.set_num_threads(1)
        started.wait()

    list(pool.map(start, range(threads)))
    torch.set_num_threads(before)  # The count is per thread, but also new threads' default.
    return pool


def map_on_cores(work: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """``map`` on as many cores as torch may use, with the results in order."""
    threads = min(torch.get_num_threads(), MOST_THREADS)
    if threads == 1 or not torch.backends.openmp.is_available():
        return map(work, items)
    # Wait for all results, since the caller's own torch calls would compete for the cores.
    return iter(list(_pool(threads, os.getpid()).map(work, items)))
