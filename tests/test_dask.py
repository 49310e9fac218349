"""On a cluster of two processes that the tests start on loopback."""

import dask.array as da
import joblib
import numpy as np
import oracle
import pytest
from dask.distributed import Client, LocalCluster, get_task_stream
from dask_ml.wrappers import Incremental
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

import skbm
from skbm import RBM, BoltzmannClassifier, Network, RBMClassifier
from skbm._utils.threads import count_threads

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def client():
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1"}
    with LocalCluster(dashboard_address=None, **options) as cluster, Client(cluster) as client:
        yield client


def test_a_search_and_per_class_fits_give_the_local_answers(client, digits):
    search = GridSearchCV(RBM(n_iter=3, random_state=0), {"n_components": [2, 8]}, cv=2, n_jobs=2)
    classifier = BoltzmannClassifier(RBM(4, n_iter=60), n_jobs=2, random_state=0)
    for model in search, classifier:
        local = clone(model).set_params(n_jobs=None).fit(*digits)
        with joblib.parallel_config(backend="dask"), get_task_stream(client) as tasks:
            model.fit(*digits)
        assert tasks.data
        assert_array_equal(model.score_samples(digits[0]), local.score_samples(digits[0]))


@pytest.mark.parametrize(
    "model",
    [
        skbm.BernoulliRBM(4),
        skbm.PatchRBM(4, n_patches=500),
        skbm.DeepBoltzmannMachine((4, 2)),
        skbm.PottsMachine(solver="pseudolikelihood", reweight=None),
    ],
    ids=lambda model: type(model).__name__,
)
def test_searches_over_the_other_estimators(client, model, bits, digits):
    model, grid = clone(model).set_params(random_state=0), {"n_iter": [1, 3]}
    if hasattr(model, "transform"):
        model = make_pipeline(model, RidgeClassifier())
        grid = {f"{model.steps[0][0]}__n_iter": [1, 3]}
    search, data = GridSearchCV(model, grid, cv=2), (bits[:400, 24:40], digits[1][:400])
    local = clone(search).fit(*data)
    with joblib.parallel_config(backend="dask"), get_task_stream(client) as tasks:
        search.set_params(n_jobs=2).fit(*data)
    assert tasks.data
    assert_allclose(*(each.cv_results_["mean_test_score"] for each in (search, local)))


def test_a_clusters_size_is_no_number_of_threads(client):
    with joblib.parallel_config(backend="dask"):
        assert count_threads(None) == 1
        assert joblib.Parallel(2)([joblib.delayed(count_threads)(None)]) == [1]


def test_minimize_over_workers(client):
    net = Network(*oracle.random_weights(18, seed=0))
    futures = [
        client.submit(net.minimize, time_limit=0.2, random_state=seed, workers=[worker])
        for seed, worker in enumerate(client.nthreads())
    ]
    found = [result.best_energy for result in client.gather(futures)]
    assert_allclose(found, [net.enumerate().energies.min()] * 2)


@pytest.mark.parametrize("model", [RBM(8), RBMClassifier(8)], ids=repr)
def test_incremental_equals_a_loop_of_partial_fit(client, model, bits, digits):
    model, y = clone(model).set_params(random_state=0), digits[1]
    extra = {"classes": np.arange(10)} if isinstance(model, RBMClassifier) else {}
    wrapped = Incremental(model, shuffle_blocks=False)
    wrapped.fit(da.from_array(bits, (500, -1)), da.from_array(y, 500), **extra)
    for first in range(0, len(bits), 500):
        model.partial_fit(bits[first : first + 500], y[first : first + 500], **extra)
    assert_array_equal(
        wrapped.transform(da.from_array(bits, (500, -1))).compute(), model.transform(bits)
    )


def test_annealing_reads_split_over_workers(client):
    net = Network(*oracle.random_weights(60, seed=0))
    seeds = np.random.default_rng(0).spawn(4)
    futures = [client.submit(net.anneal, [(5, 3)], random_state=seed) for seed in seeds]
    states = np.vstack([result.states for result in client.gather(futures)])
    assert len(np.unique(states, axis=0)) == 4 * 32
    again = np.random.default_rng(0).spawn(1)[0]
    assert_array_equal(states[:32], net.anneal([(5, 3)], random_state=again).states)
