"""
The 4-2-4 encoder
=================

Ackley, Hinton and Sejnowski (1985): two groups of four units can talk only through two hidden
units, which must invent a binary code.
"""

import numpy as np

from skbm import BoltzmannMachine
from skbm.plot import CouplingDisplay

groups = np.repeat(["left", "right", "hidden"], [4, 4, 2])
hidden = groups == "hidden"
within_groups, to_hidden = groups[:, None] == groups, hidden[:, None] | hidden
patterns = np.tile(np.eye(4), 2)

machine = BoltzmannMachine(2, connectivity=within_groups ^ to_hidden, random_state=1).fit(patterns)
print("hidden codes:", machine.transform(patterns).round(2), sep="\n")
print(
    "from the left group alone:",
    machine.complete(np.where(np.arange(8) < 4, patterns, np.nan)),
    sep="\n",
)
CouplingDisplay.from_estimator(machine)
