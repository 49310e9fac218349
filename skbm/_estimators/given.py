"""The ``given`` argument: values, lists and ranges of some columns, as the rows that they allow."""

import math
import warnings
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy.special import softmax
from sklearn.base import BaseEstimator

from skbm._algorithms import missing_values, sampling
from skbm._algorithms.pool import Pools
from skbm._coding import decoding
from skbm._coding.columns import Columns
from skbm._coding.levels import Levels
from skbm._coding.output import as_given
from skbm._frames import fields
from skbm._frames.cells import read_cells
from skbm._frames.labels import POOLED
from skbm._models.interface import Model
from skbm._utils.checks import name_some
from skbm._utils.matrices import as_dense
from skbm._utils.threads import Workers, slices
from skbm._utils.validation import column_names, is_absent

_MOST_CASES = 10_000
_ROWS_IN_A_TASK = 8


def find_column(estimator: BaseEstimator, name: Any, argument: str) -> int:
    names = column_names(estimator).tolist()
    if name not in names:
        raise ValueError(f"{argument} names {name!r}, but the columns are {name_some(names)}.")
    return names.index(name)


def _is_blank(value: Any) -> bool:
    return bool(is_absent(np.fromiter([value], object))[0])


def _number(value: Any, column: int, name: Any, columns: Columns) -> float:
    field = columns.field(column)
    if column in columns.blanks and _is_blank(value):
        return columns.blanks[column]
    cell = value
    if isinstance(cell, np.datetime64 | np.timedelta64):  # in nanoseconds, item() gives an integer
        cell = cell.astype(cell.dtype.kind + "8[us]")
    if isinstance(cell, np.generic):
        cell = cell.item()
    cells = read_cells(np.fromiter([cell], object)[None])[0]
    try:
        number = float(fields.encode(cells, field, name)[0])
    except ValueError:
        number = np.nan
    if np.isnan(number) or (number == POOLED and column in columns.pooled):
        wanted = f"it must be a finite {field['type']}"
        if "levels" in field:
            labels = fields.decode(np.arange(len(field["levels"])), field)
            wanted = f"its values are {name_some(labels)}"
        raise ValueError(f"given sets {name!r} to {value!r}; {wanted}.")
    return number


class Choices(NamedTuple):
    """What one column may hold. In a range, each number stands for its level."""

    numbers: np.ndarray
    log_shares: np.ndarray  # of each within its level
    within: Levels | None = None


def _range(ends: slice, column: int, name: Any, columns: Columns) -> Choices:
    levels = columns.ordinals.get(column)
    if ends.step is not None or (levels is None and columns.kinds[column] != "binary"):
        raise ValueError(
            f"given sets {name!r} to {ends}; a range needs an ordinal column, and no step. "
            "Pass a list of values."
        )
    low = -np.inf if ends.start is None else _number(ends.start, column, name, columns)
    high = np.inf if ends.stop is None else _number(ends.stop, column, name, columns)
    if levels is None:
        both = decoding.off_and_on(columns, column)
        allowed = both[(low <= both) & (both <= high)]
        found = Choices(allowed, np.zeros(len(allowed)))
    elif within := levels.between(max(low, levels.lows[int(column in columns.blanks)]), high):
        kept, firsts = np.unique(within.levels, return_index=True)
        shares = within.totals[kept] / levels.totals[kept]
        found = Choices(within.bin_means[firsts], np.log(shares), within)
    else:
        found = Choices(np.zeros(0), np.zeros(0))
    if not len(found.numbers):
        raise ValueError(f"given sets {name!r} to {ends}, where no training row lies. Widen it.")
    return found


def _choices(value: Any, column: int, name: Any, columns: Columns) -> Choices:
    if columns.kinds[column] == "skipped":
        raise ValueError(f"given names {name!r}, which fit skipped. Leave it out.")
    if isinstance(value, slice):
        return _range(value, column, name, columns)
    values = list(value) if isinstance(value, set) or np.ndim(value) else [value]
    if not values:
        raise ValueError(f"given has an empty list for {name!r}. Name a value, or leave it out.")
    numbers = np.unique([_number(each, column, name, columns) for each in values])
    levels = columns.ordinals.get(column)
    if levels is None:
        return Choices(numbers, np.zeros(len(numbers)))
    if levels.is_far(numbers).any():
        warnings.warn(
            f"given sets {name!r} to {value!r}, far outside the training rows. The model takes it "
            "as their nearest value.",
            stacklevel=4,
        )
    return Choices(numbers, levels.log_densities(numbers))


