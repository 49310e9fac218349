"""The multinomial logistic regression that starts a classifier.

With a row's inputs u, it minimises

    -mean log softmax(b + u B beta)_y + alpha |beta|^2 / 2.

The inputs are the visible units, the covariates, and the hidden means of any pretrained machine.
The basis B turns them into the plain features, so the edges B beta have the prior that suits those.
"""

import math
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse
from scipy.optimize import minimize

from skbm._models.layered.model import LayeredModel
from skbm._training.dataset import Dataset
from skbm._utils.matrices import Matrix, as_dense
from skbm._utils.threads import stop_if_cancelled

_CELLS_IN_HAND = 2**26
_SPARSE_BELOW = 0.1  # of the cells are not zero; a sparse product is then the faster
_INTERCEPT_PRIOR = 0.01  # rows; it keeps the odds of a class without rows finite
_HIDDEN_VARIANCE = 16.0  # in all, as for the features of an RBM
_ROWS_FOR_BENDS = 500
_OPTIONS = {"maxiter": 200, "ftol": 1e-5, "gtol": 1e-5, "maxcor": 8}


class Coefficients(NamedTuple):
    """Each array has a column for each class."""

    of_units: np.ndarray
    of_covariates: np.ndarray
    of_hidden: np.ndarray
    intercepts: np.ndarray
    machine: LayeredModel | None = None  # whose hidden units those are

    @classmethod
    def zeros(cls, dataset: Dataset) -> Self:
        n_classes = dataset.n_classes
        return cls(
            of_units=np.zeros((dataset.coder.visible.n_units, n_classes)),
            of_covariates=np.zeros((dataset.covariates.shape[1], n_classes)),
            of_hidden=np.zeros((0, n_classes)),
            intercepts=np.zeros(n_classes),
        )

    def times(self, share: float) -> Self:
        return self._replace(
            of_units=share * self.of_units,
            of_covariates=share * self.of_covariates,
            of_hidden=share * self.of_hidden,
            intercepts=share * self.intercepts,
        )


def graded_units(dataset: Dataset, part: slice, means: np.ndarray) -> Matrix:
    """What p(y | x) reads. A missing cell has its unit's mean."""
    values = dataset.read(part, graded=True)
    if dataset.has_missing:
        values = as_dense(values)
        values = np.where(np.isnan(values), means.astype(np.float32), values)
    return values


def _density(dataset: Dataset, means: np.ndarray) -> float:
    first = graded_units(dataset, dataset.parts()[0], means)
    return np.count_nonzero(as_dense(first)) / math.prod(first.shape)


def rows_in_hand(dataset: Dataset, means: np.ndarray, machine: LayeredModel | None) -> int:
    """How many a ``Design`` has the memory for."""
    density = _density(dataset, means)
    width = len(means) * (2 * density if density < _SPARSE_BELOW else 1)
    return int(_CELLS_IN_HAND / (1 + width + (machine.n_hidden if machine else 0)))


