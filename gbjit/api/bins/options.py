"""LightGBM's binning parameters, checked."""

import json
import os
import reprlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from gbjit.api.bins.mapper import MAX_BIN
from gbjit.api.common.scalars import as_flag, as_integer
from gbjit.api.inputs.arrays import as_floats, as_numbers
from gbjit.api.inputs.selection import feature_number

ForcedBins = dict[int, tuple[float, ...]]


@dataclass
class BinningOptions:
    max_bin: int = 255
    max_bin_by_feature: Sequence[int] | None = None
    min_data_in_bin: int = 3
    bin_construct_sample_cnt: int = 200_000
    data_random_seed: int = 1
    use_missing: bool = True
    zero_as_missing: bool = False
    feature_pre_filter: bool = False
    min_data_in_leaf: int = 20
    forced_bins: ForcedBins | None = None

    def __post_init__(self) -> None:
        self.max_bin = as_integer("max_bin", self.max_bin, 2, MAX_BIN)
        least = {
            "min_data_in_bin": 1,
            "bin_construct_sample_cnt": 1,
            "min_data_in_leaf": 0,
            "data_random_seed": -(2**31),
        }
        for name, low in least.items():
            setattr(self, name, as_integer(name, getattr(self, name), low))
        for name in "use_missing", "zero_as_missing", "feature_pre_filter":
            setattr(self, name, as_flag(name, getattr(self, name)))
        if self.max_bin_by_feature is not None:
            if not isinstance(self.max_bin_by_feature, Iterable):
                raise TypeError("max_bin_by_feature must be a sequence, one number per feature")
            self.max_bin_by_feature = tuple(
                as_integer("max_bin_by_feature", n, 2, MAX_BIN) for n in self.max_bin_by_feature
            )

    def check_width(self, n_features: int) -> None:
        if self.max_bin_by_feature is not None and len(self.max_bin_by_feature) != n_features:
            raise ValueError(
                f"max_bin_by_feature has {len(self.max_bin_by_feature):,} entries "
                f"for {n_features:,} features"
            )

    def check_agrees(self, given: Iterable[str], theirs: "BinningOptions", source: str) -> None:
        """Refuse any of the `given` options that differs from those of bins that exist already."""
        for name in given:
            if (value := getattr(self, name)) != getattr(theirs, name):
                raise ValueError(
                    f"{name} is {reprlib.repr(value)}, but {source} was binned with "
                    f"{reprlib.repr(getattr(theirs, name))}; leave it out"
                )


def as_forced_bins(
    given: Any,
    filename: str | os.PathLike[str] | None,
    n_features: int,
    names: Sequence[str] | None,
) -> ForcedBins | None:
    """Return each feature's forced bounds, in the given order and without repeats."""
    if filename == "":  # LightGBM's default
        filename = None
    if given is not None and filename is not None:
        raise TypeError("give forced_bins or forcedbins_filename, not both")
    if given is not None and not isinstance(given, Mapping):
        raise TypeError("forced_bins must be a dict from features to their bounds")
    if filename is None:
        return _checked_bounds((given or {}).items(), n_features, names)
    pairs = _read_pairs(filename)
    try:
        return _checked_bounds(pairs, n_features, names)
    except (ValueError, TypeError, IndexError) as error:
        raise type(error)(f"in {filename}, {error}") from None


def _checked_bounds(
    pairs: Iterable[tuple[Any, Any]], n_features: int, names: Sequence[str] | None
) -> ForcedBins | None:
    forced: ForcedBins = {}
    for feature, value in pairs:
        j = feature_number(feature, n_features, names)
        bounds = as_floats(as_numbers(f"the forced bounds of feature {feature!r}", value), float)
        if bounds.ndim != 1 or not np.isfinite(bounds).all():
            raise ValueError(f"the forced bounds of feature {feature!r} must be a finite sequence")
        forced[j] = tuple(dict.fromkeys([*forced.get(j, ()), *bounds.tolist()]))
    return forced or None


def _read_pairs(filename: str | os.PathLike[str]) -> list[tuple[Any, Any]]:
    content = Path(filename).read_bytes()
    try:
        items = json.loads(content)
        if not isinstance(items, list):
            raise TypeError(f"it holds a {type(items).__name__}")
        return [(item["feature"], item["bin_upper_bound"]) for item in items]
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise ValueError(
            f'{filename} must be a JSON list of objects with "feature" and "bin_upper_bound": '
            f"{type(error).__name__}: {error}"
        ) from None
