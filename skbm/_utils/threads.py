"""Threads over short nogil tasks.

Python sees Ctrl-C only between kernel calls, so callers cut their work into tasks of about
``TASK_COST``. What a task computes never depends on the number of threads.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from numbers import Integral
from typing import Self, TypeVar

from joblib import cpu_count

Item = TypeVar("Item")
Result = TypeVar("Result")

TASK_COST = 5e7  # costs are rough processor cycles, so this is some 20 ms
_QUEUE_LENGTH = 256


def count_threads(n_jobs: int | None) -> int:
    if n_jobs is None:
        return 1
    if not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise ValueError(
            f"n_jobs must be None, a number of threads, or -1 for one per core; got {n_jobs!r}."
        )
    return int(n_jobs) if n_jobs > 0 else max(cpu_count() + 1 + n_jobs, 1)


def per_task(cost_each: float, most: int) -> int:
    """How many pieces of work fill one task: from 1 to ``most``."""
    return int(max(1, min(most, TASK_COST // max(cost_each, 1))))


def slices(n: int, size: int) -> list[slice]:
    return [slice(first, min(first + size, n)) for first in range(0, n, size)]


class Workers:
    """The threads of one public call. Leaving the ``with`` block ends them."""

    def __init__(self, n_jobs: int | None = None) -> None:
        self.count = count_threads(n_jobs)
        self._pool = ThreadPoolExecutor(self.count, "skbm") if self.count > 1 else None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._pool:
            self._pool.shutdown(cancel_futures=True)

    def map(self, task: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
        if self._pool is None or len(items) == 1:
            return [task(item) for item in items]
        results: list[Result] = []
        for part in slices(len(items), _QUEUE_LENGTH):
            results += self._pool.map(task, items[part])
        return results

    def share(self, n: int, cost_each: float) -> list[slice]:
        """Ranges of n independent pieces, short enough for a task and to busy every thread."""
        return slices(n, per_task(cost_each, -(-n // self.count)))


SERIAL = Workers()
