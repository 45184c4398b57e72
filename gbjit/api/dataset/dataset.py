"""LightGBM's Dataset: binned features, with ConstructHistograms and Split."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from typing import Any, Literal

import numpy as np

from gbjit.api.bins.mapper import BinMapper
from gbjit.api.bins.options import BinningOptions, as_forced_bins
from gbjit.api.bins.store import adopt_bins, bin_batch
from gbjit.api.dataset import construction, histograms, splitting
from gbjit.api.dataset.binning import Binning
from gbjit.api.dataset.splitting import Split
from gbjit.api.inputs.arrays import Array, read_only
from gbjit.api.inputs.meta_info import MetaInfo, group_ptr_of
from gbjit.api.inputs.scalars import as_flag, check_threads, resolve_threads
from gbjit.api.inputs.selection import as_indices, feature_mask, feature_number
from gbjit.api.inputs.versions import check_version, stamped
from gbjit.kernels.features import DatasetView

Feature = int | str  # a column's number or its name


class Dataset:
    """A table whose values are replaced by the bins that LightGBM would give them.

    Parameters
    ----------
    X : 2-D array or data frame
        It is binned at once, and not kept. NaN, masked cells and nulls are missing.
    label, weight : array-like, optional
        One line per row; see `MetaInfo`.
    group : sequence of int, optional
        For ranking, the number of rows in each query. A query's rows must be adjacent.
    init_score : array-like, optional
        Raw scores to start boosting from: `info.base_margin`.
    reference : Dataset, optional
        Use its bins. A frame is matched to it by column name and by category.
    feature_name : sequence of str, default "auto"
        By default, a frame's column names.
    categorical_feature : sequence of int or str, default "auto"
        By default, a frame's categorical columns, except the ordered ones. Categories are whole
        numbers below 2**31, and negative ones are missing.
    max_bin : int
        The most bins of a numerical feature, from 2 to 65,535. A categorical one gets more if
        it needs them to cover 99% of the rows.
    max_bin_by_feature : sequence of int, optional
        A `max_bin` for each feature.
    min_data_in_bin : int
        The sampled rows that a bin should have at least.
    bin_construct_sample_cnt, data_random_seed : int
        The size and the seed of the sample on which bins are found.
    use_missing : bool
        If False, NaN is read as 0.
    zero_as_missing : bool
        Treat 0 as missing too.
    feature_pre_filter : bool
        Make a feature unusable if it cannot leave `min_data_in_leaf` rows on both sides.
    min_data_in_leaf : int
        For `feature_pre_filter`.
    forced_bins : dict, optional
        For some features, bounds to include among those that are found. As in LightGBM, the first
        ones win if `max_bin` has no room for all.
    forcedbins_filename : path, optional
        The same, from LightGBM's JSON file.
    bin_mappers : dict or sequence of BinMapper, optional
        For some features or all, mappers to use as they are.
    n_threads : int, optional
        For binning, and the default for the methods. Results never depend on it.

    Examples
    --------
    >>> import numpy as np
    >>> ds = Dataset([[1.0], [2.0], [1.0], [np.nan]], min_data_in_bin=1)
    >>> ds.feature_bins(0)
    array([1, 2, 1, 3], dtype=uint8)
    >>> ds.construct_histograms(np.array([10, 20, 30, 40]), count=True).T
    array([[ 0, 40, 20, 40],
           [ 0,  2,  1,  1]])
    >>> ds.split(0, 1, default_left=True)
    (array([0, 2, 3], dtype=int32), array([1], dtype=int32))
    """

    def __init__(
        self,
        X: Any,
        label: Any = None,
        *,
        weight: Any = None,
        group: Any = None,
        init_score: Any = None,
        reference: "Dataset | None" = None,
        feature_name: Sequence[str] | Literal["auto"] = "auto",
        categorical_feature: Iterable[Feature] | Literal["auto"] = "auto",
        max_bin: int = 255,
        max_bin_by_feature: Sequence[int] | None = None,
        min_data_in_bin: int = 3,
        bin_construct_sample_cnt: int = 200_000,
        data_random_seed: int = 1,
        use_missing: bool = True,
        zero_as_missing: bool = False,
        feature_pre_filter: bool = False,
        min_data_in_leaf: int = 20,
        forced_bins: Mapping[Any, Sequence[float]] | None = None,
        forcedbins_filename: str | os.PathLike[str] | None = None,
        bin_mappers: Mapping[Any, BinMapper] | Sequence[BinMapper | None] | None = None,
        n_threads: int | None = None,
    ) -> None:
        self._n_threads = check_threads(n_threads)
        n_threads = resolve_threads(n_threads)
        if reference is None:
            batch = construction.read_table(X)
            # Later frames are matched to these, however the features are renamed.
            self._column_names: tuple[str, ...] | None = batch.schema.names
            names = batch.schema.names
        elif isinstance(reference, Dataset):
            self._column_names = reference._column_names
            batch = reference._binning.read(X)
            names = reference.feature_names or batch.schema.names
        else:
            raise TypeError(f"reference must be a gbjit Dataset, not {type(reference)}")

        self._info = info = MetaInfo(batch.n_rows, batch.n_cols)
        info.label, info.weight, info.base_margin = label, weight, init_score
        info.group_ptr = None if group is None else group_ptr_of(group, batch.n_rows)
        info.feature_names = names if construction.is_auto(feature_name) else feature_name
        if reference is not None:
            construction.check_same_order(info.feature_names, names)
        names = info.feature_names
        self._options = BinningOptions(
            max_bin, max_bin_by_feature, min_data_in_bin, bin_construct_sample_cnt,
            data_random_seed, use_missing, zero_as_missing, feature_pre_filter, min_data_in_leaf,
            as_forced_bins(forced_bins, forcedbins_filename, batch.n_cols, names),
        )  # fmt: skip

        if reference is None:
            batch, mappers = construction.choose_mappers(
                X, batch, names, self._options, categorical_feature, bin_mappers, n_threads
            )
        elif bin_mappers is not None:
            raise TypeError("give reference or bin_mappers, not both")
        else:
            self._options.check_agrees(reference._options)
            self._options, mappers = reference._options, reference.bin_mappers
            construction.check_same_categoricals(categorical_feature, batch, names, mappers)
        self._table = bin_batch(batch, mappers, n_threads)

    @property
    def n_rows(self) -> int:
        return self._table.n_rows

    @property
    def n_features(self) -> int:
        """The columns of the input, unusable ones too."""
        return len(self._table.mappers)

    @property
    def feature_names(self) -> tuple[str, ...] | None:
        """The same as `info.feature_names`."""
        return self._info.feature_names

    @property
    def info(self) -> MetaInfo:
        """Labels, weights, groups and names, which can be set."""
        return self._info

    @property
    def bin_mappers(self) -> tuple[BinMapper, ...]:
        """Each feature's mapper. That of an unusable feature has no bins."""
        return self._table.mappers

    @property
    def bin_offsets(self) -> Array:
        """Feature j has the lines bin_offsets[j]:bin_offsets[j + 1] of a histogram."""
        return read_only(self._table.bin_offsets)

    @property
    def nbytes(self) -> int:
        """The memory that the bins take."""
        return sum(store.nbytes for store in self._table.stores)

    @property
    def view(self) -> DatasetView:
        """An opaque handle to pass to the functions of `gbjit.kernels` in your own `@njit` code."""
        return self._table.view()

    def feature_bins(self, feature: Feature) -> Array:
        """Each row's bin, read-only, as unsigned integers. All zeros for an unusable feature."""
        return read_only(self._table.column(self._number(feature)))

    def real_threshold(self, feature: Feature, bin: int) -> Any:
        """The greatest value that falls in `bin`, or its category: `BinMapper.bin_to_value`."""
        return self._usable_mapper(feature).bin_to_value(bin)

    def bin_threshold(self, feature: Feature, value: Any) -> Any:
        """The bin that `value` falls in: the inverse of `real_threshold`."""
        return self._usable_mapper(feature).value_to_bin(value, n_threads=self._n_threads)

    def construct_histograms(
        self,
        stats: Any,
        *,
        rows: Any = None,
        features: Any = None,
        count: bool = False,
        totals: Any = None,
        out: Array | None = None,
        n_threads: int | None = None,
    ) -> Array:
        """Sum any K statistics over the rows in each bin of each feature.

        Parameters
        ----------
        stats : (n_rows, K) array, one column, or a tuple of columns such as (grad, hess)
            Finite numbers for every row of the dataset, whatever `rows` is.
        rows : integers or boolean mask, optional
            The rows to sum, in any order; repeats count again. By default, all.
        features : integers, names or boolean mask, optional
            The features to build. The bins of the others are zero.
        count : bool
            Add a last column that counts rows.
        totals : K numbers, optional
            Each feature's most frequent bin is these minus its other bins. By default they are
            the sums over `rows`. With `count`, the number of rows may follow them.
        out : array, optional
            Overwritten with the result once that is complete, and returned.

        Returns
        -------
        (bin_offsets[-1], K + count) array
            float64 sums, taken in the order of `rows`; exact int64 sums if no column is float.
        """
        n_threads = resolve_threads(n_threads, self._n_threads)
        return histograms.construct(
            self._table, stats, self._rows(rows, n_threads), self._wanted(features),
            as_flag("count", count), totals, out, n_threads,
        )  # fmt: skip

    def fix_histogram(
        self, hist: Array, totals: Any, *, features: Any = None, n_threads: int | None = None
    ) -> Array:
        """Set each feature's most frequent bin to `totals` minus its other bins, in place.

        `construct_histograms` has done this already. Call it after changing a histogram, or on
        one of your own, to make every feature add up to `totals`. Returns `hist`.
        """
        n_threads = resolve_threads(n_threads, self._n_threads)
        histograms.fix(self._table, hist, totals, self._wanted(features), n_threads)
        return hist

    def split(
        self,
        feature: Feature | Split,
        threshold: Any = None,
        *,
        rows: Any = None,
        default_left: bool = False,
        n_threads: int | None = None,
    ) -> tuple[Array, Array]:
        """Divide rows by their bins in one feature, keeping their order.

        Parameters
        ----------
        feature : int, str or Split
            A Split brings its own `threshold` and `default_left`.
        threshold : int, or sequence of int
            The last bin that goes left; for a categorical feature, all the bins that do.
        rows : integers or boolean mask, optional
            The rows to divide, in any order; repeats are kept. By default, all.
        default_left : bool
            Where a numerical feature's missing bin goes, whatever `threshold` is. A categorical
            feature ignores it: its missing bin, 0, goes left only if listed.

        Returns
        -------
        left, right : int32 arrays
        """
        n_threads = resolve_threads(n_threads, self._n_threads)
        if not isinstance(feature, Split):
            feature = Split(feature, threshold, default_left=default_left)
        elif threshold is not None or default_left:
            raise TypeError(
                "a Split brings its own threshold and default_left; give `rows` by name"
            )
        split = splitting.checked_rule(feature, self.bin_mappers, self.feature_names)
        j, chosen = split.feature, self._rows(rows, n_threads)
        goes_left = splitting.bins_going_left(
            self.bin_mappers[j], split.threshold, split.default_left
        )
        out = np.empty(self.n_rows if chosen is None else len(chosen), np.int32)
        splitter = splitting.RowSplitter(len(out), n_threads)
        n_left = splitter.split(self._table.column(j), goes_left, chosen, out)
        return out[:n_left], out[n_left:]

    def __repr__(self) -> str:
        shape = f"{self.n_rows:,} rows, {self.n_features:,} features"
        return f"<Dataset: {shape}, {self._table.bin_offsets[-1]:,} bins>"

    def __getstate__(self) -> dict[str, Any]:
        mappers = self.bin_mappers
        return stamped(
            info=self._info,
            column_names=self._column_names,
            options=asdict(self._options),
            mappers=mappers,
            bins=[self.feature_bins(j) if m.n_bins else None for j, m in enumerate(mappers)],
            n_threads=self._n_threads,
        )

    def __setstate__(self, state: dict[str, Any]) -> None:
        check_version(state)
        self._info, self._column_names = state["info"], state["column_names"]
        self._options = BinningOptions(**state["options"])
        self._n_threads = check_threads(state["n_threads"])
        n_threads = resolve_threads(self._n_threads)
        self._table = adopt_bins(self._info.n_rows, state["bins"], state["mappers"], n_threads)

    @property
    def _binning(self) -> Binning:
        return Binning(self.bin_mappers, self.feature_names, self._column_names)

    def _number(self, feature: Feature) -> int:
        return feature_number(feature, self.n_features, self.feature_names)

    def _usable_mapper(self, feature: Feature) -> BinMapper:
        return splitting.usable_mapper(self.bin_mappers[self._number(feature)], feature)

    def _rows(self, rows: Any, n_threads: int) -> Array | None:
        return None if rows is None else as_indices("row", rows, self.n_rows, n_threads)

    def _wanted(self, features: Any) -> Array | None:
        if features is None:
            return None
        return feature_mask(features, self.n_features, self.feature_names)

    def _usable(self, features: Any) -> Array:
        """A mask of those that have bins, among `features` or all."""
        usable = self._table.features["n_bins"] > 0
        wanted = self._wanted(features)
        return usable if wanted is None else usable & wanted


def check_dataset(ds: Any, name: str = "ds") -> Dataset:
    if not isinstance(ds, Dataset):
        kind = f"{type(ds).__module__}.{type(ds).__qualname__}".removeprefix("builtins.")
        raise TypeError(f"{name} must be a gbjit.Dataset, not {kind}")
    return ds
