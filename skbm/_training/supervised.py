"""Where a classifier starts, and how far it trains. Held-out rows choose among three machines:

1. A logistic regression: direct edges to the label, and hidden units that say nothing of it. Its
   numbers are straight lines, unless curves are surely better.
2. The same with hidden units that learn the labels, for a length that those rows choose too. They
   learn from the errors that the edges leave, and a regression leaves few on its own rows. So the
   edges are halved here, as boosting shrinks its first tree.
3. If some rows have no label, or are text: hidden units that learn from all the rows without
   labels, and a regression on their means too. Its weights for those become the label's weights U,
   since softplus(f + U) - softplus(f) is about U sigmoid(f).

The final fit sees every row.
"""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import expit, log_softmax

from skbm._algorithms.labelled import Labelled
from skbm._models.layered.model import LayeredModel
from skbm._training.dataset import Dataset
from skbm._training.held_out import MOST_ROWS, Fold, Scores, climb, make_folds
from skbm._training.layered import layered_trainer
from skbm._training.logistic import (
    Coefficients,
    Design,
    Regression,
    graded_units,
    rows_in_hand,
    with_hidden_features,
)
from skbm._training.loop import Horizon
from skbm._training.memory import first_memory
from skbm._training.request import Request
from skbm._training.run import Run
from skbm._training.single import train_layer
from skbm._utils.repeats import count_rows
from skbm._utils.threads import Workers

_PRECISIONS = 64 / 4.0 ** np.arange(8)  # of the prior on the plain features: scikit-learn's 1 / C
_EDGES_SHARE = 0.5
_FEWEST_UPDATES = 20
_ROWS_FOR_MOMENTS = 1000
_LEAST_SPREAD = 4.0  # of a hidden unit's field, over the rows


class HeadStart(NamedTuple):
    dataset: Dataset  # the rows to train on, with their first edges
    alpha: float
    n_iter: int | None  # None if nothing chose it
    scores: dict[int, float]  # of the held-out rows, by the length of a fit


def _labelled(dataset: Dataset) -> Dataset:
    assert dataset.labels is not None
    return dataset.subset(np.flatnonzero(dataset.labels >= 0))


def label_scores(model: LayeredModel, dataset: Dataset) -> np.ndarray:
    """log p(y | x) of each row, and 0 for one without a label."""
    assert dataset.labels is not None
    means = model.visible.mean(model.base[: model.n_visible])[: dataset.coder.visible.n_units]
    labelled = Labelled(model)
    found = []
    for part in dataset.parts():
        logits = labelled.class_log_weights(graded_units(dataset, part, means)) + dataset.offsets(
            part
        )
        found.append(log_softmax(logits, axis=1)[np.arange(len(logits)), dataset.labels[part]])
    return np.concatenate(found) * (dataset.labels >= 0)


class _Regressions:
    """One regression for each fold, whose held-out rows choose the penalty unless it is given."""

    def __init__(
        self,
        dataset: Dataset,
        folds: list[Fold],
        means: np.ndarray,
        basis: sparse.csr_array,
        machine: LayeredModel | None,
        alpha: float | None,
    ) -> None:
        self.dataset = dataset
        self.folds = folds
        self.means = means
        self.basis = basis
        self.machine = machine
        self.alpha = 1 / float(count_rows(dataset.weights)) if alpha is None else alpha
        if not folds:
            return
        self._training = [Regression(self._design(fold.training), basis) for fold in folds]
        self._held_out = [self._design(fold.held_out) for fold in folds]
        self._edges: dict[float, list[Coefficients]] = {}
        self._solutions: dict[float, np.ndarray] = {}
        alphas = (_PRECISIONS / len(dataset)).tolist() if alpha is None else [alpha]
        self.alpha, self.scores = climb(alphas, self._try)

    def _design(self, dataset: Dataset) -> Design:
        return Design(dataset, self.means, self.machine)

    def _try(self, alpha: float) -> Scores:
        # The same prior weighs more against the mean of fewer rows.
        edges = [own.fit(alpha * len(self.dataset) / len(own.shares)) for own in self._training]
        self._edges[alpha] = edges
        self._solutions[alpha] = np.mean([own.solution for own in self._training], axis=0)
        return Scores.of(map(Design.scores, self._held_out, edges), self.folds)

    @property
    def edges_of_folds(self) -> list[Coefficients]:
        return self._edges[self.alpha]

    @property
    def most_rows(self) -> int:
        return rows_in_hand(self.dataset, self.means, self.machine)

    def fit(self, most_rows: int) -> Coefficients:
        """To the held-out rows too."""
        some = self.dataset.sample(min(most_rows, self.most_rows), np.random.default_rng(0))
        regression = Regression(self._design(some), self.basis)
        if self.folds:
            regression.solution = self._solutions[self.alpha]
        return regression.fit(self.alpha * len(self.dataset) / len(some))


class _Trial:
    """Training at a constant rate.

    The mean of its latest weights stands for a fit of twice the length whose rate falls to zero.
    """

    def __init__(
        self, fold: Fold, edges: Coefficients, request: Request, seed: int, workers: Workers
    ) -> None:
        self.held_out = replace(fold.held_out, edges=edges)
        dataset = replace(fold.training, edges=edges)
        self.run = Run(dataset, request, layered_trainer, first_memory(seed), workers, trial=True)
        self.done = 0

    def scores(self, n_epochs: int) -> np.ndarray:
        """After so many in all."""
        model: Any = self.run.trainer.model()
        for n_averaged in range(1, n_epochs - self.done + 1):
            self.run.advance(self.done, Horizon(0, 0))
            self.done += 1
            model = model.towards(self.run.trainer.model(), 1 / n_averaged)
        return label_scores(model, self.held_out)


