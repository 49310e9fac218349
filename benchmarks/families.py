"""``PottsMachine`` on protein and RNA families: contacts, mutations, samples, speed and memory."""

import resource
import tempfile
import warnings
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pandas as pd
from common import Row, cpu_timed, main, median_times, timed
from scipy import sparse
from scipy.special import softmax
from scipy.stats import spearmanr
from threadpoolctl import threadpool_limits

from skbm import PottsMachine
from skbm._models.potts.readings import contact_scores, mutation_effects
from skbm._sequences import files
from skbm._training.potts.trainer import PottsTrainer
from skbm._utils.threads import SERIAL

NAMES = "PF00014", "RF00162", "DHFR", "BLAT_ECOLX"


def alignment(data: Path, name: str) -> Path:
    return next((data / "families" / name).glob("alignment.*"))


def quality(folder: Path, fields, couplings, alphabet: str, first: np.ndarray) -> str:
    if (folder / "mutations.csv").exists():
        scan, effects = (
            pd.read_csv(folder / "mutations.csv"),
            mutation_effects(fields, couplings, first),
        )
        return f"{spearmanr(effects[scan.column, scan.mt.map(alphabet.index)], scan.score)[0]:.3f}"
    pairs = pd.read_csv(folder / "contacts.csv").query("abs(j - i) >= 5")
    best = np.argsort(-contact_scores(couplings, 0)[pairs.i, pairs.j])[: len(fields)]
    return f"{(pairs.distance.to_numpy()[best] <= 5).mean():.3f}"


def pair_frequencies(symbols: np.ndarray, weights: np.ndarray, q: int) -> tuple[np.ndarray, ...]:
    """Single and connected frequencies, in plain NumPy."""
    rows, shares = (
        np.eye(q, dtype="f4")[symbols].reshape(len(symbols), -1),
        np.float32(weights / weights.sum()),
    )
    means = shares @ rows
    return means, rows.T * shares @ rows - np.outer(means, means)


def mean_field(symbols: np.ndarray, weights: np.ndarray, q: int) -> tuple[np.ndarray, np.ndarray]:
    """The inverse covariance under a pseudocount of a half (Morcos and others 2011)."""
    means, connected = pair_frequencies(symbols, weights, q)
    site, state = np.divmod(np.arange(len(means)), q)
    between, smooth, kept = site[:, None] != site, (means + 1 / q) / 2, np.ix_(state > 0, state > 0)
    pairs = (connected + np.outer(means, means) + 1 / q**2) / 2 * between + np.diag(smooth)
    matrix = np.zeros(between.shape, "f4")
    matrix[kept] = -np.linalg.inv(np.float32(pairs - np.outer(smooth, smooth))[kept])
    matrix *= between
    fields = (np.log(smooth) - matrix @ smooth).reshape(-1, q)
    return fields, matrix.reshape(-1, q, len(fields), q).swapaxes(1, 2)


def contacts(data: Path) -> Iterator[Row]:
    for name in NAMES:
        path = alignment(data, name)
        model = PottsMachine(solver="pseudolikelihood", random_state=0)
        seconds, _ = cpu_timed(partial(model.fit, path))
        symbols, alphabet = model._symbols(path), model.alphabet_
        judge = partial(quality, path.parent, alphabet=alphabet, first=symbols[0])
        yield {
            "Family": name,
            "Sites": model.n_features_in_,
            "Effective sequences": f"{model.n_effective_:,.0f}",
            "Pseudolikelihood": judge(model.fields_, model.couplings_),
            "Fit (CPU s)": f"{seconds:.0f}",
            "Mean field": judge(*mean_field(symbols, model.sequence_weights_, len(alphabet))),
        }


def nearest(symbols: np.ndarray, training: np.ndarray) -> float:
    return np.median([(training != row).mean(axis=1).min() for row in symbols[:300]])


def generated(data: Path) -> Iterator[Row]:
    """300 sequences are held out, drawn by weight as the samples are."""
    for name in NAMES[:3]:
        path, rng = alignment(data, name), np.random.default_rng(0)
        rough = PottsMachine(solver="pseudolikelihood", n_iter=1).fit(path)
        records, symbols, weights = (
            files.read_alignment(path).records,
            rough._symbols(path),
            rough.sequence_weights_,
        )
        held = rng.choice(
            len(records), 300 if name == "PF00014" else 0, False, weights / weights.sum()
        )
        kept = np.setdiff1d(np.arange(len(records)), held)
        model = PottsMachine(n_jobs=2, random_state=0)
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            seconds, _ = timed(partial(model.fit, [records[k].text for k in kept]))
        drawing, samples = timed(partial(model.sample, 10_000))
        drawn, q = model._symbols(samples), len(model.alphabet_)
        site = np.arange(model.fields_.size) // q
        found = (
            pair_frequencies(rows, shares, q)[1][site[:, None] < site]
            for rows, shares in ((symbols[kept], model.sequence_weights_), (drawn, np.ones(10_000)))
        )
        distances = [
            f"{nearest(rows, symbols[kept]):.2f}" for rows in (drawn, symbols[held]) if len(rows)
        ]
        yield {
            "Family": name,
            "Fit (s)": f"{seconds:.0f}",
            "`pearson_`": f"{model.pearson_:.3f}",
            "Pearson of 10,000 samples": f"{np.corrcoef(*found)[0, 1]:.3f}",
            "Warnings": len(caught),
            "Sampling (s)": f"{drawing:.0f}",
            "Top-L precision": quality(
                path.parent, model.fields_, model.couplings_, model.alphabet_, symbols[0]
            ),
            "Distance to the training set: samples, held out": ", ".join(distances),
        }


