"""How the user's columns map to visible units. ``decoding.py`` is the way back."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse

from skbm._coding.binary import BinaryCoding
from skbm._coding.levels import Levels, Smoother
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
from skbm._utils.matrices import Matrix, as_dense, interleave

UNSEEN = -12.0  # the log probability of a value that no training row had: rarer than any that did


class OneHot(NamedTuple):
    """The columns that stay groups. A unit is on for the values above its floor, to its ceiling."""

    columns: np.ndarray
    units: np.ndarray
    floors: np.ndarray
    ceilings: np.ndarray


class Columns:
    """Binary columns share one coding, Gaussian ones are standardised, and codes become one-hot.

    So do the levels of ordinal columns. ``groups`` has those units, with a column for each of the
    user's. They are the ``visible`` units too, unless the machine needs them as ordered bits.
    In a fit for features, the calendar parts of any times follow as columns of their own.

    ``state`` holds plain values alone, and is what an estimator stores.
    """

    def __init__(self, state: dict[str, Any]) -> None:
        self.state = state
        self.reading: str = state["reading"]  # "bits", "grey", "counts" or "table"
        self.images: bool = state["images"]
        self.schema = Schema(**state["schema"]) if state["schema"] else None
        self.timelines = [Timeline(**each) for each in state["timelines"]]
        self.n_given = len(self.schema.fields) if self.schema else len(state["kinds"])
        self.pooled = self.schema.having("n_pooled") if self.schema else []  # with rare labels
        self.blanks: dict[int, float] = dict(state["blanks"])

        self.bits = BinaryCoding(**state["bits"])
        self.holds_chances = self.bits.kind == "probability"
        self.word_sizes = Sizes(state["word_sizes"]) if state["word_sizes"] else None
        self.centres = state["centres"]  # of the Gaussian columns
        self.scales = state["scales"]
        self.codes = state["codes"]  # of the units of the other columns
        self.ordinals = {column: Levels(bins) for column, bins in state["ordinals"]}
        self.relations = state["relations"] and Relations(state["relations"], self.ordinals)
        self.tails = [Tail(**each) for each in state["tails"]]

        self.groups = Units(state["kinds"])
        self.ordered = None
        if state["as_bits"] and not self.groups.all_binary:
            splits_codes = "categorical" in state["as_bits"]
            self.ordered = OrderedBits(self.groups, self.ordinals, splits_codes)
        self.visible = self.ordered.visible if self.ordered else self.groups
        self.sizes = self.ordered.sizes if self.ordered else self.groups.sizes
        self.starts = self.sizes.cumsum() - self.sizes
        self.has_steps = bool(self.ordered and self.ordinals)
        as_levels = {} if self.ordered else self.ordinals
        self.n_levels = sum(levels.size for levels in as_levels.values())
        self.smoothers: dict[int, Smoother] = {
            int(self.starts[column]): levels.smoother for column, levels in as_levels.items()
        }

    @cached_property
    def _one_hot(self) -> OneHot:
        floors = np.nextafter(self.codes, -np.inf)
        ceilings = self.codes.copy()
        owners = self.groups.categorical.columns.repeat(self.groups.categorical.sizes)
        for column, levels in self.ordinals.items():
            units = np.searchsorted(owners, column) + np.arange(levels.size)
            floors[units] = levels.edges[:-1]
            ceilings[units] = levels.edges[1:]
        kept = ~np.isin(owners, self.ordered.ordinals if self.ordered else [])
        columns = np.unique(owners[kept])
        is_one_hot = np.isin(np.arange(len(self.sizes)), columns)
        units = np.flatnonzero(is_one_hot.repeat(self.sizes))
        return OneHot(columns, units, floors[kept], ceilings[kept])

    @classmethod
    def of_bits(cls, bits: BinaryCoding, n_columns: int) -> "Columns":
        return cls(
            dict.fromkeys(("centres", "scales", "codes"), np.zeros(0))
            | dict.fromkeys(("schema", "relations", "word_sizes"))
            | {name: [] for name in ("ordinals", "tails", "timelines", "as_bits", "blanks")}
            | {"kinds": np.full(n_columns, BINARY), "bits": bits._asdict()}
            | {"reading": "bits", "images": False, "n_rows": 0.0}
        )

    @property
    def is_plain(self) -> bool:
        """Whether every column's numbers are its values."""
        return self.schema is None or self.schema.is_plain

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

    def on_units(self, of_levels: np.ndarray) -> np.ndarray:
        """The weights of an ordinal column's units that give that function, up to a constant."""
        return np.diff(of_levels) if self.ordered and len(of_levels) > 1 else of_levels

    def slopes(self) -> sparse.csr_array:
        """Turns the units of each ordinal column into its normal score, and keeps the others."""
        slopes = np.ones(self.visible.n_units)
        opens_column = np.ones(self.visible.n_units, bool)
        for column, levels in self.ordinals.items():
            units = self.units_of(column)
            slopes[units] = self.on_units(levels.scores)
            opens_column[units][1:] = False
        return sparse.csr_array((slopes, (np.arange(len(slopes)), opens_column.cumsum() - 1)))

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
        columns, _, floors, ceilings = self._one_hot
        cells = as_dense(rows[:, columns]).astype(np.float64, copy=False)
        write_groups(cells, floors, ceilings, self.sizes[columns], starts, out)

    def encode(self, rows: Matrix, dtype: DTypeLike, graded: bool) -> Matrix:
        """Unit values, with NaN where missing. ``graded`` keeps what a cut into bits loses.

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
            sizes = self.sizes[self._one_hot.columns]
            groups = np.empty((rows.shape[0], sizes.sum()), dtype)
            self._write_one_hot(rows, sizes.cumsum() - sizes, groups)
            return interleave([*blocks, groups], [*places, self._one_hot.units], dtype)
        out = np.empty((rows.shape[0], self.sizes.sum()), dtype)
        for block, units in zip(blocks, places, strict=True):
            out[:, units] = as_dense(block)
        self._write_one_hot(rows, self.starts[self._one_hot.columns], out)
        return out

    def log_jacobians(self, rows: Matrix, smooth: bool = False) -> Matrix:
        """Each cell's log Jacobian, which turns the density of its units into that of its value.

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
            elif column in self.pooled:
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

    def as_groups(self, means: np.ndarray, rng: np.random.Generator | None = None) -> np.ndarray:
        """The means of the visible units as those of ``groups``."""
        return self.ordered.to_groups(means, rng) if self.ordered else means

    def group_of(self, groups: np.ndarray, column: int) -> np.ndarray:
        start = self.groups.starts[column]
        return groups[:, start : start + self.groups.sizes[column]]

    def chances(self, means: np.ndarray, column: int) -> np.ndarray:
        """The probabilities of a column's levels or codes, or of off and on."""
        own = self.group_of(self.as_groups(means), column)
        return np.hstack([1 - own, own]) if self.groups.kinds[column] == BINARY else own
