"""XGBoost's pages: float32 entries, grouped by row or by column."""

import threading
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from gbjit.api.common.arrays import Array, read_only
from gbjit.api.common.scalars import (
    MAX_SIZE,
    as_index,
    as_integer,
    check_shape,
    check_threads,
    resolve_threads,
)
from gbjit.api.common.versions import check_version, stamped
from gbjit.api.inputs.arrays import extremes
from gbjit.api.inputs.batches import Stored, read_batch
from gbjit.api.inputs.schema import Schema
from gbjit.api.inputs.sparse import SparseBatch, check_compressed, indices_ascend
from gbjit.api.matrix.entries import Entries, merge_segments, sort_segments
from gbjit.api.matrix.push import as_missing, push_dense, push_sparse
from gbjit.api.matrix.transposing import append_transposed

if TYPE_CHECKING:
    import scipy.sparse


class _Page(Stored):
    """What row and column pages share. A segment is a row of one and a column of the other."""

    _by_column: ClassVar[bool]

    def __init__(self, *, n_threads: int | None = None) -> None:
        self._n_threads = check_threads(n_threads)
        # Kernels trust that every index is below `_width`, so both change under this lock.
        self._lock = threading.RLock()
        self.clear()

    def clear(self) -> None:
        """Make the page equal to a new one. Arrays already handed out stay valid."""
        with self._lock:
            self._entries = Entries.empty()
            self._width = 0
            self._base_rowid = 0
            self._schema: Schema | None = None

    @property
    def indptr(self) -> Array:
        """int64 offsets: segment i holds the entries indptr[i]:indptr[i + 1]."""
        return read_only(self._entries.indptr)

    @property
    def indices(self) -> Array:
        """int32: each entry's column in a row page, and its row in a column page."""
        return read_only(self._entries.indices)

    @property
    def data(self) -> Array:
        """float32: each entry's value."""
        return read_only(self._entries.data)

    @property
    def n_rows(self) -> int:
        """Rows, empty ones too. A column page counts from row 0, not from a base row."""
        return self._width if self._by_column else len(self)

    @property
    def n_cols(self) -> int:
        """Columns, empty ones too."""
        return len(self) if self._by_column else self._width

    @property
    def nnz(self) -> int:
        """The number of stored entries."""
        return self._entries.nnz

    @property
    def nbytes(self) -> int:
        """The size of `indptr`, `indices` and `data`, without the room kept for later pushes."""
        return self.indptr.nbytes + self.indices.nbytes + self.data.nbytes

    @property
    def base_rowid(self) -> int:
        """The number of this page's first row in the whole matrix. It can be set."""
        return self._base_rowid

    @base_rowid.setter
    def base_rowid(self, row: int) -> None:
        self._base_rowid = as_integer("base_rowid", row, 0)

    def __len__(self) -> int:
        return self._entries.n_segments

    def __getitem__(self, segment: int) -> tuple[Array, Array]:
        """The indices and values of one row, counted from the page's first, or of one column."""
        entries = self._entries
        i = as_index("column" if self._by_column else "row", segment, entries.n_segments)
        span = slice(*entries.indptr[i : i + 2])
        return read_only(entries.indices[span]), read_only(entries.data[span])

    def __iter__(self) -> Iterator[tuple[Array, Array]]:
        return (self[segment] for segment in range(len(self)))

    def __repr__(self) -> str:
        shape = f"{self.n_rows:,} rows, {self.n_cols:,} columns, {self.nnz:,} entries"
        return f"<{type(self).__name__}: {shape}>"

    def is_indices_sorted(self, *, n_threads: int | None = None) -> bool:
        """Whether the indices of each segment ascend; equal neighbours are allowed."""
        entries = self._entries
        n_threads = self._threads(n_threads)
        return indices_ascend(entries.indptr, entries.indices, n_threads, strictly=False)

    def sort_indices(self, *, n_threads: int | None = None) -> None:
        """Order each segment by index, stably."""
        with self._lock:
            if not self.is_indices_sorted(n_threads=n_threads):
                self._entries = sort_segments(
                    self._entries, self._threads(n_threads), by_value=False
                )

    def sort_rows(self, *, n_threads: int | None = None) -> None:
        """Order each segment by value, stably."""
        with self._lock:
            self._entries = sort_segments(self._entries, self._threads(n_threads), by_value=True)

    def reindex(self, offset: int) -> None:
        """Add `offset` to every index. The page grows by as many columns, or rows."""
        with self._lock:
            offset = as_integer("offset", offset, 0, MAX_SIZE - self._width)
            old = self._entries
            shifted = Entries.of(old.indptr, old.indices + offset, old.data)
            self._entries, self._width = shifted, self._width + offset

    def to_scipy(self) -> "scipy.sparse.csr_array | scipy.sparse.csc_array":
        """The same entries as a `csr_array`, or for a column page a `csc_array`.

        It shares the page's read-only memory if the indices are sorted and distinct. Otherwise
        it is a copy, because SciPy sorts such matrices in place when it pleases.
        """
        import scipy.sparse

        with self._lock:
            # SciPy wants one index type, and would rather widen `indices` than narrow `indptr`.
            indptr = self.indptr.astype(np.int32 if self.nnz <= MAX_SIZE else np.int64)
            make = scipy.sparse.csc_array if self._by_column else scipy.sparse.csr_array
            matrix = make((self.data, self.indices, indptr), shape=(self.n_rows, self.n_cols))
        return matrix if matrix.has_canonical_format else matrix.copy()

    def _threads(self, n_threads: int | None) -> int:
        return resolve_threads(n_threads, self._n_threads)

    def _transpose(self, into: "_Page", size: int | None, n_threads: int | None) -> None:
        n_threads = self._threads(n_threads)
        with self._lock:
            entries, width, into._schema = self._entries, self._width, self._schema
        name, base = ("n_rows", 0) if self._by_column else ("n_cols", self._base_rowid)
        size = width if size is None else as_integer(name, size, 0)
        if size < width and size <= (last := extremes(entries.indices, n_threads)[1]):
            raise ValueError(f"{name} is {size}, but the page holds the index {last}")
        into._width = base + entries.n_segments
        check_shape(into._width, size)
        source = entries.as_segments()
        into._entries = append_transposed(Entries.empty(), source, size, n_threads, base=base)

    def _as_batch(self, n_threads: int) -> SparseBatch:
        with self._lock:
            entries, width, schema = self._entries, self._width, self._schema
        schema = replace(schema or Schema(), missing=np.nan)
        return entries.as_batch(self._by_column, width, schema, n_threads)

    @classmethod
    def _of(cls, entries: Entries, width: int, schema: Schema, n_threads: int | None) -> Self:
        """Shares trusted entries, but not their spare room, which a push would fill."""
        page = cls(n_threads=n_threads)
        page._entries = Entries.of(entries.indptr, entries.indices, entries.data)
        page._width = width
        page._schema = schema if schema.names else None
        return page

    def __getstate__(self) -> dict[str, Any]:
        with self._lock:
            schema = self._schema
            return stamped(
                arrays=(self.indptr, self.indices, self.data),
                width=self._width,
                base_rowid=self._base_rowid,
                schema=schema and (schema.names, dict(schema.levels), sorted(schema.ordered)),
                n_threads=self._n_threads,
            )

    def __setstate__(self, state: dict[str, Any]) -> None:
        check_version(state)
        _Page.__init__(self, n_threads=state["n_threads"])
        # Copied, because the buffers may be read-only, or the caller's to overwrite.
        indptr, indices, data = map(np.array, state["arrays"])
        self._width = as_integer("width", state["width"], 0)
        self.base_rowid = state["base_rowid"]
        _, indices, _ = check_compressed(
            indptr, indices, len(data), len(indptr) - 1, self._width, 1
        )
        self._entries = Entries.of(
            np.asarray(indptr, np.int64),
            np.asarray(indices, np.int32),
            np.asarray(data[: len(indices)], np.float32),
        )
        if state["schema"]:
            names, levels, ordered = state["schema"]
            types = tuple("c" if j in levels else "q" for j in range(len(names or ())))
            self._schema = Schema(names, levels, frozenset(ordered), types)


