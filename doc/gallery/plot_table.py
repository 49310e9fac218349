"""
A table with missing values
===========================

The imputer reads numbers, strings and booleans as they are, and imputes each from all the others.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_iris

from skbm import RBM, BoltzmannImputer, plot

iris = load_iris(as_frame=True)
truth = iris.data.assign(species=iris.target_names[iris.target])
missing = np.random.default_rng(0).random(truth.shape) < 0.2
holed = truth.mask(missing)

imputed = BoltzmannImputer(random_state=0).fit_transform(holed)
print(holed[::30].to_string(), imputed[::30].round(1).to_string(), sep="\n\n")
print("species imputed rightly:", (imputed.species == truth.species)[missing[:, 4]].mean().round(2))

# %%
# Draws from the posterior show how sure each imputation is.
imputer = BoltzmannImputer(sample_posterior=True, random_state=0).fit(holed)
column, asked = "petal length (cm)", missing[:, 2]
_, ax = plt.subplots(layout="constrained")
for _ in range(10):
    ax.plot(truth[column][asked], imputer.transform(holed)[column][asked], "C0.", alpha=0.3)
ax.axline((1, 1), slope=1, color="grey")
ax.set(xlabel=f"true {column}", ylabel="ten imputations")

# %%
# The same kind of model makes new rows, and shows what its hidden units respond to.
rbm = RBM(random_state=0).fit(truth)
plot.MarginalsDisplay.from_estimator(rbm, truth, random_state=0)
plot.WeightsDisplay.from_estimator(rbm)
