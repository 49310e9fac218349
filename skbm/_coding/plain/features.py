"""All the plain features of a table, side by side.

Any linear function of the columns is a linear function of these, and their scale suits the default
penalty of a logistic regression.
"""

from itertools import chain
from typing import Any, Self

import numpy as np
from scipy import sparse

from skbm._coding.columns import Columns
from skbm._coding.plain.bits import Bits
from skbm._coding.plain.curves import Curves
from skbm._coding.plain.text import N_NGRAMS
from skbm._coding.survey import Survey
from skbm._frames.timeline import Timeline
from skbm._utils.matrices import Matrix, as_dense

_ROW_LENGTH = 3.0  # of the flags, words and categories together, about their mean
_MOST_GAIN = 2.0  # at which an even flag is standardised


def _time_features(timeline: Timeline, seconds: np.ndarray) -> np.ndarray:
    blocks = [timeline.trend(seconds)]
    for part, values in zip(timeline.parts, timeline.phases(seconds), strict=True):
        blocks.append(values[:, None] == np.arange(part.n_codes) if part.n_codes else values)
    return np.nan_to_num(np.column_stack(blocks))


def _time_names(timeline: Timeline, name: Any) -> list[str]:
    ends = ["trend", *("latest" if side > 0 else "earliest" for side in timeline.sentinels)]
    for part in timeline.parts:
        ends += [f"{part.name}={code}" for code in range(part.n_codes)] or [part.name]
    return [f"{name}_{end}" for end in ends]


def _variance_of_codes(survey: Survey, chosen: np.ndarray) -> float:
    """The total variance of the indicators of some categorical columns."""
    some = survey.thinned(2**19)
    total = 0.0
    for cells in as_dense(some.X[some.rows][:, chosen]).T:
        counts = np.bincount(np.unique(cells, return_inverse=True)[1], some.weights)
        total += 1 - ((counts / counts.sum()) ** 2).sum()
    return total


def scaled_bits(survey: Survey, columns: Columns) -> tuple[Bits, float]:
    """The features of flags and words, and the gain that they share with the categories'."""
    bits, variance = Bits.fit(survey.thinned(2**22), columns)
    kinds = np.array(columns.kinds[: columns.n_given])
    variance += _variance_of_codes(survey, np.flatnonzero(kinds == "categorical"))
    gain = _ROW_LENGTH / np.sqrt(max(variance, (_ROW_LENGTH / _MOST_GAIN) ** 2))
    return bits.times(gain), gain


class PlainFeatures:
    """In order: numbers and categories, flags and words, times, indicators of blanks, n-grams.

    ``state`` holds plain values alone.
    """

    def __init__(self, state: dict[str, Any], columns: Columns) -> None:
        self.state = state
        self.columns = columns
        self.curves = Curves(**state["curves"])
        self.bits = Bits(**state["bits"])
        self.timelines = columns.timelines
        self.incomplete: np.ndarray = state["incomplete"]  # the columns with an indicator of blanks
        self.has_ngrams = bool(columns.schema and columns.schema.having("ngrams"))
        self.widths = [
            len(self.curves.sources),
            len(self.bits.sources),
            *(len(_time_names(timeline, "")) for timeline in self.timelines),
            len(self.incomplete),
            N_NGRAMS * self.has_ngrams,
        ]
        self.n_features = sum(self.widths)

    @classmethod
    def fit(cls, survey: Survey, columns: Columns, has_missing: bool) -> Self:
        kinds = np.array(columns.kinds[: columns.n_given])
        is_time = np.isin(np.arange(len(kinds)), [own.column for own in columns.timelines])
        bits, gain = scaled_bits(survey, columns)
        chosen = np.flatnonzero(~np.isin(kinds, ("binary", "skipped")) & ~is_time)
        marked = np.array([c for c in columns.blanks if c in columns.ordinals], int)
        incomplete = np.union1d(marked, survey.incomplete_columns()) if has_missing else marked
        state = {
            "curves": Curves.fit(survey, columns, chosen, gain)._asdict(),
            "bits": bits._asdict(),
            "incomplete": incomplete[incomplete < len(kinds)],
            "keeps_sparse": True,
        }
        return cls(state, columns)

    def _cells(self, rows: Matrix, chosen: Any) -> np.ndarray:
        if len(self.incomplete):
            return self.columns.without_blanks(rows, chosen)
        return as_dense(rows[:, chosen])

    def blocks(self, rows: Matrix, ngrams: sparse.csr_array | None) -> list[Matrix]:
        """The features of some rows, whose hashed text is given."""
        times = self._cells(rows, [timeline.column for timeline in self.timelines])
        return [
            self.curves.transform(self._cells(rows, np.unique(self.curves.sources))),
            self.bits.transform(rows),
            *map(_time_features, self.timelines, times.T),
            np.isnan(self._cells(rows, self.incomplete)),
            np.zeros((rows.shape[0], 0)) if ngrams is None else ngrams,
        ]

    def restore(self, features: Matrix, numbers: np.ndarray) -> None:
        """Writes the cells that these features stand for into ``numbers``, but for the blanks."""
        ends = np.cumsum(self.widths)
        curves, bits, *times, blanks, _ = (
            features[:, end - width : end] for end, width in zip(ends, self.widths, strict=True)
        )
        guesses = numbers[:, self.incomplete]
        self.curves.restore(curves, numbers)
        self.bits.restore(bits, numbers)
        for timeline, own in zip(self.timelines, times, strict=True):
            numbers[:, timeline.column] = timeline.seconds(as_dense(own))
        were_blank = as_dense(blanks) > 0.5
        numbers[:, self.incomplete] = np.where(were_blank, guesses, numbers[:, self.incomplete])

    def names(self, column_names: np.ndarray) -> list[str]:
        of_times = [_time_names(own, column_names[own.column]) for own in self.timelines]
        return [
            *self.curves.names(column_names, self.columns),
            *self.bits.names(column_names),
            *chain.from_iterable(of_times),
            *(f"{name}_missing" for name in column_names[self.incomplete]),
            *(f"ngram{number}" for number in range(self.widths[-1])),
        ]
