"""Split: a threshold becomes a table of the bins that go left, and the kernel does the rest."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np

from gbjit.api.bins.bin_matrix import BinMatrix
from gbjit.api.bins.mapper import BinMapper
from gbjit.api.common.arrays import Array, read_only
from gbjit.api.common.scalars import MAX_SIZE, as_flag, as_index, as_integer, as_real
from gbjit.api.common.versions import check_version, stamped
from gbjit.api.inputs.arrays import as_floats, as_numbers
from gbjit.api.inputs.selection import as_indices, feature_number
from gbjit.kernels.jit.marks import GROUP
from gbjit.kernels.jit.threads import threads_for
from gbjit.kernels.tree import partition

ROWS_PER_WORK = 2  # moving rows between cores costs much of what splitting them does

Threshold = int | tuple[int, ...]


@dataclass(frozen=True)
class Split:
    """A rule that sends each row left or right by its bin, found by a search or made by you.

    Two are equal if their rules are, whatever their gains and sums.

    Attributes
    ----------
    feature : int or str
        A column's number. Your own may give its name.
    threshold : int, or tuple of int
        The last bin that goes left; for a categorical feature, all the bins that do.
    default_left : bool
        Where a numerical feature's missing bin goes.
    gain : float or None
    left, right : float64 array or None
        The K sums of each side.
    """

    feature: int | str
    threshold: Threshold
    _: KW_ONLY
    default_left: bool = False
    gain: float | None = field(default=None, compare=False)
    left: Array | None = field(default=None, compare=False)
    right: Array | None = field(default=None, compare=False)

    def __post_init__(self) -> None:
        feature = self.feature
        vars(self).update(
            feature=feature if isinstance(feature, str) else as_integer("feature", feature),
            threshold=as_threshold(self.threshold),
            default_left=as_flag("default_left", self.default_left),
            gain=None if self.gain is None else as_real("gain", self.gain, finite=False),
            left=as_sums("left", self.left),
            right=as_sums("right", self.right),
        )

    def __getstate__(self) -> dict[str, Any]:
        return stamped(split=self._rule()._asdict())

    def __setstate__(self, state: dict[str, Any]) -> None:
        check_version(state)
        vars(self).update(vars(Split(**state["split"])))

    def _rule(self) -> "SplitInfo":
        left, right = (None if sums is None else sums.tolist() for sums in (self.left, self.right))
        return SplitInfo(self.feature, self.threshold, self.default_left, self.gain, left, right)


class SplitInfo(NamedTuple):
    """A Split as trees keep it: checked once, cheap to make, and with the feature's number."""

    feature: Any
    threshold: Threshold
    default_left: bool
    gain: float | None
    left: Any  # lists of sums, or None
    right: Any

    def public(self) -> Split:
        return Split(**self._asdict())


# From a tuple of its fields, in a third of the time that SplitInfo's own constructor takes.
as_split_info = partial(tuple.__new__, SplitInfo)


def as_sums(name: str, value: Any) -> Array | None:
    if value is None:
        return None
    sums = np.atleast_1d(as_floats(as_numbers(name, value), np.float64))
    if sums.ndim != 1:
        raise ValueError(f"{name} must be one sum for each statistic, but has shape {sums.shape}")
    return read_only(sums)


def as_threshold(value: Any) -> Threshold:
    if isinstance(value, int | np.integer):
        return as_integer("threshold", value)
    if value is None or np.isscalar(value):
        raise TypeError(
            f"threshold must be the number of a bin, not {value!r}; "
            "bin_threshold finds the bin of a value"
        )
    listed = as_numbers("threshold", list(value) if isinstance(value, set | frozenset) else value)
    size = len(listed) if listed.dtype == bool and listed.ndim else MAX_SIZE
    return tuple(sorted(set(as_indices("bin", listed, size).tolist())))


def checked_split(
    split: Any, mappers: Sequence[BinMapper], names: Sequence[str] | None
) -> SplitInfo:
    if not isinstance(split, Split):
        advice = "; find_best_split gives None if no split gains" if split is None else ""
        raise TypeError(f"split must be a gbjit Split, not {type(split).__name__}{advice}")
    feature = feature_number(split.feature, len(mappers), names)
    mapper = usable_mapper(mappers[feature], split.feature)
    if mapper.is_categorical and isinstance(split.threshold, int):
        raise TypeError("the feature is categorical, so threshold must list the bins going left")
    if not mapper.is_categorical and not isinstance(split.threshold, int):
        raise TypeError("the feature is numerical, so threshold must be the number of a bin")
    for b in (split.threshold,) if isinstance(split.threshold, int) else split.threshold[-1:]:
        as_index("bin", b, mapper.n_bins)
    return split._rule()._replace(feature=feature)


def usable_mapper(mapper: BinMapper, feature: int | str) -> BinMapper:
    if not mapper.n_bins:
        raise ValueError(f"feature {feature!r} has no bins: its values cannot divide the rows")
    return mapper


def bins_going_left(mapper: BinMapper, threshold: Threshold, default_left: bool) -> Array:
    """One byte for each bin: 1 if it goes left. The threshold is trusted."""
    bins = mapper._bins
    if isinstance(threshold, int):
        return _bins_up_to(threshold, len(bins.values), bins.missing_bin, default_left)
    goes_left = np.zeros(len(bins.values), np.uint8)
    goes_left.put(threshold, 1)
    return goes_left


@lru_cache(512)
def _bins_up_to(threshold: int, n_bins: int, missing_bin: int | None, default_left: bool) -> Array:
    goes_left = np.zeros(n_bins, np.uint8)
    goes_left[: threshold + 1] = 1
    if missing_bin is not None:
        goes_left[missing_bin] = default_left
    goes_left.flags.writeable = False
    return goes_left


class RowSplitter:
    """The buffers for splitting up to `n_rows` rows, one set at a time."""

    def __init__(self, table: BinMatrix, n_rows: int, n_threads: int) -> None:
        self._table, self._marks = table, np.empty(n_rows // GROUP + 1, np.uint8)
        self._n_threads, self._n_left = n_threads, np.empty(n_threads, np.int64)
        self._split_rows = partition.split_rows.pinned(RowSplitter)

    def split(self, rule: SplitInfo, rows: Array | None, out: Array) -> int:
        """The count is negative if a row is out of range."""
        table, feature = self._table, rule.feature
        goes_left = bins_going_left(table.mappers[feature], rule.threshold, rule.default_left)
        bins, goes_left = table.cells_going_left(feature, goes_left)
        n_threads = threads_for(len(out) // ROWS_PER_WORK, self._n_threads)
        arguments = bins, goes_left, rows, n_threads, self._marks, self._n_left, out
        self._split_rows.run((bins.itemsize, rows is None), arguments, n_threads)
        return self._n_left.item(0) if n_threads == 1 else sum(self._n_left.tolist()[:n_threads])

    def decisions(self, n_rows: int) -> tuple[Array, Array]:
        """Of the last split, of so many rows: a bit for each, and each block's left ones."""
        n_blocks = threads_for(n_rows // ROWS_PER_WORK, self._n_threads)
        return self._marks[: n_rows // GROUP + 1], self._n_left[:n_blocks]

    def follow(self, marks: Array, n_left: Array, rows: Array | None, out: Array) -> int:
        """Split by another splitter's `decisions` for the same rows, which are trusted."""
        partition.place_rows(rows, marks, n_left, out, n_threads=min(self._n_threads, len(n_left)))
        return int(n_left.sum())
