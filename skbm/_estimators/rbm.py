"""``RBM``: the restricted Boltzmann machine as a scikit-learn transformer."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.neural_network import BernoulliRBM
from sklearn.utils.validation import check_is_fitted

from skbm._coding import decoding
from skbm._coding.binary import BinaryCoding
from skbm._coding.columns import Columns
from skbm._coding.output import as_given
from skbm._estimators import rbm_weights
from skbm._estimators.deferred import FromEnding
from skbm._estimators.density import DensityEstimator
from skbm._estimators.docs import with_shared_docs
from skbm._estimators.encoder import LOGISTIC
from skbm._estimators.fitted import next_rng
from skbm._estimators.interactions import interactions
from skbm._inference.network import Network
from skbm._models.layered.model import reconstruct
from skbm._modes.clusters import coldest_chains, modes_of_chains
from skbm._training.layered_start import layered_trainer
from skbm._training.request import Request
from skbm._utils.checks import Seed, as_floats, check_count
from skbm._utils.matrices import as_dense
from skbm._utils.threads import Workers

_COOLED_CHAINS = 256
_COOLING = np.linspace(0, 1.5, 450).clip(max=1)[:, None]


@with_shared_docs
class RBM(DensityEstimator):
    """Restricted Boltzmann machine: hidden units that connect only to the visible ones.

    A row v has the probability ``exp(-F(v)) / Z``, with the free energy
    ``F(v) = -a @ v - sum(softplus(b + W @ v))``. A table that has numbers also gets ``couplings_``
    between its columns, and its hidden units learn what those miss.

    :class:`BernoulliRBM` is the exact stand-in for scikit-learn's estimator.

    Parameters
    ----------
    n_components : int, default=256
        Hidden units.
    objective : {"auto", "features", "likelihood"}, default="auto"
        "features" is a short fit for ``transform``, and "likelihood" a longer one for scores,
        samples and imputation. "auto" is "features" if ``fit`` is given ``y``, as in a supervised
        Pipeline, and for grey images and word counts; otherwise it is "likelihood". A model that
        trains on keeps its objective.
    solver : {"auto", "pcd", "cd", "tempering"}, default="auto"
        "auto" is "cd" for the features of counts, and of bits that are no images; otherwise it is
        "pcd", which keeps its chains from one update to the next. For the likelihood,
        under Adam, it keeps some in each separate cluster of the rows, and weighs them by the
        model's own shares. "cd" restarts the chains from each batch, which gives a poorer
        likelihood. "tempering" gives each chain a ladder of 16 temperatures.
    activation : {"auto", "logistic", "rectified"}, default="auto"
        What ``transform`` gives for a hidden unit. "logistic" is the probability that it is on.
        "rectified" is the excess of its input over a threshold, on a scale that suits a default
        logistic regression; a missing cell then counts as its column's mean. "auto" is "rectified"
        for the objective "features" and for tables.
    missing : {"latent", "category"}, default="latent"
        "latent" takes a missing cell for an unknown value, and sums over it. "category" makes it a
        value of its own, for blanks that mean "does not apply", in each column that had some in
        ``fit``. Samples then hold blanks, and ``complete`` leaves them.
    {feature_parameters}
    {sparsity}
    {training_parameters}
    {stopping_parameters}

    Attributes
    ----------
    {training_attributes}
    {restricted_attributes}

    References
    ----------
    Tieleman (2008), Training restricted Boltzmann machines using approximations to the
    likelihood gradient. Melchior, Fischer and Wiskott (2016), How to center deep Boltzmann
    machines.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from skbm import RBM
    >>> X = load_digits().data
    >>> rbm = RBM(16, random_state=0).fit(X)
    >>> rbm.transform(X).shape
    (1797, 16)
    >>> rbm.log_partition().method
    'exact'
    """

    _WEIGHTS = (*rbm_weights.NAMES, *rbm_weights.COUPLING_NAMES)
    _read_weights = staticmethod(rbm_weights.read)
    _write_weights = staticmethod(rbm_weights.write)
    _trainer = staticmethod(layered_trainer)
    intercept_visible_ = FromEnding()
    fidelity_ = FromEnding()
    interactions = interactions

    def __init__(
        self,
        n_components: int = 256,
        *,
        objective: str = "auto",
        solver: str = "auto",
        activation: str = "auto",
        passthrough: bool | str = "auto",
        visible: str | Sequence[str] | Mapping[Any, str] = "auto",
        missing: str = "latent",
        sparsity: float | str | None = "auto",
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
        self.objective = objective
        self.solver = solver
        self.activation = activation
        self.passthrough = passthrough
        self.visible = visible
        self.missing = missing
        self.sparsity = sparsity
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
        n_hidden = check_count(self.n_components, "n_components")
        return Request.of("layers", n_hidden, self.get_params(), "auto", "features", "likelihood")

    @classmethod
    def from_sklearn(cls, fitted: BernoulliRBM) -> Self:
        """An RBM with the weights and settings of a fitted ``BernoulliRBM``.

        It gives the same features for input in [0, 1], and can score, sample and train on.

        Parameters
        ----------
        fitted : sklearn.neural_network.BernoulliRBM

        Returns
        -------
        RBM
        """
        if not isinstance(fitted, BernoulliRBM):
            raise TypeError(f"fitted must be a BernoulliRBM; got {type(fitted).__name__}.")
        check_is_fitted(fitted)
        rbm = cls(**fitted.get_params(), optimizer="sgd", binarize=(0, 1))
        weights = fitted.components_, fitted.intercept_visible_, fitted.intercept_hidden_
        rbm._adopt(*weights)
        if hasattr(fitted, "feature_names_in_"):
            rbm.feature_names_in_ = fitted.feature_names_in_.copy()
        # The data's own rates are gone, and the persistent chains are the nearest thing to them.
        hidden = getattr(fitted, "h_samples_", None)
        rbm._start_from(rbm._cooled_states() if hidden is None else hidden)
        return rbm

    @classmethod
    def from_weights(
        cls,
        components: ArrayLike,
        intercept_visible: ArrayLike,
        intercept_hidden: ArrayLike,
        **params: Any,
    ) -> Self:
        """A fitted RBM of 0/1 units, with given weights.

        It can transform, score, sample and train on. With no rows to show where its modes lie, it
        looks for them by annealing.

        Parameters
        ----------
        components : array-like of shape (n_components, n_features)
        intercept_visible : array-like of shape (n_features,)
        intercept_hidden : array-like of shape (n_components,)
        **params
            Other parameters of the class, such as ``random_state``.

        Returns
        -------
        RBM
        """
        rbm = cls(binarize=(0, 1)).set_params(**params)
        rbm._adopt(components, intercept_visible, intercept_hidden)
        rbm._start_from(rbm._cooled_states())
        return rbm

    def _adopt(self, components: Any, intercept_visible: Any, intercept_hidden: Any) -> None:
        shape = as_floats(components, "components").shape
        if len(shape) != 2 or not all(shape):
            raise ValueError(f"components must have a row for each hidden unit; got shape {shape}.")
        given = {
            "components": (components, shape),
            "intercept_visible": (intercept_visible, shape[1:]),
            "intercept_hidden": (intercept_hidden, shape[:1]),
        }
        for name, (value, wanted) in given.items():
            array = as_floats(value, name).copy()
            if array.shape != wanted or not np.isfinite(array).all():
                raise ValueError(
                    f"{name} must be finite, and of shape {wanted} for {shape[0]} hidden and "
                    f"{shape[1]} visible units; got shape {array.shape}."
                )
            setattr(self, name + "_", array)
        self.n_components, self.n_features_in_ = shape
        bits = BinaryCoding.spanning(0.0, 1.0, np.float64)
        self.__dict__.update(self._first_attributes(Columns.of_bits(bits, self.n_features_in_)))
        self.__dict__.update(rbm_weights.write_couplings(None, self.n_features_in_))
        self._log_z = {}
        self._held = [None]
        self._deferred = None
        self._n_hidden = self.n_components
        self._encoder = dict(LOGISTIC)
        self._base = np.zeros(sum(shape))
        self.variances_ = np.zeros(0)
        self.objective_ = "likelihood"

    def _cooled_states(self) -> np.ndarray:
        """Hidden states of annealed chains, which start from a wide range of activities."""
        model = self._model_alone()
        rng = np.random.default_rng(self._seeds["score"])
        bases = model.base + np.linspace(-3, 3, _COOLED_CHAINS)[:, None]
        chains = model.population(_COOLED_CHAINS, rng, bases=bases)
        chains.rebase(np.arange(_COOLED_CHAINS))
        with Workers(self.n_jobs) as workers:
            chains.sweep(_COOLING, workers)
        return chains.states()[:, self.n_features_in_ :]

    def _start_from(self, hidden: np.ndarray) -> None:
        """Sets the base rates, chains and modes from hidden states, for want of training rows."""
        fields = (hidden @ self.components_ + self.intercept_visible_).mean(axis=0)
        self._base = np.concatenate([fields.clip(-4, 4), np.zeros(self.n_components)])
        chains = np.hstack([np.tile(fields > 0, (len(hidden), 1)), hidden > 0.5])
        learner = {"chains": chains}
        self._training["learner"] = learner
        self._training["modes"] = modes_of_chains(self._model_alone(), learner).state()

    @property
    def network_(self) -> Network:
        """The model as a :class:`Network`, visible units first."""
        return rbm_weights.as_network(self._fitted().model)

    @property
    def h_samples_(self) -> np.ndarray:
        """The hidden states of the training chains, as in ``BernoulliRBM``."""
        check_is_fitted(self)
        chains = coldest_chains(self._training["learner"], len(self._base))
        return chains[:, -self._n_hidden :].astype(np.float64)

    def free_energy(self, X: ArrayLike) -> np.ndarray:
        """The free energy of each row: ``-score_samples(X) - log Z``, without the cost of log Z.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        fitted, rows = self._read(X)
        return -fitted.log_weights(rows) - fitted.log_z_shift

    def gibbs(self, v: ArrayLike, *, random_state: Seed = None) -> Any:
        """One Gibbs step: draw the hidden units from ``v``, and new visible units from them.

        Parameters
        ----------
        v : array-like or sparse matrix of shape (n_samples, n_features) or (n_features,)
        random_state : int, RandomState or Generator, optional
            By default each call advances a stream of the model's own, so ``v = rbm.gibbs(v)`` in
            a loop is a Markov chain.

        Returns
        -------
        ndarray of the shape of ``v``
            In the values and dtype that ``fit`` saw.
        """
        if np.ndim(v) == 1:
            return self.gibbs(np.reshape(v, (1, -1)), random_state=random_state)[0]
        fitted, rows = self._read(v)
        rows.refuse_missing("gibbs")
        values = as_dense(rows.columns.encode(rows.X, np.float32, graded=True))
        rng = next_rng(self._seeds, random_state)
        with Workers(self.n_jobs) as workers:
            states = reconstruct(fitted.model.kernel_weights, values, True, rng, workers)
        return as_given(decoding.values(rows.columns, states, rng), rows.columns)
