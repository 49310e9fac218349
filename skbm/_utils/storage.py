"""The format of stored models. Their state is plain values under public class paths."""

from typing import Any

FORMAT = 4


def stamped(state: dict[str, Any]) -> dict[str, Any]:
    return state | {"_skbm_format": FORMAT}


def unstamped(state: dict[str, Any]) -> tuple[dict[str, Any], int]:
    """A copy of the state, and its format."""
    state = dict(state)
    found = state.pop("_skbm_format", 1)
    if found > FORMAT:
        raise ValueError(
            f"This model was stored in format {found}, but this skbm reads formats up to {FORMAT}. "
            "Upgrade skbm."
        )
    return state, found
