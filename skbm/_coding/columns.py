"""How the user's columns map to visible units and back: the ``visible`` parameter."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse

from skbm._coding.binary import BinaryCoding
from skbm._coding.levels import Levels
from skbm._coding.ordered_bits import OrderedBits
from skbm._coding.relations import Relations
from skbm._coding.sizes import Sizes
from skbm._coding.tails import Tail
from skbm._frames.fields import NUMBERS, Field
from skbm._frames.labels import POOLED
from skbm._frames.schema import Schema
from skbm._frames.timeline import Timeline, part_names
from skbm._kernels.one_hot import write_groups
from skbm._models.units.units import BINARY, GAUSSIAN, Units
from skbm._training.dataset import Smoother
from skbm._utils.checks import Matrix, as_dense, interleave

UNSEEN = -12.0  # the log probability of a value that no training row had: rarer than any that did


class Columns:
    """Binary columns share one coding, Gaussian ones are standardised, and codes become one-hot.

    So do the levels of ordinal columns. ``groups`` has those units, with a column for each of the
    user's. They are the ``visible`` units too, unless the machine needs them as ordered bits.
    In a fit for features, the calendar parts of any times follow as columns of their own.

    ``state`` holds plain values alone, and is what an estimator stores.
    """

    def __init__(self, state: dict[str, Any]) -> None:
        self.state, self.reading = state, state["reading"]  # "bits", "grey", "counts" or "table"
        self.schema = Schema(**state["schema"]) if state["schema"] else None
        self.groups = self.visible = Units(state["kinds"])
        self.bits = BinaryCoding(**state["bits"])
        self.centres = state["centres"]
        self.scales = state["scales"]
        self.codes = state["codes"]
        self.ordinals = {column: Levels(cells) for column, cells in state["ordinals"]}
        self.n_levels = sum(levels.size for levels in self.ordinals.values())
        self.smoothers: dict[int, Smoother] = {
            int(self.groups.starts[c]): levels.smoother for c, levels in self.ordinals.items()
        }
        self.relations = state["relations"] and Relations(state["relations"], self.ordinals)
        self.tails = [Tail(**each) for each in state["tails"]]
        self.blanks: dict[int, float] = dict(state["blanks"])
        self.holds_chances = self.bits.kind == "probability"
        self.images: bool = state["images"]
        self.word_sizes = Sizes(state["word_sizes"]) if state["word_sizes"] else None
        self.timelines = [Timeline(**each) for each in state["timelines"]]
        self.n_given = len(self.schema.fields) if self.schema else len(state["kinds"])
        self.pools = self.schema.having("n_pooled") if self.schema else []
        self.ordered = None
        self.sizes = self.groups.sizes
        if state["as_bits"] and not self.groups.all_binary:
            self.ordered = OrderedBits(
                self.groups, self.ordinals, "categorical" in state["as_bits"]
            )
            self.sizes = self.ordered.sizes
            self.n_levels = 0
            self.visible = self.ordered.visible
            self.smoothers = {}
        self.has_steps = bool(self.ordered and self.ordinals)
        self.starts = self.sizes.cumsum() - self.sizes
        # A grouped unit is on for the values above its floor, up to its ceiling.
        self._floors = np.nextafter(self.codes, -np.inf)
        self._ceilings = self.codes.copy()
        owners = self.groups.categorical.columns.repeat(self.groups.categorical.sizes)
        for column, levels in self.ordinals.items():
            units = np.searchsorted(owners, column) + np.arange(levels.size)
            self._floors[units] = levels.edges[:-1]
            self._ceilings[units] = levels.edges[1:]
        one_hot = ~np.isin(owners, self.ordered.ordinals if self.ordered else [])
        self._floors = self._floors[one_hot]
        self._ceilings = self._ceilings[one_hot]
        self._one_hot = np.unique(owners[one_hot])  # the columns that stay groups
        is_one_hot = np.isin(np.arange(len(self.sizes)), self._one_hot)
        self._one_hot_units = np.flatnonzero(is_one_hot.repeat(self.sizes))

    @classmethod
    def of_bits(cls, bits: BinaryCoding, n_columns: int) -> "Columns":
        state: dict[str, Any] = dict.fromkeys(("centres", "scales", "codes"), np.zeros(0))
        state |= {"ordinals": [], "relations": None, "schema": None, "as_bits": [], "blanks": []}
        state |= {"word_sizes": None, "timelines": [], "images": False, "n_rows": 0.0}
        state["tails"] = []
        kinds = np.full(n_columns, BINARY)
        return cls(state | {"kinds": kinds, "bits": bits._asdict(), "reading": "bits"})

    @property
    def is_grey(self) -> bool:
        """Whether the rows are grey images."""
        return self.images and not self.bits.exact

    @property
    def kinds(self) -> list[str]:
        names = {BINARY: "binary", GAUSSIAN: "gaussian"}
        found = [names.get(kind, "categorical") for kind in self.groups.kinds.tolist()]
        special = dict.fromkeys(self.ordinals, "ordinal")
        special |= dict.fromkeys(self.schema.skipped if self.schema else (), "skipped")
        return [special.get(column, kind) for column, kind in enumerate(found)]

    def field(self, column: int) -> Field:
        return self.schema.fields[column] if self.schema and column < self.n_given else NUMBERS

    def with_part_names(self, names: Any) -> list[Any]:
        """The names of the user's columns, and then those of any calendar parts."""
        return [*names, *part_names(self.timelines, names)][: len(self.sizes)]

    def units_of(self, column: int) -> slice:
        return slice(int(self.starts[column]), int(self.starts[column] + self.sizes[column]))

    def slopes(self) -> sparse.csr_array:
        """Turns the units of each ordinal column into its normal score, and keeps the others."""
        slopes = np.ones(self.visible.n_units)
        own = np.ones(self.visible.n_units, bool)
        for column, levels in self.ordinals.items():
            units = self.units_of(column)
            slopes[units] = (
                np.diff(levels.scores) if self.ordered and levels.size > 1 else levels.scores
            )
            own[units][1:] = False
        return sparse.csr_array((slopes, (np.arange(len(own)), own.cumsum() - 1)))

    def without_blanks(self, rows: Matrix, chosen: Any) -> np.ndarray:
        """Some columns in float64, with NaN for a number that is blank."""
        cells = as_dense(rows[:, chosen]).astype(np.float64)
        if self.blanks:
            marks = [self.blanks.get(c, np.nan) if c in self.ordinals else np.nan for c in chosen]
            cells[cells == marks] = np.nan
        return cells

    def codes_of(self, column: int) -> np.ndarray:
        groups = self.groups.categorical
        first = groups.starts[np.searchsorted(groups.columns, column)]
        return self.codes[first : first + self.groups.sizes[column]]

    def _write_one_hot(self, rows: Matrix, starts: np.ndarray, out: np.ndarray) -> None:
        cells = as_dense(rows[:, self._one_hot]).astype(np.float64, copy=False)
        write_groups(cells, self._floors, self._ceilings, self.sizes[self._one_hot], starts, out)

    def encode(self, rows: Matrix, dtype: DTypeLike, graded: bool) -> Matrix:
        """Unit values, with NaN at the gaps. ``graded`` keeps what a cut into bits loses.

        Sparse rows stay so, if their binary columns are off at zero.
        """
        if self.groups.all_binary:
            return self.bits.encode(rows, dtype, graded)
        binary = self.groups.binary.columns
        gaussian = self.groups.gaussian.columns
        blocks = [
            self.bits.encode(rows[:, binary], dtype, graded),
            (as_dense(rows[:, gaussian]) - self.centres) / self.scales,
        ]
        places = [self.starts[binary], self.starts[gaussian]]
        if self.ordered:
            blocks.append(self.ordered.encode(rows, graded))
            places.append(self.ordered.units)
        if len(binary) and sparse.issparse(blocks[0]):
            sizes = self.sizes[self._one_hot]
            groups = np.empty((rows.shape[0], sizes.sum()), dtype)
            self._write_one_hot(rows, sizes.cumsum() - sizes, groups)
            return interleave([*blocks, groups], [*places, self._one_hot_units], dtype)
        out = np.empty((rows.shape[0], self.sizes.sum()), dtype)
        for block, units in zip(blocks, places, strict=True):
            out[:, units] = as_dense(block)
        self._write_one_hot(rows, self.starts[self._one_hot], out)
        return out

    def log_jacobians(self, rows: Matrix, smooth: bool = False) -> Matrix:
        """For each cell, what turns the density of its units into that of its own value.

        With ``smooth``, a number's density is a smoothed one, and in standard deviations.
        """
        binary = self.groups.binary.columns
        others = np.delete(np.arange(len(self.sizes)), binary)
        bits = rows[:, binary] if len(others) else rows
        if self.word_sizes:
            of_bits = self.word_sizes.map(lambda own, sizes: own.log_margin(sizes, smooth), bits)
        else:
            of_bits = UNSEEN * self.bits.third_values(bits)
        cells = as_dense(rows[:, others]).astype(np.float64)
        of_others = np.zeros(cells.shape)
        scales = dict(zip(self.groups.gaussian.columns.tolist(), self.scales, strict=True))
        for column, values, out in zip(others.tolist(), cells.T, of_others.T, strict=True):
            known = ~np.isnan(values)
            if levels := self.ordinals.get(column):
                within = levels.smooth_log_densities if smooth else levels.log_densities
                out[known] = within(values[known])
            elif column in scales and not smooth:
                out[known] = -np.log(scales[column])
            elif column in self.pools:
                out[values == POOLED] = -np.log(self.field(column)["n_pooled"])
        return interleave([of_bits, of_others], [binary, others], np.float64)

    def possible(self, numbers: np.ndarray) -> np.ndarray:
        """The nearest values that a table's binary and ordinal columns can take."""
        out = numbers.copy()
        binary = self.groups.binary.columns
        if self.reading == "table":
            out[:, binary] = self.bits.decode_means(self.bits.encode(out[:, binary], float, False))
        for column, levels in self.ordinals.items():
            out[:, column] = levels.possible(out[:, column])
        return out

    def chances(self, means: np.ndarray, column: int) -> np.ndarray:
        """Of a column's levels or codes, or of off and on."""
        own = self._group(self.ordered.to_groups(means) if self.ordered else means, column)
        return np.hstack([1 - own, own]) if self.groups.kinds[column] == BINARY else own

    def _group(self, values: np.ndarray, column: int) -> np.ndarray:
        return values[:, self.groups.starts[column] :][:, : self.groups.sizes[column]]

    def decode_states(
        self,
        states: np.ndarray,
        rng: np.random.Generator | None = None,
        given: np.ndarray | None = None,
    ) -> np.ndarray:
        """With ``rng``, the values within levels are drawn, beside any ``given`` numbers."""
        binary = self.groups.binary.columns
        if self.groups.all_binary:
            out = self.bits.decode_bits(states)
        else:
            out = self._decode(self.ordered.to_groups(states, rng) if self.ordered else states, rng)
        if self.word_sizes and rng:
            out[:, binary] = self.word_sizes.draw(states[:, self.starts[binary]], rng)
        free = np.broadcast_to(True if given is None else np.isnan(given), out.shape)
        if given is not None and not free.all():
            out = np.where(free, out, given)
        if self.relations and rng:
            self.relations.redraw(out, free, rng)
        return out

    def decode_peaks(self, states: np.ndarray) -> np.ndarray:
        """With the likeliest value of each level."""
        out = self.decode_states(states)
        for column, levels in self.ordinals.items():
            out[:, column] = levels.peaks[0][self.chances(states, column).argmax(axis=1)]
        return out

    def peak_heights(self) -> np.ndarray:
        """What turns each unit's log probability into the log density of its likeliest value."""
        out = np.zeros(self.visible.n_units)
        for column, levels in self.ordinals.items():
            heights = levels.peaks[1]
            out[self.units_of(column)] = (
                np.diff(heights) if self.ordered and levels.size > 1 else heights
            )
        return out

    def decode_imputed(self, means: np.ndarray, given: np.ndarray, noise: np.ndarray) -> np.ndarray:
        """As ``decode_means``, with the likelier value of each binary column.

        ``noise`` has the variances of the Gaussian columns, in standard units.
        """
        bits = self.starts[self.groups.binary.columns]
        means = means.copy()
        means[:, bits] = means[:, bits] > 0.5
        out = self.decode_states(means)
        if not self.relations:
            return out
        variances = np.zeros(out.shape)
        variances[:, self.groups.gaussian.columns] = noise * self.scales**2
        chances = {column: self.chances(means, column) for column in self.ordinals}
        for column, levels in self.ordinals.items():
            out[:, column], variances[:, column] = levels.moments(chances[column])
        self.relations.sharpen(out, variances, given)
        for column, levels in self.ordinals.items():
            out[:, column] = levels.best(chances[column], out[:, column])
        return out

    def decode_means(self, means: np.ndarray) -> np.ndarray:
        """Expected values, but the likeliest of some codes, and a possible value of some levels."""
        return self._decode(self.ordered.to_groups(means) if self.ordered else means, None)

    def _decode(self, means: np.ndarray, rng: np.random.Generator | None) -> np.ndarray:
        binary = self.groups.binary
        gaussian = self.groups.gaussian
        groups = self.groups.categorical
        out = np.empty((len(means), len(self.groups.kinds)))
        out[:, binary.columns] = self.bits.decode_means(means[:, binary.units].astype(np.float64))
        out[:, gaussian.columns] = self.centres + self.scales * means[:, gaussian.units]
        if len(groups.columns):
            out[:, groups.columns] = self.codes[groups.positions(means[:, groups.units])]
        for column, levels in self.ordinals.items():
            chances = self._group(means, column)
            out[:, column] = (
                levels.draw(chances.argmax(axis=1), rng) if rng else levels.best(chances)
            )
        return out
