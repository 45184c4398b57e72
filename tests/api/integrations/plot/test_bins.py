import numpy as np
import pytest

import gbjit as gb
from gbjit import plot
from tests.api.integrations.plot.drawn import bars, overlaps, twin_lines, words


def test_bars_count_rows_and_the_line_has_the_bounds(ds, table, ax):
    assert plot.bins(ds, "gappy", ax=ax) is ax
    values, bounds = table[0]["gappy"], ds.bin_mappers[1].upper_bounds[:-2]
    counts = np.bincount(bounds.searchsorted(values.dropna()), minlength=len(bounds) + 1)
    heights, labels = bars(ax)
    assert heights.tolist() == [*counts, values.isna().sum()]
    assert labels[-1] == "missing" and set(labels[:-1]) == {"rows"}
    np.testing.assert_allclose(twin_lines(ax)["upper bound"][:-2, 1], bounds, atol=1e-30)
    assert words(ax.get_xticklabels())[-1] == "(missing)"
    assert ax.get_ylim()[0] == 0


def test_the_missing_bin_of_zero_stays_in_its_place(ax):
    ds = gb.Dataset([[-1.0], [0.0], [np.nan], [2.0]], zero_as_missing=True, min_data_in_bin=1)
    heights, labels = bars(plot.bins(ds, 0, ax=ax))
    assert (heights.tolist(), labels.tolist()) == ([1, 2, 1], ["rows", "missing", "rows"])


@pytest.mark.parametrize("name", ["kind", "city", "rank"])
def test_each_named_bar_counts_its_level(ds, table, ax, name):
    plot.bins(ds, name, ax=ax)
    names, counts = words(ax.get_xticklabels())[:-1], table[0][name].value_counts()
    assert bars(ax)[0][:-1].tolist() == counts[names].tolist()
    assert len(names) == min(40, len(counts))


def test_many_categories_are_cut_to_the_fullest(ds, table):
    ax = plot.bins(ds, "city")
    heights = bars(ax)[0]
    assert heights[:-1].tolist() == table[0]["city"].value_counts().tolist()[:40]
    assert f"40 fullest of {ds.bin_mappers[3].n_bins - 1} categories" in ax.get_xlabel()
    assert f"{1 - heights.sum() / ds.n_rows:.1%}" in ax.get_xlabel()
    assert not overlaps(ax.get_xticklabels())


@pytest.mark.parametrize("max_bin", [2, 255, 1000])
def test_ticks_keep_apart(table, max_bin):
    ds = gb.Dataset(table[0][["size"]].mask(table[0]["gappy"].isna()), max_bin=max_bin)
    ax = plot.bins(ds, 0)
    assert len(bars(ax)[0]) == ds.bin_mappers[0].n_bins
    assert not overlaps(ax.get_xticklabels())


def test_extreme_values_can_be_drawn():
    ds = gb.Dataset([[-np.inf], [-1e308], [1.0], [1e308], [np.inf]], min_data_in_bin=1)
    plot.bins(ds, 0).figure.draw_without_rendering()
