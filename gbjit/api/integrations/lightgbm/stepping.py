"""The half of LightGBM's Booster that trains: a round at each call of `update`."""

from collections.abc import Callable, Mapping
from typing import Any, Self

import numpy as np

from gbjit.api.boosting import settings
from gbjit.api.boosting.booster import Booster
from gbjit.api.boosting.evaluation import Result, ValidSet, as_functions
from gbjit.api.boosting.gbdt import GBDT
from gbjit.api.boosting.hooks import Hooks
from gbjit.api.boosting.loop import replaced
from gbjit.api.boosting.objectives import make_objective
from gbjit.api.boosting.objectives.custom import LinkedFunction
from gbjit.api.boosting.parameters import BINNING
from gbjit.api.boosting.training import new_gbdt
from gbjit.api.common.arrays import Array
from gbjit.api.integrations.lightgbm import parameters
from gbjit.api.integrations.lightgbm.dataset import Dataset, check_dataset
from gbjit.api.integrations.lightgbm.errors import as_lightgbm_errors
from gbjit.api.integrations.lightgbm.parameters import NO_OBJECTIVE, Params, with_categoricals

_OF_TRAINING = (
    "train_set", "valid_sets", "name_valid_sets", "_gbdt", "_followed", "_hooks", "_fobj",
    "_own_objective",
)  # fmt: skip


class Stepping:
    params: Params
    train_set: Dataset
    valid_sets: list[Dataset]
    name_valid_sets: list[str]
    _model: Booster
    _version: int  # of the training set, when the objective read it
    _gbdt: GBDT | None = None
    _train_data_name = "training"

    def add_valid(self, data: Dataset, name: str) -> Self:
        self._follow(check_dataset(data, "data"), name)
        self.valid_sets.append(data)
        self.name_valid_sets.append(name)
        return self

    def set_train_data_name(self, name: str) -> Self:
        self._train_data_name = name
        return self

    def update(
        self, train_set: Dataset | None = None, fobj: Callable[..., Any] | None = None
    ) -> bool:
        """Run a round, and return whether no tree could split."""
        gbdt, given = self._training("update"), {}
        if fobj is not None and not callable(gbdt.parameters.objective):
            given = {"objective": "none", "metric": gbdt.parameters.metric or "none"}
        if given or train_set not in (None, self.train_set):
            own = self.train_set if train_set is None else train_set
            earlier = self._model if self._model.n_trees else None
            gbdt = self._start(replaced(self.params, given), own, earlier, self._hooks)
        elif self._version != self.train_set.version:
            gbdt.objective = make_objective(gbdt.ds, gbdt.parameters, gbdt.n_threads)
            self._version = self.train_set.version
        self._fobj = self._own_objective if fobj is None else fobj
        return all(tree.n_leaves == 1 for tree in gbdt.advance())

    def rollback_one_iter(self) -> Self:
        self._training("rollback_one_iter").roll_back()
        return self

    @as_lightgbm_errors()
    def reset_parameter(self, params: Mapping[str, Any]) -> Self:
        if params and (gbdt := self._gbdt) is not None:
            changes = parameters.for_training(params)
            if changes.get("objective") in NO_OBJECTIVE and callable(gbdt.parameters.objective):
                del changes["objective"]
            gbdt.reset(settings.changed(gbdt.parameters, changes, gbdt.ds, self._hooks))
        self.params = replaced(self.params, params)
        return self

    def eval(self, data: Dataset, name: str, feval: Any = None) -> list[Result]:
        self._training("eval")
        if check_dataset(data, "data") not in (self.train_set, *self.valid_sets):
            self.add_valid(data, name)
        return self._evaluate(data, name, feval)

    def eval_train(self, feval: Any = None) -> list[Result]:
        self._training("eval_train")
        return self._evaluate(self.train_set, self._train_data_name, feval)

    def eval_valid(self, feval: Any = None) -> list[Result]:
        self._training("eval_valid")
        pairs = zip(self.valid_sets, self.name_valid_sets, strict=True)
        return [result for data, name in pairs for result in self._evaluate(data, name, feval)]

    def free_dataset(self) -> Self:
        """End training, and let go of all that it holds."""
        for name in _OF_TRAINING:
            vars(self).pop(name, None)
        return self

    @as_lightgbm_errors()
    def _start(
        self, params: Params, train_set: Dataset, earlier: Booster | None, hooks: Hooks
    ) -> GBDT:
        ds = check_dataset(train_set, "train_set")._for_training(params, earlier)
        params = replaced(train_set.get_params(), params)
        given = parameters.for_training(params)
        own = given.get("objective")
        if callable(own) or (isinstance(own, str) and own.lower() in NO_OBJECTIVE):
            given["objective"] = LinkedFunction(self._gradients)
            given["objective"].link = own.link if isinstance(own, LinkedFunction) else "identity"
            params = replaced(params, {"objective": "none"})
        if train_set.reference is not None:  # whose bins it has
            given = {k: v for k, v in given.items() if k not in BINNING}
        p = settings.checked(given, ds, None, hooks, True)
        gbdt = new_gbdt(ds, p, hooks, earlier, None)
        if self._gbdt is None:
            self.valid_sets, self.name_valid_sets = [], []
        self._gbdt, params = gbdt, with_categoricals(params, ds._binning)
        self.params, self.train_set, self._model, self._hooks = (
            params,
            train_set,
            gbdt.booster,
            hooks,
        )
        self._own_objective = own if callable(own) else None
        self._version, self._followed = train_set.version, dict[Dataset, tuple[int, ValidSet]]()
        return gbdt

    def _gradients(self, scores: Array, _: Any) -> Any:
        if self._fobj is None:
            raise ValueError("the booster has no objective of its own; give update fobj=")
        pair = self._fobj(scores, self.train_set)
        if isinstance(pair, tuple | list) and all(np.shape(x) == (scores.size,) for x in pair):
            return [np.reshape(flat, scores.shape, order="F") for flat in pair]  # class after class
        return pair

    def _training(self, action: str) -> GBDT:
        if self._gbdt is None:
            raise ValueError(
                f"{action} needs a booster that is in training: one from train with "
                "keep_training_booster=True, or from Booster(params, train_set)"
            )
        return self._gbdt

    def _follow(self, data: Dataset, name: str) -> ValidSet:
        """Anew, if its fields have been set since."""
        gbdt = self._training("add_valid")
        version, valid = self._followed.get(data, (None, None))
        if valid is None or version != data.version:
            is_own = data is self.train_set
            ds = gbdt.ds if is_own else data._for_validation(self.train_set, self._model)
            gbdt.follow({name: ds}, ())
            if valid is not None:
                gbdt.valid_sets.remove(valid)
            self._followed[data] = data.version, (valid := gbdt.valid_sets[-1])
        return valid

    def _evaluate(self, data: Dataset, name: str, feval: Any) -> list[Result]:
        valid = self._follow(data, name)
        valid.name = name
        return valid.evaluate([_on(data, own) for own in as_functions("feval", feval)])


def _on(data: Dataset, feval: Callable[..., Any]) -> Callable[..., Any]:
    return lambda predictions, _: feval(predictions, data)
