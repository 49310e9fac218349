"""The course of a fit: read X, plan, train, calibrate and audit, mend, and publish."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from sklearn.callback import with_callbacks

from skbm._coding.binary import check_binarize
from skbm._coding.columns import Columns
from skbm._coding.coverage import check_coverage
from skbm._coding.kinds import read_visible
from skbm._coding.parsing import Parsed, parse_again, parse_first, with_binarize
from skbm._coding.survey import column_ranges
from skbm._estimators.base import Estimator
from skbm._estimators.callbacks import HookArguments, hook_arguments, run_with_callbacks
from skbm._estimators.deferred import BIASES, Deferred
from skbm._estimators.encoder import Encoder
from skbm._estimators.fitted import Attributes
from skbm._models.interface import Model
from skbm._training.dataset import Dataset
from skbm._training.job import Job
from skbm._training.loop import Loop
from skbm._training.memory import Memory
from skbm._training.mending import Attempt, conclude, mended
from skbm._training.penalty import with_validated_penalty
from skbm._training.plan import RECORDED
from skbm._training.request import Request, first_given
from skbm._training.run import CURVES, Run, with_class_shifts
from skbm._utils.threads import Workers
from skbm._utils.validation import (
    all_or_nothing,
    check_sample_weight,
    column_names,
    naming_validation_rows,
)


class Footing(NamedTuple):
    """What a fit stands on once X is read."""

    parsed: Parsed
    weights: np.ndarray
    columns: Columns
    attributes: Attributes  # that the updates leave as they are, or add to


def _resumed_request(estimator: Estimator, request: Request) -> Request:
    """A model that trains on keeps its size, its objective and its features."""
    return request._replace(
        n_hidden=first_given(request.n_hidden, estimator._n_hidden),
        objective=request.objective or estimator.objective_,
        passthrough=first_given(request.passthrough, bool(estimator._encoder["plain"])),
    )


def _read_first(
    estimator: Estimator, X: Any, sample_weight: Any, objective: str | None, streaming: bool
) -> Footing:
    style = estimator._style._replace(objective=objective)
    options = estimator.visible, estimator.binarize, style, estimator.missing, streaming
    parsed, weights, columns = parse_first(estimator, X, sample_weight, *options)
    return Footing(parsed, weights, columns, estimator._first_attributes(columns))


def _read_shared(estimator: Estimator, X: Any, weights: np.ndarray, columns: Columns) -> Footing:
    estimator.n_features_in_ = X.shape[1]
    parsed = Parsed(X, column_ranges(X, np.flatnonzero(weights)))
    return Footing(parsed, weights, columns, estimator._first_attributes(columns))


def _read_again(estimator: Estimator, X: Any, sample_weight: Any, request: Request) -> Footing:
    columns = Columns(estimator._coding)
    parsed = parse_again(estimator, X, columns, by_column=True)
    weights = check_sample_weight(sample_weight, parsed.numbers.shape[0])
    names = column_names(estimator)
    kinds = zip(read_visible(estimator.visible, names), columns.kinds, strict=False)
    has_same_kinds = all(wanted in ("auto", kind) or kind == "skipped" for wanted, kind in kinds)
    if request.n_hidden != estimator._n_hidden or not has_same_kinds:
        raise ValueError(
            f"{estimator._SIZE} or visible differs from that of the model being continued. Set it "
            "back, or call fit with warm_start=False."
        )
    rule = np.ravel(estimator.binarize).tolist()
    if rule != estimator._binarize and columns.is_plain:
        columns = with_binarize(columns, estimator.binarize, parsed.numbers)
    for_features = request.objective == "features"
    coverage = check_coverage(parsed, weights, columns, names, estimator._coverage, for_features)
    attributes = {"_coding": columns.state, "_binarize": rule, "_coverage": coverage}
    for name in "_training", "_seeds", "history_", "_encoder":
        attributes[name] = getattr(estimator, name)
    return Footing(parsed, weights, columns, attributes)


def _dataset(parsed: Parsed, weights: np.ndarray, columns: Columns) -> Dataset:
    rows = np.flatnonzero(weights)
    varies = bool((parsed.ranges.lows < parsed.ranges.highs).any())
    return Dataset(parsed.numbers, rows, weights[rows], columns, parsed.has_missing, varies)


def _validation(estimator: Estimator, metadata: dict[str, Any], columns: Columns) -> Dataset | None:
    if metadata.get("X_val") is None or not estimator.early_stopping:
        return None
    with naming_validation_rows():
        parsed = parse_again(estimator, metadata["X_val"], columns, by_column=True)
        weights = check_sample_weight(metadata.get("sample_weight_val"), parsed.numbers.shape[0])
        dataset = _dataset(parsed, weights, columns)
        return estimator._with_labels(dataset, parsed, metadata.get("y_val"), None, resume=True)


def _learnt(
    estimator: Estimator, footing: Footing, run: Run, loop: Loop, model: Model, memory: Memory
) -> Attributes:
    before = footing.attributes
    public_model = with_class_shifts(model, run.dataset.class_shifts)
    encoder = Encoder.fit(model, run.dataset, footing.columns, run.plan, before["_encoder"])
    settings = {name + "_": getattr(run.plan, name) for name in RECORDED}
    settings["alpha_"] = first_given(run.job.chosen.regression_alpha, run.plan.alpha)
    return {
        **before,
        **settings,
        **estimator._write_weights(public_model, footing.columns),
        "history_": {name: before["history_"][name] + loop.curves[name] for name in CURVES},
        "n_iter_": loop.n_iter,
        "_base": model.base,
        "_encoder": encoder.state,
        "_training": memory.state(run.plan),
        "_n_hidden": model.n_hidden,
        "_log_z": {},
        "_held": [None],
        "_deferred": None,
    }


def _publish(estimator: Estimator, footing: Footing, attempt: Attempt) -> None:
    """Sets all the fitted attributes in one step, so that no thread sees half of a fit."""
    run, loop, memory, outcome, ending = attempt
    if curve := run.job.chosen.curve:
        scores = np.interp(loop.curves["epoch"], list(curve), list(curve.values()))
        loop.curves["validation_score"] = scores.tolist()
    attributes = _learnt(estimator, footing, run, loop, outcome.model, memory)
    if ending:
        refuses = estimator.n_iter == "auto"  # a fit that was cut short by choice only warns
        attributes["_deferred"] = Deferred.new(ending, attributes.pop(BIASES), refuses).state
    else:
        attributes["fidelity_"] = outcome.fidelity
    kept = {name: value for name, value in vars(estimator).items() if name not in estimator._STALE}
    estimator.__dict__ = kept | attributes


@with_callbacks
def _train(estimator: Estimator, footing: Footing, run: Run, told: HookArguments) -> None:
    loop = Loop(run)

    def snapshot() -> Attributes:
        """A callback's copy of the estimator must not advance this one's samples."""
        learnt = _learnt(estimator, footing, run, loop, *run.snapshot())
        return vars(estimator) | learnt | {"_seeds": dict(learnt["_seeds"])}

    with run.workers.progress(type(estimator).__name__, run.n_updates, "update"):
        context = run_with_callbacks(estimator, loop, told, snapshot)
    if not loop.n_iter:
        loop.record(0.0)
    attempt = mended(conclude(run, loop))
    _publish(estimator, footing, attempt)
    context.call_on_fit_task_end(**told.end, reconstruction_attributes={})
    if trouble := attempt.outcome.verdict.trouble:
        trouble.warn()


def fit_estimator(
    estimator: Estimator,
    X: Any,
    y: Any,
    sample_weight: Any,
    metadata: dict[str, Any],
    streaming: bool = False,
    classes: Any = None,
    shared: Columns | None = None,
) -> None:
    """An owner that has read X, and will compare likelihoods, gives its ``shared`` coding."""
    request = estimator._request()
    check_binarize(estimator.binarize)
    resume = (streaming or request.warm_start) and estimator.__sklearn_is_fitted__()
    if resume:
        request = _resumed_request(estimator, request)
    elif shared:
        request = request._replace(objective=request.objective or "likelihood")
    elif y is not None:  # a target shows what the fit is for
        request = request._replace(objective=request.objective or "features")

    verbose = 0 if streaming else estimator.verbose
    with all_or_nothing(estimator), Workers(estimator.n_jobs, verbose) as workers:
        if shared:
            footing = _read_shared(estimator, X, sample_weight, shared)
        elif resume:
            footing = _read_again(estimator, X, sample_weight, request)
        else:
            # Given y, even a machine with no choice of objective reads X for prediction.
            is_open = y is not None and "objective" not in request.names
            objective = None if is_open else request.objective
            footing = _read_first(estimator, X, sample_weight, objective, streaming)
        parsed, weights, columns, attributes = footing
        dataset = _dataset(parsed, weights, columns)
        score_seed = attributes["_seeds"]["score"]
        job = Job(
            dataset=estimator._with_labels(dataset, parsed, y, classes, resume),
            request=request,
            make_trainer=estimator._trainer,
            memory=Memory.read(attributes["_training"]),
            workers=workers,
            earlier=estimator._as_trained(vars(estimator).copy()).model if resume else None,
            streaming=streaming,
            validation=None if streaming else _validation(estimator, metadata, columns),
            scorer=partial(estimator._held_out_scores, seed=score_seed, workers=workers),
        )
        # ScoringMonitor scores nothing without a target, which a density model ignores.
        target = np.zeros(len(weights)) if y is None else y
        method = "partial_fit" if streaming else "fit"
        metadata = metadata | {"sample_weight": sample_weight}
        told = hook_arguments(estimator, method, X, target, metadata)

        run = Run(estimator._prepare(job, columns))
        run.announce()
        # Machines whose scores are compared must not each choose a penalty, which shifts them.
        if run.plan.validates_alpha and not (resume or shared):
            run = with_validated_penalty(run)
        _train(estimator, footing, run, told)
