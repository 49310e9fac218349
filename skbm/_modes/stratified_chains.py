"""Training's chains, for clusters with empty space between them: stratified sampling.

Plain chains cannot cross that space, and so say nothing of how much weight each side has. Here each
stratum keeps some chains, and an estimate of its share. That estimate follows the chains' change of
log weight at each update, moves with any chain that leaves, and is measured now and then by AIS.

The likelihood's gradient has a part within the strata and a part between them. The second is far
stiffer and noisier, and would fill Adam's second moments and stall the first. So the chains of
stratum k weigh

    (its share of the batch) + gain * (its share of the model - its share of the rows).
"""

import numpy as np

from skbm._algorithms.ais import allot_chains, blank_row, log_sums, run_ais
from skbm._models.interface import Model, Population
from skbm._models.modes import Modes
from skbm._modes.calibration import beyond_noise
from skbm._utils.threads import Workers

_ANNEALED_CHAINS = 96
_ANNEALING_STEPS = 40
MEASURING_SWEEPS = 2 * _ANNEALED_CHAINS * _ANNEALING_STEPS  # about what ``measure_shares`` costs
_REDEALS = 0.2  # of the updates; dealing the chains out again costs half as much as sweeping them
_GAIN = 0.07  # more makes the shares swing, and less leaves them wrong for too long
_DEEPEST = 10  # nats; a stratum that lies further below its share is pulled up no harder
_AT_ONE = np.ones((1, 1))


def count_chains(modes: Modes, n_chains: int) -> np.ndarray:
    """Two for each stratum, and the others nearly by the rows' shares."""
    n_others = max(n_chains - 2 * modes.n_strata, modes.n_strata)
    others = allot_chains(modes.stratum_shares**2, n_others)
    return 2 + np.bincount(others, minlength=modes.n_strata)


class StratifiedChains:
    """``quotas`` is from ``count_chains``. ``log_shares`` are the chains' parts of the model."""

    def __init__(
        self, modes: Modes, quotas: np.ndarray, chains: Population, log_shares: np.ndarray
    ) -> None:
        self.modes = modes
        self.quotas = quotas
        self.chains = chains
        self.log_shares = log_shares
        self.strata = modes.nearest_stratum(chains.states())  # of each chain

    def _stratum_log_shares(self) -> np.ndarray:
        return log_sums(self.strata, self.log_shares, self.modes.n_strata)

    def _counts(self) -> np.ndarray:
        return np.bincount(self.strata, minlength=self.modes.n_strata)

    def _share_out(self, stratum_log_shares: np.ndarray) -> None:
        each = stratum_log_shares[self.strata] - np.log(self._counts()[self.strata])
        self.log_shares = each - np.logaddexp.reduce(each)

    def _fill_quotas(self, strata: np.ndarray, merits: np.ndarray) -> np.ndarray:
        """The best candidates of each stratum, repeated if need be. Others stand in for none."""
        ranked = np.argsort(-merits)
        by_stratum = []
        for stratum, quota in enumerate(self.quotas):
            own = ranked[strata[ranked] == stratum]
            if len(own):
                by_stratum.append(np.resize(own, quota))
        chosen = np.concatenate(by_stratum)
        spare = ranked[~np.isin(ranked, chosen)]
        return np.concatenate([chosen, spare, ranked])[: self.quotas.sum()]

    def sweep(self, n_sweeps: int, rng: np.random.Generator, workers: Workers) -> None:
        """Now and then, a stratum that has lost half of its chains gets copies of the rest."""
        self.chains.sweep(np.ones((n_sweeps, 1)), workers)
        self.strata = self.modes.nearest_stratum(self.chains.states())
        log_shares = self._stratum_log_shares()
        counts = self._counts()
        if rng.random() < _REDEALS and ((counts > 0) & (2 * counts <= self.quotas)).any():
            chosen = self._fill_quotas(self.strata, rng.random(len(self.strata)))
            self.chains = self.chains.take(chosen, rng)
            self.strata = self.strata[chosen]
        self._share_out(log_shares)
        self._log_weights = self.chains.log_weights(_AT_ONE, workers)[0]

    def gradient_weights(self, batch_shares: np.ndarray) -> np.ndarray:
        """The chains' weights in the gradient, given the strata's shares of the batch."""
        wanted = self.modes.stratum_shares
        counts = self._counts()
        log_ratios = (self._stratum_log_shares() - np.log(wanted)).clip(-_DEEPEST)
        # Below its share a stratum's error is logarithmic, so that a lost one is soon pulled up.
        errors = wanted * np.where(log_ratios > 0, np.expm1(log_ratios), log_ratios) * (counts > 0)
        of_strata = batch_shares + _GAIN * (errors - errors.sum() * wanted)
        weights = (of_strata / counts.clip(1))[self.strata]
        # The part of a stratum that has no chains goes to all the others.
        unclaimed = 1 - weights.sum()
        return (weights + unclaimed * np.exp(self.log_shares.clip(-30))).astype(np.float32)

    def follow_update(self, workers: Workers) -> None:
        """Within a stratum the chains mix, so their mean gain of log weight is the stratum's."""
        gains = self.chains.log_weights(_AT_ONE, workers)[0] - self._log_weights
        mean_gains = np.bincount(self.strata, gains, self.modes.n_strata) / self._counts().clip(1)
        self._share_out(self._stratum_log_shares() + mean_gains)

    def measure_shares(
        self, model: Model, rng: np.random.Generator, workers: Workers
    ) -> np.ndarray:
        """Corrects the shares by AIS. Returns the states for new chains, in every stratum."""
        row = blank_row(model)
        annealed = run_ais(model, row, _ANNEALED_CHAINS, _ANNEALING_STEPS, rng, workers)
        ends = self.modes.nearest_stratum(annealed.chains.states())
        measured, stderrs = annealed.log_shares(ends, self.modes.n_strata)
        tracked = np.where(self._counts() > 0, self._stratum_log_shares(), measured)
        with np.errstate(invalid="ignore"):
            changes = np.nan_to_num(measured - tracked, posinf=0, neginf=0)

        # The chains in hand rank above the annealed ones, whose shares are at most 1.
        merits = np.append(2 + rng.random(len(self.strata)), annealed.shares)
        strata = np.concatenate([self.strata, ends])
        chosen = self._fill_quotas(strata, merits)
        self.strata = strata[chosen]
        self._share_out(tracked + beyond_noise(changes, stderrs))
        return np.vstack([self.chains.states(), annealed.chains.states()])[chosen]
