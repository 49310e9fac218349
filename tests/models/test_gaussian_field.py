"""The conditionals of a normal distribution, against their closed form."""

import numpy as np
from numpy.testing import assert_allclose

from skbm._models.gaussian_field import GaussianField


def test_the_gaussian_field_conditions_exactly():
    covariance = np.array([[2, 1, 0.5], [1, 2, -1], [0.5, -1, 3]])
    field = GaussianField(np.array([1.0, 2, 3]), np.linalg.inv(covariance))
    means, variances = field.complete(np.array([[np.nan, 4, np.nan]]))
    assert_allclose(means[0], [2, 4, 2])
    assert_allclose(variances[0], [1.5, 0, 2.5])
