"""log Z of any model: exact where that is affordable, else by annealed importance sampling."""

from typing import Protocol

import numpy as np

from skbm._inference.ais import Estimate, Path, estimate_log_partition, walk_forward
from skbm._inference.exact import refuse_exact
from skbm._inference.results import LogPartition
from skbm._utils.checks import check_option
from skbm._utils.threads import Workers


class Normalisable(Protocol):
    def exact_log_partition(self, workers: Workers) -> float | None: ...

    def path(self) -> Path: ...


def log_partition(
    model: Normalisable, method: str, rng: np.random.Generator, workers: Workers
) -> LogPartition:
    check_option(method, "method", ("auto", "exact", "ais"))
    value = None if method == "ais" else model.exact_log_partition(workers)
    if value is not None:
        return LogPartition(value, 0.0, "exact", value)
    if method == "exact":
        raise refuse_exact()
    return estimate_log_partition(model.path(), rng, workers)


def rough_log_partition(
    model: Normalisable, n_steps: int, rng: np.random.Generator, workers: Workers
) -> float:
    """One short walk, which errs low."""
    path = model.path()
    return path.log_z_base + Estimate.of(walk_forward(path, 64, n_steps, rng, workers)[1]).log_mean
