"""LightGBM's Booster. Pickles name this module, so it must keep its path."""

import copy
import json
import os
from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec
from typing import Any, Self

import numpy as np

from gbjit.api.boosting import booster as core
from gbjit.api.boosting.early_exit import scores_until_clear
from gbjit.api.boosting.export import lightgbm_text
from gbjit.api.boosting.export.fitting import PARAMETERS
from gbjit.api.boosting.hooks import Hooks
from gbjit.api.boosting.loop import replaced
from gbjit.api.boosting.prediction import RAW_SCORES, SCORES
from gbjit.api.common.arrays import Array
from gbjit.api.common.files import blaming, opened, replacing
from gbjit.api.common.notices import notify
from gbjit.api.common.scalars import as_index, as_integer, as_leaf, as_real
from gbjit.api.common.versions import check_version, stamped
from gbjit.api.inputs.selection import feature_mask, is_auto
from gbjit.api.integrations.lightgbm import fields, parameters, tables
from gbjit.api.integrations.lightgbm.dataset import Dataset
from gbjit.api.integrations.lightgbm.errors import as_lightgbm_errors
from gbjit.api.integrations.lightgbm.model_text import ModelText, node_rows
from gbjit.api.integrations.lightgbm.parameters import Params
from gbjit.api.integrations.lightgbm.stepping import Stepping
from gbjit.api.trees.rules.extra_trees import shuffled

PICKLE_VERSION = 1

_PICKLED = "params", "best_iteration", "best_score", "_model", "_source", "_train_data_name"
_CAN_EXIT_EARLY = "binary", "multiclass", "multiclassova", "lambdarank", "rank_xendcg"
_SHUFFLE_SEED = 17


