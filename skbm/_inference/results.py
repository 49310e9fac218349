"""What the methods of ``Network`` return."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from skbm._algorithms.partition import LogPartition as LogPartition
from skbm._utils.checks import check_number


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


@dataclass(frozen=True, eq=False)
class Minimized:
    """The distinct states that a search ended with, from the lowest energy up.

    Attributes
    ----------
    states : ndarray of shape (n_states, n_units), int8
    energies : ndarray of shape (n_states,)
        Recomputed in float64.
    """

    states: np.ndarray
    energies: np.ndarray

    @property
    def best_state(self) -> np.ndarray:
        """The final state of lowest energy."""
        return self.states[self.energies.argmin()]

    @property
    def best_energy(self) -> float:
        """The lowest final energy."""
        return float(self.energies.min())


@dataclass(frozen=True, eq=False)
class Annealed(Minimized):
    """The final state of each read.

    Attributes
    ----------
    states : ndarray of shape (n_reads, n_units), int8
    energies : ndarray of shape (n_reads,)
        Recomputed in float64.
    schedule : list of (temperature, sweeps)
    trace : ndarray of shape (n_reads, n_sweeps) or None
        The energy after each sweep, if it was asked for.
    """

    schedule: list[tuple[float, int]] = field(repr=False)
    trace: np.ndarray | None = field(repr=False)


@dataclass(frozen=True, eq=False)
class Draws:
    """Markov chains and their diagnostics. ArviZ takes ``states`` and ``energies`` as they are.

    Attributes
    ----------
    states : ndarray of shape (n_chains, n_draws, n_units), int8
    energies : ndarray of shape (n_chains, n_draws)
    rhat, ess : ndarray of shape (n_units,)
        Each unit's split R-hat and effective sample size. A unit that is clamped or constant gets
        1 and the number of draws; one that is frozen at different values gets an infinite R-hat.
    energy_rhat, energy_ess : float
        The same for the energy.
    temperatures : ndarray of shape (n_levels,)
        The tempering ladder, from the chains' own temperature. Plain Gibbs has that one alone.
    swap_rates : ndarray of shape (n_levels - 1,)
        How often each level and the next accepted a swap.
    """

    states: np.ndarray = field(repr=False)
    energies: np.ndarray = field(repr=False)
    rhat: np.ndarray
    ess: np.ndarray
    energy_rhat: float
    energy_ess: float
    temperatures: np.ndarray
    swap_rates: np.ndarray

    @property
    def converged(self) -> bool:
        """Whether every R-hat is below 1.05 and every effective sample size is at least 100."""
        return self.passes(max_rhat=1.05, min_ess=100)

    def passes(self, *, max_rhat: float = 1.01, min_ess: float | None = None) -> bool:
        """Whether every unit and the energy meet these thresholds. The defaults are ArviZ's.

        Parameters
        ----------
        max_rhat : float, default=1.01
        min_ess : float, optional
            Over all the chains; by default 100 for each.
        """
        max_rhat = check_number(max_rhat, "max_rhat", 1)
        least = 100 * len(self.states) if min_ess is None else check_number(min_ess, "min_ess")
        worst_rhat = self.rhat.max(initial=self.energy_rhat)
        return bool(worst_rhat < max_rhat and self.ess.min(initial=self.energy_ess) >= least)
