"""The settings of one training run, and what "auto" means for each."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from skbm._algorithms.schedule import Schedule
from skbm._kernels.isa import ADAM_DECAYS
from skbm._utils.checks import check_count, check_number, check_option, check_size

MEAN_UPDATE = 0.05  # the hidden units' running means cover some 20 batches
_TEMPERING_LEVELS = 16
_TEMPERING_ROUNDS = 2  # one for the even pairs and one for the odd
_CHEAP_STEPS = 5e8  # updates times weights: about a second
_FEATURE_ACTIVITY = 0.12
_RICH_ROWS = 60  # nats. Simpler rows gain nothing from sparse features.
_PUZZLE_WIDTH = 16  # a few rows so narrow may state a whole rule, such as parity
_WIDE_ROWS = 100
_WEAK_PENALTY = 3e-4
_STREAMING_HALF_LIFE = 300  # updates after which a rate with no horizon has fallen to 1 / sqrt(2)


class Workload(NamedTuple):
    n_rows: int
    n_effective: float  # rows seen so far, counting a weight as that many repeats
    n_visible: int
    n_hidden: int
    entropy: float  # of independent columns, in nats: how much there is to overfit
    n_gaussian: int
    n_classes: int
    streaming: bool  # one pass of partial_fit
    n_columns: float  # of which four categories or levels make one
    n_levels: int  # of all the ordinal columns
    mixes_slowly: bool  # as in a deep machine, or beside clusters that chains cannot cross between
    varies: bool  # whether any column does
    for_features: bool  # grey levels that training cuts, whose likelihood matters little


@dataclass(frozen=True)
class Settings:
    solver: str
    optimizer: str
    learning_rate: float
    decay: str  # "constant", "linear" or "streaming"
    batch_size: int
    n_iter: int
    n_sweeps: int
    n_chains: int
    alpha: float
    l1_ratio: float
    sparsity: float | None = None
    schedule: Schedule | None = None
    n_classes: int = 0
    generative: float = 1.0  # the weight of log p(x, y), or of log p(x) if there is no label
    discriminative: float = 0.0  # the weight of log p(y | x)
    dropout: float = 0.0
    for_features: bool = False
    full_length: bool = False  # whether n_iter was left to us
    weighs_modes: bool = False  # whether modes that chains cannot cross between get weights

    @property
    def balances(self) -> bool:
        """Whether a fit ends by correcting the strata's shares. A plain step must stay plain."""
        sampled = self.weighs_modes or self.solver == "cd" or bool(self.discriminative)
        return self.for_features or (sampled and self.optimizer == "adam" and self.generative > 0)

    @property
    def to_weigh_modes(self) -> str:
        """What a user would change. A classifier has no solver."""
        if self.for_features:
            return "binarize to a threshold or a (low, high) pair"
        changes = ["optimizer='adam'"] * (self.optimizer != "adam")
        return " and ".join(changes + ["solver='auto'"] * (not self.n_classes))

    @property
    def n_levels(self) -> int:
        return _TEMPERING_LEVELS if self.solver == "tempering" else 1

    @property
    def l1(self) -> float:
        return self.alpha * self.l1_ratio

    @property
    def l2(self) -> float:
        return self.alpha * (1 - self.l1_ratio)

    @property
    def sparsity_cost(self) -> float:
        return 0.0 if self.sparsity is None else 0.1 if self.discriminative else 1.0

    def pace(self, progress: np.ndarray, updates: np.ndarray, fill: float) -> np.ndarray:
        """The share of the rate at each fraction of this run, after so many updates in all.

        ``fill`` is the share of a full batch that the updates see. A streamed chunk of one row
        must not move the weights as far as a whole batch would.
        """
        rates = np.ones(len(updates))
        if self.decay == "linear":
            rates *= 1 - progress
        elif self.decay == "streaming":
            rates /= np.sqrt(1 + updates * fill / _STREAMING_HALF_LIFE)
        return rates * (math.sqrt(fill) if self.optimizer == "adam" else fill)

    def corrections(self, updates: np.ndarray) -> np.ndarray | float:
        """Adam's bias correction."""
        if self.optimizer != "adam":
            return 1.0
        momentum, power = ADAM_DECAYS
        return np.sqrt(1 - power ** (updates + 1)) / (1 - momentum ** (updates + 1))


def is_auto(value: Any) -> bool:
    return isinstance(value, str) and value == "auto"


def _automatic_pace(solver: str, adam: bool, work: Workload) -> tuple[float, float, float]:
    """The batch size, the number of updates and the learning rate."""
    if solver == "exact":
        return min(work.n_rows, 20_000), 1000, 0.1
    if solver == "pseudolikelihood":  # noise would keep an L1 penalty from leaving exact zeros
        return min(work.n_rows, 2**24 / work.n_visible), 400, 0.1
    patience = 200 if solver == "cd" else 100  # chains that restart learn tight constraints slowly
    n_updates = min(max(patience * math.sqrt(work.n_rows), 2000), 20_000)
    if work.n_visible > _PUZZLE_WIDTH or work.n_rows < 3:  # few rows teach little
        n_updates = min(n_updates, patience * max(work.n_effective / 10, 1))
    # A model far larger than its table has learnt the rows by heart after so many epochs.
    n_weights = work.n_visible * max(work.n_hidden, 1)
    n_updates = min(n_updates, max(_CHEAP_STEPS / n_weights, 100 * math.ceil(work.n_rows / 64)))
    caution = 0.5 if solver == "tempering" else 1
    if work.n_levels and work.n_classes:  # labels are learnt by heart long before rows are
        n_updates = min(n_updates, max(n_updates / 5, 2000))
    if work.for_features:
        n_updates = min(max(1.6 * min(n_updates, 2000), work.n_rows / 2), 30_000)
        return 32, n_updates, min(30 / work.entropy, 1.1) * min(16 / work.n_hidden**0.5, 1)
    if not adam:
        return 10, 4 * n_updates, 0.05 * caution
    return 64, n_updates, min(0.18 / math.sqrt(work.n_visible + work.n_hidden), 0.05) * caution


