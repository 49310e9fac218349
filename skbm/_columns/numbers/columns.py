"""How the user's columns map to visible units and back: the ``visible`` parameter."""

import warnings
from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse

from skbm._columns.numbers.binary import BinaryCoding
from skbm._columns.numbers.kinds import KINDS
from skbm._columns.numbers.margins import completed_margins
from skbm._columns.numbers.ordered_bits import OrderedBits
from skbm._columns.numbers.ordinal import Levels
from skbm._columns.numbers.relations import Relations, find_relations
from skbm._columns.numbers.survey import Ranges, column_moments, column_values
from skbm._columns.tables.fields import NUMBERS, Field
from skbm._columns.tables.identifiers import MAX_CATEGORIES, too_many
from skbm._columns.tables.schema import Schema
from skbm._models.units.units import BINARY, GAUSSIAN, Units
from skbm._training.table import Smoother
from skbm._utils.checks import Matrix, as_dense, name_some
from skbm._utils.threads import one_blas_thread

_CELLS_FOR_LEVELS = 2**22
_MOST_COMPLETED, _ROWS_TO_COMPLETE = 200, 20_000  # columns and rows


class Style(NamedTuple):
    """What a machine needs of its coding."""

    n_levels: tuple[int, int] = 40, 48  # of one column, from few rows to many
    budget: int = 3200  # levels, which the columns share
    as_bits: tuple[str, ...] = ()  # these kinds of column


BITS_ALONE = Style(
    (8, 8), 256, ("ordinal", "categorical")
)  # they are joined in pairs, so few will do
GRADED_STEPS = Style(
    (9, 32), 1000, ("ordinal",)
)  # which a classifier learns far better than levels
COARSE_LEVELS = Style((12, 12), 400)  # for the few rows of one class


def _check_codes(codes: np.ndarray, name: Any, n_rows: int) -> np.ndarray:
    if (codes != codes.round()).any():
        raise ValueError(
            f"Column {name_some([name])} is categorical, so it must hold integer codes. Make "
            "it 'ordinal' in visible, or use visible='auto'."
        )
    if too_many(len(codes), n_rows):
        raise ValueError(
            f"Column {name_some([name])} has {len(codes):,} categories in {n_rows:,} rows, like an "
            f"identifier (the limit is half the rows, and {MAX_CATEGORIES:,}). Drop it, or group "
            "its rare values."
        )
    return codes if len(codes) else np.zeros(1)


def _indicators(cells: np.ndarray) -> list[np.ndarray]:
    """For each column, of its commoner values but the first. A missing cell has NaN."""
    blocks = []
    for values in cells.T:
        codes, counts = np.unique(values[~np.isnan(values)], return_counts=True)
        if len(codes := codes[counts > counts.sum() / 50][1:]):
            blocks.append(np.where(np.isnan(values[:, None]), np.nan, values[:, None] == codes))
    return blocks


