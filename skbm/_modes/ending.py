"""The end of a fit: the finish, and the audit of its samples. It can be stored for later."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from skbm._algorithms.ais import AnnealedChains
from skbm._models.interface import Model
from skbm._modes.audit import Verdict, judge_samples, needs_a_closer_look
from skbm._modes.calibration import ModeChains, count_chains, finished
from skbm._modes.fidelity import measure_fidelity
from skbm._modes.profile import Profile
from skbm._utils.threads import Workers

_AUDIT_SHARE = 0.15  # of the sweeps


class Outcome(NamedTuple):
    model: Any  # calibrated
    fidelity: dict[str, float]
    verdict: Verdict
    annealed: AnnealedChains | None  # the audit's


class Ending(NamedTuple):
    profile: dict[str, Any]
    tilts: bool
    n_sweeps: float  # of one chain
    advice: dict[str, Any]
    seed: int
    stray_score: float  # see ``measure_fidelity``

    def run(self, model: Model, workers: Workers) -> Outcome:
        profile = Profile.read(self.profile)
        rng = np.random.default_rng(self.seed)
        if self.tilts:
            model, crowd = finished(model, profile, self.n_sweeps, rng, workers)
        else:
            crowd = ModeChains.start(model, count_chains(0), rng, workers)
        measure = partial(measure_fidelity, model, crowd, profile, self.stray_score)
        fidelity = measure(_AUDIT_SHARE * self.n_sweeps, rng, workers)
        if needs_a_closer_look(fidelity, self.advice):
            fidelity = measure(self.n_sweeps, rng, workers)
        verdict = judge_samples(fidelity, self.advice)
        return Outcome(model, fidelity.figures, verdict, fidelity.annealed)
