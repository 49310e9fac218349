"""Which labels of a column a model keeps. It pools the others, and never stores or samples them."""

import contextlib
import re
from typing import Any, NamedTuple

import numpy as np

from skbm._frames.cells import Cells
from skbm._utils.repeats import count_rows, fewest_rows

MAX_CATEGORIES = 1000
POOLED = -1  # the code of every label that is not kept
_FEW_LABELS = 20  # no more labels than this are categories, even if long numbers or unique
_MANY_LABELS = 40  # labels of a lower rank by count are too rare to be learnt one by one
_MANY_RARE = 0.05  # the share of cells with such labels above which n-grams are worth having
_ADDRESS = re.compile(r"\S@\S+\.\w")
_LONG_NUMBER_DIGITS = 7  # as in a local telephone number
_SERIAL_CODE = re.compile(r"\S*\d\S*")


def too_many(n_distinct: int, n_rows: float) -> bool:
    """Whether a column that keeps all of its labels must be an identifier."""
    return n_distinct > min(MAX_CATEGORIES, max(_FEW_LABELS, n_rows / 2))


def as_text(label: Any) -> str:
    return label.decode(errors="replace") if isinstance(label, bytes) else str(label)


def _is_long_number(text: str) -> bool:
    n_digits = sum(map(str.isdigit, text))
    return n_digits >= _LONG_NUMBER_DIGITS and n_digits >= sum(map(str.isalpha, text))


def factorise(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct values, sorted if they have an order, and each value's place among them."""
    if values.dtype != object:
        return np.unique(values, return_inverse=True)
    distinct = list(dict.fromkeys(values))
    with contextlib.suppress(TypeError):  # declared categories need have no order
        distinct = sorted(distinct)
    place_of = {label: place for place, label in enumerate(distinct)}
    places = np.fromiter(map(place_of.__getitem__, values), np.intp, len(values))
    return np.fromiter(distinct, object, len(distinct)), places


class KeptLabels(NamedTuple):
    kept: np.ndarray  # the labels that are categories
    n_pooled: int  # distinct labels
    pooled_share: float  # of the cells
    gives_ngrams: bool  # whether the spelling says what the kept labels do not
    problem: str | None  # why much of the column is lost to the model, if it is


def pool_labels(cells: Cells, weights: np.ndarray) -> KeptLabels:
    """``weights`` has an entry for every row, including those whose label is missing.

    Rare labels are pooled, so unique identifiers vanish by themselves. Addresses and long numbers
    stand for a person however often they repeat, and are pooled too.
    """
    labels, places = factorise(cells.known)
    counts = count_rows(weights[~cells.missing], places)
    texts = list(map(as_text, labels))
    personal = np.array([bool(_ADDRESS.search(text)) for text in texts])
    if len(labels) > _FEW_LABELS:
        personal |= [_is_long_number(text) for text in texts]
    least = fewest_rows(float(count_rows(weights)))
    common = counts >= least

    candidates = np.flatnonzero(common & ~personal)
    commonest = candidates[np.argsort(-counts[candidates], kind="stable")[:MAX_CATEGORIES]]
    kept = np.isin(np.arange(len(labels)), commonest)
    shares = counts / counts.sum()
    pooled_share = float(shares[~kept].sum())

    # The n-grams of a serial code are noise, unless the code comes back in other rows.
    serial = personal | [bool(_SERIAL_CODE.fullmatch(text)) for text in texts]
    is_text = isinstance(labels[0], str | bytes)
    rare_share = 1 - shares[commonest[:_MANY_LABELS]].sum()
    serial_share = shares[serial & ~common].sum()
    gives_ngrams = is_text and rare_share > _MANY_RARE and serial_share <= 0.5

    problem = None
    if shares[personal].sum() > 0.5:
        problem = (
            "it holds addresses or long numbers, like an identifier. Drop it, or make it "
            "'categorical' in visible"
        )
    elif not kept.any():
        problem = (
            f"none of its {len(labels):,} labels is on {np.ceil(least):g} rows, like an "
            "identifier. Drop it, or group its labels"
        )
    elif len(candidates) > MAX_CATEGORIES:
        problem = (
            f"it has {len(candidates):,} common labels, and the limit is {MAX_CATEGORIES:,}. "
            "Group them, or code the column with a OneHotEncoder"
        )
    return KeptLabels(labels[kept], int((~kept).sum()), pooled_share, bool(gives_ngrams), problem)
