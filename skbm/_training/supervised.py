"""Where a classifier starts, and how far it trains. Held-out rows choose among three machines:

1. A logistic regression: direct edges to the label, and hidden units that say nothing of it. Its
   numbers are straight lines, unless curves are surely better.
2. The same with hidden units that learn the labels, for a length that those rows choose too. They
   learn from the errors that the edges leave, and a regression leaves few on its own rows. So the
   edges are halved here, as boosting shrinks its first tree.
3. If some rows have no label, or are text: hidden units that learn without labels from the rows
   that are not held out, and a regression on their means too. Its weights for those become the
   label's weights U, since softplus(f + U) - softplus(f) is about U sigmoid(f).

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
from skbm._models.modes import Modes
from skbm._training.dataset import Dataset
from skbm._training.held_out import MOST_ROWS, Fold, Scores, climb, make_folds
from skbm._training.job import Job
from skbm._training.logistic import Coefficients, graded_units, with_hidden_features
from skbm._training.loop import Horizon
from skbm._training.planner import make_plan
from skbm._training.randomness import Purpose, generator
from skbm._training.request import Request
from skbm._training.run import Run
from skbm._training.single import train_layer
from skbm._training.summary import Summary
from skbm._training.validated_regression import ValidatedRegression

_EDGES_SHARE = 0.5
_FEWEST_UPDATES = 20
_ROWS_FOR_MOMENTS = 1000
_LEAST_SPREAD = 4.0  # of a hidden unit's field, over the rows


class HeadStart(NamedTuple):
    dataset: Dataset  # the rows to train on, with the regression to start from
    alpha: float  # of that regression
    n_iter: int | None  # None if nothing chose it
    curve: dict[int, float]  # the mean score of the held-out rows, by the length of a fit


class Length(NamedTuple):
    n_iter: int
    scores: Scores
    curve: dict[int, float]  # the mean score of each length that was tried


def _labelled(dataset: Dataset) -> Dataset:
    assert dataset.labels is not None
    return dataset.subset(np.flatnonzero(dataset.labels >= 0))


def label_scores(model: LayeredModel, dataset: Dataset) -> np.ndarray:
    """log p(y | x) of each row, and 0 for one without a label."""
    assert dataset.labels is not None
    means = model.visible.mean(model.base[: model.n_visible])[: dataset.coder.visible.n_units]
    classifier = Labelled(model)
    scores = []
    for part in dataset.parts():
        logits = classifier.class_log_weights(graded_units(dataset, part, means))
        log_chances = log_softmax(logits + dataset.offsets(part), axis=1)
        scores.append(log_chances[np.arange(len(logits)), dataset.labels[part]])
    return np.concatenate(scores) * (dataset.labels >= 0)


class _Trial:
    """Training on one fold, at a constant rate.

    The mean of its latest weights (Polyak and Juditsky 1992) stands for a fit of twice the length
    whose rate falls to zero.
    """

    def __init__(self, job: Job, fold: Fold, regression: Coefficients) -> None:
        self.held_out = replace(fold.held_out, regression=regression)
        self.run = Run(job._replace(dataset=replace(fold.training, regression=regression)))

    def scores(self, n_epochs: int) -> np.ndarray:
        """After so many in all."""
        run = self.run
        mean: Any = run.trainer.model()
        for n_averaged, done in enumerate(range(run.n_epochs, n_epochs), 1):
            run.advance(done, Horizon(0, 0))
            mean = mean.towards(run.trainer.model(), 1 / n_averaged)
        return label_scores(mean, self.held_out)


def _choose_length(job: Job, plain: ValidatedRegression) -> Length:
    """Doubles the length of the fit for as long as held-out rows gain by it."""
    visible = plain.dataset.visible
    # A trial serves only p(y | x), which needs no clusters.
    one_cluster = Modes(visible, np.ones(1), visible.mean(np.zeros((1, visible.n_units))))
    job = job.asking(early_stopping=False)._replace(modes=one_cluster)
    summary = Summary(plain.dataset, job.memory, False, one_cluster)
    longest = make_plan(job.request, summary.workload(), job.chosen).n_iter
    trials = [
        _Trial(job, fold, regression.times(_EDGES_SHARE))
        for fold, regression in zip(plain.folds, plain.of_folds, strict=True)
    ]
    stretch = 2 if job.request.learning_rate_schedule == "linear" else 1
    curve = {}

    def score(n_iter: int) -> Scores:
        n_epochs = math.ceil(n_iter / stretch)
        scores = Scores.of((trial.scores(n_epochs) for trial in trials), plain.folds)
        curve[n_iter] = scores.mean
        return scores

    shortest = stretch * math.ceil(_FEWEST_UPDATES / trials[0].run.n_batches)
    n_doublings = max(int(math.log2(longest / shortest)), 0)
    lengths = [math.ceil(longest / 2**k) for k in range(n_doublings, -1, -1)]
    return Length(*climb(lengths, score), curve)


def _sharpened(machine: LayeredModel, fields: np.ndarray) -> LayeredModel:
    """The machine with hidden units that are mostly off or on, where U sigmoid(f) is exact.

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


