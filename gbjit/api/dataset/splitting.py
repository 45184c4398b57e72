"""A split as users and trees hold it, and dividing rows by one."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any

import numpy as np

from gbjit.api.backends.interface import Backend
from gbjit.api.backends.nodes import ROOT, Threshold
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

    feature: Any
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
        return stamped(split=record_of(self))

    def __setstate__(self, state: dict[str, Any]) -> None:
        check_version(state)
        vars(self).update(vars(Split(**state["split"])))


def record_of(split: Split) -> dict[str, Any]:
    """Plain values, for files and pickles."""
    return {k: v.tolist() if isinstance(v, np.ndarray) else v for k, v in vars(split).items()}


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


def checked_split(split: Any, mappers: BinMappers, names: Sequence[str] | None) -> Split:
    """Return it with its feature as a number."""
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
    return split if split.feature == feature else replace(split, feature=feature)


def usable_mapper(mapper: BinMapper, feature: int | str) -> BinMapper:
    if not mapper.n_bins:
        raise ValueError(f"feature {feature!r} has no bins: its values cannot divide the rows")
    return mapper


def split_rows(backend: Backend, split: Split, rows: Any, on_device: Any) -> tuple[Any, Any]:
    """`Dataset.split`: the root of a tree of one split."""
    backend.start(None if rows is None else backend.read_rows(rows))
    backend.nodes.set_split(0, split.feature, split.threshold, split.default_left)
    backend.nodes.split(ROOT)
    backend.partition(ROOT)
    left, right = (backend.hand_out(backend.rows_of(child), on_device) for child in (1, 2))
    return left, right
