"""The buffers and the launches that search a wave on the device."""

import numpy as np

from gbjit.api.backends.cuda.builder import DeviceBuilder
from gbjit.api.backends.nodes import Nodes
from gbjit.api.backends.search import Criterion
from gbjit.api.backends.statistics import Stats
from gbjit.api.bins.bin_matrix import BinMatrix
from gbjit.api.common.arrays import Array
from gbjit.kernels.cuda import search as kernels
from gbjit.kernels.cuda.memory import Buffer
from gbjit.kernels.cuda.runtime import WARP
from gbjit.kernels.cuda.search import OFFER_SIZE, OUTPUTS, SUMS
from gbjit.kernels.search.gain import SplitParams
from gbjit.kernels.tree.nodes import NO_SPLIT


def suits_the_device(criterion: Criterion, stats: Stats) -> bool:
    """Whatever is a user's, be it only a further parameter, is searched on the host."""
    rules = criterion.rules
    is_built_in = isinstance(rules, SplitParams) and len(rules) == kernels.N_PARAMS
    return is_built_in and stats.n_sums == 2 and not (criterion.choose or criterion.by_offers)


class DeviceSearch:
    def __init__(self, matrix: BinMatrix, criterion: Criterion, nodes: Nodes) -> None:
        self.criterion, self._nodes = criterion, nodes
        features = matrix.features.copy()
        features["monotone"] = 0 if criterion.monotone is None else criterion.monotone
        lines = np.column_stack([features[name] for name in kernels.Feature._fields])
        self._features, self._is_categorical = Buffer.sent(lines), features["is_categorical"]
        self._params = Buffer.sent(np.array(criterion.rules, float))

    def start(self, feature_mask: Array) -> None:
        self._masks = Buffer.sent(feature_mask.astype(np.uint8))

    def launch(
        self, wave: Array, parents: Array, builder: DeviceBuilder, pool: Buffer, spans: Buffer
    ) -> None:
        nodes, n_features, n_bins = self._nodes, len(self._is_categorical), builder.slot_size // 2
        own, n_offers = nodes.records[wave], len(wave) * n_features
        lines = np.column_stack(
            [
                wave,
                parents,
                own["slot"],
                nodes.sums[wave],
                own["output"],
                own["lower"],
                own["upper"],
            ]
        )
        self._masks = self._masks.with_room(len(nodes.in_use) * n_features)
        size = 2 * len(wave) * n_bins * bool(self._is_categorical.any())
        keys, order = Buffer.empty(size, float), Buffer.empty(size, np.int32)
        offers = Buffer.empty(n_offers * OFFER_SIZE, float)
        # Small blocks spread the long scans over the processors.
        kernels.scan_features(
            (-(-n_offers // WARP), WARP, 0), pool, n_bins, *builder.units.tolist(), self._features,
            n_features, Buffer.sent(lines), len(wave), spans, self._params,
            self.criterion.is_constrained, self._masks, keys, order, offers,
        )  # fmt: skip
        n_listed = nodes.table.splits.categories.shape[1]
        self._best = Buffer.empty(len(wave) * (OFFER_SIZE + n_listed), float, on_host=True)
        grid = len(wave), WARP, 8 * WARP
        kernels.pick_best(grid, offers, self._features, n_features, order, n_listed, self._best)

    def collect(self, wave: Array) -> None:
        """After a wait, give the nodes their splits."""
        best, (splits, sides, categories) = self._best.on_host(), self._nodes.table.splits
        best = best.reshape(len(wave), -1)
        splits["feature"][wave] = features = best[:, kernels.FEATURE].astype(np.int64)
        wave, best, features = (each[features != NO_SPLIT] for each in (wave, best, features))
        for name, values in {
            "threshold": best[:, kernels.THRESHOLD],
            "default_left": best[:, kernels.DEFAULT_LEFT],
            "is_categorical": self._is_categorical[features],
            "net_gain": best[:, kernels.NET_GAIN],
            "gain": best[:, kernels.NET_GAIN] + self.criterion.rules.min_gain_to_split,
            "outputs": best[:, OUTPUTS:SUMS],
        }.items():
            splits[name][wave] = values
        sides[wave] = best[:, SUMS:OFFER_SIZE].reshape(-1, 2, 2)
        for k in np.flatnonzero(self._is_categorical[features]).tolist():
            n_left = int(best[k, kernels.THRESHOLD])
            categories[wave[k], :n_left] = best[k, OFFER_SIZE:][:n_left]
