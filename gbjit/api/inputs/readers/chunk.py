"""What a format's reader makes of one block."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple, Protocol

from gbjit.api.common.arrays import Array
from gbjit.api.inputs.batches import Batch


class Chunk(NamedTuple):
    values: Any  # the features, in a form that the reader will finish
    places: Array  # each row's line; in Parquet, its number
    fields: Mapping[str, Any]  # the labels, weights and query ids that the file has


class Reader(Protocol):
    unit: str  # of a place
    label_idx: int  # the features before the label

    def jobs(self) -> Iterator[Callable[[], Chunk]]:
        """One for each block. They may run side by side."""

    def note(self, chunk: Chunk) -> None:
        """Sees each chunk that has rows, in order."""

    def conclude(self) -> Mapping[str, Any]:
        """Settles the width and the categories. Returns what later files inherit."""

    def finish(self, chunk: Chunk) -> Batch: ...
