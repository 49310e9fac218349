"""The end of a fit: the finish, and the audit of its samples. It can be stored for later."""

from typing import Any, NamedTuple

import numpy as np

from skbm._training.audit import Trouble, measure_fidelity, unfaithful
from skbm._training.finish import AnyModel, Crowd, count_chains, finished
from skbm._training.profile import Profile
from skbm._utils.threads import Workers

_AUDIT_SHARE = 0.1  # of the sweeps


class Ending(NamedTuple):
    profile: dict[str, Any]
    tilts: bool
    n_sweeps: float  # of one chain
    advice: dict[str, Any]
    seed: int

    def run(
        self, model: AnyModel, workers: Workers
    ) -> tuple[AnyModel, dict[str, float], Trouble | None]:
        profile, rng = Profile(**self.profile), np.random.default_rng(self.seed)
        if self.tilts:
            model, crowd = finished(model, profile, self.n_sweeps, rng, workers)
        else:
            crowd = Crowd.start(model, count_chains(0), rng, workers)
        fidelity = measure_fidelity(
            model, crowd, profile, _AUDIT_SHARE * self.n_sweeps, rng, workers
        )
        return model, fidelity, unfaithful(fidelity, self.advice)
