"""No call crashes the interpreter, corrupts a model, or tries what cannot fit."""

import contextlib
import copy
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import oracle
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from skbm import RBM, BoltzmannClassifier, BoltzmannMachine, Network, RBMClassifier
from skbm._utils.threads import count_threads

pytestmark = pytest.mark.filterwarnings(
    "ignore::sklearn.exceptions.ConvergenceWarning", "ignore:Cutting X"
)


@given(st.integers(0, 3), st.sampled_from([0, 1e-290, 1e-30, 1, 1e30, 1e290]), st.booleans())
def test_tiny_networks_at_any_scale(n, scale, spin):
    weights, biases = oracle.random_weights(n, seed=n)
    strided = np.kron(scale * weights, np.ones((2, 2)))[::2, ::2]
    net, temperature = Network(strided, (scale * biases)[::-1], spin=spin), scale or 1
    lowest = net.enumerate().energies.min()
    assert net.anneal(n_sweeps=50, random_state=0).best_energy <= lowest + 1e-9 * scale
    assert net.sample(3, temperature=temperature, random_state=0).shape == (3, n)
    for method in "gibbs", "tempering":
        run = net.run_chains(3, 5, temperature=temperature, method=method, random_state=0)
        assert_allclose(run.energies, net.energy(run.states))
    assert net.log_partition().value >= -lowest - 1e-9 * scale
    if scale <= 1:
        assert_allclose(
            net.log_partition(method="ais", random_state=0).value,
            net.log_partition().value,
            atol=0.1,
        )


@given(
    st.sampled_from([(0, 2), (-1, 4)]).flatmap(
        lambda ends: st.lists(st.integers(*ends), min_size=6, max_size=6)
    ),
    st.sampled_from(
        [[0, 2, 4, 6], [0, 0, 1, 6], [0, 5, 2, 6], [0, 2, 4, 9], [1, 2, 4, 6], [0, -1, 4, 6]]
    ),
    st.sampled_from([sparse.csr_array, sparse.csc_matrix]),
)
def test_sparse_indices_are_checked_sorted_and_summed(indices, indptr, kind):
    X = kind(np.eye(3))
    X.data, X.indices, X.indptr = (
        np.ones(6),
        np.array(indices, np.int32),
        np.array(indptr, np.int32),
    )
    if min(indices) < 0 or max(indices) > 2 or indptr not in ([0, 2, 4, 6], [0, 0, 1, 6]):
        for call in RBM(2).fit, Network, Network.from_qubo, Network(np.zeros((3, 3))).energy:
            with pytest.raises(ValueError, match="malformed sparse"):
                call(X)
    else:
        dense = np.zeros((3, 3))
        np.add.at(dense, (np.repeat(range(3), np.diff(indptr)), indices), 1)
        states = oracle.every_state(3)
        assert_allclose(Network.from_qubo(X).energy(states), (states @ dense * states).sum(axis=1))


@given(st.lists(st.integers(0, 2), min_size=6, max_size=6))
def test_unsorted_and_duplicate_indices_mean_what_scipy_says(indices):
    X = sparse.csr_array((np.ones(6), indices, [0, 2, 4, 6]), shape=(3, 3))
    dense, states = X.toarray(), oracle.every_state(3)
    assert_allclose(Network.from_qubo(X).energy(states), (states @ dense * states).sum(axis=1))
    rbm = RBM(2, n_iter=1, binarize=(0, 2), random_state=0)
    assert_array_equal(rbm.fit_transform(X), rbm.fit_transform(dense))
    assert X.indices.tolist() == indices


@pytest.fixture(scope="module")
def models(bits, digits):
    X, y = bits[:100, 20:30], digits[1][:100] % 3
    made = (
        RBM(3, objective="likelihood", visible=["gaussian"] + 9 * ["binary"]),
        RBMClassifier(3),
        BoltzmannMachine(3, solver="pcd"),
    )
    return [model.set_params(n_iter=2, random_state=0).fit(X, y) for model in made], X, y


@given(
    st.data(),
    array_shapes(min_dims=0, max_dims=3, min_side=0, max_side=11),
    st.sampled_from([1, 1e300, np.nan]),
)
def test_reassigned_attributes_give_an_error_or_an_answer(models, data, shape, value):
    fitted, X, y = models
    model = copy.deepcopy(data.draw(st.sampled_from(fitted)))
    names = [name for name in vars(model) if name.endswith("_") and name != "history_"]
    name = data.draw(st.sampled_from(names))
    wrong = np.shape(getattr(model, name)) not in ((), shape) or name == "network_"
    setattr(model, name, np.full(shape, value))
    if wrong:
        with pytest.raises(ValueError, match=name):
            model.transform(X)
    with np.errstate(all="ignore"):
        if not wrong and value == 1 and np.ndim(getattr(fitted[0], name, 0)):
            assert (abs(model.transform(X) - 0.5) <= 0.5).all()
        with contextlib.suppress(ValueError, TypeError):
            model.partial_fit(X, y)


