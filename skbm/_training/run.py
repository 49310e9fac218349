"""One run of stochastic gradient ascent on the log-likelihood, for any family but Potts.

For a weight between units i and j, the gradient is

    <s_i s_j> with the visible units clamped to the rows  -  <s_i s_j> running free

(Ackley, Hinton and Sejnowski 1985). A trainer takes the steps, a free phase keeps the chains, and a
run feeds them batches and rates.
"""

import math
from itertools import pairwise

import numpy as np

from skbm._algorithms.ais import AnnealedChains
from skbm._models.interface import Model
from skbm._modes.ending import Ending
from skbm._modes.false_modes import with_false_modes
from skbm._modes.fidelity import stray_threshold
from skbm._modes.profile import Profile
from skbm._training import restarts
from skbm._training.dataset import Block
from skbm._training.diagnosis import expectations
from skbm._training.free_phases import free_phase
from skbm._training.imputations import Imputations
from skbm._training.job import Job
from skbm._training.loop import Curves, Horizon, Loop, adam_correction, announce
from skbm._training.memory import Memory, State
from skbm._training.planner import make_plan
from skbm._training.randomness import Purpose, generator
from skbm._training.stopping import EarlyStopping, hold_out
from skbm._training.summary import Summary
from skbm._training.trainer import Start, is_finite
from skbm._utils.matrices import as_dense

CURVES = ("epoch", "learning_rate", "train_loss", "validation_score")
_CHECKPOINTS = 50
_PROBE_ROWS = 128
_STOPPING_SHARE = 0.3  # of training's sweeps, for the checks of early stopping
_STEP_SWEEPS = 60  # what an optimiser's step costs
_STREAMING_HALF_LIFE = 300  # updates after which a stream's rate has fallen to 1 / sqrt(2)


def with_class_shifts(model: Model, shifts: np.ndarray | None) -> Model:
    """The model, with the shifts added to the biases of the label."""
    if shifts is None:
        return model
    return model.tilted(np.pad(shifts, (model.visible.n_units - len(shifts), 0)))


