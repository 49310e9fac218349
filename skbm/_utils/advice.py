"""Warnings whose remedy the object in hand really has."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from sklearn.exceptions import ConvergenceWarning

MIX_FASTER = "Fit with a larger alpha, which makes the chains mix faster."
_wrapped = ContextVar("wrapped", default=False)


@contextmanager
def inside_wrapper() -> Iterator[None]:
    """Within it, advice names the parameters of the wrapper's ``estimator``."""
    token = _wrapped.set(True)
    try:
        yield
    finally:
        _wrapped.reset(token)


def warn_unsure(problem: str, remedy: str) -> None:
    where = (
        " Set that on the machine passed as estimator, as in estimator=RBM(...)." * _wrapped.get()
    )
    warnings.warn(f"{problem} {remedy}{where}", ConvergenceWarning, stacklevel=3)
