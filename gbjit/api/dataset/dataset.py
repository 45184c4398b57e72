"""LightGBM's Dataset: binned features, with ConstructHistograms and Split."""

import copy
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, Self, Unpack

from gbjit.api.backends.interface import Backend, NewBackend, backends_on
from gbjit.api.backends.statistics import Stats
from gbjit.api.bins.mapper import BinMapper
from gbjit.api.bins.mapper_table import MapperTuple
from gbjit.api.bins.options import BinningOptions, as_forced_bins
from gbjit.api.common.arrays import Array, read_only
from gbjit.api.common.scalars import as_flag, check_threads, resolve_threads
from gbjit.api.dataset import (
    deriving,
    describing,
    files,
    histograms,
    pickling,
    prebinned,
    raw_values,
    splitting,
)
from gbjit.api.dataset.binning import Binning, HasBins
from gbjit.api.dataset.pipeline import BuildOptions, Share
from gbjit.api.dataset.splitting import Split
from gbjit.api.dataset.state import DatasetState
from gbjit.api.inputs import readers
from gbjit.api.inputs.devices import Device, as_device
from gbjit.api.inputs.meta_info import MetaInfo
from gbjit.api.inputs.schema import Names
from gbjit.api.inputs.selection import (
    as_indices,
    feature_mask,
    feature_number,
    in_feature_order,
    is_auto,
)
from gbjit.api.inputs.settled import Settled
from gbjit.api.matrix.described import MatrixBase
from gbjit.api.matrix.opening import choose_memory
from gbjit.kernels.view import DatasetView

Feature = int | str  # a column's number or its name


