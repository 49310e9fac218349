"""How the user's columns map to visible units and back: the ``visible`` parameter."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from skbm._columns.binary import BinaryCoding
from skbm._columns.ordinal import Levels
from skbm._columns.survey import Ranges, column_moments, column_values
from skbm._models.units.lateral import Lateral, tight_couplings
from skbm._models.units.units import BINARY, GAUSSIAN, Units
from skbm._training.table import Smoother
from skbm._utils.checks import Matrix, as_dense

MAX_CATEGORIES = 1000
KINDS = {"binary": BINARY, "gaussian": GAUSSIAN, "categorical": 1, "ordinal": 1}
_ROWS_FOR_LEVELS = 100_000
_MOST_COUPLED = 500


def name_some(names: Sequence[Any] | np.ndarray) -> str:
    listed = ", ".join(
        repr(name.item() if isinstance(name, np.generic) else name) for name in names[:5]
    )
    return listed + (f" and {len(names) - 5} more" if len(names) > 5 else "")


def looks_like_ids(n_distinct: int, n_values: int) -> bool:
    return n_distinct > min(MAX_CATEGORIES, max(20, n_values / 2))


def _check_codes(codes: np.ndarray, name: Any, n_rows: int) -> np.ndarray:
    if (codes != codes.round()).any():
        raise ValueError(
            f"Column {name_some([name])} is categorical, so it must hold integer codes. Make "
            "it 'ordinal' in visible, or use visible='auto'."
        )
    if looks_like_ids(len(codes), n_rows):
        raise ValueError(
            f"Column {name_some([name])} has {len(codes):,} categories in {n_rows:,} rows, like an "
            f"identifier (the limit is half the rows, and {MAX_CATEGORIES:,}). Drop it, or group "
            "its rare values."
        )
    return codes if len(codes) else np.zeros(1)


def _fit_ordinals(X: Matrix, weights: np.ndarray, columns: np.ndarray) -> dict[str, Any]:
    if not len(columns):
        return {}
    rng, rows = np.random.default_rng(0), np.flatnonzero(weights)
    rows = np.sort(rng.permutation(rows)[:_ROWS_FOR_LEVELS])
    cells, weights = as_dense(X[rows][:, columns]).astype(np.float64), weights[rows] / weights.max()
    every = [Levels.fit(values, weights) for values in cells.T]
    state = {"ordinals": [[int(c), levels.state] for c, levels in zip(columns, every, strict=True)]}
    if not 2 <= len(columns) <= _MOST_COUPLED:
        return state
    marks = (np.arange(len(rows)) + 0.5) * weights.mean()  # rows as often as their weights say
    cells = cells[np.searchsorted(weights.cumsum()[:-1], marks)]
    scores = [
        np.append(levels.scores, np.nan)[np.nan_to_num(levels.level_of(values), nan=-1).astype(int)]
        for levels, values in zip(every, cells.T, strict=True)
    ]
    couplings = tight_couplings(np.transpose(scores), np.array([each.stride for each in every]))
    return state | {"couplings": couplings} if couplings.any() else state


class Columns:
    """Binary columns share one coding, Gaussian ones are standardised, and codes become one-hot.

    So do the levels of ordinal columns.

    ``state`` holds plain values alone, and is what an estimator stores.
    """

    def __init__(self, state: dict[str, Any]) -> None:
        self.state = state
        self.visible = Units(state["kinds"])
        self.bits = BinaryCoding(**state["bits"])
        self.centres, self.scales, self.codes = state["centres"], state["scales"], state["codes"]
        self.ordinals = {column: Levels(cells) for column, cells in state.get("ordinals", ())}
        self.n_levels = sum(levels.size for levels in self.ordinals.values())
        self.smoothers: dict[int, Smoother] = {
            int(self.visible.starts[c]): levels.smoother for c, levels in self.ordinals.items()
        }
        self.holds_chances = self.bits.kind == "probability"

    @classmethod
    def of_bits(cls, bits: BinaryCoding, n_columns: int) -> "Columns":
        none = dict.fromkeys(("centres", "scales", "codes"), np.zeros(0))
        return cls({"kinds": np.full(n_columns, BINARY), "bits": bits._asdict(), **none})

    @classmethod
    def fit(
        cls,
        wanted: list[str],
        binarize: Any,
        X: Matrix,
        weights: np.ndarray,
        ranges: Ranges,
        names: np.ndarray,
        streaming: bool,
    ) -> "Columns":
        rows, kinds = np.flatnonzero(weights), np.array([KINDS[kind] for kind in wanted])
        asked = np.array(wanted, object)
        binary, gaussian, grouped, ordinal = (np.flatnonzero(asked == kind) for kind in KINDS)
        if (empty := ranges.lows > ranges.highs).any():
            warnings.warn(
                f"Every value is missing in column {name_some(names[empty])}, so the model learns "
                "nothing about it. Drop it, or supply some values.",
                stacklevel=2,
            )
        bits = BinaryCoding.fit(binarize, X, rows, binary, ranges, streaming)
        with np.errstate(over="ignore", invalid="ignore"):
            centres, scales = column_moments(X, rows, weights[rows], gaussian)
        if not np.isfinite(scales).all():
            huge = name_some(names[gaussian][~np.isfinite(scales)])
            raise ValueError(f"The variance of column {huge} overflows. Scale it down.")
        constant = (ranges.lows >= ranges.highs)[gaussian] | (scales == 0)
        scales[constant] = np.maximum(abs(centres[constant]), 1)
        found = zip(column_values(X, rows, grouped), names[grouped], strict=True)
        codes = dict(zip(grouped, (_check_codes(*each, len(rows)) for each in found), strict=True))
        state = _fit_ordinals(X, weights, ordinal)
        codes |= {c: np.arange(cells["levels"][-1] + 1.0) for c, cells in state.get("ordinals", ())}
        kinds[list(codes)] = [len(group) for group in codes.values()]
        state |= {"kinds": kinds, "bits": bits._asdict(), "centres": centres, "scales": scales}
        return cls(state | {"codes": np.concatenate([np.zeros(0), *map(codes.get, sorted(codes))])})

    def lateral(self, n_more_units: int) -> Lateral | None:
        if "couplings" not in self.state:
            return None
        scores, groups = np.zeros((self.visible.n_units + n_more_units, len(self.ordinals))), []
        for k, (column, levels) in enumerate(self.ordinals.items()):
            groups.append(self.visible.starts[column] + np.arange(levels.size))
            scores[groups[-1], k] = levels.scores
        return Lateral(np.array(list(self.ordinals)), groups, scores, self.state["couplings"])

    def with_rule(self, binarize: Any, X: Matrix, ranges: Ranges, streaming: bool) -> "Columns":
        """The same units, with the binary columns coded afresh."""
        binary = self.visible.binary.columns
        bits = BinaryCoding.fit(binarize, X, np.arange(X.shape[0]), binary, ranges, streaming)
        return Columns(self.state | {"bits": bits._asdict()})

    def check(self, X: Matrix, ranges: Ranges, names: np.ndarray) -> bool:
        """Warns of values that the coding does not suit. Returns whether the units have gaps."""
        binary, groups = self.visible.binary.columns, self.visible.categorical
        if len(binary):
            some = slice(None) if self.visible.all_binary else binary
            self.bits.check_range(ranges.lows[some].min(), ranges.highs[some].max())
        if len(groups.columns) == len(self.ordinals):
            return ranges.has_gaps
        coded = np.setdiff1d(groups.columns, np.array(list(self.ordinals), int))
        found = column_values(X, np.arange(X.shape[0]), coded)
        known = dict(zip(groups.columns, np.split(self.codes, groups.starts[1:]), strict=True))
        unseen = [len(np.setdiff1d(new, known[c])) > 0 for c, new in zip(coded, found, strict=True)]
        if any(unseen):
            warnings.warn(
                f"Column {name_some(names[coded][unseen])} holds a category that the "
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
            rows = rows.astype(np.float64)
            for column, levels in self.ordinals.items():
                rows[:, column] = levels.level_of(rows[:, column])
            on = rows[:, groups.columns.repeat(groups.sizes)] == self.codes
            known = np.logical_or.reduceat(on, groups.starts, axis=1).repeat(groups.sizes, axis=1)
            out[:, groups.units] = np.where(known, on, np.nan)
        return out

    def log_jacobians(self, rows: np.ndarray) -> np.ndarray:
        """For each cell, what turns a density of unit values into one in the user's units."""
        out, gaussian = np.zeros(rows.shape), self.visible.gaussian.columns
        out[:, gaussian] = ~np.isnan(rows[:, gaussian]) * -np.log(self.scales)
        for column, levels in self.ordinals.items():
            out[:, column] = levels.log_densities(rows[:, column].astype(np.float64))
        return out

    def decode_states(
        self, states: np.ndarray, rng: np.random.Generator | None = None
    ) -> np.ndarray:
        """With ``rng`` an ordinal column's values are drawn from within its levels."""
        if self.visible.all_binary:
            return self.bits.decode_bits(states)
        out = self.decode_means(states)
        if rng is None:
            return out
        for column, levels in self.ordinals.items():
            out[:, column] = levels.draw(self._group(states, column).argmax(axis=1), rng)
        return out

    def decode_fills(self, means: np.ndarray) -> np.ndarray:
        """As ``decode_means``, with the likelier value of each bit."""
        bits, means = self.visible.binary.units, means.copy()
        means[:, bits] = means[:, bits] > 0.5
        return self.decode_states(means)

    def _group(self, values: np.ndarray, column: int) -> np.ndarray:
        return values[:, self.visible.starts[column] :][:, : self.visible.sizes[column]]

    def decode_means(self, means: np.ndarray) -> np.ndarray:
        """Expected values, but a categorical column gets its likeliest code.

        An ordinal one gets a possible value.
        """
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
        for column, levels in self.ordinals.items():
            out[:, column] = levels.best(self._group(means, column))
        return out
