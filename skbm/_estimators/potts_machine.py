"""``PottsMachine``: a fully connected machine of many-state sites, for families of sequences."""

import os
import warnings
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import DensityMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from skbm._algorithms import sampling
from skbm._algorithms.ais import blank_row
from skbm._algorithms.partition import SCORE_STDERR
from skbm._algorithms.pool import Pools
from skbm._estimators.fitted import check_n_samples, next_rng
from skbm._estimators.imputation import METHODS
from skbm._estimators.potts_weights import (
    WEIGHTS,
    DenseCouplings,
    HeldPotts,
    impute_unknown,
    listed_pairs,
    model_of,
)
from skbm._estimators.stored import StoredEstimator
from skbm._inference.results import LogPartition
from skbm._models.potts.model import FORBIDDEN, PottsModel
from skbm._models.potts.pair_list import PairList
from skbm._models.potts.readings import contact_scores, mutation_effects
from skbm._models.potts.statistics import compared_columns, frequencies, sequence_weights
from skbm._models.potts.tiles import Tiles
from skbm._sequences import alignments, parameter_files, reading
from skbm._sequences.alphabet import (
    Alphabet,
    choose_alphabet,
    encode,
    gap_of,
    is_biological,
    with_gaps,
)
from skbm._training.potts.fit import fit_family, with_subfamilies
from skbm._training.potts.pair_trainer import PairTrainer
from skbm._training.potts.trainer import PottsTrainer
from skbm._training.request import Request
from skbm._utils.checks import Seed, check_count, check_number, check_option, check_seed, is_auto
from skbm._utils.threads import Workers, one_blas_thread
from skbm._utils.validation import all_or_nothing, check_sample_weight


