"""A fit whose length and rate were left to it trains again if its audit is in doubt.

One cause is a mode that training dug far from every row, where its chains never went. The audit's
samples lie in it, or ``false_modes.py`` has found it. A little more training with chains inside it
fills it in.

The other is a pair of clusters that rows join and the model's chains cannot cross between. Nothing
then holds their weights. So a second attempt weighs every cluster, as ``strata.py`` describes. That
is slower, and most data do not need it. A last attempt takes smaller steps too.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

from skbm._modes.audit import Verdict
from skbm._modes.ending import Ending, Outcome
from skbm._training.loop import Loop
from skbm._training.request import Request
from skbm._training.run import Run
from skbm._training.trainer import State

_BEYOND_THE_ROWS = 2  # standard deviations; wrong shares of real clusters move the samples less


class Attempt(NamedTuple):
    run: Run
    loop: Loop
    memory: State
    outcome: Outcome
    deferred: Ending | None  # an ending that waits until p(x) is needed


def conclude(run: Run, loop: Loop, sequel: Run | None = None) -> Attempt:
    """Finishes and audits what a loop has trained.

    A short ``sequel`` that trained on is judged as strictly as the run, and leaves its record.
    """
    model, memory = (sequel or run).outcome(best=True)
    ending = run.ending(loop.n_iter)
    outcome = Outcome(model, {}, Verdict(), None)
    if ending and not run.plan.defers:
        outcome = ending.run(model, run.workers)
        ending = None
    if not run.plan.streaming:
        of_samples = outcome.verdict
        of_weights = run.audit(outcome.model, loop.n_iter)
        severity = max(of_samples.severity, of_weights.severity)
        verdict = Verdict(severity, of_weights.trouble or of_samples.trouble)
        outcome = outcome._replace(verdict=verdict)
    return Attempt(run, loop, memory, outcome, ending)


def _remedies(first: Run) -> Iterator[Request]:
    plan = first.plan
    request = replace(plan.request, weighs_every_cluster=True)
    if first.modes.strata.max() + 1 < len(first.modes):
        yield request
    yield replace(request, learning_rate=plan.learning_rate / 2, n_iter=2 * plan.n_iter)


def _train(run: Run) -> Loop:
    with run.workers.progress("Training again", run.n_updates, "update"):
        return Loop(run).run()


def _better(one: Attempt, other: Attempt) -> Attempt:
    return other if other.outcome.verdict.severity < one.outcome.verdict.severity else one


def _without_false_modes(attempt: Attempt, start_run: Callable[..., Run]) -> Attempt:
    plan = attempt.run.plan
    (model, fidelity, verdict, annealed) = attempt.outcome
    if not (verdict.is_doubtful and annealed):
        return attempt
    has_phantoms = len(model.modes) > len(attempt.run.modes)
    if not has_phantoms and fidelity["direction_error"] < _BEYOND_THE_ROWS:
        return attempt
    request = replace(
        plan.request,
        n_hidden=plan.n_hidden,
        weighs_phantoms=has_phantoms,
        learning_rate=plan.learning_rate / 4,
        n_iter=math.ceil(plan.n_iter / 4),
    )
    sequel = start_run(request, earlier=model, memory=attempt.memory)
    sequel.send_chains_to(annealed)
    _train(sequel)
    return _better(attempt, conclude(attempt.run, attempt.loop, sequel))


def mended(first: Attempt, start_run: Callable[..., Run]) -> Attempt:
    """The attempt whose audit finds least wrong."""
    plan = first.run.plan
    was_stopped = first.loop.n_iter < plan.n_iter
    if was_stopped or not (plan.may_train_again and plan.weighs_modes):
        return first
    best = _without_false_modes(first, start_run)
    for request in _remedies(first.run):
        if not best.outcome.verdict.is_doubtful:
            break
        run = start_run(request)
        best = _better(best, _without_false_modes(conclude(run, _train(run)), start_run))
    return best