class Dataset(Settled):
    """A table whose values are replaced by the bins that LightGBM would give them.

    Parameters
    ----------
    X : 2-D array, SciPy sparse matrix, data frame, DMatrix, QuantileDMatrix, batches or path
        It is binned at once. NaN, masked cells and nulls are missing, and an absent sparse entry
        is zero. A DMatrix brings its fields and XGBoost's way of reading values, in which an
        absent entry is missing; a QuantileDMatrix also brings its bins.

        Batches are as for `DMatrix`. They are read once, and give the bins of their whole table.

        A path is a CSV, TSV, LibSVM or Parquet file, compressed or not, with LightGBM's side
        files; or a binary file from `save`, `save_binary` or LightGBM, with which the binning
        options must agree. The fields given here replace a file's own.
    label, weight, position : array-like, optional
        One line per row; see `MetaInfo`.
    group : sequence of int, optional
        For ranking, the number of rows in each query. A query's rows must be adjacent.
    init_score : array-like, optional
        Raw scores to start boosting from: `info.base_margin`.
    reference : Dataset, Booster or Tree, optional
        Use its bins, with which any binning options must agree. A frame is matched to it by column
        name and by category, and a file is read as the reference's was. An imported model, or a
        wide one that was stored, keeps only the bins that it splits on. Other features are then
        unusable, and growing trees on the dataset is an error.
    feature_name : sequence of str, default "auto"
        By default, a frame's column names.
    categorical_feature : sequence of int or str, default "auto"
        By default, a frame's categorical columns, except the ordered ones. Categories are whole
        numbers from 0 to below 2**31, and -1 is missing.
    max_bin : int, default 255
        The most bins of a numerical feature, from 2 to 65,535. A categorical one gets more if
        it needs them to cover 99% of the rows.
    max_bin_by_feature : sequence of int, optional
        A `max_bin` for each feature.
    min_data_in_bin : int, default 3
        The sampled rows that a bin should have at least.
    bin_construct_sample_cnt, data_random_seed : int, default 200,000 and 1
        The size and the seed of the sample on which bins are found.
    use_missing : bool, default True
        If False, NaN is read as 0.
    zero_as_missing : bool, default False
        Treat 0 as missing too.
    feature_pre_filter : bool, default False
        Make a feature unusable if it cannot leave `min_data_in_leaf` rows on both sides.
    min_data_in_leaf : int, default 20
        For `feature_pre_filter`.
    forced_bins : dict, optional
        For some features, bounds to include among those that are found. As in LightGBM, the first
        ones win if `max_bin` has no room for all.
    forcedbins_filename : path, optional
        The same, from LightGBM's JSON file.
    bin_mappers : dict or sequence of BinMapper, optional
        For some features or all, mappers to use as they are.
    enable_bundle, is_enable_sparse : bool, default True
        Whether sparse features may share a column, and whether they may be kept as lists of
        entries. Both change only speed and memory; see `feature_groups`.
    free_raw_data : bool
        If False, keep a copy of the raw values for `get_data`.
    device : {"cpu", "cuda"}
        Where histograms, splits and training run. "cuda" copies the bins to the first visible GPU.
    cache_dir : path, optional
        Keep the bins in memory-mapped files in this folder, so that they need not fit in memory.
        The files go when the dataset does. By default, that of `X` if it is a matrix, or the one
        after the "#" of a path, as in `DMatrix`.
    rank, num_machines : int, optional
        Keep only share number `rank` of so many even shares of a file's rows, with the bins of the
        whole file. Queries stay whole. Any fields given here are for the whole file.
    n_threads : int, optional
        For binning, and the default for the methods. Results never depend on it.
    **file_options
        For text and Parquet, as in `DMatrix`, but with LightGBM's rules: `label_column` is 0
        unless given, if there is no header or that column is named like a label. The other columns
        are counted without it, and weight, group and ignored columns stay as unusable features.
        A column in `categorical_feature` may hold text.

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

    _bin_mappers: MapperTuple | None = None

    def __init__(
        self,
        X: Any,
        label: Any = None,
        *,
        weight: Any = None,
        group: Any = None,
        init_score: Any = None,
        position: Any = None,
        reference: "Dataset | RemoteDataset | HasBins | None" = None,
        feature_name: Sequence[str] | Literal["auto"] = "auto",
        categorical_feature: Iterable[Feature] | Literal["auto"] = "auto",
        max_bin: int | None = None,
        max_bin_by_feature: Sequence[int] | None = None,
        min_data_in_bin: int | None = None,
        bin_construct_sample_cnt: int | None = None,
        data_random_seed: int | None = None,
        use_missing: bool | None = None,
        zero_as_missing: bool | None = None,
        feature_pre_filter: bool | None = None,
        min_data_in_leaf: int | None = None,
        forced_bins: Mapping[Any, Sequence[float]] | None = None,
        forcedbins_filename: str | os.PathLike[str] | None = None,
        bin_mappers: Mapping[Any, BinMapper] | Sequence[BinMapper | None] | None = None,
        enable_bundle: bool | None = None,
        is_enable_sparse: bool | None = None,
        free_raw_data: bool = True,
        device: Device = "cpu",
        cache_dir: str | os.PathLike[str] | None = None,
        rank: int | None = None,
        num_machines: int | None = None,
        n_threads: int | None = None,
        **file_options: Unpack[readers.FileOptions],
    ) -> None:
        self._n_threads, device = check_threads(n_threads), as_device("device", device)
        n_threads = resolve_threads(n_threads)
        # None stands for "not given", so that a value which equals the default is not overruled.
        stores = _given(enable_bundle=enable_bundle, is_enable_sparse=is_enable_sparse)
        storage = {name: as_flag(name, flag) for name, flag in stores.items()}
        options = _given(
            max_bin=max_bin, max_bin_by_feature=max_bin_by_feature, min_data_in_bin=min_data_in_bin,
            bin_construct_sample_cnt=bin_construct_sample_cnt, data_random_seed=data_random_seed,
            use_missing=use_missing, zero_as_missing=zero_as_missing,
            feature_pre_filter=feature_pre_filter, min_data_in_leaf=min_data_in_leaf,
            forced_bins=forcedbins_filename or forced_bins,
        )  # fmt: skip
        if min_data_in_leaf is not None and feature_pre_filter is None:
            raise TypeError(
                "min_data_in_leaf is only for feature_pre_filter here; to limit the leaves of "
                "trees, give it to train or to the grower"
            )
        keeps_raw = not as_flag("free_raw_data", free_raw_data)
        if reference is not None:
            reference = as_reference(reference)
            if bin_mappers is not None:
                raise TypeError("give reference or bin_mappers, not both")

        def describe(info: MetaInfo, names: Names) -> BinningOptions:
            info._set_given(label, weight, group, init_score, position)
            info.feature_names = names if is_auto(feature_name) else feature_name
            forced = as_forced_bins(
                forced_bins, forcedbins_filename, info.n_features, info.feature_names
            )
            limits = in_feature_order("max_bin_by_feature", max_bin_by_feature, info.feature_names)
            by_feature: dict[str, Any] = {"forced_bins": forced, "max_bin_by_feature": limits}
            return BinningOptions(**options | by_feature)

        theirs = None if reference is None else reference._contents
        memory = choose_memory(X, cache_dir)
        order = BuildOptions(
            describe, options.keys(), theirs, categorical_feature, bin_mappers, storage, keeps_raw,
            n_threads, memory, Share.of(rank, num_machines, readers.is_path(X)),
        )  # fmt: skip
        with memory.building():
            if readers.is_path(X):
                request = readers.Request.of(X, file_options, Dataset).given(
                    label=label, weight=weight, group=group, base_margin=init_score,
                    position=position,
                )  # fmt: skip
                contents = order.from_file(request, feature_name)
            else:
                readers.refuse_options(X, file_options, Dataset)
                contents = order.from_object(X)
            self._adopt(contents, device)

    @classmethod
    def from_bins(
        cls,
        bins: Any,
        label: Any = None,
        *,
        weight: Any = None,
        group: Any = None,
        init_score: Any = None,
        position: Any = None,
        reference: "Dataset | None" = None,
        bin_mappers: Sequence[BinMapper] | None = None,
        feature_name: Sequence[str] | Literal["auto"] = "auto",
        n_threads: int | None = None,
    ) -> Self:
        """A dataset from bin numbers that you have already.

        Parameters
        ----------
        bins : 2-D array, SciPy sparse matrix or data frame
            Whole numbers from 0. An absent sparse entry is bin 0.
        reference, bin_mappers : optional
            What the bins mean. With neither, each feature is numerical, its raw values are its
            bin numbers, and none is missing.

        The rest is as in `Dataset`.
        """
        theirs = None if reference is None else check_dataset(reference, "reference")._contents
        contents = prebinned.read(
            bins, theirs, bin_mappers, feature_name, resolve_threads(n_threads)
        )
        contents.info._set_given(label, weight, group, init_score, position)
        return cls._of(contents, n_threads)

    @property
    def n_rows(self) -> int:
        return self._table.n_rows

    @property
    def n_features(self) -> int:
        """The columns of the input, unusable ones too."""
        return len(self._table.mappers)

    @property
    def device(self) -> Device:
        """Where histograms and splits run: "cpu" or "cuda"."""
        return self._device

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
        if self._bin_mappers is None:  # there may be a million, so they are made on demand
            self._bin_mappers = MapperTuple(self._table.mappers)
        return self._bin_mappers

    @property
    def bin_offsets(self) -> Array:
        """Feature j has the lines bin_offsets[j]:bin_offsets[j + 1] of a histogram."""
        return read_only(self._table.bin_offsets)

    @property
    def nbytes(self) -> int:
        """The memory that the bins take, or in a cache, the disk."""
        return self._table.nbytes

    @property
    def cache_dir(self) -> Path | None:
        """The folder of its cache files, and those of its subsets and joins, or None."""
        return self._table.memory.folder

    @property
    def feature_groups(self) -> tuple[tuple[str, tuple[int, ...]], ...]:
        """How the usable features are stored, as (kind, features) pairs. For inspection only.

        "dense" is a column with one feature, "4-bit" one with two features of up to 16 bins, and
        "bundle" one with features that no row uses together. "multi-value" lists the rows'
        entries.
        """
        return self._table.groups()

    @property
    def feature_infos(self) -> tuple[str, ...]:
        """LightGBM's summary of each feature: "[min:max]", categories joined by ":", or "none"."""
        return describing.feature_infos(self._table.mappers)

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
        by: Any = None,
        totals: Any = None,
        out: Array | None = None,
        force_col_wise: bool = False,
        force_row_wise: bool = False,
        n_threads: int | None = None,
    ) -> Array:
        """Sum any K statistics over the rows in each bin of each feature.

        Parameters
        ----------
        stats : (n_rows, K) array, one column, or a tuple of columns such as (grad, hess)
            Finite numbers for every row of the dataset, whatever `rows` is. int8 is fastest.
        rows : integers or boolean mask, optional
            The rows to sum, in any order; repeats count again. By default, all.
        features : integers, names or boolean mask, optional
            The features to build. The bins of the others are zero.
        count : bool
            Add a last column that counts rows.
        by : whole numbers from 0, optional
            Each row's group: an era, an arm, a fold, or another feature's bins. The result is then
            (total_bins, n_groups, K + count). It excludes `totals` and `out`.
        totals : K numbers, optional
            Each feature's most frequent bin is these minus its other bins. By default they are
            the sums over `rows`. With `count`, the number of rows may follow them.
        out : array, optional
            Overwritten with the result once that is complete, and returned.
        force_col_wise, force_row_wise : bool
            Whether threads share out the features, as by default, or blocks of rows, which suits
            few features on many threads. Floats then round otherwise, but alike on any threads.

        Returns
        -------
        (bin_offsets[-1], K + count) array
            float64 sums, taken in the order of `rows`; exact int64 sums if no column is float.
        """
        n_threads = resolve_threads(n_threads, self._n_threads)
        backend = self._borrow_backend(n_threads)
        chosen = None if rows is None else backend.read_rows(rows)
        mask = self._feature_mask(features)
        count = as_flag("count", count)
        row_wise = histograms.is_row_wise(force_col_wise, force_row_wise)
        columns, interleaved, *_ = backend.read_stats(stats)
        summed = Stats(columns, interleaved, mask, count, None, row_wise)
        if by is None:
            hist = histograms.construct(backend, summed, chosen, totals, out)
        elif totals is not None or out is not None:
            raise ValueError("by cannot be combined with totals or out")
        else:
            hist = histograms.construct_by_group(backend, summed, chosen, by)
        self._return_backend(n_threads, backend)
        return hist

    def fix_histogram(
        self, hist: Array, totals: Any, *, features: Any = None, n_threads: int | None = None
    ) -> Array:
        """Set each feature's most frequent bin to `totals` minus its other bins, in place.

        `construct_histograms` has done this already. Call it after changing a histogram, or on
        one of your own, to make every feature add up to `totals`. Returns `hist`.
        """
        n_threads = resolve_threads(n_threads, self._n_threads)
        histograms.fix(self._table, hist, totals, self._feature_mask(features), n_threads)
        return hist

    def split(
        self,
        feature: Feature | Split,
        threshold: Any = None,
        *,
        rows: Any = None,
        default_left: bool = False,
        on_device: bool = False,
        n_threads: int | None = None,
    ) -> tuple[Any, Any]:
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
        on_device : bool
            Leave the result on the dataset's device. On a GPU it has `__cuda_array_interface__`.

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
        split = splitting.checked_split(feature, self._table.mappers, self.feature_names)
        backend = self._borrow_backend(n_threads)
        sides = splitting.split_rows(backend, split, rows, on_device)
        self._return_backend(n_threads, backend)
        return sides

    def to(self, device: Device) -> Self:
        """This dataset if it is on that device, or else a new one there, with the same bins."""
        if (device := as_device("device", device)) == self.device:
            return self
        contents = self._contents._replace(info=copy.copy(self._info))
        return self._of(contents, self._n_threads, device)

    def subset(self, rows: Any, *, n_threads: int | None = None) -> Self:
        """A new dataset of some rows, in the given order, with the same bins and their fields.

        Repeats are kept. With groups, a query's rows must stay adjacent, or come whole each time.
        """
        n_threads = resolve_threads(n_threads, self._n_threads)
        chosen = as_indices("row", rows, self.n_rows, n_threads)
        with self._table.memory.building():
            contents = deriving.subset(self._contents, chosen, n_threads)
        return self._of(contents, self._n_threads, self.device)

    def add_features_from(self, other: "Dataset", *, n_threads: int | None = None) -> Self:
        """A new dataset with this one's features and then the other's, for the same rows.

        Labels and the other fields of rows are this one's, or if it lacks one, the other's.
        """
        theirs = check_dataset(other, "other")._contents
        n_threads = resolve_threads(n_threads, self._n_threads)
        memory = (other if self.cache_dir is None else self)._table.memory
        with memory.building():
            contents = deriving.join(self._contents, theirs, n_threads, memory)
        return self._of(contents, self._n_threads, self.device)

    def check_align(self, other: "Dataset") -> bool:
        """Whether a tree grown on one can route the other: equal bins, and no column has moved."""
        theirs = check_dataset(other, "other")._binning
        try:
            self._binning.check_aligned(theirs, "other")
        except ValueError:
            return False
        return True

    def get_data(self) -> Any:
        """The raw values kept by `free_raw_data=False`: a read-only array, or a `csr_array`."""
        return raw_values.handed_out(self._raw)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write everything to a file that `Dataset(path)` maps into memory.

        If that fails, an earlier file stays as it was.
        """
        files.save(path, self._contents)

    def save_binary(self, path: str | os.PathLike[str], *, exact: bool = True) -> None:
        """Write LightGBM's binary dataset.

        What it cannot hold, such as `init_score`, a frame's levels or the absence of a label, is
        a ValueError. `exact=False` accepts those losses.
        """
        files.save_binary(path, self._contents, as_flag("exact", exact))

    def serialize_reference(self, *, exact: bool = True) -> bytes:
        """The bin mappers and names in LightGBM's format, to start a `DatasetBuilder` elsewhere.

        It cannot hold a frame's levels, or how a DMatrix reads values. `exact=False` accepts that.
        """
        return files.serialize_reference(self._contents, as_flag("exact", exact))

    def dump_text_file(self, path: str | os.PathLike[str]) -> None:
        """Write every row's bins as text, to be read by people."""
        describing.dump_text(path, self._contents)

    def __repr__(self) -> str:
        shape = f"{self.n_rows:,} rows, {self.n_features:,} features"
        place = "" if self.device == "cpu" else f", on {self.device}"
        return f"<Dataset: {shape}, {self._table.bin_offsets[-1]:,} bins{place}>"

    def __getstate__(self) -> dict[str, Any]:
        return pickling.to_state(self._contents, self._n_threads, self.device)

    def __setstate__(self, state: dict[str, Any]) -> None:
        contents, self._n_threads = pickling.from_state(state)
        self._adopt(contents, pickling.device_of(state))

    @classmethod
    def _of(cls, contents: DatasetState, n_threads: int | None, device: Device = "cpu") -> Self:
        ds = cls.__new__(cls)
        ds._n_threads = check_threads(n_threads)
        ds._adopt(contents, device)
        return ds

    def _adopt(self, contents: DatasetState, device: Device) -> None:
        self._contents = contents
        self._table = contents.table
        self._info = contents.info
        self._options = contents.options
        self._raw = contents.raw
        self._info._is_binned_as_categorical = self._table.features["is_categorical"]
        self._device = device
        self._new_backend = backends_on(device, self._table)
        self._idle: dict[int, Backend] = {}
        self._idle_searches: dict[Any, Any] = {}

    @property
    def _binning(self) -> Binning:
        return self._contents.binning

    def _number(self, feature: Feature) -> int:
        return feature_number(feature, self.n_features, self.feature_names)

    def _usable_mapper(self, feature: Feature) -> BinMapper:
        return splitting.usable_mapper(self.bin_mappers[self._number(feature)], feature)

    def _feature_mask(self, features: Any) -> Array:
        if features is None:
            return self._table.is_usable
        return feature_mask(features, self.n_features, self.feature_names) & self._table.is_usable

    def _borrow_backend(self, n_threads: int) -> Backend:
        """The last call's if it is free: setting one up costs as much as a small call."""
        return self._idle.pop(n_threads, None) or self._new_backend(n_threads)

    def _return_backend(self, n_threads: int, backend: Backend) -> None:
        backend.finish(keeps_buffers=False)
        self._idle = {n_threads: backend}


