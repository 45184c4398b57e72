"""A share of the rows, and what its objective, samples and metrics exchange."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from gbjit.api.boosting.booster import Booster
from gbjit.api.boosting.evaluation import Function, ValidSet, as_scores
from gbjit.api.boosting.gbdt import GBDT
from gbjit.api.boosting.hooks import Hooks
from gbjit.api.boosting.labels import Rows
from gbjit.api.boosting.metrics.base import Score
from gbjit.api.boosting.objectives import make_objective
from gbjit.api.boosting.parameters import Parameters
from gbjit.api.boosting.sampling import RowSampler
from gbjit.api.common.arrays import Array
from gbjit.api.dataset.dataset import Dataset
from gbjit.api.dataset.discretizer import GradientDiscretizer
from gbjit.api.inputs.meta_info import MetaInfo
from gbjit.api.integrations.dask.cluster.peers import Peers
from gbjit.api.integrations.dask.workers import loading
from gbjit.api.integrations.dask.workers.backends import RowBackend, WideBackend
from gbjit.api.integrations.dask.workers.shard import Shard
from gbjit.kernels.objectives.sampling import ROWS_PER_STREAM, flip_coins

WIDE_BINS = 25_000  # from here on, a third exchange for each wave costs less than it saves


class RowShard(Shard):
    """`rows` has the numbers of its rows among all `n_rows`."""

    def __init__(self, ds: Dataset, peers: Peers, rows: Sequence[range], n_rows: int) -> None:
        super().__init__(ds, peers)
        self.rows = rows
        self._n_rows = n_rows
        is_wide = peers.size > 1 and self.matrix.n_bins >= WIDE_BINS
        self.new_backend = partial(WideBackend if is_wide else RowBackend, self.matrix, peers)

    def outline(self) -> Dataset:
        return loading.outline(self.ds, self.matrix.mappers)

    def histograms(self, stats: Any, **options: Any) -> Array:
        return self.peers.allreduce(self.ds.construct_histograms(stats, **options))

    def predict(self, booster: Booster, n_threads: int | None, **options: Any) -> Array:
        return booster.predict(self.ds, n_threads=self.threads(n_threads), **options)

    def gbdt(
        self, sets: Mapping[str, Any], functions: Sequence[Function], p: Parameters,
        n_threads: int | None, hooks: Hooks, earlier: Booster | None,
    ) -> GBDT:  # fmt: skip
        n_threads = self.threads(n_threads)
        objective = make_objective(self.ds, p, n_threads, SharedRows(self.peers))
        gbdt = self.new_gbdt(objective, p, n_threads, hooks, earlier)
        gbdt.row_sampler = SharedSampler(self.rows, self._n_rows, p)
        if gbdt.discretizer:
            gbdt.discretizer = SharedDiscretizer(self.peers, p, n_threads)
        new_set = partial(RowValidSet, self.peers, sets if functions else {})
        gbdt.follow({name: shard.ds for name, shard in sets.items()}, functions, new_set)
        return gbdt


class SharedSampler(RowSampler):
    """Bags are those of one process. GOSS picks among each worker's rows, as in LightGBM."""

    def __init__(self, rows: Sequence[range], n_rows: int, parameters: Parameters) -> None:
        super().__init__(sum(map(len, rows)), parameters)
        self._spans = []  # the states of the streams that a span meets, their rows, and its own
        for span in rows:
            first, stop = span.start // ROWS_PER_STREAM, -(-span.stop // ROWS_PER_STREAM)
            states = (parameters.bagging_seed + np.arange(first, stop)) % 2**32
            start = first * ROWS_PER_STREAM
            own = slice(span.start - start, span.stop - start)
            self._spans.append((states, min(stop * ROWS_PER_STREAM, n_rows) - start, own))

    def draw(self, iteration: int, stats: Any) -> Any:
        return super().draw(iteration, stats) if self._n_rows else None

    def _new_bag(self) -> Any:
        in_bag = []
        for states, n_rows, own in self._spans:
            flip_coins(self.parameters.bagging_fraction, states, heads := np.empty(n_rows, bool))
            in_bag.append(heads[own])
        return np.flatnonzero(np.concatenate(in_bag)).astype(np.int32)


class SharedDiscretizer(GradientDiscretizer):
    """All the workers round to one scale, each with its own random numbers."""

    def __init__(self, peers: Peers, p: Parameters, n_threads: int) -> None:
        super().__init__(
            num_grad_quant_bins=p.num_grad_quant_bins, stochastic_rounding=p.stochastic_rounding,
            seed=(p.seed + 2 * peers.rank) % 2**32, n_threads=n_threads,
        )  # fmt: skip
        self._peers = peers

    def _scale(self, columns: list[Any], extremes: Any) -> tuple[Array, Array, bool]:
        if not np.isfinite(extremes).all():
            return super()._scale(columns, extremes)  # which names the row
        ends = np.array(extremes if len(columns[0]) else [(np.inf, -np.inf)] * 2)
        outward = -1, 1
        return super()._scale(columns, self._peers.reduce(ends * outward, np.maximum) * outward)


class SharedRows(Rows):
    def __init__(self, peers: Peers) -> None:
        self._peers = peers

    def total(self, numbers: Any) -> Array:
        return self._peers.allreduce(numbers)

    def of_all(self, function: Callable[..., float], *columns: Array) -> float:
        parts = self._peers.gather(columns)
        whole = map(np.concatenate, zip(*parts, strict=True))
        return self._peers.broadcast(function(*whole) if parts else None)


class RowValidSet(ValidSet):
    def __init__(self, peers: Peers, shown: Mapping[str, Any], *others: Any) -> None:
        """`shown` has the shards whose fields a user's metric will see."""
        self._peers, self._rows = peers, SharedRows(peers)
        super().__init__(*others)
        if shown and (parts := peers.gather((shown[self.name].rows, self.ds.info))):
            spans = [np.arange(span.start, span.stop) for own, _ in parts for span in own]
            self._order = np.concatenate(spans).argsort(kind="stable")
            self._whole = AllRows(MetaInfo._stack([info for _, info in parts])._take(self._order))

    def _ask(self, function: Function, shown: Array) -> list[Score]:
        """On the first worker, for all the rows: few metrics are a mean of their parts'."""
        scores = None
        if parts := self._peers.gather(shown):
            whole: Any = self._whole
            scores = as_scores(function(np.concatenate(parts)[self._order], whole))
        return self._peers.broadcast(scores)


class AllRows:
    """What a user's metric gets for a dataset, whose bins stay on their workers."""

    def __init__(self, info: MetaInfo) -> None:
        self.info, self.feature_names = info, info.feature_names
        self.n_rows, self.n_features = info.n_rows, info.n_features

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(
            f"in a row split, the dataset of feval has no {name!r}, only info, n_rows, n_features "
            "and feature_names"
        )
