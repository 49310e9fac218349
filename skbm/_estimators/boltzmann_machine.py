"""``BoltzmannMachine``: any symmetric connectivity, as a scikit-learn transformer."""

import zlib
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from skbm._columns.numbers.columns import Columns
from skbm._columns.numbers.style import BITS_ALONE
from skbm._estimators.connectivity import edges_for
from skbm._estimators.density import DensityEstimator
from skbm._estimators.docs import with_shared_docs
from skbm._estimators.fitted import Attributes
from skbm._inference.network import MAX_DENSE_UNITS, Network
from skbm._models.graph.exact_statistics import MAX_UNITS
from skbm._models.graph.graph import Graph
from skbm._models.graph.model import GraphModel
from skbm._training.graph import GraphTrainer, initial_model
from skbm._training.request import Request
from skbm._training.selection import select_edges
from skbm._training.trainer import Start
from skbm._utils.checks import Seed, check_count, check_option, is_auto
from skbm._utils.repeats import as_repeats


@with_shared_docs
class BoltzmannMachine(DensityEstimator):
    """Boltzmann machine whose visible and hidden units may connect in any symmetric way.

    Training follows the gradient of the log-likelihood: ``<s_i s_j>`` with the visible units
    clamped to the data, less ``<s_i s_j>`` running free.

    ``transform`` and the scores are exact if the hidden units share no edges, or if at most 12
    of them touch all such edges. Otherwise they use mean field, and scores are lower bounds;
    ``inference_`` says which.

    All its units are binary. An ordinal column is a few ordered bits, and a categorical one has a
    bit for each value. Some weight then goes to invalid patterns, so scores are lower bounds.

    Parameters
    ----------
    n_components : int or "auto", default="auto"
        Hidden units. With 0 the machine is fully visible. "auto" is 8; or 64 for grey levels and
        counts, whose columns do not pass through, unless ``connectivity`` is a mask.
    connectivity : {"full", "lateral"} or boolean matrix, default="full"
        "lateral" leaves out the edges between hidden units. A dense or sparse mask is symmetric
        and covers the columns of X and then the hidden units; its diagonal is ignored.
    solver : {"auto", "exact", "anneal", "pcd", "tempering", "pseudolikelihood"}, default="auto"
        "exact" lists every state, of at most 20 units. "anneal" cools both phases from noise
        along ``schedule`` for each update. "pcd" keeps its free chains from one update to the
        next, and "tempering" gives each a ladder of 16 temperatures, for data with isolated
        modes. "pseudolikelihood" needs no sampling, and ``n_components=0``; with ``l1_ratio=1``
        it keeps only the edges whose partial correlation passes about ``alpha``, and does not
        shrink them; ``alpha="auto"`` is then the extended Bayesian information criterion.
        "auto" is "exact" up to 14 units. Beyond, it is
        "pcd", which under Adam weighs separate clusters as in :class:`RBM`.
    schedule : list of (temperature, sweeps), optional
        For ``solver="anneal"``. It must end at temperature 1, where the model is defined. The
        default cools from 4 in 30 sweeps.
    {feature_parameters}
    {training_parameters}
    {stopping_parameters}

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
    _style = BITS_ALONE

    def __init__(
        self,
        n_components: int | str = "auto",
        *,
        connectivity: Any = "full",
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

    def _request(self) -> Request:
        n_hidden = (
            None
            if is_auto(self.n_components)
            else check_count(self.n_components, "n_components", 0)
        )
        if isinstance(self.connectivity, str):
            check_option(self.connectivity, "connectivity", ("full", "lateral"))
        elif n_hidden is None:
            n_hidden = 8
        if self.solver == "pseudolikelihood" and n_hidden != 0:
            raise ValueError(
                "solver='pseudolikelihood' fits fully visible machines; set n_components=0."
            )
        return Request.of("graph", n_hidden, self.get_params())

    def _trainer(self, start: Start) -> tuple[GraphTrainer, GraphModel]:
        n_visible, plan, earlier = len(start.visible_base), start.plan, start.earlier
        if plan.solver == "exact" and n_visible + plan.n_hidden > MAX_UNITS:
            raise ValueError(
                f"solver='exact' has a limit of {MAX_UNITS} units, and this machine has "
                f"{n_visible + plan.n_hidden}. Use solver='pcd'."
            )
        edges = edges_for(self.connectivity, start.table.coder.sizes, plan.n_hidden)
        checksum = zlib.crc32(np.concatenate([edges.first, edges.second]).tobytes())
        if earlier is None:
            model, self._edges_checksum = (
                initial_model(start.visible_base, edges, start.rng),
                checksum,
            )
        elif checksum != self._edges_checksum:
            raise ValueError(
                "connectivity differs from that of the model being continued. Set it back, or "
                "call fit with warm_start=False."
            )
        else:
            base = np.concatenate([start.visible_base, earlier.base[n_visible:]])
            model = GraphModel(earlier.graph, n_visible, base)
        model.modes = start.modes
        trainer, table = GraphTrainer(model, edges, plan, start.state), start.table
        if plan.edge_threshold:
            some = table.sample(2**26 // n_visible, start.rng)
            rows, weights = some.draw(slice(None), start.rng), as_repeats(some.weights)
            trainer.keep(select_edges(rows, weights, edges, plan.edge_threshold, start.workers))
        return trainer, model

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
        n_visible = self._fitted().model.n_visible
        return _read_only(self._graph().matrix[n_visible:, :n_visible].toarray())

    @property
    def intercept_visible_(self) -> np.ndarray:
        return _read_only(self._graph().biases[: -self._n_hidden or None])

    @property
    def intercept_hidden_(self) -> np.ndarray:
        return _read_only(self._graph().biases[len(self._base) - self._n_hidden :])

    @property
    def inference_(self) -> str:
        """How features and scores sum over the hidden units: "exact" or "mean_field"."""
        return "exact" if self._fitted().model.given_visible.states else "mean_field"


def _read_only(array: np.ndarray) -> np.ndarray:
    array.flags.writeable = False
    return array
