"""Corrects a copula's couplings by the pseudolikelihood (Besag 1975), with L-BFGS.

The corrections u are in standard errors, which makes the search well conditioned. It maximises

    sum over rows and columns of log p(cell | the others) / 2  -  a ridge on u

less a Cauchy penalty, log(1 + 2 u^2), on the couplings of curves. That keeps only the clear ones.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from skbm._training.copula import ScoredColumn
from skbm._utils.threads import stop_if_cancelled

_RIDGE = 0.02  # the precision of each correction's prior, over the square of the columns
_ROUNDS = 4  # each of which draws the missing cells afresh
_EVALUATIONS = 60  # in all the rounds
_SWEEPS = 4  # over the missing cells


class Measurement(NamedTuple):
    value: float  # half the pseudolikelihood
    of_couplings: np.ndarray  # its gradients
    of_tilts: np.ndarray
    squared_errors: np.ndarray  # of the prediction of each score, summed over the rows


class Conditionals:
    """Each column's distribution given the others. Missing cells are drawn, not predicted.

    ``states``, ``known`` and ``weights`` are by (column, row), and ``scores`` by (score, row).
    """

    def __init__(
        self,
        columns: list[ScoredColumn],
        fields: list[np.ndarray],
        states: np.ndarray,
        known: np.ndarray,
        weights: np.ndarray,
    ) -> None:
        self.columns = columns
        self.fields = fields
        self.states = states
        self.known = known
        self.weights = (weights * known).astype(np.float32)
        self.blocks = [column.centred.astype(np.float32) for column in columns]
        sizes = np.array([block.shape[1] for block in self.blocks])
        self.spans = list(map(slice, sizes.cumsum() - sizes, sizes.cumsum()))
        self.owners = np.arange(len(sizes)).repeat(sizes)  # the column of each score
        self.is_between = self.owners[:, None] != self.owners
        pairs = zip(self.blocks, states, strict=True)
        self.scores = np.vstack([block[own].T for block, own in pairs])

    def _logits(
        self, column: int, couplings: np.ndarray, tilts: np.ndarray, pulls: np.ndarray
    ) -> np.ndarray:
        """A column's logits, as (states, rows). ``pulls`` come from the other columns' scores."""
        block = self.blocks[column]
        span = self.spans[column]
        own = block @ tilts[span] + (block @ couplings[span, span] * block).sum(axis=1) / 2
        logits = block @ pulls
        logits += (self.fields[column] + own).astype(np.float32)[:, None]
        logits -= logits.max(axis=0)
        return logits

    def redraw(self, couplings: np.ndarray, tilts: np.ndarray, rng: np.random.Generator) -> None:
        between = (couplings * self.is_between).astype(np.float32)
        incomplete = np.flatnonzero(~self.known.all(axis=1)).tolist()
        for column in _SWEEPS * incomplete:
            rows = np.flatnonzero(~self.known[column])
            span = self.spans[column]
            logits = self._logits(column, couplings, tilts, between[span] @ self.scores[:, rows])
            edges = np.exp(logits).cumsum(axis=0)
            drawn = (edges[:-1] < edges[-1] * rng.random(len(rows))).sum(axis=0)
            self.states[column, rows] = drawn
            self.scores[span, rows] = self.blocks[column][drawn].T

    def measure(self, couplings: np.ndarray, tilts: np.ndarray) -> Measurement:
        pulls = (couplings * self.is_between).astype(np.float32) @ self.scores
        rows = np.arange(self.known.shape[1])
        total = 0.0
        errors = np.empty_like(pulls)
        within = np.zeros(couplings.shape)
        of_tilts = np.zeros(len(tilts))
        for column, (block, span) in enumerate(zip(self.blocks, self.spans, strict=True)):
            states = self.states[column]
            weights = self.weights[column]
            logits = self._logits(column, couplings, tilts, pulls[span])
            total += np.dot(logits[states, rows], weights.astype(float))
            odds = np.exp(logits.clip(-30, out=logits), out=logits)
            sums = odds.sum(axis=0)
            total -= np.dot(np.log(sums), weights.astype(float))
            errors[span] = self.scores[span] - block.T @ odds / sums
            excess = np.bincount(states, weights, len(block)) - odds @ (weights / sums)
            of_tilts[span] = excess @ block
            within[span, span] = block.T * excess @ block
        weighted = errors * self.weights[self.owners]
        cross = weighted @ self.scores.T
        of_couplings = np.where(self.is_between, cross + cross.T, within) / 2
        squared_errors = (weighted * errors).sum(axis=1)
        return Measurement(total / 2, of_couplings / 2, of_tilts / 2, squared_errors)


def _ridges_and_stderrs(
    conditionals: Conditionals, squared_errors: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The ridge penalty and the standard error of each coupling, and then of each tilt.

    A tight column hides its slow drift from the pseudolikelihood, so its prior holds it closer to
    the copula.
    """
    columns = conditionals.columns
    variances = np.concatenate([column.shares @ column.centred**2 for column in columns])
    firsts = np.array([span.start for span in conditionals.spans])
    unexplained = squared_errors[firsts] / (conditionals.weights.sum(axis=1) * variances[firsts])
    is_ordinal = [column.is_ordinal for column in columns]
    looseness = np.where(is_ordinal, unexplained.clip(1e-4, 1), 1)[conditionals.owners]
    of_couplings = _RIDGE * len(columns) ** 2 / np.sqrt(np.outer(looseness, looseness)) / 2
    ridges = np.append(of_couplings, 0.1 / looseness**2)
    one_way = np.outer(squared_errors, variances)
    information = np.append((one_way + one_way.T) / 4, squared_errors / 2)
    return ridges, (information + ridges) ** -0.5


def refine(
    conditionals: Conditionals, start: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The couplings, and the tilts of the scores."""
    n_scores = len(start)
    no_tilts = np.zeros(n_scores)
    conditionals.redraw(start, no_tilts, rng)
    squared_errors = conditionals.measure(start, no_tilts).squared_errors
    ridges, stderrs = _ridges_and_stderrs(conditionals, squared_errors)
    is_plain = np.concatenate([column.is_plain for column in conditionals.columns])
    of_curves = ~np.outer(is_plain, is_plain) & conditionals.is_between
    of_curves = np.append(of_curves, np.zeros(n_scores, bool))
    # This is about the number of standard errors from which a curve is kept.
    sparsity = np.log(len(conditionals.columns)) / 1.5

    def parameters(corrections: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        of_couplings, tilts = np.split(corrections * stderrs, [start.size])
        return start + of_couplings.reshape(start.shape), tilts

    def loss(corrections: np.ndarray) -> tuple[float, np.ndarray]:
        stop_if_cancelled()
        found = conditionals.measure(*parameters(corrections))
        shrinking = ridges * stderrs**2 * corrections
        curves = corrections[of_curves]
        penalty = shrinking @ corrections / 2 + sparsity / 2 * np.log1p(2 * curves**2).sum()
        slopes = shrinking - np.append(found.of_couplings, found.of_tilts) * stderrs
        slopes[of_curves] += sparsity * 2 * curves / (1 + 2 * curves**2)
        return penalty - found.value, slopes

    corrections = np.zeros(len(stderrs))
    n_rounds = 1 if conditionals.known.all() else _ROUNDS
    options = {"maxfun": _EVALUATIONS // n_rounds, "maxcor": 6}
    for _ in range(n_rounds):
        corrections = minimize(loss, corrections, jac=True, method="L-BFGS-B", options=options).x
        conditionals.redraw(*parameters(corrections), rng)
    return parameters(corrections)
