"""XGBoost's QuantileDMatrix: the bins of values, at the quantiles of each feature."""

import os
from collections.abc import Mapping, Sequence
from contextlib import closing
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from gbjit.api.bins import stored_mappers
from gbjit.api.bins.binned import Binned, Columns
from gbjit.api.bins.binned import Entries as BinnedEntries
from gbjit.api.bins.binned_checks import checked
from gbjit.api.bins.cuts import MAX_CUTS, Cuts, Presence
from gbjit.api.common.arrays import Array
from gbjit.api.common.files import blaming
from gbjit.api.common.scalars import as_integer, as_real, check_threads, resolve_threads
from gbjit.api.common.versions import check_version, stamped
from gbjit.api.inputs import readers
from gbjit.api.inputs.readers.options import split_cache
from gbjit.api.inputs.schema import Schema
from gbjit.api.inputs.sources import Source
from gbjit.api.matrix import layouts, quantizing
from gbjit.api.matrix.described import (
    PICKLE_VERSION,
    MatrixBase,
    inherited_missing,
    missing_of_batches,
)
from gbjit.api.matrix.dmatrix import DMatrix
from gbjit.api.matrix.entries import Entries
from gbjit.api.matrix.opening import choose_memory, open_source
from gbjit.api.matrix.page import SparsePage
from gbjit.api.matrix.transposing import append_transposed

if TYPE_CHECKING:
    import scipy.sparse

DEFAULT_MAX_BIN = 256