@pytest.mark.parametrize("name", ["components_", "intercept_hidden_", "variances_"])
def test_an_edit_in_place_takes_effect(models, name):
    fitted, X, _ = models
    edited, assigned = copy.deepcopy(fitted[0]), copy.deepcopy(fitted[0])
    before = edited.score_samples(X), edited.transform(np.float32(X))
    getattr(edited, name).flat[-1] *= 3
    setattr(assigned, name, getattr(edited, name).copy())
    assert_array_equal(edited.score_samples(X), assigned.score_samples(X))
    assert (edited.score_samples(X) != before[0]).all()
    assert (edited.transform(np.float32(X)) != before[1]).any()


def test_a_call_during_partial_fit_sees_one_version(bits):
    X = bits[:64, 20:32]
    serial, model = (RBM(6, random_state=0).partial_fit(X) for _ in range(2))
    versions = [serial.score(X)] + [serial.partial_fit(X).score(X) for _ in range(200)]
    seen = set()
    with ThreadPoolExecutor(1) as pool:
        training = pool.submit(lambda: [model.partial_fit(X) for _ in range(200)])
        while not training.done():
            seen.add(model.score(X))
    assert len(seen) > 1
    assert seen <= set(versions)


def test_a_wrong_column_count_cannot_reach_the_kernels(models):
    for model in map(copy.deepcopy, models[0]):
        model.n_features_in_ = 500
        with pytest.raises(ValueError, match="n_features_in_"):
            model.transform(np.ones((2, 500)))
        with pytest.raises(ValueError, match="n_features_in_"):
            model.partial_fit(np.ones((2, 500)), [0, 1])


def test_a_failed_refit_leaves_the_earlier_model_whole(models):
    fitted, X, y = models
    for model in [*map(copy.deepcopy, fitted), BoltzmannClassifier(RBM(2, n_iter=2)).fit(X, y)]:
        before = model.score_samples(X)
        with pytest.raises(ValueError, match="infinity"):
            model.fit(np.full((4, X.shape[1]), np.inf), [5, 6, 7, 8])
        assert_array_equal(model.score_samples(X), before)


def test_threads_share_a_model(bits):
    before = set(threading.enumerate())
    rbm = RBM(40, n_iter=2, n_jobs=2, random_state=0).fit(bits)
    holed = np.where(np.arange(64) % 3, bits[:20], np.nan)

    def use(model):
        drawn = (
            model.sample(5, random_state=0),
            model.complete(holed, method="sample", random_state=0),
        )
        return np.concatenate(
            [model.score_samples(bits), model.transform(holed), *drawn], axis=None
        )

    serial = use(copy.deepcopy(rbm))
    with ThreadPoolExecutor(4) as pool:
        for found in pool.map(use, [rbm] * 4):
            assert_array_equal(found, serial)
    assert set(threading.enumerate()) <= before  # no call leaves a thread behind


def test_n_jobs_follows_joblib(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert [count_threads(n) for n in (None, 3, -1)] == [1, 3, joblib.cpu_count()]
    for backend in "threading", "loky":
        with joblib.parallel_config(backend, n_jobs=3):
            assert (count_threads(None), count_threads(2)) == (3, 2)


@pytest.mark.parametrize("backend", ["threading", "loky"])
@pytest.mark.slow
def test_workers_share_the_cores(backend, monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    with joblib.parallel_config(backend, n_jobs=2):
        default, most = joblib.Parallel()(joblib.delayed(count_threads)(n) for n in (None, -1))
    assert default == 1
    assert most <= max(joblib.cpu_count() // 2, 1)


REFUSALS = """
import resource
import numpy as np
from scipy import sparse
from skbm import RBM, BoltzmannMachine, Network

net, rbm = Network(np.zeros((500, 500))), RBM(2, n_iter=1).fit(np.eye(3))
wide = sparse.eye_array(1000, 10**6, format="csr")
resource.setrlimit(resource.RLIMIT_AS, (2**31, 2**31))
for call in (
    net.enumerate,
    lambda: net.sample(10**12),
    lambda: net.anneal(n_reads=10**12),
    lambda: net.run_chains(10**6, 10**6),
    lambda: rbm.sample(10**12),
    lambda: BoltzmannMachine(connectivity="full").fit(wide),
    lambda: RBM(10**6).fit(wide),
):
    try:
        call()
    except ValueError as error:
        print(error)
"""


@pytest.mark.skipif(sys.platform != "linux" or "LD_PRELOAD" in os.environ, reason="needs RLIMIT_AS")
@pytest.mark.slow
def test_what_cannot_fit_is_refused_within_2_gb():
    environment = os.environ | {"OMP_NUM_THREADS": "1"}
    done = subprocess.run(
        [sys.executable, "-P", "-c", REFUSALS],
        capture_output=True,
        text=True,
        check=True,
        env=environment,
    )
    assert ["limit of" in line for line in done.stdout.splitlines()] == [True] * 7
