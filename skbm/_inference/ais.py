"""Annealed importance sampling of log Z (Neal 2001), checked by running it in reverse.

Chains walk from independent units (beta = 0) to the model (beta = 1). The mean of their weights
estimates Z / Z_0 without bias, so its logarithm errs low and flatters a likelihood. Walking back
from the model estimates Z_0 / Z, and errs the other way.
"""

import warnings
from typing import NamedTuple, Protocol

import numpy as np
from scipy.special import expit, logsumexp, softmax
from sklearn.exceptions import ConvergenceWarning

from skbm._inference.chains import Chains
from skbm._inference.graph import Graph
from skbm._inference.results import LogPartition
from skbm._inference.schedule import Schedule
from skbm._kernels.layout import GROUP
from skbm._utils.threads import Workers

N_CHAINS = 128
FIRST_STEPS = 500
MAX_STEPS = 128_000
MAX_COST = 6e10  # of the longest forward walk: some 20 seconds on one thread
TARGET_STDERR = 0.03
TRUSTED_STDERR = 0.3


class Path(Protocol):
    """The distributions between independent units and a model."""

    log_z_base: float
    sweep_cost: float  # for one chain

    def draw_base(self, n_chains: int, rng: np.random.Generator) -> np.ndarray:
        """Exact samples at beta = 0."""

    def walk(
        self, states: np.ndarray, betas: np.ndarray, rng: np.random.Generator, workers: Workers
    ) -> tuple[np.ndarray, np.ndarray]:
        """Final states and log weights, after a sweep at each beta but the first."""


class GraphPath:
    """p(s) proportional to exp(-beta E(s) + (1 - beta) base's)."""

    def __init__(self, graph: Graph, base: np.ndarray) -> None:
        self.base = base
        self.graph = Graph(graph.matrix, graph.biases - base, graph.offset, base)
        self.log_z_base = float(np.logaddexp(0, base).sum())
        self.sweep_cost = 2 * graph.group_cost / GROUP

    def draw_base(self, n_chains: int, rng: np.random.Generator) -> np.ndarray:
        return rng.random((n_chains, len(self.base)), np.float32) < expit(self.base)

    def walk(
        self, states: np.ndarray, betas: np.ndarray, rng: np.random.Generator, workers: Workers
    ) -> tuple[np.ndarray, np.ndarray]:
        chains = Chains(self.graph, len(states), rng, initial=states)
        first = chains.energies(workers)
        with np.errstate(divide="ignore"):
            later = chains.trace(Schedule.one_sweep_at_each(1 / betas[1:]), workers)
        steps = np.diff(betas)
        return chains.states(), -steps[0] * first - np.einsum("t,tc->c", steps[1:], later[:-1])


class Estimate(NamedTuple):
    log_mean: float
    stderr: float

    @classmethod
    def of(cls, log_weights: np.ndarray) -> "Estimate":
        """The delta method's error, which cannot pass 1, or else the log weights' own spread."""
        n = len(log_weights)
        stderr = n * softmax(log_weights).std(ddof=1) / np.sqrt(n)
        if stderr > TRUSTED_STDERR:
            stderr = max(stderr, log_weights.std() / 4)
        return cls(float(logsumexp(log_weights) - np.log(n)), float(stderr))


def walk_forward(
    path: Path, n_chains: int, n_steps: int, rng: np.random.Generator, workers: Workers
) -> tuple[np.ndarray, np.ndarray]:
    return path.walk(path.draw_base(n_chains, rng), np.linspace(0, 1, n_steps + 1), rng, workers)


def estimate_log_partition(path: Path, rng: np.random.Generator, workers: Workers) -> LogPartition:
    """Lengthens the walk until its error is small and the reverse walk agrees."""
    longest = int(np.clip(MAX_COST / (N_CHAINS * path.sweep_cost), FIRST_STEPS, MAX_STEPS))
    n_steps = FIRST_STEPS
    while True:
        with workers.progress("AIS", n_steps, "sweep"):
            states, log_weights = walk_forward(path, N_CHAINS, n_steps, rng, workers)
        forward = Estimate.of(log_weights)
        if forward.stderr <= TARGET_STDERR or n_steps == longest:
            states = states[rng.choice(N_CHAINS, N_CHAINS, p=softmax(log_weights))]
            with workers.progress("Reverse AIS", n_steps, "sweep"):
                back = Estimate.of(
                    path.walk(states, np.linspace(1, 0, n_steps + 1), rng, workers)[1]
                )
            gap = abs(forward.log_mean + back.log_mean)
            agreed = gap <= 0.05 + 3 * np.hypot(forward.stderr, min(back.stderr, TRUSTED_STDERR))
            if agreed or n_steps == longest:
                break
        # The variance falls in proportion to the steps.
        growth = np.clip(1.5 * (forward.stderr / TARGET_STDERR) ** 2, 2, 8)
        n_steps = longest if 2 * growth * n_steps > longest else int(growth * n_steps)

    value, reverse = path.log_z_base + forward.log_mean, path.log_z_base - back.log_mean
    if forward.stderr > TRUSTED_STDERR or not agreed:
        warnings.warn(
            f"The estimate of log Z cannot be trusted: after {n_steps:,} steps AIS gives "
            f"{value:.2f} +/- {forward.stderr:.2f} and reverse AIS {reverse:.2f}, so likelihoods "
            "may be too high. The chains mix slowly. Give a Network its base_rates; train a model "
            "with a larger alpha or n_sweeps.",
            ConvergenceWarning,
            stacklevel=2,
        )
    return LogPartition(value, forward.stderr, "ais", reverse)
