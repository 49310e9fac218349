"""
Classification and generation
=============================

One machine over pixels and label classifies, and with the label clamped it draws digits.
"""

import numpy as np
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

from skbm import BoltzmannClassifier, RBMClassifier
from skbm.plot import SamplesDisplay

X, y = load_digits(return_X_y=True)
X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)

generative = RBMClassifier(objective="generative", random_state=0)
for model in RBMClassifier(random_state=0), generative, BoltzmannClassifier(random_state=0):
    print(f"{model.fit(X_train, y_train).score(X_test, y_test):.3f}  {model}")

# %%
# A column for each class.
SamplesDisplay.from_estimator(generative, 60, y=np.arange(60) % 10, n_columns=10)
