"""Refusing a model that the other library would read otherwise, whatever its file said."""

from collections.abc import Iterator
from math import inf

import numpy as np

from gbjit.api.bins.mapper import NAN_MISSING, BinMapper
from gbjit.api.boosting.export.conditions import float32_above
from gbjit.api.boosting.export.model import Model
from gbjit.api.common.arrays import Array
from gbjit.api.dataset.binning import Binning
from gbjit.api.trees.structure import bins_going_left
from gbjit.api.trees.tree import Tree, data_of
from gbjit.kernels.binning.bounds import ZERO

SPARSE_SHARE = 1 / 3  # of absent entries; with fewer, a sparse matrix is larger than a dense one
BESIDE_ZERO = 2.0**-149  # XGBoost's cut at 0 is the bound just below it
NOISE = 1e-12  # relative; what reflecting a value in many float64 bounds may get wrong


def check_for_lightgbm(model: Model) -> None:
    for feature, mapper in _parting_zero_from_missing(model):
        if mapper.missing_value is not None:
            raise ValueError(
                f"{model.describe(feature)} was binned from a sparse DMatrix, or from XGBoost's, "
                "which may have been one. There an absent entry is missing, but LightGBM reads "
                "one as 0, which goes another way; train on gbjit.Dataset(X), or export with "
                "exact=False and give LightGBM dense data with NaN for absent entries"
            )
    for feature, mapper, bins in model.thresholds:
        for bound in _bounds(mapper)[sorted(bins)]:
            if BESIDE_ZERO < abs(bound) < ZERO:
                raise ValueError(
                    f"{model.describe(feature)} splits at {bound:g}, but LightGBM reads all "
                    "values within 1e-35 of zero as 0; scale the feature up before training, or "
                    "export with exact=False to accept other predictions"
                )
    _check_markers(model, "LightGBM")
    for binning in model.binnings:
        if binning.origin.file_options.get("libsvm", {}).get("indexing_mode"):
            raise ValueError(
                "the training file was read with indexing_mode=1, which LightGBM's model cannot "
                "hold, so it would misread such files; export with exact=False, and give LightGBM "
                "arrays or frames"
            )


def check_for_xgboost(model: Model) -> None:
    _check_markers(model, "XGBoost")
    if any(binning.origin.unplaced_levels for binning in model.binnings):
        raise ValueError(
            "the model from LightGBM does not say which columns its lists of categories belong "
            "to, but XGBoost's must; export with exact=False, and give XGBoost their codes"
        )
    for feature, mapper in _parting_zero_from_missing(model):
        if mapper.missing_value is None:
            raise ValueError(
                f"{model.describe(feature)} was binned from sparse data, or from LightGBM's file, "
                "which may hold such. There an absent entry is 0, but XGBoost reads one as "
                "missing, which goes another way; train on gbjit.Dataset(gbjit.DMatrix(X)), or "
                "export with exact=False and give XGBoost dense data"
            )
    for feature, mapper, bins in model.thresholds:
        if mapper.missing_value is None and (merged := bins & _merged_by_float32(mapper)):
            raise ValueError(
                f"{model.describe(feature)} splits at {_bounds(mapper).item(min(merged))!r}, "
                "between bins that float32, which XGBoost reads, cannot tell apart; shift or "
                "round the feature before training, or export with exact=False to accept other "
                "predictions"
            )


def _check_markers(model: Model, library: str) -> None:
    for binning in model.binnings:
        for marker in binning.origin.markers:
            raise ValueError(
                f"the training file was read with {marker.number:g} among its na_values, which "
                f"{library}'s model cannot hold; export with exact=False, and give it NaN for that"
            )


def _parting_zero_from_missing(model: Model) -> Iterator[tuple[int, BinMapper]]:
    """In trees grown on sparse data, the features for which it matters how absence is read."""
    sparse = {id(binning) for binning in model.binnings if _is_sparse(binning)}
    for tree, _ in model.members:
        if id(data_of(tree).binning) in sparse:
            yield from _parting_splits(tree)


def _parting_splits(tree: Tree) -> Iterator[tuple[int, BinMapper]]:
    # For each leaf, the features whose absent entries an earlier split has sent elsewhere.
    diverted: list[frozenset[int]] = [frozenset()]
    for leaf, rule in tree.splits:
        mapper, above = data_of(tree).binning.mappers[rule.feature], diverted[leaf]
        goes_left = bins_going_left(mapper, rule.threshold, rule.default_left)
        missing_is_left = goes_left[mapper._nan_bin]
        differs = mapper.missing_value != 0 and goes_left[mapper.default_bin] != missing_is_left
        if differs and rule.feature not in above:
            yield rule.feature, mapper
        without = above | {rule.feature}
        diverted[leaf] = above if missing_is_left else without
        diverted.append(without if missing_is_left else above)


def _is_sparse(binning: Binning) -> bool:
    """What was stored without an origin does not say, so there the bins must tell."""
    if binning.origin.is_sparse is not None:
        return binning.origin.is_sparse
    mappers = binning.mappers
    if mappers.levels:
        return False
    has_gaps = (mappers.missing_type == NAN_MISSING) & (mappers.is_categorical == 0)
    zeros = np.nan_to_num(mappers.sparse_rate) * (mappers.most_freq_bin == mappers.default_bin)
    shares = np.where(mappers.is_rounded, has_gaps, zeros)[mappers.n_bins > 0]
    return bool(shares.sum() > SPARSE_SHARE * len(shares))


def _bounds(mapper: BinMapper) -> Array:
    """Those of the bins of values. The last is infinity."""
    return mapper._values[~np.isnan(mapper._values)]


def _merged_by_float32(mapper: BinMapper) -> set[int]:
    """The bins whose upper bound float32 moves past all the values of a bin."""
    bounds, sample = _bounds(mapper).tolist(), mapper._sample
    least, greatest = sample.get("min_value", -inf), sample.get("max_value", inf)
    merged = set()
    for bin, high in enumerate(bounds):
        below = max(bounds[bin - 1] if bin else -inf, np.nextafter(least, -inf))
        high = min(high, greatest)
        if -inf < below < high < float32_above(below):  # it has values, but none is a float32
            merged |= {bin - 1, bin}
    merged |= {bin for bin, high in enumerate(bounds) if high >= sample.get("least_merged", np.nan)}
    merged |= _between_lone_values(bounds, greatest)  # for bins that were found elsewhere
    mirrored = [-bound for bound in reversed(bounds[:-1])] + [inf]
    return merged | {len(bounds) - 2 - bin for bin in _between_lone_values(mirrored, -least)}


def _between_lone_values(bounds: list[float], greatest: float) -> set[int]:
    """Among positive bins of one value each, those that float32 joins to the next.

    Two wide bins may hold a close pair. A bound lies midway between values, so each value gives
    the one before it. If that leaves its bin, some bins hold several, and nothing is known.
    """
    merged, value = set(), greatest
    for bin in reversed(range(len(bounds) - 1)):
        if bounds[bin] <= ZERO:
            break
        before = 2 * bounds[bin] - value
        if not (bounds[bin - 1] if bin else -inf) < before <= bounds[bin]:
            return set()
        with np.errstate(over="ignore"):
            if value - before > NOISE * value and np.float32(before) == np.float32(value):
                merged.add(bin)
        value = before
    return merged
