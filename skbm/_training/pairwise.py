"""Fits the couplings between a table's columns, before the hidden units learn what they miss.

Each column has a few scores s, which are functions of its state, and the model is

    log p(x) = sum of each column's own field + t . s + s' J s / 2 - log Z.

``copula.py`` has a closed form for J that holds however tight the columns are. ``refinement.py``
then adds what that cannot: ties between categories, and curves.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag

from skbm._coding.levels import Levels
from skbm._models.units.lateral import Lateral
from skbm._models.units.units import BINARY, GAUSSIAN, Units
from skbm._training.copula import ScoredColumn, fit_copula, suits_a_copula
from skbm._training.dataset import Dataset
from skbm._training.refinement import Conditionals, refine
from skbm._utils.repeats import as_repeats
from skbm._utils.threads import one_blas_thread

_MOST_SCORES = 800  # a wider table would take too long, and has no couplings
_MOST_REFINED = 300  # scores; a wider table keeps the copula
_MOST_INDICATORS = 40  # of one column: its commonest categories
_CELLS_IN_HAND = 2**22  # rows times units


class Pairwise(NamedTuple):
    lateral: Lateral
    biases: np.ndarray  # that go with the couplings, and NaN for the units of other columns


def _of_levels(units: slice, levels: Levels, with_curves: bool) -> ScoredColumn:
    is_ordinal = suits_a_copula(levels)
    scores = levels.curves if with_curves and is_ordinal else levels.scores[:, None]
    return ScoredColumn(units, levels.shares, scores, is_ordinal)


def _of_categories(units: slice, totals: np.ndarray, is_binary: bool) -> ScoredColumn:
    commonest = np.sort(np.argsort(-totals, kind="stable")[:_MOST_INDICATORS])
    scores = np.eye(len(totals))[:, [1] if is_binary else commonest]
    return ScoredColumn(units, totals / totals.sum(), scores, False)


def _scored_columns(dataset: Dataset, with_curves: bool) -> tuple[list[ScoredColumn], np.ndarray]:
    """The columns that vary, and their states by (column, row), which are -1 where missing."""
    visible = dataset.coder.visible
    rows = dataset.dense_rows()
    columns = []
    every_state = []
    for number in np.flatnonzero(visible.kinds != GAUSSIAN).tolist():
        units = slice(visible.starts[number], visible.starts[number] + visible.sizes[number])
        cells = rows[:, units]
        is_binary = visible.kinds[number] == BINARY
        known = ~np.isnan(cells[:, 0])
        states = np.where(known, cells[:, 0] > 0.5 if is_binary else cells.argmax(axis=1), -1)
        if len(np.unique(states[known])) < 2:
            continue
        every_state.append(states)
        if levels := dataset.coder.ordinals.get(number):
            columns.append(_of_levels(units, levels, with_curves))
        else:
            weights = dataset.weights[known] / dataset.weights.mean()
            totals = np.bincount(states[known], weights, 2 if is_binary else cells.shape[1]) + 0.25
            columns.append(_of_categories(units, totals, is_binary))
    return columns, np.array(every_state)


def _count_scores(columns: list[ScoredColumn]) -> np.ndarray:
    return np.array([column.scores.shape[1] for column in columns])


def _on_units(
    visible: Units,
    columns: list[ScoredColumn],
    fields: list[np.ndarray],
    couplings: np.ndarray,
    tilts: np.ndarray,
) -> Pairwise:
    """The same model, with scores that are not centred, and one unit for a binary column."""
    couplings = (couplings + couplings.T) / 2
    means = np.concatenate([column.shares @ column.scores for column in columns])
    biases = np.full(visible.n_units, np.nan)
    blocks = []
    for column, own in zip(columns, fields, strict=True):
        is_binary = column.units.stop - column.units.start < len(own)
        biases[column.units] = own[1] - own[0] if is_binary else own
        blocks.append(column.scores[1:] if is_binary else column.scores)
    scores = np.zeros((visible.n_units, len(couplings)))
    scores[np.r_[tuple(column.units for column in columns)]] = block_diag(*blocks)
    biases += scores @ (tilts - couplings @ means)
    return Pairwise(Lateral(visible, scores, couplings), biases)


def fit_couplings(dataset: Dataset, refines: bool, rng: np.random.Generator) -> Pairwise | None:
    """None if the table is too wide, or has no number that another column could move."""
    if len(dataset.coder.visible.kinds) > _MOST_SCORES:
        return None
    n_cells = _CELLS_IN_HAND if refines else _CELLS_IN_HAND // 4
    some = dataset.sample(n_cells // dataset.visible.n_units + 1000, rng)
    columns, states = _scored_columns(some, refines)
    if refines and _count_scores(columns).sum() > _MOST_REFINED:
        refines = False
        columns, states = _scored_columns(some, refines)
    sizes = _count_scores(columns)
    has_number = any(column.is_ordinal for column in columns)
    if len(columns) < 2 or not has_number or sizes.sum() > _MOST_SCORES:
        return None

    weights = as_repeats(some.weights)
    is_plain = np.concatenate([column.is_plain for column in columns])
    couplings = np.zeros((sizes.sum(), sizes.sum()))
    tilts = np.zeros(sizes.sum())
    with one_blas_thread():
        couplings[np.ix_(is_plain, is_plain)], guesses = fit_copula(columns, states, weights, rng)
        own_couplings = couplings.diagonal()[sizes.cumsum() - sizes]
        fields = list(map(ScoredColumn.fields, columns, own_couplings))
        if refines:
            conditionals = Conditionals(columns, fields, guesses, states >= 0, weights)
            couplings, tilts = refine(conditionals, couplings, rng)
        return _on_units(dataset.visible, columns, fields, couplings, tilts)
