"""Fits the coding of ``columns.py`` to the training rows."""

import warnings
from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np

from skbm._coding.binary import BinaryCoding
from skbm._coding.kinds import KINDS
from skbm._coding.levels import Levels
from skbm._coding.margins import completed_margins, observed_margins
from skbm._coding.relations import find_relations
from skbm._coding.scale import are_images
from skbm._coding.sizes import Sizes
from skbm._coding.style import FEWEST_LEVELS, Style
from skbm._coding.survey import Survey, column_moments, column_values
from skbm._coding.tails import find_tails
from skbm._frames.labels import MAX_CATEGORIES, POOLED, too_many
from skbm._models.units.units import BINARY, GAUSSIAN
from skbm._utils.checks import name_some
from skbm._utils.matrices import as_dense
from skbm._utils.threads import one_blas_thread

_CELLS_FOR_LEVELS = 2**22
_MOST_COMPLETED = 200  # columns
_ROWS_TO_COMPLETE = 20_000


def _check_codes(codes: np.ndarray, name: Any, n_rows: float) -> np.ndarray:
    if (codes != codes.round()).any():
        raise ValueError(
            f"Column {name_some([name])} is categorical, so it must hold integer codes. Make "
            "it 'ordinal' in visible, or use visible='auto'."
        )
    if too_many(len(codes[codes != POOLED]), n_rows):
        raise ValueError(
            f"Column {name_some([name])} has {len(codes):,} categories in {n_rows:,.0f} rows, like "
            f"an identifier (the limit is half the rows, and {MAX_CATEGORIES:,}). Drop it, or "
            "group its rare values."
        )
    return codes if len(codes) else np.zeros(1)


def _indicators(cells: np.ndarray) -> list[np.ndarray]:
    """For each column, indicators of its common values but the first, or NaN if it is missing."""
    blocks = []
    for values in cells.T:
        codes, counts = np.unique(values[~np.isnan(values)], return_counts=True)
        codes = codes[counts > counts.sum() / 50][1:]
        if len(codes):
            blocks.append(np.where(np.isnan(values[:, None]), np.nan, values[:, None] == codes))
    return blocks