def _given(**arguments: Any) -> dict[str, Any]:
    return {name: value for name, value in arguments.items() if value is not None}


class RemoteDataset:
    """A dataset whose rows are elsewhere. Calls that need only bins and names take it too."""

    _outline: Dataset  # with the same bins, and no rows


def outline_of(ds: Any, name: str = "ds") -> Dataset:
    return ds._outline if isinstance(ds, RemoteDataset) else check_dataset(ds, name)


def as_reference(given: Any) -> Dataset:
    if not isinstance(given, HasBins):
        return outline_of(given, "reference")
    return Dataset._of(prebinned.without_rows(given._reference_bins()), None)


def state_of(ds: Dataset) -> DatasetState:
    """What a dataset holds. Entry points unwrap one with this and the next two, once."""
    return check_dataset(ds)._contents


def backends_of(ds: Dataset) -> NewBackend:
    return check_dataset(ds)._new_backend


def idle_searches_of(ds: Dataset) -> dict[Any, Any]:
    """Where `find_best_split` keeps its set-up from call to call."""
    return ds._idle_searches


def default_threads_of(ds: Dataset) -> int | None:
    return ds._n_threads


def check_dataset(ds: Any, name: str = "ds") -> Dataset:
    if not isinstance(ds, Dataset):
        kind = f"{type(ds).__module__}.{type(ds).__qualname__}".removeprefix("builtins.")
        advice = "; call its finish_load()" if hasattr(ds, "finish_load") else ""
        if isinstance(ds, MatrixBase):
            kind, advice = type(ds).__name__, "; pass Dataset(matrix)"
        if isinstance(ds, RemoteDataset):
            kind, advice = "a distributed one", "; use the names in gbjit.dask"
        raise TypeError(f"{name} must be a gbjit.Dataset, not {kind}{advice}")
    return ds
