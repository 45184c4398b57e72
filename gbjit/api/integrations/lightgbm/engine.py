"""LightGBM's `train` and `cv`. Pickles name this module, so it must keep its path."""

import json
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

from gbjit.api.boosting import booster as core
from gbjit.api.boosting.callbacks import record, reset_parameter
from gbjit.api.boosting.evaluation import Result, as_functions, over_folds
from gbjit.api.boosting.folds import folds_of
from gbjit.api.boosting.hooks import Hooks
from gbjit.api.boosting.loop import replaced
from gbjit.api.boosting.parameters import read_parameters
from gbjit.api.boosting.rounds import ordered_callbacks, run_rounds
from gbjit.api.boosting.validation import flattened, hooks_for_rows
from gbjit.api.common.files import blaming, opened, replacing
from gbjit.api.common.versions import check_version, stamped
from gbjit.api.inputs.readers import is_path
from gbjit.api.inputs.schema import check_unique
from gbjit.api.integrations.lightgbm import parameters
from gbjit.api.integrations.lightgbm.booster import Booster
from gbjit.api.integrations.lightgbm.dataset import Dataset, check_dataset
from gbjit.api.integrations.lightgbm.parameters import Params

PICKLE_VERSION = 1


def train(
    params: Params, train_set: Dataset, num_boost_round: int | None = None, valid_sets: Any = None,
    valid_names: Any = None, feval: Any = None, init_model: Any = None,
    keep_training_booster: bool = False, callbacks: Any = None, **hooks: Any,
) -> Booster:  # fmt: skip
    """As `lightgbm.train`, with the hooks of `gbjit.train`. By default there are 100 rounds."""
    check_dataset(train_set, "train_set")
    sets = _named_sets(valid_sets, valid_names, train_set)
    params = _with_rounds(params, num_boost_round)
    booster = _started(params, train_set, _earlier(init_model), Hooks.of(hooks, "train"))
    trained = frozenset(name for name, data in sets.items() if data is train_set)
    for name, data in sets.items():
        if name in trained:
            booster.set_train_data_name(name)._follow(data, name)
        else:
            booster.add_valid(data.set_reference(train_set), name)
    first, results = booster.current_iteration(), list[Result]()

    def step() -> tuple[list[Result], bool]:
        nonlocal results
        booster.update()
        results = booster.eval_train(feval) if trained else []
        results += booster.eval_valid(feval) if sets else []
        record(results, booster._model.evals_result)
        return results, False

    booster.best_iteration = 0
    stop = _run(booster, [booster], first, step, callbacks, trained, feval)
    if stop is not None:
        booster.best_iteration, results = stop.best_iteration + 1, list(stop.best_score)
    for set_name, name, value, *_ in results:
        booster.best_score.setdefault(set_name, {})[name] = value
    if not keep_training_booster:
        if stop is not None:
            booster._model._keep_best(booster.best_iteration)
        booster.free_dataset()
    return booster


def cv(
    params: Params, train_set: Dataset, num_boost_round: int | None = None, folds: Any = None,
    nfold: int = 5, stratified: bool = True, shuffle: bool = True, metrics: Any = None,
    feval: Any = None, init_model: Any = None, fpreproc: Callable[..., Any] | None = None,
    seed: int = 0, callbacks: Any = None, eval_train_metric: bool = False,
    return_cvbooster: bool = False, **hooks: Any,
) -> dict[str, Any]:  # fmt: skip
    """As `lightgbm.cv`, with the hooks of `gbjit.train`."""
    check_dataset(train_set, "train_set")
    params = _with_rounds(params, num_boost_round)
    params = params if metrics is None else replaced(params, {"metric": metrics})
    earlier, given, model = _earlier(init_model), Hooks.of(hooks, "cv"), CVBooster()
    if folds is not None and not (hasattr(folds, "split") or hasattr(folds, "__iter__")):
        raise AttributeError("folds has no split method, and cannot be iterated")
    info = train_set._for_training(params, earlier).info
    for rows, held_out in folds_of(info, folds, nfold, stratified, shuffle, seed):
        own, valid, own_params = train_set.subset(rows), train_set.subset(held_out), params
        if fpreproc is not None:
            own, valid, own_params = fpreproc(own, valid, dict(params))
        booster = _started(own_params, own, earlier, hooks_for_rows(given, rows, info.n_rows))
        if eval_train_metric:
            booster.add_valid(own, "train")
        model.boosters.append(booster.add_valid(valid, "valid"))
    history: dict[str, dict[str, list[float]]] = {}

    def step() -> tuple[list[Result], bool]:
        for booster in model.boosters:
            booster.update()
        record(results := over_folds(model.eval_valid(feval)), history)
        return results, False

    first = model.boosters[0].current_iteration()
    stop = _run(model, model.boosters, first, step, callbacks, frozenset(["train"]), feval)
    if stop is not None:
        model.best_iteration = stop.best_iteration + 1
        for booster in model.boosters:
            booster.best_iteration = model.best_iteration
    results = flattened(history, None if stop is None else model.best_iteration - first)
    return results | ({"cvbooster": model} if return_cvbooster else {})