def _fit_ordinals(
    survey: Survey,
    columns: np.ndarray,
    binary: np.ndarray,
    grouped: np.ndarray,
    style: Style,
    blanks: Collection[int],
) -> dict[str, Any]:
    if not len(columns):
        return {"ordinals": [], "relations": None, "tails": []}
    X = survey.X
    rng = np.random.default_rng(0)
    n_rows = max(_CELLS_FOR_LEVELS // len(columns), 1000)
    chosen = np.sort(rng.permutation(len(survey.rows))[:n_rows])
    rows = survey.rows[chosen]
    weights = survey.weights[chosen]
    cells = as_dense(X[rows][:, columns]).astype(np.float64)
    most = np.clip(len(rows) ** 0.5 / 4, *style.n_levels)
    n_levels = int(np.clip(style.budget // len(columns), FEWEST_LEVELS, most))
    some = slice(None, None, 1 + len(rows) // _ROWS_TO_COMPLETE)

    def cells_of(others: np.ndarray) -> np.ndarray:
        return as_dense(X[rows[some]][:, others]).astype(np.float64)

    with one_blas_thread():
        margins = observed_margins(cells, weights)
        if not style.as_bits and np.isnan(cells).any() and X.shape[1] <= _MOST_COMPLETED:
            others = _indicators(cells_of(np.append(binary, grouped)))
            margins = completed_margins(cells[some], others, weights[some], rng)
        ordinals = {
            column: Levels.fit(own.values, own.weights, n_levels, column in blanks, own.masses)
            for column, own in zip(columns.tolist(), margins, strict=True)
        }
        # Relations and tails refine a level to a number, so they need numbers held as levels.
        plain = {c: own for c, own in ordinals.items() if c not in blanks and not style.as_bits}
        numbers = cells[some][:, np.isin(columns, list(plain))]
        flags = cells_of(binary[:_MOST_COMPLETED])
        relations = find_relations(numbers, plain, flags, binary, weights[some], rng)
        tails = find_tails(numbers, weights[some], plain) if len(plain) <= _MOST_COMPLETED else []
    states = [[column, levels.state] for column, levels in ordinals.items()]
    return {"ordinals": states, "relations": relations, "tails": tails}


def _fit_gaussians(survey: Survey, columns: np.ndarray, names: np.ndarray) -> dict[str, Any]:
    with np.errstate(over="ignore", invalid="ignore"):
        centres, scales = column_moments(survey.X, survey.rows, survey.weights, columns)
    if not np.isfinite(scales).all():
        huge = name_some(names[columns][~np.isfinite(scales)])
        raise ValueError(f"The variance of column {huge} overflows. Scale it down.")
    constant = (survey.ranges.lows >= survey.ranges.highs)[columns] | (scales == 0)
    scales[constant] = np.maximum(abs(centres[constant]), 1)
    return {"centres": centres, "scales": scales}


def fit_bits(
    survey: Survey, columns: np.ndarray, binarize: Any, reading: str, more_to_come: bool = False
) -> dict[str, Any]:
    bits = BinaryCoding.fit(binarize, survey, columns, reading, more_to_come)
    return {
        "bits": bits._asdict(),
        "word_sizes": Sizes.fit(survey, columns).state if bits.kind == "presence" else None,
    }


class Kinds(NamedTuple):
    """What is settled about the columns before their coding is fitted."""

    names: list[str]
    reading: str  # of the binary ones
    known_codes: dict[int, np.ndarray]  # of categories, even those that no row shows
    blanks: dict[int, float]
    flat: list[int]  # ordinal columns that get a single level


def fit_coding(
    survey: Survey, given: Kinds, binarize: Any, names: np.ndarray, style: Style, more_to_come: bool
) -> dict[str, Any]:
    """The state of a ``Columns``."""
    kinds, reading, known_codes, blanks, flat = given
    asked = np.array(kinds, object)
    asked[asked == "skipped"] = "categorical"
    binary, gaussian, grouped, ordinal = (np.flatnonzero(asked == kind) for kind in KINDS)
    empty = survey.ranges.lows > survey.ranges.highs
    if empty.any():
        warnings.warn(
            f"Every value is missing in column {name_some(names[empty])}, so the model learns "
            "nothing about it. Drop it, or supply some values.",
            stacklevel=2,
        )
    state = fit_bits(survey, binary, binarize, reading, more_to_come)
    state |= _fit_gaussians(survey, gaussian, names)
    state |= _fit_ordinals(survey, ordinal, binary, grouped, style, blanks)
    codes = {}
    for column, bins in state["ordinals"]:
        if column in flat:
            bins["levels"] = np.zeros_like(bins["levels"])
        codes[column] = np.arange(bins["levels"][-1] + 1.0)
    found = column_values(survey.X, survey.rows, grouped)
    for column, seen in zip(grouped.tolist(), found, strict=True):
        if column in known_codes:
            codes[column] = np.union1d(known_codes[column], seen)
        else:
            codes[column] = _check_codes(seen, names[column], survey.n_rows)
    units = np.where(asked == "gaussian", GAUSSIAN, BINARY)
    units[list(codes)] = [len(group) for group in codes.values()]

    is_table = not set(kinds) <= {"binary", "skipped"} and reading != "counts"
    return state | {
        "kinds": units,
        "codes": np.concatenate([np.zeros(0), *map(codes.get, sorted(codes))]),
        "reading": "table" if is_table else reading,
        "images": not is_table and reading != "counts" and are_images(survey, binary),
        "as_bits": list(style.as_bits),
        "blanks": list(map(list, blanks.items())),
        "n_rows": survey.n_rows,
        "schema": None,
        "timelines": [],
    }
