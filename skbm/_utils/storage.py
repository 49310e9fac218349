"""The format of stored models. Their state is plain values under public class paths."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

FORMAT = 2
_IMPUTER_PARAMETERS = {  # new in format 2
    "n_models": 5,
    "visible": "auto",
    "missing_values": np.nan,
    "add_indicator": False,
    "keep_empty_features": None,
    "verbose": 0,
}


def stamped(state: dict[str, Any]) -> dict[str, Any]:
    return state | {"_skbm_format": FORMAT}


def _learner_from_format_1(old: dict[str, Any], base: np.ndarray) -> dict[str, Any]:
    """Format 1 kept an RBM's chains as hidden units, and a graph's ladders as packed words."""
    new = {name: value for name, value in old.items() if name != "watch"}
    if "precision_moments" in new:
        new["own_moments"] = new.pop("precision_moments")
    if "chains" in new:
        visible = base[: -new["chains"].shape[1]]
        new["chains"] = np.hstack([np.tile(visible > 0, (len(new["chains"]), 1)), new["chains"]])
        new["ladder_base"] = np.concatenate([visible, new["ladder_base"]])
        new["betas"] = new["betas"].astype(np.float64)
    solver = new.pop("solver", {})
    if "ladders" in solver:
        group, lane = np.divmod(np.arange(len(solver["chains"])), 32)
        bits = solver["ladders"][group, :, : len(base)] >> lane[:, None, None] & 1
        new["chains"] = bits.reshape(-1, len(base)).astype(bool)
        new["betas"], new["ladder_base"] = solver["betas"], solver["base"]
    elif "chains" in solver:
        new["chains"] = solver["chains"].astype(bool)
    return new


def migrated(state: dict[str, Any]) -> dict[str, Any]:
    """The state in today's format. A change of format adds its step here."""
    state = dict(state)
    found = state.pop("_skbm_format", 1)
    if found > FORMAT:
        raise ValueError(
            f"This model was stored in format {found}, but this skbm reads formats up to {FORMAT}. "
            "Upgrade skbm."
        )
    if found == 1 and "_training" in state:
        learner = _learner_from_format_1(state["_training"]["learner"], state["_base"])
        state["_training"] = state["_training"] | {"learner": learner}
        state["_binarize"] = np.ravel(state["binarize"]).tolist()
    if found == 1 and "sample_posterior" in state:
        state |= _IMPUTER_PARAMETERS
    if found == 1 and "_fields" in state:
        models = [] if state["estimator_"] is None else [state["estimator_"]]
        seeds = dict(models[0]._seeds) if models else {}
        state |= {
            "estimators_": models,
            "_seeds": seeds,
            "_zeroed": [],
            "_dropped": [],
            "_flagged": [],
        }
    return state


class StoredEstimator(BaseEstimator):
    """``_held`` is a box for whatever is derived from the stored state, and is never stored."""

    def __getstate__(self) -> dict[str, Any]:
        state = dict(super().__getstate__())
        if "_seeds" in state:  # it changes in place, so a shallow copy must not share it
            state["_seeds"] = dict(state["_seeds"])
        state.pop("_held", None)
        return stamped(state)

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(migrated(state) | ({"_held": [None]} if "_base" in state else {}))
