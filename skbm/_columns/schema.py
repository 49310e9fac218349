"""Chooses a kind of unit for each column of a real table, and codes its cells as numbers."""

import contextlib
import re
import unicodedata
import warnings
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from skbm._columns import writing
from skbm._columns.columns import KINDS, looks_like_ids, name_some
from skbm._columns.frames import Cells
from skbm._utils.checks import check_option

_FEWEST_IDS = 200  # a shorter run of whole numbers is as likely to be years or ranks
_NUMBER = re.compile(r"\s*[-+]?[$£€]?\d[\d,. ]*(e[-+]?\d+)?%?\s*", re.IGNORECASE)
_TIME_UNITS = {"time": "datetime64[us]", "duration": "timedelta64[us]"}

Field = dict[str, Any]  # its "kind", any "levels", and the "type" of a time; plain, for pickles


def read_visible(visible: Any, names: np.ndarray) -> list[str]:
    """The kind that the user asks for in each column, or "auto"."""
    options = "auto", *KINDS
    if isinstance(visible, Mapping):
        if unknown := [name for name in visible if name not in names.tolist()]:
            raise ValueError(
                f"visible names {name_some(unknown)}, but the columns of X are {name_some(names)}."
            )
        visible = [visible.get(name, "auto") for name in names.tolist()]
    elif isinstance(visible, str) or np.ndim(visible) == 0:
        return [check_option(visible, "visible", options)] * len(names)
    if len(visible) != len(names):
        raise ValueError(
            f"visible lists {len(visible)} kinds, but X has {len(names)} columns. Give one for "
            "each column, a dict by name, or a single string for all."
        )
    return [check_option(kind, "visible", options) for kind in visible]


def _numbers_as_text(levels: np.ndarray) -> str | None:
    """The cause and its remedy, if many of these strings spell numbers, and nearly all."""
    texts = [level for level in levels.tolist() if isinstance(level, str)]
    words = [text for text in texts if not _NUMBER.fullmatch(text)]
    if len(texts) <= 12 or len(words) > max(2, len(texts) / 20):
        return None
    if words:
        return f"numbers as text, because of {name_some(words)}. Add those to read_csv's na_values"
    if commas := [text for text in texts if "," in text]:
        return f"numbers as text, such as {commas[0]!r}. Pass thousands or decimal to read_csv"
    return (
        f"numbers as text, such as {texts[0]!r}. Convert them, or make it 'categorical' in visible"
    )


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
        and (levels == levels.round()).all()
        and float(levels[-1]) - float(levels[0]) < 1.5 * len(cells.missing)
    )
    if counts_rows or (cells.kind == "label" and looks_like_ids(len(levels), n)):
        if cause := _numbers_as_text(levels):
            return f"it holds {cause}"
        remedy = "make it 'ordinal' in visible" if counts_rows else "group its rare values"
        count = f"{len(levels):,} distinct values in {n:,} cells"
        return f"it has {count}, like an identifier. Drop it, or {remedy}"
    return None


def _near_twins(levels: Iterable[Any]) -> list[str]:
    groups: dict[str, list[str]] = {}
    for level in levels:
        if isinstance(level, str):
            key = " ".join(unicodedata.normalize("NFKC", level).casefold().split())
            groups.setdefault(key, []).append(level)
    return [level for group in groups.values() if len(group) > 1 for level in group]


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


def choose_field(cells: Cells, name: Any, wanted: str) -> Field:
    _check_finite(cells, name)
    levels, column = _distinct(cells), f"Column {name_some([name])}"
    if reason := _reason_to_skip(cells, levels, wanted):
        warnings.warn(f"{column} is left as it is, gaps and all: {reason}.", stacklevel=2)
        return {"kind": "skipped"}
    if twins := _near_twins(levels):
        warnings.warn(
            f"{column} has categories that differ only by case, spaces or Unicode form, and are "
            f"kept apart: {name_some(twins)}. Tidy them if they mean the same.",
            stacklevel=2,
        )
    if wanted == "auto" and (cause := _numbers_as_text(levels)):
        warnings.warn(f"{column} is read as categories, but holds {cause}.", stacklevel=2)
    kind, ordered = wanted, cells.kind != "label" or cells.order is not None
    if wanted == "auto":
        kind = (
            "binary"
            if len(levels) == 2
            else "ordinal"
            if ordered and len(levels) > 2
            else "categorical"
        )
    if (kind == "binary" and len(levels) > 2) or (kind in ("ordinal", "gaussian") and not ordered):
        raise ValueError(
            f"{column} cannot be {kind!r}: it has {len(levels):,} values, such as "
            f"{name_some(levels[:2])}. Make it 'auto' in visible."
        )
    field: Field = {"kind": kind, "type": cells.kind}
    if cells.kind == "label" or kind in ("binary", "categorical"):
        return field | {"levels": levels}
    return field