class Booster(Stepping):
    """As `lightgbm.Booster`, and with `train_set` it takes the hooks of `gbjit.train`.

    `to_gbjit()` gives the `gbjit.Booster` behind it.
    """

    # The file that it was read from, while the model is unchanged. It has more than we import.
    _source: bytes | None = None

    def __init__(
        self, params: Params | None = None, train_set: Dataset | None = None,
        model_file: str | os.PathLike[str] | None = None, model_str: str | None = None,
        **hooks: Any,
    ) -> None:  # fmt: skip
        self._begin()
        if train_set is not None:
            self._start(
                {} if params is None else params, train_set, None, Hooks.of(hooks, "Booster")
            )
            return
        if hooks or (model_file is None and model_str is None):
            raise TypeError(
                "Booster needs train_set, for which hooks are; model_file; or model_str"
            )
        if model_file is not None:
            with (
                as_lightgbm_errors(),
                opened(model_file) as file,
                blaming(f"cannot load {model_file}"),
            ):
                self._load(file.read())
        else:
            self.model_from_string(model_str or "")
        if params:
            notify("params has no effect on a model that is loaded, which brings its own")
        self.params = parameters.as_loaded(self._text().parameters)

    def to_gbjit(self) -> core.Booster:
        """A copy of the rounds that `predict` uses."""
        return self._model[: self._rounds(0, None).stop]

    @property
    def pandas_categorical(self) -> list[list[Any]] | None:
        binning = self._binning
        lists = [
            binning.levels[j] for j in sorted(binning.levels)
        ] or binning.origin.unplaced_levels
        return list(map(list, lists)) or None

    def predict(
        self, data: Any, start_iteration: int = 0, num_iteration: int | None = None,
        raw_score: bool = False, pred_leaf: bool = False, pred_contrib: bool = False,
        data_has_header: bool = False, validate_features: bool | None = None, **kwargs: Any,
    ) -> Any:  # fmt: skip
        """A frame's columns are matched by name, unless `validate_features` is given."""
        if isinstance(data, Dataset):
            raise TypeError("predict takes raw data, not a Dataset")
        rounds, model = self._rounds(start_iteration, num_iteration), self._model
        pred_interactions = kwargs.pop("pred_interactions", False)
        n_threads, early_exit = parameters.for_predict(kwargs)
        options: Params = {"n_threads": n_threads} | ({"header": True} if data_has_header else {})
        data = self._arranged(data, validate_features)
        if early_exit and len(rounds) and not (pred_leaf or pred_contrib) and self._can_exit_early:
            scores = scores_until_clear(model, data, rounds, *early_exit, **options)
            whole = model._ensemble.rounds(0, None)
            return whole.finish(scores, RAW_SCORES if raw_score else SCORES)
        return model.predict(
            data, raw_score=raw_score, pred_leaf=pred_leaf, pred_contrib=pred_contrib,
            pred_interactions=pred_interactions, start_iteration=rounds.start,
            num_iteration=None if rounds.stop == model.n_rounds else len(rounds), **options,
        )  # fmt: skip

    def refit(
        self, data: Any, label: Any, decay_rate: float = 0.9, reference: Dataset | None = None,
        weight: Any = None, group: Any = None, init_score: Any = None, feature_name: Any = "auto",
        categorical_feature: Any = "auto", dataset_params: Params | None = None,
        free_raw_data: bool = True, validate_features: bool | None = None, **kwargs: Any,
    ) -> "Booster":  # fmt: skip
        """The arguments for bins have no effect on the result, whose splits are this model's."""
        listed = parameters.for_training(self.params).get("categorical_feature")
        if listed is not None and not is_auto(categorical_feature):
            features = self.num_feature(), self.feature_name()
            if (
                feature_mask(listed, *features) != feature_mask(categorical_feature, *features)
            ).any():
                raise ValueError("refit cannot change categorical_feature")
        given = parameters.for_training(dataset_params)
        model = self._model.refit(
            self._arranged(data, validate_features), label, decay_rate=decay_rate, weight=weight,
            group=group, init_score=init_score, n_threads=parameters.for_predict(kwargs)[0],
            **{name: given[name] for name in given.keys() & PARAMETERS},
        )  # fmt: skip
        params = replaced(self.params, dataset_params or {})
        listed = parameters.for_training(params).get("categorical_feature")
        booster = self._of(
            model, replaced(params, {"categorical_column": listed} if listed else {})
        )
        booster.train_set = Dataset(
            data, label, reference, weight, group, init_score, feature_name, categorical_feature,
            booster.params, free_raw_data,
        )  # fmt: skip
        return booster

    def model_to_string(
        self, num_iteration: int | None = None, start_iteration: int = 0,
        importance_type: str = "split",
    ) -> str:  # fmt: skip
        return self._part(start_iteration, num_iteration).text(importance_type)

    def save_model(
        self, filename: str | os.PathLike[str], num_iteration: int | None = None,
        start_iteration: int = 0, importance_type: str = "split",
    ) -> Self:  # fmt: skip
        text = self.model_to_string(num_iteration, start_iteration, importance_type)
        with as_lightgbm_errors(), replacing(filename) as file:
            file.write(text.encode())
        return self

    def model_from_string(self, model_str: str) -> Self:
        self._load(model_str.encode())
        return self.free_dataset()

    def dump_model(
        self, num_iteration: int | None = None, start_iteration: int = 0,
        importance_type: str = "split", object_hook: Callable[..., Any] | None = None,
    ) -> dict[str, Any]:  # fmt: skip
        first = max(start_iteration, 0) * self.num_model_per_iteration()
        nested = self._part(start_iteration, num_iteration).nested(importance_type, first)
        return json.loads(json.dumps(nested), object_hook=object_hook) if object_hook else nested

    def trees_to_dataframe(self) -> Any:
        return import_module("pandas").DataFrame(node_rows(self.dump_model()))

    def get_split_value_histogram(
        self, feature: int | str, bins: Any = None, xgboost_style: bool = False
    ) -> Any:
        nodes = node_rows(self.dump_model())
        names = dict(enumerate(self.feature_name()))
        wanted = feature if isinstance(feature, str) else names.get(feature, "")
        pairs = zip(nodes["split_feature"], nodes["threshold"], strict=True)
        values = [threshold for name, threshold in pairs if name == wanted]
        if any(isinstance(value, str) for value in values):
            raise ValueError(f"feature {feature!r} is categorical, so its splits have no values")
        if bins is None or (xgboost_style and isinstance(bins, int)):
            bins = max(1, min(len(set(values)), len(values) if bins is None else bins))
        counts, edges = np.histogram(values, bins)
        if not xgboost_style:
            return counts, edges
        table = np.column_stack([edges[1:], counts])[counts > 0]
        if find_spec("pandas") is None:
            return table
        return import_module("pandas").DataFrame(table, columns=["SplitValue", "Count"])

    def feature_importance(
        self, importance_type: Any = "split", iteration: int | None = None
    ) -> Array:
        stop, model = self._rounds(0, iteration).stop, self._model
        sizes = (model if stop == model.n_rounds else model[:stop]).feature_importance(
            importance_type
        )
        sizes = sizes if len(sizes) else np.zeros(self.num_feature(), sizes.dtype)
        return sizes.astype(np.int32) if sizes.dtype.kind == "i" else sizes

    def feature_name(self) -> list[str]:
        return fields.spelled(self._binning.feature_names, self.num_feature())

    def num_feature(self) -> int:
        return self._binning.n_features

    def num_trees(self) -> int:
        return self._model.n_trees

    def num_model_per_iteration(self) -> int:
        return self._model.n_outputs

    def current_iteration(self) -> int:
        return self._model.n_rounds

    def lower_bound(self) -> float:
        return float(sum(tree.values.min() for tree in self._whole_trees()))

    def upper_bound(self) -> float:
        return float(sum(tree.values.max() for tree in self._whole_trees()))

    def get_leaf_output(self, tree_id: int, leaf_id: int) -> float:
        tree = self._whole_trees()[as_index("tree", tree_id, self.num_trees())]
        return float(tree.values[as_leaf(leaf_id, tree.n_leaves)])

    def set_leaf_output(self, tree_id: int, leaf_id: int, value: float) -> Self:
        """In training, the scores do not follow, as in LightGBM."""
        tree = self._whole_trees()[as_index("tree", tree_id, self.num_trees())]
        values = tree.values.copy()
        values[as_leaf(leaf_id, tree.n_leaves)] = as_real("value", value)
        tree.set_values(values)
        self._source = None
        return self

    def shuffle_models(self, start_iteration: int = 0, end_iteration: int = -1) -> Self:
        """It ends training, whose last round would no longer be the last."""
        self._whole_trees()
        ensemble, order = self._model._ensemble, np.arange(self.current_iteration())
        span = slice(max(start_iteration, 0), end_iteration if end_iteration > 0 else None)
        order[span] = shuffled(order[span], _SHUFFLE_SEED)
        places = order.argsort()[ensemble.round_numbers()].argsort(kind="stable")
        ensemble.hold([ensemble.members[t] for t in places])
        self._source = None
        return self.free_dataset()

    def __repr__(self) -> str:
        return f"<lightgbm.{repr(self._model)[1:]}"

    def __copy__(self) -> "Booster":
        twin = self._of(copy.copy(self._model), dict(self.params))
        twin.best_iteration, twin._source = self.best_iteration, self._source
        twin.best_score = copy.deepcopy(self.best_score)
        return twin

    def __deepcopy__(self, _: Any) -> "Booster":
        return self.__copy__()

    def __getstate__(self) -> dict[str, Any]:
        own = {
            k: v for k, v in vars(self).items() if k[0] != "_" and not k.endswith(("set", "sets"))
        }
        return stamped(PICKLE_VERSION, attributes=own | {k: getattr(self, k) for k in _PICKLED})

    def __setstate__(self, state: dict[str, Any]) -> None:
        check_version(state, PICKLE_VERSION)
        self._begin()
        vars(self).update(state["attributes"])

    @classmethod
    def _of(cls, model: Any, params: Params) -> Self:
        booster = cls.__new__(cls)
        booster._begin()
        booster._model, booster.params = model, params
        return booster

    def _begin(self) -> None:
        self.best_iteration = -1
        self.best_score: dict[str, dict[str, float]] = {}

    def _load(self, content: bytes) -> None:
        self._model, self._source = core.Booster.from_lightgbm(content), content

    @property
    def _binning(self) -> Any:
        if members := self._model._members:
            return members[-1].data.binning
        return self._training("a model without trees has no features, so this").ds._binning

    @property
    def _can_exit_early(self) -> bool:
        fitting = self._model._fitting
        return (
            bool(fitting and fitting.objective in _CAN_EXIT_EARLY)
            and not self._model.average_output
        )

    def _arranged(self, data: Any, validate_features: bool | None) -> Any:
        if validate_features is None and not hasattr(data, "iloc"):
            return data
        names = self._binning.known.names
        if validate_features is None and not tables.is_in_order(data, names, self.feature_name):
            return data
        return tables.by_position(data, names, bool(validate_features))

    def _rounds(self, start: int, count: int | None) -> range:
        """By default, up to the best one."""
        start = max(as_integer("start_iteration", start), 0)
        if count is None:
            count = -1 if start else self.best_iteration
        count, n_rounds = as_integer("num_iteration", count), self._model._ensemble.n_rounds
        return range(start, min(start + count, n_rounds) if count > 0 else n_rounds)

    def _text(self) -> ModelText:
        if self._source is not None:
            return ModelText.of(self._source)
        text = ModelText.of(lightgbm_text.encode(self._model._exported(True)))
        given = parameters.for_training(self.params)
        given = {
            k: v for k, v in given.items() if k not in text.parameters.keys() - {"learning_rate"}
        }
        if directions := text.parameters.get("monotone_constraints"):
            text.header["monotone_constraints"] = " ".join(map(str, directions))
        return text._replace(parameters=text.parameters | given)

    def _part(self, start: int, count: int | None) -> ModelText:
        return self._text().rounds(start, self.best_iteration if count is None else count)

    def _whole_trees(self) -> list[Any]:
        """LightGBM has no base score: its first round takes it in."""
        ensemble = self._model._ensemble
        if any(member.data.width for member in ensemble.members):
            raise ValueError("LightGBM has no vector leaves; use to_gbjit()")
        if ensemble.members and (base := ensemble.base_from(0)).any():
            for member in ensemble.members[: len(base)]:
                member.data.take_in(base[member.output or 0])
            ensemble.set_base(0.0)
        return [member.data for member in ensemble.members]
