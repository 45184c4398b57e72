"""A sum of trees."""

import os
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, Literal, Self, Unpack

import numpy as np

from gbjit.api.boosting import model_file
from gbjit.api.boosting.export import lightgbm_text, peers, xgboost_json
from gbjit.api.boosting.export.fitting import Fitting
from gbjit.api.boosting.export.model import Model
from gbjit.api.boosting.scores import LINKS, MAX_OUTPUTS, linked
from gbjit.api.common.arrays import Array, read_only
from gbjit.api.common.files import replacing
from gbjit.api.common.scalars import (
    as_choice,
    as_flag,
    as_integer,
    as_real,
    check_threads,
    resolve_threads,
)
from gbjit.api.common.versions import check_version, stamped
from gbjit.api.dataset.binning import Binning
from gbjit.api.inputs import readers
from gbjit.api.inputs.arrays import as_floats, as_numbers
from gbjit.api.inputs.settled import Settled
from gbjit.api.matrix.described import MatrixBase
from gbjit.api.trees import forest
from gbjit.api.trees.rows import count_rows, resolve_path
from gbjit.api.trees.tree import Tree

PICKLE_VERSION = model_file.VERSION

Member = tuple[Tree, int | None]  # a tree, and the output that it adds to
Addend = tuple[Tree, Array, int]  # a tree, a line for each leaf, and the first output they add to