class SparsePage(_Page):
    """Rows of (column, value) entries, as XGBoost stores them. An absent entry is missing.

    Parameters
    ----------
    n_threads : int, optional
        The default for this page's methods.

    Examples
    --------
    >>> page = SparsePage()
    >>> page.push([[1.0, np.nan, 0.0], [np.nan, 4.0, np.nan]])
    3
    >>> page.indptr, page.indices
    (array([0, 2, 3]), array([0, 2, 1], dtype=int32))
    >>> page.get_transpose()[2]
    (array([0], dtype=int32), array([0.], dtype=float32))
    """

    _by_column = False

    def push(self, X: Any, *, missing: float = np.nan, n_threads: int | None = None) -> int:
        """Append the rows of `X`, keeping the order of the entries in each.

        Parameters
        ----------
        X : 2-D array, SciPy sparse matrix, data frame, page or DMatrix
            Values are rounded to float32. Zeros are data; NaN, masked cells and nulls are not
            stored. A categorical column is stored as its codes. Later frames are matched to the
            first by column name and by category, and a new category gets the next code.
        missing : float
            A further value not to store, compared as float32.

        Returns
        -------
        int
            The last column in which `X` has a value, stored or not, plus one.

        Raises
        ------
        ValueError
            If an infinity would be stored. The page is then unchanged.
        """
        dropped = as_missing(missing)
        n_threads = self._threads(n_threads)
        # Another page is read before taking our lock: two pages may be pushed into each other.
        other = X._as_batch(n_threads) if isinstance(X, Stored) else None
        with self._lock:
            batch = other or read_batch(X, n_threads, self._schema)
            check_shape(len(self) + batch.n_rows, batch.n_cols)
            if isinstance(batch, SparseBatch):
                schema = _common_schema(self._schema, batch.schema)
                entries, n_seen = push_sparse(self._entries, batch, dropped, n_threads)
            else:
                schema = batch.schema if batch.schema.names else self._schema
                entries, n_seen = push_dense(self._entries, batch, dropped, n_threads)
            self._width = max(self._width, batch.n_cols)
            self._entries, self._schema = entries, schema
        return n_seen

    def get_transpose(
        self, n_cols: int | None = None, *, n_threads: int | None = None
    ) -> "CSCPage":
        """The same entries by column, each column in row order.

        Parameters
        ----------
        n_cols : int, optional
            The number of columns of the result; by default the page's own.

        Returns
        -------
        CSCPage
            Its indices are row numbers that start at this page's `base_rowid`.
        """
        columns = CSCPage(n_threads=self._n_threads)
        self._transpose(columns, n_cols, n_threads)
        return columns