def plain_gradient(rows, matrix: np.ndarray, fields: np.ndarray) -> np.ndarray:
    """Of the pseudolikelihood, for dense or sparse one-hot rows."""
    local = (rows @ matrix).reshape(-1, *fields.shape) + fields
    gradient = rows.T @ (rows - softmax(local, axis=2).reshape(rows.shape))
    return gradient + gradient.T


def potts_speed(data: Path) -> Iterator[Row]:
    """The peer reads the same weights from skbm's file, which checks that file too."""
    import torch
    from adabmDCA import io, numba_kernels

    torch.set_num_threads(1)
    cpu, rng = torch.device("cpu"), np.random.default_rng(0)
    for name in NAMES[0], NAMES[3]:
        path = alignment(data, name)
        machine = PottsMachine(solver="pseudolikelihood", n_iter=20, random_state=0).fit(path)
        model, symbols, n_sites = (
            machine._fitted().model,
            machine._symbols(path)[:2048],
            machine.n_features_in_,
        )
        matrix = machine.couplings_.swapaxes(1, 2).copy()
        theirs = {"bias": torch.tensor(machine.fields_), "coupling_matrix": torch.tensor(matrix)}
        if name == NAMES[0]:
            with tempfile.NamedTemporaryFile() as file:
                machine.write_parameters(file.name)
                read = io.load_params(file.name, "protein", cpu)
                assert all(torch.equal(read[key], theirs[key]) for key in theirs)
                io.save_params(file.name, theirs, "protein")
                back = PottsMachine.read_parameters(file.name).couplings_
                assert np.allclose(back, machine.couplings_, atol=1e-5)
        rows, n_sweeps = model.tiles.one_hot(symbols, "f4"), 1000 // n_sites
        chains = model.population(1024, rng, rows[:1024])
        start = torch.tensor(symbols[:1024], dtype=torch.int32)
        rules = "Gibbs", "Metropolis"
        samplers = [numba_kernels.categorical_sampler(rule.lower()) for rule in rules]
        for sampler in samplers:  # to compile it
            sampler(start, theirs, 1)
        ours, *peers = median_times(
            partial(chains.sweep, np.ones((n_sweeps, 1)), SERIAL),
            *(partial(sampler, start, theirs, n_sweeps) for sampler in samplers),
        )
        each = 1e9 / (1024 * n_sites * n_sweeps)
        for rule, seconds in zip(rules, peers, strict=True):
            yield {
                "Work": f"a site update, {n_sites} sites",
                "Peer": f"adabmDCA {version('adabmDCA')}, {rule}",
                "Its time": f"{seconds * each:,.0f} ns",
                "skbm": f"{ours * each:,.0f} ns",
                "Ratio": f"{seconds / ours:.1f}",
            }
        trainer, shares = PottsTrainer(symbols, np.ones(2048), 21, SERIAL), np.full(2048, 1 / 2048)

        def gradient(trainer=trainer, shares=shares) -> None:
            found = trainer.pseudolikelihood_gradient(np.arange(2048), shares)
            for tile in range(trainer.tiles.count):
                found.of_part(tile)

        flat = matrix.reshape(rows.shape[1], -1), machine.fields_
        plain = (partial(plain_gradient, form, *flat) for form in (rows, sparse.csr_array(rows)))
        ours, *peers = median_times(gradient, *plain, rounds=3)
        for peer, seconds in zip(("NumPy and BLAS", "SciPy's sparse rows"), peers, strict=True):
            yield {
                "Work": f"a pseudolikelihood gradient, 2,048 x {n_sites}",
                "Peer": peer,
                "Its time": f"{seconds * 1e3:,.0f} ms",
                "skbm": f"{ours * 1e3:,.0f} ms",
                "Ratio": f"{seconds / ours:.1f}",
            }


def fit_random(n_sequences: int, n_sites: int, band: int | None) -> Row:
    rows = np.random.default_rng(0).integers(21, size=(n_sequences, n_sites), dtype=np.int8)
    apart = abs(np.subtract.outer(range(n_sites), range(n_sites)))
    mask = "full" if band is None else apart <= band
    model = PottsMachine(solver="pseudolikelihood", connectivity=mask, n_iter=2, random_state=0)
    seconds, _ = cpu_timed(partial(model.fit, rows))
    model.contact_scores(), model.mutation_effects(rows[0])
    return {
        "Sequences x sites": f"{n_sequences:,} x {n_sites:,}",
        "Pairs": "all" if band is None else f"up to {band} sites apart",
        "A fit of two updates (CPU s)": f"{seconds:.0f}",
        "Peak (GiB)": f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.1f}",
    }


def potts_scale(_: Path) -> Iterator[Row]:
    for size in (2000, 500, None), (2000, 2800, 10), (500, 2200, None):
        with ProcessPoolExecutor(1) as pool:
            yield pool.submit(fit_random, *size).result()


if __name__ == "__main__":
    with threadpool_limits(1):
        main(
            contacts=contacts, generated=generated, potts_speed=potts_speed, potts_scale=potts_scale
        )
