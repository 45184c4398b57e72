"""A dataset's bins: the mappers, and the stores that hold the usable features."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from gbjit.api.bins.binned import NO_ENTRIES, Binned
from gbjit.api.bins.dense_store import DTYPES, DenseStore
from gbjit.api.bins.layout import Storage, make_stores
from gbjit.api.bins.mapper import bin_dtype
from gbjit.api.bins.mapper_table import MapperTable
from gbjit.api.bins.multi_value import MultiValueStore
from gbjit.api.bins.rearranging import merge_entries
from gbjit.api.bins.store import Store
from gbjit.api.common.arrays import Array, read_only
from gbjit.api.common.memory import MEMORY, Allocator
from gbjit.kernels.binning import stores as cells
from gbjit.kernels.features import DatasetView

# As files have them.
STORE_NAMES = {
    cells.BYTES: "8-bit",
    cells.SHORTS: "16-bit",
    cells.WORDS: "32-bit",
    cells.NIBBLES: "4-bit",
    cells.ENTRIES: "multi-value",
}


class BinMatrix:
    memory = MEMORY  # of its stores, and of the tables that are made from it

    def __init__(
        self,
        mappers: MapperTable,
        binned: Binned,
        storage: Storage,
        n_threads: int,
        memory: Allocator = MEMORY,
    ) -> None:
        self.memory, stores = memory, make_stores(mappers, binned, storage, n_threads, memory)
        self._hold(binned.n_rows, mappers, storage, stores)

    def _hold(
        self, n_rows: int, mappers: MapperTable, storage: Storage, stores: list[Store]
    ) -> None:
        self.n_rows, self.mappers, self.storage, self.stores = n_rows, mappers, storage, stores
        self.bin_offsets, self.features = mappers.bin_offsets, mappers.features
        self.is_usable = self.features["n_bins"] > 0
        self.usable = np.flatnonzero(self.is_usable)
        self._places = np.zeros(len(mappers), cells.PLACE)
        self._dense = {store.number: store for store in stores if isinstance(store, DenseStore)}
        self._plain: dict[int, Array] = {}  # the features whose cells are their bins
        for store in stores:
            self._places[store.features] = store.places()
        for store in self._dense.values():
            lines = np.flatnonzero(store.is_plain).tolist()
            features = store.features[store.line_ptr[lines]].tolist()
            self._plain.update(zip(features, map(store.columns.__getitem__, lines), strict=True))

    @property
    def is_sparse(self) -> bool:
        """Whether some features have no column of their own."""
        return len(self._plain) < len(self.usable)

    @property
    def nbytes(self) -> int:
        return sum(a.nbytes for store in self.stores for a in store.to_arrays().values())

    def groups(self) -> tuple[tuple[str, tuple[int, ...]], ...]:
        groups = (group for store in self.stores for group in store.groups())
        return tuple(sorted(groups, key=lambda group: group[1][0]))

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
            own = {"features": store.features.copy(), "line_ptr": store.line_ptr}
            for name, array in (own | store.to_arrays()).items():
                arrays[f"{STORE_NAMES[store.number]}.{name}"] = array
        return arrays

    @classmethod
    def from_arrays(
        cls, n_rows: int, mappers: MapperTable, storage: Storage, arrays: Mapping[str, Array]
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
            known, line_ptr = _take_members(own, mappers, unplaced), own["line_ptr"]
            if number == cells.ENTRIES:
                stores.append(MultiValueStore.from_arrays(mappers, known, line_ptr, n_rows, own))
            else:
                stores.append(DenseStore.from_arrays(number, known, line_ptr, n_rows, own))
        if unplaced.any():
            raise ValueError(f"feature {unplaced.argmax()} is in no store")
        table = cls.__new__(cls)
        table._hold(n_rows, mappers, storage, stores)
        return table

    def column(self, feature: int) -> Array:
        """Each row's bin; zeros for an unusable feature."""
        return self._plain[feature] if feature in self._plain else self.matrix_of([feature])[0][0]

    def cells_going_left(self, feature: int, goes_left: Array) -> tuple[Array, Array]:
        """Each row's cell, and a flag for each cell, from one for each of the feature's bins."""
        if (column := self._plain.get(feature)) is not None:
            return column, goes_left
        number, line, member = self.locate(feature)
        if (store := self._dense.get(number)) is None:
            return self.column(feature), goes_left
        return store.columns[line], store.by_cell(line, member, goes_left)

    def locate(self, feature: int) -> tuple[int, int, int]:
        """A usable feature's store, its line there, and its number among the members."""
        number, line, _, _, member = self._places.item(feature)
        return number, line, member

    def has_matrix(self, features: list[int]) -> bool:
        """Whether one store has all these features as plain columns."""
        stores = set(self._places["store"][features].tolist())
        return len(stores) == 1 and all(j in self._plain for j in features)

    def matrix_of(self, features: list[int], rows: slice = slice(None)) -> tuple[Array, Array]:
        """A matrix of the bins of a range of rows, and the line of each feature in it.

        It is a copy, one line for each feature, unless all rows are wanted and `has_matrix`.
        """
        places, chosen = self._places[features], range(self.n_rows)[rows]
        if rows == slice(None) and self.has_matrix(features):
            return self._dense[places["store"].item(0)].columns, places["line"].astype(np.int64)
        dtype = bin_dtype(int(self.features["n_bins"][features].max(initial=0)))
        matrix = np.zeros((len(features), len(chosen)), dtype)
        for store in self.stores:
            if len(lines := np.flatnonzero(places["store"] == store.number)):
                store.read(places[lines], chosen.start, lines, matrix)
        return matrix, np.arange(len(features))

    def lacks_missing_bin(self) -> Array:
        """For each line of a histogram, whether its feature has no missing bin."""
        return (self.features["missing_bin"] < 0).repeat(self.features["n_bins"])

    def feature_totals(self, hist: Array) -> Array:
        """For each feature, the sum of its bins in a histogram."""
        totals = np.zeros((len(self.mappers), hist.shape[1]), hist.dtype)
        totals[self.usable] = np.add.reduceat(hist, self.bin_offsets[self.usable])
        return totals

    def view(self) -> DatasetView:
        columns = {number: np.empty((0, 0), dtype) for number, dtype in DTYPES.items()}
        entries = *NO_ENTRIES[1:], np.empty((0, 0), np.int64), np.empty(0, np.uint16)
        for store in self.stores:
            if isinstance(store, MultiValueStore):
                entries = *store.entries[1:], store.row_ptr, store.by_row
            else:
                columns[store.number] = self._dense[store.number].columns
        records = self.features.copy(), self._places.copy()
        for copy in records:
            copy.flags.writeable = False
        stored: list[Any] = [read_only(array) for array in (*columns.values(), *entries)]
        return DatasetView(self.n_rows, *records, *stored)


def _take_members(arrays: Mapping[str, Array], mappers: MapperTable, unplaced: Array) -> Array:
    """The FEATUREs of a stored store, which are no longer `unplaced`."""
    features, line_ptr = arrays["features"], arrays["line_ptr"]
    if any(a.ndim != 1 or a.dtype != np.int64 or not len(a) for a in (features, line_ptr)):
        raise ValueError("a store's list of features has the wrong shape or type")
    if line_ptr[0] != 0 or line_ptr[-1] != len(features) or (line_ptr[1:] <= line_ptr[:-1]).any():
        raise ValueError("a store's lines do not divide its features")
    in_range = features.min() >= 0 and features.max() < len(mappers)
    if not (in_range and unplaced[features].all() and len(np.unique(features)) == len(features)):
        raise ValueError("a store has a feature that is unusable, unknown or stored twice")
    unplaced[features] = False
    return mappers.features[features]
