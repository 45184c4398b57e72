"""A sum of trees."""

import copy
import os
from collections.abc import Mapping, Sequence
from typing import Any, Literal, Self, Unpack

import numpy as np

from gbjit.api.boosting import imports, model_file, refitting
from gbjit.api.boosting.ensemble import Ensemble
from gbjit.api.boosting.export import lightgbm_text, peers, xgboost_json
from gbjit.api.boosting.export.fitting import Fitting
from gbjit.api.boosting.export.model import Model
from gbjit.api.boosting.members import Member
from gbjit.api.boosting.prediction import INTERACTIONS, LEAVES, kind_of
from gbjit.api.common import scalars
from gbjit.api.common.arrays import Array, read_only
from gbjit.api.common.files import replacing
from gbjit.api.common.scalars import as_choice, as_flag, as_integer
from gbjit.api.common.versions import check_version, stamped
from gbjit.api.dataset.binning import Binning, HasBins
from gbjit.api.inputs import readers
from gbjit.api.inputs.settled import Settled
from gbjit.api.matrix.described import MatrixBase
from gbjit.api.trees.explaining import explain
from gbjit.api.trees.rows import resolve_path
from gbjit.api.trees.split_list import joined_records
from gbjit.api.trees.structure import node_frame, without_stats
from gbjit.api.trees.tree import Tree, tree_of
from gbjit.kernels.prediction.public import PackedBooster

PICKLE_VERSION = model_file.VERSION


