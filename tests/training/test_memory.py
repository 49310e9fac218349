"""An ordinary fit stores little beyond its weights, and still trains on smoothly."""

import pickle

import numpy as np
from scipy import sparse

from skbm import RBM


def test_a_model_of_text_is_little_larger_than_its_weights():
    words = 2 * sparse.random_array((400, 4000), density=0.01, random_state=0, format="csr").ceil()
    sizes = {}
    for warm_start in False, True:
        model = RBM(n_iter=1, warm_start=warm_start, random_state=0).fit(words, np.zeros(400))
        sizes[warm_start] = len(pickle.dumps(model)) / model.components_.nbytes
    assert sizes[False] < 1.2
    assert sizes[True] > 2


def test_the_next_steps_are_no_longer_than_with_the_whole_state(bits):
    lengths = []
    for warm_start in False, True:
        model = RBM(32, n_iter=20, warm_start=warm_start, random_state=0).fit(bits)
        before = model.components_.copy()
        lengths.append(np.linalg.norm(model.partial_fit(bits).components_ - before))
    assert 0.6 < lengths[0] / lengths[1] < 1.1