def _bends(hidden: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The sum of softplus(f + U) - softplus(f) - U h, with h = sigmoid(f), by row and class."""
    growths = np.expm1(weights.clip(-10, 10)).astype(np.float32)
    exact = [np.log1p(hidden * growth).sum(axis=1) for growth in growths.T]
    return np.transpose(exact) - hidden @ weights


class Design:
    """The inputs of a table's rows."""

    def __init__(self, dataset: Dataset, means: np.ndarray, machine: LayeredModel | None) -> None:
        container = sparse.csr_array if _density(dataset, means) < _SPARSE_BELOW else as_dense
        parts = [container(graded_units(dataset, part, means)) for part in dataset.parts()]
        units = np.vstack(parts) if container is as_dense else sparse.vstack(parts, "csr")
        hidden = machine.hidden_means(units) if machine else np.zeros((len(dataset), 0), np.float32)
        self.hidden = hidden
        self.blocks = [units, dataset.covariates[dataset.rows], hidden]
        self.machine = machine
        self.labels = dataset.labels
        self.n_classes = dataset.n_classes
        self.shares = dataset.weights / dataset.weights.sum()

    def split(self, weights: np.ndarray) -> list[np.ndarray]:
        return np.vsplit(weights, np.cumsum([block.shape[1] for block in self.blocks[:-1]]))

    def logits(self, weights: np.ndarray) -> np.ndarray:
        pairs = zip(self.blocks, self.split(weights.astype(np.float32)), strict=True)
        return np.sum([block @ own for block, own in pairs if len(own)], axis=0)

    def totals(self, terms: np.ndarray) -> np.ndarray:
        """The sum over the rows of each input times each column of ``terms``."""
        return np.concatenate([block.T @ terms for block in self.blocks if block.shape[1]])

    def measure(self, logits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's log-likelihood, and its chances of the classes."""
        logits = logits - logits.max(axis=1, keepdims=True)
        chances = np.exp(logits.clip(-40))  # less would only add denormals, which are slow
        sums = chances.sum(axis=1)
        own = logits[np.arange(len(logits)), self.labels] - np.log(sums)
        return own, chances / sums[:, None]

    def scores(self, found: Coefficients) -> np.ndarray:
        """Each row's log-likelihood, under the classifier that starts from these."""
        weights = np.vstack([found.of_units, found.of_covariates, found.of_hidden])
        logits = self.logits(weights) + found.intercepts + _bends(self.hidden, found.of_hidden)
        scores, _ = self.measure(logits)
        return scores


def with_hidden_features(basis: sparse.csr_array, hidden: np.ndarray) -> sparse.csr_array:
    """``hidden`` has the hidden means of some rows."""
    gain = np.sqrt(_HIDDEN_VARIANCE / max(hidden.var(axis=0).sum(), 1))
    return sparse.block_diag([basis, gain * sparse.eye_array(hidden.shape[1])], "csr")


class Regression:
    """Each fit starts from the last one's ``solution``: beta, and then b for centred inputs."""

    def __init__(self, design: Design, basis: sparse.csr_array) -> None:
        self.design = design
        self.basis = basis
        self.solution = np.zeros((basis.shape[1] + 1, design.n_classes))
        self.shares = design.shares.astype(np.float32)
        self.means = design.totals(self.shares)

    def _loss(self, flat: np.ndarray, ridges: np.ndarray) -> tuple[float, np.ndarray]:
        stop_if_cancelled()
        design = self.design
        solution = flat.reshape(self.solution.shape)
        weights = self.basis @ solution[:-1]
        intercepts = (solution[-1] - self.means @ weights).astype(np.float32)
        scores, errors = design.measure(design.logits(weights) + intercepts)
        errors[np.arange(len(errors)), design.labels] -= 1
        errors *= self.shares[:, None]
        of_intercepts = errors.sum(axis=0, dtype=float)
        of_weights = design.totals(errors) - np.outer(self.means, of_intercepts)
        slopes = np.vstack([self.basis.T @ of_weights, of_intercepts]) + ridges * solution
        return (ridges * solution**2).sum() / 2 - design.shares @ scores, slopes.ravel()

    def fit(self, alpha: float) -> Coefficients:
        ridges = np.full((len(self.solution), 1), alpha)
        ridges[-1] = _INTERCEPT_PRIOR / len(self.shares)
        start = self.solution.ravel()
        found = minimize(self._loss, start, (ridges,), "L-BFGS-B", jac=True, options=_OPTIONS)
        self.solution = found.x.reshape(self.solution.shape)
        weights = self.basis @ self.solution[:-1]
        of_units, of_covariates, of_hidden = self.design.split(weights)
        intercepts = self.solution[-1] - self.means @ weights
        hidden = self.design.hidden
        intercepts -= _bends(hidden[:: 1 + len(hidden) // _ROWS_FOR_BENDS], of_hidden).mean(axis=0)
        return Coefficients(of_units, of_covariates, of_hidden, intercepts, self.design.machine)
