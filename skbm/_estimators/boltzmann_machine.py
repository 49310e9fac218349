"""``BoltzmannMachine``: any symmetric connectivity, as a scikit-learn transformer."""

import zlib
from collections.abc import Iterable
from typing import Any

import numpy as np

from skbm._algorithms.schedule import Schedule
from skbm._columns.columns import Columns
from skbm._estimators.connectivity import check_dense_size, edges_for
from skbm._estimators.density import DensityEstimator
from skbm._estimators.docs import with_shared_docs
from skbm._estimators.fitted import Attributes
from skbm._inference.network import MAX_DENSE_UNITS, Network
from skbm._models.graph.exact_statistics import MAX_UNITS
from skbm._models.graph.graph import Graph
from skbm._models.graph.model import GraphModel
from skbm._models.modes import Modes
from skbm._training.graph import GraphTrainer, initial_model
from skbm._training.learner import State
from skbm._training.settings import Settings
from skbm._training.table import Table
from skbm._utils.checks import Seed, check_count, check_option
from skbm._utils.threads import Workers

_SOLVERS = ("auto", "exact", "anneal", "pcd", "tempering", "pseudolikelihood")
_MAX_UNITS_FOR_AUTO_EXACT = 14  # a fit then takes about as long as with chains


@with_shared_docs
class BoltzmannMachine(DensityEstimator):
    """Boltzmann machine whose visible and hidden units may connect in any symmetric way.

    Training follows the gradient of the log-likelihood: ``<s_i s_j>`` with the visible units
    clamped to the data, less ``<s_i s_j>`` running free.

    ``transform`` and the scores are exact if the hidden units share no edges, or if at most 12
    of them touch all such edges. Otherwise they use mean field, and scores are lower bounds;
    ``inference_`` says which.

    Parameters
    ----------
    n_components : int, default=8
        Hidden units. With 0 the machine is fully visible.
    connectivity : {"full", "lateral"} or boolean matrix, default="full"
        "lateral" leaves out the edges between hidden units. A dense or sparse mask is symmetric
        and covers all the units, visible first; its diagonal is ignored.
    solver : {"auto", "exact", "anneal", "pcd", "tempering", "pseudolikelihood"}, default="auto"
        "exact" lists every state, of at most 20 units. "anneal" cools both phases from noise
        along ``schedule`` for each update. "pcd" keeps its free chains from one update to the
        next, and "tempering" gives each a ladder of 16 temperatures, for data with isolated
        modes. "pseudolikelihood" needs no sampling, and ``n_components=0``; with ``l1_ratio=1``
        it leaves absent edges at exactly zero. "auto" is "exact" up to 14 units. Beyond, it is
        "pcd"; under Adam, if the rows fall into separate clusters, it also keeps chains in each
        and weighs them by the model's own shares.
    schedule : list of (temperature, sweeps), optional
        For ``solver="anneal"``. It must end at temperature 1, where the model is defined. The
        default cools from 4 in 30 sweeps.
    {training_parameters}

    Attributes
    ----------
    network_ : Network
        Every weight and bias, visible units first. The three arrays below are read from it.
    {training_attributes}

    References
    ----------
    Ackley, Hinton and Sejnowski (1985), A learning algorithm for Boltzmann machines.

    Examples
    --------
    Parity has no pairwise structure, so only hidden units can learn it:

    >>> from skbm import BoltzmannMachine
    >>> X = [[0, 0, 0], [0, 1, 1], [1, 0, 1], [1, 1, 0]]
    >>> round(BoltzmannMachine(0).fit(X).score(X), 2)
    -2.08
    >>> BoltzmannMachine(4, random_state=0).fit(X).score(X) > -1.5
    True
    """

    _WEIGHTS = ("network_",)

    def __init__(
        self,
        n_components: int = 8,
        *,
        connectivity: Any = "full",
        solver: str = "auto",
        schedule: Iterable[tuple[float, int]] | None = None,
        learning_rate: float | str = "auto",
        learning_rate_schedule: str = "linear",
        batch_size: int | str = "auto",
        n_iter: int | str = "auto",
        n_sweeps: int | str = "auto",
        n_chains: int | str = "auto",
        optimizer: str = "auto",
        alpha: float | str = "auto",
        l1_ratio: float = 0.0,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        binarize: str | float | tuple[float, float] | None = "auto",
        warm_start: bool = False,
        n_jobs: int | None = None,
        verbose: int = 0,
        random_state: Seed = None,
    ) -> None:
        self.n_components = n_components
        self.connectivity = connectivity
        self.solver = solver
        self.schedule = schedule
        self.learning_rate = learning_rate
        self.learning_rate_schedule = learning_rate_schedule
        self.batch_size = batch_size
        self.n_iter = n_iter
        self.n_sweeps = n_sweeps
        self.n_chains = n_chains
        self.optimizer = optimizer
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.binarize = binarize
        self.warm_start = warm_start
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.random_state = random_state

    def _check_params(self, table: Table) -> dict[str, Any]:
        n_units = table.visible.n_units + check_count(self.n_components, "n_components", 0)
        check_dense_size(self.connectivity, table.visible.n_units, n_units)
        params = self.get_params(deep=False)
        if check_option(self.solver, "solver", _SOLVERS) == "auto":
            params["solver"] = "exact" if n_units <= _MAX_UNITS_FOR_AUTO_EXACT else "pcd"
        if self.solver == "exact" and n_units > MAX_UNITS:
            raise ValueError(
                f"solver='exact' has a limit of {MAX_UNITS} units, and this machine has "
                f"{n_units}. Use solver='pcd'."
            )
        if self.solver == "pseudolikelihood" and self.n_components:
            raise ValueError(
                "solver='pseudolikelihood' fits fully visible machines; set n_components=0."
            )
        if self.schedule is not None:
            schedule = params["schedule"] = Schedule.from_pairs(self.schedule)
            if not schedule.n_sweeps or schedule.at(schedule.ends[-1:] - 1)[0] != 1:
                raise ValueError(
                    "schedule must end with sweeps at temperature 1, where the model is defined. "
                    "Add a stage such as (1.0, 10)."
                )
            if self.solver == "auto":
                params["solver"] = "anneal"
        params["weighs_modes"] = self.solver == "auto" and params["solver"] == "pcd"
        return params

    def _trainer(
        self,
        earlier: tuple[GraphModel, State] | None,
        workers: Workers,
        table: Table,
        visible_base: np.ndarray,
        modes: Modes,
        settings: Settings,
        rng: np.random.Generator,
    ) -> tuple[GraphTrainer, GraphModel]:
        n_visible = len(visible_base)
        edges = edges_for(self.connectivity, n_visible, self.n_components)
        checksum = zlib.crc32(np.concatenate([edges.first, edges.second]).tobytes())
        if earlier is None:
            start, self._edges_checksum = initial_model(visible_base, edges, rng), checksum
        elif checksum != self._edges_checksum:
            raise ValueError(
                "connectivity differs from that of the model being continued. Set it back, or "
                "call fit with warm_start=False."
            )
        else:
            base = np.concatenate([visible_base, earlier[0].base[n_visible:]])
            start = GraphModel(earlier[0].graph, n_visible, base)
        start.modes = modes
        return GraphTrainer(start, edges, settings, earlier[1] if earlier else {}), start

    @staticmethod
    def _read_weights(
        attributes: Attributes, columns: Columns
    ) -> tuple[GraphModel, list[np.ndarray], float]:
        network, base = attributes["network_"], attributes["_base"]
        if not isinstance(network, Network) or network.n_units != len(base) or network.spin:
            raise ValueError(
                f"network_ must be a Network of {len(base)} 0/1 units, as fit left it; got "
                f"{network!r}. Restore it, or fit again."
            )
        graph = network._graph
        arrays: list[Any] = [
            graph.start,
            graph.index,
            graph.weights,
            graph.biases,
            np.array(graph.offset),
        ]
        return GraphModel(graph, columns.visible.n_units, base), arrays, 0.0

    def _write_weights(self, model: GraphModel, columns: Columns) -> Attributes:
        weights = model.graph.matrix
        if isinstance(self.connectivity, str) or len(model.base) <= MAX_DENSE_UNITS:
            weights = weights.toarray()
        return {"network_": Network(weights, model.graph.biases)}

    def _graph(self) -> Graph:
        return self._fitted().model.graph

    @property
    def components_(self) -> np.ndarray:
        n_visible = self.n_features_in_
        return _read_only(self._graph().matrix[n_visible:, :n_visible].toarray())

    @property
    def intercept_visible_(self) -> np.ndarray:
        return _read_only(self._graph().biases[: self.n_features_in_])

    @property
    def intercept_hidden_(self) -> np.ndarray:
        return _read_only(self._graph().biases[self.n_features_in_ :])

    @property
    def inference_(self) -> str:
        """How features and scores sum over the hidden units: "exact" or "mean_field"."""
        return "exact" if self._fitted().model.given_visible.states else "mean_field"


def _read_only(array: np.ndarray) -> np.ndarray:
    array.flags.writeable = False
    return array
