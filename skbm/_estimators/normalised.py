"""What every generative model needs: one cached log Z, and a stream for its samples."""

import hashlib
from abc import abstractmethod
from dataclasses import astuple, replace

import numpy as np
from sklearn.utils.validation import check_is_fitted

from skbm._estimators.base import BaseMachine
from skbm._inference import gaps
from skbm._inference.machine import Machine
from skbm._inference.partition import log_partition, rough_log_partition
from skbm._inference.results import LogPartition
from skbm._training.table import Table
from skbm._utils.checks import Seed, check_count, check_seed, check_size
from skbm._utils.threads import Workers


def next_rng(seeds: dict[str, int], random_state: Seed) -> np.random.Generator:
    """The given seed's generator, or else the next of the model's own stream."""
    if random_state is not None:
        return check_seed(random_state)
    seeds["samples_drawn"] += 1
    return np.random.default_rng([seeds["sample"], seeds["samples_drawn"]])


def check_n_samples(n_samples: int, n_units: int) -> int:
    n_samples = check_count(n_samples, "n_samples")
    check_size(16 * n_samples * n_units, f"n_samples={n_samples}", "Draw them in parts.")
    return n_samples


class NormalisedMachine(BaseMachine):
    @abstractmethod
    def _weight_arrays(self) -> list[np.ndarray]:
        """Everything that log Z depends on."""

    def _energy_shift(self) -> float:
        """The public attributes' energy, less that of ``_machine()``."""
        return 0.0

    def _held_out_scores(
        self, machine: Machine, tables: list[Table], workers: Workers
    ) -> list[float]:
        # One seed for every checkpoint, so that their differences are less noisy than they are.
        rng = np.random.default_rng(self._seeds["score"])
        log_z = rough_log_partition(machine, 500, rng, workers)

        def score(table: Table) -> float:
            def log_weights(part: slice, rng: np.random.Generator) -> np.ndarray:
                values = table.draw_with_labels(part, rng)
                if np.isnan(values).any():
                    return gaps.marginals(machine, values).log_weights
                return machine.log_weights(values)

            cost = machine.gap_cost if table.has_gaps else machine.row_cost
            return table.average(log_weights, cost, rng, workers) - log_z

        return [score(table) for table in tables]

    def _machine_log_partition(self) -> LogPartition:
        check_is_fitted(self)
        digest = hashlib.sha256()
        for array in self._weight_arrays():
            digest.update(array.tobytes())
        cached = self._log_z.get(digest.hexdigest())
        if cached is None:
            rng = np.random.default_rng(self._seeds["score"])
            with Workers(self.n_jobs, self.verbose) as workers:
                cached = list(astuple(log_partition(self._machine(), "auto", rng, workers)))
            self._log_z[digest.hexdigest()] = cached
        return LogPartition(*cached)

    def _public_log_partition(self) -> LogPartition:
        found = self._machine_log_partition()
        shift = float(np.log(self._coding["scales"]).sum()) - self._energy_shift()
        return replace(found, value=found.value + shift, reverse=found.reverse + shift)
