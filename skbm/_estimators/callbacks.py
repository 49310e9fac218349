"""What a fit tells scikit-learn's callbacks."""

from typing import Any, NamedTuple

from sklearn import get_config
from sklearn.utils.metadata_routing import process_routing

# Requested by default, or a Pipeline that routes them to another step would be refused.
VALIDATION_REQUESTS = dict.fromkeys(("X_val", "y_val", "sample_weight_val"), True)


class HookArguments(NamedTuple):
    begin: dict[str, Any]
    end: dict[str, Any]


def hook_arguments(
    estimator: Any, method: str, X: Any, y: Any, metadata: dict[str, Any]
) -> HookArguments:
    """For ``call_on_fit_task_begin`` and ``call_on_fit_task_end``."""
    given = {name: value for name, value in metadata.items() if value is not None}
    plain = {"estimator": estimator, "X": X, "y": y}
    # scikit-learn 1.9 would hand every item to every scorer, so its callbacks get none.
    can_route = hasattr(estimator, "_get_manual_callback_params")
    if can_route and get_config()["enable_metadata_routing"] and given:
        routed = process_routing(estimator, method, **given)["callback"]
    elif unknown := sorted(set(given) - {"sample_weight", *VALIDATION_REQUESTS}):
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
