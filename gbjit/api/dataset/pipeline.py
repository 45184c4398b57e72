"""From what `Dataset` is given to its bins. Start at `from_table`; the rest are variations."""

from collections.abc import Callable, Collection, Mapping
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from gbjit.api.bins.bin_matrix import BinMatrix
from gbjit.api.bins.encoding import apply_bins
from gbjit.api.bins.finding import find_bins
from gbjit.api.bins.mapper import BinMappers
from gbjit.api.bins.options import BinningOptions
from gbjit.api.bins.request import BinRequest, check_same_categoricals
from gbjit.api.bins.storage.choice import Storage
from gbjit.api.common.memory import Allocator
from gbjit.api.common.scalars import as_integer
from gbjit.api.dataset import bridge, deriving, files, raw_values
from gbjit.api.dataset.batched import Batches
from gbjit.api.dataset.binning import Binning
from gbjit.api.dataset.state import DatasetState
from gbjit.api.inputs import readers
from gbjit.api.inputs.batches import Batch, check_binnable_width, info_of, origin_of, read_table
from gbjit.api.inputs.matching import check_same_names, check_same_order, check_same_width
from gbjit.api.inputs.meta_info import MetaInfo
from gbjit.api.inputs.origin import Origin
from gbjit.api.inputs.pieces import by_column
from gbjit.api.inputs.readers.roles import listed_features
from gbjit.api.inputs.schema import Names
from gbjit.api.inputs.selection import is_auto
from gbjit.api.inputs.sources import Source, is_source
from gbjit.api.matrix.files import is_binary as is_binary_dmatrix
from gbjit.api.matrix.quantile import QuantileDMatrix


def from_table(X: Any, build: "BuildOptions") -> DatasetState:
    """Bin an array, a frame, a sparse matrix or a DMatrix."""
    table = read(X, build)
    info = info_of(X, table)
    if build.reference is None:
        column_names = table.schema.names
        options = build.describe(info, column_names)
        request = build.request(table, info, options)
        table = request.recode(X, table, build.n_threads)
        mappers = find_bins(table, request, build.n_threads, build.memory)
    else:
        mappers, options, column_names = build.follow_reference(info, table.schema.names)
    binned = apply_bins(table, mappers, build.n_threads, build.memory)
    matrix = BinMatrix(mappers, binned, build.storage, build.n_threads, build.memory)

    bridge.match_types(info, mappers)
    raw = raw_values.copy_of(table, build.memory) if build.keeps_raw else None
    return DatasetState(matrix, info, options, column_names, raw, build.origin(origin_of(X, table)))


def read(X: Any, build: "BuildOptions") -> Batch:
    """Read a table as numbers, with the columns and the categories of any reference."""
    if build.reference is not None:
        return build.reference.binning.read(X, build.n_threads)
    table = read_table(X, n_threads=build.n_threads)
    check_binnable_width(table)
    return by_column(table, build.memory)


def from_batches(source: Source, build: "BuildOptions") -> DatasetState:
    """Take the same steps in two passes: find bins on a sample, then apply them to each batch."""
    with source.repeatable(reads_once=True) as parts:
        batches = Batches(source, parts)
        info = batches.info
        if build.reference is None:
            column_names = batches.schema.names
            options = build.describe(info, info.feature_names)
            mappers = _find_on_sample(batches.sample(options), info, options, build)
        else:
            mappers, options, column_names = build.follow_reference(info, info.feature_names)
        rows = range(info.n_rows) if build.share is None else build.share.rows(info)
        theirs = Origin() if build.reference is None else build.reference.origin
        binning = Binning(mappers, info.feature_names, column_names, theirs)
        binned, raw = batches.apply_bins(binning, build.keeps_raw, rows)
    matrix = BinMatrix(mappers, binned, build.storage, build.n_threads, build.memory)

    if build.share is not None:
        info = info._take(np.arange(rows.start, rows.stop))
    bridge.match_types(info, mappers)
    return DatasetState(matrix, info, options, column_names, raw, build.origin(source.origin))


def _find_on_sample(
    sample: Batch, info: MetaInfo, options: BinningOptions, build: "BuildOptions"
) -> BinMappers:
    if is_auto(build.categorical_feature):  # a batch's dict may bring types
        typed = (j for j, kind in enumerate(info.feature_types or ()) if kind == "c")
        if extra := [j for j in typed if j not in sample.schema.levels]:
            build = replace(build, categorical_feature=[*sample.schema.categorical, *extra])
    request = build.request(sample, info, options)
    sample = request.recode(sample, sample, build.n_threads)
    return find_bins(sample, request, build.n_threads, n_rows=info.n_rows)


def from_text(request: readers.Request, build: "BuildOptions") -> DatasetState:
    """Read a text or Parquet file as batches."""
    if is_binary_dmatrix(request.path):
        raise ValueError(f"{request.path} is XGBoost's binary file; pass gbjit.DMatrix(path)")
    listed = None if is_auto(build.categorical_feature) else build.categorical_feature
    request = replace(request, as_lightgbm=True, categorical=listed, memory=build.memory)
    if build.reference is not None:
        request = build.reference.binning.matching(request)
    with closing(readers.read(request, build.n_threads)) as source:
        info, _ = source.whole()
        names = request.feature_names or info.feature_names
        listed = listed_features(listed, info.n_features, names)
        return from_batches(source, replace(build, categorical_feature=listed))


