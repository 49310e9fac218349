"""log Z of any model: exact where that is affordable, else by AIS, checked in reverse.

The logarithm of the forward estimate errs low, which flatters a likelihood. The reverse errs high.
"""

import warnings
from dataclasses import dataclass

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from skbm._algorithms.ais import TRUSTED_STDERR, blank_row, walk, walk_back
from skbm._models.interface import Model
from skbm._models.listing import MAX_LISTED, MAX_TERMS
from skbm._utils.checks import check_option
from skbm._utils.threads import Workers

N_CHAINS = 128  # enough for the standard error itself to be right to a tenth
FIRST_STEPS = 500
MAX_STEPS = 128_000
MAX_COST = 6e10  # of the longest forward walk: some 20 seconds on one thread
TARGET_STDERR = 0.03  # below the sampling error of most test sets


@dataclass(frozen=True)
class LogPartition:
    """The logarithm of the partition function Z. ``float()`` of it is ``value``.

    Attributes
    ----------
    value : float
    stderr : float
        Standard error of ``value``; 0 when it is exact.
    method : {"exact", "ais"}
    reverse : float
        The estimate from reverse AIS, which tends to err high where ``value`` errs low.
        Equal to ``value`` when that is exact.
    """

    value: float
    stderr: float
    method: str
    reverse: float

    def __float__(self) -> float:
        return self.value


def estimate_log_partition(
    model: Model, rng: np.random.Generator, workers: Workers
) -> LogPartition:
    """Lengthens the walk until its error is small and the reverse walk agrees."""
    longest = int(np.clip(MAX_COST / (N_CHAINS * model.sweep_cost), FIRST_STEPS, MAX_STEPS))
    n_steps = FIRST_STEPS
    while True:
        with workers.progress("AIS", n_steps + 1, "sweep"):
            walks = walk(model, blank_row(model), N_CHAINS, n_steps, rng, workers)
        value, stderr = (float(each[0]) for each in walks.log_totals())
        if stderr <= TARGET_STDERR or n_steps == longest:
            ends = walks.chains.take(walks.pick(N_CHAINS, rng)[0], rng)
            with workers.progress("Reverse AIS", n_steps, "sweep"):
                back = walk_back(model, ends, n_steps, workers).log_totals()
            reverse, reverse_stderr = -float(back[0][0]), min(back[1][0], TRUSTED_STDERR)
            agreed = abs(value - reverse) <= 0.05 + 3 * np.hypot(stderr, reverse_stderr)
            if agreed or n_steps == longest:
                break
        # The variance falls in proportion to the steps.
        growth = np.clip(1.5 * (stderr / TARGET_STDERR) ** 2, 2, 8)
        n_steps = longest if 2 * growth * n_steps > longest else int(growth * n_steps)

    if stderr > TRUSTED_STDERR or not agreed:
        warnings.warn(
            f"The estimate of log Z cannot be trusted: after {n_steps:,} steps AIS gives "
            f"{value:.2f} +/- {stderr:.2f} and reverse AIS {reverse:.2f}, so likelihoods "
            "may be too high. The chains mix slowly. Give a Network its base_rates; train a model "
            "with a larger alpha or n_sweeps.",
            ConvergenceWarning,
            stacklevel=2,
        )
    return LogPartition(value, stderr, "ais", reverse)


def log_partition(
    model: Model, method: str, rng: np.random.Generator, workers: Workers
) -> LogPartition:
    check_option(method, "method", ("auto", "exact", "ais"))
    value = None if method == "ais" else model.exact_log_partition(workers)
    if value is not None:
        return LogPartition(value, 0.0, "exact", value)
    if method == "exact":
        raise ValueError(
            f"method='exact' lists the states of at most {MAX_LISTED} units (fewer beyond "
            f"{MAX_TERMS >> MAX_LISTED:,} units in all) and sums out the rest, which must share no "
            "edge. This model is past that limit; use method='ais'."
        )
    return estimate_log_partition(model, rng, workers)


def rough_log_partition(
    model: Model, n_steps: int, rng: np.random.Generator, workers: Workers
) -> float:
    """One short walk, which errs low."""
    return float(walk(model, blank_row(model), 64, n_steps, rng, workers).log_totals()[0][0])