def _fit_ordinals(
    X: Matrix,
    weights: np.ndarray,
    columns: np.ndarray,
    others: np.ndarray,
    style: Style,
    blanks: Collection[int],
) -> dict[str, Any]:
    """``others`` are the binary and categorical columns."""
    if not len(columns):
        return {"ordinals": [], "relations": None}
    rng, rows = np.random.default_rng(0), np.flatnonzero(weights)
    rows = np.sort(rng.permutation(rows)[: max(_CELLS_FOR_LEVELS // len(columns), 1000)])
    cells, weights = as_dense(X[rows][:, columns]).astype(np.float64), weights[rows] / weights.max()
    most = np.clip(len(rows) ** 0.5 / 4, *style.n_levels)
    n_levels = int(np.clip(style.budget // len(columns), 4, most))
    margins = [(values, weights) for values in cells.T]
    some = slice(None, None, 1 + len(rows) // _ROWS_TO_COMPLETE)
    with one_blas_thread():
        if not style.as_bits and np.isnan(cells).any() and X.shape[1] <= _MOST_COMPLETED:
            rest = _indicators(as_dense(X[rows[some]][:, others]).astype(np.float64))
            margins = completed_margins(cells[some], rest, weights[some], rng)
        every = {
            int(c): Levels.fit(*own, n_levels, c in blanks)
            for c, own in zip(columns, margins, strict=True)
        }
        plain = {c: levels for c, levels in every.items() if c not in blanks and not style.as_bits}
        relations = find_relations(
            cells[some][:, np.isin(columns, list(plain))], weights[some], plain, rng
        )
    return {"ordinals": [[c, levels.state] for c, levels in every.items()], "relations": relations}


class Columns:
    """Binary columns share one coding, Gaussian ones are standardised, and codes become one-hot.

    So do the levels of ordinal columns. ``groups`` has those units, with a column for each of the
    user's. They are the ``visible`` units too, unless the machine needs them as ordered bits.

    ``state`` holds plain values alone, and is what an estimator stores.
    """

    def __init__(self, state: dict[str, Any]) -> None:
        self.state, self.reading = state, state["reading"]  # "bits", "grey", "counts" or "table"
        self.schema = Schema(**state["schema"]) if state["schema"] else None
        self.groups = self.visible = Units(state["kinds"])
        self.bits = BinaryCoding(**state["bits"])
        self.centres, self.scales, self.codes = state["centres"], state["scales"], state["codes"]
        self.ordinals = {column: Levels(cells) for column, cells in state["ordinals"]}
        self.n_levels = sum(levels.size for levels in self.ordinals.values())
        self.smoothers: dict[int, Smoother] = {
            int(self.groups.starts[c]): levels.smoother for c, levels in self.ordinals.items()
        }
        self.relations = state["relations"] and Relations(state["relations"], self.ordinals)
        self.blanks: dict[int, float] = dict(state["blanks"])
        self.holds_chances = self.bits.kind == "probability"
        is_array = self.schema is None or self.schema.layout["library"] == "numpy"
        self.holds_numbers = is_array and set(self.kinds) <= {"binary", "ordinal"}
        self.ordered, self.sizes = None, self.groups.sizes
        if state["as_bits"] and not self.groups.all_binary:
            self.ordered = OrderedBits(
                self.groups, self.ordinals, "categorical" in state["as_bits"]
            )
            self.sizes, self.n_levels = self.ordered.sizes, 0
            self.visible, self.smoothers = self.ordered.visible, {}
        self.has_steps = bool(self.ordered and self.ordinals)
        self.starts = self.sizes.cumsum() - self.sizes
        # A grouped unit is on for the values above its floor, up to its ceiling.
        self._floors, self._ceilings = np.nextafter(self.codes, -np.inf), self.codes.copy()
        owners = self.groups.categorical.columns.repeat(self.groups.categorical.sizes)
        for column, levels in self.ordinals.items():
            units = np.searchsorted(owners, column) + np.arange(levels.size)
            self._floors[units], self._ceilings[units] = levels.edges[:-1], levels.edges[1:]

    @classmethod
    def of_bits(cls, bits: BinaryCoding, n_columns: int) -> "Columns":
        state: dict[str, Any] = dict.fromkeys(("centres", "scales", "codes"), np.zeros(0))
        state |= {"ordinals": [], "relations": None, "schema": None, "as_bits": [], "blanks": []}
        kinds = np.full(n_columns, BINARY)
        return cls(state | {"kinds": kinds, "bits": bits._asdict(), "reading": "bits"})

    @classmethod
    def fit(
        cls,
        wanted: list[str],
        binarize: Any,
        X: Matrix,
        weights: np.ndarray,
        ranges: Ranges,
        names: np.ndarray,
        style: Style,
        blanks: dict[int, float],
    ) -> "Columns":
        rows, asked = np.flatnonzero(weights), np.array(wanted, object)
        is_table = not set(wanted) <= {"binary", "skipped"}
        asked[asked == "skipped"] = "categorical"
        binary, gaussian, grouped, ordinal = (np.flatnonzero(asked == kind) for kind in KINDS)
        if (empty := ranges.lows > ranges.highs).any():
            warnings.warn(
                f"Every value is missing in column {name_some(names[empty])}, so the model learns "
                "nothing about it. Drop it, or supply some values.",
                stacklevel=2,
            )
        bits, reading = BinaryCoding.fit(binarize, X, rows, binary, ranges)
        with np.errstate(over="ignore", invalid="ignore"):
            centres, scales = column_moments(X, rows, weights[rows], gaussian)
        if not np.isfinite(scales).all():
            huge = name_some(names[gaussian][~np.isfinite(scales)])
            raise ValueError(f"The variance of column {huge} overflows. Scale it down.")
        constant = (ranges.lows >= ranges.highs)[gaussian] | (scales == 0)
        scales[constant] = np.maximum(abs(centres[constant]), 1)
        found = zip(column_values(X, rows, grouped), names[grouped], strict=True)
        codes = dict(zip(grouped, (_check_codes(*each, len(rows)) for each in found), strict=True))
        state = _fit_ordinals(X, weights, ordinal, np.append(binary, grouped), style, blanks)
        codes |= {c: np.arange(cells["levels"][-1] + 1.0) for c, cells in state["ordinals"]}
        kinds = np.where(asked == "gaussian", GAUSSIAN, BINARY)
        kinds[list(codes)] = [len(group) for group in codes.values()]
        state |= {"kinds": kinds, "bits": bits._asdict(), "centres": centres, "scales": scales}
        state |= {
            "schema": None,
            "as_bits": list(style.as_bits),
            "blanks": list(map(list, blanks.items())),
        }
        state["reading"] = "table" if is_table and reading != "counts" else reading
        return cls(state | {"codes": np.concatenate([np.zeros(0), *map(codes.get, sorted(codes))])})

    @property
    def kinds(self) -> list[str]:
        names = {BINARY: "binary", GAUSSIAN: "gaussian"}
        found = [names.get(kind, "categorical") for kind in self.groups.kinds.tolist()]
        special = dict.fromkeys(self.ordinals, "ordinal")
        special |= dict.fromkeys(self.schema.skipped if self.schema else (), "skipped")
        return [special.get(column, kind) for column, kind in enumerate(found)]

    def field(self, column: int) -> Field:
        return self.schema.fields[column] if self.schema else NUMBERS

    def units_of(self, column: int) -> slice:
        return slice(int(self.starts[column]), int(self.starts[column] + self.sizes[column]))

    def slopes(self) -> sparse.csr_array:
        """Turns the units of each ordinal column into its normal score, and keeps the others."""
        slopes, own = np.ones(self.visible.n_units), np.ones(self.visible.n_units, bool)
        for column, levels in self.ordinals.items():
            units = self.units_of(column)
            slopes[units] = (
                np.diff(levels.scores) if self.ordered and levels.size > 1 else levels.scores
            )
            own[units][1:] = False
        return sparse.csr_array((slopes, (np.arange(len(own)), own.cumsum() - 1)))

    def with_rule(self, binarize: Any, X: Matrix, ranges: Ranges) -> "Columns":
        """The same units, with the binary columns coded afresh."""
        every, binary = np.arange(X.shape[0]), self.groups.binary.columns
        bits = BinaryCoding.fit(binarize, X, every, binary, ranges)[0]
        return Columns(self.state | {"bits": bits._asdict()})

    def codes_of(self, column: int) -> np.ndarray:
        groups = self.groups.categorical
        first = groups.starts[np.searchsorted(groups.columns, column)]
        return self.codes[first : first + self.groups.sizes[column]]

    def encode(self, rows: Matrix, dtype: DTypeLike, graded: bool) -> Matrix:
        """Unit values, with NaN at the gaps. ``graded`` keeps what a cut into bits loses."""
        if self.groups.all_binary:
            return self.bits.encode(rows, dtype, graded)
        rows, units = as_dense(rows), self.groups
        binary, gaussian, groups = units.binary, units.gaussian, units.categorical
        on = np.zeros((len(rows), 0), dtype)
        if len(groups.columns):
            cells = rows[:, groups.columns].astype(np.float64).repeat(groups.sizes, axis=1)
            flags = (cells > self._floors) & (cells <= self._ceilings)
            on = flags.astype(dtype)
            if np.count_nonzero(flags) < len(rows) * len(groups.columns):
                known = np.logical_or.reduceat(flags, groups.starts, axis=1)
                on[~known.repeat(groups.sizes, axis=1)] = np.nan
        out = on
        if len(groups.columns) < len(units.kinds):
            parts = (
                self.bits.encode(rows[:, binary.columns], dtype, graded),
                (rows[:, gaussian.columns] - self.centres) / self.scales,
                on,
            )
            order = np.concatenate([binary.units, gaussian.units, groups.units]).argsort()
            out = np.hstack(parts, dtype=dtype, casting="unsafe").take(order, axis=1)
        return self.ordered.encode(rows, out, graded) if self.ordered else out

    def log_jacobians(self, rows: np.ndarray) -> np.ndarray:
        """For each cell, what turns a density of unit values into one in the user's units."""
        out, gaussian = np.zeros(rows.shape), self.groups.gaussian.columns
        out[:, gaussian] = ~np.isnan(rows[:, gaussian]) * -np.log(self.scales)
        for column, levels in self.ordinals.items():
            out[:, column] = levels.log_densities(rows[:, column].astype(np.float64))
        return out

    def possible(self, numbers: np.ndarray) -> np.ndarray:
        """The nearest values that a table's binary and ordinal columns can take."""
        out, binary = numbers.copy(), self.groups.binary.columns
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
        """With ``rng`` an ordinal column's values are drawn, beside any ``given`` numbers."""
        if self.groups.all_binary:
            return self.bits.decode_bits(states)
        out = self._decode(self.ordered.to_groups(states, rng) if self.ordered else states, rng)
        free = np.broadcast_to(True if given is None else np.isnan(given), out.shape)
        out = out if given is None else np.where(free, out, given)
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

    def decode_fills(self, means: np.ndarray, given: np.ndarray, noise: np.ndarray) -> np.ndarray:
        """As ``decode_means``, with the likelier value of each binary column.

        ``noise`` has the variances of the Gaussian columns, in standard units.
        """
        bits, means = self.starts[self.groups.binary.columns], means.copy()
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
        binary, gaussian, groups = self.groups.binary, self.groups.gaussian, self.groups.categorical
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
