"""A dataset's bins: the mappers, and the stores that hold the usable features."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, Self

import numpy as np

from gbjit.api.bins.binned import NO_ENTRIES, Binned
from gbjit.api.bins.mapper import BinMappers, bin_dtype
from gbjit.api.bins.rearranging import merge_entries
from gbjit.api.bins.storage.choice import Storage, make_stores
from gbjit.api.bins.storage.dense import DTYPES, DenseStore
from gbjit.api.bins.storage.multi_value import MultiValueStore
from gbjit.api.bins.storage.store import Store
from gbjit.api.common.arrays import Array, read_only
from gbjit.api.common.memory import MEMORY, Allocator
from gbjit.kernels.binning import stores as store_kernels
from gbjit.kernels.binning.stores import StoredColumns
from gbjit.kernels.view import DatasetView

# As files have them.
STORE_NAMES = {
    store_kernels.BYTES: "8-bit",
    store_kernels.SHORTS: "16-bit",
    store_kernels.WORDS: "32-bit",
    store_kernels.NIBBLES: "4-bit",
    store_kernels.ENTRIES: "multi-value",
}


class BinMatrix:
    memory = MEMORY  # of its stores, and of the tables that are made from it

    def __init__(
        self, mappers: BinMappers, binned: Binned, storage: Storage, n_threads: int,
        memory: Allocator = MEMORY,
    ) -> None:  # fmt: skip
        self.memory, stores = memory, make_stores(mappers, binned, storage, n_threads, memory)
        self._hold(binned.n_rows, mappers, storage, stores)

    def _hold(
        self, n_rows: int, mappers: BinMappers, storage: Storage, stores: list[Store]
    ) -> None:
        self.n_rows = n_rows
        self.mappers = mappers
        self.storage = storage
        self.stores = stores
        self.bin_offsets = mappers.bin_offsets
        self.n_bins = int(self.bin_offsets[-1])  # of a histogram
        self.row_cost = sum(store.row_cost * len(store.n_group_bins) for store in stores)
        self.features = mappers.features
        self.is_usable = self.features["n_bins"] > 0
        self.usable = np.flatnonzero(self.is_usable)
        self._places = np.zeros(len(mappers), store_kernels.PLACE)
        self._dense = {store.number: store for store in stores if isinstance(store, DenseStore)}
        self._multi = next((s for s in stores if isinstance(s, MultiValueStore)), None)
        for store in stores:
            self._places[store.features] = store.places

    @property
    def nbytes(self) -> int:
        return sum(a.nbytes for store in self.stores for a in store.to_arrays().values())

    def groups(self) -> tuple[tuple[str, tuple[int, ...]], ...]:
        """As in `Dataset.feature_groups`."""
        groups = [] if self._multi is None else [("multi-value", self._multi.features)]
        for store in self._dense.values():
            shared = "4-bit" if store.number == store_kernels.NIBBLES else "bundle"
            kinds = np.where(store.is_plain, "dense", shared).tolist()
            groups += zip(kinds, np.split(store.features, store.group_ptr[1:-1]), strict=True)
        return tuple((k, tuple(js.tolist())) for k, js in sorted(groups, key=lambda g: g[1][0]))

    def unpack(self, memory: Allocator | None = None) -> Binned:
        """The plain form. Features in bundles or in the multi-value store come as entries."""
        memory = memory or self.memory
        parts = [store.unpack(memory) for store in self.stores]
        entries = [part for _, of_store in parts for part in of_store]
        columns = [part for of_store, _ in parts for part in of_store]
        return Binned(self.n_rows, columns, merge_entries([NO_ENTRIES, *entries], memory))

    def to_arrays(self) -> dict[str, Array]:
        """The stores as they lie in memory."""
        arrays = {}
        for store in self.stores:
            own = {"features": store.features.copy(), "line_ptr": store.group_ptr}
            for name, array in (own | store.to_arrays()).items():
                arrays[f"{STORE_NAMES[store.number]}.{name}"] = array
        return arrays

    @classmethod
    def from_arrays(
        cls, n_rows: int, mappers: BinMappers, storage: Storage, arrays: Mapping[str, Array]
    ) -> Self:
        """The inverse of `to_arrays`, without copying. The arrays must be C-contiguous.

        Raises ValueError or KeyError for whatever kernels could not trust.
        """
        stores: list[Store] = []
        unplaced = mappers.features["n_bins"] > 0
        for number, name in STORE_NAMES.items():
            own = {k.partition(".")[2]: a for k, a in arrays.items() if k.partition(".")[0] == name}
            if not own:
                continue
            feature_info = _take_members(own, mappers, unplaced)
            if number == store_kernels.ENTRIES:
                stores.append(MultiValueStore.from_arrays(mappers, feature_info, n_rows, own))
            else:
                stores.append(DenseStore.from_arrays(number, feature_info, n_rows, own))
        if unplaced.any():
            raise ValueError(f"feature {unplaced.argmax()} is in no store")
        table = cls.__new__(cls)
        table._hold(n_rows, mappers, storage, stores)
        return table

    def column(self, feature: int) -> Array:
        """Each row's bin; zeros for an unusable feature."""
        matrix, (row,) = self.matrix_of([feature])
        return matrix[row]

    def has_matrix(self, features: list[int]) -> bool:
        """Whether one store has all these features as plain columns."""
        places = self._places[features]
        store = self._dense.get(places["store"].item(0)) if len(places) else None
        is_all = store is not None and (places["store"] == store.number).all()
        return bool(store and is_all and store.is_plain[places["group"]].all())

    def matrix_of(self, features: list[int], rows: slice = slice(None)) -> tuple[Array, Array]:
        """A matrix of the bins of a range of rows, and the row of each feature in it.

        It is a copy, one row for each feature, unless all rows are wanted and `has_matrix`.
        """
        places, chosen = self._places[features], range(self.n_rows)[rows]
        if rows == slice(None) and self.has_matrix(features):
            return self._dense[places["store"].item(0)].columns, places["group"].astype(np.int64)
        dtype = bin_dtype(int(self.features["n_bins"][features].max(initial=0)))
        matrix = np.zeros((len(features), len(chosen)), dtype)
        for store in self.stores:
            if len(own := np.flatnonzero(places["store"] == store.number)):
                store.read(places[own], chosen.start, own, matrix)
        return matrix, np.arange(len(features))

    def feature_totals(self, hist: Array) -> Array:
        """For each feature, the sum of its bins in a histogram."""
        totals = np.zeros((len(self.mappers), hist.shape[1]), hist.dtype)
        totals[self.usable] = np.add.reduceat(hist, self.bin_offsets[self.usable])
        return totals

    @cached_property
    def stored_columns(self) -> StoredColumns:
        dense = {number: np.empty((0, 0), dtype) for number, dtype in DTYPES.items()}
        dense |= {number: store.columns for number, store in self._dense.items()}
        _, *entries = NO_ENTRIES if self._multi is None else self._multi.entries
        return StoredColumns(self.features, self._places, *dense.values(), *entries)

    def view(self) -> DatasetView:
        row_ptr, by_row = np.empty((0, 0), np.int64), np.empty(0, np.uint16)
        if self._multi is not None:
            row_ptr, by_row = self._multi.row_ptr, self._multi.by_row
        records = self.features.copy(), self._places.copy()
        for copy in records:
            copy.flags.writeable = False
        stored: Any = map(read_only, (*list(self.stored_columns)[2:], row_ptr, by_row))
        return DatasetView(self.n_rows, *records, *stored)


def _take_members(arrays: Mapping[str, Array], mappers: BinMappers, unplaced: Array) -> Array:
    """The FEATUREs of a stored store, which are no longer `unplaced`."""
    features, group_ptr = arrays["features"], arrays["line_ptr"]
    if any(a.ndim != 1 or a.dtype != np.int64 or not len(a) for a in (features, group_ptr)):
        raise ValueError("a store's list of features has the wrong shape or type")
    if group_ptr[0] or group_ptr[-1] != len(features) or (group_ptr[1:] <= group_ptr[:-1]).any():
        raise ValueError("a store's groups do not divide its features")
    in_range = features.min() >= 0 and features.max() < len(mappers)
    if not (in_range and unplaced[features].all() and len(np.unique(features)) == len(features)):
        raise ValueError("a store has a feature that is unusable, unknown or stored twice")
    unplaced[features] = False
    return mappers.features[features]
