"""
Completing patterns
===================

Clamp the top half of a digit that the machine has not seen, and let it find the rest.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_digits

from skbm import RBM
from skbm.plot import SamplesDisplay

X = load_digits().data > 8
rbm = RBM(random_state=0).fit(X[10:])
top_halves = np.where(np.arange(64) < 32, X[:10], np.nan)

_, axes = plt.subplots(3, figsize=(7, 5), layout="constrained")
for method, ax in zip(["marginal", "map", "sample"], axes, strict=True):
    SamplesDisplay.from_completion(rbm, top_halves, method=method, ax=ax)
    ax.set_title(f'method="{method}"')
