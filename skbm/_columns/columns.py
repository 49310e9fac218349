"""How the user's columns map to visible units and back: the ``visible`` parameter."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from skbm._columns.binary import BinaryCoding
from skbm._columns.survey import Ranges, column_moments, column_values
from skbm._models.units.units import BINARY, GAUSSIAN, Units
from skbm._utils.checks import Matrix, as_dense, check_option

MAX_CATEGORIES = 1000
_KINDS = {"binary": BINARY, "gaussian": GAUSSIAN, "categorical": 1}


def name_some(names: Sequence[Any] | np.ndarray) -> str:
    listed = ", ".join(repr(np.asarray(name).tolist()) for name in names[:5])
    return listed + (f" and {len(names) - 5} more" if len(names) > 5 else "")


def looks_like_ids(n_distinct: int, n_values: int) -> bool:
    return n_distinct > min(MAX_CATEGORIES, max(20, n_values / 2))


def read_kinds(visible: Any, n_columns: int) -> np.ndarray:
    if isinstance(visible, str) or np.ndim(visible) == 0:
        return np.full(n_columns, _KINDS[check_option(visible, "visible", _KINDS)])
    if len(visible) != n_columns:
        raise ValueError(
            f"visible lists {len(visible)} kinds, but X has {n_columns} columns. Give one for "
            "each column, or a single string for all."
        )
    return np.array([_KINDS[check_option(kind, "visible", _KINDS)] for kind in visible])


def _check_codes(codes: np.ndarray, name: Any, n_rows: int) -> np.ndarray:
    if (codes != codes.round()).any():
        raise ValueError(
            f"Column {name_some([name])} is categorical, so it must hold integer codes. Use an "
            "OrdinalEncoder, or make it 'gaussian' in visible."
        )
    if looks_like_ids(len(codes), n_rows):
        raise ValueError(
            f"Column {name_some([name])} has {len(codes):,} categories in {n_rows:,} rows, like an "
            f"identifier (the limit is half the rows, and {MAX_CATEGORIES:,}). Drop it, or group "
            "its rare values."
        )
    return codes if len(codes) else np.zeros(1)


class Columns:
    """Binary columns share one coding, Gaussian ones are standardised, and codes become one-hot.

    ``state`` holds plain values alone, and is what an estimator stores.
    """

    def __init__(self, state: dict[str, Any]) -> None:
        self.state = state
        self.visible = Units(state["kinds"])
        self.bits = BinaryCoding(**state["bits"])
        self.centres, self.scales, self.codes = state["centres"], state["scales"], state["codes"]
        self.holds_chances = self.bits.kind == "probability"

    @classmethod
    def of_bits(cls, bits: BinaryCoding, n_columns: int) -> "Columns":
        none = dict.fromkeys(("centres", "scales", "codes"), np.zeros(0))
        return cls({"kinds": np.full(n_columns, BINARY), "bits": bits._asdict(), **none})

    @classmethod
    def fit(
        cls,
        params: dict[str, Any],
        X: Matrix,
        weights: np.ndarray,
        ranges: Ranges,
        names: np.ndarray,
        streaming: bool,
    ) -> "Columns":
        rows, kinds = (
            np.flatnonzero(weights),
            read_kinds(params.get("visible", "binary"), X.shape[1]),
        )
        binary, gaussian, grouped = (np.flatnonzero(kinds == kind) for kind in _KINDS.values())
        if (empty := ranges.lows > ranges.highs).any():
            warnings.warn(
                f"Every value is missing in column {name_some(names[empty])}, so the model learns "
                "nothing about it. Drop it, or supply some values.",
                stacklevel=2,
            )
        ends = ranges.lows[binary], ranges.highs[binary]
        bits = BinaryCoding.fit(params["binarize"], *ends, X.dtype, streaming)
        with np.errstate(over="ignore", invalid="ignore"):
            centres, scales = column_moments(X, rows, weights[rows], gaussian)
        if not np.isfinite(scales).all():
            huge = name_some(names[gaussian][~np.isfinite(scales)])
            raise ValueError(f"The variance of column {huge} overflows. Scale it down.")
        constant = (ranges.lows >= ranges.highs)[gaussian] | (scales == 0)
        scales[constant] = np.maximum(abs(centres[constant]), 1)
        found = zip(column_values(X, rows, grouped), names[grouped], strict=True)
        codes = [_check_codes(values, name, len(rows)) for values, name in found]
        kinds[grouped] = [len(group) for group in codes]
        state = {"kinds": kinds, "bits": bits._asdict(), "centres": centres, "scales": scales}
        return cls(state | {"codes": np.concatenate([np.zeros(0), *codes])})

    def with_rule(self, binarize: Any, X: Matrix, ranges: Ranges, streaming: bool) -> "Columns":
        """The same units, with the binary columns coded afresh."""
        binary = self.visible.binary.columns
        bits = BinaryCoding.fit(
            binarize, ranges.lows[binary], ranges.highs[binary], X.dtype, streaming
        )
        return Columns(self.state | {"bits": bits._asdict()})

    def check(self, X: Matrix, ranges: Ranges, names: np.ndarray) -> bool:
        """Warns of values that the coding does not suit. Returns whether the units have gaps."""
        binary, groups = self.visible.binary.columns, self.visible.categorical
        if len(binary):
            some = slice(None) if self.visible.all_binary else binary
            self.bits.check_range(ranges.lows[some].min(), ranges.highs[some].max())
        if not len(groups.columns):
            return ranges.has_gaps
        found = column_values(X, np.arange(X.shape[0]), groups.columns)
        known = np.split(self.codes, groups.starts[1:])
        unseen = [len(np.setdiff1d(new, old)) > 0 for new, old in zip(found, known, strict=False)]
        if any(unseen):
            warnings.warn(
                f"Column {name_some(names[groups.columns][unseen])} holds a category that the "
                "first fit did not see, which is treated as missing. Fit on rows that include it.",
                stacklevel=2,
            )
        return ranges.has_gaps or any(unseen)

    def encode(self, rows: Matrix, dtype: DTypeLike, graded: bool) -> Matrix:
        """Unit values, with NaN at the gaps. ``graded`` keeps the binary columns' grey levels."""
        if self.visible.all_binary:
            return self.bits.encode(rows, dtype, graded)
        rows, visible = as_dense(rows), self.visible
        binary, gaussian, groups = visible.binary, visible.gaussian, visible.categorical
        out = np.empty((len(rows), visible.n_units), dtype)
        out[:, binary.units] = self.bits.encode(rows[:, binary.columns], dtype, graded)
        out[:, gaussian.units] = (rows[:, gaussian.columns] - self.centres) / self.scales
        if len(groups.columns):
            on = rows[:, groups.columns.repeat(groups.sizes)] == self.codes
            known = np.logical_or.reduceat(on, groups.starts, axis=1).repeat(groups.sizes, axis=1)
            out[:, groups.units] = np.where(known, on, np.nan)
        return out

    def log_jacobians(self, values: Matrix) -> np.ndarray | float:
        """What turns a density of unit values into one in the user's units."""
        units = self.visible.gaussian.units
        return (
            -(~np.isnan(values[:, units]) * np.log(self.scales)).sum(axis=1) if len(units) else 0.0
        )

    def decode_states(self, states: np.ndarray) -> np.ndarray:
        return (
            self.bits.decode_bits(states) if self.visible.all_binary else self.decode_means(states)
        )

    def decode_means(self, means: np.ndarray) -> np.ndarray:
        """Expected values, but a categorical column gets its likeliest code."""
        binary, gaussian, groups = (
            self.visible.binary,
            self.visible.gaussian,
            self.visible.categorical,
        )
        out = np.empty((len(means), len(self.visible.kinds)))
        out[:, binary.columns] = self.bits.decode_means(means[:, binary.units].astype(np.float64))
        out[:, gaussian.columns] = self.centres + self.scales * means[:, gaussian.units]
        if len(groups.columns):
            out[:, groups.columns] = self.codes[groups.positions(means[:, groups.units])]
        return out