def _as_mapping(estimator: BaseEstimator, given: Any, columns: Columns, asked: int) -> Mapping:
    """Of a pandas row, the missing cells, skipped columns and column ``asked`` are left out."""
    if isinstance(given, Mapping | None):
        return given or {}
    if getattr(given, "ndim", 0) == 2 and hasattr(given, "iloc") and len(given) == 1:
        given = given.astype(object).iloc[0]
    if getattr(given, "ndim", 0) != 1 or not hasattr(given, "items"):
        raise TypeError(
            f"given must be a dict of column names and values, or a pandas row; got {given!r}."
        )
    places = {name: find_column(estimator, name, "given") for name in given.index}
    return {
        name: value
        for name, value in given.items()
        if columns.kinds[places[name]] != "skipped"
        and places[name] != asked
        and (places[name] in columns.blanks or not _is_blank(value))
    }


class DrawnCases(NamedTuple):
    cases: np.ndarray  # of each row
    units: np.ndarray  # the visible ones


class Given:
    """A case is one choice for each column. Its ``numbers`` and ``units`` are NaN elsewhere."""

    def __init__(
        self, estimator: BaseEstimator, given: Any, columns: Columns, model: Model, asked: int = -1
    ) -> None:
        self.columns = columns
        self.model = model
        self.choices = {}
        for name, value in _as_mapping(estimator, given, columns, asked).items():
            column = find_column(estimator, name, "given")
            self.choices[column] = _choices(value, column, name, columns)
        sizes = [len(own.numbers) for own in self.choices.values()]
        n_cases = math.prod(sizes)
        if n_cases > _MOST_CASES:
            raise ValueError(
                f"given allows {n_cases:,} combinations of levels, and the limit is "
                f"{_MOST_CASES:,}. Narrow its ranges, or filter the samples instead."
            )
        self.numbers = np.full((n_cases, len(columns.sizes)), np.nan)
        self.log_shares = np.zeros(n_cases)
        picks = np.indices(sizes).reshape(len(sizes), n_cases)
        for (column, own), chosen in zip(self.choices.items(), picks, strict=True):
            self.numbers[:, column] = own.numbers[chosen]
            self.log_shares += own.log_shares[chosen]
        units = columns.encode(self.numbers, np.float64, graded=False)
        unseen = np.isnan(units[:, columns.starts]) & ~np.isnan(self.numbers)
        binary = columns.groups.binary.columns
        unseen[:, binary] |= as_dense(columns.bits.third_values(self.numbers[:, binary]))
        if unseen.any():
            names = name_some(column_names(estimator)[np.flatnonzero(unseen.any(axis=0))])
            raise ValueError(
                f"given has a value that fit did not see, for {names}. conditional lists those "
                "that it did."
            )
        n_label_units = model.visible.n_units - units.shape[1]
        self.units = np.pad(units, ((0, 0), (0, n_label_units)), constant_values=np.nan)

    def chances(self, units: np.ndarray) -> np.ndarray:
        if len(units) == 1:
            return np.ones(1)
        return softmax(missing_values.log_weights(self.model, units) + self.log_shares)

    def means(self) -> np.ndarray:
        """The visible units' means over all the cases, as one row."""
        of_cases = missing_values.visible_means(self.model, self.units)
        return np.einsum("c,cu->u", self.chances(self.units), of_cases)[None]

    def draw(
        self,
        n_samples: int,
        pools: Pools,
        rng: np.random.Generator,
        workers: Workers,
        label: Any = (),
    ) -> DrawnCases:
        """``label`` holds the values of a classifier's label units, if a class is given."""
        units = self.units.copy()
        units[:, units.shape[1] - len(label) :] = label
        if len(units) == 1:
            states = sampling.sample(self.model, n_samples, units, rng, workers, pools)
            return DrawnCases(np.zeros(n_samples, int), states)
        cases = rng.choice(len(units), n_samples, p=self.chances(units))

        def draw_part(part: slice, rng: np.random.Generator) -> np.ndarray:
            return missing_values.draw(self.model, units[cases[part]], rng)

        parts = slices(n_samples, _ROWS_IN_A_TASK)
        return DrawnCases(cases, np.vstack(workers.map_seeded(draw_part, parts, rng)))

    def write(self, drawn: DrawnCases, rng: np.random.Generator) -> Any:
        """The draws as the user's table. A given number comes back exactly, not as its level."""
        columns = self.columns
        cases = self.numbers[drawn.cases]
        for column, own in self.choices.items():
            if own.within:
                levels = columns.ordinals[column].level_of(cases[:, column])
                cases[:, column] = own.within.draw(levels, rng)
        numbers = decoding.values(columns, drawn.units[:, : columns.visible.n_units], rng, cases)
        exact = [column for column, own in self.choices.items() if not own.within]
        return as_given(numbers, columns, exact)
