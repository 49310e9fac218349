"""The symbols that a Potts model's sites share, and their indices."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from skbm._models.potts.tiles import MOST_STATES
from skbm._utils.validation import is_absent

Alphabet = str | list[Any]
NAMED = {"protein": "-ACDEFGHIKLMNPQRSTVWY", "rna": "-ACGU", "dna": "-ACGT"}
_AMBIGUOUS = {"protein": "BJOUXZ*", "rna": "BDHKMNRSVWXY*", "dna": "BDHKMNRSVWXY*"}
_SAME = {"rna": {"T": "U", "I": "A"}, "dna": {"U": "T", "I": "A"}}  # Easel reads inosine so
UNKNOWN = -1


def _kind(alphabet: Alphabet) -> str | None:
    return next((name for name, known in NAMED.items() if set(known) == set(alphabet)), None)


def is_biological(alphabet: Alphabet) -> bool:
    return _kind(alphabet) is not None


def gap_of(alphabet: Alphabet) -> int | None:
    """The state of a gap in an alignment, or of a missing cell in a table."""
    return next((k for k, symbol in enumerate(alphabet) if symbol in ("-", None)), None)


def _distinct(cells: np.ndarray) -> tuple[list[Any], np.ndarray]:
    """The symbols in order, after None if a cell is missing, and each cell's place among them."""
    if cells.dtype == "U1":  # an alignment is too large to sort
        codes = np.ascontiguousarray(cells).view(np.uint32)
        seen = np.zeros(codes.max() + 1, bool)
        seen[codes] = True
        return list(map(chr, np.flatnonzero(seen))), (seen.cumsum(dtype=np.int16) - 1)[codes]
    absent = is_absent(cells)
    places = np.zeros(cells.shape, np.int32)
    known = cells[~absent].astype(str) if cells.dtype.kind == "S" else cells[~absent]
    if cells.dtype == object:
        symbols = sorted(set(known), key=lambda symbol: (isinstance(symbol, str), symbol))
        index = {symbol: k for k, symbol in enumerate(symbols)}
        places[~absent] = [index[symbol] for symbol in known]
        symbols = [each.item() if isinstance(each, np.generic) else each for each in symbols]
    else:
        found, places[~absent] = np.unique(known, return_inverse=True)
        symbols = found.tolist()
    if absent.any():
        return [None, *symbols], places + ~absent
    return symbols, places


def _guess_kind(counts: dict[Any, int], is_text: bool) -> str | None:
    """Which named alphabet the symbols belong to, if any.

    The letters of a table may be a survey's answers, so a table must show most of the alphabet.
    """
    letters = {symbol: n for symbol, n in counts.items() if symbol not in ("-", "?", None)}

    def share(some: str) -> float:
        return sum(letters.get(letter, 0) for letter in some) / max(sum(letters.values()), 1)

    for kind, usual, fewest in ("rna", "ACGTU", 4), ("protein", NAMED["protein"], 15):
        allowed = set(usual + _AMBIGUOUS[kind])
        table_agrees = set(letters) <= allowed and len(letters) >= fewest
        counted = usual + "N" if share(usual) > 0.7 else usual  # N is an unknown base
        if share(counted) > 0.9 and (is_text or table_agrees):
            return "dna" if kind == "rna" and share("T") > share("U") else kind
    return None


def _alphabet_of(cells: np.ndarray, is_text: bool) -> Alphabet:
    symbols, places = _distinct(cells)
    counts = sum(np.bincount(column, minlength=len(symbols)) for column in places.T)
    if kind := _guess_kind(dict(zip(symbols, np.ravel(counts), strict=True)), is_text):
        return NAMED[kind]
    if not is_text:
        return symbols
    if "?" in symbols:  # it stands for an unknown symbol, which counts as a gap
        symbols = sorted({*symbols, "-"} - {"?"})
    return "".join(symbols)


def choose_alphabet(given: Any, cells: np.ndarray | None = None, is_text: bool = True) -> Alphabet:
    alphabet: Alphabet
    if isinstance(given, str) and given == "auto" and cells is not None:
        alphabet = _alphabet_of(cells, is_text)
    elif isinstance(given, str):
        alphabet = NAMED.get(given.lower(), given)
    else:
        alphabet = np.array(given, object).ravel().tolist()
        if is_text and cells is not None:
            alphabet = "".join(map(str, alphabet))
    are_hashable = all(isinstance(symbol, Hashable) for symbol in alphabet)
    if not are_hashable or len(set(alphabet)) < len(alphabet):
        raise ValueError(f"alphabet must be 'auto', one of {list(NAMED)}, or distinct symbols.")
    if not 2 <= len(alphabet) <= MOST_STATES:
        raise ValueError(
            f"The alphabet has {len(alphabet)} symbol(s), and must have from 2 to {MOST_STATES}. "
            "Set alphabet, or for columns of numbers or of their own categories, use "
            "RBM(visible='auto')."
        )
    return alphabet


def encode(cells: np.ndarray, alphabet: Alphabet, names: Sequence[str] | None = None) -> np.ndarray:
    """Indices in the alphabet, and ``UNKNOWN`` for missing cells, "?" and ambiguous letters."""
    kind = _kind(alphabet) or ""
    index = dict.fromkeys(["?", *_AMBIGUOUS.get(kind, "")], UNKNOWN)
    index |= {symbol: k for k, symbol in enumerate(alphabet)}
    index |= {letter: index[usual] for letter, usual in _SAME.get(kind, {}).items()}
    symbols, places = _distinct(cells)
    for place, symbol in enumerate(symbols):
        if symbol is not None and symbol not in index:
            row, column = np.argwhere(places == place)[0]
            raise ValueError(
                f"Column {column} of {names[row] if names else f'row {row}'} holds {symbol!r}, "
                f"which is not in the alphabet {alphabet!r}. Drop it, or fit with an alphabet "
                "that has it."
            )
    return np.array([UNKNOWN if each is None else index[each] for each in symbols], np.int8)[places]


def with_gaps(symbols: np.ndarray, alphabet: Alphabet) -> np.ndarray:
    """Counts unknown cells as gaps, as other programs for coupling analysis do."""
    unknown = symbols == UNKNOWN
    gap = gap_of(alphabet)
    if gap is None and unknown.any():
        row, column = np.argwhere(unknown)[0]
        raise ValueError(
            f"Column {column} of row {row} is missing (NaN or '?'), and the alphabet has no gap. "
            "Impute it first, as complete does, or put '-' in the alphabet."
        )
    return np.where(unknown, np.int8(gap or 0), symbols)


def decode(symbols: np.ndarray, alphabet: Alphabet) -> np.ndarray:
    values = [symbol for symbol in alphabet if symbol is not None]
    if all(isinstance(symbol, int | float) for symbol in values):
        return np.array([np.nan if symbol is None else symbol for symbol in alphabet])[symbols]
    alike = all(isinstance(symbol, str) for symbol in alphabet)
    return np.array(list(alphabet), str if alike else object)[symbols]
