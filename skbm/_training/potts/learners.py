"""A Potts model's two learners.

One follows the pseudolikelihood (Ekeberg and others 2013), which needs the data alone. The other
follows the likelihood with persistent chains (Figliuzzi, Barrat-Charlaix and Weigt 2018).
"""

import numpy as np

from skbm._models.potts.model import PottsModel
from skbm._training import restarts
from skbm._training.loop import Curves, Horizon
from skbm._training.plan import Plan
from skbm._training.potts.optimisers import Adam, NaturalGradient
from skbm._training.potts.trainer import FamilyTrainer, PottsTrainer

_POOLED = 10  # looks at the chains behind each Pearson correlation
_PATIENCE = 3  # checks
_LEAST_SLOPE = 0.9  # a correlation alone is near 1 as soon as the pattern is right, however faint
_FRESH_SHARE = 0.1  # of training's sweeps
_PROBE_ROWS = 256


def count_cycles(plan: Plan, trainer: FamilyTrainer) -> float:
    n_sweeps = 5 + plan.n_sweeps * (plan.solver == "pcd")
    return plan.n_iter * (
        plan.n_chains * n_sweeps * trainer.tiles.sweep_cost + 30 * trainer.couplings.size
    )


class PottsLearner:
    check_every = 50

    def __init__(self, trainer: FamilyTrainer, plan: Plan, rng: np.random.Generator) -> None:
        self.trainer = trainer
        self.plan = plan
        self.rng = rng
        self.n_updates = 0
        self._probe = trainer.symbols[trainer.draw_rows(_PROBE_ROWS, rng)]

    def _step(self, rate: float) -> None:
        raise NotImplementedError

    def advance(self, done: int, horizon: Horizon) -> float:
        rate = self.plan.learning_rate * float(horizon.pace(done))
        self.n_updates = done + 1
        self._step(rate)
        self.trainer.workers.report(1, "update")
        return rate

    def measure(self) -> dict[str, float]:
        scores = self.trainer.model().site_log_likelihoods(self._probe, self.trainer.workers)
        loss = float(-scores.sum(axis=1).mean())
        return {"update": self.n_updates, "train_loss": loss, "pearson": np.nan, "slope": np.nan}

    def review(self, done: int, curves: Curves, horizon: Horizon) -> Horizon:
        return horizon


class FollowsData(PottsLearner):
    """The pseudolikelihood, by Adam."""

    def __init__(self, trainer: FamilyTrainer, plan: Plan, rng: np.random.Generator) -> None:
        super().__init__(trainer, plan, rng)
        self.adam = Adam(trainer, plan.alpha)

    def _step(self, rate: float) -> None:
        trainer = self.trainer
        size = self.plan.batch_size
        rows = np.arange(len(trainer.shares))
        shares = trainer.shares
        if len(rows) > size:
            rows, counts = np.unique(trainer.draw_rows(size, self.rng), return_counts=True)
            shares = counts / size
        self.adam.ascend(trainer.pseudolikelihood_gradient(rows, shares), rate)


class FollowsChains(PottsLearner):
    """The likelihood, by persistent chains."""

    def __init__(self, trainer: FamilyTrainer, plan: Plan, rng: np.random.Generator) -> None:
        self.optimiser: Adam | NaturalGradient
        if isinstance(trainer, PottsTrainer):
            self.optimiser = NaturalGradient(trainer, plan.alpha)
        else:
            self.optimiser = Adam(trainer, plan.alpha)
        super().__init__(trainer, plan, rng)
        self.chains = trainer.chains(plan.n_chains, rng)
        self._pooled = np.zeros_like(trainer.wanted)
        self._n_pooled = 0

    def _pool(self) -> None:
        self.trainer.pool(self._pooled)
        self._n_pooled += 1

    def _agreement(self) -> tuple[float, float]:
        pearson, slope = self.trainer.agreement(self._pooled)
        slope /= self._n_pooled
        self._pooled[:] = 0
        self._n_pooled = 0
        return pearson, slope

    def _restart(self) -> None:
        """One chain a turn. No strata weigh the subfamilies, so more would skew their shares."""
        due = np.array([self.n_updates // restarts.INTERVAL % self.plan.n_chains])
        row = self.trainer.symbols[self.trainer.draw_rows(1, self.rng)]
        self.chains.put(due, self.trainer.tiles.one_hot(row))

    def _step(self, rate: float) -> None:
        if self.n_updates % restarts.INTERVAL == 0:
            self._restart()
        self.chains.sweep(np.ones((self.plan.n_sweeps, 1)), self.trainer.workers)
        self.optimiser.ascend(self.trainer.likelihood_gradient(self.chains.symbols()), rate)
        is_due = self.n_updates % (self.check_every // _POOLED) == 0
        if is_due or self.n_updates == self.plan.n_iter:
            self._pool()

    def measure(self) -> dict[str, float]:
        pearson, slope = self._agreement()
        self.trainer.workers.show(f"Pearson {pearson:.3f}")
        return super().measure() | {"pearson": pearson, "slope": slope}

    def review(self, done: int, curves: Curves, horizon: Horizon) -> Horizon:
        """Starts to cool once the chains reach the target, or get no nearer to the data."""
        pearsons = np.array(curves["pearson"])
        slopes = np.array(curves["slope"])
        if done >= horizon.cools_at or len(pearsons) < 2 * _PATIENCE:
            return horizon
        misfits = 1 - 2 * slopes + (slopes / pearsons.clip(1e-3)) ** 2  # over the data's own square
        earlier, recent = misfits[-2 * _PATIENCE :].reshape(2, -1).mean(axis=1)
        target = self.plan.target_pearson
        reached = pearsons[-1] >= target and slopes[-1] >= _LEAST_SLOPE
        if not (reached or (target < 1 and recent > 0.98 * earlier)):
            return horizon
        n_checks = round(done / (1 - self.plan.cooling) / self.check_every)
        return Horizon(done, min(horizon.ends_at, n_checks * self.check_every))

    def fresh_pearson(self, model: PottsModel) -> float:
        """Training chains can keep up with the data in a model whose equilibrium does not."""
        trainer = self.trainer
        trainer.adopt_fields(model)
        chains = trainer.chains(self.plan.n_chains, self.rng)
        spacing = int(_FRESH_SHARE * self.n_updates * self.plan.n_sweeps / (2 * _POOLED)) + 1
        chains.sweep(np.ones((_POOLED * spacing, 1)), trainer.workers)
        for _ in range(_POOLED):
            chains.sweep(np.ones((spacing, 1)), trainer.workers)
            trainer.likelihood_gradient(chains.symbols())
            self._pool()
        pearson, _ = self._agreement()
        return pearson
