"""What the methods of ``Network`` return."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike


@dataclass(frozen=True, eq=False)
class Enumeration:
    """Every state that a clamp allows.

    Attributes
    ----------
    states : ndarray of shape (n_states, n_units), int8
        Counted in binary, with the first free unit slowest.
    energies, probabilities : ndarray of shape (n_states,)
    """

    states: np.ndarray
    energies: np.ndarray
    probabilities: np.ndarray

    def marginal(self, units: ArrayLike) -> np.ndarray:
        """The joint distribution of some units.

        Parameters
        ----------
        units : int or sequence of int

        Returns
        -------
        ndarray of shape (2,) * len(units)
            An axis per unit, in the order given. Index 1 is on, and index 0 is off (0 or -1).
        """
        chosen = np.atleast_1d(units)
        n_units = self.states.shape[1]
        if (
            chosen.ndim != 1
            or chosen.dtype.kind not in "iu"
            or not ((chosen >= 0) & (chosen < n_units)).all()
            or not len(set(chosen.tolist())) == len(chosen) <= 25
        ):
            raise ValueError(
                f"units must be from 1 to 25 distinct integers below {n_units}; got {units!r}."
            )
        codes = np.zeros(len(self.states), np.int64)
        for unit in chosen:
            codes = 2 * codes + (self.states[:, unit] > 0)
        return np.bincount(codes, self.probabilities, 2 ** len(chosen)).reshape((2,) * len(chosen))


@dataclass(frozen=True)
class LogPartition:
    """The logarithm of the partition function Z. ``float()`` of it is ``value``.

    Attributes
    ----------
    value : float
    stderr : float
        Standard error of ``value``; 0 when it is exact.
    method : {"exact", "ais"}
    reverse : float
        The estimate from reverse AIS, which tends to err high where ``value`` errs low.
        Equal to ``value`` when that is exact.
    """

    value: float
    stderr: float
    method: str
    reverse: float

    def __float__(self) -> float:
        return self.value


@dataclass(frozen=True, eq=False)
class Annealed:
    """The final state of each read.

    Attributes
    ----------
    states : ndarray of shape (n_reads, n_units), int8
    energies : ndarray of shape (n_reads,)
        Recomputed in float64.
    schedule : list of (temperature, sweeps)
    """

    states: np.ndarray
    energies: np.ndarray
    schedule: list[tuple[float, int]]

    @property
    def best_state(self) -> np.ndarray:
        """The final state of lowest energy."""
        return self.states[self.energies.argmin()]

    @property
    def best_energy(self) -> float:
        """The lowest final energy."""
        return float(self.energies.min())
