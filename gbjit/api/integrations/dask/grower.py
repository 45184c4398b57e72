"""Growing whole trees on the workers, which then talk only to one another."""

from typing import Any

from gbjit.api.inputs.settled import FixedOptions
from gbjit.api.integrations.dask.dataset import Dataset, check_dataset
from gbjit.api.integrations.dask.partition import Partition
from gbjit.api.integrations.dask.workers import calls
from gbjit.api.trees.options import OwnGain
from gbjit.api.trees.stored_trees import from_bytes
from gbjit.api.trees.tree import Tree, tree_of
from gbjit.kernels.search.snapshots import copy_of


class TreeGrower(FixedOptions):
    """As `gbjit.TreeGrower`, for a distributed dataset.

    Parameters
    ----------
    ds : gbjit.dask.Dataset
    **options
        Those of `gbjit.TreeGrower`, with your own `gain` if you like, except `on_histogram` and
        `choose`.
    """

    __slots__ = ("_ds", "_held", "_own_gain", "_team")

    def __init__(self, ds: Dataset, **options: Any) -> None:
        self._ds, self._team = ds, check_dataset(ds)._team
        for hook in "on_histogram", "choose":
            if options.get(hook) is not None:
                raise TypeError(
                    f"{hook} cannot run on the workers; work on the histograms of "
                    "construct_histograms in a loop of your own"
                )
        self._own_gain = None
        if (gain := options.get("gain")) is not None:
            key = options.get("category_key")
            self._own_gain = OwnGain(ds._outline, gain, options.get("gain_params", ()), key)
            # Copies, or a worker would use the globals that it had when it first met them.
            options |= {"gain": copy_of(gain), "category_key": copy_of(key)}
            options["gain_params"] = self._own_gain.params
        self._held = self._team.keep(calls.method, ds._shard, "learner", **options)

    @property
    def partition(self) -> Partition:
        """The rows in each leaf of the latest tree."""
        return Partition._of(self._ds, self._team.keep(calls.method, self._held, "partition"))

    def grow(
        self, stats: Any, *, rows: Any = None, features: Any = None, scales: Any = None
    ) -> Tree:
        """Grow an ordinary `gbjit.Tree`.

        `stats` and `rows` are as in `Dataset.construct_histograms`, and the rest as in one process.
        """
        ds = self._ds
        if self._own_gain is not None and self._own_gain.refresh():
            self._team.call(calls.set_gain_params, self._held, self._own_gain.params)
        chosen = ds._rows(rows)
        record = self._team.call(calls.grow, self._held, ds._stats(stats), chosen, features, scales)
        return tree_of(*from_bytes(record, [ds._outline._binning]))

    def __repr__(self) -> str:
        return f"<dask.TreeGrower on {len(self._ds.workers):,} workers>"
