"""On a cluster of two processes that the tests start on loopback."""

import dask.array as da
import joblib
import numpy as np
import oracle
import pytest
from dask.distributed import Client, LocalCluster, get_task_stream
from dask_ml.wrappers import Incremental
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV

from skbm import RBM, BoltzmannClassifier, Network, RBMClassifier


@pytest.fixture(scope="module")
def client():
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1"}
    with LocalCluster(dashboard_address=None, **options) as cluster, Client(cluster) as client:
        yield client


def test_a_search_and_per_class_fits_give_the_local_answers(client, digits):
    search = GridSearchCV(RBM(n_iter=3, random_state=0), {"n_components": [2, 8]}, cv=2, n_jobs=2)
    classifier = BoltzmannClassifier(RBM(4, n_iter=10), n_jobs=2, random_state=0)
    for model in search, classifier:
        local = clone(model).set_params(n_jobs=None).fit(*digits)
        with joblib.parallel_config(backend="dask"), get_task_stream(client) as tasks:
            model.fit(*digits)
        assert tasks.data
        assert_array_equal(model.score_samples(digits[0]), local.score_samples(digits[0]))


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