class PottsMachine(DensityMixin, StoredEstimator):
    """A Boltzmann machine for an alignment of proteins or RNA, or for any table of symbols.

    Its energy is ``-sum_i h_i(x_i) - sum_{i<j} J_ij(x_i, x_j)``. Every method takes a path to a
    FASTA, A2M, A3M or Stockholm file, a list of strings or of Biopython's records, or a 2-D table.
    Lower-case letters and their padding of dots are insertions, where they are used as in A2M or
    A3M; among capitals, a dot is a gap. T and U are one letter. Ambiguous letters (X, B, Z, or N in
    RNA) and missing cells count as gaps, except that ``complete`` imputes them.

    Parameters
    ----------
    solver : {"auto", "pcd", "pseudolikelihood"}, default="auto"
        "pcd" follows the likelihood with persistent chains, and so gives samples like the data.
        "pseudolikelihood" is faster, and better for the effects of mutations. "auto" is "pcd" up
        to about 200 amino acids or 800 bases, and further under a mask.
    alphabet : {"auto", "protein", "rna", "dna"}, str or list, default="auto"
        Up to 32 symbols. The named ones are ``-ACDEFGHIKLMNPQRSTVWY``, ``-ACGU`` and ``-ACGT``.
        "auto" finds one of those, or else sorts the symbols that it sees.
    connectivity : "full" or boolean matrix of shape (n_sites, n_sites), default="full"
        A symmetric mask, dense or sparse, of the pairs of sites to couple. Time and memory then
        follow the number of pairs, though each pair takes several times as long.
    reweight : float, "auto" or None, default="auto"
        A sequence weighs 1 over the number that are at least this identical to it. "auto" is 0.8
        for proteins, RNA and DNA, and None, which counts every row, for other symbols.
    alpha : float or "auto", default="auto"
        The penalty ``alpha * J**2 / 2`` on each coupling, against the mean log-likelihood or half
        the mean pseudolikelihood. "auto" falls as the effective number of sequences grows.
    learning_rate : float or "auto", default="auto"
        The size of the updates. "auto" falls with the length, or follows the curvature.
    n_iter : int or "auto", default="auto"
        The most updates. "auto" is 2,000, or 48 to 200 for the pseudolikelihood.
    n_chains : int or "auto", default="auto"
        Chains, or for the pseudolikelihood, the most sequences in an update. "auto" is 512 or
        1,024 chains, or 2,048 sequences.
    n_sweeps : int or "auto", default="auto"
        Of the chains, for each update. "auto" is an eighth of the sites, from 2 to 20.
    target_pearson : float, default=0.99
        "pcd" cools down once the Pearson correlation between the chains' connected pair frequencies
        and the data's reaches this, or stalls; 1 makes every update. It is measured with little
        noise, so counts from 10,000 samples give a few hundredths less.
    n_jobs : int, optional
        Threads, or -1 for one per core. It never changes a result.
    verbose : int or bool, default=0
        Whether to show progress bars, with the memory that a fit takes.
    random_state : int, RandomState or Generator, optional
        Seeds the fit, and later samples.

    Attributes
    ----------
    fields_ : ndarray of shape (n_sites, n_states)
    couplings_ : ndarray of shape (n_sites, n_sites, n_states, n_states)
        Float32, with ``couplings_[i, j, a, b] == couplings_[j, i, b, a]`` and zeros for ``i == j``.
    pairs_ : ndarray of shape (n_pairs, 2)
    pair_couplings_ : ndarray of shape (n_pairs, n_states, n_states)
        Under a mask, or past about 1,600 amino acids, these hold the block of each two sites i < j.
        ``couplings_`` is then a read-only copy, which is made each time that it is read.
    alphabet_ : str or list
        The states in order. A table's missing cells are the state None.
    sequence_weights_ : ndarray of shape (n_sequences,)
    n_effective_ : float
        Their sum.
    pearson_ : float
        The correlation on fresh chains; NaN for the pseudolikelihood.
    fidelity_ : dict
        As in :class:`RBM`; empty for the pseudolikelihood.
    history_ : dict of lists
        Every 50 updates: "update", "learning_rate", "train_loss" (minus the pseudolikelihood of
        some training rows), and the training chains' "pearson" and "slope".
    n_iter_ : int
    solver_, alpha_, learning_rate_, n_chains_, n_sweeps_
        The settings that ``fit`` used, with each "auto" resolved.
    n_features_in_ : int
        The sites.
    feature_names_in_ : ndarray of str
        Present if X had column names.

    References
    ----------
    Figliuzzi, Barrat-Charlaix and Weigt (2018), How pairwise coevolutionary models capture the
    collective residue variability in proteins?

    Ekeberg, Lovkvist, Lan, Weigt and Aurell (2013), Improved contact prediction in proteins.

    Examples
    --------
    >>> from skbm import PottsMachine
    >>> stems = ["GAAAC", "CAUAG", "AACAU", "UAGAA", "GACAC", "CAAAG", "AAUAU", "UAAAA"]
    >>> model = PottsMachine(solver="pseudolikelihood", reweight=None).fit(stems)
    >>> divmod(int(model.contact_scores().argmax()), 5)
    (0, 4)
    """

    alphabet_: Alphabet
    couplings_: Any = DenseCouplings()
    _held: list[HeldPotts | None]

    def __init__(
        self,
        *,
        solver: str = "auto",
        alphabet: Any = "auto",
        connectivity: Any = "full",
        reweight: float | str | None = "auto",
        alpha: float | str = "auto",
        learning_rate: float | str = "auto",
        n_iter: int | str = "auto",
        n_chains: int | str = "auto",
        n_sweeps: int | str = "auto",
        target_pearson: float = 0.99,
        n_jobs: int | None = None,
        verbose: int = 0,
        random_state: Seed = None,
    ) -> None:
        self.solver = solver
        self.alphabet = alphabet
        self.connectivity = connectivity
        self.reweight = reweight
        self.alpha = alpha
        self.learning_rate = learning_rate
        self.n_iter = n_iter
        self.n_chains = n_chains
        self.n_sweeps = n_sweeps
        self.target_pearson = target_pearson
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.random_state = random_state

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.categorical = tags.input_tags.string = tags.input_tags.allow_nan = True
        return tags

    def _weigh(self, symbols: np.ndarray, sample_weight: Any) -> np.ndarray:
        repeats = check_sample_weight(sample_weight, len(symbols))
        identity = self.reweight
        if is_auto(identity):
            identity = 0.8 if is_biological(self.alphabet_) else None
        if identity is None:
            return repeats.copy()
        identity = check_number(identity, "reweight", 0, 1, "right")
        weights = np.zeros(len(symbols))
        kept = repeats > 0
        compared = compared_columns(symbols[kept], gap_of(self.alphabet_))
        with Workers(self.n_jobs) as workers:
            weights[kept] = sequence_weights(compared, repeats[kept], identity, workers)
        return weights

    def fit(self, X: Any, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        """Learn the fields and the couplings.

        Parameters
        ----------
        X : path, sequences or table
        y : ignored
        sample_weight : array-like of shape (n_sequences,), optional
            Counts as that many repeats of each sequence, before any reweighting.

        Returns
        -------
        self
        """
        request = Request.of("potts", 0, self.get_params())
        if isinstance(self.connectivity, str):
            check_option(self.connectivity, "connectivity", ("full",))
        check_count(2 if request.n_chains is None else request.n_chains, "n_chains", 2)
        # The products of a step are too small for BLAS's threads to help beside ours.
        with (
            all_or_nothing(self),
            Workers(self.n_jobs, self.verbose) as workers,
            one_blas_thread(),
        ):
            rows = reading.read(self, X, reset=True)
            rng = check_seed(self.random_state)
            self.alphabet_ = choose_alphabet(self.alphabet, rows.cells, rows.form == "text")
            tiles = Tiles(self.n_features_in_, len(self.alphabet_))
            pairs, n_bytes = listed_pairs(
                self.connectivity, tiles, len(rows.cells), request.solver == "pcd"
            )
            symbols = with_gaps(encode(rows.cells, self.alphabet_, rows.names), self.alphabet_)
            self.sequence_weights_ = weights = self._weigh(symbols, sample_weight)
            self.n_effective_ = float(weights.sum())
            kept = weights > 0
            data = symbols[kept], weights[kept], tiles.n_states
            if pairs is None:
                fit = fit_family(partial(PottsTrainer, *data, workers), request, None, n_bytes, rng)
            else:
                make_trainer = partial(PairTrainer, *data, pairs, workers)
                fit = fit_family(make_trainer, request, len(pairs), n_bytes, rng)
            model = fit.outcome.model
            if not is_biological(self.alphabet_) and is_auto(self.alphabet) and rows.form != "text":
                # A table's columns share an alphabet, but each may use only some of it.
                model.fields[frequencies(symbols, weights, tiles.n_states) == 0] = FORBIDDEN
            for name in "solver", "alpha", "learning_rate", "n_chains", "n_sweeps":
                setattr(self, name + "_", getattr(fit.plan, name))
            self.history_ = dict(fit.curves)
            self.n_iter_ = fit.n_iter
            self.pearson_ = fit.pearson
            self.fidelity_ = fit.outcome.fidelity
            self._keep(model, rows.form, rows.matches, rng)
            if trouble := fit.outcome.verdict.trouble:
                trouble.warn()
        return self

    def _keep(
        self, model: PottsModel, form: str, matches: np.ndarray | None, rng: np.random.Generator
    ) -> None:
        assert model.modes is not None
        self.__dict__ = {name: value for name, value in vars(self).items() if name not in WEIGHTS}
        self.fields_ = model.fields
        self._form = form
        self._matches = matches
        if isinstance(model.table, PairList):
            self.pairs_ = model.table.pairs
            self.pair_couplings_ = model.table.cells
        else:
            self.couplings_ = model.table.couplings()
        score_seed, sample_seed = rng.integers(2**62, size=2).tolist()
        self._seeds = {"score": score_seed, "sample": sample_seed, "samples_drawn": 0}
        self._base = model.base
        self._modes = model.modes.state()
        self._log_z: dict[str, dict[str, Any]] = {}
        self._held = [None]

    def _fitted(self) -> HeldPotts:
        check_is_fitted(self, "_base")
        attributes = vars(self).copy()
        held = attributes["_held"][0]
        if held is None or not held.is_current(attributes):
            held = attributes["_held"][0] = HeldPotts(attributes)
        return held

    def _symbols(self, X: Any) -> np.ndarray:
        check_is_fitted(self, "_base")
        rows = reading.read(self, X, reset=False)
        return with_gaps(encode(rows.cells, self.alphabet_, rows.names), self.alphabet_)

    def energy(self, X: Any) -> np.ndarray:
        """The energy of each sequence. Lower is likelier."""
        with Workers(self.n_jobs) as workers:
            return self._fitted().model.energies(self._symbols(X), workers)

    def log_partition(self, stderr: float = SCORE_STDERR) -> LogPartition:
        """log Z: exact for up to 2**24 possible sequences, else by AIS, to that ``stderr``."""
        return self._fitted().log_partition(self.n_jobs, self.verbose, stderr)

    def score_samples(self, X: Any) -> np.ndarray:
        """The log-likelihood of each sequence, in nats."""
        return -self.energy(X) - self.log_partition().value

    def score(self, X: Any, y: object = None, sample_weight: ArrayLike | None = None) -> float:
        """The mean log-likelihood of the sequences, which are not reweighted."""
        scores = self.score_samples(X)
        return float(np.average(scores, weights=check_sample_weight(sample_weight, len(scores))))

    def pseudo_log_likelihood(self, X: Any, y: object = None) -> float:
        """The mean over sequences of the sum of log p(site | the others). It needs no log Z."""
        with Workers(self.n_jobs) as workers:
            scores = self._fitted().model.site_log_likelihoods(self._symbols(X), workers)
        return float(scores.sum(axis=1).mean())

    def sample(
        self, n_samples: int = 1, *, temperature: float = 1.0, random_state: Seed = None
    ) -> Any:
        """Draw sequences, from chains that start in every subfamily, as :meth:`RBM.sample` does.

        Parameters
        ----------
        n_samples : int, default=1
        temperature : float, default=1.0
            Divides the energy. Below 1, sequences are likelier and less varied, as design wants.
        random_state : int, RandomState or Generator, optional
            By default each call advances a stream of the model's own.

        Returns
        -------
        list of str, or a table if ``fit`` saw one
        """
        fitted = self._fitted()
        rng = next_rng(self._seeds, random_state)
        model = fitted.model
        pools: Pools | None = fitted.pools
        n_samples = check_n_samples(n_samples, model.fields.size // 6)  # they are bytes
        if is_auto(self.solver) and getattr(self, "solver_", "") == "pseudolikelihood":
            raise ValueError(
                "So long a family was fitted by pseudolikelihood, whose samples are unlike it. Fit "
                "with solver='pcd', which takes far longer."
            )
        temperature = check_number(temperature, "temperature", 0.01, 100, "both")
        if temperature != 1:
            model = model.at(temperature)
            pools = None
        with Workers(self.n_jobs, self.verbose) as workers:
            states = sampling.sample(model, n_samples, blank_row(model), rng, workers, pools)
        return reading.write(self, model.tiles.read_one_hot(states), self._form)

    def complete(self, X: Any, *, method: str = "marginal", random_state: Seed = None) -> Any:
        """Impute unknown sites: "?", ambiguous letters and missing cells. Gaps stay gaps.

        Parameters
        ----------
        X : path, sequences or table
        method : {"marginal", "map", "sample"}, default="marginal"
            As in :meth:`RBM.complete`.
        random_state : int, RandomState or Generator, optional

        Returns
        -------
        list of str, without the insertions; or a table if X is one
        """
        check_option(method, "method", METHODS)
        model = self._fitted().model
        rows = reading.read(self, X, reset=False)
        rng = next_rng(self._seeds, 0 if method == "marginal" else random_state)
        symbols = encode(rows.cells, self.alphabet_, rows.names)
        gap = gap_of(self.alphabet_)
        if gap is not None:  # what is unknown is not absent
            is_gap = np.arange(model.fields.size) % len(self.alphabet_) == gap
            model = model.tilted(FORBIDDEN * is_gap)
        with Workers(self.n_jobs) as workers:
            imputed = impute_unknown(model, symbols, method, rng, workers)
        return reading.write(self, imputed, rows.form, X)

    def residue_numbers(self, sequence: Any) -> np.ndarray:
        """The number of an aligned sequence's residue in each column, or 0 at its gaps.

        Insertions count. A record named like "BLAT_ECOLX/24-286" starts at 24, and others at 1.
        One of the reverse strand counts down.
        """
        record = reading.read_one(self, sequence)
        places = alignments.residues_of_columns(record)[0]
        first, step = alignments.numbering(record)
        return np.where(places < 0, 0, first + step * places)

    def contact_scores(self, sequence: Any = None) -> np.ndarray:
        """How strongly each two sites are coupled. The highest distant pairs tend to touch.

        A score is the Frobenius norm of a block in the zero-sum gauge, without the gap state, less
        the average-product correction. A pair that ``connectivity`` leaves out scores 0.

        Parameters
        ----------
        sequence : str or Biopython record, optional
            An aligned sequence. Rows and columns are then its residues in order, rather than the
            alignment's columns, with NaN for its insertions.

        Returns
        -------
        ndarray of shape (n_sites, n_sites) or (n_residues, n_residues)
        """
        scores = contact_scores(self._fitted().couplings, gap_of(self.alphabet_))
        if sequence is None:
            return scores
        record = reading.read_one(self, sequence)
        return alignments.by_residue(alignments.by_residue(scores, record).T, record)

    def mutation_effects(self, sequence: Any, *, by_residue: bool = False) -> np.ndarray:
        """log p(mutant) - log p(sequence), for every change at one site.

        Parameters
        ----------
        sequence : str, Biopython record or 1-D array of symbols
            Aligned, as the training sequences are.
        by_residue : bool, default=False
            Whether the rows are the sequence's residues in order, with NaN for its insertions.

        Returns
        -------
        ndarray of shape (n_sites, n_states) or (n_residues, n_states)
            Its columns follow ``alphabet_``.
        """
        held = self._fitted()
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "X does not have valid feature names")
            symbols = self._symbols([sequence])[0]
        effects = mutation_effects(held.model.fields, held.couplings, symbols)
        if not by_residue:
            return effects
        return alignments.by_residue(effects, reading.read_one(self, sequence))

    def write_parameters(self, path: str | os.PathLike) -> None:
        """Write adabmDCA's text format.

        It has a line ``J i j a b value`` for each two sites i < j and each two symbols, and then
        ``h i a value``. Sites count from 0, and symbols are letters, in the order of ``alphabet_``.
        """
        held = self._fitted()
        parameter_files.write(path, held.model.fields, self.couplings_, self.alphabet_)

    @classmethod
    def read_parameters(cls, path: str | os.PathLike, *, alphabet: str = "auto") -> Self:
        """A fitted machine from adabmDCA's text format. Absent lines are zeros.

        Parameters
        ----------
        path : str or path
        alphabet : str, default="auto"
            "auto" takes the symbols in the order of the file's fields.
        """
        given = None if is_auto(alphabet) else "".join(choose_alphabet(alphabet))
        fields, couplings, found = parameter_files.read(path, given)
        machine = cls(alphabet=found)
        machine.alphabet_ = choose_alphabet(found)
        machine.n_features_in_ = len(fields)
        model = model_of(fields, couplings, np.zeros(fields.size))
        rng = np.random.default_rng(0)
        machine._keep(with_subfamilies(model, None, rng), "text", None, rng)
        return machine
