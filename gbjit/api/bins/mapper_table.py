"""`BinMappers` as the plain tuple that users get from `Dataset.bin_mappers`."""

from typing import Any, Self

from gbjit.api.bins import stored_mappers
from gbjit.api.bins.mapper import BinMapper, BinMappers
from gbjit.api.common.versions import check_version, stamped


class MapperTuple(tuple[BinMapper, ...]):
    """It keeps its source, so as to be compared, pickled and reused without a loop."""

    mappers: BinMappers

    def __new__(cls, mappers: BinMappers) -> Self:
        views = super().__new__(cls, mappers)
        views.mappers = mappers
        return views

    def __eq__(self, other: object) -> bool:
        if isinstance(other, MapperTuple):
            return self.mappers == other.mappers
        return super().__eq__(other)

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __hash__(self) -> int:
        """It is that of the plain tuple, which is equal to this one."""
        return hash(tuple(self.mappers.fingerprints.tolist()))

    def __repr__(self) -> str:
        if len(self) <= 10:
            return super().__repr__()
        return f"({self[0]!r}, {self[1]!r}, ... {len(self) - 3:,} more ..., {self[-1]!r})"

    def __reduce__(self) -> tuple[Any, ...]:
        arrays = stored_mappers.to_arrays(self.mappers)
        return _unpickle, (stamped(arrays=arrays, levels=self.mappers.levels),)


def _unpickle(state: dict[str, Any]) -> MapperTuple:
    """Pickles name this function, so it cannot move."""
    check_version(state)
    return MapperTuple(stored_mappers.from_arrays(state["arrays"], state["levels"]))
