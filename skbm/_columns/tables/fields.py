"""What one column of a table is, and its cells as numbers and back."""

import contextlib
import warnings
from collections import Counter
from decimal import Decimal
from typing import Any

import numpy as np

from skbm._columns.numbers.grid import rounded_outward
from skbm._columns.tables import causes, identifiers, times
from skbm._columns.tables.frames import EXACT_INTEGERS, Cells
from skbm._columns.tables.identifiers import MAX_CATEGORIES, too_many
from skbm._utils.checks import name_some

_FEWEST_IDS = 200  # a shorter run of whole numbers is as likely to be years or ranks
_TIMES = "time", "duration"

# Plain values, for pickles: the "kind" of unit, or "auto" or "skipped"; the "type" and "form" of
# the cells; and the "levels" and "rare" fingerprints of labels, the "calendar" of times, or the
# "range" and "origin" of "whole" numbers.
Field = dict[str, Any]
SKIPPED: Field = {"kind": "skipped"}
NUMBERS: Field = {"kind": "auto", "type": "number", "form": {}}


def _reason_to_skip(cells: Cells, levels: np.ndarray, wanted: str) -> str | None:
    n = len(cells.known)
    if not n:
        return "every value in it is missing. Drop it, or supply some values"
    if cells.kind == "other":
        return (
            "it is not all numbers, all strings, all booleans or all times. Convert it, or drop it"
        )
    counts_rows = (
        cells.kind == "number"
        and wanted == "auto"
        and len(levels) == n > _FEWEST_IDS
        and (levels % 1 == 0).all()
        and int(levels[-1]) - int(levels[0]) < 1.5 * len(cells.missing)
    )
    labelled = cells.kind == "label" and wanted == "auto" and cells.order is None
    numerous = cells.kind == "label" and too_many(len(levels), n)
    if counts_rows or numerous or (labelled and identifiers.identifies(Counter(cells.known))):
        kind = "ordinal" if counts_rows else "categorical"
        remedy = "group its rare values" if numerous else f"make it {kind!r} in visible"
        count = f"{len(levels):,} distinct values in {n:,} cells"
        return f"it has {count}, like an identifier. Drop it, or {remedy}"
    return None


def _check_finite(cells: Cells, name: Any) -> None:
    if cells.known.dtype.kind == "f" and np.isinf(cells.known).any():
        raise ValueError(
            f"Column {name_some([name])} of X contains infinity. Clip it, or mark those cells NaN."
        )


def _distinct(cells: Cells) -> np.ndarray:
    if cells.kind == "other":
        return np.zeros(0)
    if cells.order is not None:
        seen = set(cells.known)
        return cells.order[[level in seen for level in cells.order]]
    if cells.known.dtype != object:
        return np.unique(cells.known)
    levels = list(dict.fromkeys(cells.known))
    with contextlib.suppress(TypeError):  # declared categories need have no order
        levels = sorted(levels)
    return np.fromiter(levels, object)


def _label_kind(cells: Cells, levels: np.ndarray, name: Any, wanted: str) -> str:
    ordered = cells.kind != "label" or cells.order is not None
    if (wanted == "binary" and len(levels) > 2) or (
        wanted in ("ordinal", "gaussian") and not ordered
    ):
        raise ValueError(
            f"Column {name_some([name])} cannot be {wanted!r}: it has {len(levels):,} values, "
            f"such as {name_some(levels[:2])}. Make it 'auto' in visible."
        )
    if wanted != "auto":
        return wanted
    return "binary" if len(levels) == 2 else "ordinal" if ordered else "categorical"


