"""A whole table's fields: its cells as one matrix of numbers, and such numbers as its cells."""

import warnings
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np

from skbm._frames import causes, fields, writing
from skbm._frames.cells import Cells
from skbm._frames.fields import Choice, Field
from skbm._frames.labels import POOLED
from skbm._utils.checks import name_some


def warn_unseen(name: Any, unseen: list[Any], hint: str = "") -> None:
    warnings.warn(
        f"Column {name_some([name])} holds a category that fit did not see: {name_some(unseen)}. "
        f"It is kept, and counts as missing, but lowers its row's score.{hint}",
        stacklevel=3,
    )


def _warn_of_new_labels(name: Any, new: list[Any], field: Field) -> None:
    """A column with a pool of rare labels warns only of a misspelling of a label that it kept."""
    kept = field["levels"].tolist()
    twins = causes.twins_among(new, kept)
    hint = " It differs from a known one only by case or spaces, or by Unicode form."
    if not field.get("n_pooled"):
        warn_unseen(name, new, hint if twins else "")
    elif twins and not field.get("ngrams"):  # n-grams ignore case
        warnings.warn(
            f"Column {name_some([name])} holds {name_some(twins)}, which counts as one of its rare "
            f"labels.{hint}",
            stacklevel=3,
        )


def warn_of_title(table: Any, names: list[Any]) -> None:
    if causes.title_above(table, names):
        warnings.warn(
            f"The columns of X are named {name_some(names)}, as when a title stands above the "
            "header. Pass skiprows to read_csv.",
            stacklevel=3,
        )


def warn_of_columns(
    choices: Sequence[Choice], names: Sequence[Any], fate: str, reads_ngrams: bool = False
) -> None:
    """``fate`` is what becomes of a skipped column. One whose n-grams are read is not lost."""
    for (field, problem, cause, twins), name in zip(choices, names, strict=True):
        skipped = field["kind"] == "skipped"
        if cause:
            text = f"{fate}: it holds {cause}" if skipped else f"is read as text, but holds {cause}"
        elif problem and not skipped:
            text = f"loses labels to its pool of rare ones: {problem}"
        elif problem and not (reads_ngrams and field.get("ngrams")):
            text = f"{fate}: {problem}"
        elif twins and not skipped:
            text = (
                "has categories that differ only by case, spaces or Unicode form, and are kept "
                f"apart: {name_some(twins)}. Tidy them if they mean the same"
            )
        else:
            continue
        warnings.warn(f"Column {name_some([name])} {text}.", stacklevel=3)


class Schema(NamedTuple):
    """A skipped column is coded as a constant, so that every column keeps its place."""

    fields: list[Field]
    names: list[Any]
    layout: writing.Layout

    @property
    def kinds(self) -> list[str]:
        return [field["kind"] for field in self.fields]

    @property
    def skipped(self) -> list[int]:
        return [c for c, field in enumerate(self.fields) if field["kind"] == "skipped"]

    def having(self, key: str) -> list[int]:
        """The columns whose fields have a true or non-zero value for that optional key."""
        return [c for c, field in enumerate(self.fields) if field.get(key)]

    @property
    def is_plain(self) -> bool:
        """Whether every column's numbers are its values."""
        return all(map(fields.is_plain, self.fields))

    def encode(
        self, columns: Sequence[Cells | None], warn: bool = True
    ) -> tuple[np.ndarray, np.ndarray]:
        """The numbers, and which of their NaN stand for a category that ``fit`` did not see."""
        n_rows = len(next(filter(None, columns)).missing)
        shape = n_rows, len(columns)
        numbers = np.zeros(shape)
        unseen = np.zeros(shape, bool)
        for c, (cells, field) in enumerate(zip(columns, self.fields, strict=True)):
            if not cells or field["kind"] == "skipped":
                continue
            coded = fields.encode(cells, field, self.names[c])
            numbers[:, c] = coded
            if "levels" not in field:
                continue
            unseen[:, c] = np.isnan(coded) & ~cells.missing
            is_new = (unseen[:, c] | (coded == POOLED))[~cells.missing]
            if warn and is_new.any():
                new = list(dict.fromkeys(cells.known[is_new].tolist()))
                _warn_of_new_labels(self.names[c], new, field)
        return numbers, unseen

    def decode(self, numbers: np.ndarray, given: Collection[int] = ()) -> Any:
        """A table like the training one. The ``given`` columns are not clipped or put on a grid."""
        own = [fields.unbounded(f) if c in given else f for c, f in enumerate(self.fields)]
        columns = list(map(fields.decode, numbers.T, own))
        return writing.new_table(self.layout, columns, [f.get("levels") for f in own])

    def impute(
        self, table: Any, places: list[int], columns: Sequence[Cells | None], numbers: np.ndarray
    ) -> Any:
        """A copy of the table, whose columns lie at ``places``, imputed from ``numbers``."""
        imputations = {}
        for c, (cells, field) in enumerate(zip(columns, self.fields, strict=True)):
            if cells and field["kind"] != "skipped" and cells.missing.any():
                values = fields.decode(numbers[cells.missing, c], field, cells)
                imputations[places[c]] = writing.Imputed(cells.missing, values, field.get("levels"))
        return writing.with_imputed(table, imputations)