class Booster(Settled):
    """A base score plus trees, passed through a link. `train` makes one, and so can you.

    Parameters
    ----------
    base_score : float, or one for each output
    link : {"identity", "sigmoid", "softmax", "exp"}
        The function that turns raw scores into predictions.
    link_scale : float
        Raw scores are multiplied by this before the link: LightGBM's parameter `sigmoid`.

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
    ) -> None:
        base = as_floats(as_numbers("base_score", base_score), np.float64)
        if base.ndim > 1 or not base.size or not np.isfinite(base).all():
            raise ValueError("base_score must be a finite number, or one for each output")
        self._base, self._has_width = base.reshape(-1), base.ndim == 1
        self._link = as_choice("link", link, LINKS)
        self._link_scale = as_real("link_scale", link_scale)
        self._members: list[Member] = []
        # Of each kind of member, the one that reaches furthest: if these fit, all do.
        self._widest: dict[tuple[int, bool], Member] = {}
        self._n_threads: int | None = None
        self._label_idx = 0  # of the training set, for LightGBM to predict files like its own
        self._fitting: Fitting | None = None  # from `train`, for an export's `refit`
        self._best_iteration: int | None = None
        self.evals_result = {}

    @property
    def base_score(self) -> float | Array:
        return read_only(self._base) if self._has_width else float(self._base[0])

    @property
    def link(self) -> str:
        return self._link

    @property
    def link_scale(self) -> float:
        return self._link_scale

    @property
    def best_iteration(self) -> int | None:
        """With early stopping, the number of rounds that `train` kept."""
        return self._best_iteration

    @best_iteration.setter
    def best_iteration(self, n_rounds: int | None) -> None:
        if n_rounds is not None:
            n_rounds = as_integer("best_iteration", n_rounds, 1)
            if len(self._rounds(0, n_rounds, self.n_outputs)) < self.n_trees:
                raise ValueError(
                    f"best_iteration cannot be {n_rounds}, since predict and the exports use all "
                    f"the trees; pass num_iteration={n_rounds} to predict"
                )
        self._best_iteration = n_rounds

    @property
    def trees(self) -> tuple[Tree, ...]:
        """The trees themselves, in order: change one's leaf values, and predictions follow."""
        return tuple(tree for tree, _ in self._members)

    @property
    def n_trees(self) -> int:
        return len(self._members)

    @property
    def n_outputs(self) -> int:
        """As many as `base_score` has; or if that is one number, as the trees reach."""
        return self._width(self._members)

    def append(self, tree: Tree, *, output: int | None = None) -> None:
        """Add a tree, as it is: scale its leaf values by the learning rate first.

        A tree with one value a leaf adds to `output`, which you must give if there are several.
        A tree with vector leaves adds to all the outputs.
        """
        if not isinstance(tree, Tree):
            raise TypeError(f"tree must be a gbjit Tree, not {type(tree).__name__}")
        if output is not None:
            output = as_integer("output", output, 0, MAX_OUTPUTS)
        if self._members:
            _check_same_features(self._members[0][0]._binning, tree._binning)
        new, kind = (tree, output), (tree._values.ndim, output is None)
        members = [new, *self._widest.values()]
        width = self._width(members)
        for member in members:  # `predict` checks them again, since leaf values can be replaced
            _check_fit(*member, width)
        self._widest[kind] = max(self._widest.get(kind, new), new, key=lambda m: _outputs(*m).stop)
        self._members.append(new)

    def predict(
        self,
        X: Any,
        *,
        raw_score: bool = False,
        pred_leaf: bool = False,
        start_iteration: int = 0,
        num_iteration: int | None = None,
        n_threads: int | None = None,
        **file_options: Unpack[readers.FileOptions],
    ) -> Array:
        """Predict for raw values, or for a Dataset with the trees' bins.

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
        start_iteration, num_iteration : int, optional
            The rounds to use, where round i is each output's tree number i. By default, all.
            The base score belongs to round 0.
        **file_options
            For a file that differs from the training file, as in `Dataset`.

        Returns
        -------
        (n_rows,) or (n_rows, n_outputs) array
        """
        X = resolve_path(X, file_options, Booster.predict)
        if (
            isinstance(X, MatrixBase)
            and X.info.base_margin is not None
            and not (raw_score or pred_leaf)
        ):
            raise ValueError(
                "the matrix has a base_margin, which XGBoost would add and predict does not; pass "
                "raw_score=True and add it yourself, or set info.base_margin to None"
            )
        add_up = partial(_sum, X, resolve_threads(n_threads, self._default_threads))
        return self._predict(add_up, raw_score, pred_leaf, start_iteration, num_iteration)

    def _predict(
        self, add_up: Callable[[list[Addend], Array], Array], raw_score: bool, pred_leaf: bool,
        start_iteration: int, num_iteration: int | None,
    ) -> Array:  # fmt: skip
        """`add_up` gives (n_outputs, n_rows) sums, from some trees and each output's start."""
        raw_score, n_outputs = as_flag("raw_score", raw_score), self.n_outputs
        members = self._rounds(start_iteration, num_iteration, n_outputs)
        if as_flag("pred_leaf", pred_leaf):
            addends = [
                (tree, np.arange(tree.n_leaves, dtype=np.int32), i)
                for i, (tree, _) in enumerate(members)
            ]
            return add_up(addends, np.zeros(len(addends), np.int32)).T
        if self._link == "softmax" and n_outputs == 1 and not raw_score:
            raise ValueError("the softmax link needs several outputs; give a base_score for each")
        addends = [(tree, tree._finite_values(), output or 0) for tree, output in members]
        start = np.zeros(n_outputs) + self._base * (start_iteration == 0)
        scores = add_up(addends, start)
        if not raw_score:
            scores = linked(scores, self._link, self._link_scale)
        is_vector = any(tree.leaf_values.ndim == 2 for tree, _ in self._members[:1])
        return scores.T if n_outputs > 1 or self._has_width or is_vector else scores[0]

    def feature_importance(self, importance_type: Literal["split", "gain"] = "split") -> Array:
        """For each feature, how many splits use it, or their total gain."""
        by_gain = as_choice("importance_type", importance_type, ("split", "gain")) == "gain"
        splits = [split for tree in self.trees for _, split in tree.splits]
        features = np.array([split.feature for split in splits], np.intp)
        n_features = max((len(tree._binning.mappers) for tree in self.trees), default=0)
        gains = [split.gain or 0.0 for split in splits] if by_gain else None
        return np.bincount(features, gains, n_features).astype(float if by_gain else int)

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

    def __repr__(self) -> str:
        outputs = f", {self.n_outputs:,} outputs" if self.n_outputs > 1 else ""
        return f"<Booster: {self.n_trees:,} trees{outputs}, {self._link} link>"

    def __getstate__(self) -> dict[str, Any]:
        return stamped(PICKLE_VERSION, booster=self._to_record(), n_threads=self._default_threads)

    def __setstate__(self, state: dict[str, Any]) -> None:
        check_version(state, PICKLE_VERSION)
        vars(self).update(vars(self._from_record(state["booster"])))
        self._n_threads = check_threads(state["n_threads"])

    @property
    def _default_threads(self) -> int | None:
        return self._n_threads or (self._members[0][0]._n_threads if self._members else None)

    def _width(self, members: list[Member]) -> int:
        if self._has_width:
            return len(self._base)
        return max((_outputs(*member).stop for member in members), default=1)

    def _keep(self, n_trees: int) -> None:
        del self._members[n_trees:]

    def _rounds(self, start: Any, count: Any, n_outputs: int) -> list[Member]:
        start = as_integer("start_iteration", start, 0)
        unlimited = count is None or as_integer("num_iteration", count) <= 0  # as in LightGBM
        stop = np.inf if unlimited else start + count
        chosen, n_earlier = [], [0] * n_outputs
        for tree, output in self._members:
            _check_fit(tree, output, n_outputs)  # its leaf values may have been replaced
            outputs = _outputs(tree, output)
            if start <= n_earlier[outputs.start] < stop:
                chosen.append((tree, output))
            for k in outputs:
                n_earlier[k] += 1
        return chosen

    def _exported(self, exact: bool) -> Model:
        n_outputs = self.n_outputs
        members, base = self._rounds(0, None, n_outputs), np.zeros(n_outputs) + self._base
        exact = as_flag("exact", exact)
        return Model(
            members, base, self._link, self._link_scale, exact, self._label_idx, self._fitting
        )

    def _to_record(self) -> dict[str, Any]:
        """Plain lists and dicts, for files and pickles."""
        self._rounds(0, None, self.n_outputs)  # what could not be read again must not be written
        binnings: list[Binning] = []
        trees = []
        for tree, output in self._members:
            if tree._binning not in binnings:
                binnings.append(tree._binning)
            trees.append({"binning": binnings.index(tree._binning), "output": output})
            trees[-1] |= tree._to_record()
        return {
            "base_score": np.asarray(self.base_score).tolist(),
            "link": self._link,
            "link_scale": self._link_scale,
            "best_iteration": self.best_iteration,
            "evals_result": self.evals_result,
            "label_idx": self._label_idx,
            "fitting": self._fitting and self._fitting.to_record(),
            "binnings": [binning.to_record() for binning in binnings],
            "trees": trees,
        }

    @classmethod
    def _from_record(cls, record: Mapping[str, Any]) -> Self:
        booster = cls(**{name: record[name] for name in ("base_score", "link", "link_scale")})
        booster._label_idx = as_integer("label_idx", record.get("label_idx", 0), 0)
        binnings = {
            i: Binning.from_record(own, booster._label_idx)
            for i, own in enumerate(record["binnings"])
        }
        for tree in record["trees"]:
            booster.append(
                Tree._from_record(tree, binnings[tree["binning"]]), output=tree["output"]
            )
        if record["best_iteration"] is not None:
            booster._best_iteration = as_integer("best_iteration", record["best_iteration"], 0)
        if record.get("fitting") is not None:
            booster._fitting = Fitting.from_record(record["fitting"])
        booster.evals_result = {
            set_name: {name: list(map(float, values)) for name, values in metrics.items()}
            for set_name, metrics in record["evals_result"].items()
        }
        return booster


