"""log Z of any model: exact where that is affordable, else by AIS, checked in reverse.

The logarithm of the forward estimate errs low, which flatters a likelihood. The reverse errs high.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from skbm._algorithms.ais import TRUSTED_STDERR, AnnealedChains, blank_row, run_ais, run_reverse_ais
from skbm._kernels.layout import GROUP, round_up
from skbm._models.interface import Model
from skbm._models.listing import MAX_LISTED, MAX_TERMS
from skbm._utils.advice import MIX_FASTER, warn_unsure
from skbm._utils.checks import check_option
from skbm._utils.threads import Workers

FIRST_STEPS = 250
MAX_STEPS = 128_000
EVEN_WEIGHTS = 0.8  # their standard deviation over their mean
MOST_ANNEALED = 4096
MAX_COST = 5e10  # of all the chains for one estimate: under 20 seconds on one thread
TARGET_STDERR = 0.03
SCORE_STDERR = 0.1  # about the sampling error of a mean over a thousand rows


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


def count_annealed(model: Model) -> int:
    """Enough for the standard error itself to be right to a tenth, and some for every mode."""
    return 128 if model.modes is None or len(model.modes) <= 12 else 256


def lengthening_runs(
    model: Model,
    row: np.ndarray,
    n_chains: int,
    target: float,
    rng: np.random.Generator,
    workers: Workers,
) -> Iterator[tuple[AnnealedChains, int, bool]]:
    """Ever longer runs, with their steps and whether they are the last, until the caller stops."""
    n_steps = FIRST_STEPS
    measured = None
    refitted = None
    first_stderr = None
    left = MAX_COST / model.sweep_cost  # sweeps, of all the chains together
    longest = MAX_STEPS * n_chains
    while True:
        with workers.progress("AIS", n_steps + 1, "sweep"):
            annealed = run_ais(
                model, row, n_chains, n_steps, rng, workers, measured=measured, refitted=refitted
            )
        stderr = annealed.log_totals()[1][0]
        measured = annealed.mode_shares(model)[0]
        left -= n_chains * n_steps
        room = min(left / 2, longest) / (n_chains * n_steps)  # the other half is for the way back
        yield annealed, n_steps, room < 2
        if room < 2:
            return
        growth = np.clip(1.5 * (stderr / target) ** 2, 2, 8)
        if first_stderr is None:
            first_stderr = stderr
            if model.modes is not None and len(model.modes) > 1:
                refitted = annealed.refit(model, workers)
                growth = 2
        elif stderr > first_stderr / 2:  # no better than twice the steps should be
            refitted = None
        growth = room if 3 * growth > room else growth
        # Steps even out the weights, up to a floor that only more chains can lower.
        if target < stderr < EVEN_WEIGHTS / n_chains**0.5 and growth * n_chains <= MOST_ANNEALED:
            n_chains = round_up(int(growth * n_chains), GROUP)
        else:
            n_steps = int(growth * n_steps)


def estimate_log_partition(
    model: Model, rng: np.random.Generator, workers: Workers, target: float = TARGET_STDERR
) -> LogPartition:
    """Lengthens the run until its error is small and the reverse run agrees."""
    row = blank_row(model)
    n_chains = count_annealed(model)
    for annealed, n_steps, last in lengthening_runs(model, row, n_chains, target, rng, workers):
        value, stderr = (float(each[0]) for each in annealed.log_totals())
        if stderr <= target or last:
            with workers.progress("Reverse AIS", n_steps, "sweep"):
                back = run_reverse_ais(model, annealed, n_steps, rng, workers).log_totals()
            reverse = -float(back[0][0])
            reverse_stderr = min(back[1][0], TRUSTED_STDERR)
            agreed = abs(value - reverse) <= 0.05 + 3 * np.hypot(stderr, reverse_stderr)
            if agreed:
                break
    if stderr > TRUSTED_STDERR or not agreed:
        warn_unsure(
            f"The estimate of log Z cannot be trusted: after {n_steps:,} steps AIS gives "
            f"{value:.2f} +/- {stderr:.2f} and reverse AIS {reverse:.2f}, so likelihoods may be "
            "too high.",
            "Pass base_rates near the states that matter." if model.modes is None else MIX_FASTER,
        )
    return LogPartition(value, stderr, "ais", reverse)


def log_partition(
    model: Model,
    method: str,
    rng: np.random.Generator,
    workers: Workers,
    target: float = TARGET_STDERR,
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
    return estimate_log_partition(model, rng, workers, target)


def rough_log_partition(
    model: Model, n_steps: int, rng: np.random.Generator, workers: Workers
) -> float:
    """One short run, which errs low."""
    annealed = run_ais(model, blank_row(model), count_annealed(model) // 2, n_steps, rng, workers)
    return float(annealed.log_totals()[0][0])
