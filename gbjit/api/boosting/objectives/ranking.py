"""Objectives for the order of each query's rows."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise

import numpy as np

from gbjit.api.boosting.labels import LOCAL_ROWS, Queries
from gbjit.api.boosting.objectives.base import Objective
from gbjit.api.boosting.parameters import Parameters
from gbjit.api.common.arrays import Array
from gbjit.kernels.jit.threads import balanced_blocks
from gbjit.kernels.objectives import ranking
from gbjit.kernels.objectives.listwise import listwise_loss

PAIRS_PER_THREAD = 50_000_000  # of lambdarank, in about a third of a second


class LambdaRank(Objective):
    def _prepare(self) -> None:
        info, p = self._info, self.parameters
        self.label = info.label
        self.queries = queries = Queries(info, p.label_gain)
        self._rows.check_has_weight(info)
        (best,) = queries.ideal_dcg([p.lambdarank_truncation_level])
        self.loss = ranking.PairLoss(
            group_ptr=queries.ptr, gains=queries.gains, discounts=queries.discounts,
            scales=np.divide(1, best, out=np.zeros(len(best)), where=best > 0), sigmoid=p.sigmoid,
            table=_chance_table(p.sigmoid), normalise=p.lambdarank_norm,
            truncation=p.lambdarank_truncation_level,
            weight=np.ones(info.n_rows, np.float32) if self.weight is None else self.weight,
        )  # fmt: skip
        self._calls = list(_short_calls(queries, self.loss.truncation, self._n_threads))
        if info.position is not None and self._rows is not LOCAL_ROWS:
            raise ValueError("the bias of position cannot be combined with a row split")
        self.bias = PositionBias(info.position, p) if info.position is not None else None

    def gradients(self, scores: Array, stats: Array) -> None:
        if self.bias is None:
            return self._sum_pairs(scores, stats)
        self._sum_pairs(scores + self.bias.of_rows(), stats)
        self.bias.learn(stats[0])

    def _sum_pairs(self, scores: Array, stats: Array) -> None:
        queries, n_threads = self.queries, self._n_threads
        order = queries.ranked(scores[0], balanced_blocks(queries.ptr, n_threads))
        scratch = np.empty((n_threads, 4, queries.longest + 8))  # a cache line apart
        totals = np.zeros(len(queries.sizes))
        stats.fill(0)
        for blocks, ranks in self._calls:
            ranking.sum_pairs(
                scores[0], order, self.loss, ranks, blocks, scratch, totals, stats[0],
                n_threads=n_threads,
            )  # fmt: skip


class PositionBias:
    """A score for where a row was shown. It explains clicks in training, and is then dropped."""

    def __init__(self, position: Array, p: Parameters) -> None:
        _, self._places, self._counts = np.unique(position, return_inverse=True, return_counts=True)
        self._values, self._parameters = np.zeros(len(self._counts), np.float32), p

    def of_rows(self) -> Array:
        return self._values[self._places]

    def learn(self, stats: Array) -> None:
        """A Newton step for each position."""
        p = self._parameters
        grad, hess = (np.bincount(self._places, column) for column in stats.T)
        penalty = p.lambdarank_position_bias_regularization
        grad += self._values.astype(float) * penalty * self._counts
        self._values -= p.learning_rate * grad / (abs(hess + penalty * self._counts) + 0.001)


class Listwise(Objective):
    """XE-NDCG."""

    is_local = True  # a query's random numbers go by its place among all

    def _prepare(self) -> None:
        if self._info.position is not None:
            raise ValueError(
                "rank_xendcg cannot correct for the bias of position; use lambdarank, or train "
                "without it: ds.info.position = None"
            )
        self._queries = queries = Queries(self._info, ())
        self._rows.check_has_weight(self._info)
        self._gains = queries.gains + 1
        self._states = (self.parameters.objective_seed + np.arange(len(queries.sizes))) % 2**32

    def gradients(self, scores: Array, stats: Array) -> None:
        queries, n_threads = self._queries, self._n_threads
        self._earlier = self._states.copy()
        listwise_loss(
            scores[0], self._gains, queries.ptr, balanced_blocks(queries.ptr, n_threads),
            self._states, np.empty((n_threads, 2, queries.longest + 8)), stats[0],
            n_threads=n_threads,
        )  # fmt: skip
        if self.weight is not None:
            stats[0] *= self.weight[:, None]

    def give_back(self, is_unused: Array) -> None:
        """In LightGBM, the queries that are not in the bag draw no random numbers."""
        self._states[is_unused] = self._earlier[is_unused]


def _short_calls(queries: Queries, truncation: int, n_threads: int) -> Iterator[tuple[Array, ...]]:
    """Cut the pairs into calls, since Ctrl-C waits for a kernel.

    A call has blocks of queries, and a range of ranks: all of them, unless a query is huge.
    """
    n_ranks = np.minimum(queries.sizes, truncation)
    call_of_query = (queries.sizes * n_ranks).cumsum() // (PAIRS_PER_THREAD * n_threads)
    ends = [0, *(np.flatnonzero(np.diff(call_of_query)) + 1), len(call_of_query)]
    for first, stop in pairwise(ends):
        blocks = first + balanced_blocks(queries.ptr[first : stop + 1], n_threads)
        last_rank = n_ranks[first:stop].max(initial=0)
        step = max(1, PAIRS_PER_THREAD // queries.sizes[first:stop].max(initial=1))
        for rank in range(0, last_rank, step):
            yield blocks, np.array([rank, min(rank + step, last_rank)], np.int64)


@lru_cache(maxsize=1)
def _chance_table(sigmoid: float) -> Array:
    """The table takes 8 MB and about 10 ms to make, so models share it."""
    table = np.empty(ranking.SIGMOID_STEPS)
    ranking.tabulate_chances(sigmoid, table)
    return table
