"""One run of boosting on the workers, which goes on when one of them is lost."""

from collections.abc import Mapping
from typing import Any

from gbjit.api.boosting.booster import Booster
from gbjit.api.boosting.continuing import check_earlier
from gbjit.api.boosting.evaluation import Result
from gbjit.api.boosting.hooks import Hooks
from gbjit.api.boosting.loop import TrainingLoop
from gbjit.api.integrations.dask.cluster.roster import WorkerLostError, surviving
from gbjit.api.integrations.dask.cluster.team import Held
from gbjit.api.integrations.dask.dataset import Dataset
from gbjit.api.integrations.dask.workers import calls
from gbjit.api.trees.options import OwnGain
from gbjit.api.trees.stored_trees import to_bytes
from gbjit.api.trees.tree import Tree
from gbjit.kernels.search.snapshots import copy_of

_NEEDS_BINS = (
    "gbjit.dask needs the bins of init_model; build each gbjit.dask.Dataset with "
    "reference=init_model"
)
_OTHER_BINS = (
    "init_model keeps only the bins that it splits on, and this data has others; on gbjit.dask, "
    "give each Dataset the model's raw scores as init_score in its place"
)


class Run:
    """After a loss, all the workers start again and replay the rounds so far, without growing."""

    def __init__(
        self, ds: Dataset, sets: Mapping[str, Dataset], loop: TrainingLoop, hooks: Hooks,
        earlier: Booster | None, n_threads: int | None,
    ) -> None:  # fmt: skip
        self._ds, self._sets, self._loop, self._n_threads = ds, sets, loop, n_threads
        self._team, self._binning = ds._team, ds._outline._binning
        self._own_gain = OwnGain(ds._outline, hooks.gain, hooks.gain_params, hooks.category_key)
        # Copies, or a worker would use the globals that it had when it first met the functions.
        self._hooks = hooks._replace(
            gain=copy_of(hooks.gain), category_key=copy_of(hooks.category_key)
        )
        self._earlier_trees = self._trees_of(earlier)
        self._earlier = None if earlier is None else earlier[:0]
        self._rounds: list[calls.Round] = []
        self._gbdt: Held | None = None
        self.booster: Booster = surviving(self._start, self._forget)
        self._append(self._earlier_trees)

    def run_round(self) -> tuple[list[Tree], list[Result]]:
        try:
            stored, results = surviving(self._ask_for_round, self._forget)
        except WorkerLostError as error:
            error.booster = self.booster
            error.add_note(f"This error's booster has the {self.booster.n_rounds:,} rounds so far.")
            raise
        self._rounds.append(stored)
        return self._append(stored), results

    def _start(self) -> Booster:
        """Returns the booster as it is before any tree."""
        shards = {name: valid._shard for name, valid in self._sets.items()}
        gbdt = self._team.keep(
            calls.method, self._ds._shard, "gbdt", shards, self._loop.functions,
            self._loop.parameters, self._n_threads,
            self._hooks._replace(gain_params=self._own_gain.params), self._earlier,
        )  # fmt: skip
        booster: Booster = self._team.call(getattr, gbdt, "booster")
        if self._earlier is not None or self._rounds:
            self._team.call(calls.catch_up, gbdt, self._binning, self._earlier_trees, self._rounds)
        self._gbdt = gbdt
        return booster

    def _ask_for_round(self) -> tuple[calls.Round, list[Result]]:
        has_changed = self._hooks.gain is not None and self._own_gain.refresh()
        if self._gbdt is None:
            self._start()
        elif has_changed:
            self._team.call(calls.set_gain_params, self._gbdt, self._own_gain.params)
        return self._team.call(calls.run_round, self._gbdt)

    def _forget(self) -> None:
        self._gbdt = None

    def _append(self, stored: calls.Round) -> list[Tree]:
        trees = calls.trees_in(stored, self._binning)
        for tree, output in trees:
            self.booster.append(tree, output=output)
        return [tree for tree, _ in trees]

    def _trees_of(self, earlier: Any) -> calls.Round:
        if earlier is None:
            return {}, ()
        check_earlier(earlier, self._ds._outline, self._loop.parameters.num_class)
        trees = [member.data for member in earlier._members]
        if any(tree.linear or tree.width for tree in trees):
            raise ValueError("an init_model with linear or vector leaves cannot go on gbjit.dask")
        for binning in {id(tree.binning): tree.binning for tree in trees}.values():
            try:
                binning.check_aligned(self._binning, "the dataset")
            except ValueError:
                raise ValueError(_OTHER_BINS if binning.lacks_bins else _NEEDS_BINS) from None
        return to_bytes(trees), [member.output or 0 for member in earlier._members]
