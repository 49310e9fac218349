"""Everything that training is to do. ``planner.py`` makes a plan, and no later step decides."""

import math
from typing import NamedTuple

from skbm._algorithms.schedule import Schedule

RECORDED = (  # each becomes an attribute, such as ``alpha_``
    "objective",
    "solver",
    "optimizer",
    "learning_rate",
    "batch_size",
    "n_sweeps",
    "n_chains",
    "alpha",
)


class StartPlan(NamedTuple):
    """How the first weights are made."""

    activity: float = 0.0  # the least rate at which the hidden units start
    spread: float = 0.0  # of their inputs, if they start as random directions
    pretrains: bool = False  # whether a deep machine starts from a stack of RBMs
    fits_couplings: bool = False  # whether a table's columns start from a Gaussian copula
    refines_couplings: bool = False  # whether the pseudolikelihood then adds to that
    chooses_edges: bool = False  # whether a layered machine gets direct edges that learn
    edge_threshold: float = 0.0  # twice the log-likelihood that an edge must add, if any
    relaxes_threshold: bool = False  # whether that falls where too few edges would pass it


class FeaturePlan(NamedTuple):
    activation: str = "logistic"
    threshold_mean: float = 0.5  # of rectified units, in standard deviations
    threshold_spread: float = 0.5
    variance: float = 16.0  # of rectified units, in all
    passthrough: bool = False


class EndPlan(NamedTuple):
    """What follows the updates."""

    calibrates: bool = False
    share: float = 0.5  # of training's work, for calibration and the audit
    is_deferred: bool = False  # whether those wait until p(x) is needed
    finds_false_modes: bool = False
    may_train_again: bool = False
    is_short: bool = False  # whether the user asked for fewer epochs than the recipe's
    keeps_memory: bool = False  # whether the model is meant to train on


class Plan(NamedTuple):
    objective: str
    solver: str
    optimizer: str
    learning_rate: float
    batch_size: int
    n_iter: int
    n_sweeps: int
    n_chains: int
    alpha: float

    # The machine.
    family: str = "layers"
    n_hidden: int = 0
    n_classes: int = 0
    parameters: frozenset[str] = frozenset()  # of the estimator, which an error may name

    # The objective.
    generative_weight: float = 1.0  # of log p(x, y), or of log p(x) if there is no label
    discriminative_weight: float = 0.0  # of log p(y | x)
    l1_ratio: float = 0.0
    usual_alpha: float = math.inf  # what "auto" gives
    edge_alpha: float = 0.0  # for a layered machine's direct edges
    validates_alpha: bool = False  # whether held-out rows may strengthen the penalty
    sparsity: float = 0.0
    sparsity_cost: float = 0.0
    dropout: float = 0.0
    learns_label_edges: bool = True  # whether a classifier's direct edges move from their start
    straight_levels: bool = False  # whether a column's weights stay linear in its normal scores

    # The steps.
    cooling: float = 1.0  # the last share of the run, over which the rate falls to zero
    cooling_power: int = 1  # of that linear fall
    streaming: bool = False
    slows_with_age: bool = False  # whether a stream's rate falls with the updates made
    announces_length: bool = False  # whether the user is told if it is long
    target_pearson: float = 1.0  # at which a Potts machine starts to cool

    # The chains.
    n_temperatures: int = 1
    schedule: Schedule | None = None
    weighs_strata: bool = False

    start: StartPlan = StartPlan()
    features: FeaturePlan = FeaturePlan()
    end: EndPlan = EndPlan()

    @property
    def by_chains(self) -> bool:
        return self.solver not in ("exact", "pseudolikelihood")

    @property
    def has_persistent_chains(self) -> bool:
        return self.solver in ("pcd", "tempering") and self.generative_weight > 0

    @property
    def l1(self) -> float:
        """Edges that passed a threshold are not shrunk."""
        return 0.0 if self.start.edge_threshold else self.alpha * self.l1_ratio

    @property
    def l2(self) -> float:
        return self.alpha * (1 - self.l1_ratio)