def _automatic_free_phase(
    solver: str, adam: bool, work: Workload, alpha: float
) -> tuple[float, float]:
    """The chains for each row of a batch, and their sweeps."""
    if solver == "tempering":
        return 1, _TEMPERING_ROUNDS
    if not adam:
        return 0.5, np.clip(100 / work.entropy, 2, 3) if work.for_features else 1
    if work.n_levels and not work.mixes_slowly:
        return 0.5, 10 if work.n_rows > 1000 else 6
    # A weak penalty lets the weights grow, and then wide rows mix slowly too.
    if work.mixes_slowly or (alpha <= _WEAK_PENALTY and work.n_columns > _WIDE_ROWS):
        return 1, 12 if alpha <= _WEAK_PENALTY else 10
    return 0.5, max(work.n_columns / 7, 6) if alpha <= _WEAK_PENALTY else 6


def _automatic_alpha(work: Workload, generative: float, discriminative: float) -> float:
    if work.for_features:
        return 5e-6 * work.entropy * np.clip(1000 / work.n_effective, 1, 5)
    noisiness = 1 if work.n_gaussian else min(2 * work.entropy / work.n_columns, 1.4) ** 1.5
    alpha = noisiness * work.entropy / (15 * max(work.n_effective, 400))
    alpha += 0.3 * work.n_gaussian / max(work.n_effective, 100)  # a density can overfit unboundedly
    each_row = 1.2 if work.n_levels else 0.1  # a level is seldom on, and soon learns its few rows
    return generative * alpha + each_row / max(work.n_effective, 100) if discriminative else alpha


def choose_settings(params: dict[str, Any], work: Workload) -> Settings:
    """Checks an estimator's parameters, and fills in each "auto" from the size of the work."""

    def count(name: str, automatic: float) -> int:
        return math.ceil(automatic) if is_auto(params[name]) else check_count(params[name], name)

    def number(name: str, automatic: float, closed: str) -> float:
        value = params[name]
        return automatic if is_auto(value) else check_number(value, name, closed=closed)

    solver, sparsity = params["solver"], params.get("sparsity")
    adam = check_option(params["optimizer"], "optimizer", ("auto", "sgd", "adam")) != "sgd"
    decay = check_option(
        params["learning_rate_schedule"], "learning_rate_schedule", ("linear", "constant")
    )
    adam &= not work.for_features  # it magnifies the noise of cells that are seldom on
    generative, discriminative = params.get("objective_weights", (1.0, 0.0))
    if is_auto(generative):
        n_labelled = work.n_effective / discriminative
        generative = min(3 / (n_labelled + 1) ** 0.5, 1.0)

    usual_batch, n_updates, rate = _automatic_pace(solver, adam, work)
    batch_size = count("batch_size", usual_batch)
    n_iter = count("n_iter", n_updates / math.ceil(work.n_rows / batch_size) if work.varies else 1)
    l1_ratio = check_number(params["l1_ratio"], "l1_ratio", 0, 1, "both")
    alpha = _automatic_alpha(work, generative, discriminative)
    if solver == "pseudolikelihood" and l1_ratio:
        # Just above the largest gradient that chance gives an absent edge.
        alpha = 1.1 * math.sqrt(math.log(work.n_visible + 1) / work.n_effective)
    alpha = number("alpha", alpha, "left")
    per_row, n_sweeps = _automatic_free_phase(solver, adam, work, alpha)
    per_row, n_sweeps = (0.5, 1) if discriminative else (per_row, n_sweeps)
    n_chains = count("n_chains", np.clip(per_row * batch_size, min(batch_size, 16), 256))
    n_chains = min(batch_size, work.n_rows) if solver == "cd" else n_chains  # one for each row
    rows_in_hand = n_chains * (_TEMPERING_LEVELS if solver == "tempering" else 1)
    check_size(
        16 * (rows_in_hand + min(batch_size, work.n_rows)) * (work.n_visible + work.n_hidden),
        f"batch_size={batch_size} and n_chains={n_chains}",
        "Lower them.",
    )
    if is_auto(sparsity):
        sparsity = _FEATURE_ACTIVITY if work.for_features and work.entropy > _RICH_ROWS else None
    return Settings(
        solver=solver,
        optimizer="adam" if adam else "sgd",
        learning_rate=number("learning_rate", rate * params.get("rate_share", 1), "neither"),
        decay="streaming" if work.streaming and decay == "linear" else decay,
        batch_size=batch_size,
        n_iter=1 if work.streaming else n_iter,
        n_sweeps=count("n_sweeps", n_sweeps),
        n_chains=n_chains,
        alpha=float(alpha),
        l1_ratio=l1_ratio,
        sparsity=None if sparsity is None else check_number(sparsity, "sparsity", 0, 1, "neither"),
        schedule=params.get("schedule"),
        n_classes=work.n_classes,
        dropout=check_number(params.get("dropout", 0), "dropout", 0, 1),
        generative=generative,
        discriminative=discriminative,
        full_length=is_auto(params["n_iter"]),
        for_features=work.for_features,
        weighs_modes=params.get("weighs_modes", False) and adam,
    )
