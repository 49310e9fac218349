"""States and clamps as users write them, turned into 0/1 bits and back."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from skbm._utils.checks import as_csr, as_floats


class StateCoding(NamedTuple):
    n_units: int
    spin: bool

    @property
    def off(self) -> int:
        return -1 if self.spin else 0

    def _rows(self, values: np.ndarray, name: str) -> np.ndarray:
        if values.ndim not in (1, 2) or values.shape[-1] != self.n_units:
            raise ValueError(
                f"{name} must have shape ({self.n_units},) or (n, {self.n_units}), with a value "
                f"for each unit; got {values.shape}."
            )
        return np.atleast_2d(values)

    def _refuse(self, name: str, wrong: np.ndarray) -> None:
        if wrong.size:
            raise ValueError(
                f"{name} holds {wrong[0]:g}, but with spin={self.spin} a unit is {self.off} or 1."
            )

    def read_states(self, states: Any, name: str) -> np.ndarray:
        """Booleans of shape (n, n_units)."""
        states = as_csr(states, name).toarray() if sparse.issparse(states) else states
        if not (isinstance(states, np.ndarray) and states.dtype.kind in "biuf"):
            states = as_floats(states, name)
        rows = self._rows(np.asarray(states), name)
        on = rows == 1
        self._refuse(name, rows[~on & (rows != self.off)])
        return on

    def read_clamp(self, clamp: Any) -> np.ndarray:
        """0, 1 or NaN, in one row or in a row per chain."""
        if clamp is None or isinstance(clamp, Mapping):
            rows = np.full((1, self.n_units), np.nan)
            for unit, value in (clamp or {}).items():
                if not isinstance(unit, Integral) or not 0 <= int(unit) < self.n_units:
                    raise ValueError(
                        f"clamp names unit {unit!r}, but the units are 0 to {self.n_units - 1}."
                    )
                if np.ndim(value) or value not in (self.off, 1):
                    raise ValueError(
                        f"clamp sets unit {unit} to {value!r}; use {self.off} or 1, or omit it."
                    )
                rows[0, int(unit)] = value
        else:
            rows = self._rows(as_floats(clamp, "clamp"), "clamp")
        free = np.isnan(rows)
        self._refuse("clamp", rows[~free & (rows != 1) & (rows != self.off)])
        return np.where(free, np.float32(np.nan), rows == 1)

    def write(self, bits: np.ndarray) -> np.ndarray:
        """Turns int8 bits into states, in place."""
        if self.spin:
            bits *= 2
            bits -= 1
        return bits


def count_chains(count: int | None, name: str, default: int, **arrays: np.ndarray | None) -> int:
    """The number of chains, which arrays with a row per chain set if ``count`` does not."""
    for label, rows in arrays.items():
        if rows is None or len(rows) == 1:
            continue
        if not len(rows) or count not in (None, len(rows)):
            raise ValueError(
                f"{label} has {len(rows)} rows, but {name} is {count or default}. Give one row for "
                "all the chains, or one for each."
            )
        count = len(rows)
    return default if count is None else count
