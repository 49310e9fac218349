"""``BernoulliRBM``: scikit-learn's estimator, with its updates made by our kernels."""

import time
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn import neural_network
from sklearn.utils import check_random_state
from sklearn.utils.validation import validate_data

from skbm._estimators.stored import StoredEstimator
from skbm._training.bernoulli import BernoulliState, BernoulliTrainer
from skbm._utils.checks import as_floats, check_seed, check_size
from skbm._utils.matrices import Matrix
from skbm._utils.threads import Workers
from skbm._utils.validation import all_or_nothing

_STATE = [name + "_" for name in BernoulliState._fields]


class BernoulliRBM(StoredEstimator, neural_network.BernoulliRBM):
    """A faster stand-in for :class:`sklearn.neural_network.BernoulliRBM`, and a subclass of it.

    It takes the same steps: persistent contrastive divergence at a constant rate, over batches in
    their given order, on input that it does not scale. ``score_samples`` is the same random
    pseudo-likelihood. :class:`RBM` learns better models, and has true likelihoods.

    Parameters
    ----------
    n_components : int, default=256
        Hidden units.
    learning_rate : float, default=0.1
        The size of each update.
    batch_size : int, default=10
        Also the number of chains.
    n_iter : int, default=10
        Epochs.
    verbose : int, default=0
        Whether to print the pseudo-likelihood after each epoch.
    random_state : int or RandomState, optional
        It gives the same first weights as in scikit-learn, and other draws after that.
    n_jobs : int, optional
        Threads for training, or -1 for one per core. It never changes a result.

    Attributes
    ----------
    components_ : ndarray of shape (n_components, n_features)
    intercept_visible_ : ndarray of shape (n_features,)
    intercept_hidden_ : ndarray of shape (n_components,)
    h_samples_ : ndarray of shape (batch_size, n_components)
        ``partial_fit`` carries on from whatever these four hold.
    n_features_in_ : int
    feature_names_in_ : ndarray of str
        Present if X had column names.

    Examples
    --------
    >>> from skbm import BernoulliRBM
    >>> BernoulliRBM(2).fit_transform([[0, 0, 1], [1, 1, 0]]).shape
    (2, 2)
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **neural_network.BernoulliRBM._parameter_constraints,
        "n_jobs": "no_validation",
    }

    def __init__(
        self,
        n_components: int = 256,
        *,
        learning_rate: float = 0.1,
        batch_size: int = 10,
        n_iter: int = 10,
        verbose: int = 0,
        random_state: int | np.random.RandomState | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.learning_rate = learning_rate
        self.batch_size = batch_size
        self.n_iter = n_iter
        self.verbose = verbose
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _start(
        self, X: Matrix, rng: np.random.RandomState, given: dict[str, Any]
    ) -> BernoulliState:
        """The ``given`` attributes, and first values for the others."""
        shape = self.n_components, X.shape[1]
        size = 32 * (shape[0] * shape[1] + self.batch_size * sum(shape))
        check_size(size, f"n_components={shape[0]} and batch_size={self.batch_size}", "Lower them.")
        first = given["components_"] if "components_" in given else rng.normal(0, 0.01, shape)
        n_hidden = len(first)
        shapes = (n_hidden, shape[1]), (shape[1],), (n_hidden,), (self.batch_size, n_hidden)
        state: list[np.ndarray] = []
        for name, wanted in zip(_STATE, shapes, strict=True):
            array = as_floats(given.get(name, np.zeros(wanted)) if state else first, name)
            fits = array.shape == wanted or (name == "h_samples_" and array.shape[1:] == wanted[1:])
            if not (fits and array.size and np.isfinite(array).all()):
                raise ValueError(
                    f"{name} must be finite and of shape {wanted}; got shape {array.shape}."
                )
            state.append(array)
        return BernoulliState(*state)

    def _keep(self, trainer: BernoulliTrainer, dtype: np.dtype) -> None:
        for name, array in zip(_STATE, trainer.state(), strict=True):
            setattr(self, name, array.astype(dtype, order="F" if name == "components_" else "C"))
        self._n_features_out = len(self.components_)

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Learn from the rows of X, which should lie in [0, 1].

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
        y : ignored

        Returns
        -------
        self
        """
        self._validate_params()
        with all_or_nothing(self), Workers(self.n_jobs) as workers:
            rows = validate_data(self, X, accept_sparse="csr", dtype=(np.float64, np.float32))
            rng = check_random_state(self.random_state)
            state = self._start(rows, rng, {})
            trainer = BernoulliTrainer(
                rows, state, self.batch_size, self.learning_rate, check_seed(rng)
            )
            for epoch in range(1, self.n_iter + 1):
                began = time.perf_counter()
                trainer.epoch(workers)
                if self.verbose:
                    self._keep(trainer, rows.dtype)
                    print(
                        f"[{type(self).__name__}] Iteration {epoch}, pseudo-likelihood = "
                        f"{self.score_samples(X).mean():.2f}, "
                        f"time = {time.perf_counter() - began:.2f}s"
                    )
            self._keep(trainer, rows.dtype)
        return self

    def partial_fit(self, X: ArrayLike, y: object = None) -> Self:
        """Make one update, with all of X as the batch.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
        y : ignored

        Returns
        -------
        self
        """
        self._validate_params()
        with all_or_nothing(self), Workers(self.n_jobs) as workers:
            first = not hasattr(self, "components_")
            rows = validate_data(self, X, accept_sparse="csr", dtype=np.float64, reset=first)
            if not hasattr(self, "random_state_"):
                self.random_state_ = check_random_state(self.random_state)
            state = self._start(rows, self.random_state_, dict(vars(self)))
            rng = check_seed(self.random_state_)
            trainer = BernoulliTrainer(rows, state, rows.shape[0], self.learning_rate, rng)
            trainer.epoch(workers)
            self._keep(trainer, getattr(vars(self).get("components_"), "dtype", rows.dtype))
        return self
