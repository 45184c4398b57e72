"""XGBoost's DMatrix: float32 rows in which an absent entry is missing, with their fields."""

import builtins
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from itertools import pairwise
from typing import TYPE_CHECKING, Any, Self, Unpack

import numpy as np

from gbjit.api.common.files import blaming
from gbjit.api.common.scalars import as_flag, as_index, as_integer, check_threads, resolve_threads
from gbjit.api.common.versions import check_version, stamped
from gbjit.api.inputs import readers
from gbjit.api.inputs.batches import Stored
from gbjit.api.inputs.meta_info import MetaInfo
from gbjit.api.inputs.origin import Origin
from gbjit.api.inputs.schema import Schema
from gbjit.api.inputs.selection import as_indices
from gbjit.api.inputs.sparse import SparseBatch, canonical, check_compressed
from gbjit.api.matrix import files
from gbjit.api.matrix.described import (
    PICKLE_VERSION,
    MatrixBase,
    inherited_missing,
    missing_of_batches,
)
from gbjit.api.matrix.entries import Entries, first_from, take_spans
from gbjit.api.matrix.files.layout import Content
from gbjit.api.matrix.opening import choose_memory, open_source
from gbjit.api.matrix.page import CSCPage, SortedCSCPage, SparsePage
from gbjit.api.matrix.paging import Page, Paged, gathering, moved_to

if TYPE_CHECKING:
    import scipy.sparse