def choose_field(cells: Cells, name: Any, wanted: str, n_columns: int) -> Field:
    """Numbers and times are left "auto", since their reading depends on the other columns."""
    _check_finite(cells, name)
    if wanted != "categorical" and cells.order is None:
        cells = cells.as_times()
    levels, column = _distinct(cells), f"Column {name_some([name])}"
    cause = causes.misreading(levels, name, n_columns) if cells.kind == "label" else None
    if reason := _reason_to_skip(cells, levels, wanted):
        reason = f"it holds {cause}" if cause else reason
        warnings.warn(f"{column} is left as it is, not imputed: {reason}.", stacklevel=2)
        return SKIPPED
    if cause and wanted == "auto":
        warnings.warn(f"{column} is read as categories, but holds {cause}.", stacklevel=2)
    elif twins := causes.near_twins(levels if cells.kind == "label" else ()):
        warnings.warn(
            f"{column} has categories that differ only by case, spaces or Unicode form, and are "
            f"kept apart: {name_some(twins)}. Tidy them if they mean the same.",
            stacklevel=2,
        )
    field: Field = {"kind": wanted, "type": cells.kind, "form": cells.form}
    whole = cells.kind == "number" and levels.dtype.kind in "iuO"
    ends = [int(levels[0]), int(levels[-1])] if whole else [0, 0]
    too_fine = ends[1] - ends[0] > EXACT_INTEGERS and not too_many(len(levels), len(cells.known))
    if cells.kind == "label" or wanted == "categorical" or too_fine:
        field["kind"] = _label_kind(cells, levels, name, wanted)
        plain = cells.kind == "label" and wanted == "auto" and not cells.form.get("declared")
        if plain and 0 < len(rare := identifiers.rare_labels(Counter(cells.known))) < len(levels):
            levels = levels[[level not in rare for level in levels]]
            field["rare"] = sorted(identifiers.fingerprints(rare))
        return field | {"levels": levels}
    ends = rounded_outward(*ends)
    if cells.kind == "time":
        some = levels[:: 1 + len(levels) // MAX_CATEGORIES]
        return field | {"calendar": times.find_calendar(some, cells.form)}
    if max(map(abs, ends)) > EXACT_INTEGERS:  # float64 would round them, but not their differences
        field["origin"] = ends[0]
    return field | {"range": ends, "whole": True} if whole else field


def is_plain(field: Field) -> bool:
    return field.get("type") == "number" and not {"levels", "origin"} & set(field)


def unbounded(field: Field) -> Field:
    return field | {"calendar": None, "range": None}


def encode(cells: Cells, field: Field, name: Any) -> np.ndarray:
    """Numbers, with NaN for a gap and for a category that ``field`` does not have."""
    _check_finite(cells, name)
    out, levels = np.full(len(cells.missing), np.nan), field.get("levels")
    if not len(cells.known):
        return out
    cells = cells.as_times() if field["type"] == "time" else cells
    known, in_words = cells.known, isinstance(cells.known[0], str)
    if field["type"] in _TIMES or cells.kind in (*_TIMES, "other"):
        suits = cells.kind == field["type"]
    else:
        suits = in_words == (levels is not None and isinstance(levels[0], str))
    if not suits:
        words = [cell for cell in known if in_words and not causes.NUMBER.fullmatch(cell)]
        raise ValueError(
            f"Column {name_some([name])} holds another type of value than in fit, such as "
            f"{name_some((words or known)[:1])}. Convert it as the training table was."
        )
    if levels is None:
        out[~cells.missing] = known.astype(object) - field["origin"] if "origin" in field else known
        return out
    if np.float32 in (known.dtype, levels.dtype):
        known, levels = known.astype(np.float32), levels.astype(np.float32)
    code_of = {level: code for code, level in enumerate(levels.tolist())}
    out[~cells.missing] = [code_of.get(cell, np.nan) for cell in known.tolist()]
    return out


def decode(numbers: np.ndarray, field: Field, cells: Cells | None = None) -> Any:
    """Possible values: an array, or a list of objects. They are spelt like any known ``cells``."""
    if field["kind"] == "skipped":
        return np.full(len(numbers), np.nan)
    kind, form = field["type"], field["form"]
    if "levels" in field:
        numbers = field["levels"][numbers.round().clip(0, len(field["levels"]) - 1).astype(int)]
    elif field.get("calendar"):
        numbers = times.on_calendar(numbers, field["calendar"], form)
    elif "origin" in field:
        numbers = np.array([field["origin"] + round(number) for number in numbers.tolist()], object)
    elif field.get("whole") and field["range"]:
        numbers = numbers.round().astype(np.int64)
    numbers = numbers.clip(*field["range"]) if field.get("range") else numbers
    if cells is not None and len(cells.known):
        form = (cells.as_times() if kind == "time" else cells).form
    if kind in _TIMES:
        return times.write(numbers, kind, form)
    if form.get("type") == "bool" and np.isin(numbers, (0, 1)).all():
        return numbers.astype(bool)
    if "places" in form:
        return [round(Decimal(repr(number)), form["places"]) for number in numbers.tolist()]
    return numbers
