"""Ways to get the likelihood's gradient for a machine of any connectivity."""

from skbm._training.solvers.anneal import AnnealSolver
from skbm._training.solvers.base import Solver
from skbm._training.solvers.exact import ExactSolver
from skbm._training.solvers.pcd import PersistentSolver

SOLVERS: dict[str, type[Solver]] = {
    "exact": ExactSolver,
    "anneal": AnnealSolver,
    "pcd": PersistentSolver,
}
