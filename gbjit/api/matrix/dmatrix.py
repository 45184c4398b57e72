"""XGBoost's DMatrix: float32 rows in which an absent entry is missing, with their fields."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from typing import TYPE_CHECKING, Any, Self, Unpack

import numpy as np

from gbjit.api.inputs import readers
from gbjit.api.inputs.batches import Batch, Stored
from gbjit.api.inputs.files import blaming
from gbjit.api.inputs.meta_info import MetaInfo
from gbjit.api.inputs.scalars import (
    as_index,
    as_integer,
    check_shape,
    check_threads,
    resolve_threads,
)
from gbjit.api.inputs.schema import Schema
from gbjit.api.inputs.selection import as_indices
from gbjit.api.inputs.sparse import SparseBatch, canonical, check_compressed
from gbjit.api.inputs.versions import check_version, stamped
from gbjit.api.matrix import files
from gbjit.api.matrix.described import Described, inherited_missing, missing_of_batches
from gbjit.api.matrix.entries import Entries, first_from, take_spans
from gbjit.api.matrix.files.layout import Content
from gbjit.api.matrix.opening import open_source
from gbjit.api.matrix.page import CSCPage, SortedCSCPage, SparsePage
from gbjit.api.matrix.push import push_dense, push_sparse

if TYPE_CHECKING:
    import scipy.sparse


class DMatrix(Described, Stored):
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
        "a.txt?format=csv&label_column=0".
    label, weight, base_margin, label_lower_bound, label_upper_bound : array-like, optional
        One line for each row; see `MetaInfo`. A field given here replaces that of `X`.
    group, qid : sequence of int, optional
        For ranking: the size of each query, or each row's query.
    group_weight : array-like, optional
        One weight for each query.
    feature_names, feature_types, feature_weights : sequence, optional
        One for each feature. A frame brings its own names and types.
    missing : float
        A value besides NaN that is not stored, compared as float32.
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
        missing: float = np.nan,
        n_threads: int | None = None,
        **file_options: Unpack[readers.FileOptions],
    ) -> None:
        self._n_threads, self._missing = check_threads(n_threads), inherited_missing(missing, X)
        n_threads = resolve_threads(n_threads)
        fields = {
            "label": label, "weight": weight, "group": group, "qid": qid,
            "group_weight": group_weight, "base_margin": base_margin,
            "label_lower_bound": label_lower_bound, "label_upper_bound": label_upper_bound,
            "feature_names": feature_names, "feature_types": feature_types,
            "feature_weights": feature_weights,
        }  # fmt: skip
        entries, source = Entries.empty(), open_source(X, fields, file_options, DMatrix, n_threads)
        if source is not None:
            with closing(source):
                for number, part in enumerate(source):
                    with source.blaming(number):
                        entries = self._push(entries, part.batch, n_threads)
                info, self._levels = source.whole()
            self._missing = missing_of_batches(self._missing, source)
        elif files.is_xgboosts(X):
            rows, info, self._levels = files.from_xgboost(X, n_threads)
            entries = self._push(entries, canonical(rows, n_threads), n_threads)
        else:
            path = readers.Request.of(X, file_options, DMatrix).path
            rows, info, self._levels = files.read(path, n_threads)
            with blaming(f"{path} is corrupt"):
                entries = self._push(entries, canonical(rows, n_threads), n_threads)
        info.set_info(**fields)
        self._hold(entries, info)

    def get_data(self) -> "scipy.sparse.csr_array":
        """The values, zeros too, as a `csr_array` that shares the read-only memory."""
        return self._page().to_scipy()

    def get_row_batches(self) -> Iterator[SparsePage]:
        """The pages of rows, each row in column order. A matrix in memory has one page."""
        return iter([self._page()])

    def get_column_batches(self, *, n_threads: int | None = None) -> Iterator[CSCPage]:
        """The same pages by column, each column in row order. Each call makes them anew."""
        n_threads = self._threads(n_threads)
        return (page.get_transpose(n_threads=n_threads) for page in self.get_row_batches())

    def get_sorted_column_batches(self, *, n_threads: int | None = None) -> Iterator[SortedCSCPage]:
        """The same, with each column in stable order of value, as exact split finding needs."""
        n_threads = self._threads(n_threads)
        return (SortedCSCPage(page, n_threads=n_threads) for page in self.get_row_batches())

    def slice(self, rows: Any, *, n_threads: int | None = None) -> Self:
        """A new matrix of some rows, in the given order, with their fields.

        `rows` is numbers, which may repeat, or a boolean mask. A query must be taken whole.
        """
        n_threads = self._threads(n_threads)
        rows, indptr = as_indices("row", rows, self.n_rows, n_threads), self._entries.indptr
        info = self._info.slice(rows)
        spans = indptr[:-1][rows], indptr[1:][rows]
        return self._derived(take_spans(self._entries, *spans, n_threads), info)

    def slice_col(self, n_slices: int, i: int, *, n_threads: int | None = None) -> Self:
        """A new matrix with the values of share `i` of the columns; the others are missing.

        Each share is `n_features // n_slices` wide, and the last takes the rest. Columns keep
        their numbers, and `info.data_split_mode` becomes "col".
        """
        n_threads, n_slices = self._threads(n_threads), as_integer("n_slices", n_slices, 1)
        i, width = as_index("slice", i, n_slices), self.n_features // n_slices
        ends = i * width, self.n_features if i == n_slices - 1 else (i + 1) * width
        starts, stops = (first_from(self._entries, column, n_threads) for column in ends)
        info = self._info.copy()
        info.data_split_mode = "col"
        return self._derived(take_spans(self._entries, starts, stops, n_threads), info)

    def save_binary(self, path: str | os.PathLike[str], *, version: str = "3.1") -> None:
        """Write XGBoost's binary file. If that fails, an earlier file stays as it was.

        `version` is the release of XGBoost that must load it, since no file loads both in 3.1 or
        later and in 1.6 to 3.0. A warning names each field that the file cannot hold.
        """
        files.save_binary(path, self._content(), version)

    def to_xgboost(self) -> Any:
        """An `xgboost.DMatrix` with all that `save_binary` keeps."""
        return files.to_xgboost(self._content(), self._threads(None))

    def __getstate__(self) -> dict[str, Any]:
        page = self._page()
        return stamped(arrays=(page.indptr, page.indices, page.data), **self._description())

    def __setstate__(self, state: Mapping[str, Any]) -> None:
        check_version(state)
        with blaming("this pickled DMatrix is corrupt"):
            self._restore(state)
            n_threads, shape = self._threads(None), (self.n_rows, self.n_features)
            indptr, indices, data = state["arrays"]
            indptr, indices, n_indexed = check_compressed(
                indptr, indices, len(data), *shape, n_threads
            )
            values = np.require(data, np.float32, ["C", "A"]).reshape(len(indices))
            rows = SparseBatch(indptr, indices, values, False, *shape, n_indexed, Schema())
            entries = self._push(Entries.empty(), canonical(rows, n_threads), n_threads)
            self._hold(entries, self._info)

    def _push(self, entries: Entries, batch: Batch, n_threads: int) -> Entries:
        check_shape(entries.n_segments + batch.n_rows, batch.n_cols)
        if isinstance(batch, SparseBatch):
            return push_sparse(entries, batch, self._missing, n_threads)[0]
        return push_dense(entries, batch, self._missing, n_threads)[0]

    def _hold(self, entries: Entries, info: MetaInfo) -> None:
        self._entries, self._info, info._nnz = entries, info, entries.nnz

    def _derived(self, entries: Entries, info: MetaInfo) -> Self:
        derived = type(self).__new__(type(self))
        vars(derived).update(vars(self))
        derived._hold(entries, info)
        return derived

    def _page(self) -> SparsePage:
        return SparsePage._of(self._entries, self.n_features, self._schema, self._n_threads)

    def _as_batch(self, n_threads: int) -> SparseBatch:
        return self._entries.as_batch(False, self.n_features, self._schema, n_threads)

    def _content(self) -> Content:
        return Content(self._as_batch(self._threads(None)), self._info, self._levels)
