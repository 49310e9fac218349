"""Two dimod samplers. They need the ``dimod`` extra."""

import inspect
import time
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

import dimod
import numpy as np

from skbm._algorithms import annealing
from skbm._algorithms.schedule import Schedule
from skbm._inference.network import Network
from skbm._kernels.layout import GROUP
from skbm._models.graph.population import GraphPopulation
from skbm._utils.checks import as_floats, check_count, check_option, check_seed, check_size
from skbm._utils.threads import Workers, slices

__all__ = ["BoltzmannSampler", "MinimizingSampler"]

_SCHEDULE_TYPES = ("linear", "geometric", "custom")


def _read_betas(values: Any, name: str) -> np.ndarray:
    betas = as_floats(values, name)
    if betas.ndim != 1 or not (betas >= 0).all():
        raise ValueError(f"{name} must be a list of inverse temperatures, none negative or NaN.")
    return abs(betas)  # -0 is 0


def _custom_betas(
    beta_schedule: Any, beta_range: Any, num_sweeps: int | None, each: int
) -> np.ndarray:
    if beta_schedule is None:
        raise ValueError("beta_schedule_type='custom' needs a beta_schedule.")
    betas = _read_betas(beta_schedule, "beta_schedule")
    if num_sweeps not in (None, len(betas) * each):
        raise ValueError(f"num_sweeps must be None or {len(betas) * each}, to suit beta_schedule.")
    if beta_range is not None and list(beta_range) != [*betas[:1], *betas[-1:]]:
        raise ValueError("beta_range must be None or the two ends of beta_schedule.")
    return betas


