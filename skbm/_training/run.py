"""One call's training on a table of rows: from their survey and the plan, to the finished model."""

import math
from collections.abc import Callable
from functools import cached_property
from itertools import pairwise

import numpy as np

from skbm._algorithms.ais import AnnealedChains
from skbm._models.interface import Model
from skbm._models.layered.model import LayeredModel
from skbm._models.modes import Modes
from skbm._modes.audit import Verdict, advise, judge_weights
from skbm._modes.clusters import find_modes, rows_to_cluster
from skbm._modes.ending import Ending
from skbm._modes.false_modes import with_false_modes
from skbm._modes.fidelity import lowest_usual_score
from skbm._modes.profile import Profile, dependence
from skbm._training import restarts
from skbm._training.dataset import Block, Dataset
from skbm._training.free_phases import free_phase
from skbm._training.imputations import Fills
from skbm._training.loop import Curves, Horizon, announce
from skbm._training.memory import restored
from skbm._training.plan import Workload, make_plan
from skbm._training.request import Request
from skbm._training.stopping import EarlyStopping, Scorer, hold_out
from skbm._training.trainer import Start, State, Trainer, is_finite
from skbm._utils.checks import Matrix, as_dense
from skbm._utils.repeats import count_rows, fewest_rows
from skbm._utils.threads import Workers

CURVES = ("epoch", "learning_rate", "train_loss", "validation_score")
_CHECKPOINTS = 50
_PROBE_ROWS = 128
_CHECK_SHARE = 0.02  # of training's sweeps, for each of the walks after it
_STOPPING_SHARE = 0.3  # of training's sweeps, for the checks of early stopping
_STEP_SWEEPS = 60  # what an optimiser's step costs
_STREAMING_HALF_LIFE = 300  # updates after which a rate with no horizon has fallen to 1 / sqrt(2)


def _with_shifted_label(model: Model, shifts: np.ndarray) -> Model:
    return model.tilted(np.pad(shifts, (model.visible.n_units - len(shifts), 0)))


