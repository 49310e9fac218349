"""Ctrl-C ends calls that would otherwise run for hours."""

import _thread
import signal
import threading
import time

import oracle
import pytest
from numpy.testing import assert_array_equal
from sklearn.exceptions import NotFittedError

from skbm import (
    RBM,
    BernoulliRBM,
    BoltzmannClassifier,
    BoltzmannMachine,
    DeepBoltzmannMachine,
    Network,
    PatchRBM,
    PottsMachine,
)
from skbm._estimators import boltzmann_classifier, fitting


@pytest.fixture(autouse=True)
def heed_ctrl_c():
    """A job that a script starts in the background ignores it."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


def interrupt(call, has_begun=None):
    def press_ctrl_c():
        if has_begun:
            has_begun.wait()
        time.sleep(0.2)
        _thread.interrupt_main()

    threads = set(threading.enumerate())
    timer = threading.Thread(target=press_ctrl_c, daemon=True)
    with pytest.raises(KeyboardInterrupt):
        timer.start()
        call()
    timer.join()
    # An executor does not wait for a thread that it was just starting, which must end by itself.
    for thread in set(threading.enumerate()) - threads:
        thread.join(5)
        assert not thread.is_alive()


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_annealing_stops(n_jobs):
    net = Network(*oracle.random_weights(200, seed=0))
    interrupt(lambda: net.anneal([(1, 10**12)], n_reads=64, n_jobs=n_jobs))


def test_minimizing_stops():
    interrupt(lambda: Network(*oracle.random_weights(200, seed=0)).minimize(time_limit=10**6))


@pytest.mark.parametrize("n_jobs", [1, 2])
@pytest.mark.parametrize(
    "kind", [RBM, BoltzmannMachine, BernoulliRBM, DeepBoltzmannMachine, PatchRBM]
)
def test_an_interrupted_fit_leaves_the_earlier_model_or_none(kind, n_jobs, bits):
    model = kind(30, n_iter=10**8, n_jobs=n_jobs)
    interrupt(lambda: model.fit(bits))
    with pytest.raises(NotFittedError):
        model.transform(bits)
    features = model.set_params(n_iter=1).fit_transform(bits)
    interrupt(lambda: model.set_params(n_iter=10**8).fit(bits[:, :9]))
    assert_array_equal(model.transform(bits), features)


@pytest.mark.parametrize("solver", ["pcd", "pseudolikelihood"])
def test_a_potts_fit_stops(solver, bits):
    model = PottsMachine(solver=solver, n_iter=10**8, target_pearson=1, reweight=None, n_jobs=2)
    interrupt(lambda: model.fit(bits))
    with pytest.raises(NotFittedError):
        model.energy(bits)


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_per_class_fits_stop(n_jobs, digits, monkeypatch):
    """It waits for a class's fit, as joblib leaves idle threads if stopped while it starts."""
    has_begun = threading.Event()

    def fit_estimator(*args, **kwargs):
        has_begun.set()
        fitting.fit_estimator(*args, **kwargs)

    monkeypatch.setattr(boltzmann_classifier, "fit_estimator", fit_estimator)
    model = BoltzmannClassifier(RBM(30, n_iter=10**8), n_jobs=n_jobs)
    interrupt(lambda: model.fit(*digits), has_begun)
    with pytest.raises(NotFittedError):
        model.predict(digits[0])