def encode(cells: Cells, field: Field, name: Any) -> np.ndarray:
    """Numbers, with NaN for a gap and for a category that ``field`` does not have."""
    _check_finite(cells, name)
    out = np.full(len(cells.missing), np.nan)
    if not len(cells.known):
        return out
    levels = field.get("levels", np.zeros(0))
    if (
        cells.kind == "other"
        or (cells.known.dtype.kind in "OU") != (levels.dtype.kind in "OU")
        or (cells.kind in _TIME_UNITS) != (field.get("type") in _TIME_UNITS)
    ):
        words = [
            cell for cell in cells.known if isinstance(cell, str) and not _NUMBER.fullmatch(cell)
        ]
        raise ValueError(
            f"Column {name_some([name])} holds another type of value than in fit, such as "
            f"{name_some((words or cells.known)[:1])}. Convert it as the training table was."
        )
    if "levels" not in field:
        out[~cells.missing] = cells.known
        return out
    known = cells.known
    if np.float32 in (known.dtype, levels.dtype):
        known, levels = known.astype(np.float32), levels.astype(np.float32)
    code_of = {level: code for code, level in enumerate(levels.tolist())}
    out[~cells.missing] = codes = np.array([code_of.get(cell, np.nan) for cell in known.tolist()])
    if unseen := list(dict.fromkeys(known[np.isnan(codes)].tolist())):
        hint = " It differs from a known one only by case or spaces, or by Unicode form." * bool(
            set(_near_twins([*levels, *unseen])) & set(unseen)
        )
        warnings.warn(
            f"Column {name_some([name])} holds a category that fit did not see: "
            f"{name_some(unseen)}. It is kept, and ignored when its row is filled.{hint}",
            stacklevel=2,
        )
    return out


def decode(numbers: np.ndarray, field: Field) -> np.ndarray:
    if field["kind"] == "skipped":
        return np.full(len(numbers), np.nan)
    if "levels" in field:
        numbers = field["levels"][numbers.round().clip(0, len(field["levels"]) - 1).astype(int)]
    elif "range" in field:  # the Gaussian columns of an imputer of format 1
        numbers = numbers.clip(*field["range"])
        numbers = numbers.round() if field["whole"] else numbers
    if unit := _TIME_UNITS.get(field.get("type", "")):
        return np.rint(numbers * 1e6).astype(np.int64).astype(unit)
    return numbers


def write_fills(table: Any, columns: list[Cells], fields: list[Field], numbers: np.ndarray) -> Any:
    """A copy of the table whose gaps come from the coded ``numbers``."""
    fills = {}
    for column, (cells, field) in enumerate(zip(columns, fields, strict=True)):
        if field["kind"] != "skipped" and len(rows := np.flatnonzero(cells.missing)):
            values = decode(numbers[rows, column], field)
            fills[column] = writing.Fill(rows, values, field.get("levels", np.zeros(0)))
    return writing.filled(table, fills)


class Schema(NamedTuple):
    """A skipped column is coded as a constant, so that every column keeps its place."""

    fields: list[Field]
    names: list[Any]
    layout: writing.Layout

    @property
    def kinds(self) -> list[str]:
        return [field["kind"].replace("skipped", "categorical") for field in self.fields]

    def encode(self, columns: list[Cells]) -> np.ndarray:
        return np.column_stack(
            [
                np.zeros(len(cells.missing))
                if field["kind"] == "skipped"
                else encode(cells, field, name)
                for cells, field, name in zip(columns, self.fields, self.names, strict=True)
            ]
        )

    def decode(self, numbers: np.ndarray) -> Any:
        return writing.new_table(self.layout, list(map(decode, numbers.T, self.fields)))
