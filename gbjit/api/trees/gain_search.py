"""Split search by a user's gain, on any statistics."""

from typing import Any, NamedTuple, NoReturn

import numpy as np

from gbjit.api.bins.bin_matrix import BinMatrix
from gbjit.api.common.arrays import Array
from gbjit.api.dataset.histogram_builder import Builder
from gbjit.api.dataset.splitting import SplitInfo
from gbjit.api.trees.leaf import Leaf, locate, side_sums
from gbjit.kernels.jit.threads import balanced_blocks, threads_for
from gbjit.kernels.search import custom as custom_gain
from gbjit.kernels.search.callbacks import Loop

WORK_PER_CANDIDATE = 5  # about its nanoseconds
SPARE_PARAMS = 1 << 16


class Gain(NamedTuple):
    """A user's functions, compiled, and the limits that apply to them."""

    loop: Loop
    params: Array
    category_key: Loop | None
    min_gain_to_split: float
    min_data_in_leaf: float | None  # counted in a histogram's last column


class GainSearch:
    """A `Search`. The gain sees the first `n_seen` columns of a histogram."""

    def __init__(
        self,
        table: BinMatrix,
        wanted: Array,
        gain: Gain,
        inherit: bool,
        n_seen: int,
        n_threads: int,
    ) -> None:
        self._table, self._gain, self._inherit, self._n_seen = table, gain, inherit, n_seen
        features = table.features[wanted]
        first, is_categorical = features["first_bin"], features["is_categorical"]
        has_missing = (features["missing_bin"] >= 0) & ~is_categorical
        by_key = is_categorical & (gain.category_key is not None)
        # No threshold lies after the last bin, and bin 0 is no category.
        start, stop = first + is_categorical, first + features["n_bins"] - ~is_categorical
        scans = np.zeros((len(features), 2, custom_gain.N_FIELDS), np.int64)
        scans[..., custom_gain.COLUMN] = features["column"][:, None]
        scans[..., custom_gain.PARENT] = 0 if inherit else features["column"][:, None]
        scans[..., custom_gain.START], scans[..., custom_gain.STOP] = start[:, None], stop[:, None]
        scans[..., custom_gain.MISSING_BIN] = np.where(
            has_missing, first + features["missing_bin"], -1
        )[:, None]
        scans[..., custom_gain.SIDE] = 0, 1
        scans[..., custom_gain.ALONE] = (is_categorical & ~by_key)[:, None]
        # With NaN on the left, the last threshold would leave nothing on the right.
        scans[:, 1, custom_gain.STOP] -= has_missing & features["nan_is_last"]
        self._scans = scans[np.column_stack([np.ones_like(by_key), has_missing | by_key])]

        # A sorted feature's two scans read their order from two halves of this.
        n_bins = int(table.bin_offsets[-1])
        self._order = np.tile(np.arange(n_bins), 2)
        columns = self._scans[:, custom_gain.COLUMN]
        self._sorted = {
            j: int(columns.searchsorted(j)) for j in features["column"][by_key].tolist()
        }
        lengths = self._scans[:, custom_gain.STOP] - self._scans[:, custom_gain.START]
        self._n_threads = threads_for(WORK_PER_CANDIDATE * int(lengths.sum()), n_threads)
        self._blocks = balanced_blocks(np.append(0, lengths.cumsum()), self._n_threads)
        room = int(lengths.max(initial=0)) + 8  # also keeps the threads a cache line apart
        self._sides = np.empty((self._n_threads, 2, room, n_seen))
        self._flat = self._sides.reshape(self._n_threads, 2, room * n_seen)
        self._values = np.empty((self._n_threads, room))
        self._faults = np.empty(self._n_threads, np.int64)
        self._scan_gains = custom_gain.scan_gains.pinned()

    def take_over(self, builder: Builder) -> float:
        return -np.inf

    def find(self, built: Leaf, sibling: Leaf | None = None, subtract: bool = False) -> None:
        if sibling is not None and subtract:
            sibling.hist -= built.hist
        for leaf in filter(None, (built, sibling)):
            gains = self._scan(leaf)
            line, side = divmod(int(gains.argmax()), 2)
            if gains[line, side] > self._gain.min_gain_to_split:
                self.impose(leaf, float(gains[line, side]), line, side)

    def gains(self, leaf: Leaf) -> Array:
        gains = self._scan(leaf)
        np.copyto(gains[:, 1], gains[:, 0], where=self._table.lacks_missing_bin())
        return gains

    def impose(self, leaf: Leaf, gain: float, line: int, side: int) -> None:
        """For sorted categories, this must follow the leaf's own scan."""
        feature, threshold, default_left = locate(self._table, line, side)
        if feature in self._sorted:
            scan = self._scans[self._sorted[feature] + side]
            lines = self._order[scan[custom_gain.START] : scan[custom_gain.STOP]]
            moved = lines[: (lines == line).argmax() + 1] - self._table.bin_offsets[feature]
            threshold = tuple(sorted(moved.tolist()))
        sides = side_sums(self._table, leaf.hist, feature, threshold, default_left)
        leaf.best = SplitInfo(feature, threshold, default_left, gain, *sides)
        leaf.surplus = gain - self._gain.min_gain_to_split

    def output(self, leaf: Leaf) -> float:
        return 0.0

    def _scan(self, leaf: Leaf) -> Array:
        hist, gain = leaf.hist, self._gain
        for feature, s in self._sorted.items():
            self._sort_categories(hist, feature, self._scans[s : s + 2])
        parents = np.array([leaf.sums]) if self._inherit else self._table.feature_totals(hist)
        min_rows = -np.inf if gain.min_data_in_leaf is None else gain.min_data_in_leaf
        gains = np.full((len(hist), 2), -np.inf)
        arguments = (
            gain.loop.address, gain.params, hist.ravel(), hist.shape[1], min_rows, parents,
            self._scans, self._blocks, self._order, self._sides, self._flat, self._values, gains,
            self._faults,
        )  # fmt: skip
        self._scan_gains.run(None, arguments, self._n_threads)
        for b, fault in enumerate(self._faults.tolist()):
            if fault >= 0:
                self._raise_again(b, self._scans[self._blocks[b] + fault], parents)
        return gains

    def _raise_again(self, block: int, scan: Array, parents: Array) -> NoReturn:
        """An exception cannot leave a parallel loop, so the failed scan is rated again here."""
        gain, (lefts, rights), values = self._gain, self._sides[block], self._values[block]
        feature = int(scan[custom_gain.COLUMN])
        parent = parents[scan[custom_gain.PARENT], : self._n_seen]
        for i in range(scan[custom_gain.STOP] - scan[custom_gain.START]):
            sums = lefts[i:], rights[i:], parent, feature
            place = f"feature {feature}, with left={lefts[i]}, right={rights[i]}"
            _call("gain", gain.loop, sums, gain.params, values[i : i + 1], place)
        raise RuntimeError(f"gain raised an exception for feature {feature}, but not when repeated")

    def _sort_categories(self, hist: Array, feature: int, scans: Array) -> None:
        first, stop = self._table.bin_offsets[feature : feature + 2].tolist()
        lines = first + 1 + np.flatnonzero(hist[first + 1 : stop].any(axis=1))
        keys, bins = np.empty(len(lines)), np.ascontiguousarray(hist[lines, : self._n_seen])
        assert self._gain.category_key is not None
        key, params = self._gain.category_key, self._gain.params
        _call("category_key", key, (bins,), params, keys, f"feature {feature}")
        lines = lines[keys.argsort(kind="stable")[: (keys == keys).sum()]]  # NaN sorts last
        for scan, start, ordered in zip(
            scans, (first, len(hist) + first), (lines, lines[::-1]), strict=True
        ):
            self._order[start : start + len(lines)] = ordered
            scan[custom_gain.START], scan[custom_gain.STOP] = start, start + len(lines)


def _call(
    name: str, loop: Loop, sums: tuple[Any, ...], params: Array, out: Array, place: str
) -> None:
    """Run a user's function, and say where it raised, and whether for lack of `params`."""
    before = out.copy()
    try:
        loop.function(*sums, params, out)
    except Exception as error:
        count = f"{len(params):,} number{'s' * (len(params) != 1)}"
        if isinstance(error, IndexError) and _does_with_more(loop, sums, params, before):
            error.args = (f"{error}: {name} reads past the end of gain_params, which has {count}",)
        elif isinstance(error, ValueError) and not error.args:  # as Numba's, for `a, b = params`
            error.args = (f"{name} unpacks too many or too few values; gain_params has {count}",)
        error.add_note(f"{name} raised this for {place} and gain_params={params}")
        raise


def _does_with_more(loop: Loop, sums: tuple[Any, ...], params: Array, out: Array) -> bool:
    try:
        loop.function(*sums, np.append(params, np.ones(SPARE_PARAMS)), out)
    except Exception:
        return False
    return True
