"""``DeepBoltzmannMachine``: a stack of hidden layers, as a scikit-learn transformer."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from scipy import sparse

from skbm._coding.columns import Columns
from skbm._estimators import rbm_weights
from skbm._estimators.density import DensityEstimator
from skbm._estimators.docs import with_shared_docs
from skbm._estimators.fitted import Attributes, HeldWeights
from skbm._inference.network import MAX_DENSE_UNITS, Network
from skbm._models.deep.model import DeepModel
from skbm._models.layered.model import LayeredModel
from skbm._training.deep import DeepTrainer, initial_stack
from skbm._training.request import Request
from skbm._training.trainer import Start
from skbm._utils.checks import Seed, as_floats, check_count, check_size


@with_shared_docs
class DeepBoltzmannMachine(DensityEstimator):
    """Boltzmann machine whose hidden layers each connect only to the layers beside them.

    Training follows the centred gradient, with mean field for the clamped phase and persistent
    block chains for the free one. ``transform`` gives every hidden layer's means side by side,
    from the lowest up. ``score_samples`` is a lower bound on the log-likelihood, up to the error of
    log Z.

    Parameters
    ----------
    hidden_layer_sizes : sequence of int, default=(256, 256)
        The units of each hidden layer, from the data upwards.
    pretrain : bool or "auto", default="auto"
        Whether a first fit starts from a stack of RBMs, each trained on the one below for
        ``n_iter`` epochs. "auto" does in ``fit``, and ``partial_fit`` never does.
    {feature_parameters}
    {training_parameters}
    {stopping_parameters}

    Attributes
    ----------
    coefs_ : list of ndarray
        The weights from each layer up to the next, of shape (lower units, upper units).
    intercepts_ : list of ndarray
        The biases of each layer, from the visible one up.
    {restricted_attributes}
    {history_attributes}

    References
    ----------
    Salakhutdinov and Hinton (2009), Deep Boltzmann machines. Melchior, Fischer and Wiskott (2016),
    How to center deep Boltzmann machines.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from skbm import DeepBoltzmannMachine
    >>> machine = DeepBoltzmannMachine((16, 8), n_iter=20, random_state=0)
    >>> machine.fit_transform(load_digits().data).shape
    (1797, 24)
    """

    _WEIGHTS = ("coefs_", "intercepts_", "variances_", *rbm_weights.COUPLING_NAMES)
    _SIZE = "hidden_layer_sizes"

    def __init__(
        self,
        hidden_layer_sizes: Sequence[int] = (256, 256),
        *,
        pretrain: bool | str = "auto",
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
        self.hidden_layer_sizes = hidden_layer_sizes
        self.pretrain = pretrain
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

    def _sizes(self) -> list[int]:
        sizes = np.ravel(np.array(self.hidden_layer_sizes, object))
        if not len(sizes):
            raise ValueError("hidden_layer_sizes must have at least one layer, as in (256, 256).")
        return [check_count(size, "hidden_layer_sizes") for size in sizes]

    def _hidden_order(self, model: DeepModel) -> np.ndarray:
        return model.layers.bottom_up()

    def _request(self) -> Request:
        return Request.of("deep", sum(self._sizes()), self.get_params())

    def _trainer(self, start: Start) -> tuple[DeepTrainer, DeepModel]:
        earlier = start.earlier
        sizes = [len(start.visible_base), *self._sizes()]
        size = 64 * sum(sizes[::2]) * sum(sizes[1::2])
        check_size(size, f"Layers of {sizes} units", "Lower hidden_layer_sizes.")
        if earlier is None:
            model = initial_stack(start, sizes[1:])
        elif earlier.layers.sizes != sizes:
            raise ValueError(
                "hidden_layer_sizes differs from that of the model being continued. Set it back, "
                "or call fit with warm_start=False."
            )
        else:
            model = DeepModel(replace(earlier.joint, base=start.continued_base), earlier.layers)
        model.modes = start.modes
        return DeepTrainer(model, start.plan, start.dataset, start.state), model

    @staticmethod
    def _read_weights(attributes: Attributes, columns: Columns) -> HeldWeights:
        coefs = [as_floats(block, "coefs_") for block in attributes["coefs_"]]
        biases = [as_floats(bias, "intercepts_") for bias in attributes["intercepts_"]]
        sizes = [array.size for array in biases]
        base = attributes["_base"]
        if (
            sum(sizes) != len(base)
            or sizes[0] != columns.visible.n_units
            or [array.shape for array in coefs] != list(pairwise(sizes))
            or not all(np.isfinite(array).all() for array in coefs + biases)
        ):
            raise ValueError("coefs_ and intercepts_ must be finite, and keep their fitted shapes.")
        lowest = rbm_weights.read(
            attributes
            | {
                "components_": coefs[0].T,
                "intercept_visible_": biases[0],
                "intercept_hidden_": biases[1],
                "_n_hidden": sizes[1],
                "_base": base[: sizes[0] + sizes[1]],
            },
            columns,
        )
        # The digest takes the couplings last.
        *of_lowest, couplings, scores = lowest.arrays
        arrays = [*of_lowest, *coefs[1:], *biases[2:], couplings, scores]
        model = DeepModel.stacked(lowest.model, coefs[1:], biases[2:], base)
        return HeldWeights(model, arrays, lowest.energy_shift)

    def _write_weights(self, model: DeepModel, columns: Columns) -> Attributes:
        joint = model.joint
        layers = model.layers
        blocks = layers.blocks(joint.weights)
        biases = layers.split(np.concatenate([joint.visible_bias, joint.hidden_bias]))
        first = LayeredModel(blocks[0], biases[0], biases[1], model.base, model.visible)
        lowest = rbm_weights.write(first, columns)
        intercepts = lowest["intercept_visible_"], lowest["intercept_hidden_"], *biases[2:]
        return {
            "coefs_": [block.copy() for block in (lowest["components_"].T, *blocks[1:])],
            "intercepts_": [bias.copy() for bias in intercepts],
            "variances_": lowest["variances_"],
            **rbm_weights.write_couplings(model.lateral, first.n_visible),
        }

    @property
    def components_(self) -> np.ndarray:
        """What each hidden unit responds to: the product of the weights below it."""
        self._fitted()
        return np.vstack([product.T for product in accumulate(self.coefs_, np.matmul)])

    @property
    def network_(self) -> Network:
        """The model as a :class:`Network`, with the layers from the visible one up."""
        if not self._fitted().model.visible.all_binary:
            raise AttributeError("network_ exists only for a machine whose columns are all binary.")
        biases = np.concatenate(self.intercepts_)
        before = np.zeros((0, len(self.coefs_[0])))
        after = np.zeros((len(self.intercepts_[-1]), 0))
        edges = sparse.block_diag(list(map(sparse.coo_array, [before, *self.coefs_, after])))
        weights = edges + edges.T
        return Network(weights.toarray() if len(biases) <= MAX_DENSE_UNITS else weights, biases)
