"""A whole table's fields: its cells as one matrix of numbers, and such numbers as its cells."""

import warnings
from collections.abc import Collection, Sequence
from itertools import compress
from typing import Any, NamedTuple, Self

import numpy as np

from skbm._columns.tables import causes, fields, writing
from skbm._columns.tables.fields import Field
from skbm._columns.tables.frames import Cells
from skbm._columns.tables.identifiers import fingerprints
from skbm._utils.checks import name_some


def warn_unseen(name: Any, unseen: list[Any], levels: Sequence[Any] = ()) -> None:
    hint = " It differs from a known one only by case or spaces, or by Unicode form." * bool(
        set(causes.near_twins([*levels, *unseen])) & set(unseen)
    )
    warnings.warn(
        f"Column {name_some([name])} holds a category that fit did not see: {name_some(unseen)}. "
        f"It is kept, and counts as missing, but lowers its row's score.{hint}",
        stacklevel=3,
    )


def warn_of_title(names: list[Any]) -> None:
    if causes.title_above(names):
        warnings.warn(
            f"The columns of X are named {name_some(names)}, as when a title stands above the "
            "header. Pass skiprows to read_csv.",
            stacklevel=3,
        )


class Schema(NamedTuple):
    """A skipped column is coded as a constant, so that every column keeps its place."""

    fields: list[Field]
    names: list[Any]
    layout: writing.Layout

    @classmethod
    def fit(cls, table: Any, columns: list[Cells], names: list[Any], wanted: list[str]) -> Self:
        warn_of_title(names)
        found = [
            fields.choose_field(*column, len(names))
            for column in zip(columns, names, wanted, strict=True)
        ]
        return cls(found, names, writing.describe(table, [f is fields.SKIPPED for f in found]))

    @property
    def kinds(self) -> list[str]:
        return [field["kind"] for field in self.fields]

    @property
    def skipped(self) -> list[int]:
        return [c for c, field in enumerate(self.fields) if field["kind"] == "skipped"]

    @property
    def is_plain(self) -> bool:
        """Whether every column's numbers are its values."""
        return all(map(fields.is_plain, self.fields))

    def encode(self, columns: Sequence[Cells | None]) -> tuple[np.ndarray, np.ndarray]:
        """The numbers, and which of their NaN stand for a category that ``fit`` did not see."""
        n_rows = len(next(filter(None, columns)).missing)
        numbers, unseen = (np.zeros((n_rows, len(columns)), dtype) for dtype in (float, bool))
        for c, (cells, field) in enumerate(zip(columns, self.fields, strict=True)):
            if cells and field["kind"] != "skipped":
                numbers[:, c] = fields.encode(cells, field, self.names[c])
                unseen[:, c] = np.isnan(numbers[:, c]) & ~cells.missing
                new = list(dict.fromkeys(cells.known[unseen[~cells.missing, c]].tolist()))
                if new := list(compress(new, ~np.isin(fingerprints(new), field.get("rare", [])))):
                    warn_unseen(self.names[c], new, field["levels"].tolist())
        return numbers, unseen

    def decode(self, numbers: np.ndarray, given: Collection[int] = ()) -> Any:
        """The ``given`` columns need keep to no range or calendar."""
        own = [fields.unbounded(f) if c in given else f for c, f in enumerate(self.fields)]
        columns = list(map(fields.decode, numbers.T, own))
        return writing.new_table(self.layout, columns, [f.get("levels") for f in own])

    def fill(
        self, table: Any, places: list[int], columns: Sequence[Cells | None], numbers: np.ndarray
    ) -> Any:
        """A copy of the table, whose columns lie at ``places``, with gaps from ``numbers``."""
        fills = {}
        for c, (cells, field) in enumerate(zip(columns, self.fields, strict=True)):
            if cells and field["kind"] != "skipped" and cells.missing.any():
                values = fields.decode(numbers[cells.missing, c], field, cells)
                fills[places[c]] = writing.Fill(cells.missing, values, field.get("levels"))
        return writing.filled(table, fills)
