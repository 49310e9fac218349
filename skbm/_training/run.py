"""One call's training: its settings, its learning curves, and when it stops."""

import warnings
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from skbm._models.interface import Model
from skbm._models.modes import Modes
from skbm._training.balance import balanced
from skbm._training.clusters import find_modes, rows_to_cluster
from skbm._training.fills import Fills
from skbm._training.health import Trouble, find_trouble
from skbm._training.learner import Learner, State, Trainer
from skbm._training.loop import Clock, Epoch, run_epochs
from skbm._training.settings import Settings, Workload, choose_settings, is_auto
from skbm._training.stopping import EarlyStopping, Scorer, hold_out
from skbm._training.table import Table
from skbm._utils.checks import check_number, check_option
from skbm._utils.threads import Workers

CURVES = ("epoch", "learning_rate", "train_loss", "validation_score")
_CHECKPOINTS = 50
_PROBE_ROWS = 128
_CHECK_SHARE = 0.02  # of training's sweeps, for each of the walks after it
_STOPPING_SHARE = 0.3  # of training's sweeps, for the checks of early stopping
_SWEEP_COST_A_MINUTE = 4e11  # of training, whose sweeps are cheaper than exact ones
_LONG_MINUTES = 5
_SOME_APART = 0.05
_MOSTLY_JOINED = 0.25  # with more rows in separate clusters, even features need them weighed
_MOST_WEIGHT = 1e12  # more rows than any table holds; float32 could not take their rarest rates

TrainerMaker = Callable[
    [Table, np.ndarray, Modes, Settings, np.random.Generator], tuple[Trainer, Model]
]


class Outcome(NamedTuple):
    model: Model
    memory: State  # what a later run needs to carry on
    curves: dict[str, list[float]]  # of this run alone
    n_iter: int
    settings: Settings


def first_memory(seed: int) -> State:
    return {"clock": [seed, 0, 0], "weight": 0.0, "totals": 0.0, "optimizer": None}


