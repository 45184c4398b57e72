"""The mappers of all of a dataset's features, as a tuple and as arrays."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any, Self

from gbjit.api.bins import stored_mappers
from gbjit.api.bins.lookup import Lookups
from gbjit.api.bins.mapper import BinMapper, pack
from gbjit.api.bins.packed import Packed, fingerprints
from gbjit.api.common.arrays import Array
from gbjit.api.common.versions import check_version, stamped
from gbjit.api.inputs.schema import Levels


class MapperTable(tuple[BinMapper, ...]):
    """Code that must scale to a million features reads the arrays, and does not loop over it."""

    packed: Packed
    bin_offsets: Array
    features: Array  # a FEATURE for each
    levels: dict[int, Levels]  # of the features that have them

    def __new__(cls, mappers: Iterable[BinMapper]) -> Self:
        if isinstance(mappers, cls):
            return mappers
        mappers = tuple(mappers)
        return cls.of(pack(mappers), mappers)

    @classmethod
    def of(cls, packed: Packed, mappers: Iterable[BinMapper] | None = None) -> Self:
        """`packed` is trusted. Any `mappers` must be the ones that it holds."""
        table = tuple.__new__(cls, BinMapper._views(packed) if mappers is None else mappers)
        table.packed, table.levels = packed, packed.levels
        table.bin_offsets, table.features = packed.bin_offsets, packed.features
        return table

    def joined(self, other: Self) -> Self:
        """This table's features, then the other's."""
        return self.of(Packed.joined([self.packed, other.packed]))

    @cached_property
    def lookups(self) -> Lookups:
        return Lookups(self.packed)

    def to_arrays(self) -> dict[str, Array]:
        """All but `levels`. `values` has one for each bin, and the others one for each feature."""
        return stored_mappers.to_arrays(self.packed)

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array], levels: Mapping[int, Levels]) -> Self:
        """The inverse of `to_arrays`. Raises ValueError for whatever kernels could not trust."""
        return cls.of(stored_mappers.from_arrays(arrays, levels))

    def __eq__(self, other: object) -> bool:
        if isinstance(other, MapperTable):
            return self is other or self.packed.bins_alike(other.packed)
        return super().__eq__(other)

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __hash__(self) -> int:
        """That of the plain tuple, which is equal to this one."""
        return hash(tuple(fingerprints(self.packed.values, self.bin_offsets)))

    def __repr__(self) -> str:
        if len(self) <= 10:
            return super().__repr__()
        return f"({self[0]!r}, {self[1]!r}, ... {len(self) - 3:,} more ..., {self[-1]!r})"

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (stamped(arrays=self.to_arrays(), levels=self.levels),)


def _unpickle(state: dict[str, Any]) -> MapperTable:
    """Pickles name this function, so it cannot move."""
    check_version(state)
    return MapperTable.from_arrays(state["arrays"], state["levels"])
