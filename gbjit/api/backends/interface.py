"""The one interface between growing a tree and the place where its rows are.

`CpuBackend` and `CudaBackend` implement it, and so do Dask's two, which exchange their results.
A wave is an int64 array of node numbers. Calls read and write the back end's `nodes`.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, Protocol

from gbjit.api.backends.cpu import CpuBackend
from gbjit.api.backends.nodes import Nodes
from gbjit.api.backends.search import Criterion
from gbjit.api.backends.statistics import Stats
from gbjit.api.bins.bin_matrix import BinMatrix
from gbjit.api.common.arrays import Array
from gbjit.api.inputs.devices import Device

Vector = Any  # a 1-D array on a back end's device


class Backend(Protocol):
    matrix: BinMatrix
    nodes: Nodes
    stats: Stats  # as given to `start`
    search: Any  # a SplitSearch, once `start` has had a criterion
    n_threads: int
    n_bins: int  # of a whole histogram
    # A wave takes up to this share of the remaining splits. More makes fewer waves, and more waste.
    wave_share: float

    def read_rows(self, given: Any) -> Vector:
        """Check row numbers or a mask, and return int32 numbers, which may be the given ones."""

    def read_stats(self, given: Any, as_floats: bool = False) -> Stats:
        """Check statistics. With `as_floats` there must be some, and integers are converted."""

    def start(self, rows: Vector, stats: Stats = ..., criterion: Criterion | None = None) -> bool:
        """Make `nodes` a root with these rows, or None for all, which must not change meanwhile.

        Returns whether `stats` asks for any feature.
        """

    def finish(self, keeps_buffers: bool = True) -> None:
        """Let go of the caller's arrays."""

    def partition(self, wave: Array) -> None:
        """Divide each node's rows between its children by its split, and count them.

        In a growing tree, children may keep their parent's count until `find_splits` or `settle`.
        """

    def settle(self) -> None:
        """Wait for the counts."""

    def build_histograms(self, wave: Array) -> None:
        """Sum each node's rows into its slot of the pool. The root also gets its sums."""

    def construct_histogram(self) -> Array:
        """Return a new histogram of the root. Features that are not wanted have zeros."""

    def find_splits(self, wave: Array) -> None:
        """Give each node its best split, after subtracting its sibling's histogram if need be."""

    def add_gains(self, wave: Array, total: Array) -> None:
        """As `find_splits`, but add each allowed gain to `total`, laid out as by `split_gains`."""

    def force_splits(self, wave: Array, at_bin: int, side: int) -> None:
        """Give each node the candidate at total[at_bin, side]. If it is not allowed, it gains 0."""

    def rows_of(self, node: int) -> Vector:
        """Return a view of the rows of a node without children."""

    def leaf_rows(self) -> Vector:
        """Return what the spans of the nodes without children refer to."""

    def sum_leaves(self, stats: Stats) -> Array:
        """Return the (n_leaves, K) sums, if no node was split in vain."""

    def add_leaf_values(self, values: Array, out: Vector | None = None) -> Vector:
        """Add values[leaf] to out[row], or to zeros. The root must have all the rows."""

    def hand_out(self, vector: Vector, on_device: Any) -> Any:
        """Return a vector as a user gets it. It is not copied unless it has to move."""


NewBackend = Callable[[int], Backend]  # from a number of threads


def backends_on(device: Device, matrix: BinMatrix) -> NewBackend:
    """For "cuda" this uploads the bins, which all of the dataset's back ends then share."""
    if device == "cpu":
        return partial(CpuBackend, matrix)
    from gbjit.api.backends.cuda.backend import CudaBackend
    from gbjit.api.backends.cuda.matrix import DeviceMatrix

    return partial(CudaBackend, DeviceMatrix(matrix))
