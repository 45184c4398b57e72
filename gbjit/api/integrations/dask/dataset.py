"""A dataset whose bins lie on the workers of a Dask cluster."""

from asyncio import CancelledError
from collections.abc import Callable
from functools import partial
from operator import itemgetter
from typing import Any, Literal

import numpy as np
from dask.base import tokenize

from gbjit.api.backends.statistics import named_parts
from gbjit.api.bins.mapper import BinMapper
from gbjit.api.common.arrays import Array
from gbjit.api.common.scalars import as_choice, as_flag, check_threads
from gbjit.api.dataset import dataset as local
from gbjit.api.dataset.dataset import RemoteDataset, as_reference
from gbjit.api.inputs import readers
from gbjit.api.inputs.settled import Settled
from gbjit.api.integrations.dask.building import Built, Order
from gbjit.api.integrations.dask.cluster.roster import (
    ShareLostError,
    WorkerLostError,
    await_workers,
    surviving,
)
from gbjit.api.integrations.dask.cluster.team import Held, check_client
from gbjit.api.integrations.dask.grid import check_table, is_dask
from gbjit.api.integrations.dask.workers import calls, loading

Mode = Literal["row", "col"]


class Dataset(RemoteDataset, Settled):
    """A `gbjit.Dataset` shared out among workers, with the bins that one process would find.

    `gbjit.Tree` and `gbjit.find_best_split` take it too. The workers free it when you drop it.
    It keeps `X` and the fields, from which it makes a lost worker's share again.

    Parameters
    ----------
    client : dask.distributed.Client
    X : Dask array, Dask data frame or path
        An array's chunks may be SciPy sparse matrices. Persisted chunks stay on their workers;
        otherwise the workers get equal shares. A path counts from your working folder. Each
        worker must find the same file there, and keeps its own share of the rows.
    label, weight, init_score, qid : Dask array, series or frame, or a local array; optional
        One line per row, matched by position, in any chunks. `qid` names each row's query, for
        ranking. A query's rows must be adjacent.
    data_split_mode : {"row", "col"}, optional
        Whether each worker gets some of the rows, as by default, or some of the columns.
    federated : bool, optional
        With "col", give labels, weights and queries only to the first worker. If `label` is
        persisted, that is the one which has it. Nothing is encrypted.
    reference : gbjit.dask.Dataset, gbjit.Dataset or a model, optional
        Use its bins. A distributed one also brings its workers, and how it is split among them.
    n_threads : int, optional
        On each worker. By default, as many as Dask gave the worker.
    **options
        The names, binning options, file options and `cache_dir` of `gbjit.Dataset`.
    """

    def __init__(
        self,
        client: Any,
        X: Any,
        label: Any = None,
        *,
        weight: Any = None,
        init_score: Any = None,
        qid: Any = None,
        data_split_mode: Mode | None = None,
        federated: bool | None = None,
        reference: Any = None,
        n_threads: int | None = None,
        **options: Any,
    ) -> None:
        check_client(client)
        like = reference if isinstance(reference, Dataset) else None
        mode, self._is_federated = splitting(client, data_split_mode, federated, like)
        if reference is not None:
            theirs = as_reference(reference)
            options["reference"] = loading.outline(theirs, theirs._table.mappers)
        order = Order(
            client, mode == "col", self._is_federated, like._spread if like else None, options,
            check_threads(n_threads),
        )  # fmt: skip
        fields = {"label": label, "weight": weight, "init_score": init_score, "qid": qid}
        if readers.is_path(X):
            for name in (name for name, value in fields.items() if value is not None):
                raise TypeError(f"a file brings its own fields, so leave out {name}")
            build = partial(order.from_file, X)
        else:
            build = partial(order.from_collections, check_table(X, "or a path"), fields)
        n_workers = len(client.nthreads())
        surviving(lambda: self._hold(build), lambda: await_workers(client, n_workers))
        self._outline._n_threads = None  # the workers' threads are not the client's
        self._last_stats: tuple[Any, Held] | None = None

    def _hold(self, build: Callable[[], Built]) -> None:
        self._spread, self._held, self._reload = build()
        self._team = team = self._spread.team
        self._generation = team.generation
        self._outline: local.Dataset = team.call(calls.method, self._held, "outline")
        self._fingerprints = team.call(calls.method, self._held, "fingerprints")

    @property
    def _shard(self) -> Held:
        """Any share that was lost is first made again."""
        with (team := self._team).lock:
            team.make_ready()
            if lost := [rank for rank, when in enumerate(team.joined) if when > self._generation]:
                self._held, self._generation = self._restored(lost), team.generation
        return self._held

    def _restored(self, lost: list[int]) -> Held:
        try:
            held = self._reload(self._held, lost, self._outline._table.mappers)
            if self._team.call(calls.method, held, "fingerprints") != self._fingerprints:
                raise ValueError("it came out otherwise than at first")
        except WorkerLostError:
            raise
        except (Exception, CancelledError) as error:
            raise ShareLostError(
                "a Dask worker was lost, and its share of the dataset cannot be made again, which "
                f"needs data that Dask can compute anew, with the same rows in order: {error}"
            ) from error
        return held

    @property
    def n_rows(self) -> int:
        return self._spread.n_rows

    @property
    def n_features(self) -> int:
        return self._outline.n_features

    @property
    def data_split_mode(self) -> Mode:
        return "row" if self._spread.owners is None else "col"

    @property
    def workers(self) -> tuple[str, ...]:
        """The addresses of those that hold it, by rank."""
        return tuple(self._team.workers)

    @property
    def feature_names(self) -> tuple[str, ...] | None:
        return self._outline.feature_names

    @property
    def bin_mappers(self) -> tuple[BinMapper, ...]:
        return self._outline.bin_mappers

    @property
    def bin_offsets(self) -> Array:
        """Feature j has the lines bin_offsets[j]:bin_offsets[j + 1] of a histogram."""
        return self._outline.bin_offsets

    @property
    def label(self) -> Any:
        """A Dask array, in chunks that lie beside their rows; None if there are no labels."""
        held = self._team.keep(calls.label, self._shard)
        like = self._team.call(calls.without_rows, held)
        return None if like is None else self._spread.collect(held, like)

    def construct_histograms(
        self, stats: Any, *, rows: Any = None, features: Any = None, count: bool = False
    ) -> Array:
        """As `gbjit.Dataset.construct_histograms`, over all the workers. It is a NumPy array.

        Parameters
        ----------
        stats : (n_rows, K) Dask array or frame, one column, or a tuple of columns
            The workers keep the last that were given, so each leaf of a tree does not send them
            again. Local arrays work too, but are sent each time.
        rows : from `Partition.rows`, or a boolean mask; optional
        features, count
            As in one process.
        """
        options = {"rows": self._rows(rows), "features": features, "count": count}
        stats = self._stats(stats)
        return self._team.call(calls.method, self._shard, "histograms", stats, **options)

    def __repr__(self) -> str:
        shape = f"{self.n_rows:,} rows, {self.n_features:,} features"
        way = "rows" if self.data_split_mode == "row" else "columns"
        return f"<dask.Dataset: {shape}, by {way} on {len(self.workers):,} workers>"

    def __reduce__(self) -> Any:
        raise TypeError("a gbjit.dask.Dataset cannot be pickled or copied; it lives on its workers")

    def _stats(self, stats: Any) -> Held:
        if stats is None:
            raise TypeError("stats must be an array or a tuple of columns, not None")
        parts = named_parts(stats)
        if not all(map(is_dask, parts.values())):
            return self._spread.deliver(parts)
        self._team.make_ready()
        last, token = self._last_stats, (tokenize(*parts.values()), self._team.generation)
        if last is None or last[0] != token:
            self._last_stats = last = None  # so that the workers need no room for both
            self._last_stats = last = token, self._spread.deliver(parts)
        return last[1]

    def _rows(self, rows: Any) -> Held | None:
        if rows is None:
            return None
        if isinstance(rows, Rows):
            if rows._ds is not self:
                raise ValueError("these rows are of another dataset")
            return rows._held
        if getattr(rows, "dtype", None) != np.dtype(bool):
            raise TypeError("rows must come from Partition.rows, or be a boolean mask")
        return self._team.keep(itemgetter(0), self._spread.deliver({"rows": rows}))


