"""Streaming: a dataset from batches of rows."""

import threading
from typing import Any, NoReturn

import numpy as np

from gbjit.api.bins.bin_matrix import BinMatrix
from gbjit.api.bins.encoding import apply_bins
from gbjit.api.bins.stacking import Stack, as_chunk
from gbjit.api.common.scalars import as_flag, as_integer, check_threads, resolve_threads
from gbjit.api.dataset import files, raw_values
from gbjit.api.dataset.arrivals import PushedBatch, PushedBatches
from gbjit.api.dataset.dataset import Dataset, check_dataset
from gbjit.api.dataset.state import DatasetState
from gbjit.api.inputs.batches import info_of, origin_of
from gbjit.api.inputs.groups import runs_of
from gbjit.api.inputs.meta_info import ROW, MetaInfo
from gbjit.api.inputs.settled import Settled


class DatasetBuilder(Settled):
    """Builds a `Dataset` from batches of rows, so that the raw table never has to fit in memory.

    A call that raises leaves the builder as it was.

    Parameters
    ----------
    reference : Dataset or bytes
        Gives the bins, the names and the options. Bytes come from `Dataset.serialize_reference`.
    n_rows : int
        The rows that the dataset will have. Memory is taken only as they come.
    free_raw_data : bool
        If False, keep a copy of the raw values for `Dataset.get_data`.
    n_threads : int, optional
        For binning each batch, and the default of the finished dataset.

    Examples
    --------
    >>> sample = Dataset([[1.0], [2.0]], min_data_in_bin=1)
    >>> builder = DatasetBuilder(sample, 3)
    >>> builder.push_rows([[2.0]], 2, label=[1])
    >>> builder
    <DatasetBuilder: 1 of 3 rows, 1 features>
    >>> builder.push_rows([[1.0], [1.0]], 0, label=[0, 0])
    >>> builder.finish_load().feature_bins(0)
    array([1, 1, 2], dtype=uint8)
    """

    def __init__(
        self,
        reference: Dataset | bytes,
        n_rows: int,
        *,
        free_raw_data: bool = True,
        n_threads: int | None = None,
    ) -> None:
        self._n_rows = as_integer("n_rows", n_rows, 0)
        self._keeps_raw = not as_flag("free_raw_data", free_raw_data)
        self._n_threads = check_threads(n_threads)
        if isinstance(reference, bytes | bytearray | memoryview):
            theirs = files.read_reference(bytes(reference), resolve_threads(n_threads))
        else:
            theirs = check_dataset(reference, "reference")._contents
        self._mappers = theirs.table.mappers
        self._storage = theirs.table.storage
        self._options = theirs.options
        self._binning = theirs.binning
        self._origin = theirs.lent_origin
        self._lock = threading.Lock()
        self._arrivals: PushedBatches | None = PushedBatches(self._n_rows, len(self._mappers))
        self._stack: Stack | None = None  # outlives a `finish_load` that failed while joining

    def push_rows(
        self,
        X: Any,
        start_row: int,
        *,
        label: Any = None,
        weight: Any = None,
        init_score: Any = None,
        qid: Any = None,
        position: Any = None,
    ) -> None:
        """Bin a batch of rows. Batches may come in any order, and from several threads at once.

        Parameters
        ----------
        X : 2-D array, SciPy sparse matrix, data frame or DMatrix
            It is read as by `Dataset(X, reference=...)`.
        start_row : int
            The number of the batch's first row in the dataset. Each row comes once.
        label, weight, init_score, position : array-like, optional
            One entry per row of the batch. All batches must give the same fields.
        qid : array-like of int, optional
            Each row's query. A query's rows must be adjacent, and may span batches.
        """
        self._unfinished()
        start = as_integer("start_row", start_row)
        n_threads = resolve_threads(self._n_threads)
        batch = self._binning.read(X, n_threads)
        if not 0 <= start <= self._n_rows - batch.n_rows:
            raise IndexError(
                f"{batch.n_rows:,} rows from start_row {start:,} are out of range "
                f"for {self._n_rows:,} rows"
            )
        info = MetaInfo(batch.n_rows, batch.n_cols)
        theirs = info_of(X, batch)  # a DMatrix brings its own
        info._fields = theirs._along(ROW)
        if theirs.group_weight is not None and weight is None:
            info.weight = theirs.row_weights
        if theirs.group_ptr is not None and qid is None:  # named by their first rows
            qid = (start + theirs.group_ptr[:-1]).repeat(np.diff(theirs.group_ptr))
        if self._binning.feature_names is None:
            info.feature_names = batch.schema.names
        try:
            info._set_given(label, weight, None, init_score, position)
            runs = None if qid is None else runs_of(qid, batch.n_rows)
            chunk = as_chunk(apply_bins(batch, self._mappers, n_threads))
        except ValueError as error:  # its row numbers count from the start of the batch
            raise ValueError(f"in the batch at start_row {start:,}, {error}") from None
        raw = raw_values.copy_of(batch) if self._keeps_raw else None
        with self._lock:
            self._unfinished().add(PushedBatch(start, info, runs, raw), chunk)
            self._origin = origin_of(X, batch).following(self._origin)

    def finish_load(self) -> Dataset:
        """The dataset, once every row is pushed. The builder keeps nothing, and is then spent."""
        with self._lock:
            arrivals = self._unfinished()
            info = arrivals.whole_info()
            if self._binning.feature_names is not None:
                info.feature_names = self._binning.feature_names
            self._stack = self._stack or Stack(arrivals.chunks, self._mappers)
            n_threads = resolve_threads(self._n_threads)
            table = BinMatrix(self._mappers, self._stack.join(), self._storage, n_threads)
            raw = self._stacked_raw(arrivals) if self._keeps_raw else None
            names = self._binning.column_names
            contents = DatasetState(table, info, self._options, names, raw, self._origin)
            ds = Dataset._of(contents, self._n_threads)
            self._arrivals = self._stack = None
            return ds

    def __repr__(self) -> str:
        arrivals = self._arrivals
        state = "finished," if arrivals is None else f"{arrivals.n_arrived:,} of"
        return f"<DatasetBuilder: {state} {self._n_rows:,} rows, {len(self._mappers):,} features>"

    def __getattr__(self, name: str) -> NoReturn:
        is_datasets = not name.startswith("_") and hasattr(Dataset, name)
        advice = "; use the Dataset that its finish_load() returns" if is_datasets else ""
        raise AttributeError(f"a DatasetBuilder has no attribute {name!r}{advice}")

    def __getstate__(self) -> NoReturn:
        raise TypeError(
            "a DatasetBuilder cannot be pickled or copied; "
            "send its reference, or the Dataset that finish_load() returns"
        )

    def _stacked_raw(self, arrivals: PushedBatches) -> Any:
        parts = arrivals.raw_values() or [np.empty((0, len(self._mappers)))]
        return raw_values.stacked(parts, bool(self._mappers.is_rounded.any()))

    def _unfinished(self) -> PushedBatches:
        if (arrivals := self._arrivals) is None:
            raise ValueError("this builder has finished; use the Dataset that it returned")
        return arrivals
