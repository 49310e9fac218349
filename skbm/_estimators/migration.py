"""Brings a stored estimator to today's format. Nothing else knows the old ones.

Each step replaces attributes, and gives a new parameter the value that keeps the old answers.
"""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from skbm._coding.columns import Columns
from skbm._coding.plain.bits import Bits
from skbm._coding.plain.curves import VALUE
from skbm._estimators.deferred import Deferred
from skbm._estimators.encoder import LOGISTIC
from skbm._estimators.fitted import digest
from skbm._estimators.rbm_weights import write_couplings
from skbm._frames import writing
from skbm._models.units.units import GAUSSIAN
from skbm._modes.audit import Expectations
from skbm._modes.clusters import modes_of_chains
from skbm._modes.ending import Ending
from skbm._modes.profile import Profile

State = dict[str, Any]
_IMPUTER_PARAMETERS = {
    "n_models": 5,
    "visible": "auto",
    "missing_values": np.nan,
    "add_indicator": False,
    "keep_empty_features": None,
    "verbose": 0,
}


def package_name() -> str:
    """A pickle of format 3 calls this, as ``skbm._package``, for the module of each class."""
    return "skbm"


def _learner_from_1(old: State, base: np.ndarray) -> State:
    """Format 1 kept an RBM's chains as hidden units, and a graph's ladders as packed words."""
    new = {name: value for name, value in old.items() if name != "watch"}
    if "precision_moments" in new:
        new["own_moments"] = new.pop("precision_moments")
    if "chains" in new:
        visible = base[: -new["chains"].shape[1]]
        new["chains"] = np.hstack([np.tile(visible > 0, (len(new["chains"]), 1)), new["chains"]])
        new["ladder_base"] = np.concatenate([visible, new["ladder_base"]])
        new["betas"] = new["betas"].astype(np.float64)
    solver = new.pop("solver", {})
    if "ladders" in solver:
        group, lane = np.divmod(np.arange(len(solver["chains"])), 32)
        bits = solver["ladders"][group, :, : len(base)] >> lane[:, None, None] & 1
        new["chains"] = bits.reshape(-1, len(base)).astype(bool)
        new["betas"] = solver["betas"]
        new["ladder_base"] = solver["base"]
    elif "chains" in solver:
        new["chains"] = solver["chains"].astype(bool)
    return new


def _from_1(state: State) -> None:
    if "_training" in state:
        learner = _learner_from_1(state["_training"]["learner"], state["_base"])
        state["_training"] = state["_training"] | {"learner": learner}
        state["_binarize"] = np.ravel(state["binarize"]).tolist()
    if "sample_posterior" in state:
        state |= _IMPUTER_PARAMETERS
    if "_fields" in state:
        models = [] if state["estimator_"] is None else [state["estimator_"]]
        seeds = dict(models[0]._seeds) if models else {}
        state |= {
            "estimators_": models,
            "_seeds": seeds,
            "_zeroed": [],
            "_dropped": [],
            "_flagged": [],
        }


def _field_from_2(field: State, dtype: Any = None) -> State:
    """Times were written in the zone of their column's dtype, and with no type of their own."""
    zoned = ", " in dtype if isinstance(dtype, str) else "'time_zone': '" in str(dtype)
    form = {"zone": 0.0} if zoned and field.get("type") == "time" else {}
    number = int if field.get("whole") else float
    ends = {"range": list(map(number, field["range"]))} if "range" in field else {}
    return {"type": "number", "form": form} | field | ends


def _layout_from_2(layout: State) -> State:
    """Format 2 stored narwhals' dtypes for polars and pyarrow."""
    if layout["library"] in ("numpy", "pandas"):
        return layout
    dtypes = (getattr(nw, kind)(**options) for kind, options in layout["dtypes"])
    columns = {
        name: nw.new_series(
            name, [], None if dtype == nw.Unknown else dtype, backend=layout["library"]
        )
        for name, dtype in zip(layout["names"], dtypes, strict=True)
    }
    empty = nw.from_dict(columns, backend=layout["library"]).to_native()
    return writing.describe(empty, [()] * len(columns))


def _coding_from_2(coding: State) -> State:
    new: State = {"ordinals": [], "schema": None, "as_bits": []} | coding
    new |= {"relations": None, "blanks": []}
    if schema := coding.get("schema"):
        dtypes = schema["layout"].get("dtypes", [None] * len(schema["fields"]))
        fields = list(map(_field_from_2, schema["fields"], dtypes))
        new["schema"] = schema | {"fields": fields, "layout": _layout_from_2(schema["layout"])}
    return _coding_from_3(new | {"reading": "table" if coding["kinds"].any() else "bits"}, {})


def _couplings_from_2(coding: State) -> State:
    """The coding held minus the couplings, between the normal scores of all the ordinal columns."""
    matrix = coding.pop("couplings", None)
    columns = Columns(coding)
    if matrix is None:
        return write_couplings(None, columns.visible.n_units)
    scores = np.zeros((columns.visible.n_units, len(matrix)))
    for k, (column, levels) in enumerate(columns.ordinals.items()):
        scores[columns.units_of(column), k] = levels.scores
    varies = scores.any(axis=0)
    return {"couplings_": -matrix[varies][:, varies], "coupled_scores_": scores[:, varies]}


