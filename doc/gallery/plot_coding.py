"""
Graded steps and rectified units
================================

These are the two shapes that a table's features take. A linear model can build any curve of a
column from its graded steps, and curves of several columns from the rectified hidden units.
"""

import matplotlib.pyplot as plt
import numpy as np
from scipy.special import logit
from sklearn.datasets import load_breast_cancer

from skbm import RBM

X = load_breast_cancer(as_frame=True).data[["mean area", "mean texture", "mean symmetry"]]
X = X.sort_values("mean area")
_, (left, right) = plt.subplots(1, 2, figsize=(9, 3.2), layout="constrained")

rbm = RBM(4, objective="features", random_state=0).set_output(transform="pandas")
features = rbm.fit_transform(X)
left.plot(X["mean area"], features.filter(like="mean area_step"))
left.set(title="The graded steps of one column", xlabel="Mean area", ylabel="Feature")

# A logistic feature is the sigmoid of its unit's input, so its logit gives that input back.
chances = rbm.set_params(activation="logistic", passthrough=False).fit_transform(X)
inputs = logit(chances)
for unit in inputs:
    order = np.argsort(inputs[unit])
    right.plot(inputs[unit].iloc[order], features[unit].iloc[order])
right.set(title="Four rectified hidden units", xlabel="Input: a weighted sum of the row")
