"""What one run of training leaves for the next, and the lighter form that an ordinary fit stores.

Adam's two moments are as large as the weights. A fit that has run to its end needs no momentum. It
keeps the second moments as a product of row and column means, as Adafactor does (Shazeer and Stern
2018), so that a later ``partial_fit`` still starts with steps of the right size.
"""

import numpy as np

from skbm._training.plan import Plan
from skbm._training.trainer import State


def first_memory(seed: int) -> State:
    """The clock has a seed, epochs and updates. An epoch's randomness follows the first two."""
    return {"clock": [seed, 0, 0], "weight": 0.0, "totals": 0.0, "optimizer": None, "learner": {}}


def to_store(memory: State, plan: Plan) -> State:
    """A model that is meant to train on keeps all of it."""
    if plan.streaming or plan.request.warm_start:
        return memory
    learner = dict(memory["learner"])
    if not plan.has_persistent_chains:
        learner = {
            name: value for name, value in learner.items() if name not in ("chains", "betas")
        }
    moments = learner.get("weight_moments", np.zeros(0))
    if moments.ndim == 3 and moments.size:  # a layered machine's, by (visible, moment, hidden)
        powers = learner.pop("weight_moments")[:, 1].astype(np.float64)
        learner["row_powers"] = powers.mean(axis=1)
        learner["column_shares"] = powers.mean(axis=0) / max(powers.mean(), np.finfo(float).tiny)
    return memory | {"learner": learner}


def restored(learner: State) -> State:
    """A learner's stored state, with moments for every weight."""
    if "row_powers" not in learner:
        return learner
    powers = np.outer(learner["row_powers"], learner["column_shares"]).astype(np.float32)
    return learner | {"weight_moments": np.stack([np.zeros_like(powers), powers], axis=1)}
