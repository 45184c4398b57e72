"""`cv`: a booster for each fold, trained in step."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from gbjit.api.boosting.booster import Booster
from gbjit.api.boosting.callbacks import Progress, record
from gbjit.api.boosting.evaluation import Function, over_folds
from gbjit.api.boosting.folds import folds_of
from gbjit.api.boosting.gbdt import GBDT
from gbjit.api.boosting.hooks import Hooks
from gbjit.api.boosting.loop import TrainingLoop
from gbjit.api.boosting.parameters import Parameters
from gbjit.api.boosting.training import new_gbdt
from gbjit.api.common.scalars import as_flag
from gbjit.api.dataset.dataset import Dataset, check_dataset

_FOR_CLASSES = "binary", "multiclass", "multiclassova"


def cv(
    params: Mapping[str, Any],
    train_set: Dataset,
    num_boost_round: int | None = None,
    *,
    folds: Any = None,
    nfold: int = 5,
    stratified: bool | None = None,
    shuffle: bool = True,
    seed: int = 0,
    feval: Function | Sequence[Function] | None = None,
    callbacks: Sequence[Callable[[Progress], Any]] = (),
    init_model: Booster | None = None,
    eval_train_metric: bool = False,
    return_boosters: bool = False,
    n_threads: int | None = None,
    **hooks: Any,
) -> dict[str, Any]:
    """Cross-validate `train`. All the folds have the dataset's bins.

    Parameters
    ----------
    params, train_set, num_boost_round, feval, init_model, n_threads, **hooks
        As in `train`. Early stopping follows the folds' mean.
    folds : pairs of (rows to train on, rows to measure), or a splitter of scikit-learn, optional
        A splitter gets the labels, and each row's query as `groups`.
    nfold, stratified, shuffle, seed
        Without `folds`. Queries stay whole, and are never shuffled. Other rows are stratified by
        default if the objective is for classes.
    callbacks : sequence of functions
        As in `train`, but `model` is a tuple of the boosters, and each result ends with its
        standard deviation.
    eval_train_metric : bool
        Measure the training rows too, as the set "train".
    return_boosters : bool
        Add the key "boosters".

    Returns
    -------
    dict
        Lists by round, under keys such as "valid l2-mean" and "valid l2-stdv". With early stopping
        they end at the best round.

    Examples
    --------
    >>> X = np.linspace(0, 1, 500)[:, None]
    >>> result = cv({"metric": "l1"}, Dataset(X, X[:, 0]), 50)
    >>> len(result["valid l1-mean"]), result["valid l1-mean"][-1] < 0.01
    (50, True)
    """
    ds, given = check_dataset(train_set, "train_set"), Hooks.of(hooks, "cv")
    names = ["train", "valid"] if as_flag("eval_train_metric", eval_train_metric) else ["valid"]
    outline = {"train": ds, "valid": ds.subset([])}
    loop = TrainingLoop(
        params,
        ds,
        num_boost_round,
        {name: outline[name] for name in names},
        feval,
        callbacks,
        given,
    )
    p = loop.parameters
    if not (p.metric or loop.functions):
        raise ValueError("cv needs a metric or feval, to measure the folds by")
    stratified = p.objective in _FOR_CLASSES if stratified is None else stratified
    gbdts: list[GBDT] = []
    for k, (rows, held_out) in enumerate(
        folds_of(ds.info, folds, nfold, stratified, shuffle, seed)
    ):
        try:
            sets = {"train": ds.subset(rows), "valid": ds.subset(held_out)}
            own = hooks_for_rows(given, rows, ds.n_rows)
            gbdts.append(new_gbdt(sets["train"], p, own, init_model, n_threads))
            gbdts[-1].follow({name: sets[name] for name in names}, loop.functions)
        except ValueError as error:
            raise ValueError(f"in fold {k}, {error}") from None
    history: dict[str, dict[str, list[float]]] = {}

    def step() -> tuple[list[Any], bool]:
        by_fold = [gbdt.run_round()[1] for gbdt in gbdts]
        for gbdt, results in zip(gbdts, by_fold, strict=True):
            record(results, gbdt.booster.evals_result)
        record(means := over_folds(by_fold), history)
        return means, False

    def reset(new: Parameters) -> None:
        for gbdt in gbdts:
            gbdt.reset(new)

    boosters = tuple(gbdt.booster for gbdt in gbdts)
    n_kept = loop.run(boosters, boosters, step, reset)
    return flattened(history, n_kept) | ({"boosters": boosters} if return_boosters else {})


def hooks_for_rows(hooks: Hooks, rows: Any, n_rows: int) -> Hooks:
    if hooks.by is not None and len(hooks.by) != n_rows:
        raise ValueError(f"by has {len(hooks.by):,} groups for {n_rows:,} rows")
    return hooks if hooks.by is None else hooks._replace(by=np.asarray(hooks.by)[rows])


def flattened(history: dict[str, dict[str, list[float]]], n_rounds: int | None) -> dict[str, Any]:
    return {
        f"{set_name} {name}": values[:n_rounds]
        for set_name, metrics in history.items()
        for name, values in metrics.items()
    }