def _choose_length(
    plain: _Regressions, request: Request, seed: int, workers: Workers
) -> tuple[int, Scores, dict[int, float]]:
    """It doubles for as long as that helps. Also returns the mean score of each one tried."""
    memory = first_memory(seed)
    most = Run(plain.dataset, request, layered_trainer, memory, workers, trial=True).plan.n_iter
    trials = [
        _Trial(fold, edges.times(_EDGES_SHARE), request, seed, workers)
        for fold, edges in zip(plain.folds, plain.edges_of_folds, strict=True)
    ]
    stretch = 2 if request.learning_rate_schedule == "linear" else 1
    curve = {}

    def score(n_iter: int) -> Scores:
        found = Scores.of(
            (trial.scores(math.ceil(n_iter / stretch)) for trial in trials), plain.folds
        )
        curve[n_iter] = found.mean
        return found

    fewest = stretch * math.ceil(_FEWEST_UPDATES / trials[0].run.n_batches)
    n_doublings = max(int(math.log2(most / fewest)), 0)
    return *climb([math.ceil(most / 2**k) for k in range(n_doublings, -1, -1)], score), curve


def _sharpened(machine: LayeredModel, fields: np.ndarray) -> LayeredModel:
    """With hidden units that are mostly off or on, where U sigmoid(f) is exact.

    ``fields`` are theirs, for some rows.
    """
    scales = np.maximum(_LEAST_SPREAD / fields.std(axis=0).clip(0.01), 1)
    growth = machine.weights * (scales - 1)
    means = fields.mean(axis=0)
    activity = expit(means + scales * (fields - means)).mean(axis=0)
    return replace(
        machine,
        weights=machine.weights + growth,
        visible_bias=machine.visible_bias - growth @ activity,
        hidden_bias=means + scales * (machine.hidden_bias - means),
    )


def _pretrained(
    dataset: Dataset, plain: _Regressions, request: Request, seed: int, workers: Workers
) -> _Regressions:
    rng = np.random.default_rng([seed, 0, 6])
    inputs = replace(dataset, labels=None, n_classes=0)
    for_features = Request("layers", request.n_hidden, objective="features", sparsity=None)
    machine = train_layer(inputs, for_features, "Pretraining", rng, workers)
    some = inputs.sample(_ROWS_FOR_MOMENTS, rng)
    units = [graded_units(some, part, plain.means) for part in some.parts()]
    if not dataset.coder.images:  # whose long fit leaves them sharp enough
        machine = _sharpened(machine, np.vstack(list(map(machine.hidden_fields, units))))
    basis = with_hidden_features(plain.basis, np.vstack(list(map(machine.hidden_means, units))))
    return _Regressions(plain.dataset, plain.folds, plain.means, basis, machine, request.alpha)


def head_start(
    dataset: Dataset,
    validation: Dataset | None,
    request: Request,
    bases: list[sparse.csr_array],
    streaming: bool,
    seed: int,
    workers: Workers,
) -> HeadStart:
    labelled = _labelled(dataset)
    n_inputs = dataset.coder.visible.n_units
    if not len(labelled):  # as in a first chunk
        sizes = n_inputs, dataset.covariates.shape[1], 0
        of_units, of_covariates, of_hidden = (np.zeros((n, dataset.n_classes)) for n in sizes)
        edges = Coefficients(of_units, of_covariates, of_hidden, np.zeros(dataset.n_classes))
        return HeadStart(replace(dataset, edges=edges), request.alpha or 0.0, None, {})

    holds_out = request.early_stopping is not False and not streaming
    chooses_length = holds_out and (request.n_iter is None or bool(request.early_stopping))
    folds = []
    if holds_out and (chooses_length or request.alpha is None):
        rng = np.random.default_rng([seed, 0, 5])
        if validation and (held_out := _labelled(validation)):
            folds = [Fold(labelled, held_out)]
        else:
            folds = make_folds(labelled, request.validation_fraction, rng)
    totals = dataset.totals()[:, :n_inputs]
    means = totals[0] / totals[1].clip(1e-300)
    plain = _Regressions(labelled, folds, means, bases[0], None, request.alpha)
    if folds and len(bases) > 1:
        curved = _Regressions(labelled, folds, means, bases[1], None, request.alpha)
        plain = curved if curved.scores.surely_beat(plain.scores) else plain
    best = plain
    has_unlabelled = len(labelled) < len(dataset)
    if not (chooses_length and (folds or has_unlabelled)):
        edges = plain.fit(MOST_ROWS).times(_EDGES_SHARE)
        return HeadStart(replace(dataset, edges=edges), plain.alpha, None, {})

    if has_unlabelled or dataset.coder.reading == "counts":
        pretrained = _pretrained(dataset, plain, request, seed, workers)
        best = plain if folds and plain.scores.mean > pretrained.scores.mean else pretrained
    if folds:
        n_iter, scores, curve = _choose_length(plain, request, seed, workers)
        # Only the epochs can see more rows than the regression has the memory for.
        if scores.surely_beat(best.scores) or len(labelled) > best.most_rows:
            edges = plain.fit(MOST_ROWS).times(_EDGES_SHARE)
            return HeadStart(replace(labelled, edges=edges), plain.alpha, n_iter, curve)
    edges = best.fit(len(labelled))
    return HeadStart(
        replace(dataset, edges=edges), best.alpha, 0, {0: best.scores.mean} if folds else {}
    )
