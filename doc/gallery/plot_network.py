"""
Reading a network
=================

Stress is correlated with every other answer here. The edges show the few that it acts on directly.
"""

import numpy as np
import pandas as pd

from skbm import BoltzmannMachine
from skbm.plot import InteractionsDisplay

rng = np.random.default_rng(0)
n_rows = 2000


def answer(*causes):
    """From 1 to 5, and higher where its causes are."""
    pull = sum(cause - cause.mean() for cause in causes)
    return (3 + 0.6 * pull + rng.normal(size=n_rows)).round().clip(1, 5)


stress = answer()
worry = answer(stress)
sleep = answer(-worry)
energy = answer(sleep)
exercise = answer(energy)
mood = answer(-stress)
appetite = answer(mood)
survey = pd.DataFrame(
    {
        "stress": stress,
        "worry": worry,
        "sleep": sleep,
        "energy": energy,
        "exercise": exercise,
        "mood": mood,
        "appetite": appetite,
    }
)

model = BoltzmannMachine(0, solver="pseudolikelihood", l1_ratio=1.0).fit(survey)
InteractionsDisplay.from_estimator(model, survey)
