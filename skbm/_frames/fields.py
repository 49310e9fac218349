"""What one column of a table is, and its cells as numbers and back."""

from decimal import Decimal
from itertools import repeat
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from skbm._frames import causes, labels, times
from skbm._frames.cells import EXACT_INTEGERS, Cells
from skbm._frames.grid import rounded_outward
from skbm._frames.labels import MAX_CATEGORIES, POOLED, too_many
from skbm._utils.checks import name_some
from skbm._utils.repeats import count_rows

_TIMES = "time", "duration"

# Plain values, for pickles. Every field has the "kind" of its unit, or "auto" or "skipped". One
# that is not skipped has the "type" and "form" of its cells. The other keys are optional:
#   labels         "levels"; "n_pooled" and "pooled_share"; "ngrams", if the features have those
#   times          "calendar"
#   whole numbers  "whole", "range" and "origin"
#   no values      "empty"
Field = dict[str, Any]
SKIPPED: Field = {"kind": "skipped"}
NUMBERS: Field = {"kind": "auto", "type": "number", "form": {}}


class Choice(NamedTuple):
    """A column's field, and what to warn of. Warnings may quote cells, so they are not stored."""

    field: Field
    problem: str | None = None  # why the model lacks the column or much of it, and the remedy
    cause: str | None = None  # how its file was misread, and the remedy
    twins: tuple[str, ...] = ()  # labels that differ only by case or spaces


def _check_finite(cells: Cells, name: Any) -> None:
    if cells.known.dtype.kind == "f" and np.isinf(cells.known).any():
        raise ValueError(
            f"Column {name_some([name])} of X contains infinity. Clip it, or mark those cells NaN."
        )


def _odd_cell(cells: Cells) -> Any:
    """The first cell of the rarest type, in a column of mixed types."""
    types = ["number" if isinstance(cell, Real) else type(cell).__name__ for cell in cells.known]
    _, firsts, counts = np.unique(types, return_index=True, return_counts=True)
    return cells.known[firsts[counts.argmin()]]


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


def _whole_labels(cells: Cells, seen: np.ndarray, n_rows: float, name: Any, wanted: str) -> Choice:
    """Keeps every label of a column, because the user gave its order or its kind."""
    levels = seen
    if cells.categories is not None and wanted == "categorical":  # later rows may bring the others
        levels = cells.categories
    elif cells.order is not None:
        present = set(seen)
        levels = cells.order[[level in present for level in cells.order]]
    if cells.kind == "label" and (too_many(len(seen), n_rows) or len(levels) > MAX_CATEGORIES):
        problem = (
            f"it has {len(levels):,} distinct values in {n_rows:,.0f} cells, like an identifier. "
            "Drop it, or group its rare values"
        )
        return Choice(SKIPPED, problem)
    kind = _label_kind(cells, levels, name, wanted)
    return Choice({"kind": kind, "type": cells.kind, "form": cells.form, "levels": levels})


def _pooled_labels(cells: Cells, weights: np.ndarray) -> Choice:
    pooling = labels.pool_labels(cells, weights)
    ngrams = {"ngrams": True} if pooling.gives_ngrams else {}
    if not len(pooling.kept):
        return Choice(SKIPPED | ngrams, pooling.problem)
    is_flag = len(pooling.kept) == 2 and not pooling.n_pooled
    field = {
        "kind": "binary" if is_flag else "categorical",
        "type": "label",
        "form": cells.form,
        "levels": pooling.kept,
        "n_pooled": pooling.n_pooled,
        "pooled_share": pooling.pooled_share,
    }
    return Choice(field | ngrams, pooling.problem)


def _whole_numbers(field: Field, low: int, high: int) -> Field:
    ends = rounded_outward(low, high)
    field = field | {"range": ends, "whole": True}
    if max(map(abs, ends)) > EXACT_INTEGERS:  # float64 would round them, but not their differences
        field["origin"] = ends[0]
    return field


