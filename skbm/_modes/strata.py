"""A free phase for clusters with empty space between them, which chains cannot cross.

Plain chains would say nothing of how much weight each side has. So each stratum keeps some chains.
Its share follows their change of log weight at each update, moves with any chain that leaves, and
is measured afresh now and then by AIS.

The likelihood's gradient has a part within the strata and a part between them. The second is far
stiffer and noisier, and would fill Adam's second moments and stall the first. So a stratum's chains
weigh as much as its rows in the batch, plus only ``_GAIN`` times the error of its share.
"""

import numpy as np

from skbm._algorithms.ais import blank_row, log_sums, run_ais, spread
from skbm._models.interface import Model, Population
from skbm._models.modes import Modes
from skbm._utils.threads import Workers

_WALKS = 96
_STEPS = 40
SURVEY_SWEEPS = 2 * _WALKS * _STEPS  # about what a survey costs
_REFILLS = 0.2  # of the updates; dealing the chains out again costs half as much as sweeping them
_GAIN = 0.07  # more makes the shares swing, and less leaves them wrong for too long
_DEEPEST = 10  # nats: a stratum further below its share is pulled up no harder
_AT_ONE = np.ones((1, 1))


def count_chains(modes: Modes, n_chains: int) -> np.ndarray:
    """Two for each stratum, and the others nearly by the data's shares."""
    shares = np.bincount(modes.strata, modes.shares)
    rest = spread(shares**2, max(n_chains - 2 * len(shares), len(shares)))
    return 2 + np.bincount(rest, minlength=len(shares))


class Strata:
    """``log_shares`` are the chains' own, and ``wanted`` is ``count_chains``."""

    def __init__(
        self, modes: Modes, wanted: np.ndarray, chains: Population, log_shares: np.ndarray
    ) -> None:
        self.modes = modes
        self.wanted = wanted
        self.chains = chains
        self.log_shares = log_shares
        self.labels = self._label(chains)
        self.data_shares = np.bincount(modes.strata, modes.shares)

    def _label(self, chains: Population) -> np.ndarray:
        return self.modes.strata[self.modes.nearest(chains.states())]

    def _totals(self) -> np.ndarray:
        return log_sums(self.labels, self.log_shares, len(self.wanted))

    def _counts(self) -> np.ndarray:
        return np.bincount(self.labels, minlength=len(self.wanted))

    def _share_out(self, totals: np.ndarray) -> None:
        each = totals[self.labels] - np.log(self._counts()[self.labels])
        self.log_shares = each - np.logaddexp.reduce(each)

    def _choose(self, labels: np.ndarray, merits: np.ndarray) -> np.ndarray:
        """The wanted number of candidates from each stratum that has any, the best first."""
        order = np.argsort(-merits)
        found = [order[labels[order] == stratum] for stratum in range(len(self.wanted))]
        pairs = zip(found, self.wanted, strict=True)
        chosen = np.concatenate([np.resize(some, count) for some, count in pairs if len(some)])
        return np.concatenate([chosen, order[~np.isin(order, chosen)], order])[: self.wanted.sum()]

    def sweep(
        self, n_sweeps: int, seen: np.ndarray, rng: np.random.Generator, workers: Workers
    ) -> np.ndarray:
        """Returns the chains' parts of the free phase, given the strata's parts of the batch."""
        self.chains.sweep(np.ones((n_sweeps, 1)), workers)
        self.labels = self._label(self.chains)
        totals = self._totals()
        counts = self._counts()
        if rng.random() < _REFILLS and ((counts > 0) & (2 * counts <= self.wanted)).any():
            chosen = self._choose(self.labels, rng.random(len(self.labels)))
            self.chains = self.chains.take(chosen, rng)
            self.labels = self.labels[chosen]
        self._share_out(totals)
        self._log_weights = self.chains.log_weights(_AT_ONE, workers)[0]
        excess = (self._totals() - np.log(self.data_shares)).clip(-_DEEPEST)
        errors = (
            self.data_shares * np.where(excess > 0, np.expm1(excess), excess) * (self._counts() > 0)
        )
        parts = seen + _GAIN * (errors - errors.sum() * self.data_shares)
        shares = (parts / self._counts().clip(1))[self.labels]
        # The part of a stratum that has lost its chains goes to all the others.
        return (shares + (1 - shares.sum()) * np.exp(self.log_shares.clip(-30))).astype(np.float32)

    def reweigh(self, workers: Workers) -> None:
        """After an update. Within a stratum the chains mix, so their mean gain is the stratum's."""
        gains = self.chains.log_weights(_AT_ONE, workers)[0] - self._log_weights
        means = np.bincount(self.labels, gains, len(self.wanted)) / self._counts().clip(1)
        self._share_out(self._totals() + means)

    def survey(self, model: Model, rng: np.random.Generator, workers: Workers) -> np.ndarray:
        """Corrects the shares by walks from every mode. Returns states that fill every stratum."""
        annealed = run_ais(model, blank_row(model), _WALKS, _STEPS, rng, workers)
        ends = self._label(annealed.chains)
        measured, errors = annealed.log_shares(ends, len(self.wanted))
        tracked = np.where(self._counts() > 0, self._totals(), measured)
        with np.errstate(invalid="ignore"):
            change = np.nan_to_num(measured - tracked, posinf=0, neginf=0)
        # So short a walk is rough, and overrules a running share only by what passes its error.
        totals = tracked + change * change**2 / (change**2 + errors**2 + 1e-9)
        labels = np.concatenate([self.labels, ends])
        chosen = self._choose(labels, np.append(2 + rng.random(len(self.labels)), annealed.shares))
        self.labels = labels[chosen]
        self._share_out(totals)
        return np.vstack([self.chains.states(), annealed.chains.states()])[chosen]