class Run:
    """One training run, as the ``Learner`` that ``loop.py`` drives."""

    def __init__(self, job: Job) -> None:
        self.job = job
        self.workers = job.workers
        memory = job.memory
        dataset = job.dataset
        validation = job.validation
        stops_early = job.request.early_stopping and not job.streaming
        if stops_early and validation is None:
            dataset, validation = hold_out(dataset, job.request.validation_fraction, memory.seed)
        self.dataset = dataset
        self.summary = Summary(dataset, memory, job.streaming, job.modes)
        self.plan = plan = make_plan(job.request, self.summary.workload(), job.chosen)
        self.n_batches = math.ceil(len(dataset) / plan.batch_size)
        self.n_epochs = memory.n_epochs
        self.age = memory.n_updates if memory.optimizer == plan.optimizer else 0

        self.rng = rng = generator(memory.seed, Purpose.START, memory.n_epochs)
        earlier = job.earlier
        if earlier and memory.class_shifts is not None:
            earlier = with_class_shifts(earlier, -memory.class_shifts)
        base = self.summary.visible_base
        modes = self.summary.modes
        start = Start(dataset, base, modes, plan, earlier, memory.learner, rng, self.workers)
        self.trainer, first_model = job.make_trainer(start)
        self.sweep_cost = first_model.sweep_cost
        self.free_phase = free_phase(self.trainer, first_model, plan, memory.learner, rng)
        self.imputations = None
        if dataset.has_missing and plan.generative_weight:
            stored = memory.imputations
            self.imputations = Imputations(dataset, first_model, stored, rng, self.workers)

        self.probe = dataset.sample(_PROBE_ROWS, rng)
        self.probe_values = self.probe.draw_with_labels(slice(None), rng)
        self.stopping = None
        if stops_early and validation and job.scorer:
            budget = _STOPPING_SHARE * self.n_sweeps(plan.n_iter)
            self.stopping = EarlyStopping(dataset, validation, job.scorer, budget, rng)
        n_checks = self.stopping.n_checks if self.stopping else _CHECKPOINTS
        self.check_every = math.ceil(max(plan.n_iter, 1) / n_checks)

    @property
    def n_updates(self) -> int:
        return self.plan.n_iter * self.n_batches

    def n_sweeps(self, n_iter: int) -> float:
        """The cost of ``n_iter`` epochs, in sweeps of one chain. A row costs as much as two."""
        per_update = self.plan.n_chains * self.plan.n_temperatures * self.plan.n_sweeps
        return n_iter * (self.n_batches * per_update + 2 * len(self.dataset))

    def _work(self, n_iter: int) -> float:
        """The same cost as ``n_sweeps``, with the optimiser's steps added."""
        return self.n_sweeps(n_iter) + _STEP_SWEEPS * n_iter * self.n_batches

    def announce(self) -> None:
        if self.plan.by_chains:  # whose sweeps are cheaper in training than exact ones
            announce(self.plan, self._work(self.plan.n_iter) * self.sweep_cost / 2)

    def _streaming_pace(self, updates: np.ndarray) -> np.ndarray:
        """A chunk of one row must not move the weights as far as a whole batch would."""
        fullness = len(self.dataset) / (self.n_batches * self.plan.batch_size)
        share = math.sqrt(fullness) if self.plan.optimizer == "adam" else fullness
        return share / np.sqrt(1 + updates * fullness / _STREAMING_HALF_LIFE)

    def _rates(self, done: int, horizon: Horizon) -> np.ndarray:
        """The learning rate of each batch, in the epoch that follows ``done`` others."""
        batches = np.arange(self.n_batches)
        pace = horizon.pace(done + batches / self.n_batches) ** self.plan.cooling_power
        if self.plan.slows_with_age:
            pace = pace * self._streaming_pace(self.age + batches)
        return self.plan.learning_rate * pace

    def _update(self, block: Block, rates: np.ndarray, rng: np.random.Generator) -> None:
        """A step for each batch of the block, with pauses to restart chains."""
        pauses = set()
        if self.plan.has_persistent_chains:
            pauses = set(range(-self.age % restarts.INTERVAL, len(rates), restarts.INTERVAL))
        for first, last in pairwise(sorted({0, *pauses, len(rates)})):
            if not is_finite(self.trainer):
                return
            due = restarts.due_chains(self.free_phase.n_chains, self.age + first)
            if first in pauses and len(due):
                batch = block.batch(first)
                rows = restarts.WeightedRows(batch.visible_rows(self.plan.n_classes), batch.shares)
                self.free_phase.restart(due, rows, rng, self.workers)
            self.free_phase.update(block.batches(first, last), rates[first:last], rng, self.workers)

    def advance(self, done: int, horizon: Horizon) -> float:
        plan = self.plan
        rng = generator(self.job.memory.seed, Purpose.UPDATES, self.n_epochs)
        rates = self._rates(done, horizon)
        first_rate = float(rates[0])
        if plan.optimizer == "adam":
            rates = rates * adam_correction(self.age + 1 + np.arange(self.n_batches))
        rates = rates.clip(max=1e30).astype(np.float32)
        for block in self.dataset.epoch(self.n_batches, rng):
            own_rates, rates = np.split(rates, [block.n_batches])
            if plan.discriminative_weight:
                block = self.dataset.with_graded_inputs(block)
            if self.imputations:
                block = self.imputations.lend(block)
            self.trainer.prepare(own_rates)
            self._update(block, own_rates, rng)
            if self.imputations:
                self.imputations.take_back(block)
            self.age += block.n_batches
            self.workers.report(block.n_batches, "update")
            if not is_finite(self.trainer):
                raise ValueError(
                    f"Training diverged in epoch {done + 1}: the weights overflowed. Lower "
                    f"learning_rate (now {plan.learning_rate:g}), or leave it at 'auto'."
                )
        self.n_epochs += 1
        return first_rate

    def train(self, title: str) -> Loop:
        """To the end, under a progress bar."""
        with self.workers.progress(title, self.n_updates, "update"):
            return Loop(self).run()

    def send_chains_to(self, annealed: AnnealedChains) -> None:
        """Every other chain moves to one of the model's own samples."""
        due = np.arange(0, self.free_phase.n_chains, 2)
        (picks,) = annealed.pick(len(due), self.rng)
        rows = annealed.chains.states(picks)[:, : self.dataset.visible.n_units]
        evenly = restarts.WeightedRows(rows, np.ones(len(due)))
        self.free_phase.restart(due, evenly, self.rng, self.workers)

    def measure(self) -> dict[str, float]:
        losses = self.trainer.loss(self.probe_values, self.rng)
        loss = float(np.average(losses, weights=self.probe.weights))
        score = np.nan
        if self.stopping:
            score = float(self.stopping.check(self.trainer.model(), self._learner_state()))
        return {"epoch": self.n_epochs, "train_loss": loss, "validation_score": score}

    def review(self, done: int, curves: Curves, horizon: Horizon) -> Horizon:
        return Horizon(done, done) if self.stopping and self.stopping.is_overfitting else horizon

    def _learner_state(self) -> State:
        state = self.trainer.state() | self.free_phase.state()
        if not len(self.dataset.visible.gaussian.units):
            state["chains"] = state["chains"].astype(bool)
        return state

    def _memory(self, model: Model, learner: State) -> Memory:
        keeps_imputations = self.plan.end.keeps_memory and not self.plan.streaming
        return Memory(
            seed=self.job.memory.seed,
            learner=learner,
            n_epochs=self.n_epochs,
            n_updates=self.age,
            optimizer=self.plan.optimizer,
            n_rows=self.summary.n_rows,
            totals=self.summary.totals,
            modes=(model.modes or self.summary.modes).state(),
            n_clustered=self.summary.n_clustered,
            class_shifts=self.dataset.class_shifts,
            imputations=self.imputations.state()
            if self.imputations and keeps_imputations
            else None,
        )

    def snapshot(self) -> tuple[Model, Memory]:
        """The model and the memory as they stand."""
        model = self.trainer.model()
        return model, self._memory(model, self._learner_state())

    def result(self) -> tuple[Model, Memory]:
        """The same at the end, which may be a checkpoint that early stopping kept."""
        best = self.stopping.best if self.stopping else None
        model, learner = best or (self.trainer.model(), self._learner_state())
        if self.plan.end.finds_false_modes:
            rng = generator(self.job.memory.seed, Purpose.FALSE_MODES)
            model = with_false_modes(model, rng)  # type: ignore[arg-type]
        return model, self._memory(model, learner)

    def ending(self, n_iter: int) -> Ending | None:
        """None for a stream, which has no end, and for a fit that is no model of X."""
        if self.plan.streaming or not self.plan.generative_weight:
            return None
        dataset = self.dataset
        summary = self.summary
        n_inputs = dataset.coder.visible.n_units
        rows = summary.typical.values
        means = dataset.visible.mean(summary.visible_base)[:n_inputs]
        if self.imputations:  # missing values count as their chains now have them
            inputs = self.imputations.rows(dataset, summary.typical.positions)
            rows = np.hstack([inputs, as_dense(rows[:, n_inputs:])])
            means = self.imputations.means(dataset)
        slopes = dataset.coder.slopes()
        return Ending(
            profile=Profile.of(rows[:, :n_inputs], summary.typical.weights, means, slopes),
            calibrates=self.plan.end.calibrates,
            n_sweeps=self.plan.end.share * self._work(n_iter),
            expected=expectations(self.job.request, self.plan, summary.modes),
            seed=int(self.rng.integers(2**62)),
            stray_score=stray_threshold(summary.modes, rows),
        )
