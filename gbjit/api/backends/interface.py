"""The one interface between growing a tree and the place where its rows are.

`CpuBackend` and `CudaBackend` implement it, and so do Dask's two, which exchange their results.
A wave is an int64 array of node numbers. Calls read and write the `Nodes` that `start` was given.
"""

from collections.abc import Callable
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
    n_bins: int  # of a whole histogram

    # Taking what a user gave to the device, and results back.

    def read_rows(self, given: Any) -> Vector:
        """Check row numbers or a mask, and return int32 numbers, which may be the given ones."""

    def read_stats(self, given: Any, as_floats: bool = False) -> Stats:
        """Check statistics. With `as_floats` there must be some, and integers are converted."""

    def zeros(self, size: int) -> Vector:
        """Return int32 zeros."""

    def hand_out(self, vector: Vector, on_device: Any) -> Any:
        """Return a vector as a user gets it. It is not copied unless it has to move."""

    # Setting up a tree.

    def start(self, nodes: Nodes, rows: Vector | None) -> None:
        """Make `nodes` a root that has these rows, or all. They must not change while in use."""

    def load(self, stats: Stats, feature_mask: Array, criterion: Criterion | None = None) -> bool:
        """Take what to sum and how to search it. Returns whether any wanted feature has bins."""

    def unload(self, keeps_buffers: bool = True) -> None:
        """Let go of the caller's arrays."""

    # Growing it.

    def partition(self, wave: Array) -> None:
        """Divide each node's rows between its children by its split, and count them."""

    def build_histograms(self, wave: Array) -> None:
        """Sum each node's rows into its slot. The root also gets its sums."""

    def find_splits(self, wave: Array) -> None:
        """Give each node its best split, after subtracting its sibling's histogram if need be."""

    def add_gains(self, wave: Array, total: Array) -> None:
        """As `find_splits`, but only add each allowed candidate's gain to `total`.

        That is laid out as by `split_gains`, and is -inf where no node has allowed a candidate.
        """

    def force_splits(self, wave: Array, at_bin: int, side: int) -> None:
        """Give each node the candidate at total[at_bin, side], whether it is allowed or not."""

    def histogram(self, node: int) -> Array:
        """Return a node's histogram on the host. It can be changed, until the next call."""

    # Using it.

    def construct_histogram(self) -> Array:
        """Return a new histogram of the root. Features that are not wanted have zeros."""

    def rows_of(self, node: int) -> Vector:
        """Return a view of the rows of a node without children."""

    def sum_leaves(self, leaves: Array, stats: Stats) -> Array:
        """Return the (len(leaves), K) sums over all the nodes without children, in this order."""

    def add_leaf_values(self, values: Array, out: Vector) -> None:
        """Add values[leaf] to out[row]. The root must have every row of the dataset."""


NewBackend = Callable[[int], Backend]  # from a number of threads


def backends_on(device: Device, matrix: BinMatrix) -> NewBackend:
    """For "cuda" this uploads the bins, which all of the dataset's back ends then share."""
    if device == "cpu":
        return lambda n_threads: CpuBackend(matrix, n_threads)
    from gbjit.api.backends.cuda.backend import CudaBackend
    from gbjit.api.backends.cuda.matrix import DeviceMatrix

    uploaded = DeviceMatrix(matrix)
    return lambda n_threads: CudaBackend(uploaded, n_threads)
