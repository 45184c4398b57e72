"""Metrics of the top of each query. One without a relevant row scores 1, as in LightGBM."""

from collections.abc import Callable

import numpy as np

from gbjit.api.boosting.labels import Queries, Rows, one_target
from gbjit.api.boosting.metrics.base import Metric, Score, average
from gbjit.api.boosting.parameters import Parameters
from gbjit.api.common.arrays import Array
from gbjit.api.inputs.meta_info import MetaInfo


def ndcg(info: MetaInfo, p: Parameters, rows: Rows) -> Metric:
    queries, cutoffs = Queries(info, p.label_gain), sorted(set(p.eval_at))
    best = dict(zip(cutoffs, queries.ideal_dcg(cutoffs), strict=True))
    return _shares("ndcg", lambda scores: queries.dcg(scores, cutoffs), best, queries, info, rows)


def mean_average_precision(info: MetaInfo, p: Parameters, rows: Rows) -> Metric:
    hit_or_miss = info.copy()
    hit_or_miss.label = one_target(info) > 0.5
    queries, cutoffs = Queries(hit_or_miss, ()), sorted(set(p.eval_at))
    query, rank, n_queries = queries.query, queries.rank, len(queries.sizes)

    def precisions(scores: Array) -> list[Array]:
        hits = queries.gains[queries.ranked(scores, np.array([0, n_queries]))]
        found = np.append(0, hits.cumsum())
        terms = hits * (found[1:] - found[queries.ptr[query]]) / (rank + 1)
        return [np.bincount(query, terms * (rank < k), n_queries) for k in cutoffs]

    n_relevant = np.bincount(query, queries.gains, n_queries)
    best = {k: np.minimum(n_relevant, k) for k in cutoffs}
    return _shares("map", precisions, best, queries, info, rows)


def _shares(
    name: str, sums: Callable[[Array], list[Array]], best: dict[int, Array], queries: Queries,
    info: MetaInfo, rows: Rows,
) -> Metric:  # fmt: skip
    """At each cutoff, a query's sum over its best. A query weighs the mean of its rows' weights."""
    weights = None
    if (row_weights := info.row_weights) is not None:
        totals = np.bincount(queries.query, row_weights, len(queries.sizes))
        weights = totals / np.maximum(queries.sizes, 1)
    if not rows.total(np.count_nonzero(best[max(best)] > 0)):
        raise ValueError(
            f"the metric {name} needs a relevant row, but no label has any gain, so it would "
            "always be 1; use other queries"
        )

    def measure(scores: Array) -> list[Score]:
        found = []
        for (k, most), own in zip(best.items(), sums(scores), strict=True):
            shares = np.divide(own, most, out=np.ones(len(most)), where=most > 0)
            found.append((f"{name}@{k}", average(shares, weights, rows), True))
        return found

    return measure
