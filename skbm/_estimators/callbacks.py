"""What a fit tells scikit-learn's callbacks."""

import math
from collections.abc import Callable
from itertools import islice
from typing import Any, NamedTuple

from sklearn import get_config
from sklearn.callback import CallbackContext
from sklearn.utils.metadata_routing import process_routing
from sklearn.utils.validation import has_fit_parameter

from skbm._training.loop import Loop

# Requested by default, or a Pipeline that routes them to another step would be refused.
VALIDATION_REQUESTS = dict.fromkeys(("X_val", "y_val", "sample_weight_val"), True)
_MOST_TASKS = 1000  # scikit-learn keeps each one, so longer fits group their epochs


class HookArguments(NamedTuple):
    begin: dict[str, Any]
    end: dict[str, Any]


def hook_arguments(
    estimator: Any, method: str, X: Any, y: Any, metadata: dict[str, Any]
) -> HookArguments:
    """The arguments of ``call_on_fit_task_begin`` and ``call_on_fit_task_end``."""
    given = {name: value for name, value in metadata.items() if value is not None}
    plain = {"estimator": estimator, "X": X, "y": y}
    # scikit-learn 1.9 would hand every item to every scorer, so its callbacks get none.
    can_route = hasattr(estimator, "_get_manual_callback_params")
    known = set(VALIDATION_REQUESTS)
    if has_fit_parameter(estimator, "sample_weight"):
        known.add("sample_weight")
    if can_route and get_config()["enable_metadata_routing"] and given:
        routed = process_routing(estimator, method, **given)["callback"]
    elif unknown := sorted(set(given) - known):
        raise TypeError(
            f"{method}() got an unexpected keyword argument {unknown[0]!r}. Metadata for a "
            "callback needs scikit-learn 1.10 and set_config(enable_metadata_routing=True)."
        )
    elif can_route:
        routed = estimator._get_manual_callback_params(given.get("sample_weight"))
    else:
        return HookArguments(plain, plain)
    return HookArguments(
        *(plain | {"metadata": routed[f"on_fit_task_{hook}"]} for hook in HookArguments._fields)
    )


def run_with_callbacks(
    estimator: Any, loop: Loop, told: HookArguments, snapshot: Callable[[], dict[str, Any]]
) -> CallbackContext:
    """Until the loop ends or a callback stops it. Returns the fit's task, for the caller to end.

    ``snapshot`` gives the attributes of the estimator as it stands.
    """
    n_iter = loop.learner.plan.n_iter
    epochs_in_a_task = max(math.ceil(n_iter / _MOST_TASKS), 1)
    context = estimator._init_callback_context(max_subtasks=math.ceil(n_iter / epochs_in_a_task))
    context.call_on_fit_task_begin(**told.begin)
    epochs = iter(loop)
    while not loop.is_done:
        task = context.subcontext(task_name="epoch")
        task.call_on_fit_task_begin(**told.begin)
        for _ in islice(epochs, epochs_in_a_task):
            pass
        if task.call_on_fit_task_end(**told.end, reconstruction_attributes=snapshot):
            break
    return context
