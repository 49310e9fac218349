"""Ways to get the likelihood's gradient for a machine of any connectivity."""

from skbm._training.solvers.anneal import AnnealSolver
from skbm._training.solvers.base import Solver
from skbm._training.solvers.exact import ExactSolver
from skbm._training.solvers.pcd import PersistentSolver
from skbm._training.solvers.pseudolikelihood import PseudolikelihoodSolver
from skbm._training.solvers.tempering import TemperingSolver

SOLVERS: dict[str, type[Solver]] = {
    "exact": ExactSolver,
    "anneal": AnnealSolver,
    "pcd": PersistentSolver,
    "tempering": TemperingSolver,
    "pseudolikelihood": PseudolikelihoodSolver,
}
