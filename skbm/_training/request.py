"""An estimator's parameters, checked. None stands for "auto", which ``planner.py`` resolves."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, Self

from skbm._algorithms.schedule import Schedule
from skbm._utils.checks import check_count, check_number, check_option, is_auto

_SOLVERS = {
    "layers": ("pcd", "cd", "tempering"),
    "edges": ("pcd", "cd", "tempering", "pseudolikelihood"),  # layers, with direct edges
    "deep": ("pcd",),
    "graph": ("exact", "anneal", "pcd", "tempering", "pseudolikelihood"),
    "potts": ("pcd", "pseudolikelihood"),
}
_UNREAD = {  # by each solver or objective
    "pcd": ("schedule",),
    "tempering": ("schedule",),
    "cd": ("n_chains",),
    "anneal": ("n_sweeps",),
    "exact": ("n_chains", "n_sweeps", "schedule"),
    "pseudolikelihood": ("n_chains", "n_sweeps", "schedule", "target_pearson"),
    "discriminative": ("solver", "n_chains", "n_sweeps", "generative_weight"),
    "generative": ("generative_weight", "dropout"),
}


def first_given(*values: Any) -> Any:
    return next(value for value in values if value is not None)


def _one_of(*options: Any) -> Callable[[Any, str], Any]:
    return partial(check_option, options=options)


def _or_auto(check: Callable[[Any, str], Any]) -> Callable[[Any, str], Any]:
    return lambda value, name: None if is_auto(value) else check(value, name)


def _schedule(pairs: Any, name: str) -> Schedule | None:
    schedule = None if pairs is None else Schedule.from_pairs(pairs)
    if schedule and not (schedule.n_sweeps and schedule.at(schedule.ends[-1:] - 1)[0] == 1):
        raise ValueError(
            f"{name} must end with sweeps at temperature 1, where the model is defined. Add a "
            "stage such as (1.0, 10)."
        )
    return schedule


_flag = _one_of(False, True)
_share = partial(check_number, high=1, closed="neither")
_CHECKS: dict[str, Callable[[Any, str], Any]] = {
    "optimizer": _or_auto(_one_of("auto", "adam", "sgd")),
    "learning_rate": _or_auto(partial(check_number, closed="neither")),
    "learning_rate_schedule": _one_of("linear", "constant"),
    "batch_size": _or_auto(check_count),
    "n_iter": _or_auto(check_count),
    "n_sweeps": _or_auto(check_count),
    "n_chains": _or_auto(check_count),
    "alpha": _or_auto(check_number),
    "l1_ratio": partial(check_number, high=1, closed="both"),
    "sparsity": _or_auto(lambda value, name: 0.0 if value is None else _share(value, name)),
    "schedule": _schedule,
    "generative_weight": _or_auto(check_number),
    "dropout": partial(check_number, high=1),
    "early_stopping": _or_auto(_one_of("auto", False, True)),
    "validation_fraction": _share,
    "warm_start": _flag,
    "pretrain": _or_auto(_one_of("auto", False, True)),
    "activation": _or_auto(_one_of("auto", "logistic", "rectified")),
    "passthrough": _or_auto(_one_of("auto", False, True)),
    "target_pearson": partial(check_number, high=1, closed="right"),
}


class Request(NamedTuple):
    """The defaults are for an estimator that lacks the parameter."""

    family: str  # a key of _SOLVERS
    n_hidden: int | None
    names: frozenset[str] = frozenset()  # of the estimator's parameters, for advice
    objective: str | None = "likelihood"
    solver: str | None = None
    optimizer: str | None = None
    learning_rate: float | None = None
    learning_rate_schedule: str = "linear"
    batch_size: int | None = None
    n_iter: int | None = None
    n_sweeps: int | None = None
    n_chains: int | None = None
    alpha: float | None = None
    l1_ratio: float = 0.0
    sparsity: float | None = None
    schedule: Schedule | None = None
    generative_weight: float | None = None
    dropout: float = 0.0
    early_stopping: bool | None = False
    validation_fraction: float = 0.1
    warm_start: bool = False
    pretrain: bool | None = False
    activation: str | None = "logistic"
    passthrough: bool | None = False
    target_pearson: float = 0.99

    @classmethod
    def of(
        cls, family: str, n_hidden: int | None, params: dict[str, Any], *objectives: str
    ) -> Self:
        check_objective = _one_of(*objectives)
        checks = _CHECKS | {
            "solver": _or_auto(_one_of("auto", *_SOLVERS[family])),
            "objective": _or_auto(check_objective) if "auto" in objectives else check_objective,
        }
        checked = {name: checks[name](params[name], name) for name in params if name in checks}
        request = cls(family, n_hidden, frozenset(params), **checked)
        request._refuse_unread("objective", request.objective)
        request._refuse_unread("solver", request.solver)
        return request

    def reads(self, name: str, choice: str) -> bool:
        """Whether that solver or objective uses the parameter."""
        if (self.family, name) == ("potts", "n_chains"):  # it is the size of a batch too
            return True
        if (name, self.target_pearson) == ("target_pearson", 1):  # which is never to stop early
            return True
        return name not in _UNREAD.get(choice, ())

    def unread(self, choice: str) -> list[str]:
        """The parameters that were set, and that this solver or objective would ignore."""
        unused = (name for name in _UNREAD.get(choice, ()) if not self.reads(name, choice))
        return [name for name in unused if getattr(self, name) != self._field_defaults[name]]

    def solver_among(self, *solvers: str) -> str:
        """The one that was asked for, or else the first that uses every parameter given."""
        if self.solver:
            return self.solver
        for solver in solvers:
            if not self.unread(solver):
                return solver
        raise ValueError("schedule sets the number of sweeps. Leave n_sweeps at 'auto'.")

    def _refuse_unread(self, parameter: str, choice: str | None) -> None:
        names = self.unread(choice) if choice else []
        if names:
            raise ValueError(
                f"{parameter}={choice!r} does not use {names[0]}. Leave {names[0]} at its default, "
                f"or choose another {parameter}."
            )

    def advice(self, verb: str, *names: str) -> str:
        """Such as "raise n_iter or alpha", with only the parameters that the estimator has."""
        return f"{verb} {' or '.join(name for name in names if name in self.names)}"
