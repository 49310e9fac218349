"""Chooses a kind of unit for each column of a real table, and codes its cells as numbers."""

import warnings
from typing import Any

import numpy as np
from sklearn.preprocessing import OrdinalEncoder

from skbm._columns.columns import looks_like_ids, name_some
from skbm._columns.frames import Cells

_MOST_WHOLE_NUMBER_LEVELS = 10  # a column with no more is taken for codes or ratings

Field = dict[str, Any]  # "kind", and its "levels" or its "range"; plain values, for pickles


def _reason_to_skip(cells: Cells, levels: np.ndarray) -> str | None:
    n = len(cells.known)
    if not n:
        return "every value in it is missing. Drop it, or supply some values"
    if cells.kind == "other":
        return "it is not all numbers, all strings or all booleans. Convert it, or drop it"
    counts_rows = (
        cells.kind == "number"
        and len(levels) == n > 20
        and (levels == levels.round()).all()
        and float(levels[-1]) - float(levels[0]) < 1.5 * len(cells.missing)
    )
    if counts_rows or (cells.kind == "label" and looks_like_ids(len(levels), n)):
        return (
            f"it has {len(levels):,} distinct values in {n:,} cells, like an identifier. Drop it, "
            "or group its rare values"
        )
    return None


def _near_twins(levels: np.ndarray) -> list[str]:
    groups: dict[str, list[str]] = {}
    for level in levels.tolist():
        if isinstance(level, str):
            groups.setdefault(" ".join(level.casefold().split()), []).append(level)
    return [level for group in groups.values() if len(group) > 1 for level in group]


def _check_finite(cells: Cells, name: Any) -> None:
    if cells.known.dtype.kind == "f" and np.isinf(cells.known).any():
        raise ValueError(
            f"Column {name_some([name])} of X contains infinity. Clip it, or mark those cells NaN."
        )


def choose_field(cells: Cells, name: Any) -> Field:
    _check_finite(cells, name)
    levels = np.zeros(0) if cells.kind == "other" else np.unique(cells.known)
    if reason := _reason_to_skip(cells, levels):
        warnings.warn(
            f"Column {name_some([name])} is left as it is, gaps and all: {reason}.", stacklevel=2
        )
        return {"kind": "skipped"}
    if twins := _near_twins(levels):
        warnings.warn(
            f"Column {name_some([name])} has categories that differ only by case or spaces, and "
            f"are kept apart: {name_some(twins)}. Tidy them if they mean the same.",
            stacklevel=2,
        )
    whole = cells.kind == "number" and bool((levels == levels.round()).all())
    if cells.kind == "label" or len(levels) <= (_MOST_WHOLE_NUMBER_LEVELS if whole else 2):
        return {"kind": "binary" if len(levels) == 2 else "categorical", "levels": levels}
    return {"kind": "gaussian", "range": levels[[0, -1]].astype(np.float64), "whole": whole}


def encode(cells: Cells, field: Field, name: Any) -> np.ndarray:
    """Numbers, with NaN for a gap and for a category that ``field`` does not have."""
    _check_finite(cells, name)
    out = np.full(len(cells.missing), np.nan)
    if not len(cells.known):
        return out
    levels = field.get("levels", np.zeros(0))
    if cells.kind == "other" or (cells.known.dtype.kind in "OU") != (levels.dtype.kind in "OU"):
        raise ValueError(
            f"Column {name_some([name])} holds another type of value than in fit, such as "
            f"{name_some(cells.known[:1])}. Convert it as the training table was converted."
        )
    if field["kind"] == "gaussian":
        out[~cells.missing] = cells.known
        return out
    dtype = object if levels.dtype.kind in "OU" else np.result_type(levels, cells.known, np.int8)
    encoder = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=np.nan)
    encoder.set_output(transform="default").fit(levels.astype(dtype)[:, None])
    out[~cells.missing] = codes = encoder.transform(cells.known.astype(dtype)[:, None])[:, 0]
    if len(unseen := np.unique(cells.known[np.isnan(codes)])):
        hint = " It differs from a known one only by case or spaces." * bool(
            set(_near_twins(np.concatenate([levels, unseen]))) & set(unseen.tolist())
        )
        warnings.warn(
            f"Column {name_some([name])} holds a category that fit did not see: "
            f"{name_some(unseen)}. It is kept, and ignored when its row is filled.{hint}",
            stacklevel=2,
        )
    return out


def decode(numbers: np.ndarray, field: Field) -> np.ndarray:
    if field["kind"] != "gaussian":
        return field["levels"][numbers.astype(int)]
    numbers = numbers.clip(*field["range"])
    return numbers.round() if field["whole"] else numbers
