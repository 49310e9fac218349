"""A model's edges, as a matrix between the user's columns.

Contrasts turn the edges between units into edges between columns. A bit has one, an ordered column
has its normal score, and a categorical one has a centred indicator for each category, whose entries
are then combined as a root mean square.

Hidden units add an effective edge. To second order in their weights W, it is W Cov(h | v) W'.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from skbm._algorithms import missing_values
from skbm._algorithms.sandwich import MOST_PARAMETERS, Sandwich
from skbm._coding.columns import Columns
from skbm._estimators.rows import Rows, are_incomplete
from skbm._models.graph.model import GraphModel
from skbm._models.layered.model import LayeredModel
from skbm._models.units.lateral import Lateral
from skbm._modes.mode_chains import ModeChains
from skbm._utils.checks import check_size
from skbm._utils.matrices import as_dense
from skbm._utils.threads import SERIAL
from skbm._utils.validation import column_names

_TYPICAL_ROWS = 256
Machine = GraphModel | LayeredModel


@dataclass(frozen=True, eq=False)
class Interactions:
    """How strongly a model ties each two columns, given all the others.

    Attributes
    ----------
    names : ndarray of shape (n_features,)
        The columns' names, or their positions.
    weights : ndarray of shape (n_features, n_features)
        Symmetric, with a zero diagonal. For two bits it is the logarithm of their odds ratio. An
        ordered column counts as its normal score, whose standard deviation is 1. For a categorical
        one it is the root mean square over its categories, which has no sign.
    stderr : ndarray of the same shape, or None
        ``weights`` plus or minus 1.96 of these is a 95% interval. That holds for a root mean square
        only well away from zero. For an edge that the model lacks, it is what the edge would have.
    signed : ndarray of shape (n_features,), bool
        False for the categorical columns.
    """

    names: np.ndarray
    weights: np.ndarray
    stderr: np.ndarray | None
    signed: np.ndarray


def _contrast(columns: Columns, column: int, kind: str, means: np.ndarray) -> np.ndarray:
    """A column's contrasts, as a (units, contrasts) matrix. ``means`` are its units' means."""
    if kind in ("categorical", "skipped"):
        shares = means / means.sum()
        return (np.eye(len(shares)) - shares[:, None]) * np.sqrt(shares)
    if kind != "ordinal":
        return np.ones((1, 1))
    levels = columns.ordinals[column]
    projection = levels.shares * levels.scores
    if columns.ordered and levels.size > 1:  # a step is on at all the levels above it
        projection = projection[::-1].cumsum()[::-1][1:]
    return projection[:, None]


def _contrasts(model: Machine, columns: Columns) -> tuple[sparse.csr_array, sparse.csr_array]:
    """The (units, contrasts) matrix, and the (contrasts, columns) one that says whose each is."""
    means = model.visible.mean(model.base[: model.n_visible])
    kinds = columns.kinds
    blocks = [
        sparse.coo_array(_contrast(columns, column, kinds[column], means[columns.units_of(column)]))
        for column in range(columns.n_given)
    ]
    contrasts = sparse.block_diag(blocks, "csr")
    contrasts.resize((model.n_visible, contrasts.shape[1]))  # calendar parts have none
    owners = np.arange(len(blocks)).repeat([block.shape[1] for block in blocks])
    return contrasts, sparse.eye_array(len(blocks), format="csr")[owners]


def _direct_edges(model: Machine) -> Lateral:
    n = model.n_visible
    if isinstance(model, GraphModel):
        return Lateral(model.visible, sparse.eye_array(n), model.graph.matrix[:n, :n])
    return model.lateral or Lateral(model.visible, sparse.eye_array(n), sparse.csr_array((n, n)))


def _through_hidden_units(model: Machine, contrasts: sparse.csr_array) -> np.ndarray:
    rng = np.random.default_rng(0)
    n = model.n_visible
    chains = ModeChains.start(model, _TYPICAL_ROWS, rng, SERIAL)
    rows = chains.swept(model, 1, rng, SERIAL).states[:, :n]
    means = model.hidden_means(rows.astype(np.float64))
    covariance = np.diag((means * (1 - means)).mean(axis=0))
    if isinstance(model, GraphModel):  # by linear response, as hidden units may join each other
        among = covariance @ model.graph.matrix[n:, n:]
        covariance = np.linalg.solve(np.eye(model.n_hidden) - among, covariance)
        loadings = as_dense(contrasts.T @ model.graph.matrix[:n, n:])
    else:
        loadings = contrasts.T @ model.weights
    return loadings @ covariance @ loadings.T


def _sandwich(model: Machine, lateral: Lateral, edges: np.ndarray, rows: Rows) -> Sandwich:
    n_parameters = model.n_visible + edges.shape[1]
    if n_parameters > MOST_PARAMETERS:
        raise ValueError(
            f"Standard errors have a limit of {MOST_PARAMETERS:,} edges and biases, and this model "
            f"has {n_parameters:,}. Fit it with solver='pseudolikelihood' and l1_ratio=1, which "
            "keeps few edges, or leave X out."
        )
    rows.check_result(6 * model.n_visible, np.float64)
    values = as_dense(rows.columns.encode(rows.X, np.float64, graded=False))
    imputed = values.copy()
    incomplete = are_incomplete(values)
    if incomplete.any():
        rng = np.random.default_rng(0)
        imputed[incomplete] = missing_values.draw(model, values[incomplete], rng)
    means = model.visible.mean(model.visible_fields(imputed, np.zeros((len(imputed), 0))))
    return Sandwich(lateral, edges, values, imputed, means)


def _standard_errors(
    model: Machine, lateral: Lateral, rows: Rows, by_scores: np.ndarray
) -> np.ndarray:
    """Standard errors by the delta method. ``by_scores`` has each weight's derivatives."""
    edges = np.array(sparse.triu(lateral.between).nonzero())
    sandwich = _sandwich(model, lateral, edges, rows)
    n_columns = rows.columns.n_given
    column_of = np.arange(n_columns).repeat(rows.columns.sizes)
    members = sparse.eye_array(n_columns, format="csr")[column_of[lateral.first_units]]
    variances = members.T @ (by_scores**2 * sandwich.lone_variances()) @ members

    first, second = members.indices[edges]
    pairs, pair_of = np.unique(first * n_columns + second, return_inverse=True)
    places = pair_of, np.arange(len(pair_of))
    gradients = sparse.csr_array((by_scores[tuple(edges)], places), (len(pairs), len(pair_of)))
    variances.flat[pairs] = (gradients * (gradients @ sandwich.covariance())).sum(axis=1)
    upper = np.sqrt(np.triu(variances, 1))
    return upper + upper.T


