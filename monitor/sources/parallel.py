"""Spreads work over the machine's cores, and gives the results in order."""

import gc
import multiprocessing
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from itertools import islice
from typing import Any, TypeVar

from monitor.core.errors import InputError

Task = TypeVar("Task")
Output = TypeVar("Output")

_MOST_WORKERS = 8  # more would only wait for the process that collects their results
_AHEAD = 3  # tasks under way for each worker, which bounds the memory

_work: Callable[[Any], Any]  # in a worker, what it does with each task


def usable_cores() -> int:
    """1 where a process can't safely fork: off Linux, and in a daemonic process."""
    if sys.platform != "linux" or multiprocessing.current_process().daemon:
        return 1
    return min(len(os.sched_getaffinity(0)), _MOST_WORKERS)


def parallel_map(
    work: Callable[[Task], Output], tasks: Iterable[Task], workers: int
) -> Generator[Output, None, None]:
    """As `map`, in forked processes. `work` must keep no state, and print nothing.

    A new interpreter would take a second to load the kernels, and would run the caller's script
    again. The first task is done here, so that the workers inherit the kernels that it loaded.
    """
    tasks = iter(tasks)
    yield from map(work, islice(tasks, 1) if workers > 1 else tasks)
    if workers < 2:
        return
    with ProcessPoolExecutor(workers, multiprocessing.get_context("fork"), _start, (work,)) as pool:
        pending: deque[Future[Output]] = deque()
        try:
            for task in tasks:
                pending.append(pool.submit(_run, task))
                if len(pending) >= _AHEAD * workers:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        except BrokenExecutor:
            raise InputError(
                "A worker process was killed, perhaps for want of memory. "
                "Run again on fewer cores, as with `taskset -c 0`."
            ) from None


def read_ahead(items: Iterable[Output]) -> Generator[Output, None, None]:
    """The same items, which a thread computes while the caller works on earlier ones."""
    remaining = iter(items)

    def take() -> list[Output]:
        return list(islice(remaining, 1))

    with ThreadPoolExecutor(1) as pool:
        pending = deque(pool.submit(take) for _ in range(_AHEAD))
        while found := pending.popleft().result():
            pending.append(pool.submit(take))
            yield found[0]


def _start(work: Callable[[Any], Any]) -> None:
    global _work
    _work = work
    gc.freeze()  # the parent's objects are for the parent to finalise
    sys.stdout = sys.stderr = None  # a parent's thread may hold their locks
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent shuts the pool down
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _run(task: Any) -> Any:
    return _work(task)
