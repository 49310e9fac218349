"""``BoltzmannMachine``: any symmetric connectivity, as a scikit-learn transformer."""

import zlib
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from skbm._coding.columns import Columns
from skbm._coding.style import BITS_ALONE, Style
from skbm._estimators import rbm_weights
from skbm._estimators.connectivity import edges_for
from skbm._estimators.deferred import FromEnding, StoredOrDerived
from skbm._estimators.density import DensityEstimator
from skbm._estimators.docs import with_shared_docs
from skbm._estimators.fitted import Attributes, HeldWeights
from skbm._estimators.interactions import interactions
from skbm._inference.network import MAX_DENSE_UNITS, Network
from skbm._models.graph.exact_statistics import MAX_UNITS
from skbm._models.graph.graph import Graph
from skbm._models.graph.model import GraphModel
from skbm._training.graph import graph_trainer
from skbm._training.job import Job
from skbm._training.layered_start import layered_trainer
from skbm._training.planner import GRAPH_HIDDEN, fits_exactly
from skbm._training.request import Request
from skbm._training.trainer import Start, Trainer
from skbm._utils.checks import Seed, check_count, check_option, is_auto

_OTHER_CONNECTIVITY = (
    "connectivity differs from that of the model being continued. Set it back, or call fit with "
    "warm_start=False."
)


