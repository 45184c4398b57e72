"""Predictions for Dask collections and distributed datasets."""

import pickle
from typing import Any

import dask
import dask.array as da
import numpy as np

from gbjit.api.boosting.booster import Booster
from gbjit.api.boosting.prediction import CONTRIBUTIONS, kind_of
from gbjit.api.common.arrays import Array
from gbjit.api.common.scalars import check_threads
from gbjit.api.integrations.dask.cluster.team import check_client
from gbjit.api.integrations.dask.dataset import Dataset, splitting
from gbjit.api.integrations.dask.grid import check_table
from gbjit.api.integrations.dask.spreading import stacked
from gbjit.api.integrations.dask.workers import calls
from gbjit.api.integrations.dask.workers.blocks import side_by_side
from gbjit.api.trees.tree import Tree, data_of


def predict(
    client: Any,
    model: Booster | Tree,
    X: Any,
    *,
    raw_score: bool = False,
    pred_leaf: bool = False,
    pred_contrib: bool = False,
    pred_interactions: bool = False,
    start_iteration: int = 0,
    num_iteration: int | None = None,
    n_threads: int | None = None,
) -> Any:
    """`Booster.predict` on the workers, as a Dask array.

    Parameters
    ----------
    client : dask.distributed.Client
    model : Booster or Tree
        It is used as it is now, whatever happens to it later.
    X : Dask array, Dask data frame or gbjit.dask.Dataset
        For an array or a frame, the result is lazy, with its rows in the same order. For a
        dataset, it is worked out at once, and no column leaves its worker.
    raw_score, pred_leaf, pred_contrib, pred_interactions, start_iteration, num_iteration
        As in `Booster.predict`. SHAP values are always dense, and need whole rows, which a
        dataset that is split by columns lacks.
    n_threads : int, optional
        By default 1 for each chunk, since Dask runs chunks side by side; or the dataset's.
    """
    check_client(client)
    booster, n_threads = _as_booster(model), check_threads(n_threads)
    options: dict[str, Any] = {
        "raw_score": raw_score, "pred_leaf": pred_leaf, "pred_contrib": pred_contrib,
        "pred_interactions": pred_interactions, "start_iteration": start_iteration,
        "num_iteration": num_iteration,
    }  # fmt: skip
    kind = kind_of(raw_score, pred_leaf, pred_contrib, pred_interactions)
    like = booster._ensemble.rounds(start_iteration, num_iteration).without_rows(kind)
    binnings = [data_of(tree).binning for tree in booster.trees]
    if isinstance(X, Dataset):
        if splitting(client, None, None, X)[0] == "col" and kind >= CONTRIBUTIONS:
            raise ValueError(
                "SHAP values need whole rows, but the dataset is split by columns; "
                "pass a Dask array or frame"
            )
        for binning in binnings:
            binning.check_aligned(X._outline._binning, "the dataset")
        held = X._team.keep(calls.method, X._shard, "predict", booster, n_threads, **options)
        return X._spread.collect(held, like)

    check_table(X, "or a gbjit.dask.Dataset")
    width = binnings[0].n_features if binnings else 0
    if isinstance(X, da.Array):
        lines, sizes = X.to_delayed().tolist(), X.chunks[0]
    else:
        if width:  # so that a wrong column is named now
            binnings[0].read(X._meta)
        lines = [[partition] for partition in X.to_delayed()]  # Dask may join some partitions
        sizes = [np.nan] * len(lines)
    if width and X.shape[1] == X.shape[1] != width:  # it may be NaN
        raise ValueError(f"X has {X.shape[1]:,} columns, but the model has {width:,}")
    # A task rather than scattered data, which would not outlive its worker.
    sent = client.submit(pickle.loads, pickle.dumps(booster))
    task = dask.delayed(_predict, pure=True)
    chunks = [task(sent, line, width, n_threads or 1, options) for line in lines]
    return stacked(list(zip(chunks, sizes, strict=True)), like)


def _as_booster(model: Any) -> Booster:
    if isinstance(model, Tree):
        (booster := Booster()).append(model)
        return booster
    if not isinstance(model, Booster):
        raise TypeError(f"model must be a gbjit Booster or Tree, not {type(model).__name__}")
    return model


def _predict(
    booster: Booster, line: list[Any], width: int, n_threads: int, options: dict[str, Any]
) -> Array:
    result = booster.predict(side_by_side(line, width), n_threads=n_threads, **options)
    if isinstance(result, np.ndarray):
        return result
    return np.hstack(
        [part.toarray() for part in (result if isinstance(result, list) else [result])]
    )