def _never_held_out(job: Job, folds: list[Fold]) -> Dataset:
    """Hidden units learn few rows by heart, so held-out rows that they had seen would flatter."""
    if job.validation or not folds:
        return job.dataset
    held_out = np.concatenate([fold.held_out.rows for fold in folds])
    return job.dataset.subset(np.flatnonzero(~np.isin(job.dataset.rows, held_out)))


def _pretrained(job: Job, rows: Dataset, plain: ValidatedRegression) -> ValidatedRegression:
    rng = generator(job.memory.seed, Purpose.PRETRAINING)
    inputs = replace(rows, labels=None, n_classes=0)
    for_features = Request("layers", job.request.n_hidden, objective="features")
    machine = train_layer(inputs, for_features, "Pretraining", rng, job.workers)
    some = inputs.sample(_ROWS_FOR_MOMENTS, rng)
    blocks = [graded_units(some, part, plain.means) for part in some.parts()]
    if not inputs.coder.images:  # whose long fit leaves the units sharp enough
        machine = _sharpened(machine, np.vstack(list(map(machine.hidden_fields, blocks))))
    basis = with_hidden_features(plain.basis, np.vstack(list(map(machine.hidden_means, blocks))))
    return ValidatedRegression(
        plain.dataset, plain.folds, plain.means, basis, machine, job.request.alpha
    )


def _folds(job: Job, labelled: Dataset) -> list[Fold]:
    held_out = _labelled(job.validation) if job.validation else None
    if held_out:
        return [Fold(labelled, held_out)]
    rng = generator(job.memory.seed, Purpose.FOLDS)
    return make_folds(labelled, job.request.validation_fraction, rng)


def _plain_regression(
    job: Job, labelled: Dataset, folds: list[Fold], bases: list[sparse.csr_array]
) -> ValidatedRegression:
    sums, known_shares = job.dataset.totals()[:, : labelled.coder.visible.n_units]
    means = sums / known_shares.clip(1e-300)
    straight = ValidatedRegression(labelled, folds, means, bases[0], None, job.request.alpha)
    if not folds or len(bases) == 1:
        return straight
    curved = ValidatedRegression(labelled, folds, means, bases[1], None, job.request.alpha)
    return curved if curved.scores.surely_beat(straight.scores) else straight


def head_start(job: Job, bases: list[sparse.csr_array]) -> HeadStart:
    """``bases`` make the plain features: with straight numbers, and then with any curves."""
    dataset = job.dataset
    request = job.request
    labelled = _labelled(dataset)
    if not len(labelled):  # as in a first chunk
        nothing = Coefficients.zeros(dataset)
        return HeadStart(replace(dataset, regression=nothing), request.alpha or 0.0, None, {})

    holds_out = request.early_stopping is not False and not job.streaming
    chooses_length = holds_out and (request.n_iter is None or bool(request.early_stopping))
    chooses_alpha = holds_out and request.alpha is None
    folds = _folds(job, labelled) if chooses_length or chooses_alpha else []
    plain = _plain_regression(job, labelled, folds, bases)

    def with_halved_edges(rows: Dataset) -> Dataset:
        return replace(rows, regression=plain.fit(MOST_ROWS).times(_EDGES_SHARE))

    has_unlabelled = len(labelled) < len(dataset)
    if not (chooses_length and (folds or has_unlabelled)):
        return HeadStart(with_halved_edges(dataset), plain.alpha, None, {})

    best = plain
    if has_unlabelled or dataset.coder.reading == "counts":
        for_pretraining = _never_held_out(job, folds)
        if len(for_pretraining):
            pretrained = _pretrained(job, for_pretraining, plain)
            best = plain if folds and plain.scores.mean > pretrained.scores.mean else pretrained
    if folds:
        length = _choose_length(job, plain)
        # A regression holds its rows in memory, so with more rows than that, epochs are needed.
        if length.scores.surely_beat(best.scores) or len(labelled) > best.most_rows:
            return HeadStart(with_halved_edges(labelled), plain.alpha, length.n_iter, length.curve)
    curve = {0: best.scores.mean} if folds else {}
    return HeadStart(replace(dataset, regression=best.fit(len(labelled))), best.alpha, 0, curve)
