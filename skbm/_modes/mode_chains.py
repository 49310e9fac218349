"""Markov chains that start from every cluster of the rows, with the clusters' shares as weights."""

from typing import NamedTuple, Self

import numpy as np
from scipy.sparse.csgraph import connected_components
from scipy.special import expit

from skbm._models.interface import Model
from skbm._models.modes import Modes
from skbm._utils.resampling import systematic
from skbm._utils.threads import Workers

ROUND = 25  # sweeps between two looks at the chains
_ROUNDS_TO_CROSS = 4
_LEAST_CROSSING = 0.7  # of the crossings that chains would make if they forgot their start


def _joined_strata(modes: Modes, starts: np.ndarray, ends: np.ndarray) -> Modes:
    """Two strata become one if chains cross freely both ways. Each chain has a start and an end."""
    crossings = np.eye(modes.n_strata) / 2
    np.add.at(crossings, (starts, ends), 1)
    if_forgotten = np.outer(crossings.sum(axis=1), modes.stratum_shares)
    is_common = crossings > np.maximum(_LEAST_CROSSING * if_forgotten, 1)
    _, joined = connected_components(is_common & is_common.T)
    return modes.with_strata(joined[modes.strata])


class ModeChains(NamedTuple):
    states: np.ndarray
    weights: np.ndarray
    modes: Modes  # the model's, with only the strata that its chains cannot cross between

    @classmethod
    def start(cls, model: Model, n_chains: int, rng: np.random.Generator, workers: Workers) -> Self:
        """Each cluster gets one chain, and the others go by the clusters' shares."""
        modes = model.modes
        assert modes is not None
        others = systematic(modes.shares, max(n_chains - len(modes), 0))
        clusters = np.append(np.arange(len(modes)), others)
        rows = model.visible.draw(model.visible.fields_at(modes.means[clusters]), rng)
        chances = expit(model.hidden_fields(rows))
        hidden = rng.random(chances.shape) < chances
        weights = (modes.shares / np.bincount(clusters))[clusters]
        chains = cls(np.hstack([rows, hidden]), weights, modes)
        if modes.n_strata == 1:
            return chains
        chains = chains.swept(model, _ROUNDS_TO_CROSS, rng, workers)
        ends = modes.nearest_stratum(chains.states)
        return chains._replace(modes=_joined_strata(modes, modes.strata[clusters], ends))

    def swept(
        self, model: Model, n_rounds: int, rng: np.random.Generator, workers: Workers
    ) -> Self:
        chains = model.population(len(self.states), rng, self.states)
        chains.sweep(np.ones((n_rounds * ROUND, 1)), workers)
        return self._replace(states=chains.states())

    def weighted_rows(self, n_units: int) -> tuple[np.ndarray, np.ndarray]:
        """The chains' first units, and weights that give each stratum its share of the rows.

        A stratum that has lost all of its chains is represented by the means of its clusters.
        """
        modes = self.modes
        rows = self.states[:, :n_units].astype(np.float32)
        if modes.n_strata == 1:
            return rows, self.weights
        strata = modes.nearest_stratum(self.states)
        held = np.bincount(strata, self.weights, modes.n_strata)
        weights = self.weights * modes.stratum_shares[strata] / held[strata]
        is_lost = held[modes.strata] == 0
        rows = np.vstack([rows, modes.means[is_lost, :n_units]], dtype=np.float32)
        return rows, np.append(weights, modes.shares[is_lost])
