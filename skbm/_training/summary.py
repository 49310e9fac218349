"""What the training rows show before there is a plan: their rates, clusters and workload."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from skbm._models.modes import Modes
from skbm._modes.clusters import EarlierModes, find_modes, rows_to_cluster
from skbm._training.dataset import Dataset
from skbm._training.memory import Memory
from skbm._training.randomness import Purpose, generator
from skbm._training.workload import Dependence, Workload, measure_dependence
from skbm._utils.matrices import Matrix, as_dense
from skbm._utils.repeats import count_rows, fewest_rows

_SMALL_CHUNK = 128  # rows
_GROWTH_TO_CLUSTER = 1.2  # a stream of small chunks is clustered again only as it grows so much


class TypicalRows(NamedTuple):
    values: Matrix  # of the visible units
    weights: np.ndarray
    positions: np.ndarray


class Summary:
    """What training knows of the rows as a whole, including a stream's earlier ones."""

    def __init__(
        self, dataset: Dataset, memory: Memory, streaming: bool, modes: Modes | None = None
    ) -> None:
        self.dataset = dataset
        self.seed = memory.seed
        self.streaming = streaming
        self.n_in_hand = float(count_rows(dataset.weights))
        self.n_rows = self.n_in_hand
        self.totals = dataset.totals() * self.n_in_hand
        if streaming:
            self.n_rows += memory.n_rows
            self.totals += memory.totals
        self.visible_base = dataset.visible.fields_for(*self.totals)  # of independent columns
        self.n_clustered = self.n_rows
        self.modes = modes or self._find_modes(memory)

    @cached_property
    def typical(self) -> TypicalRows:
        """The same dataset always gives the same ones."""
        rng = generator(self.seed, Purpose.TYPICAL_ROWS)
        positions = self.dataset.choose(rows_to_cluster(self.dataset.visible.n_units), rng)
        some = self.dataset.subset(positions)
        if some.labels is None and not some.coder.holds_chances:  # then sparse rows stay so
            values = some.read(slice(None))
        else:
            values = some.draw_with_labels(slice(None), rng)
        return TypicalRows(values, some.weights / some.weights.max(), positions)

    def _find_modes(self, memory: Memory) -> Modes:
        kinds = self.dataset.visible.kinds
        earlier = None
        if self.streaming and memory.modes and memory.n_clustered:
            modes = Modes.read(kinds, memory.modes)
            has_grown = self.n_rows >= _GROWTH_TO_CLUSTER * memory.n_clustered
            if len(self.dataset) < _SMALL_CHUNK and not has_grown:
                self.n_clustered = memory.n_clustered
                return modes
            n_since = max(self.n_rows - memory.n_clustered, 1)
            earlier = EarlierModes(modes, memory.n_clustered / n_since)
        # A cluster's size is counted in typical rows, each of which stands for some repeats.
        fewest = 0.9 * fewest_rows(self.n_rows) * len(self.dataset) / self.n_in_hand
        rng = generator(self.seed, Purpose.CLUSTERS)
        return find_modes(kinds, self.typical.values, self.typical.weights, rng, earlier, fewest)

    def _dependence(self) -> Dependence:
        visible = self.dataset.visible
        if not visible.all_binary:
            return Dependence()
        rows = self.typical.values
        if self.dataset.has_missing:
            rows = as_dense(rows)
            rows = np.where(np.isnan(rows), visible.mean(self.visible_base), rows)
        return measure_dependence(rows, self.typical.weights)

    def workload(self) -> Workload:
        dataset = self.dataset
        visible = dataset.visible
        labels = dataset.labels
        return Workload(
            reading=dataset.coder.reading,
            images=dataset.coder.images,
            is_grey=dataset.coder.is_grey,
            n_rows=len(dataset),
            n_effective=self.n_rows,
            n_distinct=self.n_rows * len(dataset) / self.n_in_hand,
            n_visible=visible.n_units,
            n_columns=np.maximum(visible.sizes / 4, 1).sum(),
            n_gaussian=len(visible.gaussian.units),
            n_levels=dataset.coder.n_levels,
            entropy=max(visible.entropy(self.visible_base), 1e-9),
            n_strata=self.modes.n_strata,
            apart=1 - self.modes.stratum_shares.max(),
            dependence=self._dependence,
            n_classes=dataset.n_classes,
            labelled=0 if labels is None else np.average(labels >= 0, weights=dataset.weights),
            varies=dataset.varies or bool(dataset.n_classes),
            streaming=self.streaming,
        )