class Booster(Settled, HasBins):
    """A base score plus trees, passed through a link. `train` makes one, and so can you.

    `booster[10:20]` is a booster with copies of those rounds, and `booster[3]` with one. The base
    score belongs to round 0.

    Parameters
    ----------
    base_score : float, or one for each output
    link : str
        The function that turns raw scores into predictions: "identity", "sigmoid", "softmax",
        "exp", "softplus" or "signed_square"; or for XGBoost's models "step", "argmax" or "sort".
    link_scale : float
        Raw scores are multiplied by this before the link: LightGBM's parameter `sigmoid`.
    average_output : bool
        Also divide them by the number of rounds, as LightGBM's random forests do.
    num_parallel_tree : int
        The trees that each output has in one round.

    Attributes
    ----------
    evals_result : dict
        From `train`, `evals_result[set's name][metric's name]` lists each round's value.

    Examples
    --------
    >>> from gbjit import Dataset
    >>> tree = Tree(Dataset([[1.0], [2.0]]))
    >>> tree.leaf_values = [0.5]
    >>> booster = Booster(base_score=10)
    >>> booster.append(tree)
    >>> booster.predict([[7.0]])
    array([10.5])
    """

    evals_result: dict[str, dict[str, list[float]]] = {}  # noqa: RUF012 - each gets its own

    def __init__(
        self,
        *,
        base_score: float | Sequence[float] | Array = 0.0,
        link: str = "identity",
        link_scale: float = 1.0,
        average_output: bool = False,
        num_parallel_tree: int = 1,
    ) -> None:
        self._ensemble = Ensemble(base_score, link, link_scale, average_output, num_parallel_tree)
        self._label_idx = 0  # of the training set, for LightGBM to predict files like its own
        self._fitting: Fitting | None = None  # for `refit`, ours or an export's
        self._best_iteration: int | None = None
        # For metrics of probabilities. A user's objective has no link, but an init_model may.
        self._chances = self._ensemble.link, self._ensemble.link_scale
        self.evals_result = {}

    @property
    def base_score(self) -> Any:
        """A float, or a read-only array with one for each output. It can be set."""
        base = self._ensemble.base
        return read_only(base) if self._ensemble.has_width else float(base[0])

    @base_score.setter
    def base_score(self, given: float | Sequence[float] | Array) -> None:
        self._ensemble.set_base(given)

    @property
    def link(self) -> str:
        return self._ensemble.link

    @property
    def link_scale(self) -> float:
        return self._ensemble.link_scale

    @property
    def average_output(self) -> bool:
        return self._ensemble.average_output

    @property
    def num_parallel_tree(self) -> int:
        return self._ensemble.n_parallel

    @property
    def best_iteration(self) -> int | None:
        """With early stopping, the last round that `train` kept, counted from 1."""
        return self._best_iteration

    @best_iteration.setter
    def best_iteration(self, n_rounds: int | None) -> None:
        if n_rounds is not None:
            n_rounds = as_integer("best_iteration", n_rounds, 1)
            if n_rounds < self.n_rounds:
                raise ValueError(
                    f"best_iteration cannot be {n_rounds}, since predict and the exports use all "
                    f"the trees; pass num_iteration={n_rounds} to predict"
                )
        self._best_iteration = n_rounds

    @property
    def trees(self) -> tuple[Tree, ...]:
        """The trees themselves, in order: change one's leaf values, and predictions follow."""
        return tuple(member.tree for member in self._members)

    @property
    def feature_names(self) -> tuple[str, ...] | None:
        """The names that its first tree has for the features, if any."""
        return self._members[0].data.binning.feature_names if self._members else None

    @property
    def n_trees(self) -> int:
        return len(self._members)

    @property
    def n_rounds(self) -> int:
        """Round i is each output's tree number i, or its group number i of `num_parallel_tree`."""
        return self._ensemble.n_rounds

    @property
    def n_outputs(self) -> int:
        """As many as `base_score` has; or if that is one number, as the trees reach."""
        return self._ensemble.n_outputs

    def append(self, tree: Tree, *, output: int | None = None) -> None:
        """Add a tree, as it is: scale its leaf values by the learning rate first.

        A tree with one value a leaf adds to `output`, which you must give if there are several.
        A tree with vector leaves adds to all the outputs.
        """
        self._ensemble.append(tree, output)

    def insert(self, index: int, tree: Tree, *, output: int | None = None) -> None:
        """As `append`, but so that it becomes `trees[index]`. Later trees may change rounds."""
        at = self.n_trees if as_integer("index", index) == self.n_trees else self._place(index)
        self._ensemble.splice(at, at, (tree, output))
        self._best_iteration = None

    def replace(self, index: int, tree: Tree) -> Tree:
        """Put a tree in the place of `trees[index]`, for the same output, and return that one."""
        old = self._members[at := self._place(index)]
        self._ensemble.splice(at, at + 1, (tree, old.output))
        return old.tree

    def remove(self, index: int) -> Tree:
        """Take out `trees[index]`, and return it. Its output's later trees move up a round."""
        old = self._members[at := self._place(index)]
        self._ensemble.splice(at, at + 1)
        self._best_iteration = None
        return old.tree

    def __getitem__(self, rounds: int | slice) -> "Booster":
        numbers = self._ensemble.round_numbers()
        whole = range(max(numbers, default=-1) + 1)
        if isinstance(rounds, slice):
            chosen = whole[rounds]
        else:
            chosen = whole[(first := _from_either_end("round", rounds, len(whole))) : first + 1]
        if chosen.step < 0:
            raise ValueError("a slice of rounds must go forwards")
        base = self._ensemble.base_from(chosen.start)
        kept = [m for m, number in zip(self._members, numbers, strict=True) if number in chosen]
        return self._like(base if self._ensemble.has_width or len(base) > 1 else base[0], kept)

    def predict(
        self,
        X: Any,
        *,
        raw_score: bool = False,
        pred_leaf: bool = False,
        pred_contrib: bool = False,
        pred_interactions: bool = False,
        start_iteration: int = 0,
        num_iteration: int | None = None,
        n_threads: int | None = None,
        **file_options: Unpack[readers.FileOptions],
    ) -> Any:
        """Predict for raw values, or for a Dataset that has the trees' bins or has kept its values.

        Parameters
        ----------
        X : 2-D array, SciPy sparse matrix, data frame, DMatrix, Dataset, QuantileDMatrix or path
            An absent sparse entry is zero, unless `X` is a DMatrix or the trees were grown on
            one. No `init_score` is added, as in LightGBM, and a matrix with a `base_margin` needs
            `raw_score`. A text or Parquet file is read as the training file was, and may lack its
            label, weight, group and ignored columns.
        raw_score : bool
            Leave out the link.
        pred_leaf : bool
            Return instead each row's leaf in each tree, as (n_rows, n_trees) int32.
        pred_contrib : bool
            Return instead SHAP values, (n_rows, n_outputs * (n_features + 1)): for each output,
            one for each feature and then the expected raw score. They add up to the raw score.
            For a SciPy matrix they come as one too, or as a list with one for each output.
        pred_interactions : bool
            Return instead SHAP interactions, (n_rows, n_features + 1, n_features + 1), with an
            axis for the outputs after the first if there are several. A square's rows add up to
            the SHAP values.
        start_iteration, num_iteration : int, optional
            The rounds to use; see `n_rounds`. By default, all. The base score belongs to round 0.
        **file_options
            For a file that differs from the training file, as in `Dataset`.

        Returns
        -------
        (n_rows,) or (n_rows, n_outputs) array
        """
        kind = kind_of(raw_score, pred_leaf, pred_contrib, pred_interactions)
        if file_options or type(X) is not np.ndarray:
            X = resolve_path(X, file_options, Booster.predict)
            has_margin = isinstance(X, MatrixBase) and X.info.base_margin is not None
            if has_margin and not (raw_score or kind == LEAVES):
                raise ValueError(
                    "the matrix has a base_margin, which XGBoost would add and predict does not; "
                    "pass raw_score=True and add it yourself, or set info.base_margin to None"
                )
        rounds = self._ensemble.rounds(start_iteration, num_iteration)
        if kind < LEAVES:
            sums = rounds.predictor.sums(X, rounds.start, n_threads, rounds.default_threads)
            return rounds.finish(sums, kind)
        n_threads = scalars.resolve_threads(n_threads, rounds.default_threads)
        if kind == LEAVES:
            return rounds.predictor.leaves(X, n_threads).T
        base, n_features = rounds.start[:, 0], rounds.explained_features()
        return explain(rounds.predictor, X, base, n_features, kind == INTERACTIONS, n_threads)

    def refit(
        self,
        X: Any,
        y: Any = None,
        *,
        decay_rate: float = 0.9,
        weight: Any = None,
        group: Any = None,
        init_score: Any = None,
        n_threads: int | None = None,
        **params: Any,
    ) -> "Booster":
        """A new booster with these splits, and leaves that have moved towards other rows.

        Parameters
        ----------
        X, y, weight, group, init_score
            The rows, as for `predict`, and their fields. A Dataset brings its own.
        decay_rate : float
            The share of its old value that a leaf keeps.
        **params
            Those of `train` for the objective and the leaves, in place of the booster's. One that
            comes neither from `train` nor from LightGBM needs `objective` and `learning_rate`.

        Examples
        --------
        >>> from gbjit import Dataset, train
        >>> X = np.linspace(0, 1, 100)[:, None]
        >>> booster = train({}, Dataset(X, X[:, 0] > 0.5), 50)
        >>> booster.refit(X, 10 + (X[:, 0] > 0.5), decay_rate=0).predict([[0.9]]).round(1)
        array([11.])
        """
        booster = self._like(self.base_score, self._members)
        n_threads = scalars.resolve_threads(n_threads, self._ensemble.default_threads)
        leaves = self.predict(X, pred_leaf=True, n_threads=n_threads).T
        info = refitting.fields_of(X, leaves.shape[1], y, weight, group, init_score)
        booster._fitting = refitting.refit(
            booster._ensemble, self._fitting, X, leaves, info, decay_rate, params, n_threads
        )
        return booster

    def pack(self) -> PackedBooster:
        """A copy of the booster as it is now, for `gbjit.kernels.predict` in compiled code."""
        return self._ensemble.rounds(0, None).pack()

    def without_stats(self) -> "Booster":
        """A copy to save or export after private training: no sums, counts, gains or metrics.

        It keeps the base score, the leaf values and the bins, which must be private themselves.
        """
        booster = self._like(self.base_score, [])
        bare = [(without_stats(member.data), member.output) for member in self._members]
        booster._ensemble.hold([Member(tree_of(data), data, output) for data, output in bare])
        return booster

    def feature_importance(self, importance_type: Literal["split", "gain"] = "split") -> Array:
        """For each feature, how many splits use it, or their total gain."""
        by_gain = as_choice("importance_type", importance_type, ("split", "gain")) == "gain"
        splits = joined_records(member.data.splits.table() for member in self._members)
        n_features = self._members[0].data.binning.n_features if self._members else 0
        gains = splits["gain"] if by_gain else None
        return np.bincount(splits["feature"], gains, n_features).astype(float if by_gain else int)

    def trees_to_dataframe(self, *, backend: str = "pandas") -> Any:
        """All the trees' nodes as in `Tree.to_dataframe`, after the columns `tree` and `output`."""
        trees = [member.data for member in self._members]
        return node_frame(trees, backend, [member.output or 0 for member in self._members])

    def save(
        self,
        path: str | os.PathLike[str],
        *,
        format: Literal["gbjit", "lightgbm", "xgboost"] = "gbjit",
        exact: bool = True,
    ) -> None:
        """Write the booster to a file. If that fails, an earlier file stays as it was.

        Parameters
        ----------
        path : str or path
        format : {"gbjit", "lightgbm", "xgboost"}
            Our own JSON, which alone `load` reads; LightGBM's text model; or XGBoost's JSON model.
            Writing needs neither library.
        exact : bool
            For the other libraries' formats, as in `to_lightgbm` and `to_xgboost`.
        """
        chosen = as_choice("format", format, ("gbjit", "lightgbm", "xgboost"))
        if chosen == "gbjit":
            if not as_flag("exact", exact):
                raise ValueError('exact=False is for the formats "lightgbm" and "xgboost"')
            model_file.write(path, self._to_record())
            return
        if chosen == "xgboost" and os.fspath(path).lower().endswith(".ubj"):
            raise ValueError("the model is JSON, but XGBoost reads .ubj as UBJSON; name it .json")
        encode = lightgbm_text.encode if chosen == "lightgbm" else xgboost_json.encode
        content = encode(self._exported(exact))
        with replacing(path) as file:
            file.write(content)

    def to_lightgbm(self, *, exact: bool = True) -> Any:
        """The same model as a `lightgbm.Booster`. What LightGBM cannot hold is an error.

        Parameters
        ----------
        exact : bool
            Refuse a model that LightGBM would read otherwise, as it does the absent entries of a
            sparse DMatrix. And if a number other than 0 counts as missing, copy subtrees so that
            it takes NaN's way. With False nothing is checked or copied, and you must give the
            result NaN in place of such entries and numbers.

        Returns
        -------
        lightgbm.Booster

        Examples
        --------
        >>> from gbjit import Dataset
        >>> booster = Booster(base_score=10)
        >>> booster.append(Tree(Dataset([[1.0], [2.0]])))
        >>> booster.to_lightgbm().predict(np.array([[7.0]]))
        array([10.])
        """
        return peers.lightgbm_booster(lightgbm_text.encode(self._exported(exact)))

    def to_xgboost(self, *, exact: bool = True) -> Any:
        """The same model, for float32 input, as an `xgboost.Booster`.

        What XGBoost cannot hold is an error. Its margins are our raw scores times `link_scale`.

        Parameters
        ----------
        exact : bool
            Refuse a model that XGBoost would read otherwise: one that parts 0 from NaN in sparse
            data, or has bins that float32 merges. And if a number counts as missing, copy subtrees
            so that it takes NaN's way. With False nothing is checked or copied, and you must give
            the result dense data, with NaN in place of such numbers.

        Returns
        -------
        xgboost.Booster

        Examples
        --------
        >>> from gbjit import Dataset
        >>> booster = Booster(base_score=10)
        >>> booster.append(Tree(Dataset([[1.0], [2.0]])))
        >>> booster.to_xgboost().inplace_predict(np.array([[7.0]]))
        array([10.], dtype=float32)
        """
        return peers.xgboost_booster(xgboost_json.encode(self._exported(exact)))

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read a file from `save`. All of it is checked, and nothing in it is executed."""
        return model_file.read(path, cls._from_record)

    @classmethod
    def from_lightgbm(cls, model: Any) -> Self:
        """Import a model of LightGBM, which need not be installed. What cannot be held is an error.

        Parameters
        ----------
        model : lightgbm.Booster, a fitted estimator, a path, or the bytes of such a file
            After early stopping, an object gives the rounds that its own `predict` uses.

        Examples
        --------
        >>> import lightgbm
        >>> X = np.linspace(0, 1, 100)[:, None]
        >>> theirs = lightgbm.train({"verbose": -1}, lightgbm.Dataset(X, X[:, 0]), 5)
        >>> np.allclose(Booster.from_lightgbm(theirs).predict(X), theirs.predict(X))
        True
        """
        return cls._imported(imports.from_lightgbm(model))

    @classmethod
    def from_xgboost(cls, model: Any) -> Self:
        """Import a model of XGBoost, which need not be installed. What cannot be held is an error.

        Parameters
        ----------
        model : xgboost.Booster, a fitted estimator, a path, or the bytes of such a file
            The file is JSON or UBJSON. An estimator also gives its `missing`, and after early
            stopping, the rounds that its own `predict` uses.
        """
        return cls._imported(imports.from_xgboost(model))

    def __repr__(self) -> str:
        outputs = f", {self.n_outputs:,} outputs" if self.n_outputs > 1 else ""
        return f"<Booster: {self.n_trees:,} trees{outputs}, {self.link} link>"

    def __copy__(self) -> "Booster":
        booster = self._like(self.base_score, self._members)
        booster._best_iteration = self._best_iteration
        booster.evals_result = copy.deepcopy(self.evals_result)
        return booster

    def __deepcopy__(self, _: Any) -> "Booster":
        return self.__copy__()

    def __getstate__(self) -> dict[str, Any]:
        return stamped(
            PICKLE_VERSION, booster=self._to_record(), n_threads=self._ensemble.default_threads
        )

    def __setstate__(self, state: dict[str, Any]) -> None:
        check_version(state, PICKLE_VERSION)
        vars(self).update(vars(self._from_record(state["booster"], state["version"])))
        self._ensemble.n_threads = scalars.check_threads(state["n_threads"])

    @property
    def _members(self) -> list[Member]:
        return self._ensemble.members

    def _reference_bins(self) -> Binning:
        binnings = [member.data.binning for member in self._members]
        if not binnings or binnings.count(binnings[0]) < len(binnings):
            raise ValueError(
                "as a reference, a booster needs trees that all have the same bins; "
                "else give one of its trees"
            )
        return binnings[0]

    def _keep_best(self, n_rounds: int) -> None:
        pairs = zip(self._members, self._ensemble.round_numbers(), strict=True)
        self._ensemble.hold([member for member, number in pairs if number < n_rounds])
        self._best_iteration = n_rounds

    def _place(self, index: Any) -> int:
        return _from_either_end("tree", index, self.n_trees)

    def _like(self, base_score: Any, members: list[Member]) -> "Booster":
        """With copies of these trees, and no record of training."""
        booster = object.__new__(type(self))
        Booster.__init__(booster, **self._settings() | {"base_score": base_score})
        booster._ensemble.n_threads = self._ensemble.default_threads
        booster._label_idx, booster._fitting = self._label_idx, self._fitting
        copies = [(member.data.copy(), member.output) for member in members]
        booster._ensemble.hold([Member(tree_of(data), data, output) for data, output in copies])
        return booster

    def _settings(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _SETTINGS}

    def _exported(self, exact: bool) -> Model:
        members = [(member.tree, member.output) for member in self._members]
        base, n_averaged = self._ensemble.base_from(0), self.n_rounds * self.average_output
        return Model(
            members, base, self.link, self.link_scale, as_flag("exact", exact), self._label_idx,
            self._fitting, n_averaged, self.num_parallel_tree,
        )  # fmt: skip

    @classmethod
    def _imported(cls, model: imports.Imported) -> Self:
        booster = cls(**model.settings)
        booster._label_idx, booster._fitting = model.label_idx, model.fitting
        pairs = zip(model.trees, model.outputs, strict=True)
        booster._ensemble.hold([Member(tree_of(data), data, output) for data, output in pairs])
        return booster

    def _to_record(self) -> dict[str, Any]:
        """Plain lists, dicts and bytes, for files and pickles."""
        self._ensemble.round_numbers()  # what could not be read again must not be written
        return self._settings() | {
            "base_score": np.asarray(self.base_score).tolist(),
            "best_iteration": self.best_iteration,
            "evals_result": self.evals_result,
            "label_idx": self._label_idx,
            "fitting": self._fitting and self._fitting.to_record(),
            **model_file.record_of(self._members),
        }

    @classmethod
    def _from_record(cls, record: Mapping[str, Any], version: int) -> Self:
        booster = cls(**{name: record[name] for name in _SETTINGS[: 3 if version < 5 else None]})
        booster._label_idx = as_integer("label_idx", record.get("label_idx", 0), 0)
        booster._ensemble.hold(model_file.members_of(record, version, booster._label_idx))
        if record["best_iteration"] is not None:
            booster._best_iteration = as_integer("best_iteration", record["best_iteration"], 0)
        if record.get("fitting") is not None:
            booster._fitting = fitting = Fitting.from_record(record["fitting"])
            for member in booster._members if version < 6 else ():
                member.data.shrinkage = fitting.learning_rate
        booster.evals_result = {
            set_name: {name: list(map(float, values)) for name, values in metrics.items()}
            for set_name, metrics in record["evals_result"].items()
        }
        return booster


_SETTINGS = "base_score", "link", "link_scale", "average_output", "num_parallel_tree"


def _from_either_end(name: str, value: Any, size: int) -> int:
    if not -size <= (index := as_integer(name, value)) < size:
        raise IndexError(f"{name} {index} is out of range for {size:,} {name}s")
    return index % size
