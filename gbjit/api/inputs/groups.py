"""Queries for ranking: from sizes or ids to the offsets `group_ptr`."""

from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from gbjit.api.common.arrays import Array, offsets_of
from gbjit.api.inputs.field_checks import integers_per_row, whole_numbers


class Runs(NamedTuple):
    """Queries in row order."""

    ids: Array
    sizes: Array


def group_ptr_of(sizes: Any, n_rows: int) -> Array:
    ptr = offsets_of(whole_numbers("group", sizes))
    if ptr[-1] != n_rows:
        raise ValueError(
            f"group must be the size of each run of rows, but adds up to {ptr[-1]:,} "
            f"for {n_rows:,} rows"
        )
    return ptr


def group_ptr_of_runs(ids: Array) -> Array:
    """Each run of equal ids is a group."""
    starts = np.flatnonzero(ids[1:] != ids[:-1]) + 1
    return np.concatenate([[0], starts, [len(ids)]]) if len(ids) else np.zeros(1, np.int64)


def runs_of(qid: Any, n_rows: int) -> Runs:
    ids = integers_per_row("qid", qid, n_rows, np.int64)
    ptr = group_ptr_of_runs(ids)
    runs = Runs(ids[ptr[:-1]], np.diff(ptr))
    distinct, counts = np.unique(runs.ids, return_counts=True)
    if len(distinct) < len(runs.ids):
        raise scattered(distinct[counts.argmax()])
    return runs


def scattered(qid: int) -> ValueError:
    return ValueError(
        f"a query's rows must be adjacent, but other rows lie among those of qid {qid}"
    )


def owners_of(rows: Array, group_ptr: Array) -> Array:
    return group_ptr.searchsorted(rows, "right") - 1


def whole_groups(rows: Array, group_ptr: Array) -> Array:
    """Find the groups' offsets in a selection of rows, which may repeat a group but not cut it."""
    owners = owners_of(rows, group_ptr)
    runs = group_ptr_of_runs(owners)
    sizes = np.diff(group_ptr)[owners]
    places = np.arange(len(rows)) - runs[:-1].repeat(np.diff(runs))
    ptr = np.append(np.flatnonzero(places % sizes == 0), len(rows))
    is_whole = np.diff(ptr) == sizes[ptr[:-1]]
    if is_whole.all():  # then each row has a slot in its group, which no other may share
        firsts = ptr[:-1].repeat(np.diff(ptr))
        n_takers = np.bincount(firsts + rows - group_ptr[owners], minlength=len(rows))
        is_whole[owners_of(np.flatnonzero(n_takers != 1), ptr)] = False
    if not is_whole.all():
        group = owners[ptr[is_whole.argmin()]]
        raise ValueError(
            f"the rows split group {group}, which is rows {group_ptr[group]:,} to "
            f"{group_ptr[group + 1] - 1:,}; take all of a group's rows together, or none"
        )
    return ptr


def kept_groups(rows: Array, group_ptr: Array) -> Array:
    """Find the groups of some rows, which may leave out part of a group but not scatter it."""
    with suppress(ValueError):
        return whole_groups(rows, group_ptr)  # as in a bootstrap, these may repeat
    owners = owners_of(rows, group_ptr)
    ptr = group_ptr_of_runs(owners)
    queries, n_runs = np.unique(owners[ptr[:-1]], return_counts=True)
    if n_runs.max(initial=0) > 1:
        raise ValueError(
            f"the rows of query {queries[n_runs.argmax()]:,} are not adjacent, so it would fall "
            "apart into several; sort the rows"
        )
    return ptr