class QuantileDMatrix(MatrixBase):
    """A table's bins, cut at weighted quantiles as XGBoost does. It keeps no raw values.

    `Dataset(matrix)` gives histograms, Split and trees on these bins.

    Parameters
    ----------
    X : table, batches, path or xgboost.DMatrix
        As for `DMatrix`. Batches are read one at a time, in two passes that must give the same
        rows; those of a one-shot iterator wait for the second in a temporary file.
    max_bin : int, default 256
        The most cuts of a numerical feature, from 2 to 65,534. A categorical one has a cut for
        each code up to its greatest, which must be below 2**20.
    ref : QuantileDMatrix, optional
        Use its cuts, types and `missing`. A frame is matched to it by column name and by
        category, and an unseen category is missing.
    hess : array-like, optional
        Each row's weight in the quantiles, in place of `info.row_weights`, which Hessians already
        include. A batch may bring its own.
    cuts : dict or pair, optional
        For some numerical features, the thresholds at which a new bin starts. Or for all, what
        `get_quantile_cut` returns, here or in XGBoost.
    cache_dir : path, optional
        Keep the bins in memory-mapped files in this folder, as a `Dataset` of the matrix then does.

    The rest is as in `DMatrix`.

    Examples
    --------
    >>> matrix = QuantileDMatrix([[3.0], [1.0], [np.nan], [2.0]])
    >>> matrix.get_quantile_cut()
    (array([0, 4]), array([   -inf, 2.     , 3.     , 6.00001], dtype=float32))
    >>> matrix.get_gradient_index().bins
    array([2, 0, 1], dtype=uint32)
    """

    def __init__(
        self,
        X: Any,
        label: Any = None,
        *,
        max_bin: int | None = None,
        ref: "QuantileDMatrix | None" = None,
        hess: Any = None,
        cuts: Any = None,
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
        n_threads = resolve_threads(n_threads)
        max_bin = None if max_bin is None else as_integer("max_bin", max_bin, 2, MAX_CUTS)
        if ref is not None:
            max_bin = _check_ref(ref, max_bin, cuts).max_bin
        self._max_bin = max_bin or DEFAULT_MAX_BIN
        if hess is not None and not _is_sketched(ref, cuts):
            raise TypeError("hess weights the search for cuts, but ref or cuts gives them all")
        self._missing = inherited_missing(missing, X, ref)
        fields = {
            "label": label, "weight": weight, "group": group, "qid": qid,
            "group_weight": group_weight, "base_margin": base_margin,
            "label_lower_bound": label_lower_bound, "label_upper_bound": label_upper_bound,
            "feature_names": feature_names, "feature_types": feature_types,
            "feature_weights": feature_weights,
        }  # fmt: skip
        self._memory = choose_memory(X, cache_dir)
        with self._memory.building():
            self._read(X, fields, file_options, ref, hess, cuts, n_threads)

    @property
    def max_bin(self) -> int:
        return self._max_bin

    def get_quantile_cut(self) -> tuple[Array, Array]:
        """(indptr, values): feature j has values[indptr[j]:indptr[j + 1]], in float32.

        A numerical feature has -inf and then each bin's exclusive upper edge, so a value on a
        cut goes up. Values past the last cut join the last bin. A categorical one has its codes.
        """
        return self._cuts.to_xgboost()

    def get_data(self, *, n_threads: int | None = None) -> "scipy.sparse.csr_array":
        """For each value, its bin's lower edge, or in the first bin, the float below its cut."""
        rows = self._rows(n_threads)
        edges = self._cuts.lower_edges()[layouts.global_bins(rows, self._cuts)]
        entries = Entries.of(rows.indptr, rows.indices, edges)
        return SparsePage._of(entries, self.n_features, Schema(), None).to_scipy()

    def get_gradient_index(self, *, n_threads: int | None = None) -> layouts.GradientIndex:
        """The bins by row, as in XGBoost's GHistIndexMatrix.

        Returns
        -------
        row_ptr, bins
            Row i has bins[row_ptr[i]:row_ptr[i + 1]], in feature order.
        is_local
            True if nothing is missing. Bins then count from each feature's first, in the
            narrowest type. Otherwise they are global, which is those plus `cut_ptr`, as uint32.
        hit_count
            The number of values in each global bin.
        cut_ptr, cut_values
            The cuts, without lower bounds: one for each global bin.
        """
        return layouts.gradient_index(self._rows(n_threads), self._cuts)

    def get_column_matrix(self, *, sparse_thresh: float = 0.2) -> layouts.ColumnMatrix:
        """The bins by feature, as in XGBoost's ColumnMatrix.

        Returns
        -------
        feature_offsets, bins, missing
            Feature j has the slots feature_offsets[j]:feature_offsets[j + 1], each with a local
            bin and a flag.
        is_sparse
            For each feature, whether fewer than `sparse_thresh` of the rows have a value. It then
            has a slot for each value, and otherwise one for each row.
        row_offsets, row_ind
            A sparse feature j has the rows row_ind[row_offsets[j]:row_offsets[j + 1]].
        """
        if not as_real("sparse_thresh", sparse_thresh, 0) <= 1:
            raise ValueError(f"sparse_thresh must be between 0 and 1, not {sparse_thresh}")
        return layouts.column_matrix(self._columns(), self._cuts, self.n_rows, sparse_thresh)

    def get_ellpack(self, *, n_threads: int | None = None) -> layouts.Ellpack:
        """The bins in the padded layout of XGBoost's GPU code.

        Returns
        -------
        buffer, row_stride, n_bits
            Each row has as many slots as the longest has values, packed into uint8 at `n_bits`
            each, high bit first.
        null_value
            What a slot without a value holds.
        is_local
            True if some row is full. Slot j then has feature j's local bin. Otherwise a row's
            global bins come first.
        """
        return layouts.ellpack(self._rows(n_threads), self._cuts)

    def __getstate__(self) -> dict[str, Any]:
        return stamped(
            PICKLE_VERSION,
            max_bin=self._max_bin,
            cuts=self.get_quantile_cut(),
            is_categorical=self._cuts.is_categorical,
            presence=self._presence._asdict(),
            columns=[part._asdict() for part in self._binned.columns],
            entries=self._binned.entries._asdict(),
            **self._description(),
        )

    def __setstate__(self, state: Mapping[str, Any]) -> None:
        check_version(state, PICKLE_VERSION)
        with blaming("this pickled QuantileDMatrix is corrupt"):
            self._restore(state)
            self._max_bin = as_integer("max_bin", state["max_bin"], 2, MAX_CUTS)
            is_categorical, *masks = (
                np.array(mask, bool).reshape(self.n_features)
                for mask in (state["is_categorical"], *Presence(**state["presence"]))
            )
            self._cuts = Cuts.from_xgboost(state["cuts"], is_categorical, self._schema)
            self._describe_bins(Presence(*masks))
            stored_mappers.checked(self._mappers, self._levels)
            columns = [Columns(**part) for part in state["columns"]]
            binned = Binned(self.n_rows, columns, BinnedEntries(**state["entries"]))
            self._hold(checked(binned, self._mappers))

    def _read(
        self, X: Any, fields: Mapping[str, Any], file_options: Mapping[str, Any],
        ref: "QuantileDMatrix | None", hess: Any, cuts: Any, n_threads: int,
    ) -> None:  # fmt: skip
        memory = self._memory
        known = None if ref is None else ref._known(by_name=fields["feature_names"] is None)
        like = known, None if ref is None else ref.n_features, ("hess",), memory
        source = open_source(X, fields, file_options, QuantileDMatrix, n_threads, *like)
        if source is None:
            missing = None if np.isnan(self._missing) else float(self._missing)
            X = DMatrix(
                split_cache(X)[0], missing=missing, cache_dir=memory.folder,
                n_threads=n_threads, **file_options,
            )  # fmt: skip
            source = Source(X, n_threads, known, ("hess",), memory=memory)
        with closing(source), source.repeatable() as parts:
            bins_wanted = self._max_bin if _is_sketched(ref, cuts) else None
            survey = quantizing.survey(source, parts, fields, hess, self._missing, bins_wanted)
            self._info, self._levels = source.whole()
            self._missing = missing_of_batches(self._missing, source)
            self._origin = source.origin if ref is None else source.origin.following(ref._origin)
            self._info.set_info(**fields)
            if ref is None:
                self._cuts = quantizing.choose_cuts(survey, cuts, self._schema)
            else:
                quantizing.follow_ref(self._info, ref._info, ref._cuts, fields["feature_types"])
                self._cuts = ref._cuts
            theirs = None if ref is None else ref._presence
            self._describe_bins(Presence.of(self._cuts, survey.counts, self.n_rows, theirs))
            self._hold(quantizing.bin_parts(source, parts, self._mappers))

    def _describe_bins(self, presence: Presence) -> None:
        self._presence = presence
        self._mappers = self._cuts.mappers(presence, float(self._missing), self._levels)

    def _hold(self, binned: Binned) -> None:
        self._binned = binned
        self._info._is_binned_as_categorical = self._cuts.is_categorical
        self._info._nnz = int(layouts.count_values(binned, self._cuts, self._presence).sum())

    def _known(self, by_name: bool) -> Schema:
        return Schema(self.feature_names if by_name else None, self._levels, origin=self._origin)

    def _columns(self) -> Entries:
        return layouts.by_column(self._binned, self._cuts, self._presence)

    def _rows(self, n_threads: int | None) -> Entries:
        n_threads = self._threads(n_threads)
        columns = self._columns()
        return append_transposed(Entries.empty(), columns.as_segments(), self.n_rows, n_threads)


def _is_sketched(ref: Any, cuts: Any) -> bool:
    return ref is None and (cuts is None or isinstance(cuts, Mapping))


def _check_ref(ref: Any, max_bin: int | None, cuts: Any) -> QuantileDMatrix:
    if not isinstance(ref, QuantileDMatrix):
        kind = f"{type(ref).__module__.partition('.')[0]}.{type(ref).__name__}"
        advice = "; pass cuts=ref.get_quantile_cut()" if hasattr(ref, "get_quantile_cut") else ""
        raise TypeError(f"ref must be a gbjit.QuantileDMatrix, not {kind}{advice}")
    if cuts is not None:
        raise TypeError("give ref or cuts, not both")
    if max_bin not in (None, ref.max_bin):
        raise ValueError(f"max_bin is {max_bin}, but that of ref is {ref.max_bin}; leave it out")
    return ref