@with_shared_docs
class BoltzmannMachine(DensityEstimator):
    """Boltzmann machine with direct edges between its columns, and hidden units for the rest.

    Training follows the gradient of the log-likelihood: ``<s_i s_j>`` with the visible units
    clamped to the data, less ``<s_i s_j>`` running free.

    By default the rows choose the edges. Two columns get one if they are related given all the
    others, as linked sites, neighbouring spins, or a city and its state are. Categories and
    numbers are real units, as in :class:`RBM`, so scores are true likelihoods. With no hidden
    units it is the pairwise model, whose ``interactions`` come with standard errors.

    Any other ``connectivity``, and the solvers "exact" and "anneal", make a graph of bits. An
    ordinal column is then a few ordered bits, and a categorical one has a bit for each value. Some
    weight goes to invalid patterns, so scores are lower bounds. If its hidden units share edges,
    and over 12 are needed to touch them all, features and scores use mean field; see
    ``inference_``.

    Parameters
    ----------
    n_components : int or "auto", default="auto"
        Hidden units. With 0 the machine is fully visible. "auto" is one for every 100 rows, from 32
        to 256, and more for separate clusters or for features. In a graph of bits it is 8; or 64
        for grey levels and counts, unless ``connectivity`` is a mask.
    connectivity : {"auto", "full", "lateral"} or boolean matrix, default="auto"
        "auto" is chosen edges between columns, and a layer of hidden units. It is "full" where
        there are no hidden units, or up to 14 bits in all. A fit for features chooses no edges,
        which would take from the hidden units just what a linear model needs of them.
        "lateral" has every edge but those between hidden units. A dense or sparse mask is symmetric
        and covers the columns of X and then the hidden units; its diagonal is ignored.
    objective : {"auto", "features", "likelihood"}, default="auto"
        As in :class:`RBM`. A graph of bits, or a machine without hidden units, is always fitted
        for the likelihood.
    activation : {"auto", "logistic", "rectified"}, default="auto"
        As in :class:`RBM`. A graph of bits gives logistic features.
    missing : {"latent", "category"}, default="latent"
        As in :class:`RBM`.
    solver : {"auto", "exact", "anneal", "pcd", "cd", "tempering", "pseudolikelihood"}
        "exact" lists every state, of at most 20 units. "anneal" cools both phases from noise
        along ``schedule`` for each update. "pcd" keeps its free chains from one update to the
        next, and "tempering" gives each a ladder of 16 temperatures, for data with isolated
        modes. "pseudolikelihood" needs no sampling, and ``n_components=0``; with ``l1_ratio=1``
        it keeps only the edges whose partial correlation passes about ``alpha``, and does not
        shrink them; ``alpha="auto"`` is then the extended Bayesian information criterion.
        "auto" is "exact" up to 14 bits. Beyond, it chooses between "pcd" and "cd" as :class:`RBM`
        does; "cd" needs ``connectivity="auto"``.
    schedule : list of (temperature, sweeps), optional
        For ``solver="anneal"``. It must end at temperature 1, where the model is defined. The
        default cools from 4 in 30 sweeps.
    {feature_parameters}
    {training_parameters}
    {stopping_parameters}

    Attributes
    ----------
    network_ : Network
        Every weight and bias, visible units first, if all the units are binary. In a graph of bits
        the three arrays below are read from it. Otherwise it is read from them and the couplings.
    {training_attributes}
    {restricted_attributes}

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

    _WEIGHTS = ("network_", *rbm_weights.NAMES, *rbm_weights.COUPLING_NAMES)
    _STALE = (*_WEIGHTS, "fidelity_")
    fidelity_ = FromEnding()
    interactions = interactions

    def __init__(
        self,
        n_components: int | str = "auto",
        *,
        connectivity: Any = "auto",
        objective: str = "auto",
        activation: str = "auto",
        missing: str = "latent",
        solver: str = "auto",
        schedule: Iterable[tuple[float, int]] | None = None,
        passthrough: bool | str = "auto",
        visible: str | Sequence[str] | Mapping[Any, str] = "auto",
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
        self.objective = objective
        self.activation = activation
        self.missing = missing
        self.solver = solver
        self.schedule = schedule
        self.passthrough = passthrough
        self.visible = visible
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

    @property
    def _asks_for_graph(self) -> bool:
        is_textbook = self.solver in ("exact", "anneal") or self.schedule is not None
        return is_textbook or not is_auto(self.connectivity)

    @property
    def _style(self) -> Style:  # type: ignore[override]
        return BITS_ALONE if self._asks_for_graph else Style()

    def _request(self) -> Request:
        n_hidden = None
        params = self.get_params()
        if not is_auto(self.n_components):
            n_hidden = check_count(self.n_components, "n_components", 0)
        if isinstance(self.connectivity, str):
            check_option(self.connectivity, "connectivity", ("auto", "full", "lateral"))
        elif n_hidden is None:
            n_hidden = GRAPH_HIDDEN
        if self.solver == "pseudolikelihood" and n_hidden != 0:
            raise ValueError(
                "solver='pseudolikelihood' fits fully visible machines; set n_components=0."
            )
        if self._asks_for_graph or n_hidden == 0:
            _drop_unless_plain(params, "objective", "likelihood")
            _drop_unless_plain(params, "activation", "logistic")
        family = "graph" if self._asks_for_graph else "edges"
        return Request.of(family, n_hidden, params, "auto", "features", "likelihood")

    def _prepare(self, job: Job, columns: Columns) -> Job:
        """Bits with every edge between them are fitted as a graph."""
        request = job.request
        visible = columns.visible
        if request.n_hidden == 0 and len(visible.gaussian.units):
            raise ValueError(
                "A Gaussian column has no direct edges, so with n_components=0 nothing would tie "
                "it to the others. Use 'ordinal' in visible."
            )
        if job.earlier:
            is_graph = "network_" in vars(self)
            if request.family == "graph" and not is_graph:
                raise ValueError(_OTHER_CONNECTIVITY)
        else:
            is_full = request.n_hidden == 0 or fits_exactly(visible.n_units, request.n_hidden)
            needs_layers = request.objective == "features" or request.activation == "rectified"
            needs_layers |= request.solver == "cd"
            is_graph = is_full and visible.all_binary and not needs_layers
        if not is_graph:
            return job
        return job.asking(family="graph", objective="likelihood", activation="logistic")

    def _trainer(self, start: Start) -> tuple[Trainer, Any]:
        plan = start.plan
        if plan.family == "edges":
            return layered_trainer(start)
        n_units = len(start.visible_base) + plan.n_hidden
        if plan.solver == "exact" and n_units > MAX_UNITS:
            raise ValueError(
                f"solver='exact' has a limit of {MAX_UNITS} units, and this machine has "
                f"{n_units}. Use solver='pcd'."
            )
        connectivity = "full" if is_auto(self.connectivity) else self.connectivity
        edges = edges_for(connectivity, start.dataset.coder.sizes, plan.n_hidden)
        checksum = zlib.crc32(np.concatenate([edges.first, edges.second]).tobytes())
        if start.earlier is None:
            self._edges_checksum = checksum
        elif checksum != self._edges_checksum:
            raise ValueError(_OTHER_CONNECTIVITY)
        return graph_trainer(start, edges)

    @staticmethod
    def _read_weights(attributes: Attributes, columns: Columns) -> HeldWeights:
        if attributes.get("components_") is not None:
            return rbm_weights.read(attributes, columns)
        network = attributes["network_"]
        base = attributes["_base"]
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
        return HeldWeights(GraphModel(graph, columns.visible.n_units, base), arrays)

    def _write_weights(self, model: Any, columns: Columns) -> Attributes:
        if not isinstance(model, GraphModel):
            return rbm_weights.write(model, columns)
        weights = model.graph.matrix
        if isinstance(self.connectivity, str) or len(model.base) <= MAX_DENSE_UNITS:
            weights = weights.toarray()
        return {"network_": Network(weights, model.graph.biases)}

    def _graph(self) -> Graph:
        return self._fitted().model.graph

    @StoredOrDerived.read_from("components_")
    def network_(self) -> Network:
        return rbm_weights.as_network(self._fitted().model)

    @StoredOrDerived.read_from("network_")
    def components_(self) -> np.ndarray:
        n_visible = self._fitted().model.n_visible
        return _read_only(self._graph().matrix[n_visible:, :n_visible].toarray())

    @StoredOrDerived.read_from("network_")
    def intercept_visible_(self) -> np.ndarray:
        return _read_only(self._graph().biases[: -self._n_hidden or None])

    @StoredOrDerived.read_from("network_")
    def intercept_hidden_(self) -> np.ndarray:
        return _read_only(self._graph().biases[len(self._base) - self._n_hidden :])

    @property
    def inference_(self) -> str:
        """How features and scores sum over the hidden units: "exact" or "mean_field"."""
        model = self._fitted(calibrated=False).model
        is_exact = not isinstance(model, GraphModel) or model.given_visible.states
        return "exact" if is_exact else "mean_field"


def _drop_unless_plain(params: dict[str, Any], name: str, plain: str) -> None:
    """A parameter that only a layer of hidden units can follow."""
    value = params.pop(name)
    if not is_auto(value) and value != plain:
        raise ValueError(
            f"{name}={value!r} needs a layer of hidden units. Leave {name} at 'auto', or else "
            "n_components, connectivity, solver and schedule at their defaults."
        )


def _read_only(array: np.ndarray) -> np.ndarray:
    array.flags.writeable = False
    return array