class CSCPage(_Page):
    """Columns of (row, value) entries.

    Parameters
    ----------
    page : SparsePage or CSCPage, optional
        The entries to start with. A row page is transposed.
    n_threads : int, optional
        The default for this page's methods.

    Examples
    --------
    >>> top, bottom = SparsePage(), SparsePage()
    >>> top.push([[5.0]]), bottom.push([[3.0]])
    (1, 1)
    >>> bottom.base_rowid = 1
    >>> columns = top.get_transpose()
    >>> columns.push_csc(bottom.get_transpose())
    >>> columns[0]
    (array([0, 1], dtype=int32), array([5., 3.], dtype=float32))
    """

    _by_column = True

    def __init__(
        self, page: "SparsePage | CSCPage | None" = None, *, n_threads: int | None = None
    ) -> None:
        super().__init__(n_threads=n_threads)
        if isinstance(page, SparsePage):
            page = page.get_transpose(n_threads=n_threads)
        if page is not None:
            self.push_csc(page)

    def push_csc(self, page: "CSCPage", *, n_threads: int | None = None) -> None:
        """Put the entries of `page` after this page's own, in each column.

        Row numbers are kept as they are. The two pages need the same number of columns, unless
        one has none. Each call copies both pages.
        """
        if not isinstance(page, CSCPage):
            raise TypeError(
                f"expected a CSCPage, not {type(page).__name__}; "
                "make one with SparsePage.push and get_transpose"
            )
        n_threads = self._threads(n_threads)
        with page._lock:
            theirs, n_rows, their_schema = page._entries, page._width, page._schema
        with self._lock:
            ours = self._entries
            schema = _common_schema(self._schema, their_schema)
            if not ours.n_segments:
                ours = theirs
            elif theirs.n_segments not in (0, ours.n_segments):
                raise ValueError(
                    f"cannot push {theirs.n_segments:,} columns onto {ours.n_segments:,}; "
                    "give get_transpose the same n_cols for both"
                )
            elif theirs.nnz:
                ours = merge_segments(ours, theirs, n_threads)
            ours = self._in_order(ours, n_threads)
            self._width = max(self._width, n_rows)
            self._entries, self._schema = ours, schema

    def get_transpose(
        self, n_rows: int | None = None, *, n_threads: int | None = None
    ) -> SparsePage:
        """The same entries by row, from row 0 to `n_rows`, each row in column order."""
        rows = SparsePage(n_threads=self._n_threads)
        self._transpose(rows, n_rows, n_threads)
        return rows

    def _in_order(self, entries: Entries, n_threads: int) -> Entries:
        return entries


class SortedCSCPage(CSCPage):
    """A `CSCPage` whose columns stay in order of value, as exact split finding reads them.

    Examples
    --------
    >>> page = SparsePage()
    >>> page.push([[5.0], [3.0], [4.0]])
    1
    >>> SortedCSCPage(page).indices
    array([1, 2, 0], dtype=int32)
    """

    def sort_indices(self, *, n_threads: int | None = None) -> None:
        """Refused, because it would undo the order of values."""
        raise TypeError("a SortedCSCPage stays in order of value; sort CSCPage(page) instead")

    def _in_order(self, entries: Entries, n_threads: int) -> Entries:
        return sort_segments(entries, n_threads, by_value=True)


def _common_schema(ours: Schema | None, theirs: Schema | None) -> Schema | None:
    """Pages that came from frames can be joined only if a column or a code means one thing."""
    if theirs is None or theirs.names is None:
        return ours
    if ours is None:
        return theirs
    if ours.names != theirs.names:
        raise ValueError("the two pages came from frames with different columns")
    levels = {}
    for j in ours.levels.keys() | theirs.levels.keys():
        if (j in ours.levels) != (j in theirs.levels):
            raise ValueError(f"{ours.describe(j)} is categorical in only one of the two pages")
        short, long = sorted((ours.levels[j], theirs.levels[j]), key=len)
        if long[: len(short)] != short:
            raise ValueError(
                f"the two pages code the categories of {ours.describe(j)} differently; "
                "give both frames the same categories, or push both into one page"
            )
        levels[j] = long
    return replace(ours, levels=levels)
