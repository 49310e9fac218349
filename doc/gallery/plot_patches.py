"""
Features from patches
=====================

Filters are learnt on small patches and pooled over a grid, so a shift changes the features little.
"""

import numpy as np
from sklearn.datasets import load_digits, load_sample_image
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline

from skbm import PatchRBM, plot

digits = load_digits()
X, X_test, y, y_test = train_test_split(digits.images, digits.target, random_state=0)
model = make_pipeline(PatchRBM(random_state=0), LogisticRegression()).fit(X, y)
print("accuracy:", round(model.score(X_test, y_test), 3))

# %%
# On a colour photograph the filters become edges and opposed colours.
photo = load_sample_image("china.jpg")[np.newaxis]
plot.WeightsDisplay.from_estimator(PatchRBM(64, patch_size=8, random_state=0).fit(photo))
