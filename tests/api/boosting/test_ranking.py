"""LambdaRank's gradients and ranks against plain references."""

import math

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gbjit as gb
from gbjit.api.boosting import objectives
from gbjit.api.boosting.labels import Queries
from gbjit.api.boosting.parameters import Parameters
from gbjit.kernels.jit.threads import balanced_blocks
from gbjit.kernels.objectives.ranking import pair_terms


def ranking_set(sizes, **fields):
    label = np.random.default_rng(0).integers(4, size=sum(sizes))
    return gb.Dataset(np.zeros((len(label), 1)), label, group=sizes, **fields)


def plain_lambdarank(scores, gains, p):
    """Take one query's pairs one by one, and work out each sigmoid without the table."""
    order = np.argsort(-scores, kind="stable")
    discounts = 1 / np.log2(2.0 + np.arange(len(scores)))
    best = sum((np.sort(gains)[::-1] * discounts)[: p.lambdarank_truncation_level].tolist())
    by_distance = p.lambdarank_norm and len(set(scores)) > 1
    stats = np.zeros((len(scores), 2), np.float32)
    total = 0.0
    for i, first in enumerate(order[: p.lambdarank_truncation_level]):
        for j, second in enumerate(order):
            if j <= i or gains[first] == gains[second]:
                continue
            high, low = (first, second) if gains[first] > gains[second] else (second, first)
            change = (gains[high] - gains[low]) * (discounts[i] - discounts[j]) * (1 / best)
            pull, curvature = pair_terms(scores[high] - scores[low], change, by_distance, p.sigmoid)
            stats[high] += np.float32([-pull, curvature])
            stats[low] += np.float32([pull, curvature])
            total += 2 * pull
    factor = math.log2(1 + total) / total if p.lambdarank_norm and total else 1.0
    return np.float32(stats * np.float64(factor))


@pytest.mark.parametrize("pairs_per_thread", [100, 10**6])
@pytest.mark.parametrize("spread", [0, 1, 40])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"lambdarank_norm": False, "sigmoid": 0.7, "lambdarank_truncation_level": 1000},
        {"label_gain": (0.0, 1.0, 1.0, 2.5), "lambdarank_truncation_level": 3},
    ],
)
def test_gradients_have_the_bits_of_the_plain_loop(
    monkeypatch, n_threads, options, spread, pairs_per_thread
):
    monkeypatch.setattr(objectives.ranking, "PAIRS_PER_THREAD", pairs_per_thread)
    sizes = [0, 1, 2, 140, 0, 31, 7, 0]
    rng = np.random.default_rng(spread)
    weight = rng.random(sum(sizes), np.float32)
    scores = rng.normal(size=(1, sum(sizes))).round(1) * spread
    ds = ranking_set(sizes, weight=weight)
    p = Parameters({}, {}, objective="lambdarank", **options)
    stats = np.full((1, ds.n_rows, 2), np.nan, np.float32)
    objectives.make_objective(ds, p, n_threads).gradients(scores, stats)
    ends = np.cumsum(sizes)[:-1]
    gains = Queries(ds.info, p.label_gain).gains
    queries = zip(np.split(scores[0], ends), np.split(gains, ends), strict=True)
    expected = np.concatenate([plain_lambdarank(*query, p) for query in queries])
    assert_array_equal(stats[0], expected * weight[:, None])


@pytest.mark.debug_modes
def test_rows_are_ranked_stably_at_any_size_of_query(n_threads):
    queries = Queries(ranking_set([0, 1, 128, 129, 0, 400, 5]).info, ())
    values = [-np.inf, -1.0, -0.0, 0.0, 0.5, 2.0, np.inf]
    scores = np.random.default_rng(1).choice(values, len(queries.query))
    blocks = balanced_blocks(queries.ptr, n_threads)
    assert_array_equal(queries.ranked(scores, blocks), np.lexsort((-scores, queries.query)))
    scores[::3] = np.nan
    assert_array_equal(np.sort(queries.ranked(scores, blocks)), np.arange(len(scores)))


@pytest.mark.parametrize("n_threads", [1, 16])
def test_a_huge_query_is_cut_into_calls_short_enough_for_ctrl_c(n_threads):
    queries = Queries(ranking_set([10, 60_000, 10]).info, ())
    calls = objectives.ranking._short_calls(queries, 20_000, n_threads)
    ranks = [range(*ends) for blocks, ends in calls if blocks[0] <= 1 < blocks[-1]]
    assert [rank for part in ranks for rank in part] == list(range(20_000))
    assert max(map(len, ranks)) * 60_000 <= objectives.ranking.PAIRS_PER_THREAD
