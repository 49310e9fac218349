"""Fits the couplings between a table's columns, before the hidden units learn what they miss.

A Gaussian copula, whose means the categories shift, has a closed form that holds however tight the
columns are. The pseudolikelihood then adds what that cannot: ties between categories, and curves.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag, eigh
from scipy.optimize import minimize

from skbm._coding.levels import Levels
from skbm._models.gaussian_field import draw_missing, moments
from skbm._models.units.lateral import Lateral
from skbm._models.units.units import BINARY, GAUSSIAN
from skbm._training.dataset import Dataset
from skbm._utils.checks import as_dense
from skbm._utils.repeats import as_repeats
from skbm._utils.threads import SERIAL, one_blas_thread

_MOST_SCORES = 800  # a wider table has no couplings
_MOST_REFINED = 300  # scores; a wider one keeps the copula
_MOST_INDICATORS = 40  # of one column: its commonest categories
_CELLS = 2**22  # rows times units
_PRIOR_ROWS = 0.08  # of independent columns, for each score
_NOISE_ROWS = 3  # of what the other columns leave unexplained, for each column
_STIFFEST = 8  # a step to the next level costs at most half so many nats, so that chains can move
_STRIDES = 0.3, 2.2  # finer ties are left to relations.py; a rare flag may still be tied
_BLUR = 0.08  # of the variance that categories explain: any less would keep them from changing
_RIDGE = 0.02  # the precision of each correction's prior, over the square of the columns
_ROUNDS, _STEPS = 4, 15  # each round draws the missing cells afresh


class Column(NamedTuple):
    """By state. A binary column's states are off and on, and only the second is a unit."""

    units: slice
    shares: np.ndarray
    scores: np.ndarray  # (state, score)
    ordinal: bool  # then the first score is the normal one, and the others are curves

    @property
    def centred(self) -> np.ndarray:
        return self.scores - self.shares @ self.scores

    def fields(self, own_coupling: float) -> np.ndarray:
        """A level that is wider than its neighbours let it be must not count with all its width.

        Otherwise tight columns would gather in their wide outer levels.
        """
        widths = self.shares * np.exp(
            (self.scores[:, 0] ** 2).clip(max=10) / 2
        )  # over the root of 2 pi
        return np.log(self.shares) - self.ordinal * np.log1p(max(-own_coupling, 0) * widths**2) / 2

    @property
    def plain(self) -> np.ndarray:
        """Which scores are no curves."""
        return np.arange(self.scores.shape[1]) < (1 if self.ordinal else np.inf)


def _suits_a_copula(levels: Levels) -> bool:
    """A copula gives a level back s**2 / 2 of its log share, wherever the other columns predict it.

    In a column that is nearly always one value, the others have such large scores s that one of
    them, beside a category as rare, would outweigh every row. That column counts as a category.
    """
    return bool((levels.scores**2 / 2 + 2 * np.log(levels.shares) <= 0).all())


def _read(dataset: Dataset, curves: bool) -> tuple[list[Column], np.ndarray]:
    """The columns that vary, and their states by (column, row), which are -1 where missing."""
    visible = dataset.coder.visible
    columns = []
    states = []
    rows = np.vstack([as_dense(dataset.read(part)) for part in dataset.parts()])
    for number in np.flatnonzero(visible.kinds != GAUSSIAN).tolist():
        units = slice(visible.starts[number], visible.starts[number] + visible.sizes[number])
        cells = rows[:, units]
        binary = visible.kinds[number] == BINARY
        known = ~np.isnan(cells[:, 0])
        found = np.where(known, cells[:, 0] > 0.5 if binary else cells.argmax(axis=1), -1)
        if len(np.unique(found[known])) < 2:
            continue
        levels = dataset.coder.ordinals.get(number)
        ordinal = levels is not None and _suits_a_copula(levels)
        if levels:
            totals = levels.totals
            scores = levels.curves if curves and ordinal else levels.scores[:, None]
        else:
            weights = dataset.weights[known] / dataset.weights.mean()
            totals = np.bincount(found[known], weights, cells.shape[1] + binary) + 0.25
            order = np.argsort(-totals, kind="stable")
            scores = np.eye(len(totals))[:, [1] if binary else np.sort(order[:_MOST_INDICATORS])]
        columns.append(Column(units, totals / totals.sum(), scores, ordinal))
        states.append(found)
    return columns, np.array(states)


