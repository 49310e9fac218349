import numpy as np
import pytest
from hypothesis import settings
from sklearn.datasets import load_digits
from threadpoolctl import threadpool_limits

from skbm._kernels import isa

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")
threadpool_limits(1)  # test processes run side by side, and idle BLAS threads spin


@pytest.fixture(autouse=True)
def seeded():
    """random_state=None draws on NumPy's global state."""
    np.random.seed(0)  # noqa: NPY002


@pytest.fixture(autouse=True)
def eager_threads(monkeypatch):
    """Small models would run on one thread, and then no test of n_jobs could fail."""
    monkeypatch.setattr("skbm._utils.threads._LEAST_SHARE", 1)


@pytest.fixture(params=isa.available())
def instruction_set(request):
    before = isa.selected
    isa.select(request.param)
    yield request.param
    isa.select(before)


@pytest.fixture(scope="session")
def digits():
    X, y = load_digits(return_X_y=True)
    X.flags.writeable = False
    return X, y


@pytest.fixture(scope="session")
def bits(digits):
    X = (digits[0] > 8).astype(np.float64)
    X.flags.writeable = False
    return X
