"""Resolves every "auto" of a Potts machine. An epoch is one update."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from skbm._training.plan import EndPlan, Plan
from skbm._training.request import Request, first_given
from skbm._utils.checks import check_size

_WIDEST_FOR_CHAINS = 4250  # units, or 200 amino acids; more take the best part of an hour
_LIST_COST = 4  # a list of pairs is as slow as a table that is so many times as wide


class Family(NamedTuple):
    """The figures of the sequences that a plan depends on."""

    n_sites: int
    n_states: int
    n_listed: int | None  # the pairs, if they are held as a list
    n_effective: float
    curvature: Callable[[float], float]  # that the natural gradient leaves, for a penalty

    @property
    def reach(self) -> float:
        """The sites that each one is coupled to, itself included."""
        return self.n_sites if self.n_listed is None else 1 + 2 * self.n_listed / self.n_sites

    @property
    def width(self) -> float:
        """The units of a fully coupled model that would take as long."""
        width = self.n_states * math.sqrt(self.n_sites * self.reach)
        return width if self.n_listed is None else _LIST_COST * width


def make_potts_plan(request: Request, family: Family) -> Plan:
    reach = family.reach
    usual_solver = "pcd" if family.width <= _WIDEST_FOR_CHAINS else "pseudolikelihood"
    solver = request.solver_among(usual_solver, "pcd")
    by_chains = solver == "pcd"

    # A site's noise adds up over its couplings, so the prior's precision grows with them. Samples
    # need a lighter one than contacts do, though under too light a one the chains lag the model.
    if by_chains:
        precision = 1 + (reach / 23) ** 1.5
        n_iter = 2000
        n_chains = 1024 if family.n_sites < 100 else 512
    else:
        precision = 1 + (reach / 29) ** 2
        n_iter = int(np.clip(12_000 / reach, 48, 200))
        n_chains = 2048
    alpha = first_given(request.alpha, precision / family.n_effective)
    n_chains = first_given(request.n_chains, n_chains)
    check_size(20.0 * n_chains * family.n_sites, f"n_chains={n_chains}", "Lower it.")

    optimizer = "natural" if by_chains and family.n_listed is None else "adam"
    if optimizer == "natural":
        rate = 0.15 / max(family.curvature(alpha), 1.5)
    else:  # Adam moves all of a site's couplings at once, and chains must keep up with that
        rate = float(np.clip(2.8 / reach, 0.003, 0.05)) / (4 if by_chains else 1)
    is_free = request.n_iter is None and request.learning_rate is None
    return Plan(
        objective="likelihood",
        solver=solver,
        optimizer=optimizer,
        learning_rate=first_given(request.learning_rate, rate),
        batch_size=n_chains,
        n_iter=first_given(request.n_iter, n_iter),
        n_sweeps=first_given(request.n_sweeps, int(np.clip(reach / 8, 2, 20))),
        n_chains=n_chains,
        alpha=alpha,
        family="potts",
        cooling=1 / 3 if by_chains else 1 / 2,
        announces_length=request.n_iter is None,
        target_pearson=request.target_pearson,
        end=EndPlan(calibrates=by_chains, share=0.25, may_train_again=by_chains and is_free),
    )