def _outputs(tree: Tree, output: int | None) -> range:
    if tree._values.ndim == 2:
        return range(tree._values.shape[1])
    return range(output or 0, (output or 0) + 1)


def _check_same_features(ours: Binning, theirs: Binning) -> None:
    """A column of an array, and a place in the importances, must mean one thing to all trees."""
    n_ours, n_theirs = len(ours.mappers), len(theirs.mappers)
    if n_ours != n_theirs:
        raise ValueError(f"the tree has {n_theirs:,} features, and the others {n_ours:,}")
    if theirs.feature_names not in (ours.feature_names, None):  # `in` tries identity first
        places = {name: j for j, name in enumerate(ours.feature_names or ())}
        for j, name in enumerate(theirs.feature_names or ()):
            if places.get(name, j) != j:
                raise ValueError(
                    f"the tree has {name!r} as feature {j}, and the others as {places[name]}"
                )


def _check_fit(tree: Tree, output: int | None, n_outputs: int) -> None:
    if tree._values.ndim == 2:
        if output is not None:
            raise ValueError(
                "a tree with vector leaves adds to all the outputs; leave out `output`"
            )
        if (width := tree._values.shape[1]) != n_outputs:
            raise ValueError(f"a tree has {width} values a leaf, but there are {n_outputs} outputs")
    elif output is None and n_outputs > 1:
        raise ValueError(f"there are {n_outputs} outputs, so say which `output` the tree adds to")
    elif output is not None and output >= n_outputs:
        raise IndexError(f"output {output} is out of range for {n_outputs} outputs")


def _sum(X: Any, n_threads: int, addends: list[Addend], start: Array) -> Array:
    if terms := [tree._term(values, output) for tree, values, output in addends]:
        return forest.sum_terms(X, terms, start, n_threads)
    return np.repeat(start[:, None], count_rows(X, n_threads), axis=1)
