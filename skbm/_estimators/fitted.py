"""One version of a fitted model, built once from the estimator's attributes."""

import hashlib
from collections.abc import Callable
from dataclasses import asdict, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from skbm._algorithms import missing_values
from skbm._algorithms.partition import SCORE_STDERR, LogPartition, log_partition
from skbm._algorithms.pool import Pools
from skbm._coding.columns import Columns
from skbm._estimators.encoder import Encoder, timeless_weights, unit_inputs
from skbm._estimators.rows import Costs, Rows
from skbm._kernels.bits import same_bytes
from skbm._models.affine import Affine
from skbm._models.modes import Modes
from skbm._utils.checks import Seed, check_count, check_number, check_seed, check_size
from skbm._utils.matrices import Matrix
from skbm._utils.threads import Workers

Attributes = dict[str, Any]


class HeldWeights(NamedTuple):
    """An estimator's public weights, checked and read as a model."""

    model: Any
    arrays: list[np.ndarray]  # that log Z depends on
    energy_shift: float = 0.0  # the attributes' energy less the model's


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


def digest(arrays: list[np.ndarray]) -> str:
    return hashlib.sha256(b"".join(array.tobytes() for array in arrays)).hexdigest()


def stored_arrays(matrix: Matrix) -> list[np.ndarray]:
    if not sparse.issparse(matrix):
        return [matrix]
    matrix = matrix.tocsr()
    return [matrix.data, matrix.indices, matrix.indptr]


def _snapshot(value: Any) -> Any:
    if isinstance(value, list | tuple) and any(isinstance(part, np.ndarray) for part in value):
        return list(map(_snapshot, value))
    if sparse.issparse(value):
        return value.copy()
    return np.array(value, order="K") if isinstance(value, np.ndarray | list) else value


def _unchanged(value: Any, snapshot: Any) -> bool:
    if isinstance(snapshot, list):
        return (
            isinstance(value, list | tuple)
            and len(value) == len(snapshot)
            and all(map(_unchanged, value, snapshot))
        )
    if sparse.issparse(snapshot):
        return (
            sparse.issparse(value)
            and (value.format, value.shape) == (snapshot.format, snapshot.shape)
            and all(map(np.array_equal, stored_arrays(value), stored_arrays(snapshot)))
        )
    if not isinstance(snapshot, np.ndarray):
        return value is snapshot
    value = np.asarray(value)
    alike = (value.shape, value.strides, value.dtype) == (snapshot.shape, snapshot.strides, float)
    if not alike or snapshot.dtype != float:
        return np.array_equal(value, snapshot)
    return same_bytes(value.ravel("K").view(np.uint8), snapshot.ravel("K").view(np.uint8))


class Version:
    """Users may assign or edit the attributes ``names``, so it keeps a copy to compare."""

    model: Any
    _arrays: list[np.ndarray]  # that log Z depends on

    def __init__(self, attributes: Attributes, names: tuple[str, ...]) -> None:
        self._sources = {name: _snapshot(attributes.get(name)) for name in names}
        self._stored = attributes["_log_z"]
        self._seed = attributes["_seeds"]["score"]

    def is_current(self, attributes: Attributes) -> bool:
        return all(_unchanged(attributes.get(name), kept) for name, kept in self._sources.items())

    @cached_property
    def _digest(self) -> str:
        return digest(self._arrays)

    @cached_property
    def pools(self) -> Pools:
        return Pools(self.model, self._seed)

    def log_partition(
        self, n_jobs: int | None, verbose: int, stderr: float = SCORE_STDERR
    ) -> LogPartition:
        """The model's log Z. It is cached under the weights' digest, so that a pickle keeps it."""
        stderr = check_number(stderr, "stderr", closed="neither")
        kept = self._stored.get(self._digest)
        # An estimate may have failed to reach the error that was asked for, and would fail again.
        if kept is None or stderr < min(kept["estimate"]["stderr"], kept["asked"]):
            with Workers(n_jobs, verbose) as workers:
                rng = np.random.default_rng(self._seed)
                estimate = log_partition(self.model, "auto", rng, workers, stderr)
            kept = self._stored[self._digest] = {"estimate": asdict(estimate), "asked": stderr}
        return LogPartition(**kept["estimate"])


class Fitted(Version):
    """A version of any estimator that codes columns."""

    def __init__(
        self,
        attributes: Attributes,
        names: tuple[str, ...],
        read: Callable[[Attributes, Columns], HeldWeights],
    ) -> None:
        super().__init__(attributes, (*names, "_coding"))
        self.columns = Columns(attributes["_coding"])
        self.encoder = Encoder(attributes["_encoder"], self.columns)
        self.model, self._arrays, energy_shift = read(attributes | self._sources, self.columns)
        self.model.modes = Modes.read(self.model.visible.kinds, attributes["_training"]["modes"])
        # Log Z in the user's units, less the model's own.
        self.log_z_shift = float(np.log(self.columns.scales).sum()) - energy_shift

    @cached_property
    def costs(self) -> Costs:
        return Costs(self.model.row_cost, missing_values.row_cost(self.model))

    @cached_property
    def _rectified(self) -> dict[Any, Affine]:
        assert self.encoder.rectifier
        weights = timeless_weights(self.model, self.columns)
        arrays = self.encoder.rectifier.affine(weights, self.model.hidden_bias)
        return {np.dtype(dtype): Affine(*arrays, dtype) for dtype in (np.float32, np.float64)}

    def hidden_features(self, values: Matrix, has_missing: bool = False) -> np.ndarray:
        if not self.encoder.rectifier:
            if has_missing:
                return missing_values.hidden_means(self.model, values)
            return self.model.hidden_means(values)
        values = unit_inputs(self.model, values, has_missing, self.encoder.state["usual_total"])
        fields = self._rectified[values.dtype](values)
        return np.maximum(fields, 0, out=fields)

    def log_weights(self, rows: Rows, graded: bool = False) -> np.ndarray:
        """Each row's log density in the user's units, plus the model's log Z.

        ``graded`` rows have no density, and serve only to compare models of one coding.
        """
        rows = rows._replace(parsed=rows.parsed.without_parts(rows.columns))
        functions = self.model.log_weights, partial(missing_values.log_weights, self.model)
        found = rows.map(*functions, self.costs, graded=graded)
        return found if graded else found + rows.log_jacobians(self.model)

    def public_log_partition(self, n_jobs: int | None, verbose: int, stderr: float) -> LogPartition:
        found = self.log_partition(n_jobs, verbose, stderr)
        shift = self.log_z_shift
        return replace(found, value=found.value + shift, reverse=found.reverse + shift)
