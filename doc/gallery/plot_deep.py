"""
A deep machine
==============

Units of the first layer respond to strokes, and those of the second to whole shapes.
"""

import matplotlib.pyplot as plt
from sklearn.datasets import load_digits

from skbm import DeepBoltzmannMachine, plot

machine = DeepBoltzmannMachine((64, 32), random_state=0).fit(load_digits().data)

_, axes = plt.subplots(1, 3, figsize=(10, 3.6), layout="constrained")
plot.WeightsDisplay.from_estimator(machine, n_units=25, layer=1, ax=axes[0])
plot.WeightsDisplay.from_estimator(machine, n_units=25, layer=2, ax=axes[1])
plot.SamplesDisplay.from_estimator(machine, 25, ax=axes[2])
for ax, title in zip(axes, ["First layer", "Second layer", "Samples"], strict=True):
    ax.set_title(title)
