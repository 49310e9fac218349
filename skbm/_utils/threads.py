"""Threads over short nogil tasks.

Python sees Ctrl-C only between kernel calls, so callers cut their work into tasks of about
``TASK_COST``. What a task computes never depends on the number of threads.
"""

import math
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar, copy_context
from functools import cache
from numbers import Integral
from threading import Thread, current_thread
from typing import Self, TypeVar

import numpy as np
from joblib.parallel import ThreadingBackend, get_active_backend
from threadpoolctl import ThreadpoolController
from tqdm import tqdm

from skbm._utils.checks import check_count

Item = TypeVar("Item")
Result = TypeVar("Result")

TASK_COST = 5e7  # costs are rough processor cycles, so this is some 20 ms
_LEAST_SHARE = 5e6  # for less work than this, waking a thread costs about as much as it saves
_QUEUE_LENGTH = 256
_MOST_THREADS = 1024


def count_threads(n_jobs: int | None) -> int:
    """joblib's answer for threads, which follows ``parallel_config``."""
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise ValueError(
            f"n_jobs must be None, a number of threads, or -1 for one per core; got {n_jobs!r}."
        )
    backend, configured = get_active_backend()
    if n_jobs is None:  # a cluster's own default, of -1, counts its machines
        n_jobs = 1 if configured in (None, backend.default_n_jobs) else configured
    count = ThreadingBackend().effective_n_jobs(int(n_jobs))
    if n_jobs < 0 and backend.nesting_level:
        # In a worker, joblib 1.6 still answers with every core. It tells only a process its share.
        share = os.environ.get("OMP_NUM_THREADS", "")
        count = min(count, int(share) or 1) if share.isdigit() else 1
    return min(count, _MOST_THREADS)


@cache
def _pools() -> ThreadpoolController:
    return ThreadpoolController()  # finding the libraries takes longer than a small fit


def one_blas_thread() -> AbstractContextManager[object]:
    return _pools().limit(limits=1, user_api="blas")


def per_task(cost_each: float, most: int) -> int:
    """How many pieces of work fill one task: from 1 to ``most``."""
    return int(max(1, min(most, TASK_COST // max(cost_each, 1))))


def slices(n: int, size: int) -> list[slice]:
    return [slice(first, min(first + size, n)) for first in range(0, n, size)]


class Cancellation:
    """Ends work on joblib's threads, which Ctrl-C does not reach, when a ``with`` block is left."""

    def __init__(self) -> None:
        self.cancelled = False
        self._threads: set[Thread] = set()

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return Cancellation, ()  # other processes are joblib's to stop

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.cancelled = True
        for thread in self._threads - {current_thread()}:
            thread.join(1)

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Inside, ``Workers.map`` raises once the work is cancelled."""
        token = _stops.set((self,))
        self._threads.add(current_thread())
        try:
            yield
        finally:
            self._threads.discard(current_thread())
            _stops.reset(token)


_stops: ContextVar[tuple[Cancellation, ...]] = ContextVar("stops", default=())


def stop_if_cancelled() -> None:
    """Lets Ctrl-C stop a long computation that is not cut into tasks."""
    if any(stop.cancelled for stop in _stops.get()):
        raise KeyboardInterrupt


class _Bar(tqdm):
    monitor_interval = 0  # no thread of its own, which would outlive the call


class Workers:
    """The threads and the progress bar of one public call. Leaving the ``with`` block ends them."""

    def __init__(self, n_jobs: int | None = None, verbose: int = 0) -> None:
        self._verbose = check_count(
            int(verbose) if isinstance(verbose, np.bool_) else verbose, "verbose", 0
        )
        self._bar: _Bar | None = None
        self._stop = Cancellation()
        self.count = count_threads(n_jobs)
        self._pool = ThreadPoolExecutor(self.count, "skbm") if self.count > 1 else None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._pool:
            self._stop.cancelled = True
            self._pool.shutdown(cancel_futures=True)

    def map(self, task: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
        stops = (*_stops.get(), self._stop) if self._pool else _stops.get()

        def run(item: Item) -> Result:
            if any(stop.cancelled for stop in stops):
                raise KeyboardInterrupt
            return task(item)

        def run_in_pool(item: Item) -> Result:
            own = context.copy()
            own.run(_stops.set, stops)  # for the maps inside the task
            return own.run(run, item)

        if self._pool is None or len(items) == 1:
            return [run(item) for item in items]
        results: list[Result] = []
        context = copy_context()
        for part in slices(len(items), _QUEUE_LENGTH):
            results += self._pool.map(run_in_pool, items[part])
        return results

    def map_seeded(
        self,
        task: Callable[[Item, np.random.Generator], Result],
        items: Sequence[Item],
        rng: np.random.Generator,
    ) -> list[Result]:
        """Each item gets random numbers of its own, whichever thread takes it."""
        seeded = list(zip(items, rng.spawn(len(items)), strict=True))
        return self.map(lambda pair: task(*pair), seeded)

    def run_phases(self, work: Callable[[], bool], n_threads: int) -> None:
        """Runs a kernel's loop of phases to its end."""
        while not all(self.map(lambda _: work(), range(n_threads))):
            pass

    def threads_for(self, cost: float) -> int:
        """How many threads are worth waking for so much work."""
        return int(max(1, min(self.count, cost // _LEAST_SHARE)))

    def threads_for_rounds(self, round_cost: float, n_rounds: int) -> int:
        """Handing a small round's tasks from core to core costs more than doing them."""
        return self.threads_for(round_cost * n_rounds) if round_cost > 2e5 else 1

    @contextmanager
    def progress(self, title: str, total: int, unit: str) -> Iterator[None]:
        if not self._verbose:
            yield
            return
        with _Bar(desc=title, total=total, unit=unit) as self._bar:
            yield
        self._bar = None

    def report(self, count: int, unit: str) -> None:
        """Work done. A bar counts one unit, and so ignores the sweeps inside an update."""
        if self._bar is not None and self._bar.unit == unit:
            self._bar.update(count)

    def show(self, text: str) -> None:
        """Beside the bar."""
        if self._bar is not None:
            self._bar.set_postfix_str(text)

    def share(self, n: int, cost_each: float) -> list[slice]:
        """Ranges of n independent pieces, short enough for a task and to busy the threads."""
        n_threads = self.threads_for(n * cost_each)
        return slices(n, per_task(cost_each, math.ceil(n / n_threads)))


SERIAL = Workers(1)
