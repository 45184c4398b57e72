"""New datasets from old: some rows of one, or the features of two."""

from dataclasses import replace

from gbjit.api.bins import rearranging
from gbjit.api.bins.bin_matrix import BinMatrix
from gbjit.api.bins.mapper import BinMappers
from gbjit.api.bins.options import BinningOptions
from gbjit.api.common.arrays import Array
from gbjit.api.common.memory import Allocator
from gbjit.api.dataset import raw_values
from gbjit.api.dataset.bridge import match_types
from gbjit.api.dataset.state import DatasetState
from gbjit.api.inputs import groups

Names = tuple[str, ...] | None


def subset(state: DatasetState, rows: Array, n_threads: int) -> DatasetState:
    """`rows` is trusted."""
    table = state.table
    memory = state.table.memory
    info = state.info
    group_ptr = None if info.group_ptr is None else groups.kept_groups(rows, info.group_ptr)
    binned = rearranging.take_rows(table.unpack(), rows, memory)
    return state._replace(
        table=BinMatrix(table.mappers, binned, table.storage, n_threads, memory),
        info=info._take(rows, group_ptr),
        raw=raw_values.take_rows(state.raw, rows, memory),
        origin=state.lent_origin,
    )


def join(a: DatasetState, b: DatasetState, n_threads: int, memory: Allocator) -> DatasetState:
    if a.info.n_rows != b.info.n_rows:
        raise ValueError(
            f"this dataset has {a.info.n_rows:,} rows, but the other has {b.info.n_rows:,}"
        )
    info = a.info._beside(b.info)
    info.feature_names = _feature_names(a, b)
    mappers = BinMappers.joined([a.table.mappers, b.table.mappers])
    match_types(info, mappers)
    binned = rearranging.side_by_side(a.table.unpack(), b.table.unpack(), a.info.n_features, memory)
    table = BinMatrix(mappers, binned, a.table.storage, n_threads, memory)
    raw = raw_values.side_by_side(a.raw, b.raw, bool(mappers.is_rounded.any()), memory)
    origin = a.origin.beside(b.origin, a.info.n_features)
    return DatasetState(table, info, _options(a, b), _column_names(a, b), raw, origin)


def _feature_names(a: DatasetState, b: DatasetState) -> Names:
    if a.info.feature_names is None and b.info.feature_names is None:
        return None
    ours = _or_numbered(a.info.feature_names, 0, a.info.n_features)
    theirs = _or_numbered(b.info.feature_names, a.info.n_features, b.info.n_features)
    if shared := set(ours).intersection(theirs):
        raise ValueError(
            f"both datasets have a feature named {min(shared)!r}; "
            "set info.feature_names of one of them first"
        )
    return ours + theirs


def _column_names(a: DatasetState, b: DatasetState) -> Names:
    """Say what a later frame must call its columns. None stands for the features' names."""
    if a.column_names is None and b.column_names is None:
        return None
    n_ours, n_theirs = a.info.n_features, b.info.n_features
    ours = _or_numbered(a.column_names or a.info.feature_names, 0, n_ours)
    theirs = _or_numbered(b.column_names or b.info.feature_names, n_ours, n_theirs)
    return ours + theirs if set(ours).isdisjoint(theirs) else None


def _or_numbered(names: Names, first: int, n_features: int) -> tuple[str, ...]:
    """Return LightGBM's default names, by place in the joined dataset."""
    return names or tuple(f"Column_{j}" for j in range(first, first + n_features))


def _options(a: DatasetState, b: DatasetState) -> BinningOptions:
    """Those of single features follow them; the rest are the first dataset's."""
    ours = a.options
    theirs = b.options
    n_ours = a.info.n_features
    limits = None
    if ours.max_bin_by_feature or theirs.max_bin_by_feature or ours.max_bin != theirs.max_bin:
        limits = (
            *(ours.max_bin_by_feature or [ours.max_bin] * n_ours),
            *(theirs.max_bin_by_feature or [theirs.max_bin] * b.info.n_features),
        )
    moved = {n_ours + j: bounds for j, bounds in (theirs.forced_bins or {}).items()}
    # Training must know of the strictest filter that dropped features.
    filters = [each.min_data_in_leaf for each in (ours, theirs) if each.feature_pre_filter]
    return replace(
        ours,
        max_bin_by_feature=limits,
        forced_bins=(ours.forced_bins or {}) | moved or None,
        feature_pre_filter=bool(filters),
        min_data_in_leaf=max(filters, default=ours.min_data_in_leaf),
    )
