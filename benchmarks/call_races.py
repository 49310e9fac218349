"""Whole calls with default settings, each beside a call that users would compare it with."""

from collections.abc import Iterator
from functools import partial

from common import Race
from scipy import sparse
from sklearn.datasets import load_digits
from sklearn.neural_network import BernoulliRBM

from skbm import RBM, BoltzmannClassifier, RBMClassifier


def races() -> Iterator[Race]:
    X, y = load_digits(return_X_y=True)
    yield Race(
        "`RBM()` on digits: fit and first score",
        lambda: RBM(random_state=0).fit(X).score(X),
        {"BernoulliRBM's fit": partial(BernoulliRBM().fit, X / 16)},
    )
    words = sparse.random_array((500, 12_000), density=0.005, rng=0, format="csr").ceil()
    yield Race(
        "`RBM`, an epoch of 500 x 12,000 sparse rows",
        partial(RBM(n_iter=1, random_state=0).fit, words),
        {"BernoulliRBM": partial(BernoulliRBM(n_iter=1).fit, words)},
    )
    yield Race(
        "`BoltzmannClassifier()` on digits",
        partial(BoltzmannClassifier(random_state=0).fit, X, y),
        {"`RBMClassifier()`": partial(RBMClassifier(random_state=0).fit, X, y)},
    )