class Run:
    def __init__(
        self,
        table: Table,
        validation: Table | None,
        params: dict[str, Any],
        memory: State,
        make_trainer: TrainerMaker,
        scorer: Scorer | None,
        streaming: bool,
        varies: bool,
        workers: Workers,
    ) -> None:
        self.clock, visible = Clock(*memory["clock"]), table.visible
        fraction = check_number(
            params["validation_fraction"], "validation_fraction", 0, 1, "neither"
        )
        if (
            check_option(params["early_stopping"], "early_stopping", (False, True))
            and not streaming
            and validation is None
        ):
            table, validation = hold_out(table, fraction, self.clock.seed)
        self.table, self.workers = table, workers
        # Weights count as repeats, unless they are so small that they must be shares.
        self.weight = float(np.clip(table.weights.sum(), len(table), _MOST_WEIGHT))
        self.totals = table.totals() * self.weight
        if streaming:
            self.weight, self.totals = (
                self.weight + memory["weight"],
                self.totals + memory["totals"],
            )
        visible_base = visible.fields_for(*self.totals)
        self.modes = modes = self._modes(memory, streaming)
        apart = 1 - np.bincount(modes.strata, modes.shares).max()
        for_features = params.get("favours_features") and not streaming and apart < _MOSTLY_JOINED
        work = Workload(
            n_rows=len(table),
            n_effective=self.weight,
            n_visible=visible.n_units,
            n_hidden=params["n_components"],
            entropy=visible.entropy(visible_base),
            n_gaussian=len(visible.gaussian.units),
            n_classes=table.n_classes,
            streaming=streaming,
            n_columns=np.maximum(visible.sizes / 4, 1).sum(),
            n_levels=table.coder.n_levels,
            mixes_slowly=apart > _SOME_APART or "hidden_layer_sizes" in params,
            varies=varies,
            for_features=bool(for_features and varies and table.is_grey()),
        )
        self.settings = choose_settings(params, work)
        if memory["optimizer"] != self.settings.optimizer:
            self.clock = self.clock._replace(updates=0)

        self.rng = np.random.default_rng([self.clock.seed, self.clock.epochs, 1])
        trainer, start = make_trainer(table, visible_base, modes, self.settings, self.rng)
        if is_auto(params["n_iter"]) and not streaming:
            self._warn_if_long(start)
        self.learner = Learner(trainer, start, self.settings, memory.get("learner", {}), self.rng)
        self.fills, self.keeps_fills = None, params["warm_start"] and not streaming
        if table.has_gaps:
            self.fills = Fills(table, start, memory.get("fills", {}), self.rng, workers)
        self.probe = table.sample(_PROBE_ROWS, self.rng)
        self.probe_values = self.probe.draw_with_labels(slice(None), self.rng)
        budget = _STOPPING_SHARE * self._n_sweeps(self.settings.n_iter)
        self.stopping = (
            validation and scorer and EarlyStopping(table, validation, scorer, budget, self.rng)
        )
        self.curves: dict[str, list[float]] = {name: [] for name in CURVES}
        self.n_iter = 0

    def _warn_if_long(self, model: Model) -> None:
        # A step costs about as much as 60 sweeps.
        n_sweeps = self._n_sweeps(self.settings.n_iter) + 60 * self.n_updates
        minutes = n_sweeps * model.sweep_cost / _SWEEP_COST_A_MINUTE
        if minutes > _LONG_MINUTES and self.settings.solver not in ("exact", "pseudolikelihood"):
            warnings.warn(
                f"This fit makes {self.settings.n_iter:,} epochs, which may take about "
                f"{minutes:,.0f} minutes on one thread. Set n_iter to choose its length, n_jobs "
                "to use more threads, or verbose=True to watch it.",
                stacklevel=2,
            )

    def _modes(self, memory: State, streaming: bool) -> Modes:
        """A stream of small chunks is clustered again only as it grows by a fifth."""
        kinds, earlier = self.table.visible.kinds, None
        if streaming and memory.get("modes"):
            modes, self.clustered = Modes.read(kinds, memory["modes"]), memory["clustered"]
            if len(self.table) < _PROBE_ROWS and self.weight < 1.2 * self.clustered:
                return modes
            earlier = modes, self.clustered / max(self.weight - self.clustered, 1)
        self.clustered = self.weight
        rng = np.random.default_rng([self.clock.seed, 0, 2])  # the same rows get the same modes
        some = self.table.sample(rows_to_cluster(self.table.visible.n_units), rng)
        rows = some.draw_with_labels(slice(None), rng)
        return find_modes(kinds, rows, some.weights / some.weights.max(), rng, earlier)

    @property
    def n_updates(self) -> int:
        return self.settings.n_iter * -(-len(self.table) // self.settings.batch_size)

    @property
    def finished(self) -> bool:
        return self.n_iter == self.settings.n_iter or bool(
            self.stopping and self.stopping.overfitting
        )

    def epochs(self, workers: Workers) -> Iterator[Epoch]:
        """Yields after each epoch, until the last or until the model overfits."""
        every = -(
            -self.settings.n_iter // (self.stopping.n_checks if self.stopping else _CHECKPOINTS)
        )
        for epoch in run_epochs(self.learner, self.table, self.fills, self.clock, workers):
            self.clock, self.n_iter = epoch.clock, epoch.number
            if epoch.number % every == 0 or epoch.number == self.settings.n_iter:
                self._checkpoint(epoch)
            yield epoch
            if self.finished:
                return

    def _checkpoint(self, epoch: Epoch) -> None:
        loss = np.average(
            self.learner.trainer.loss(self.probe_values, self.rng), weights=self.probe.weights
        )
        score = float(self.stopping.check(self.learner)) if self.stopping else np.nan
        point = epoch.clock.epochs, epoch.learning_rate, float(loss), score
        for name, value in zip(CURVES, point, strict=True):
            self.curves[name].append(value)

    def outcome(self, best: bool) -> Outcome:
        """The model as it stands, or if ``best``, the one that early stopping kept."""
        kept = self.stopping.best if best and self.stopping else None
        model, state = kept or (self.learner.trainer.model(), self.learner.state())
        settings = self.settings
        # Without weights in training, even clusters that chains cross between drift apart.
        strata = np.arange(len(self.modes)) if settings.for_features else self.modes.strata
        # Only a rate that has fallen to zero marks an end. Otherwise training would carry on.
        if best and settings.decay == "linear" and settings.balances and strata.any():
            n_inputs = self.table.coder.visible.n_units
            model = balanced(model, strata, n_inputs, self._check_budget, self.rng, self.workers)
        memory = {
            "clock": list(self.clock),
            "weight": self.weight,
            "totals": self.totals,
            "optimizer": self.settings.optimizer,
            "learner": state,
            "modes": self.modes.state(),
            "clustered": self.clustered,
            "fills": self.fills.state() if self.fills and self.keeps_fills else {},
        }
        return Outcome(model, memory, self.curves, self.n_iter, self.settings)

    def _n_sweeps(self, n_iter: int) -> float:
        """The work of so many epochs, in which a row costs two sweeps of a chain."""
        settings, n_batches = self.settings, self.n_updates // self.settings.n_iter
        per_update = settings.n_chains * settings.n_levels * settings.n_sweeps
        return n_iter * (n_batches * per_update + 2 * len(self.table))

    @property
    def _check_budget(self) -> float:
        return _CHECK_SHARE * self._n_sweeps(self.n_iter)

    def trouble(self, model: Model) -> Trouble | None:
        rows = self.probe_values, self.probe.weights / self.probe.weights.max(), len(self.table)
        return find_trouble(model, *rows, self.settings, self._check_budget, self.rng, self.workers)