def interactions(self: Any, X: Any = None) -> Interactions:
    """The edges between the columns, with standard errors for a machine without hidden units.

    With hidden units, an edge includes the tie that those add, to second order in their weights.
    :class:`skbm.plot.InteractionsDisplay` draws the result as a graph.

    Parameters
    ----------
    X : array-like, data frame or sparse matrix of shape (n_samples, n_features), optional
        The training rows, taken to be independent and of equal weight. Only the standard errors
        need them.

    Returns
    -------
    Interactions
        With ``names``, ``weights`` and ``stderr``.
    """
    fitted = self._fitted(calibrated=False)
    rows = None
    if X is not None:
        _, rows = self._read(X, for_features=True)
    model = fitted.model
    columns = fitted.columns
    contrasts, members = _contrasts(model, columns)
    n_contrasts = contrasts.shape[1]
    check_size(32 * n_contrasts**2, f"A matrix over {n_contrasts:,} columns", "Fit fewer of them.")

    lateral = _direct_edges(model)
    loadings = lateral.scores.T @ contrasts  # by (score, contrast)
    ties = as_dense(loadings.T @ lateral.between @ loadings)
    if model.n_hidden:
        ties = ties + _through_hidden_units(model, contrasts)
    signed = ~np.isin(columns.kinds[: columns.n_given], ("categorical", "skipped"))
    both_signed = np.outer(signed, signed)
    norms = np.sqrt(members.T @ ties**2 @ members)
    weights = np.triu(np.where(both_signed, members.T @ ties @ members, norms), 1)

    stderr = None
    owners = members.indices
    if rows and not model.n_hidden:
        pairs = np.ix_(owners, owners)
        sizes = members.sum(axis=0)
        evenly = np.sqrt(1 / np.outer(sizes, sizes))[pairs]  # a norm of zero has no direction
        slopes = np.divide(ties, norms[pairs], out=evenly, where=norms[pairs] > 0)
        stderr = _standard_errors(model, lateral, rows, loadings @ slopes @ loadings.T)
    return Interactions(column_names(self), weights + weights.T, stderr, signed)