def _relations_from_2(machine: Any, normal: State) -> None:
    """An imputer blended a Gaussian into its guesses at every numeric column."""
    columns = Columns(machine._coding)
    moments = [levels.overall_moments for levels in columns.ordinals.values()]
    means, variances = np.reshape(moments, (-1, 2)).T
    found = {
        "columns": np.array([*columns.visible.gaussian.columns, *columns.ordinals], int),
        "centres": np.append(columns.centres, means),
        "scales": np.append(columns.scales, np.sqrt(variances).clip(1e-300)),
        "tight": np.ones(len(normal["mean"]), bool),
    }
    relations = _relations_from_3(normal | found, machine._coding, vars(machine))
    machine._coding = machine._coding | {"relations": relations}


def _keep_log_z(estimator: Any) -> None:
    """A cached log Z is keyed by a digest of the weights, which since format 3 has couplings."""
    arrays = estimator._read_weights(dict(vars(estimator)), Columns(estimator._coding)).arrays
    kept = estimator._log_z.get(digest(arrays[:-2]))
    if kept is not None:
        estimator._log_z = {digest(arrays): kept}


def _from_2(state: State, name: str) -> None:
    if "_coding" in state:
        state["_coding"] = _coding_from_2(state["_coding"])
        couplings = _couplings_from_2(state["_coding"])
        if "variances_" in state:  # only a layered machine has couplings
            state |= couplings
    if normal := state.pop("_normal", None):
        _relations_from_2(state["estimator_"], normal)
    if "_log_z" in state:
        state["_log_z"] = {key: [*found, 0.03] for key, found in state["_log_z"].items()}
    if "_fields" in state:
        state["_fields"] = list(map(_field_from_2, state["_fields"]))
    if name == "PatchRBM":
        _patches_from_2(state)
    if name == "PottsMachine":
        _potts_from_2(state)
    if "binarize" in state:
        _machine_from_2(state, name)


def _patches_from_2(state: State) -> None:
    if "components_" not in state:
        state |= {"activation": "auto", "dilations": "auto"}
        return
    normalises = state["visible_"] == "gaussian" and state["image_shape_"][0] > 1
    state |= {"activation": "logistic", "activation_": "logistic", "_floor": 0.002 * normalises}
    state |= {"dilations": [1], "dilations_": [1], "_rectifiers": [], "_pads": False}


def _potts_from_2(state: State) -> None:
    state["connectivity"] = "full"
    if state.get("solver_") == "pseudolikelihood":  # under "auto", sample would now refuse
        state["solver"] = "pseudolikelihood"
    if "couplings_" in state:
        state |= {"fidelity_": {}, "_matches": None}


def _machine_from_2(state: State, name: str) -> None:
    fitted = "_coding" in state
    state.setdefault("visible", "binary")
    binary_meant_auto = not fitted or state["_coding"]["schema"]
    if binary_meant_auto and np.array_equal(state["visible"], "binary"):
        state["visible"] = "auto"
    if name != "RBMClassifier":
        state["passthrough"] = False if fitted else "auto"
    if name == "RBM":
        state["activation"] = "logistic" if fitted else "auto"
        state["missing"] = "latent"
        has_optimizer = state["optimizer"] != "auto"
        has_rate = state["learning_rate"] != "auto"
        for_features = not (has_optimizer or has_rate) and state.get("optimizer_") == "sgd"
        state["objective"] = "features" if for_features else "likelihood" if fitted else "auto"
        if has_rate and not has_optimizer:  # a rate then implied plain steps
            state["optimizer"] = "sgd"
        if for_features:
            state["_coding"]["reading"] = "grey"
    if fitted:
        memory = {key: value for key, value in state["_training"].items() if key != "caveat"}
        state |= {"_training": memory, "_unfinished": None, "fidelity_": {}}
        state["objective_"] = state.get("objective", "likelihood")
        state["_n_hidden"] = state.pop("_n_features_out")
        state["_encoder"] = dict(LOGISTIC)


def _field_from_3(field: State) -> State:
    """Format 3 stored hashes of the rare labels. Such labels count as missing."""
    return {key: value for key, value in field.items() if key != "rare"}


def _relations_from_3(relations: State, coding: State, attributes: State) -> State:
    """Those that came from format 2 also blend into Gaussian columns, by plain variances."""
    is_gaussian = coding["kinds"][relations["columns"]] == GAUSSIAN
    least_variances = np.full(len(is_gaussian), 1e-300)
    if is_gaussian.any():
        least_variances[is_gaussian] = attributes["variances_"]
    return relations | {
        "tight": relations["tight"] & ~is_gaussian,
        "powers": relations["tight"] * np.where(is_gaussian, 1.0, 2.0),
        "least_variances": least_variances,
    }


