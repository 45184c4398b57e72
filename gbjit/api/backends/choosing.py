"""In place of a search, a hook is asked for each node's split."""

import numpy as np

from gbjit.api.backends.search import SplitSearch
from gbjit.api.common.arrays import Array
from gbjit.kernels.tree.nodes import ZERO_SLOT


class ChosenSplits(SplitSearch):
    """`criterion.choose` takes a NODE, its path, its key and a histogram that it may keep.

    It returns a feature, a threshold, default_left and a gain, all trusted; or None.
    """

    def find(self, wave: Array, *_: object) -> None:
        nodes, choose, layout = self._nodes, self.criterion.choose, self.layout
        assert choose is not None
        self.lineage.follow(nodes)
        for i in wave.tolist():
            node, n_bins = nodes.records[i], self._search.features["n_bins"]
            is_wanted = nodes.table.feature_masks[i].repeat(n_bins)[:, None]
            own = nodes.pool[node["slot"]]
            if node["sibling_slot"] > ZERO_SLOT:
                np.subtract(own, nodes.pool[node["sibling_slot"]], own, where=is_wanted)
            hist = np.where(is_wanted, own, 0.0)
            hist = hist.reshape(len(hist), *layout.shape) if layout.n_groups else hist
            chosen = choose(node, self.lineage.paths[i], self.lineage.keys.item(i), hist)
            if chosen is not None:
                if not nodes.table.feature_masks[i, chosen[0]]:
                    raise ValueError(
                        f"choose returned a split on feature {chosen[0]}, which is not among this "
                        "tree's features, so has no sums"
                    )
                nodes.set_split(i, *chosen[:3])
                nodes.splits["gain"][i] = nodes.splits["net_gain"][i] = chosen[3]
        nodes.records["sibling_slot"][wave] = ZERO_SLOT
        if len(divided := nodes.with_splits(wave)):
            self._complete(divided)
