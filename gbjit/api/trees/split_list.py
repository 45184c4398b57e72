"""A tree's splits in the order that they were made."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from gbjit.api.backends.nodes import Nodes
from gbjit.api.backends.statistics import over_groups
from gbjit.api.common.arrays import Array, offsets_of, read_only
from gbjit.api.dataset.splitting import Split
from gbjit.kernels.tree.made import MADE, list_made, make_again

_list_made = list_made.specialize()
_make_again = make_again.specialize()


class SplitTable(NamedTuple):
    """Nothing writes to one, so trees can share it."""

    records: Array  # MADE splits
    sums: Array  # (n, 2, K), of which a side has the first `n_sums`
    categories: Array  # the int32 bins that go left, split after split

    @property
    def category_ptr(self) -> Array:
        return offsets_of(self.records["threshold"] * self.records["is_categorical"])


NO_SPLITS = SplitTable(np.empty(0, MADE), np.empty((0, 2, 0)), np.empty(0, np.int32))


def grown_splits(nodes: Nodes, made: Array, n_stats: int, n_groups: int = 1) -> SplitTable:
    """Those of some nodes, with each statistic summed over the groups, and without a row count."""
    splits, records = nodes.table.splits, np.empty(len(made), MADE)
    categories = np.empty(len(made) * splits.categories.shape[1], np.int32)
    n_categories = _list_made.run(nodes.table, made, n_stats, records, categories)
    sums = over_groups(splits.sides.take(made, 0), n_stats, n_groups)
    return SplitTable(records, sums, categories[:n_categories].copy())


def joined_records(tables: Iterable[SplitTable]) -> Array:
    # As bytes, because NumPy joins records field by field, slowly.
    return np.frombuffer(b"".join([table.records.tobytes() for table in tables]), MADE)


class SplitList:
    """A table, and then the splits that were added one by one, each after the leaf it divides."""

    __slots__ = ("_first", "_whole", "added")

    def __init__(self, table: SplitTable = NO_SPLITS, added: Sequence[tuple[int, Split]] = ()):
        self._first = self._whole = table
        self.added = list(added)

    def __len__(self) -> int:
        return len(self._first.records) + len(self.added)

    def copy(self) -> "SplitList":
        return SplitList(self._first, self.added)

    def listed(self, first: int = 0) -> list[tuple[int, Split]]:
        """From the `first` on."""
        n_first = len(self._first.records)
        of_table = listed(self._first)[first:] if first < n_first else []
        return of_table + self.added[max(0, first - n_first) :]

    def make(self, nodes: Nodes) -> list[Array]:
        """Make the splits that `nodes` lack. Returns the nodes that they divide, level by level."""
        first, (records, _, categories) = nodes.n_leaves - 1, self._first
        if len(records) and not first:
            nodes.reserve_nodes(2 * len(records) + 1)
            nodes.reserve_categories(int((records["threshold"] * records["is_categorical"]).max()))
            _make_again.run(nodes.table, records, categories)
        for leaf, split in self.listed(nodes.n_leaves - 1):
            node = nodes.leaves.item(leaf)
            nodes.set_split(node, split.feature, split.threshold, split.default_left)
            nodes.split(np.array([node]))
        if len(divided := nodes.table.accepted[first : nodes.n_leaves - 1]) < 2:
            return [divided.copy()] * len(divided)
        depths = nodes.records["depth"][divided]
        order = depths.argsort(kind="stable")
        return np.split(divided[order], np.flatnonzero(np.diff(depths[order])) + 1)

    def table(self) -> SplitTable:
        whole = self._whole
        if more := self.added[len(whole.records) - len(self._first.records) :]:
            self._whole = whole = _extended(whole, more)
        return whole


def listed(table: SplitTable) -> list[tuple[int, Split]]:
    pairs, sums, categories, at = [], read_only(table.sums), table.categories.tolist(), 0
    for s, record in enumerate(table.records.tolist()):
        leaf, feature, threshold, n_sums, default_left, is_categorical, has_gain, gain = record
        if is_categorical:
            threshold = tuple(sorted(set(categories[at : (at := at + threshold)])))
        left, right = (None if n < 0 else sums[s, side, :n] for side, n in enumerate(n_sums))
        vars(split := object.__new__(Split)).update(  # its checks would take ten times as long
            feature=feature, threshold=threshold, default_left=default_left,
            gain=gain if has_gain else None, left=left, right=right,
        )  # fmt: skip
        pairs.append((leaf, split))
    return pairs


def _extended(table: SplitTable, more: list[tuple[int, Split]]) -> SplitTable:
    records, categories = [], table.categories.tolist()
    for leaf, split in more:
        threshold, is_categorical = split.threshold, not isinstance(split.threshold, int)
        if not isinstance(threshold, int):
            categories += threshold
            threshold = len(threshold)
        n_sums = [-1 if sums is None else len(sums) for sums in (split.left, split.right)]
        flags = split.default_left, is_categorical, split.gain is not None
        records.append((leaf, split.feature, threshold, n_sums, *flags, split.gain or 0.0))
    whole = joined_records([table, NO_SPLITS._replace(records=np.array(records, MADE))])
    n_before, _, width = table.sums.shape
    sums = np.zeros((len(whole), 2, max(width, whole["n_sums"].max())))
    sums[:n_before, :, :width] = table.sums
    for sides, (_, split) in zip(sums[n_before:], more, strict=True):
        for side, own in zip(sides, (split.left, split.right), strict=True):
            if own is not None:
                side[: len(own)] = own
    return SplitTable(whole, sums, np.array(categories, np.int32))
