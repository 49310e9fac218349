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


def _package() -> str:
    return __name__


class _PublicPath(str):
    """A class's ``__module__``: it reads "skbm", but looks up the module that holds the source.

    pickle and skops store the text, so private modules are free to move. ``inspect`` finds a
    class's file through ``sys.modules``, and so by hash and equality.
    """

    source: str

    def __hash__(self) -> int:
        return hash(self.source)

    def __eq__(self, other: object) -> bool:
        return other in (__name__, self.source)

    def __reduce__(self) -> tuple[object, tuple[()]]:
        return _package, ()


for _class in map(globals().__getitem__, __all__):
    _path = _PublicPath(__name__)
    _line = vars(_class).get("__firstlineno__")
    _path.source = _class.__module__
    _class.__module__ = _path
    if _line:  # Python 3.13 forgets it when the module changes
        _class.__firstlineno__ = _line
