"""A fit whose length and rate were left to it trains again if its audit is in doubt.

The usual cause is a pair of clusters that rows join and the model's chains cannot cross between.
Nothing then holds their weights. So the second attempt weighs every cluster, as ``strata.py``
describes. That is slower, and most data do not need it. A last attempt takes smaller steps too.

A mode that training dug far from every row needs no new start. Once ``phantoms.py`` has found it,
a little more training with chains inside it fills it in.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

from skbm._models.interface import Model
from skbm._training.audit import Verdict
from skbm._training.ending import Ending
from skbm._training.loop import Loop
from skbm._training.request import Request
from skbm._training.run import Run
from skbm._training.trainer import State


class Attempt(NamedTuple):
    run: Run
    loop: Loop
    model: Model
    memory: State
    fidelity: dict[str, float]
    verdict: Verdict
    deferred: Ending | None  # an ending that waits until p(x) is needed


def conclude(run: Run, loop: Loop) -> Attempt:
    """Finishes and audits what a loop has trained."""
    model, memory = run.outcome(best=True)
    ending, verdict = run.ending(loop.n_iter), Verdict()
    fidelity: dict[str, float] = {}
    if ending and not run.plan.defers:
        model, fidelity, verdict = ending.run(model, run.workers)
        ending = None
    if not run.plan.streaming:
        of_weights = run.audit(model, loop.n_iter)
        severity = max(verdict.severity, of_weights.severity)
        verdict = Verdict(severity, of_weights.trouble or verdict.trouble)
    return Attempt(run, loop, model, memory, fidelity, verdict, ending)


def _remedies(first: Run) -> Iterator[Request]:
    plan = first.plan
    request = replace(plan.request, weighs_every_cluster=True)
    if first.modes.strata.max() + 1 < len(first.modes):
        yield request
    yield replace(request, learning_rate=plan.learning_rate / 2, n_iter=2 * plan.n_iter)


def _attempt(run: Run) -> Attempt:
    with run.workers.progress("Training again", run.n_updates, "update"):
        loop = Loop(run).run()
    return conclude(run, loop)


def _better(one: Attempt, other: Attempt) -> Attempt:
    return other if other.verdict.severity < one.verdict.severity else one


def _without_phantoms(attempt: Attempt, start_run: Callable[..., Run]) -> Attempt:
    plan, modes = attempt.run.plan, attempt.model.modes
    if not (attempt.verdict.is_doubtful and modes and len(modes) > len(attempt.run.modes)):
        return attempt
    request = replace(
        plan.request,
        weighs_phantoms=True,
        learning_rate=plan.learning_rate / 4,
        n_iter=math.ceil(plan.n_iter / 4),
    )
    further = _attempt(start_run(request, earlier=attempt.model, memory=attempt.memory))
    # The fit's record stays that of the longer run.
    return _better(attempt, further._replace(run=attempt.run, loop=attempt.loop))


def mended(first: Attempt, start_run: Callable[..., Run]) -> Attempt:
    """The attempt whose audit finds least wrong."""
    plan = first.run.plan
    was_stopped = first.loop.n_iter < plan.n_iter
    if was_stopped or not (plan.may_train_again and plan.weighs_modes):
        return first
    best = _without_phantoms(first, start_run)
    for request in _remedies(first.run):
        if not best.verdict.is_doubtful:
            break
        best = _better(best, _without_phantoms(_attempt(start_run(request)), start_run))
    return best
