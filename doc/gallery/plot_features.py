"""
Features for a logistic regression
==================================

An RBM learns without labels, and its features make a linear classifier better. A raw frame, with
text, dates and blanks, needs no preparation.
"""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_digits
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from skbm import RBM
from skbm.plot import HistoryDisplay, WeightsDisplay

# Made-up deliveries. They are late if they go far, are bulky, or leave in a weekday's rush hour.
rng, n = np.random.default_rng(0), 4000
sent = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.sort(rng.integers(8760, size=n)), "h")
goods = rng.choice(["sofa", "wardrobe", "lamp", "kettle", "book"], n)
km = rng.lognormal(2, 0.6, n).round(1)
rush = sent.hour.isin([7, 8, 9, 16, 17, 18]) & (sent.day_of_week < 5)
late = km / 8 + 2 * np.isin(goods, ["sofa", "wardrobe"]) + 3 * rush + rng.normal(0, 0.5, n) > 2.8
deliveries = pd.DataFrame(
    {
        "sent": sent.astype(str),
        "goods": [f"{thing}, model {rng.integers(900)}" for thing in goods],
        "van": rng.choice(["small", "large", None], n),
        "km": np.where(rng.random(n) < 0.1, np.nan, km),
    }
)
print(deliveries.head(3))

by_hand = make_column_transformer(
    (make_pipeline(SimpleImputer(add_indicator=True), StandardScaler()), ["km"]),
    (OneHotEncoder(handle_unknown="ignore"), ["sent", "goods", "van"]),
)
rbm = RBM(random_state=0)
for name, rows, plain in (
    ("deliveries", (deliveries, late), by_hand),
    ("digits", load_digits(return_X_y=True), StandardScaler()),
):
    X, X_test, y, y_test = train_test_split(*rows, shuffle=False)
    before, after = (
        make_pipeline(step, LogisticRegression(max_iter=1000)).fit(X, y).score(X_test, y_test)
        for step in (plain, rbm)
    )
    print(f"{name}: accuracy {before:.3f} on the plain columns, {after:.3f} on RBM features")

_, (left, right) = plt.subplots(1, 2, figsize=(9, 4), layout="constrained")
WeightsDisplay.from_estimator(rbm, ax=left)
HistoryDisplay.from_estimator(rbm, ax=right)
