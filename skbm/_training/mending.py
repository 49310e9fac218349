"""Ends a run, and trains again if its audit is in doubt and its length and rate were left to it.

One cause is a mode that training dug far from every row, where its chains never went. The audit's
samples lie in it, or ``false_modes.py`` has found it. A little more training with chains inside it
fills it in.

The other is a pair of clusters that rows join and the model's chains cannot cross between. Nothing
then holds their weights. So a second attempt makes each cluster a stratum. That is slower, and most
data do not need it. A last attempt takes smaller steps too.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

from skbm._modes.audit import Verdict
from skbm._modes.ending import Ending, Outcome
from skbm._training.diagnosis import Probe, judge_weights
from skbm._training.job import Job
from skbm._training.loop import Loop
from skbm._training.memory import Memory
from skbm._training.run import Run

_CHECK_SHARE = 0.02  # of training's sweeps, for the check of the likelihood
_BEYOND_THE_ROWS = 2  # standard deviations; wrong shares of real clusters move the samples less


class Attempt(NamedTuple):
    run: Run
    loop: Loop
    memory: Memory
    outcome: Outcome
    deferred: Ending | None  # an ending that waits until p(x) is needed


def _with_judged_weights(outcome: Outcome, run: Run, n_iter: int) -> Outcome:
    probe = Probe(run.probe_values, run.probe.weights / run.probe.weights.max(), len(run.dataset))
    n_sweeps = _CHECK_SHARE * run.n_sweeps(n_iter)
    of_samples = outcome.verdict
    of_weights = judge_weights(
        outcome.model, probe, run.job.request, run.plan, n_sweeps, run.rng, run.workers
    )
    severity = max(of_samples.severity, of_weights.severity)
    return outcome._replace(verdict=Verdict(severity, of_weights.trouble or of_samples.trouble))


def conclude(run: Run, loop: Loop, sequel: Run | None = None) -> Attempt:
    """Calibrates and audits what a loop has trained.

    A short ``sequel`` that trained on is judged as strictly as the run, and keeps the run's record.
    """
    model, memory = (sequel or run).result()
    outcome = Outcome.unaudited(model)
    ending = run.ending(loop.n_iter)
    if ending and not run.plan.end.is_deferred:
        outcome = ending.run(model, run.workers)
        ending = None
    if not run.plan.streaming:
        outcome = _with_judged_weights(outcome, run, loop.n_iter)
    return Attempt(run, loop, memory, outcome, ending)


def _better(one: Attempt, other: Attempt) -> Attempt:
    return other if other.outcome.verdict.severity < one.outcome.verdict.severity else one


def _without_false_modes(attempt: Attempt) -> Attempt:
    run = attempt.run
    outcome = attempt.outcome
    if not (outcome.verdict.is_doubtful and outcome.annealed):
        return attempt
    were_found = len(outcome.model.modes) > len(run.summary.modes)
    if not were_found and outcome.fidelity["direction_error"] < _BEYOND_THE_ROWS:
        return attempt
    job = run.job.asking(
        n_hidden=run.plan.n_hidden,
        learning_rate=run.plan.learning_rate / 4,
        n_iter=math.ceil(run.plan.n_iter / 4),
    )
    sequel = Run(
        job._replace(earlier=outcome.model, memory=attempt.memory, modes=outcome.model.modes)
    )
    sequel.send_chains_to(outcome.annealed)
    sequel.train("Training again")
    return _better(attempt, conclude(run, attempt.loop, sequel))


def _remedies(first: Run) -> Iterator[Job]:
    modes = first.summary.modes
    job = first.job._replace(modes=modes.separated())
    if modes.n_strata < len(modes):
        yield job
    yield job.asking(learning_rate=first.plan.learning_rate / 2, n_iter=2 * first.plan.n_iter)


def mended(first: Attempt) -> Attempt:
    """The attempt whose audit finds least wrong."""
    was_stopped = first.loop.n_iter < first.run.plan.n_iter
    if was_stopped or not first.run.plan.end.may_train_again:
        return first
    best = _without_false_modes(first)
    for job in _remedies(first.run):
        if not best.outcome.verdict.is_doubtful:
            break
        run = Run(job)
        attempt = conclude(run, run.train("Training again"))
        best = _better(best, _without_false_modes(attempt))
    return best
