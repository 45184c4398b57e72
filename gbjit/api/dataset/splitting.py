"""A split as users and trees hold it, and dividing rows by one."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from gbjit.api.backends.interface import Backend
from gbjit.api.backends.nodes import ROOT, Nodes, Threshold
from gbjit.api.bins.mapper import BinMapper, BinMappers
from gbjit.api.common.arrays import Array, read_only
from gbjit.api.common.scalars import MAX_SIZE, as_flag, as_index, as_integer, as_real
from gbjit.api.common.versions import check_version, stamped
from gbjit.api.inputs.arrays import as_floats, as_numbers
from gbjit.api.inputs.selection import as_indices, feature_number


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


def checked_split(split: Any, mappers: BinMappers, names: Sequence[str] | None) -> SplitInfo:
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
    goes_left = np.zeros(mapper.n_bins, np.uint8)
    if not isinstance(threshold, int):
        goes_left.put(threshold, 1)
        return goes_left
    goes_left[: threshold + 1] = 1
    if mapper.missing_bin is not None:
        goes_left[mapper.missing_bin] = default_left
    return goes_left


def split_rows(
    backend: Backend, nodes: Nodes, split: SplitInfo, rows: Any, on_device: Any
) -> tuple[Any, Any]:
    """`Dataset.split`: the root of a tree of one split."""
    backend.start(nodes, None if rows is None else backend.read_rows(rows))
    nodes.set_split(0, split.feature, split.threshold, split.default_left)
    children = nodes.add_children(ROOT)
    backend.partition(ROOT)
    left, right = (backend.hand_out(backend.rows_of(child), on_device) for child in children)
    return left, right