class CVBooster:
    """As `lightgbm.CVBooster`. A method of `Booster` is called on each, and gives a list."""

    def __init__(self, model_file: str | os.PathLike[str] | None = None) -> None:
        self.boosters: list[Booster] = []
        self.best_iteration = -1
        if model_file is not None:
            with opened(model_file) as file:
                self.model_from_string(file.read())

    def model_from_string(self, model_str: str | bytes) -> Self:
        with blaming("it is not the model of a CVBooster"):
            stored = json.loads(model_str)
            boosters = [Booster(model_str=text) for text in stored["boosters"]]
            self.best_iteration, self.boosters = int(stored["best_iteration"]), boosters
        return self

    def model_to_string(self, *args: Any, **options: Any) -> str:
        texts = [booster.model_to_string(*args, **options) for booster in self.boosters]
        return json.dumps({"boosters": texts, "best_iteration": self.best_iteration})

    def save_model(self, filename: str | os.PathLike[str], *args: Any, **options: Any) -> Self:
        text = self.model_to_string(*args, **options)
        with replacing(filename) as file:
            file.write(text.encode())
        return self

    def __getattr__(self, name: str) -> Callable[..., list[Any]]:
        if name.startswith("_") or not callable(method := getattr(Booster, name, None)):
            raise AttributeError(f"neither CVBooster nor Booster has the method {name!r}")
        return lambda *args, **options: [method(each, *args, **options) for each in self.boosters]

    def __repr__(self) -> str:
        return f"<lightgbm.CVBooster: {len(self.boosters)} boosters>"

    def __getstate__(self) -> dict[str, Any]:
        return stamped(PICKLE_VERSION, attributes=dict(vars(self)))

    def __setstate__(self, state: dict[str, Any]) -> None:
        check_version(state, PICKLE_VERSION)
        vars(self).update(state["attributes"])


def _named_sets(valid_sets: Any, valid_names: Any, train_set: Dataset) -> dict[str, Dataset]:
    sets = [valid_sets] if isinstance(valid_sets, Dataset) else list(valid_sets or ())
    names = [valid_names] if isinstance(valid_names, str) else list(valid_names or ())
    for i, data in enumerate(sets):
        if check_dataset(data, f"valid_sets[{i}]") and i >= len(names):
            names.append("training" if data is train_set else f"valid_{i}")
    check_unique("valid_names", names)
    return dict(zip(names, sets, strict=False))


def _with_rounds(params: Params, num_boost_round: int | None) -> Params:
    given = parameters.for_training(params)
    own = {name: given[name] for name in given.keys() & {"num_iterations"}}
    n_rounds = read_parameters(own, None, num_boost_round).num_iterations
    return replaced(params or {}, {"num_iterations": n_rounds})


def _earlier(init_model: Any) -> core.Booster | None:
    if init_model is None or isinstance(init_model, core.Booster):
        return init_model
    if is_path(init_model):
        init_model = Booster(model_file=init_model)
    if not isinstance(init_model, Booster):
        return core.Booster.from_lightgbm(init_model)
    return init_model._model


def _started(params: Params, train_set: Dataset, earlier: Any, hooks: Hooks) -> Booster:
    booster = Booster._of(None, params)
    booster._start(params, train_set, earlier, hooks)
    return booster


def _run(
    model: Any, boosters: Sequence[Booster], first: int, step: Any, callbacks: Any,
    trained: frozenset[str], feval: Any,
) -> Any:  # fmt: skip
    p, params = boosters[0]._training("train").parameters, dict(boosters[0].params)
    can_stop = bool(p.metric or as_functions("feval", feval))
    can_stop &= bool(set(boosters[0].name_valid_sets) - trained)

    def reset(changes: Params) -> Mapping[str, Any]:
        for booster in boosters:
            booster.reset_parameter(changes)
        params.update(changes)
        return params

    def call(callback: Any, progress: Any) -> Any:
        answer = callback(progress)  # in LightGBM, True does not end training
        return answer if isinstance(callback, reset_parameter) else None

    ordered = ordered_callbacks(callbacks, p, can_stop, p.verbosity > 0)
    rounds = range(first, first + p.num_iterations)
    return run_rounds(model, params, rounds, ordered, step, reset, trained, call)
