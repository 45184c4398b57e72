"""force_row_wise sums blocks of rows, whose bounds depend on the data alone."""

import numpy as np
import pytest

import gbjit as gb
from gbjit.api.backends import histogram_builder
from tests.api.dataset.store_tables import PLAIN, table
from tests.oracles import naive


@pytest.fixture(autouse=True)
def small_parts(monkeypatch, eager_threads):
    monkeypatch.setattr(histogram_builder, "PART_ROWS", 100)


@pytest.fixture(scope="module")
def X():
    return table(0, 12_000, ["dense", "4-bit", "one-hot", "multi-value"])[:, :70]


@pytest.mark.parametrize("k", [2, 9])
@pytest.mark.parametrize("n_rows", [None, 0, 700, 7000, 20_000])
def test_blocks_are_summed_in_order_on_any_threads_and_stores(X, k, n_rows):
    rng, datasets = np.random.default_rng(k), [gb.Dataset(X), gb.Dataset(X, **PLAIN)]
    ds, stats = datasets[0], rng.normal(size=(len(X), k))
    rows = None if n_rows is None else rng.integers(0, len(X), n_rows)
    listed, features = np.arange(len(X)) if rows is None else rows, np.arange(1, X.shape[1], 2)
    room = min(len(X), len(listed)) // (2 * ds.bin_offsets[-1])
    n_parts = max(n for n in (1, 2, 4, 8) if n <= max(1, room))
    assert n_parts > 1 or len(listed) < 1000
    parts = np.split(listed, np.arange(1, n_parts) * len(listed) // n_parts)
    expected = sum(naive.histograms(ds, stats, part, features) for part in parts)
    totals = sum(sum(stats[part], np.zeros(k)) for part in parts)
    ds.fix_histogram(expected, totals, features=features)
    for d in datasets:
        for n_threads in 1, 2, 3:
            hist = d.construct_histograms(
                stats, rows=rows, features=features, force_row_wise=True, n_threads=n_threads
            )
            np.testing.assert_array_equal(hist, expected)


@pytest.mark.parametrize("dtype", [np.int8, np.int64])
def test_integers_and_given_totals_equal_those_by_column(X, dtype):
    ds, stats = gb.Dataset(X), np.random.default_rng(0).integers(-128, 128, (len(X), 2), dtype)
    for totals in None, [5, -7]:
        np.testing.assert_array_equal(
            ds.construct_histograms(stats, totals=totals, force_row_wise=True),
            naive.histograms(ds, stats, totals=totals and np.array(totals)),
        )


def test_training_repeats_on_any_threads_and_is_as_good(X, pooled):
    y = X[:, 1] * X[:, 2] + np.nan_to_num(X[:, 4:]).sum(axis=1)
    ds = gb.Dataset(X, y)
    one, three = (gb.train({"force_row_wise": True}, ds, 20, n_threads=n) for n in (1, 3))
    assert "fix_histograms" in pooled
    np.testing.assert_array_equal(one.predict(X), three.predict(X))
    by_column = gb.train({"force_col_wise": True}, ds, 20)
    np.testing.assert_allclose(*(np.std(b.predict(X) - y) for b in (one, by_column)), rtol=0.01)


def test_both_ways_at_once_is_an_error(X):
    ds, both = gb.Dataset(X, X[:, 1]), {"force_col_wise": True, "force_row_wise": True}
    for call in lambda: gb.train(both, ds), lambda: ds.construct_histograms(X[:, 1], **both):
        with pytest.raises(ValueError, match="not both"):
            call()
