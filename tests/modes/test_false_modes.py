"""The search for a mode that no chain would find."""

import numpy as np
from numpy.testing import assert_allclose

from skbm._algorithms.partition import log_partition
from skbm._models.layered.model import LayeredModel
from skbm._models.modes import Modes
from skbm._models.units.units import GAUSSIAN, Units
from skbm._modes.false_modes import with_false_modes
from skbm._utils.threads import SERIAL


def test_a_mode_far_from_every_row_is_found_and_counted():
    """All hidden units off is the one cluster, and all on is e^3 times as likely."""
    visible = Units(np.full(10, GAUSSIAN), np.ones(10))
    modes = Modes(visible, np.ones(1), np.zeros((1, 10)))
    base, hidden_bias = np.r_[np.zeros(10), np.full(12, -6.0)], np.full(12, -59.75)
    model = LayeredModel(np.ones((10, 12)), np.zeros(10), hidden_bias, base, visible, modes)
    exact, rng = model.exact_log_partition(SERIAL), np.random.default_rng(0)
    assert log_partition(model, "ais", rng, SERIAL).value < exact - 2
    model = with_false_modes(model, rng)
    assert_allclose(model.modes.means, [[0] * 10, [12] * 10])
    assert_allclose(log_partition(model, "ais", rng, SERIAL).value, exact, atol=0.15)
