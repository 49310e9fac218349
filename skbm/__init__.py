"""Boltzmann machines for scikit-learn."""

from importlib.metadata import version as _version

try:
    from skbm._kernels import isa as _isa  # noqa: F401
except ImportError as error:
    raise ImportError(
        f"skbm's compiled kernels did not load from {__path__[0]}. If that is a source checkout, "
        "it hides the installed package: run `pip install .` there, then start Python from "
        "another folder, or as `python -P`."
    ) from error

from skbm._estimators.bernoulli_rbm import BernoulliRBM
from skbm._estimators.boltzmann_classifier import BoltzmannClassifier
from skbm._estimators.boltzmann_machine import BoltzmannMachine
from skbm._estimators.deep_machine import DeepBoltzmannMachine
from skbm._estimators.imputer import BoltzmannImputer
from skbm._estimators.migration import package_name as _package  # noqa: F401
from skbm._estimators.outlier_detector import BoltzmannOutlierDetector
from skbm._estimators.patch_rbm import PatchRBM
from skbm._estimators.potts_machine import PottsMachine
from skbm._estimators.rbm import RBM
from skbm._estimators.rbm_classifier import RBMClassifier
from skbm._inference.network import Network

__all__ = [
    "RBM",
    "BernoulliRBM",
    "BoltzmannClassifier",
    "BoltzmannImputer",
    "BoltzmannMachine",
    "BoltzmannOutlierDetector",
    "DeepBoltzmannMachine",
    "Network",
    "PatchRBM",
    "PottsMachine",
    "RBMClassifier",
]
__version__ = _version("skbm")

# pickle and skops store this path, so the private modules are free to move.
for _name in __all__:
    globals()[_name].__module__ = __name__