class DMatrix(MatrixBase, Stored):
    """Rows of float32 values, as XGBoost stores them. Zero is a value; an absent entry is missing.

    Parameters
    ----------
    X : table, batches, path or xgboost.DMatrix
        A table is a 2-D array, a SciPy sparse matrix, a data frame, a page or a DMatrix. Duplicate
        sparse entries are summed, and a categorical column is stored as its codes.

        Batches are a list or any iterable, such as Arrow's `RecordBatchReader`; a function that
        returns one; or XGBoost's `DataIter`. Each batch is a table, a pair (table, label), or a
        dict of "data" and any of the fields below. All need the same fields.

        A path is a CSV, TSV, LibSVM or Parquet file, compressed or not; or a binary file from
        `save_binary`, or from XGBoost 1.6 or later. As in XGBoost, it may end in options:
        "a.txt?format=csv&label_column=0". A "#folder/name" after them means `cache_dir="folder"`.
    label, weight, base_margin, label_lower_bound, label_upper_bound : array-like, optional
        One line for each row; see `MetaInfo`. A field given here replaces that of `X`.
    group, qid : sequence of int, optional
        For ranking: the size of each query, or each row's query.
    group_weight : array-like, optional
        One weight for each query.
    feature_names, feature_types, feature_weights : sequence, optional
        One for each feature. A frame brings its own names and types.
    missing : float, optional
        A value besides NaN that is not stored, compared as float32. By default, that of `X` if it
        is a matrix.
    cache_dir : path, optional
        Keep the rows in memory-mapped files in this folder, so that they need not fit in memory.
        The files go when the matrix and its pages do. By default, that of `X` if it is a matrix.
    n_threads : int, optional
        For building, and the default for the methods.
    **file_options
        For text and Parquet. A column is a number from 0 or a name, and text is allowed in one
        whose `feature_types` is "c".

        - `label_column`, `weight_column`, `group_column`, `ignore_column`: none by default.
        - `format`, `delimiter`, `header`: found from the file by default.
        - `decimal="."`, `encoding="utf-8"`, `skip_rows=0`, and `na_values` for more spellings.
        - For LibSVM, `n_features`, and `indexing_mode`: 0 takes indices as written, 1 subtracts
          one, and -1 subtracts one unless the file has an index 0.

    Raises
    ------
    ValueError
        If an infinity, or a number too large for float32, would be stored.

    Examples
    --------
    >>> dm = DMatrix([[1.0, np.nan], [0.0, 4.0]], label=[0, 1])
    >>> dm
    <DMatrix: 2 rows, 2 features, 3 values>
    >>> last = dm.slice([1])
    >>> last.get_data().data, last.info.label, last.is_dense
    (array([0., 4.], dtype=float32), array([1.], dtype=float32), True)
    """

    def __init__(
        self,
        X: Any,
        label: Any = None,
        *,
        weight: Any = None,
        group: Any = None,
        qid: Any = None,
        group_weight: Any = None,
        base_margin: Any = None,
        label_lower_bound: Any = None,
        label_upper_bound: Any = None,
        feature_names: Sequence[str] | None = None,
        feature_types: Sequence[str] | None = None,
        feature_weights: Any = None,
        missing: float | None = None,
        cache_dir: str | os.PathLike[str] | None = None,
        n_threads: int | None = None,
        **file_options: Unpack[readers.FileOptions],
    ) -> None:
        self._n_threads = check_threads(n_threads)
        self._missing = inherited_missing(missing, X)
        n_threads = resolve_threads(n_threads)
        fields = {
            "label": label, "weight": weight, "group": group, "qid": qid,
            "group_weight": group_weight, "base_margin": base_margin,
            "label_lower_bound": label_lower_bound, "label_upper_bound": label_upper_bound,
            "feature_names": feature_names, "feature_types": feature_types,
            "feature_weights": feature_weights,
        }  # fmt: skip
        self._memory = choose_memory(X, cache_dir)
        with self._memory.building():
            self._read(X, fields, file_options, n_threads)

    def get_data(self) -> "scipy.sparse.csr_array":
        """The values, zeros too, as a `csr_array` that shares the read-only memory."""
        return self._page().to_scipy()

    def get_row_batches(self) -> Iterator[SparsePage]:
        """The pages of rows, each row in column order, and each page with its `base_rowid`.

        A matrix in memory has one. One in a cache has a page for each batch, or for each 32 MB.
        """
        return (self._page(slice(*ends)) for ends in pairwise(self._page_ptr))

    def get_column_batches(self, *, n_threads: int | None = None) -> Iterator[CSCPage]:
        """The same pages by column, each column in row order. Each call makes them anew."""
        return self._by_column(CSCPage, self._threads(n_threads))

    def get_sorted_column_batches(self, *, n_threads: int | None = None) -> Iterator[SortedCSCPage]:
        """The same, with each column in stable order of value, as exact split finding needs."""
        return self._by_column(SortedCSCPage, self._threads(n_threads))

    def slice(self, rows: Any, *, n_threads: int | None = None) -> Self:
        """A new matrix of some rows, in the given order, with their fields.

        `rows` is numbers, which may repeat, or a boolean mask. A query must be taken whole.
        """
        n_threads = self._threads(n_threads)
        rows = as_indices("row", rows, self.n_rows, n_threads)
        indptr = self._entries.indptr
        info = self._info.slice(rows)
        spans = indptr[:-1][rows], indptr[1:][rows]
        with self._memory.building():
            return self._derived(take_spans(self._entries, *spans, n_threads, self._memory), info)

    def slice_col(self, n_slices: int, i: int, *, n_threads: int | None = None) -> Self:
        """A new matrix with the values of share `i` of the columns; the others are missing.

        Each share is `n_features // n_slices` wide, and the last takes the rest. Columns keep
        their numbers, and `info.data_split_mode` becomes "col".
        """
        n_threads = self._threads(n_threads)
        n_slices = as_integer("n_slices", n_slices, 1)
        i = as_index("slice", i, n_slices)
        width = self.n_features // n_slices
        ends = i * width, self.n_features if i == n_slices - 1 else (i + 1) * width
        starts, stops = (first_from(self._entries, column, n_threads) for column in ends)
        info = self._info.copy()
        info.data_split_mode = "col"
        with self._memory.building():
            entries = take_spans(self._entries, starts, stops, n_threads, self._memory)
        return self._derived(entries, info, self._page_ptr)

    def save_binary(
        self, path: str | os.PathLike[str], *, version: str = "3.1", exact: bool = True
    ) -> None:
        """Write XGBoost's binary file. If that fails, an earlier file stays as it was.

        `version` is the release of XGBoost that must load it, since no file loads both in 3.1 or
        later and in 1.6 to 3.0. What the file cannot hold, such as `missing`, `position` or some
        levels, is a ValueError. `exact=False` accepts those losses.
        """
        files.save_binary(path, self._content(), version, as_flag("exact", exact))

    def to_xgboost(self, *, exact: bool = True) -> Any:
        """An `xgboost.DMatrix` with its `missing`. Other losses are as in `save_binary`."""
        return files.to_xgboost(self._content(), self._threads(None), as_flag("exact", exact))

    def __getstate__(self) -> dict[str, Any]:
        page = self._page()
        arrays = page.indptr, page.indices, page.data
        return stamped(PICKLE_VERSION, arrays=arrays, **self._description())

    def __setstate__(self, state: Mapping[str, Any]) -> None:
        check_version(state, PICKLE_VERSION)
        with blaming("this pickled DMatrix is corrupt"):
            self._restore(state)
            n_threads = self._threads(None)
            shape = (self.n_rows, self.n_features)
            indptr, indices, data = state["arrays"]
            indptr, indices, n_indexed = check_compressed(
                indptr, indices, len(data), *shape, n_threads
            )
            values = np.require(data, np.float32, ["C", "A"]).reshape(len(indices))
            rows = SparseBatch(indptr, indices, values, False, *shape, n_indexed, Schema())
            self._hold(self._paged(rows, n_threads), self._info)

    def _read(
        self, X: Any, fields: Mapping[str, Any], file_options: Mapping[str, Any], n_threads: int
    ) -> None:
        memory = self._memory
        source = open_source(X, fields, file_options, DMatrix, n_threads, memory=memory)
        if source is not None:
            with closing(source), gathering(memory, self._missing, n_threads) as gathered:
                for number, part in enumerate(source):
                    with source.blaming(number):
                        gathered.push(part.batch)
                info, self._levels = source.whole()
                paged = gathered.finish()
            self._missing = missing_of_batches(self._missing, source)
            self._origin = source.origin
        elif files.is_xgboosts(X):
            rows, info, self._levels = files.from_xgboost(X, n_threads, memory)
            paged = self._paged(rows, n_threads)
        else:
            path = readers.Request.of(X, file_options, DMatrix).path
            rows, info, self._levels = files.read(path, n_threads, memory)
            with blaming(f"{path} is corrupt"):
                paged = self._paged(rows, n_threads)
        if source is None:
            typed = {j for j, kind in enumerate(info.feature_types or ()) if kind == "c"}
            # Only a frame brings types, and XGBoost's file tells no more of its source.
            has_gaps = paged.entries.nnz < info.n_rows * info.n_features
            self._origin = Origin(
                is_sparse=has_gaps and info.feature_types is None,
                may_hold_codes=not typed <= self._levels.keys(),
            )
        info.set_info(**fields)
        self._hold(paged, info)

    def _paged(self, rows: SparseBatch, n_threads: int) -> Paged:
        with gathering(self._memory, self._missing, n_threads) as gathered:
            gathered.push(canonical(rows, n_threads))
            return gathered.finish()

    def _hold(self, paged: Paged, info: MetaInfo) -> None:
        (self._entries, self._page_ptr) = paged
        self._info = info
        info._nnz = paged.entries.nnz

    def _derived(self, entries: Entries, info: MetaInfo, page_ends: Sequence[int] = ()) -> Self:
        derived = type(self).__new__(type(self))
        vars(derived).update(vars(self))
        derived._hold(Paged.of(entries, self._memory, page_ends), info)
        return derived

    def _page(self, rows: builtins.slice | None = None) -> SparsePage:
        entries = self._entries if rows is None else self._entries.segments(rows)
        page = SparsePage._of(entries, self.n_features, self._schema, self._n_threads)
        page.base_rowid = 0 if rows is None else rows.start
        return page

    def _by_column(self, kind: type[Page], n_threads: int) -> Iterator[Page]:
        def transposed(rows: SparsePage) -> Page:
            columns = kind(rows, n_threads=n_threads)
            columns.base_rowid = rows.base_rowid
            return columns

        n_words = self.nnz + (len(self._page_ptr) - 1) * (self.n_features + 1)
        return moved_to(self._memory, map(transposed, self.get_row_batches()), n_words)

    def _as_batch(self, n_threads: int) -> SparseBatch:
        return self._entries.as_batch(False, self.n_features, self._schema, n_threads)

    def _content(self) -> Content:
        return Content(self._as_batch(self._threads(None)), self._info, self._levels)