def _count_betas(num_sweeps: int | None, each: int) -> int:
    num_sweeps = check_count(1000 if num_sweeps is None else num_sweeps, "num_sweeps", 0)
    if num_sweeps % each:
        raise ValueError("num_sweeps must be a multiple of num_sweeps_per_beta.")
    check_size(32 * num_sweeps // each, f"num_sweeps={num_sweeps}", "Raise num_sweeps_per_beta.")
    return num_sweeps // each


def _spaced_betas(kind: str, beta_range: Any, count: int) -> np.ndarray:
    ends = _read_betas(beta_range, "beta_range")
    if len(ends) != 2:
        raise ValueError(f"beta_range must be two numbers, hot then cold; got {beta_range}.")
    if count == 1:
        return ends[1:]
    if kind == "geometric" and not ends.all():
        raise ValueError("beta_range must not hold 0 for beta_schedule_type='geometric'.")
    if np.isinf(ends).any():  # the limit of either spacing
        return np.r_[ends[0], np.full(max(count - 2, 0), np.inf), ends[1]][:count]
    return (np.geomspace if kind == "geometric" else np.linspace)(ends[0], ends[1], count)


def _read_fixed(network: Network, fixed: Mapping[Hashable, int] | None) -> np.ndarray:
    units = {label: unit for unit, label in enumerate(network.labels)}
    off = network._coding.off
    for label, value in (fixed or {}).items():
        if label not in units or value not in (off, 1):
            raise ValueError(
                f"fixed_variables must map variables of the model to {off} or 1; got "
                f"{label!r}: {value!r}."
            )
    return network._coding.read_clamp(
        {units[label]: value for label, value in (fixed or {}).items()}
    )


def _keywords(sample: Callable[..., Any]) -> list[str]:
    return list(inspect.signature(sample).parameters)[1:-1]


def _interrupts(function: Callable[[], bool]) -> bool:
    try:
        return bool(function())
    except Exception:  # as in dwave-samplers, so that the reads so far are not lost
        return True


class BoltzmannSampler(dimod.Sampler, dimod.Initialized):
    """Simulated annealing of dimod models, in place of ``SimulatedAnnealingSampler``.

    Examples
    --------
    >>> from skbm.dimod import BoltzmannSampler
    >>> samples = BoltzmannSampler().sample_ising({}, {("a", "b"): 1}, fixed_variables={"a": 1})
    >>> int(samples.first.sample["b"])
    -1
    """

    @property
    def parameters(self) -> dict[str, list[str]]:
        """The keywords that ``sample`` takes."""
        names = _keywords(self.sample)
        return {name: ["beta_schedule_options"] * (name == "beta_schedule_type") for name in names}

    @property
    def properties(self) -> dict[str, Any]:
        """The choices of ``beta_schedule_type``."""
        return {"beta_schedule_options": _SCHEDULE_TYPES}

    def sample(
        self,
        bqm: dimod.BinaryQuadraticModel,
        beta_range: Sequence[float] | None = None,
        num_reads: int | None = None,
        num_sweeps: int | None = None,
        num_sweeps_per_beta: int = 1,
        beta_schedule_type: str = "geometric",
        seed: int | None = None,
        interrupt_function: Callable[[], bool] | None = None,
        beta_schedule: Sequence[float] | None = None,
        initial_states: Any = None,
        initial_states_generator: Any = "random",
        randomize_order: bool = False,
        proposal_acceptance_criteria: str = "Metropolis",
        *,
        fixed_variables: Mapping[Hashable, int] | None = None,
        n_jobs: int | None = None,
        **unknown: Any,
    ) -> dimod.SampleSet:
        """Anneal a binary quadratic model. All but the last two keywords are dwave-samplers'.

        Parameters
        ----------
        bqm : dimod.BinaryQuadraticModel
        beta_range : (float, float), optional
            The first and last inverse temperature. By default it is found as in
            :meth:`skbm.Network.anneal`, and so is the spacing unless that is "linear". An infinite
            last one makes every later sweep a greedy descent.
        num_reads : int, optional
            By default 1, or the number of ``initial_states``.
        num_sweeps : int, optional
            By default 1,000, or what ``beta_schedule`` implies.
        num_sweeps_per_beta : int, default=1
        beta_schedule_type : {"geometric", "linear", "custom"}, default="geometric"
        seed : int, optional
        interrupt_function : callable, optional
            Asked once for each read, as each 32 end. True, or an exception, ends sampling with
            that read.
        beta_schedule : sequence of float, optional
            The inverse temperatures, for "custom".
        initial_states : samples-like, optional
        initial_states_generator : {"random", "tile", "none"}, default="random"
            How to make up the number of reads.
        randomize_order : bool, default=False
            Whether each update picks its variable at random.
        proposal_acceptance_criteria : {"Metropolis", "Gibbs"}, default="Metropolis"
        fixed_variables : dict, optional
            Variables to hold at given values. They stay in the samples and the energies.
        n_jobs : int, optional
            Threads. It never changes a result.
        **unknown
            Ignored with a warning, as dimod asks.

        Returns
        -------
        dimod.SampleSet
        """
        times = [time.perf_counter_ns()]
        self.remove_unknown_kwargs(**unknown)
        if interrupt_function and not callable(interrupt_function):
            raise TypeError(f"interrupt_function must be callable; got {interrupt_function!r}.")
        rule = str(proposal_acceptance_criteria).capitalize()
        check_option(rule, "proposal_acceptance_criteria", ("Metropolis", "Gibbs"))
        each = check_count(num_sweeps_per_beta, "num_sweeps_per_beta")
        rng = check_seed(None if seed is None else check_count(seed, "seed", 0))
        network = Network.from_bqm(bqm)
        graph = network._graph
        clamp = _read_fixed(network, fixed_variables)
        if check_option(beta_schedule_type, "beta_schedule_type", _SCHEDULE_TYPES) == "custom":
            betas = _custom_betas(beta_schedule, beta_range, num_sweeps, each)
        elif beta_schedule is not None:
            raise ValueError("beta_schedule needs beta_schedule_type='custom'.")
        elif beta_range is not None:
            betas = _spaced_betas(beta_schedule_type, beta_range, _count_betas(num_sweeps, each))
        else:
            count = _count_betas(num_sweeps, each)
            betas = 1 / annealing.automatic_temperatures(graph, clamp, max(count, 2))
            beta_range = betas[[0, -1]].tolist()
            if beta_schedule_type == "linear" or count < 2:
                betas = _spaced_betas(beta_schedule_type, beta_range, count)
        with np.errstate(divide="ignore"):
            schedule = Schedule(np.append(0, 1 / betas), each * np.arange(len(betas) + 1))
        if num_reads is not None:
            check_size(
                check_count(num_reads, "num_reads") * 8 * (len(bqm.variables) + 8),
                f"num_reads={num_reads}",
                "Sample in parts.",
            )
        starts = self.parse_initial_states(
            bqm, initial_states, initial_states_generator, num_reads, int(rng.integers(2**31))
        ).initial_states
        order = [starts.variables.index(label) for label in network.labels]
        initial = starts.record.sample[:, order] > 0

        times.append(time.perf_counter_ns())
        states = []
        energies = []
        with Workers(n_jobs) as workers:
            for reads in slices(len(initial), GROUP if interrupt_function else len(initial)):
                chains = GraphPopulation(graph, len(initial[reads]), rng, initial[reads], clamp)
                chains.metropolis = rule == "Metropolis"
                chains.shuffled = bool(randomize_order)
                found = annealing.anneal(chains, schedule, False, workers)[0]
                asked = range(len(found) if interrupt_function else 0)
                last = next(
                    (
                        read + 1
                        for read in asked
                        if interrupt_function and _interrupts(interrupt_function)
                    ),
                    None,
                )
                states.append(network._coding.write(chains.states()[:last]))
                energies.append(found[:last])
                if last:
                    break
        times.append(time.perf_counter_ns())
        info: dict[str, Any] = {"beta_range": beta_range, "beta_schedule_type": beta_schedule_type}
        samples = dimod.SampleSet.from_samples(
            (np.vstack(states), network.labels), bqm.vartype, np.concatenate(energies), info=info
        )
        spans = np.diff([*times, time.perf_counter_ns()]).tolist()
        phases = "preprocessing_ns", "sampling_ns", "postprocessing_ns"
        samples.info["timing"] = dict(zip(phases, spans, strict=True))
        return samples


class MinimizingSampler(dimod.Sampler):
    """The lowest energies that :meth:`skbm.Network.minimize` can find.

    Examples
    --------
    >>> from skbm.dimod import MinimizingSampler
    >>> print(MinimizingSampler().sample_qubo({("a", "a"): -1, ("a", "b"): -2}).first.energy)
    -3.0
    """

    @property
    def parameters(self) -> dict[str, list[str]]:
        """The keywords that ``sample`` takes."""
        return {name: [] for name in _keywords(self.sample)}

    @property
    def properties(self) -> dict[str, Any]:
        """Empty, as this sampler has no properties."""
        return {}

    def sample(
        self,
        bqm: dimod.BinaryQuadraticModel,
        *,
        time_limit: float | None = None,
        target: float | None = None,
        fixed_variables: Mapping[Hashable, int] | None = None,
        seed: int | None = None,
        n_jobs: int | None = None,
        **unknown: Any,
    ) -> dimod.SampleSet:
        """Minimize a binary quadratic model.

        Parameters
        ----------
        bqm : dimod.BinaryQuadraticModel
        time_limit, target, n_jobs
            As in :meth:`skbm.Network.minimize`.
        fixed_variables, seed, **unknown
            As in :meth:`BoltzmannSampler.sample`.

        Returns
        -------
        dimod.SampleSet
            Distinct states, from the lowest energy up.
        """
        self.remove_unknown_kwargs(**unknown)
        network = Network.from_bqm(bqm)
        bits = _read_fixed(network, fixed_variables)
        found = network.minimize(
            time_limit=time_limit,
            target=target,
            clamp=np.where(bits == 0, network._coding.off, bits),
            random_state=None if seed is None else check_count(seed, "seed", 0),
            n_jobs=n_jobs,
        )
        return dimod.SampleSet.from_samples(
            (found.states, network.labels), bqm.vartype, found.energies
        )