def from_binary(path: str, keeps_label: bool, build: "BuildOptions") -> DatasetState:
    """Open a file that is binned already, with which the arguments can only agree."""
    state = files.read(path, build.given_storage, build.n_threads, build.memory, keeps_label)
    build.check_names(state.binning.known.names, path)
    state = state._replace(origin=build.origin(state.origin))
    options = build.describe(state.info, state.info.feature_names)
    state = files.check_request(
        path, state, options, build.given_options, build.reference_mappers,
        build.categorical_feature, build.bin_mappers, build.keeps_raw, build.n_threads,
    )  # fmt: skip
    if build.share is None:
        return state
    rows = build.share.rows(state.info)
    return deriving.subset(state, np.arange(rows.start, rows.stop), build.n_threads)


def from_quantiles(X: QuantileDMatrix, build: "BuildOptions") -> DatasetState:
    """Share the bins of XGBoost's kind of matrix, with which the arguments can only agree."""
    if build.bin_mappers is not None:
        raise TypeError("a QuantileDMatrix has its bins already; leave out bin_mappers")
    if build.keeps_raw:
        raise ValueError("free_raw_data is False, but a QuantileDMatrix keeps no raw values")
    build.check_names(X.feature_names, "the QuantileDMatrix")
    info = X.info.copy()
    options = BinningOptions(X.max_bin)
    asked = build.describe(info, X.feature_names)
    asked.check_agrees(build.given_options, options, "the QuantileDMatrix")
    matrix = bridge.table_of(
        X, build.reference_mappers, build.storage, build.n_threads, build.memory
    )
    check_same_categoricals(build.categorical_feature, info.feature_names, matrix.mappers)
    bridge.match_types(info, matrix.mappers)
    return DatasetState(matrix, info, options, X.feature_names, None, build.origin(X._origin))


class Share(NamedTuple):
    """One machine's share of a file's rows."""

    rank: int
    num_machines: int

    @classmethod
    def of(cls, rank: Any, num_machines: Any, is_file: bool) -> Self | None:
        """None stands for all the rows."""
        if rank is None and num_machines is None:
            return None
        if rank is None or num_machines is None:
            raise TypeError("give rank and num_machines together")
        if not is_file:
            raise TypeError("rank and num_machines are for files; for other data, use subset")
        num_machines = as_integer("num_machines", num_machines, 1)
        rank = as_integer("rank", rank, 0, num_machines - 1)
        return cls(rank, num_machines) if num_machines > 1 else None

    def rows(self, info: MetaInfo) -> range:
        """The shares are even and in order, but a query goes whole with its first row."""
        ends = [info.n_rows * r // self.num_machines for r in (self.rank, self.rank + 1)]
        if (ptr := info.group_ptr) is not None:
            ends = ptr[ptr.searchsorted(ends)].tolist()
        return range(*ends)


@dataclass(frozen=True)
class BuildOptions:
    """The arguments of `Dataset`, other than its data."""

    # Sets the given fields and names, and checks the options, which may name features.
    describe: Callable[[MetaInfo, Names], BinningOptions]
    given_options: Collection[str]  # those for binning that the user gave
    reference: DatasetState | None
    categorical_feature: Any
    bin_mappers: Any
    given_storage: Mapping[str, bool]
    keeps_raw: bool
    n_threads: int
    memory: Allocator
    share: Share | None

    def from_object(self, X: Any) -> DatasetState:
        if isinstance(X, QuantileDMatrix):
            return from_quantiles(X, self)
        if not is_source(X):
            return from_table(X, self)
        known = None if self.reference is None else self.reference.binning.known
        source = Source(X, self.n_threads, known, rounded=False, memory=self.memory)
        return from_batches(source, self)

    def from_file(self, request: readers.Request, feature_name: Any) -> DatasetState:
        if files.is_binary(request.path):
            request.check_plain("a binary dataset")
            return from_binary(request.path, "label" not in request.given_fields, self)
        names = None if is_auto(feature_name) else feature_name
        return from_text(replace(request, feature_names=names), self)

    @property
    def storage(self) -> Storage:
        return Storage(**self.given_storage)

    @property
    def reference_mappers(self) -> BinMappers | None:
        return None if self.reference is None else self.reference.table.mappers

    def request(self, table: Batch, info: MetaInfo, options: BinningOptions) -> BinRequest:
        names = info.feature_names
        return BinRequest.of(table, names, options, self.categorical_feature, self.bin_mappers)

    def follow_reference(
        self, info: MetaInfo, own_names: Names
    ) -> tuple[BinMappers, BinningOptions, tuple[str, ...] | None]:
        """Describe `info`, and check that the arguments agree with the reference, which decides."""
        assert self.reference is not None
        mappers = self.reference.table.mappers
        names = self.reference.info.feature_names or own_names
        check_same_width(info.n_features, len(mappers))
        options = self.describe(info, names)
        check_same_order(info.feature_names, names)
        options.check_agrees(self.given_options, self.reference.options, "the reference")
        check_same_categoricals(self.categorical_feature, info.feature_names, mappers)
        return mappers, self.reference.options, self.reference.column_names

    def origin(self, own: Origin) -> Origin:
        return own if self.reference is None else own.following(self.reference.lent_origin)

    def check_names(self, names: Names, what: str) -> None:
        """Data that is binned already is taken column for column, so must have the same names."""
        if self.reference is not None and names != self.reference.info.feature_names:
            check_same_names(names, self.reference.binning.known.names, what)
