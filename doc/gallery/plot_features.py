"""
Features for a logistic regression
==================================

An RBM learns without labels, and its features make a linear classifier better. A table in unlike
units needs no scaler.
"""

import matplotlib.pyplot as plt
from sklearn.datasets import load_digits, load_wine
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skbm import RBM
from skbm.plot import HistoryDisplay, WeightsDisplay

plain = make_pipeline(StandardScaler(), LogisticRegression())
model = make_pipeline(RBM(random_state=0), LogisticRegression())
for name, load in ("wine, a table", load_wine), ("digits, grey levels", load_digits):
    X, y = load(return_X_y=True)
    before, after = (cross_val_score(each, X, y, cv=3).mean() for each in (plain, model))
    print(f"{name}: accuracy {before:.3f} on standardised columns, {after:.3f} on RBM features")

features = model.fit(X, y)
_, (left, right) = plt.subplots(1, 2, figsize=(9, 4), layout="constrained")
WeightsDisplay.from_estimator(features[0], ax=left)
HistoryDisplay.from_estimator(features[0], ax=right)
