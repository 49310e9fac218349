"""adabmDCA's text parameters: lines of "J i j a b value" for i < j, then of "h i a value"."""

import os
from itertools import islice, product
from typing import TextIO

import numpy as np

from skbm._sequences.alphabet import NAMED, Alphabet
from skbm._utils.checks import check_size

_LINES_IN_HAND = 2**17


def write(
    path: str | os.PathLike, fields: np.ndarray, couplings: np.ndarray, alphabet: Alphabet
) -> None:
    names = [str(symbol) for symbol in alphabet]
    if any(len(name) != 1 or name.isspace() for name in names):
        raise ValueError(f"This format needs symbols of one character; the alphabet is {alphabet}.")
    states = [f"{a} {b}" for a, b in product(names, names)]
    with open(path, "w", encoding="utf-8") as file:
        for i, j in zip(*np.triu_indices(len(fields), 1), strict=True):
            start = f"J {i} {j}"
            values = couplings[i, j].ravel().tolist()
            file.writelines(f"{start} {ab} {x:.9g}\n" for ab, x in zip(states, values, strict=True))
        for i, a in np.ndindex(fields.shape):
            file.write(f"h {i} {names[a]} {fields[i, a]:.9g}\n")


def _parse(lines: list[str], kind: str, n_sites: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The sites, symbols and value of each line of that kind."""
    own = [line for line in lines if line.lstrip().startswith(kind)]
    dtype = [("kind", "U1"), ("sites", "i4", n_sites), ("symbols", "U2", n_sites), ("value", "f4")]
    found = np.loadtxt(own, dtype, comments=None, ndmin=1) if own else np.zeros(0, dtype)
    return (
        found["sites"].reshape(-1, n_sites),
        found["symbols"].reshape(-1, n_sites),
        found["value"],
    )


def _indices(symbols: np.ndarray, alphabet: str, numbered: bool) -> np.ndarray:
    found = symbols.astype(int) if numbered else np.char.find(alphabet, symbols)
    found[found >= len(alphabet)] = -1
    if (found < 0).any():
        raise ValueError(f"{str(symbols[found < 0][0])!r} is not in the alphabet {alphabet!r}")
    return found


def _alphabet_of(names: list[str], given: str | None) -> tuple[str, bool]:
    """The alphabet, and whether the file numbers its states, as older versions of adabmDCA do."""
    are_numbers = names == list(map(str, range(len(names))))
    are_foreign = bool(given and not set(names) <= set(given))
    numbered = are_numbers and (len(names) > 10 or are_foreign)
    if given:
        return given, numbered
    if not numbered:
        return "".join(names), False
    if len(names) != len(NAMED["protein"]):
        raise ValueError("its states are numbers, so pass alphabet")
    return NAMED["protein"], True


def _read_open(file: TextIO, given: str | None) -> tuple[np.ndarray, np.ndarray, str]:
    sites, symbols, values = _parse([line for line in file if not line.startswith("J ")], "h", 1)
    if not len(values) or sites.min() < 0:
        raise ValueError("it has no h lines, or a negative site")
    alphabet, numbered = _alphabet_of(list(dict.fromkeys(symbols.ravel().tolist())), given)
    n_sites = int(sites.max()) + 1
    n_states = len(alphabet)
    check_size(10 * (n_sites * n_states) ** 2, f"its {n_sites:,} sites", "Use fewer")
    fields = np.zeros((n_sites, n_states), np.float32)
    fields[sites, _indices(symbols, alphabet, numbered)] = values[:, None]

    couplings = np.zeros((n_sites, n_sites, n_states, n_states), np.float32)
    file.seek(0)
    while lines := list(islice(file, _LINES_IN_HAND)):
        sites, symbols, values = _parse(lines, "J", 2)
        i, j = sites.T
        a, b = _indices(symbols, alphabet, numbered).T
        if ((sites < 0) | (sites >= n_sites)).any() or (i == j).any():
            raise ValueError("a J line does not join two of the h lines' sites")
        couplings[i, j, a, b] += values
        couplings[j, i, b, a] += values
    return fields, couplings, alphabet


def read(path: str | os.PathLike, alphabet: str | None) -> tuple[np.ndarray, np.ndarray, str]:
    """Fields, couplings, and the alphabet: by default the symbols in the order of the h lines."""
    try:
        with open(path, encoding="utf-8") as file:
            return _read_open(file, alphabet)
    except ValueError as error:
        raise ValueError(f"{path} cannot be read as adabmDCA's parameters: {error}.") from error