class Rows:
    """Some rows of a dataset, whose numbers stay on the workers."""

    def __init__(self, ds: Dataset, held: Held, n_rows: int) -> None:
        self._ds, self._held, self._n_rows = ds, held, n_rows

    def __len__(self) -> int:
        return self._n_rows

    def __repr__(self) -> str:
        return f"<{self._n_rows:,} rows on the workers>"


def splitting(client: Any, mode: Any, federated: Any, like: Dataset | None) -> tuple[str, bool]:
    """The mode, and whether it is federated. Those that are given must agree with `like`."""
    theirs = ("row", False) if like is None else (like.data_split_mode, like._is_federated)
    mode = theirs[0] if mode is None else as_choice("data_split_mode", mode, ("row", "col"))
    federated = theirs[1] if federated is None else as_flag("federated", federated)
    if federated and mode != "col":
        raise ValueError('federated needs data_split_mode="col"')
    if like is not None:
        if like._team.client is not client:
            raise ValueError("the dataset was made with another client")
        if (mode, federated) != theirs:
            raise ValueError(
                f"the dataset has data_split_mode={theirs[0]!r} and federated={theirs[1]}; "
                "leave these out"
            )
    return mode, federated


def check_dataset(ds: Any, name: str = "ds") -> Dataset:
    if not isinstance(ds, Dataset):
        kind = "gbjit.Dataset" if isinstance(ds, local.Dataset) else type(ds).__name__
        raise TypeError(f"{name} must be a gbjit.dask.Dataset, not {kind}")
    return ds
