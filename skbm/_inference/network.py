"""``Network``: a Boltzmann machine whose weights are given."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.special import logit

from skbm._inference.chains import Chains
from skbm._inference.exact import all_log_weights, all_states
from skbm._inference.general import GeneralMachine
from skbm._inference.graph import Graph
from skbm._inference.partition import log_partition
from skbm._inference.results import Annealed, Enumeration, LogPartition
from skbm._inference.sampling import sample_graph
from skbm._inference.schedule import Schedule
from skbm._inference.states import StateCoding, count_chains
from skbm._utils.checks import (
    Matrix,
    Seed,
    as_floats,
    as_square_csr,
    check_count,
    check_number,
    check_option,
    check_seed,
    check_size,
)
from skbm._utils.threads import Workers

MAX_ENUMERATED = 22


def _check_weights(weights: Matrix) -> sparse.csr_array:
    matrix = as_square_csr(weights, "weights")
    if matrix.diagonal().any():
        raise ValueError("weights must have a zero diagonal; put single-unit terms in biases.")
    mirror = matrix.T.tocsr()
    difference = mirror - matrix
    if not difference.nnz:
        return matrix
    # Products such as A @ B @ A.T are symmetric only up to rounding.
    if abs(difference).max() > 1e-6 * abs(matrix).max():
        raise ValueError(
            "weights must be symmetric. If it lists each edge once, pass weights + weights.T."
        )
    return matrix / 2 + mirror / 2


def _check_temperature(temperature: float) -> float:
    return check_number(temperature, "temperature", closed="both")


class Network:
    """A network of binary units with given weights. It is immutable and learns nothing.

    A state s has the energy ``E(s) = offset - s @ weights @ s / 2 - biases @ s``, and at
    temperature T the probability ``exp(-E(s) / T) / Z``.

    The methods share these arguments:

    - ``clamp`` holds units still. It is a ``{unit: value}`` dict, or an array with NaN at the
      free units; a 2-D array has a row per chain. States come back whole, as int8.
    - ``random_state`` is None, an int, a ``RandomState`` or a ``Generator``.
    - ``n_jobs`` is a number of threads, or -1 for one per core. Chains run in groups of 32, a
      group to a thread. It never changes a result.

    Parameters
    ----------
    weights : array-like or sparse matrix of shape (n_units, n_units)
        Finite and symmetric, with a zero diagonal.
    biases : array-like of shape (n_units,), optional
        Zero by default.
    spin : bool, default=False
        Whether units take the values -1 and 1 rather than 0 and 1.
    offset : float, default=0.0
        A constant added to every energy.

    Examples
    --------
    >>> from skbm import Network
    >>> net = Network([[0, 0, 2, 0], [0, 0, 0, 1], [2, 0, 0, -1], [0, 1, -1, 0]])
    >>> float(net.energy([1, 0, 1, 1]))
    -1.0
    >>> net.enumerate().marginal([0, 1]).round(3)
    array([[0.085, 0.144],
           [0.305, 0.466]])
    """

    def __init__(
        self,
        weights: Matrix,
        biases: ArrayLike | None = None,
        *,
        spin: bool = False,
        offset: float = 0.0,
    ) -> None:
        matrix = _check_weights(weights)
        n_units = matrix.shape[0]
        biases = np.zeros(n_units) if biases is None else as_floats(biases, "biases").copy()
        if biases.shape != (n_units,) or not np.isfinite(biases).all():
            raise ValueError(
                f"biases must be {n_units} finite numbers, one per unit; got shape {biases.shape}."
            )
        with np.errstate(over="ignore"):
            if np.abs(matrix.data).sum() + np.abs(biases).sum() > 1e300:
                raise ValueError("weights and biases add up past 1e300; scale them down.")
        self._matrix, self._biases = matrix, biases
        self._dense = not sparse.issparse(weights)
        self._coding = StateCoding(n_units, bool(check_option(spin, "spin", (False, True))))
        self._offset = check_number(offset, "offset", -np.inf, closed="neither")
        if spin:  # substitute s = 2x - 1
            totals = matrix.sum(axis=1)
            constant = self._offset + biases.sum() - totals.sum() / 2
            self._graph = Graph(4 * matrix, 2 * (biases - totals), constant)
        else:
            self._graph = Graph(matrix, biases, self._offset)

    @property
    def weights(self) -> Matrix:
        """A read-only copy of the weights: a CSR array if they were given sparse."""
        weights = self._matrix.toarray() if self._dense else self._matrix.copy()
        (weights if self._dense else weights.data).flags.writeable = False
        return weights

    @property
    def biases(self) -> np.ndarray:
        """A read-only copy of the biases."""
        biases = self._biases.copy()
        biases.flags.writeable = False
        return biases

    @property
    def n_units(self) -> int:
        """The number of units."""
        return self._coding.n_units

    @property
    def spin(self) -> bool:
        """Whether units take the values -1 and 1."""
        return self._coding.spin

    @property
    def offset(self) -> float:
        """The constant in every energy."""
        return self._offset

    def __repr__(self) -> str:
        kind = "spins" if self.spin else "0/1 units"
        return f"<Network of {self.n_units} {kind} and {self._matrix.nnz // 2} edges>"

    def __getstate__(self) -> dict[str, Any]:
        return {
            "data": self._matrix.data,
            "indices": self._matrix.indices,
            "indptr": self._matrix.indptr,
            "dense": self._dense,
            "biases": self._biases,
            "spin": self.spin,
            "offset": self._offset,
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        shape = (len(state["biases"]),) * 2
        matrix = sparse.csr_array((state["data"], state["indices"], state["indptr"]), shape=shape)
        Network.__init__(self, matrix, state["biases"], spin=state["spin"], offset=state["offset"])
        self._dense = state["dense"]

    def energy(self, states: ArrayLike) -> np.ndarray:
        """The float64 energy of one state, or of each of an array of states.

        Parameters
        ----------
        states : array-like of shape (..., n_units)

        Returns
        -------
        float or ndarray of shape (...)
        """
        shape = np.shape(states)[:-1]
        if len(shape) > 1:
            states = np.reshape(states, (np.prod(shape), np.shape(states)[-1]))
        return self._graph.energies(self._coding.read_states(states, "states")).reshape(shape)[()]

    def enumerate(self, *, clamp: Any = None, temperature: float = 1.0) -> Enumeration:
        """List every state, with its energy and its exact probability.

        Parameters
        ----------
        clamp : dict or array-like of shape (n_units,), optional
            It may leave at most 22 units free.
        temperature : float, default=1.0
            At 0 the states of lowest energy share all the probability.

        Returns
        -------
        Enumeration
        """
        temperature = _check_temperature(temperature)
        clamps = self._coding.read_clamp(clamp)
        if len(clamps) != 1:
            raise ValueError("clamp must be a dict or a single row here; enumerate each in turn.")
        free = np.isnan(clamps[0])
        n_free = int(free.sum())
        if n_free > MAX_ENUMERATED:
            raise ValueError(
                f"enumerate has a limit of {MAX_ENUMERATED} free units, and this call has "
                f"{n_free}. Clamp some, or use sample and log_partition."
            )
        check_size(2**n_free * self.n_units, "Enumerating these states", "Clamp more units.")
        graph = self._graph.given(clamps[0])
        log_weights = all_log_weights(graph.matrix.toarray(), graph.biases)
        excess = log_weights.max() - log_weights
        with np.errstate(over="ignore"):
            weights = (
                np.exp(-excess / temperature) if temperature else excess <= 1e-12 * graph.scale
            )
        states = all_states(n_free)
        if n_free < self.n_units:
            states, listed = np.tile(clamps == 1, (len(states), 1)).view(np.int8), states
            states[:, free] = listed
        energies = graph.offset - log_weights
        return Enumeration(self._coding.write(states), energies, weights / weights.sum())

    def log_partition(
        self,
        *,
        method: str = "auto",
        base_rates: ArrayLike | None = None,
        random_state: Seed = None,
        n_jobs: int | None = None,
    ) -> LogPartition:
        """The logarithm of Z at temperature 1.

        Parameters
        ----------
        method : {"auto", "exact", "ais"}, default="auto"
            "exact" sums out units that share no edge, and lists the states of at most 25 others.
            "ais" is annealed importance sampling, which lengthens itself until its error is small
            and warns if it stays large. "auto" is exact where it can be.
        base_rates : array-like, optional
            How often each unit is on; AIS starts from independent units with these rates. A
            shorter array covers the first units. The default is one half.
        random_state, n_jobs
            See :class:`Network`.

        Returns
        -------
        LogPartition
        """
        base = np.zeros(self.n_units)
        if base_rates is not None:
            rates = as_floats(base_rates, "base_rates")
            if rates.ndim != 1 or len(rates) > len(base) or not (abs(rates - 0.5) <= 0.5).all():
                raise ValueError(
                    f"base_rates must be at most {self.n_units} probabilities, one per unit."
                )
            base[: len(rates)] = logit(rates.clip(1e-3, 1 - 1e-3))
        machine = GeneralMachine(self._graph, self.n_units, base)
        with Workers(n_jobs) as workers:
            return log_partition(machine, method, check_seed(random_state), workers)

    def sample(
        self,
        n_samples: int = 1,
        *,
        clamp: Any = None,
        temperature: float = 1.0,
        random_state: Seed = None,
        n_jobs: int | None = None,
    ) -> np.ndarray:
        """Draw states from the Boltzmann distribution.

        Parameters
        ----------
        n_samples : int, default=1
            Left at 1, a 2-D ``clamp`` gets a sample for each row.
        clamp, random_state, n_jobs
            See :class:`Network`.
        temperature : float, default=1.0

        Returns
        -------
        ndarray of shape (n_samples, n_units), int8
        """
        n_samples = check_count(n_samples, "n_samples")
        temperature = _check_temperature(temperature)
        clamps = self._coding.read_clamp(clamp)
        n_samples = count_chains(n_samples if n_samples > 1 else None, "n_samples", 1, clamp=clamps)
        check_size(n_samples * self.n_units, f"n_samples={n_samples}", "Draw them in parts.")
        rng = check_seed(random_state)
        with Workers(n_jobs) as workers:
            bits = sample_graph(self._graph, n_samples, clamps, temperature, rng, workers)
        return self._coding.write(bits)

    def anneal(
        self,
        schedule: Iterable[tuple[float, int]],
        *,
        n_reads: int | None = None,
        clamp: Any = None,
        initial: ArrayLike | None = None,
        rule: str = "gibbs",
        random_state: Seed = None,
        n_jobs: int | None = None,
    ) -> Annealed:
        """Look for states of low energy by simulated annealing."""
        stages = Schedule.from_pairs(schedule)
        metropolis = check_option(rule, "rule", ("gibbs", "metropolis")) == "metropolis"
        clamps = self._coding.read_clamp(clamp)
        start = None if initial is None else self._coding.read_states(initial, "initial")
        n_reads = None if n_reads is None else check_count(n_reads, "n_reads")
        n_reads = count_chains(n_reads, "n_reads", 32, clamp=clamps, initial=start)
        check_size(n_reads * (self.n_units + 40), f"n_reads={n_reads}", "Anneal them in parts.")
        rng = check_seed(random_state)
        chains = Chains(
            self._graph, n_reads, rng, clamp=clamps, initial=start, metropolis=metropolis
        )
        with Workers(n_jobs) as workers:
            chains.run(stages, workers)
            energies = chains.energies(workers)
        return Annealed(self._coding.write(chains.states()), energies, stages.pairs())