def _copula(
    columns: list[Column], states: np.ndarray, weights: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The couplings of the plain scores, and the states with a first guess at the missing ones.

    The numbers are normal given the categories, which stay independent of each other.
    """
    blocks = [column.centred[:, column.plain] for column in columns]
    sizes = np.array([block.shape[1] for block in blocks])
    shares = weights / weights.sum()
    rows = np.hstack(
        [np.where(own[:, None] < 0, np.nan, b[own]) for b, own in zip(blocks, states, strict=True)]
    )
    shrinkage = 1 / (1 + weights.sum() / (_PRIOR_ROWS * len(columns)))
    ridge = _NOISE_ROWS * len(columns) / weights.sum()
    *_, rows = draw_missing(rows, sizes, shares, shrinkage, 12, rng, ridge)
    covariance = moments(rows, shares, shrinkage, ridge)[1]
    # The ridge is there to weaken the ties. In a wide table it would swell every tail as well.
    scales = np.sqrt(
        moments(rows, shares, shrinkage)[1].diagonal().clip(1e-12) / covariance.diagonal()
    )
    covariance *= np.outer(scales, scales)
    numbers = np.repeat([column.ordinal for column in columns], sizes)
    within = covariance[~numbers][:, ~numbers] + np.eye((~numbers).sum()) * 2 / weights.sum()
    slopes = np.linalg.solve(within, covariance[~numbers][:, numbers])
    explained = covariance[numbers][:, ~numbers] @ slopes
    strides = np.array(
        [c.shares @ abs(np.gradient(c.scores[:, 0])) for c in columns if c.ordinal]
    ).clip(*_STRIDES)
    least = np.diag(strides**2 / _STIFFEST) + _BLUR * explained
    spreads, axes = eigh(covariance[numbers][:, numbers] - explained, least)
    errors = np.zeros((len(numbers), numbers.sum()))  # what the categories leave of the numbers
    errors[numbers] = np.eye(numbers.sum())
    errors[~numbers] = -slopes
    whitened = errors @ (axes / np.sqrt(spreads.clip(1)))
    guesses = [
        (part @ block.T - (block**2).sum(axis=1) / 2).argmax(axis=1)
        for part, block in zip(np.hsplit(rows, sizes.cumsum()[:-1]), blocks, strict=True)
    ]
    return np.diag(numbers * 1.0) - whitened @ whitened.T, np.where(states < 0, guesses, states)


class Regressions:
    """Of each column on all the others, by (state, row). Missing cells are drawn, not predicted."""

    def __init__(
        self,
        columns: list[Column],
        fields: list[np.ndarray],
        states: np.ndarray,
        known: np.ndarray,
        weights: np.ndarray,
    ) -> None:
        self.fields = fields
        self.columns = columns
        self.states = states
        self.known = known
        self.weights = (weights * known).astype(np.float32)
        self.blocks = [column.centred.astype(np.float32) for column in columns]
        sizes = np.array([block.shape[1] for block in self.blocks])
        self.spans = list(map(slice, sizes.cumsum() - sizes, sizes.cumsum()))
        self.owners = np.arange(len(sizes)).repeat(sizes)
        self.between = self.owners[:, None] != self.owners
        self.scores = np.vstack([b[own].T for b, own in zip(self.blocks, states, strict=True)])

    def _logits(
        self, k: int, couplings: np.ndarray, tilts: np.ndarray, pulls: np.ndarray
    ) -> np.ndarray:
        block = self.blocks[k]
        span = self.spans[k]
        own = block @ tilts[span] + (block @ couplings[span, span] * block).sum(axis=1) / 2
        logits = block @ pulls
        logits += (self.fields[k] + own).astype(np.float32)[:, None]
        logits -= logits.max(axis=0)
        return logits

    def redraw(self, couplings: np.ndarray, tilts: np.ndarray, rng: np.random.Generator) -> None:
        between = (couplings * self.between).astype(np.float32)
        for k in 4 * np.flatnonzero(~self.known.all(axis=1)).tolist():
            rows = np.flatnonzero(~self.known[k])
            span = self.spans[k]
            logits = self._logits(k, couplings, tilts, between[span] @ self.scores[:, rows])
            edges = np.exp(logits).cumsum(axis=0)
            self.states[k, rows] = drawn = (edges[:-1] < edges[-1] * rng.random(len(rows))).sum(0)
            self.scores[span, rows] = self.blocks[k][drawn].T

    def measure(
        self, couplings: np.ndarray, tilts: np.ndarray
    ) -> tuple[float, np.ndarray, np.ndarray, np.ndarray]:
        """Half the pseudolikelihood, its two gradients, and each score's squared error."""
        pulls = (couplings * self.between).astype(np.float32) @ self.scores
        rows = np.arange(self.known.shape[1])
        total = 0.0
        errors = np.empty_like(pulls)
        within = np.zeros(couplings.shape)
        of_tilts = np.zeros(len(tilts))
        for k, (block, span) in enumerate(zip(self.blocks, self.spans, strict=True)):
            logits = self._logits(k, couplings, tilts, pulls[span])
            weights = self.weights[k]
            total += np.dot(logits[self.states[k], rows], weights.astype(float))
            chances = np.exp(logits.clip(-30, out=logits), out=logits)
            sums = chances.sum(axis=0)
            total -= np.dot(np.log(sums), weights.astype(float))
            errors[span] = self.scores[span] - block.T @ chances / sums
            excess = np.bincount(self.states[k], weights, len(block)) - chances @ (weights / sums)
            of_tilts[span] = excess @ block
            within[span, span] = block.T * excess @ block
        weighted = errors * self.weights[self.owners]
        cross = weighted @ self.scores.T
        of_couplings = np.where(self.between, cross + cross.T, within) / 2
        return total / 2, of_couplings / 2, of_tilts / 2, (weighted * errors).sum(axis=1)


def _refined(
    regressions: Regressions, start: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The couplings and the scores' own fields. Corrections are in standard errors."""
    columns = regressions.columns
    n = len(start)
    owners = regressions.owners
    variances = np.concatenate([column.shares @ column.centred**2 for column in columns])
    regressions.redraw(start, np.zeros(n), rng)
    squares = regressions.measure(start, np.zeros(n))[3]
    # A tight column hides its slow drift from the pseudolikelihood, and so keeps to the copula.
    firsts = np.array([span.start for span in regressions.spans])
    left = squares[firsts] / (regressions.weights.sum(axis=1) * variances[firsts])
    left = np.where([column.ordinal for column in columns], left.clip(1e-4, 1), 1)[owners]
    ridges = np.append(
        _RIDGE * len(columns) ** 2 / np.sqrt(np.outer(left, left)) / 2, 0.1 / left**2
    )
    information = np.outer(squares, variances)
    errors = (np.append((information + information.T) / 4, squares / 2) + ridges) ** -0.5
    plain = np.concatenate([column.plain for column in columns])
    curved = np.append(~np.outer(plain, plain) & regressions.between, np.zeros(n, bool))
    sparsity = np.log(len(columns)) / 1.5  # about the standard errors from which a curve is kept

    def unpacked(steps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        changes = steps * errors
        return start + changes[:-n].reshape(n, n), changes[-n:]

    def loss(steps: np.ndarray) -> tuple[float, np.ndarray]:
        SERIAL.map(int, [0])  # lets a cancelled fit stop
        total, of_couplings, of_tilts, _ = regressions.measure(*unpacked(steps))
        shrinking = ridges * errors**2 * steps
        squared = steps[curved] ** 2
        slopes = shrinking - np.append(of_couplings, of_tilts) * errors
        slopes[curved] += sparsity * 2 * steps[curved] / (1 + 2 * squared)
        return shrinking @ steps / 2 + sparsity / 2 * np.log1p(2 * squared).sum() - total, slopes

    steps = np.zeros(len(errors))
    n_rounds = 1 if regressions.known.all() else _ROUNDS
    options = {"maxfun": _ROUNDS * _STEPS // n_rounds, "maxcor": 6}
    for _ in range(n_rounds):
        steps = minimize(loss, steps, jac=True, method="L-BFGS-B", options=options).x
        regressions.redraw(*unpacked(steps), rng)
    return unpacked(steps)


def fit_couplings(
    dataset: Dataset, refines: bool, rng: np.random.Generator
) -> tuple[Lateral, np.ndarray] | None:
    """The couplings, and the biases that go with them, which are NaN for the other units."""
    visible = dataset.visible
    if not dataset.coder.n_levels or len(dataset.coder.visible.kinds) > _MOST_SCORES:
        return None
    some = dataset.sample(_CELLS // visible.n_units // (1 if refines else 4) + 1000, rng)
    columns, states = _read(some, refines)
    if refines and sum(column.scores.shape[1] for column in columns) > _MOST_REFINED:
        (columns, states) = _read(some, False)
        refines = False
    if len(columns) < 2 or not any(column.ordinal for column in columns):
        return None
    plain = np.concatenate([column.plain for column in columns])
    if len(plain) > _MOST_SCORES:
        return None
    weights = as_repeats(some.weights)
    couplings = np.zeros((len(plain), len(plain)))
    tilts = np.zeros(len(plain))
    with one_blas_thread():
        couplings[np.ix_(plain, plain)], guesses = _copula(columns, states, weights, rng)
        sizes = np.array([column.scores.shape[1] for column in columns])
        fields = list(map(Column.fields, columns, couplings.diagonal()[sizes.cumsum() - sizes]))
        if refines:
            regressions = Regressions(columns, fields, guesses, states >= 0, weights)
            couplings, tilts = _refined(regressions, couplings, rng)
        couplings = (couplings + couplings.T) / 2
        tilts = tilts - couplings @ np.concatenate([c.shares @ c.scores for c in columns])
        by_unit = [c.scores[c.units.start - c.units.stop :] for c in columns]
        units = np.r_[tuple(column.units for column in columns)]
        scores = np.zeros((visible.n_units, len(plain)))
        biases = np.full(visible.n_units, np.nan)
        scores[units] = block_diag(*by_unit)
        for column, own, logs in zip(columns, by_unit, fields, strict=True):
            biases[column.units] = logs if len(own) == len(logs) else logs[1] - logs[0]
        return Lateral(visible, scores, couplings), biases + scores @ tilts
