"""The format number of stored models. Their state is plain values under public class paths."""

from typing import Any

from sklearn.base import BaseEstimator

FORMAT = 1


def stamped(state: dict[str, Any]) -> dict[str, Any]:
    return state | {"_skbm_format": FORMAT}


def migrated(state: dict[str, Any]) -> dict[str, Any]:
    """The state in today's format. A change of format adds its step here."""
    state = dict(state)
    found = state.pop("_skbm_format", 1)
    if found > FORMAT:
        raise ValueError(
            f"This model was stored in format {found}, but this skbm reads formats up to {FORMAT}. "
            "Upgrade skbm."
        )
    return state


class StoredEstimator(BaseEstimator):
    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        # The one thing that changes in place; a shallow copy must not share it.
        return stamped(state | {"_seeds": dict(state["_seeds"])} if "_seeds" in state else state)

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(migrated(state))