def _coding_from_3(coding: State, attributes: State) -> State:
    """All bits and grey levels trained as images do. A time was a number like any other."""
    n_rows = attributes.get("_training", {}).get("weight", 0.0)
    images = coding["reading"] in ("bits", "grey")
    new: State = coding | {"images": images, "word_sizes": None, "timelines": [], "n_rows": n_rows}
    new["tails"] = []
    if relations := coding["relations"]:
        new["relations"] = _relations_from_3(relations, coding, attributes)
    if schema := coding["schema"]:
        new["schema"] = schema | {"fields": list(map(_field_from_3, schema["fields"]))}
    return new


def _plain_from_3(old: State) -> State:
    """Flags were numbers too, values bent at 5 standard deviations, and all features were dense."""
    n_values = max((old["roles"] == VALUE).sum(), 1)
    gains = np.array([0.7, 1.2 * min(1, 16 / n_values) ** 0.5, 1.0])[old["roles"]]
    none = np.zeros(0, int)
    return {
        "curves": old | {"gains": gains, "bend": 5.0},
        "bits": dict.fromkeys(Bits._fields, none),
        "incomplete": none,
        "keeps_sparse": False,
    }


def _memory_from_3(old: State) -> State:
    learner = dict(old["learner"])
    if "unsurveyed" in learner:
        learner["unmeasured"] = learner.pop("unsurveyed")
    if "unsmoothed" in learner:
        learner["n_unsmoothed"], learner["unsmoothed_rate"] = map(float, learner.pop("unsmoothed"))
    seed, n_epochs, n_updates = old["clock"]
    return {
        "seed": seed,
        "learner": learner,
        "n_epochs": n_epochs,
        "n_updates": n_updates,
        "optimizer": old["optimizer"],
        "n_rows": old["weight"],
        "totals": old["totals"],
        "modes": old.get("modes"),
        "n_clustered": old.get("clustered"),
        "class_shifts": old.get("class_shifts"),
        "imputations": old.get("fills") or None,
    }


def _deferred_from_3(old: State) -> State:
    """Format 3's deferred audit checked fewer figures, and warned where today's refuses."""
    ending = old["ending"]
    advice = ending["advice"]
    expected = Expectations(True, False, advice["skewed"], advice["faint"])
    profile = Profile(**ending["profile"])
    new = Ending(profile, ending["tilts"], ending["n_sweeps"], expected, ending["seed"], -np.inf)
    return Deferred.new(new, old["intercept_visible_"], refuses=False).state


def _log_z_from_3(old: list[Any]) -> State:
    *estimate, asked = old
    names = "value", "stderr", "method", "reverse"
    return {"estimate": dict(zip(names, estimate, strict=True)), "asked": asked}


def _patch_reading_from_3(state: State) -> str:
    """A signal from format 2 has no padding, and so is pooled as an image of one line."""
    if state.pop("_pads"):
        return "signals"
    return "strokes" if state["visible_"] == "binary" else "photographs"


def _from_3(state: State) -> None:
    if "schedule" in state:  # a BoltzmannMachine, whose connectivity was never "auto"
        state |= {"objective": "auto", "activation": "auto", "missing": "latent"}
    if "_coding" in state:
        state["_coding"] = _coding_from_3(state["_coding"], state)
    if "_fields" in state:
        state["_fields"] = list(map(_field_from_3, state["_fields"]))
    if "_encoder" in state:
        encoder = dict(state["_encoder"])
        passed = encoder.pop("passthrough", None)
        state["_encoder"] = encoder | {"plain": passed and _plain_from_3(passed)}
        state["_coverage"] = None
        state.setdefault("objective_", "likelihood")
        waiting = state.pop("_unfinished", None)
        state["_deferred"] = _deferred_from_3(waiting) if waiting else None
    if "_training" in state:
        state["_training"] = _memory_from_3(state["_training"])
    if "_log_z" in state:
        state["_log_z"] = {key: _log_z_from_3(old) for key, old in state["_log_z"].items()}
    if "_pads" in state:
        state["_reading"] = _patch_reading_from_3(state)


def _classifier_from_3(state: State) -> None:
    """It had no direct edges, and summed over missing values unless it had graded steps."""
    n_classes = len(state["intercept_label_"])
    n_inputs = state["components_"].shape[1]
    state["coef_"] = np.zeros((n_classes, n_inputs))
    state["_covariates"] = {
        "incomplete": np.zeros(0, int),
        "edges": np.zeros((0, n_classes)),
        "mean_for_missing": Columns(state["_coding"]).has_steps,
    }


def migrate(estimator: Any, found: int) -> None:
    state = vars(estimator)
    if found < 2:
        _from_1(state)
    if found < 3:
        known = (cls.__name__ for cls in type(estimator).__mro__ if cls.__module__ == "skbm")
        _from_2(state, next(known))
    if found < 4:
        _from_3(state)
        if "label_components_" in state:
            _classifier_from_3(state)
    if found < 3 and "coupled_scores_" in state:
        _keep_log_z(estimator)
    if found < 3 and "_training" in state and not state["_training"]["modes"]:
        model = estimator._model_alone()
        modes = modes_of_chains(model, state["_training"]["learner"]).state()
        state["_training"] = state["_training"] | {"modes": modes}
