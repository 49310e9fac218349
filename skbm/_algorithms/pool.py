"""Samples of a model with clusters: annealed chains, drawn by weight and then run on.

A pool is the first few such chains, made once for a set of weights. If chains soon forget their
start, every call draws from it. If they do not, its errors would be common to all the calls, so it
only tells how many new chains each call needs.
"""

import math
from typing import NamedTuple, Self

import numpy as np

from skbm._algorithms.ais import TRUSTED_STDERR, AnnealedChains
from skbm._algorithms.mixing import LONGEST_TIME, WINDOW, find_spacing, sweeps_to_forget
from skbm._algorithms.partition import (
    EVEN_WEIGHTS,
    FIRST_STEPS,
    MAX_COST,
    MOST_ANNEALED,
    count_annealed,
    lengthening_runs,
)
from skbm._algorithms.tempering import Ladders
from skbm._kernels.layout import GROUP, round_up
from skbm._models.interface import Model
from skbm._utils.advice import MIX_FASTER, warn_unsure
from skbm._utils.threads import Workers, slices

_WATCHED = 64  # chains
_LONGEST_WINDOW = 2**9  # sweeps
_LONGEST_RUN = 4096  # sweeps, in which chains of digits forget their start
_ROUGHEST = TRUSTED_STDERR / 3  # the error of log Z that even a single sample asks for
_SPARE = 2  # times the chains that the pool's error calls for: so few miss the heaviest weights
_MOST_STAYING = 0.2  # the share of chains that end in their first mode, beyond chance
_CHAINS_AT_ONCE = 4096
_MOST_POOLS = 16  # for so many clamps, such as a classifier's labels


def _run_on(
    model: Model,
    annealed: AnnealedChains,
    n_samples: int,
    n_sweeps: int,
    rng: np.random.Generator,
    workers: Workers,
) -> tuple[np.ndarray, float]:
    """Visible states, and the share of them that stayed in their first mode, beyond chance."""
    out = []
    stays = 0.0
    modes = model.modes
    assert modes is not None
    for part in slices(n_samples, _CHAINS_AT_ONCE):
        chains = annealed.chains.take(annealed.pick(part.stop - part.start, rng)[0], rng)
        starts = modes.nearest(chains.states())
        chains.sweep(np.ones((n_sweeps, 1)), workers)
        out.append(chains.states()[:, : model.visible.n_units])
        stays += ((modes.nearest(out[-1]) == starts) - modes.shares[starts]).sum() / n_samples
    return np.vstack(out), stays


class Pool(NamedTuple):
    model: Model
    clamp: np.ndarray
    annealed: AnnealedChains
    spacing: int | None  # the sweeps in which a chain forgets its start, if it does

    @classmethod
    def anneal(
        cls, model: Model, clamp: np.ndarray, rng: np.random.Generator, workers: Workers
    ) -> Self:
        assert model.modes is not None
        n_annealed = count_annealed(model)
        annealed = next(lengthening_runs(model, clamp, n_annealed, 1, rng, workers))[0]
        watched = annealed.chains.take(np.linspace(0, n_annealed - 1, _WATCHED).astype(int), rng)
        ladders = Ladders.plain(watched)
        groups = np.zeros(_WATCHED, int)
        thin, time = find_spacing(model, ladders, groups, rng, workers, _LONGEST_WINDOW)
        if time <= 2 * LONGEST_TIME:
            return cls(model, clamp, annealed, math.ceil(3 * max(time, 1) * thin))
        if model.modes.n_strata > 1 or annealed.stderr <= _ROUGHEST:
            return cls(model, clamp, annealed, None)
        # The weights are so uneven that long runs may cost less than better weights would.
        longest = min(_LONGEST_RUN, MAX_COST / model.sweep_cost / n_annealed)
        return cls(model, clamp, annealed, sweeps_to_forget(model, watched, longest, workers))

    def sample(self, n_samples: int, rng: np.random.Generator, workers: Workers) -> np.ndarray:
        model = self.model
        assert model.modes is not None
        if self.spacing:
            annealed = self._enough_chains(n_samples, self.spacing, rng, workers)
            return _run_on(model, annealed, n_samples, self.spacing, rng, workers)[0]
        annealed, goal = self._new_chains(n_samples, rng, workers)
        stderr = annealed.stderr
        # Uneven weights draw a few chains many times over, and only sweeps can part those copies.
        # A run that missed its heaviest weights looks even, so the pool's error counts too.
        unevenness = min(max(stderr, self.annealed.stderr) / TRUSTED_STDERR, 1)
        affordable = MAX_COST / 2 / model.sweep_cost / round_up(n_samples, GROUP)
        longest = _LONGEST_RUN * unevenness**2 * (stderr > goal)
        n_sweeps = max(int(min(affordable, longest)), WINDOW)
        states, stays = _run_on(model, annealed, n_samples, n_sweeps, rng, workers)
        if stderr > TRUSTED_STDERR and (stays > _MOST_STAYING or model.modes.n_strata > 1):
            warn_unsure("The samples may show the modes in the wrong proportions.", MIX_FASTER)
        return states

    def _enough_chains(
        self, n_samples: int, spacing: int, rng: np.random.Generator, workers: Workers
    ) -> AnnealedChains:
        """The pool's chains, or more of them if annealing those costs no more than running on.

        A rare mode can be slower than any that the pool's few chains showed. Only a very large
        sample would reveal its wrong share, and such a sample can afford more chains.
        """
        affordable = n_samples * spacing // FIRST_STEPS
        n_annealed = min(affordable, n_samples, MOST_ANNEALED) // GROUP * GROUP
        if n_annealed <= self.annealed.chains.n_chains:
            return self.annealed
        return next(lengthening_runs(self.model, self.clamp, n_annealed, 1, rng, workers))[0]

    def _new_chains(
        self, n_samples: int, rng: np.random.Generator, workers: Workers
    ) -> tuple[AnnealedChains, float]:
        """Worth about as many independent draws as there are samples; and the error aimed at."""
        goal = min(EVEN_WEIGHTS / math.sqrt(min(n_samples, MOST_ANNEALED)), _ROUGHEST)
        n_pooled = self.annealed.chains.n_chains
        pooled_stderr = self.annealed.stderr
        # Rough weights mean that short runs miss some modes, which takes more steps and not chains.
        is_rough = pooled_stderr > _ROUGHEST
        needed = n_pooled if is_rough else _SPARE * n_pooled * (pooled_stderr / goal) ** 2
        n_annealed = round_up(int(np.clip(max(needed, n_samples), n_pooled, MOST_ANNEALED)), GROUP)
        for annealed, _, _ in lengthening_runs(
            self.model, self.clamp, n_annealed, goal, rng, workers
        ):
            if annealed.stderr <= goal:
                break
        return annealed, goal


class Pools:
    """A model's pool for each recent clamp. Each follows from the seed, whatever came before."""

    def __init__(self, model: Model, seed: int) -> None:
        self.model = model
        self.seed = seed
        self._kept: dict[bytes, Pool] = {}

    def under(self, clamp: np.ndarray, workers: Workers) -> Pool:
        key = clamp.tobytes()
        pool = self._kept.get(key)
        if pool is None:
            pool = Pool.anneal(self.model, clamp, np.random.default_rng(self.seed), workers)
            recent = list(self._kept.items())[1 - _MOST_POOLS :]
            self._kept = dict([*recent, (key, pool)])  # in one step, for other threads
        return pool
