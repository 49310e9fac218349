"""
Features for a logistic regression
==================================

An RBM learns from the pixels alone, and its hidden units make a linear classifier better.
"""

import matplotlib.pyplot as plt
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline

from skbm import RBM
from skbm.plot import HistoryDisplay, WeightsDisplay

X, y = load_digits(return_X_y=True)
X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)

pixels = LogisticRegression(max_iter=1000).fit(X_train, y_train)
features = make_pipeline(RBM(random_state=0), LogisticRegression(max_iter=1000))
features.fit(X_train, y_train)

print(f"accuracy on pixels:       {pixels.score(X_test, y_test):.3f}")
print(f"accuracy on RBM features: {features.score(X_test, y_test):.3f}")

_, (left, right) = plt.subplots(1, 2, figsize=(9, 4), layout="constrained")
WeightsDisplay.from_estimator(features[0], ax=left)
HistoryDisplay.from_estimator(features[0], ax=right)