class Run:
    """A ``Learner``. ``memory`` is what an earlier run left, for this one to carry on from.

    A ``trial`` is a classifier's run on one fold, whose owner scores it.
    """

    def __init__(
        self,
        dataset: Dataset,
        request: Request,
        make_trainer: Callable[[Start], tuple[Trainer, Model]],
        memory: State,
        workers: Workers,
        earlier: Model | None = None,
        streaming: bool = False,
        validation: Dataset | None = None,
        scorer: Scorer | None = None,
        trial: bool = False,
    ) -> None:
        self.seed, self.n_epochs, self.age = memory["clock"]
        if request.early_stopping and not streaming and not trial and validation is None:
            dataset, validation = hold_out(dataset, request.validation_fraction, self.seed)
        self.dataset = dataset
        self.workers = workers
        self.weight = float(count_rows(dataset.weights))
        self.totals = dataset.totals() * self.weight + (memory["totals"] if streaming else 0)
        self.weight += streaming * memory["weight"]
        self.visible_base = visible_base = dataset.visible.fields_for(*self.totals)
        if trial:  # it serves only p(y | x), which needs no clusters
            self.modes = Modes(
                dataset.visible, np.ones(1), dataset.visible.mean(visible_base[None])
            )
        else:
            self.modes = self._modes(memory, streaming)
        if request.weighs_phantoms:
            assert earlier and earlier.modes
            self.modes = earlier.modes
        elif request.weighs_every_cluster:
            self.modes = self.modes.separated()
        self.plan = plan = make_plan(request, self._workload(visible_base, streaming))
        self.n_batches = -(-len(dataset) // plan.batch_size)
        self.age *= memory["optimizer"] == plan.optimizer  # in updates

        self.rng = rng = np.random.default_rng([self.seed, self.n_epochs, 1])
        state = restored(memory["learner"])
        if earlier and memory.get("class_shifts") is not None:
            earlier = _with_shifted_label(earlier, -memory["class_shifts"])
        self.trainer, start = make_trainer(
            Start(dataset, visible_base, self.modes, plan, earlier, state, rng, workers)
        )
        if plan.solver not in ("exact", "pseudolikelihood") and not (streaming or trial):
            n_sweeps = self._n_sweeps(plan.n_iter) + _STEP_SWEEPS * self.n_updates
            announce(plan, n_sweeps * start.sweep_cost / 2)  # they are cheaper than exact sweeps
        self.free_phase = free_phase(self.trainer, start, plan, state, rng)
        self.fills = (
            Fills(dataset, start, memory.get("fills", {}), rng, workers)
            if dataset.has_missing and plan.generative
            else None
        )
        self.probe = dataset.sample(_PROBE_ROWS, rng)
        self.probe_values = self.probe.draw_with_labels(slice(None), rng)
        budget = _STOPPING_SHARE * self._n_sweeps(plan.n_iter)
        self.stopping = (
            validation and scorer and EarlyStopping(dataset, validation, scorer, budget, rng)
        )
        self.check_every = -(
            -max(plan.n_iter, 1) // (self.stopping.n_checks if self.stopping else _CHECKPOINTS)
        )

    def _workload(self, visible_base: np.ndarray, streaming: bool) -> Workload:
        dataset = self.dataset
        visible = self.dataset.visible
        labels = self.dataset.labels
        return Workload(
            reading=dataset.coder.reading,
            images=dataset.coder.images,
            is_grey=dataset.coder.is_grey,
            n_rows=len(dataset),
            n_effective=self.weight,
            n_distinct=self.weight * len(dataset) / float(count_rows(dataset.weights)),
            n_visible=visible.n_units,
            n_columns=np.maximum(visible.sizes / 4, 1).sum(),
            n_gaussian=len(visible.gaussian.units),
            n_levels=dataset.coder.n_levels,
            entropy=max(visible.entropy(visible_base), 1e-9),
            n_strata=self.modes.strata.max() + 1,
            apart=1 - np.bincount(self.modes.strata, self.modes.shares).max(),
            dependence=self._dependence,
            n_classes=dataset.n_classes,
            labelled=0 if labels is None else np.average(labels >= 0, weights=dataset.weights),
            varies=dataset.varies or bool(dataset.n_classes),
            streaming=streaming,
        )

    def _modes(self, memory: State, streaming: bool) -> Modes:
        """A stream of small chunks is clustered again only as it grows by a fifth."""
        kinds = self.dataset.visible.kinds
        earlier = None
        if streaming and "clustered" in memory:
            modes = Modes.read(kinds, memory["modes"])
            self.clustered = memory["clustered"]
            if len(self.dataset) < _PROBE_ROWS and self.weight < 1.2 * self.clustered:
                return modes
            earlier = modes, self.clustered / max(self.weight - self.clustered, 1)
        self.clustered = self.weight
        rows, weights, _ = self._typical
        # Sizes are counted in these rows, each of which stands for some repeats.
        fewest = (
            0.9 * fewest_rows(self.weight) * len(self.dataset) / count_rows(self.dataset.weights)
        )
        return find_modes(
            kinds, rows, weights, np.random.default_rng([self.seed, 0, 3]), earlier, fewest
        )

    @cached_property
    def _typical(self) -> tuple[Matrix, np.ndarray, np.ndarray]:
        """Some rows, their weights and their positions. The same table gives the same ones."""
        rng = np.random.default_rng([self.seed, 0, 2])
        dataset = self.dataset
        some = dataset.subset(
            positions := dataset.choose(rows_to_cluster(dataset.visible.n_units), rng)
        )
        plain = some.labels is None and not some.coder.holds_chances  # then sparse rows stay so
        rows = some.read(slice(None)) if plain else some.draw_with_labels(slice(None), rng)
        return rows, some.weights / some.weights.max(), positions

    def _dependence(self) -> tuple[float, float]:
        rows, weights, _ = self._typical
        if not self.dataset.visible.all_binary:
            return 0.0, 0.0
        if self.dataset.has_missing:
            rows = np.where(
                np.isnan(rows := as_dense(rows)), self.dataset.visible.mean(self.visible_base), rows
            )
        return dependence(rows, weights)

    @property
    def n_updates(self) -> int:
        return self.plan.n_iter * self.n_batches

    def _n_sweeps(self, n_iter: int) -> float:
        """The work of so many epochs, in which a row costs two sweeps of a chain."""
        per_update = self.plan.n_chains * self.plan.n_temperatures * self.plan.n_sweeps
        return n_iter * (self.n_batches * per_update + 2 * len(self.dataset))

    def _streaming_pace(self, updates: np.ndarray) -> np.ndarray | float:
        """A chunk of one row must not move the weights as far as a whole batch would."""
        plan = self.plan
        fill = len(self.dataset) / (self.n_batches * self.plan.batch_size)
        if not plan.streaming or plan.request.learning_rate_schedule == "constant":
            return 1.0
        share = math.sqrt(fill) if plan.optimizer == "adam" else fill
        return share / np.sqrt(1 + updates * fill / _STREAMING_HALF_LIFE)

    def _update(self, block: Block, rates: np.ndarray, age: int, rng: np.random.Generator) -> None:
        """Steps along a block, which follows ``age`` updates, with pauses to restart chains."""
        turns = range(-age % restarts.INTERVAL, len(rates), restarts.INTERVAL)
        pauses = set(turns) if self.plan.has_persistent_chains else set()
        for first, last in pairwise(sorted({0, *pauses, len(rates)})):
            if not is_finite(self.trainer):
                return
            due = restarts.due_chains(self.free_phase.n_chains, age + first)
            if first in pauses and len(due):
                batch = block.batch(first)
                rows = restarts.WeightedRows(batch.visible_rows(self.plan.n_classes), batch.shares)
                self.free_phase.restart(due, rows, rng, self.workers)
            self.free_phase.update(block.batches(first, last), rates[first:last], rng, self.workers)

    def send_chains_to(self, annealed: AnnealedChains) -> None:
        """Every other chain moves to one of the model's own samples."""
        due = np.arange(0, self.free_phase.n_chains, 2)
        states = annealed.chains.states(annealed.pick(len(due), self.rng)[0])
        rows = restarts.WeightedRows(states[:, : self.dataset.visible.n_units], np.ones(len(due)))
        self.free_phase.restart(due, rows, self.rng, self.workers)

    def advance(self, done: int, horizon: Horizon) -> float:
        plan = self.plan
        fills = self.fills
        batches = np.arange(self.n_batches)
        rng = np.random.default_rng([self.seed, self.n_epochs])
        updates = self.age + batches
        pace = horizon.pace(done + batches / self.n_batches) ** plan.cooling_power
        pace = pace * self._streaming_pace(updates)
        rates = (plan.learning_rate * pace * plan.corrections(updates)).clip(max=1e30).astype("f4")
        for block in self.dataset.epoch(self.n_batches, plan.discriminative > 0, rng):
            block, count = fills.lend(block) if fills else block, len(block.bounds) - 1
            self.trainer.prepare(rates[:count])
            self._update(block, rates[:count], int(updates[0]), rng)
            if fills:
                fills.take_back(block)
            rates = rates[count:]
            updates = updates[count:]
            self.workers.report(count, "update")
            if not is_finite(self.trainer):
                raise ValueError(
                    f"Training diverged in epoch {done + 1}: the weights overflowed. Lower "
                    f"learning_rate (now {plan.learning_rate:g}), or leave it at 'auto'."
                )
        self.n_epochs = self.n_epochs + 1
        self.age = self.age + self.n_batches
        return plan.learning_rate * float(pace[0])

    def measure(self) -> dict[str, float]:
        loss = np.average(
            self.trainer.loss(self.probe_values, self.rng), weights=self.probe.weights
        )
        score = (
            self.stopping.check(self.trainer.model(), self._state()) if self.stopping else np.nan
        )
        return {"epoch": self.n_epochs, "train_loss": float(loss), "validation_score": float(score)}

    def review(self, done: int, curves: Curves, horizon: Horizon) -> Horizon:
        return Horizon(done, done) if self.stopping and self.stopping.overfitting else horizon

    def _state(self) -> State:
        state = self.trainer.state() | self.free_phase.state()
        if not len(self.dataset.visible.gaussian.units):
            state["chains"] = state["chains"].astype(bool)
        return state

    def outcome(self, best: bool = False) -> tuple[Model, State]:
        """The model and the memory as they stand, or if ``best``, as early stopping kept them."""
        kept = self.stopping.best if best and self.stopping else None
        model, state = kept or (self.trainer.model(), self._state())
        if best and self.plan.finishes and self.plan.generative and isinstance(model, LayeredModel):
            model = with_false_modes(model, np.random.default_rng([self.seed, 0, 4]))
        keeps_fills = self.plan.request.warm_start and not self.plan.streaming
        return model, {
            "clock": [self.seed, self.n_epochs, self.age],
            "weight": self.weight,
            "totals": self.totals,
            "optimizer": self.plan.optimizer,
            "learner": state,
            "modes": (model.modes or self.modes).state(),
            "clustered": self.clustered,
            "class_shifts": self.dataset.class_shifts,
            "fills": self.fills.state() if self.fills and keeps_fills else {},
        }

    def ending(self, n_iter: int) -> Ending | None:
        """None if there is no end, or no model of X. Gaps count as their chains now fill them."""
        plan = self.plan
        dataset = self.dataset
        if plan.streaming or not plan.generative:
            return None
        n_inputs = dataset.coder.visible.n_units
        (rows, weights, some) = self._typical
        means = dataset.visible.mean(self.visible_base)[:n_inputs]
        if self.fills:
            rows = np.hstack([self.fills.imputed(dataset, some), as_dense(rows[:, n_inputs:])])
            means = self.fills.means(dataset)
        profile = Profile.of(rows[:, :n_inputs], weights, means, dataset.coder.slopes())
        n_sweeps = plan.finish_share * (
            self._n_sweeps(n_iter) + _STEP_SWEEPS * n_iter * self.n_batches
        )
        seed = int(self.rng.integers(2**62))
        advice = advise(plan, self.modes)
        stray_score = lowest_usual_score(self.modes, rows)
        return Ending(profile.state(), plan.finishes, n_sweeps, advice, seed, stray_score)

    def with_class_weights(self, model: Model) -> Model:
        shifts = self.dataset.class_shifts
        return model if shifts is None else _with_shifted_label(model, shifts)

    def audit(self, model: Model, n_iter: int) -> Verdict:
        rows = self.probe_values, self.probe.weights / self.probe.weights.max(), len(self.dataset)
        budget = _CHECK_SHARE * self._n_sweeps(n_iter)
        return judge_weights(model, *rows, self.plan, budget, self.rng, self.workers)