def choose_field(
    cells: Cells, weights: np.ndarray, name: Any, wanted: str, n_columns: int
) -> Choice:
    """Numbers are left "auto", since their reading depends on the other columns."""
    _check_finite(cells, name)
    if not len(cells.known):
        problem = "every value in it is missing. Drop it, or supply some values"
        return Choice(SKIPPED | {"empty": True}, problem)
    if cells.kind == "other":
        problem = (
            "it is not all numbers, all strings, all booleans or all times, as "
            f"{name_some([_odd_cell(cells)])} shows. Convert it, or drop it"
        )
        return Choice(SKIPPED, problem)
    if wanted != "categorical" and cells.order is None:
        cells = cells.as_times()
    seen = labels.factorise(cells.known)[0]
    n_rows = float(count_rows(weights[~cells.missing]))
    if cells.kind == "label":
        if wanted == "auto" and cells.order is None:
            choice = _pooled_labels(cells, weights)
        else:
            choice = _whole_labels(cells, seen, n_rows, name, wanted)
        cause = causes.misreading(seen, name, n_columns) if wanted == "auto" else None
        kept = choice.field.get("levels", ())
        twins = causes.twins_among(causes.near_twins(seen), kept)
        return choice._replace(cause=cause, twins=tuple(twins))

    whole = cells.kind == "number" and seen.dtype.kind in "iuO"
    too_fine = whole and int(seen[-1]) - int(seen[0]) > EXACT_INTEGERS
    if wanted == "categorical" or (too_fine and not too_many(len(seen), n_rows)):
        return _whole_labels(cells, seen, n_rows, name, wanted)
    field: Field = {"kind": wanted, "type": cells.kind, "form": cells.form}
    if cells.kind == "time":
        some = seen[:: 1 + len(seen) // MAX_CATEGORIES]
        field["kind"] = "ordinal" if wanted == "auto" else wanted
        return Choice(field | {"calendar": times.find_calendar(some, cells.form)})
    return Choice(_whole_numbers(field, int(seen[0]), int(seen[-1])) if whole else field)


def is_plain(field: Field) -> bool:
    return field.get("type") == "number" and not {"levels", "origin"} & set(field)


def unbounded(field: Field) -> Field:
    return field | {"calendar": None, "range": None}


def codes_of(field: Field) -> np.ndarray:
    """All that ``encode`` can give for a column of labels."""
    return np.arange(POOLED if field.get("n_pooled") else 0, len(field["levels"]), dtype=float)


def _suits(cells: Cells, field: Field) -> bool:
    if field["type"] in _TIMES or cells.kind in (*_TIMES, "other"):
        return cells.kind == field["type"]
    had_text = "levels" in field and isinstance(field["levels"][0], str)
    return isinstance(cells.known[0], str) == had_text


def _as_in_fit(cells: Cells, field: Field) -> Cells:
    return cells.as_times(field["form"]) if field["type"] == "time" else cells


def _cell_at_fault(cells: Cells, field: Field) -> Any:
    """The first cell that could not be converted to the column's type either."""
    for place, cell in enumerate(cells.known):
        if field["type"] == "number" and isinstance(cell, str):
            at_fault = not causes.NUMBER.fullmatch(cell)
        else:
            at_fault = not _suits(_as_in_fit(cells.one(place), field), field)
        if at_fault:
            return cell
    return cells.known[0]


def encode(cells: Cells, field: Field, name: Any) -> np.ndarray:
    """Numbers, with NaN for a missing cell. A label that is not kept is pooled, or else NaN."""
    _check_finite(cells, name)
    out = np.full(len(cells.missing), np.nan)
    levels = field.get("levels")
    if not len(cells.known):
        return out
    cells = _as_in_fit(cells, field)
    if not _suits(cells, field):
        raise ValueError(
            f"Column {name_some([name])} holds another type of value than in fit, such as "
            f"{name_some([_cell_at_fault(cells, field)])}. Convert it as the training table was."
        )
    known = cells.known
    if levels is None:
        out[~cells.missing] = known.astype(object) - field["origin"] if "origin" in field else known
        return out
    if np.float32 in (known.dtype, levels.dtype):
        known = known.astype(np.float32)
        levels = levels.astype(np.float32)
    code_of = {level: code for code, level in enumerate(levels.tolist())}
    other = POOLED if field.get("n_pooled") else np.nan
    out[~cells.missing] = np.fromiter(map(code_of.get, known.tolist(), repeat(other)), float)
    return out


def decode(numbers: np.ndarray, field: Field, cells: Cells | None = None) -> Any:
    """Undoes ``encode``, to an array or a list of objects, spelt as the known ``cells`` are."""
    if field["kind"] == "skipped":
        return np.full(len(numbers), np.nan)
    kind = field["type"]
    form = field["form"]
    if "levels" in field:
        codes = numbers.round().clip(0, len(field["levels"]) - 1)
        numbers = field["levels"][codes.astype(int)]
    elif field.get("calendar"):
        numbers = times.on_calendar(numbers, field["calendar"], form)
    elif "origin" in field:
        integers = [field["origin"] + round(number) for number in numbers.tolist()]
        numbers = np.array(integers, object)
    elif field.get("whole") and field["range"]:
        numbers = numbers.round().astype(np.int64)
    if field.get("range"):
        numbers = numbers.clip(*field["range"])
    if cells is not None and len(cells.known):
        form = _as_in_fit(cells, field).form
    if kind in _TIMES:
        return times.write(numbers, kind, form)
    if form.get("type") == "bool" and np.isin(numbers, (0, 1)).all():
        return numbers.astype(bool)
    if "places" in form:
        return [round(Decimal(repr(number)), form["places"]) for number in numbers.tolist()]
    return numbers
