"""One call's training: its settings, its learning curves, and when it stops."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from skbm._inference.machine import Machine
from skbm._training.health import diagnose
from skbm._training.loop import Clock, Epoch, Learner, State, run_epochs
from skbm._training.settings import Settings, Workload, choose_settings
from skbm._training.stopping import EarlyStopping, Scorer, hold_out
from skbm._training.table import Table
from skbm._utils.checks import check_number, check_option
from skbm._utils.threads import Workers

CURVES = ("epoch", "learning_rate", "train_loss", "validation_score")
_CHECKPOINTS = 50
_PROBE_ROWS = 128

LearnerMaker = Callable[[Table, np.ndarray, Settings, np.random.Generator], Learner]


class Outcome(NamedTuple):
    machine: Machine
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
        params: dict[str, Any],
        memory: State,
        make_learner: LearnerMaker,
        scorer: Scorer,
        streaming: bool,
    ) -> None:
        self.clock, validation, layer = Clock(*memory["clock"]), None, table.layer
        fraction = check_number(
            params["validation_fraction"], "validation_fraction", 0, 1, "neither"
        )
        if (
            check_option(params["early_stopping"], "early_stopping", (False, True))
            and not streaming
        ):
            table, validation = hold_out(table, fraction, self.clock.seed)
        self.table = table
        # Weights count as repeats, unless they are so small that they must be shares.
        self.weight = float(max(table.weights.sum(), len(table)))
        self.totals = table.totals() * (self.weight / table.weights.sum())
        if streaming:
            self.weight, self.totals = (
                self.weight + memory["weight"],
                self.totals + memory["totals"],
            )
        visible_base = layer.fields_for(*self.totals)
        work = Workload(
            n_rows=len(table),
            n_effective=self.weight,
            n_visible=layer.n_units,
            n_hidden=params["n_components"],
            entropy=layer.entropy(visible_base),
            gap_share=1 - self.totals[1].mean() / self.weight,
            n_gaussian=len(layer.gaussian.units),
            n_classes=table.n_classes,
            streaming=streaming,
        )
        self.settings = choose_settings(params, work)
        if memory["optimizer"] != self.settings.optimizer:
            self.clock = self.clock._replace(updates=0)

        self.rng = np.random.default_rng([self.clock.seed, self.clock.epochs, 1])
        self.learner = make_learner(table, visible_base, self.settings, self.rng)
        self.probe = table.sample(_PROBE_ROWS, self.rng)
        self.probe_values = self.probe.draw_with_labels(slice(None), self.rng)
        self.stopping = validation and EarlyStopping(table, validation, scorer, self.rng)
        self.curves: dict[str, list[float]] = {name: [] for name in CURVES}
        self.n_iter = 0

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
        every = -(-self.settings.n_iter // _CHECKPOINTS)
        for epoch in run_epochs(self.learner, self.table, self.settings, self.clock, workers):
            self.clock, self.n_iter = epoch.clock, epoch.number
            if epoch.number % every == 0 or epoch.number == self.settings.n_iter:
                self._checkpoint(epoch)
            yield epoch
            if self.finished:
                return

    def _checkpoint(self, epoch: Epoch) -> None:
        loss = np.average(
            self.learner.loss(self.probe_values, self.rng), weights=self.probe.weights
        )
        score = float(self.stopping.check(self.learner)) if self.stopping else np.nan
        point = epoch.clock.epochs, epoch.learning_rate, float(loss), score
        for name, value in zip(CURVES, point, strict=True):
            self.curves[name].append(value)

    def outcome(self, best: bool) -> Outcome:
        """The model as it stands, or if ``best``, the one that early stopping kept."""
        kept = self.stopping.best if best and self.stopping else None
        machine, state = kept or (self.learner.machine(), self.learner.state())
        memory = {
            "clock": list(self.clock),
            "weight": self.weight,
            "totals": self.totals,
            "optimizer": self.settings.optimizer,
            "learner": state,
        }
        return Outcome(machine, memory, self.curves, self.n_iter, self.learner.settings)

    def trouble(self, machine: Machine) -> str | None:
        rows = self.probe_values, self.probe.weights
        return diagnose(machine, *rows, self.learner.visible_base, self.settings, self.rng)
