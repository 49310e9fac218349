"""The audit: each measure of the samples' fidelity over its limit, of which the worst counts."""

from typing import NamedTuple

import numpy as np

from skbm._modes.fidelity import Fidelity
from skbm._utils.advice import warn_unsure

_DOUBTFUL = 1 / 3  # of a limit: enough to train again for, and too little to warn of
_SHARE_LIMIT = 0.05  # for the error of a stratum's share
_CALIBRATED_SHARE = 0.02  # the error at which calibration stops, and so no sign of trouble
_CLUSTER_LIMIT = 0.15  # the borders of clusters are vaguer than those of strata
_MEAN_LIMIT = 0.25  # standard deviations, as a root mean square over the units
_DIRECTION_LIMIT = 0.75  # standard deviations; the error of the measure is up to a fifth of that
_STRAY_LIMIT = 0.25  # of the samples
_LEAST_SLOPE = 0.7


class Trouble(NamedTuple):
    problem: str
    remedy: str

    def warn(self) -> None:
        warn_unsure(self.problem, self.remedy)


class Verdict(NamedTuple):
    severity: float = 0.0  # the worst measure, as a multiple of its limit
    trouble: Trouble | None = None

    @property
    def is_doubtful(self) -> bool:
        return self.severity > _DOUBTFUL

    @property
    def fails(self) -> bool:
        return self.severity > 1


class Expectations(NamedTuple):
    """What a fit may be held to, and what to advise. A short or small one is blunt by choice."""

    is_short: bool
    has_room: bool  # whether there are the hidden units to tell all the clusters apart
    if_skewed: str
    if_faint: str | None  # None unless a smaller penalty would strengthen the samples' ties


def needs_a_closer_look(fidelity: Fidelity, expected: Expectations) -> bool:
    """Whether the means seem doubtful, and noise leaves that open."""
    is_open = fidelity.sure_mean_error <= _DOUBTFUL * _MEAN_LIMIT < fidelity.figures.mean_error
    return is_open and fidelity.is_noisy and not expected.is_short


def _findings(fidelity: Fidelity, expected: Expectations) -> list[tuple[float, str]]:
    """Each possible problem, after its severity."""
    figures = fidelity.figures
    of_shares = "A cluster's share of the samples is off by {:.0%} of the training rows."
    of_direction = (
        f"Samples lie {figures.direction_error:.1f} standard deviations from the training rows, "
        "along one of their leading directions."
    )
    of_means = (
        f"Samples lie {figures.mean_error:.2f} standard deviations from the training rows, in the "
        "mean of a typical column."
    )
    of_strays = (
        f"Some {figures.stray_share:.0%} of the samples lie in the empty space between the rows' "
        "clusters."
    )
    excess = np.nan_to_num(figures.share_error) - _CALIBRATED_SHARE
    found = [
        (excess / (_SHARE_LIMIT - _CALIBRATED_SHARE), of_shares.format(figures.share_error)),
        (fidelity.sure_direction_error / _DIRECTION_LIMIT, of_direction),
    ]
    if not expected.is_short:
        found.append((fidelity.sure_mean_error / _MEAN_LIMIT, of_means))
    if not expected.is_short and expected.has_room:
        cluster_error = fidelity.sure_cluster_error
        found.append((cluster_error / _CLUSTER_LIMIT, of_shares.format(cluster_error)))
        found.append((figures.stray_share / _STRAY_LIMIT, of_strays))
    return found


def judge_samples(fidelity: Fidelity, expected: Expectations) -> Verdict:
    severity, problem = max(_findings(fidelity, expected))
    if Verdict(severity).fails:
        problem += " Samples, scores and imputations will be skewed."
        return Verdict(severity, Trouble(problem, expected.if_skewed))
    slope = fidelity.figures.pair_slope
    if fidelity.highest_pair_slope < _LEAST_SLOPE and expected.if_faint:
        problem = f"Columns are only {max(slope, 0):.0%} as strongly related in samples as in X."
        return Verdict(severity, Trouble(problem, expected.if_faint))
    return Verdict(severity)
