"""``Network``: a Boltzmann machine whose weights are given."""

import time
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import logit

from skbm._algorithms import annealing, sampling, search
from skbm._algorithms.partition import log_partition
from skbm._algorithms.schedule import Schedule
from skbm._inference import draws
from skbm._inference.energy_function import EnergyFunction
from skbm._inference.results import Annealed, Draws, Enumeration, LogPartition, Minimized
from skbm._inference.states import count_chains
from skbm._models.graph.model import GraphModel
from skbm._models.graph.population import GraphPopulation
from skbm._models.graph.reduction import Reduction
from skbm._models.listing import all_log_weights, all_states
from skbm._utils.checks import (
    Seed,
    as_floats,
    check_count,
    check_number,
    check_option,
    check_seed,
    check_size,
)
from skbm._utils.threads import Workers

MAX_ENUMERATED = 22
MAX_DENSE_UNITS = 4096  # a fitted model's weights come back dense up to 128 MiB


def _check_temperature(temperature: float) -> float:
    return check_number(temperature, "temperature", closed="both")


class Network(EnergyFunction):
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
        if temperature:
            with np.errstate(over="ignore"):
                weights = np.exp(-excess / temperature)
        else:  # states tie if they differ by no more than the rounding of their own terms
            sizes = all_log_weights(abs(graph.matrix).toarray(), abs(graph.biases))
            weights = excess <= 2**-49 * (sizes + sizes[excess.argmin()])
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
        verbose: bool = False,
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
        verbose : bool, default=False
            Whether to show a progress bar.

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
        model = GraphModel(self._graph, self.n_units, base)
        with Workers(n_jobs, verbose) as workers:
            return log_partition(model, method, check_seed(random_state), workers)

    def sample(
        self,
        n_samples: int = 1,
        *,
        clamp: Any = None,
        temperature: float = 1.0,
        random_state: Seed = None,
        n_jobs: int | None = None,
    ) -> np.ndarray:
        """Draw nearly independent states from the Boltzmann distribution.

        The chains burn in until they agree, and their draws are spaced by twice the measured
        autocorrelation time. If plain chains do not mix, it moves to parallel tempering; if that
        fails too after some seconds, it warns. Up to 512 units and the energy are watched.

        Parameters
        ----------
        n_samples : int, default=1
            Left at 1, a 2-D ``clamp`` gets a sample for each row.
        clamp, random_state, n_jobs
            See :class:`Network`.
        temperature : float, default=1.0
            At 0 the samples are the local minima that ``anneal`` finds.

        Returns
        -------
        ndarray of shape (n_samples, n_units), int8
        """
        n_samples = check_count(n_samples, "n_samples")
        temperature = _check_temperature(temperature)
        clamps = self._coding.read_clamp(clamp)
        n_samples = count_chains(n_samples if n_samples > 1 else None, "n_samples", 1, clamp=clamps)
        check_size(n_samples * (self.n_units + 8), f"n_samples={n_samples}", "Draw them in parts.")
        rng = check_seed(random_state)
        if temperature == 0:
            return self.anneal(
                n_reads=n_samples, clamp=clamp, random_state=rng, n_jobs=n_jobs
            ).states
        model = self._model(temperature)
        with Workers(n_jobs) as workers:
            if len(clamps) > 1:
                bits = sampling.sample_each(model, clamps, rng, workers)
            else:
                bits = sampling.sample(model, n_samples, clamps, rng, workers)
        return self._coding.write(bits)

    def run_chains(
        self,
        n_chains: int,
        n_draws: int,
        *,
        burn_in: int | None = None,
        thin: int = 1,
        clamp: Any = None,
        initial: ArrayLike | None = None,
        temperature: float = 1.0,
        method: str = "gibbs",
        random_state: Seed = None,
        n_jobs: int | None = None,
    ) -> Draws:
        """Run Markov chains, and judge whether they converged.

        Parameters
        ----------
        n_chains, n_draws : int
            At least 1 and 4. Up to 32 chains often cost no more than a few.
        burn_in : int, optional
            Sweeps to discard first. The default is as many as are then run.
        thin : int, default=1
            Sweeps for each draw.
        clamp, random_state, n_jobs
            See :class:`Network`. Only chains with the same clamp are expected to agree.
        initial : array-like of shape (n_units,) or (n_chains, n_units), optional
            By default the chains start dispersed: one all off, one all on, and the rest at random.
        temperature : float, default=1.0
        method : {"gibbs", "tempering"}, default="gibbs"
            "tempering" gives each chain a ladder of hotter copies to swap with. The ladder tunes
            its length and its spacing before the burn-in.

        Returns
        -------
        Draws
        """
        n_draws = check_count(n_draws, "n_draws", 4)
        thin = check_count(thin, "thin")
        burn_in = check_count(n_draws * thin if burn_in is None else burn_in, "burn_in", 0)
        temperature = _check_temperature(temperature)
        tempered = check_option(method, "method", ("gibbs", "tempering")) == "tempering"
        if tempered and not 1e-300 < temperature < np.inf:
            raise ValueError("method='tempering' needs a temperature above 0 and below infinity.")
        clamps = self._coding.read_clamp(clamp)
        start = self._read_initial(initial)
        n_chains = count_chains(
            check_count(n_chains, "n_chains"), "n_chains", 1, clamp=clamps, initial=start
        )
        check_size(
            n_draws * (n_chains + 4) * (1.2 * self.n_units + 64),
            f"n_chains={n_chains} and n_draws={n_draws}",
            "Keep fewer draws, with a larger thin.",
        )
        rng = check_seed(random_state)
        lengths = (burn_in, n_draws, thin)
        if start is None and n_chains > 1:  # modes that random starts can miss
            start = rng.integers(2, size=(n_chains, self.n_units), dtype=bool)
            start[:2] = [[False], [True]]
        model = self._model(temperature if tempered else 1)
        chains = model.population(n_chains, rng, start, clamps)
        with Workers(n_jobs) as workers:
            if tempered:
                run = draws.tempered_draws(model, chains, temperature, lengths, rng, workers)
            else:
                run = draws.plain_draws(chains, temperature, lengths, workers)
        judged = draws.judge(chains, *run)
        self._coding.write(judged.states)
        return judged

    def _model(self, temperature: float) -> GraphModel:
        return GraphModel(self._graph, self.n_units, np.zeros(self.n_units), None, temperature)

    def _read_initial(self, initial: ArrayLike | None) -> np.ndarray | None:
        return None if initial is None else self._coding.read_states(initial, "initial")

    def anneal(
        self,
        schedule: Iterable[tuple[float, int]] | None = None,
        *,
        n_reads: int | None = None,
        n_sweeps: int | None = None,
        clamp: Any = None,
        initial: ArrayLike | None = None,
        rule: str = "gibbs",
        trace: bool = False,
        random_state: Seed = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> Annealed:
        """Look for states of low energy by simulated annealing.

        Parameters
        ----------
        schedule : list of (temperature, sweeps), optional
            At 0 a unit follows the sign of its field and keeps its state on a tie. By default it
            is found from the cost of flips in local minima, so any scales of weights work.
        n_reads : int, optional
            Independent runs: by default 32, or one for each row of ``clamp`` or ``initial``.
        n_sweeps : int, optional
            The length of the automatic schedule: by default 1,000.
        clamp, random_state, n_jobs
            See :class:`Network`.
        initial : array-like of shape (n_units,) or (n_reads, n_units), optional
            Random by default. It needs a ``schedule``, since the automatic one starts hot.
        rule : {"gibbs", "metropolis"}, default="gibbs"
            Metropolis accepts more flips, and usually needs fewer sweeps.
        trace : bool, default=False
            Whether to record the energy after every sweep.
        verbose : bool, default=False
            Whether to show a progress bar.

        Returns
        -------
        Annealed
        """
        metropolis = check_option(rule, "rule", ("gibbs", "metropolis")) == "metropolis"
        clamps = self._coding.read_clamp(clamp)
        start = self._read_initial(initial)
        n_reads = None if n_reads is None else check_count(n_reads, "n_reads")
        n_reads = count_chains(n_reads, "n_reads", 32, clamp=clamps, initial=start)
        check_size(n_reads * (self.n_units + 40), f"n_reads={n_reads}", "Anneal them in parts.")
        if schedule is not None:
            stages = Schedule.from_pairs(schedule)
            if n_sweeps not in (None, stages.n_sweeps):
                raise ValueError("n_sweeps sets the automatic schedule; leave it or schedule out.")
        elif start is not None:
            raise ValueError(
                "initial needs a schedule, such as [(0, 20)]: the automatic one starts hot, and "
                "would erase it."
            )
        else:
            n_sweeps = check_count(1000 if n_sweeps is None else n_sweeps, "n_sweeps")
            stages = annealing.automatic_schedule(self._graph, clamps, n_sweeps)
        if check_option(trace, "trace", (False, True)):
            check_size(8 * (n_reads + 31) * stages.n_sweeps, "trace=True", "Use fewer reads.")
        rng = check_seed(random_state)
        chains = GraphPopulation(self._graph, n_reads, rng, start, clamps)
        chains.metropolis = metropolis
        with Workers(n_jobs, verbose) as workers:
            energies, path = annealing.anneal(chains, stages, trace, workers)
        return Annealed(self._coding.write(chains.states()), energies, stages.pairs(), path)

    def minimize(
        self,
        *,
        time_limit: float | None = None,
        target: float | None = None,
        clamp: Any = None,
        random_state: Seed = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> Minimized:
        """Find the lowest energy that it can, with nothing to tune.

        Units with few edges are removed exactly. The rest is searched by rounds of annealing, with
        selection among the chains or merging of their clusters, whichever suits the graph.

        Parameters
        ----------
        time_limit : float, optional
            Seconds. Setting up and finishing take about one for each million edges. By default
            it does a fixed amount of work, of a second or two, so that a seed repeats whatever
            ``n_jobs`` is.
        target : float, optional
            It stops early at this energy or a lower one.
        clamp, random_state, n_jobs
            See :class:`Network`. There is one clamp for all the chains.
        verbose : bool, default=False
            Whether to show a progress bar.

        Returns
        -------
        Minimized
        """
        began = time.perf_counter()
        seconds = (
            np.inf
            if time_limit is None
            else check_number(time_limit, "time_limit", closed="neither")
        )
        goal = -np.inf if target is None else check_number(target, "target", -np.inf, closed="both")
        clamps = self._coding.read_clamp(clamp)
        rng = check_seed(random_state)
        if len(clamps) != 1:
            raise ValueError("clamp must be a dict or a single row here; minimize each in turn.")
        free = np.isnan(clamps[0])
        with Workers(n_jobs, verbose) as workers:
            reduction = Reduction(
                self._graph if free.all() else self._graph.given(clamps[0]), began + seconds / 5
            )
            # The reduced energies may differ in their last digits.
            found = search.lowest_states(
                reduction.graph, began + seconds, goal + 1e-12 * min(abs(goal), 1e300), rng, workers
            )
        distinct = list({row.tobytes(): k for k, row in enumerate(found)}.values())
        states = np.tile(clamps == 1, (len(distinct), 1)).view(np.int8)
        states[:, free] = reduction.restore(found[distinct])
        energies = self._graph.energies(states)
        order = np.argsort(energies, kind="stable")
        return Minimized(self._coding.write(states[order]), energies[order])
