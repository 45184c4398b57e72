"""The ways from what `Dataset` is given to its contents."""

from collections.abc import Callable, Collection, Mapping
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gbjit.api.bins.batch_bins import bin_batch
from gbjit.api.bins.bin_matrix import BinMatrix
from gbjit.api.bins.binned import Binned
from gbjit.api.bins.layout import Storage
from gbjit.api.bins.mapper_table import MapperTable
from gbjit.api.bins.options import BinningOptions
from gbjit.api.common.memory import Allocator
from gbjit.api.dataset import bridge, deriving, files, mapper_choice, raw_values
from gbjit.api.dataset.batched import Batches
from gbjit.api.dataset.binning import Binning
from gbjit.api.dataset.mapper_choice import Names, is_auto
from gbjit.api.dataset.sharing import Share
from gbjit.api.dataset.state import DatasetState
from gbjit.api.inputs import readers
from gbjit.api.inputs.batches import check_binnable_width, info_of, origin_of, read_table
from gbjit.api.inputs.matching import check_same_names, check_same_order, check_same_width
from gbjit.api.inputs.meta_info import MetaInfo
from gbjit.api.inputs.origin import Origin
from gbjit.api.inputs.pieces import by_column
from gbjit.api.inputs.readers.roles import listed_features
from gbjit.api.inputs.sources import Source, is_source
from gbjit.api.matrix.files import is_binary as is_binary_dmatrix
from gbjit.api.matrix.quantile import QuantileDMatrix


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
    share: Share | None  # of a file's rows

    def from_object(self, X: Any) -> DatasetState:
        if isinstance(X, QuantileDMatrix):
            return self._from_quantiles(X)
        return self._from_batches(X) if is_source(X) else self._from_table(X)

    def from_file(self, request: readers.Request, feature_name: Any) -> DatasetState:
        if files.is_binary(request.path):
            request.check_plain("a binary dataset")
            return self._from_binary(request.path, "label" not in request.given_fields)
        names = None if is_auto(feature_name) else feature_name
        return self._from_text(replace(request, feature_names=names))

    def _from_table(self, X: Any) -> DatasetState:
        n_threads, memory = self.n_threads, self.memory
        if self.reference is None:
            batch = read_table(X, n_threads=n_threads)
            check_binnable_width(batch)
            batch = by_column(batch, memory)
            info, names = info_of(X, batch), batch.schema.names
            options = self.describe(info, names)
            batch, mappers = mapper_choice.choose_mappers(
                X, batch, info.feature_names, options, self.categorical_feature, self.bin_mappers,
                n_threads, memory=memory,
            )  # fmt: skip
        else:
            batch = self.reference.binning.read(X, n_threads)
            info = info_of(X, batch)
            mappers, options, names = self._follow(self.reference, info, batch.schema.names)
        table = self._table(mappers, bin_batch(batch, mappers, n_threads, memory))
        bridge.match_types(info, mappers)
        raw = raw_values.copy_of(batch, memory) if self.keeps_raw else None
        return DatasetState(table, info, options, names, raw, self._origin(origin_of(X, batch)))

    def _from_batches(self, X: Any) -> DatasetState:
        known = None if self.reference is None else self.reference.binning.known
        return self._from_source(
            Source(X, self.n_threads, known, rounded=False, memory=self.memory)
        )

    def _from_text(self, request: readers.Request) -> DatasetState:
        if is_binary_dmatrix(request.path):
            raise ValueError(f"{request.path} is XGBoost's binary file; pass gbjit.DMatrix(path)")
        listed = None if is_auto(self.categorical_feature) else self.categorical_feature
        request = replace(request, as_lightgbm=True, categorical=listed, memory=self.memory)
        if self.reference is not None:
            request = self.reference.binning.matching(request)
        with closing(readers.read(request, self.n_threads)) as source:
            info, _ = source.whole()
            names = request.feature_names or info.feature_names
            listed = listed_features(listed, info.n_features, names)
            return replace(self, categorical_feature=listed)._from_source(source)

    def _from_binary(self, path: str, keeps_label: bool) -> DatasetState:
        contents = files.read(path, self.given_storage, self.n_threads, self.memory, keeps_label)
        if self.reference is not None:
            self._check_names(contents.binning.known.names, path)
            contents = contents._replace(origin=self._origin(contents.origin))
        options = self.describe(contents.info, contents.info.feature_names)
        contents = files.check_request(
            path, contents, options, self.given_options, self._their_mappers,
            self.categorical_feature, self.bin_mappers, self.keeps_raw, self.n_threads,
        )  # fmt: skip
        if self.share is None:
            return contents
        rows = self.share.rows(contents.info)
        return deriving.subset(contents, np.arange(rows.start, rows.stop), self.n_threads)

    def _from_quantiles(self, matrix: QuantileDMatrix) -> DatasetState:
        bridge.check_request(self.bin_mappers, self.keeps_raw)
        self._check_names(matrix.feature_names, "the QuantileDMatrix")
        info, options = matrix.info.copy(), BinningOptions(matrix.max_bin)
        asked = self.describe(info, matrix.feature_names)
        asked.check_agrees(self.given_options, options, "the QuantileDMatrix")
        table = bridge.table_of(
            matrix, self._their_mappers, self.storage, self.n_threads, self.memory
        )
        names, mappers = info.feature_names, table.mappers
        mapper_choice.check_same_categoricals(self.categorical_feature, names, mappers)
        bridge.match_types(info, mappers)
        return DatasetState(
            table, info, options, matrix.feature_names, None, self._origin(matrix._origin)
        )

    def _from_source(self, source: Source) -> DatasetState:
        with source.repeatable(reads_once=True) as parts:
            batches = Batches(source, parts)
            info, names = batches.info, batches.schema.names
            if self.reference is None:
                options = self.describe(info, info.feature_names)
                sample, listed = batches.sample(options), self.categorical_feature
                if is_auto(listed):  # a batch's dict may bring types
                    typed = (j for j, kind in enumerate(info.feature_types or ()) if kind == "c")
                    sample_levels = sample.schema.levels
                    extra = [j for j in typed if j not in sample_levels]
                    listed = [*sample.schema.categorical, *extra] if extra else listed
                _, mappers = mapper_choice.choose_mappers(
                    sample, sample, info.feature_names, options, listed, self.bin_mappers,
                    self.n_threads, info.n_rows,
                )  # fmt: skip
                del sample
            else:
                mappers, options, names = self._follow(self.reference, info, info.feature_names)
            rows = range(info.n_rows) if self.share is None else self.share.rows(info)
            theirs = Origin() if self.reference is None else self.reference.origin
            binning = Binning(mappers, info.feature_names, names, theirs)
            binned, raw = batches.bin(binning, self.keeps_raw, rows)
        if self.share is not None:
            info = info._take(np.arange(rows.start, rows.stop))
        bridge.match_types(info, mappers)
        table = self._table(mappers, binned)
        return DatasetState(table, info, options, names, raw, self._origin(source.origin))

    def _origin(self, own: Origin) -> Origin:
        return own if self.reference is None else own.following(self.reference.origin)

    def _check_names(self, names: Names, what: str) -> None:
        """Of data that is binned already, and so is taken column for column."""
        if (theirs := self.reference) is not None and names != theirs.info.feature_names:
            check_same_names(names, theirs.binning.known.names, what)

    def _table(self, mappers: MapperTable, binned: Binned) -> BinMatrix:
        return BinMatrix(mappers, binned, self.storage, self.n_threads, self.memory)

    def _follow(
        self, reference: DatasetState, info: MetaInfo, own_names: Names
    ) -> tuple[MapperTable, BinningOptions, tuple[str, ...] | None]:
        """Describe `info`, and check that the arguments agree with the reference, which decides."""
        mappers, names = reference.table.mappers, reference.info.feature_names or own_names
        check_same_width(info.n_features, len(mappers))
        options = self.describe(info, names)
        check_same_order(info.feature_names, names)
        options.check_agrees(self.given_options, reference.options, "the reference")
        mapper_choice.check_same_categoricals(self.categorical_feature, info.feature_names, mappers)
        return mappers, reference.options, reference.column_names

    @property
    def storage(self) -> Storage:
        return Storage(**self.given_storage)

    @property
    def _their_mappers(self) -> MapperTable | None:
        return None if self.reference is None else self.reference.table.mappers
