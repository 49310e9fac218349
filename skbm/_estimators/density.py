"""The methods of a model of p(x): scores, samples and reconstructions."""

import hashlib
from abc import abstractmethod
from dataclasses import astuple
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_array
from sklearn.utils.validation import check_is_fitted

from skbm._estimators.base import BaseMachine
from skbm._estimators.coding import BinaryCoding
from skbm._estimators.validation import check_sample_weight
from skbm._inference.machine import Machine
from skbm._inference.partition import log_partition, rough_log_partition
from skbm._inference.results import LogPartition
from skbm._training.table import Table
from skbm._utils.checks import Seed, check_count, check_size
from skbm._utils.threads import Workers


class DensityMachine(BaseMachine):
    @abstractmethod
    def _weight_arrays(self) -> list[np.ndarray]:
        """Everything that log Z depends on."""

    def _held_out_scores(
        self, machine: Machine, tables: list[Table], workers: Workers
    ) -> list[float]:
        # One seed for every checkpoint, so that their differences are less noisy than they are.
        rng = np.random.default_rng(self._seeds["score"])
        log_z = rough_log_partition(machine, 500, rng, workers)
        return [
            table.average(machine.log_weights, machine.row_cost, rng, workers) - log_z
            for table in tables
        ]

    def fit(self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        """Learn the distribution of the rows of X.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
        y : ignored
        sample_weight : array-like of shape (n_samples,), optional
            A weight counts as that many repeats of its row.

        Returns
        -------
        self
        """
        return self._fit(X, sample_weight, streaming=False)

    def partial_fit(
        self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Make one pass over a chunk of any size.

        The first call fixes the ``binarize`` range: (0, 1) if the chunk lies within it. Unless
        the schedule is "constant", the rate falls with the square root of the updates made.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
        y : ignored
        sample_weight : array-like of shape (n_samples,), optional
            Weighs the rows of this chunk against each other.

        Returns
        -------
        self
        """
        return self._fit(X, sample_weight, streaming=True)

    def inverse_transform(self, X: ArrayLike) -> np.ndarray:
        """The expected row, given the hidden units.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_components)
            Hidden states or probabilities, such as ``transform`` returns.

        Returns
        -------
        ndarray of shape (n_samples, n_features)
            On the scale of the training data.
        """
        check_is_fitted(self)
        machine, coding = self._machine(), BinaryCoding(**self._coding)
        hidden = check_array(X, dtype=np.float64, ensure_min_features=0, input_name="X")
        if hidden.shape[1] != machine.n_hidden or not (abs(hidden - 0.5) <= 0.5).all():
            raise ValueError(
                f"X must have {machine.n_hidden} columns of probabilities, one per hidden unit; "
                f"got shape {hidden.shape}."
            )
        return self._map_rows(
            lambda chunk: coding.decode_means(machine.visible_means(chunk)),
            hidden,
            np.inf,
            (self.n_features_in_,),
        )

    def log_partition(self) -> LogPartition:
        """The log Z behind the scores: exact for small models, else estimated by AIS.

        It is computed on first use, from a seed that ``fit`` drew, and kept until the weights
        change.

        Returns
        -------
        LogPartition
        """
        check_is_fitted(self)
        machine = self._machine()
        digest = hashlib.sha256()
        for array in self._weight_arrays():
            digest.update(array.tobytes())
        cached = self._log_z.get(digest.hexdigest())
        if cached is None:
            rng = np.random.default_rng(self._seeds["score"])
            with Workers(self.n_jobs) as workers:
                cached = list(astuple(log_partition(machine, "auto", rng, workers)))
            self._log_z[digest.hexdigest()] = cached
        return LogPartition(*cached)

    def _log_weights(self, X: ArrayLike) -> np.ndarray:
        rows = self._check_input(X)
        machine, coding = self._machine(), BinaryCoding(**self._coding)
        return self._map_rows(
            lambda chunk: machine.log_weights(coding.encode(chunk, np.float64, graded=False)),
            rows,
            machine.row_cost,
        )

    def score_samples(self, X: ArrayLike) -> np.ndarray:
        """The log-likelihood of each row, in nats.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            Grey levels are cut, as in training.

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        return self._log_weights(X) - self.log_partition().value

    def score(
        self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None
    ) -> float:
        """The mean log-likelihood of the rows, in nats.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
        y : ignored
        sample_weight : array-like of shape (n_samples,), optional

        Returns
        -------
        float
        """
        scores = self.score_samples(X)
        return float(np.average(scores, weights=check_sample_weight(sample_weight, len(scores))))

    def pseudo_log_likelihood(self, X: ArrayLike, y: object = None) -> float:
        """The mean over rows of the sum of log p(cell | the row's other cells), in nats.

        It is exact and needs no log Z, so it suits a search:
        ``GridSearchCV(RBM(), grid, scoring=RBM.pseudo_log_likelihood)``. It refuses a machine
        whose hidden units cannot be summed out.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
        y : ignored

        Returns
        -------
        float
        """
        rows = self._check_input(X)
        machine, coding = self._machine(), BinaryCoding(**self._coding)
        return float(
            self._map_rows(
                lambda chunk: machine.pseudo_log_likelihoods(
                    coding.encode(chunk, np.float64, graded=False)
                ),
                rows,
                20 * machine.row_cost,
            ).mean()
        )

    def sample(self, n_samples: int = 1, *, random_state: Seed = None) -> np.ndarray:
        """Draw rows from the model.

        Parameters
        ----------
        n_samples : int, default=1
        random_state : int, RandomState or Generator, optional
            By default each call advances a stream of the model's own, which ``fit`` resets.

        Returns
        -------
        ndarray of shape (n_samples, n_features)
            In the values and dtype that ``fit`` saw.
        """
        check_is_fitted(self)
        n_samples = check_count(n_samples, "n_samples")
        check_size(8 * n_samples * len(self._base), f"n_samples={n_samples}", "Draw them in parts.")
        with Workers(self.n_jobs) as workers:
            states = self._machine().sample(n_samples, self._next_rng(random_state), workers)
        return BinaryCoding(**self._coding).decode_bits(states)
