"""The end of a fit of any family: calibration, and then the audit of its samples.

An ending holds all that it needs of the rows, so it can be stored and run once they are gone.
"""

from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

from skbm._algorithms.ais import AnnealedChains
from skbm._models.interface import Model
from skbm._modes.audit import Expectations, Verdict, judge_samples, needs_a_closer_look
from skbm._modes.calibration import FEWEST_CHAINS, calibrate
from skbm._modes.fidelity import measure_fidelity
from skbm._modes.mode_chains import ModeChains
from skbm._modes.profile import Profile
from skbm._utils.threads import Workers

_AUDIT_SHARE = 0.15  # of the sweeps


class Outcome(NamedTuple):
    model: Any  # calibrated
    fidelity: dict[str, float]
    verdict: Verdict
    annealed: AnnealedChains | None  # the audit's samples

    @classmethod
    def unaudited(cls, model: Any) -> Self:
        return cls(model, {}, Verdict(), None)


class Ending(NamedTuple):
    profile: Profile
    calibrates: bool
    n_sweeps: float  # of one chain
    expected: Expectations
    seed: int
    stray_score: float  # see ``stray_threshold``

    def run(self, model: Model, workers: Workers) -> Outcome:
        rng = np.random.default_rng(self.seed)
        if self.calibrates:
            model, chains = calibrate(model, self.profile, self.n_sweeps, rng, workers)
        else:
            chains = ModeChains.start(model, FEWEST_CHAINS, rng, workers)
        measure = partial(measure_fidelity, model, chains, self.profile, self.stray_score)
        fidelity = measure(_AUDIT_SHARE * self.n_sweeps, rng, workers)
        if needs_a_closer_look(fidelity, self.expected):
            fidelity = measure(self.n_sweeps, rng, workers)
        verdict = judge_samples(fidelity, self.expected)
        return Outcome(model, fidelity.figures._asdict(), verdict, fidelity.annealed)

    def state(self) -> dict[str, Any]:
        parts = {"profile": self.profile.state(), "expected": self.expected._asdict()}
        return self._asdict() | parts

    @classmethod
    def read(cls, state: dict[str, Any]) -> Self:
        fields = dict(state)
        fields["profile"] = Profile.read(state["profile"])
        fields["expected"] = Expectations(**state["expected"])
        return cls(**fields)
