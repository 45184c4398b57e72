"""Split search and growth that try every rule on the rows themselves, with no histograms."""

from dataclasses import dataclass

import numpy as np

import gbjit as gb
from tests.oracles import naive


@dataclass
class BruteForce:
    ds: gb.Dataset
    stats: np.ndarray
    gain: object
    gain_params: tuple = ()
    category_key: object = None
    min_data_in_leaf: int = 0
    min_gain_to_split: float = 0.0
    features: object = None

    def candidates(self, rows):
        """{(line, side): split}, laid out as by `split_gains`, in the order that settles ties."""
        found = {}
        for j, mapper in enumerate(self.ds.bin_mappers):
            if self.features is None or j in self.features:
                rules = self._categories if mapper.is_categorical else self._thresholds
                for b, side, split in rules(j, mapper, rows):
                    found[self.ds.bin_offsets[j] + b, side] = split
        return dict(sorted(found.items()))

    def sides(self, split, rows):
        return naive.split(self.ds, split.feature, split.threshold, rows, split.default_left)

    def rate(self, split, rows):
        left, right = self.sides(split, rows)
        if min(len(left), len(right)) < self.min_data_in_leaf:
            return -np.inf
        sums = (self.stats[part].sum(axis=0) for part in (left, right, rows))
        with np.errstate(all="ignore"):
            value = self.gain(*sums, split.feature, np.array(self.gain_params, float))
        return value if np.isfinite(value) else -np.inf

    def gains(self, rows):
        gains = np.full((self.ds.bin_offsets[-1], 2), -np.inf)
        for at, split in self.candidates(rows).items():
            gains[at] = self.rate(split, rows)
        return gains

    def best(self, rows):
        """The greatest gain and its split, or None."""
        rated = [(self.rate(split, rows), split) for split in self.candidates(rows).values()]
        return self._greatest([pair for pair in rated if pair[0] > self.min_gain_to_split])

    def grow(self, policy, num_leaves, max_depth=np.inf, rows=None):
        """The (leaf, split) pairs, and each leaf's rows."""
        leaves, splits = [np.arange(self.ds.n_rows) if rows is None else rows], []

        def divide(leaf, split):
            leaves[leaf], right = self.sides(split, leaves[leaf])
            leaves.append(right)
            splits.append((leaf, split))
            return leaf, len(splits)

        if policy == "oblivious":
            level = [0]
            while 2 * len(level) <= min(num_leaves, 2**max_depth):
                if not (best := self._best_for_all([leaves[leaf] for leaf in level])):
                    break
                level = [child for leaf in level for child in divide(leaf, best[1])]
            return splits, leaves

        waiting = {0: (0, self.best(leaves[0]))}
        while len(leaves) < num_leaves:
            ranks = [
                (depth if policy == "depthwise" else 0, -best[0], best[1].feature, leaf)
                for leaf, (depth, best) in waiting.items()
                if best and depth < max_depth
            ]
            if not ranks:
                break
            leaf = min(ranks)[-1]
            depth, (_, split) = waiting[leaf]
            for child in divide(leaf, split):
                waiting[child] = depth + 1, self.best(leaves[child])
        return splits, leaves

    def _best_for_all(self, level):
        rated = []
        for split in self.candidates(None).values():
            gains = [self.rate(split, rows) for rows in level]
            if allowed := [gain for gain in gains if gain > self.min_gain_to_split]:
                rated.append((np.cumsum(allowed)[-1], split))
        return self._greatest(rated)

    @staticmethod
    def _greatest(rated):
        return max(rated, key=lambda pair: pair[0], default=None)

    def _thresholds(self, j, mapper, rows):
        for b in range(mapper.n_bins - 1):
            yield b, 0, gb.Split(j, b)
            if mapper.missing_type != "nan" or b < mapper.n_bins - 2:  # or all bins would go left
                yield b, 1, gb.Split(j, b, default_left=True)

    def _categories(self, j, mapper, rows):
        if self.category_key is None:
            yield from ((b, 0, gb.Split(j, [b])) for b in range(1, mapper.n_bins))
            return
        bins, keys = self.ds.feature_bins(j)[rows], {}
        for b in sorted(set(bins.tolist()) - {0}):
            sums = self.stats[rows[bins == b]].sum(axis=0)
            keys[b] = self.category_key(sums, np.array(self.gain_params, float))
        rising = sorted((b for b in keys if not np.isnan(keys[b])), key=keys.get)
        for side, order in enumerate([rising, rising[::-1]]):
            yield from ((b, side, gb.Split(j, order[: i + 1])) for i, b in enumerate(order))
