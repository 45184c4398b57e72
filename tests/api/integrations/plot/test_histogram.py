import numpy as np
import pytest

import gbjit as gb
from gbjit import plot
from tests.api.integrations.plot.drawn import bars, overlaps, twin_lines, words


def gap(left, right, parent, feature, params):
    return params[0] * left[1] * right[1] * abs(left[0] / left[1] - right[0] / right[1])


def mean(sums, params):
    return sums[0] / sums[1]


def newton_gain(y, goes_left, l2=0.0):
    sides = y[goes_left], y[~goes_left]
    return sum(side.sum() ** 2 / (len(side) + l2) for side in sides) - y.sum() ** 2 / len(y)


def gap_gain(y, goes_left):
    left, right = y[goes_left], y[~goes_left]
    return 2 * len(left) * len(right) * abs(left.mean() - right.mean())


OWN = {"gain": gap, "gain_params": [2], "min_data_in_leaf": 1}


@pytest.mark.parametrize(("search", "rate"), [({}, newton_gain), (OWN, gap_gain)])
def test_curves_have_each_thresholds_gain_with_missing_on_each_side(
    ds, hist, table, ax, search, rate
):
    assert plot.histogram(ds, hist, "gappy", ax=ax, **search) is ax
    values, y, bounds = table[0]["gappy"].to_numpy(), table[1], ds.bin_mappers[1].upper_bounds
    lines, rated = twin_lines(ax), []
    for side in "right", "left":
        points = lines[f"gain, missing {side}"]
        assert np.isfinite(points[:, 1]).sum() > 40
        for x, gain in points[np.isfinite(points[:, 1])]:
            goes_left = (values <= bounds[int(x)]) | np.isnan(values) & (side == "left")
            assert gain == pytest.approx(rate(y, goes_left))
            rated.append((gain, x, y[goes_left].sum()))
    gain, x, left_sum = max(rated)
    assert lines["best split"].tolist() == [[x, pytest.approx(gain)]]
    heights, labels = bars(ax)
    assert heights[labels == "goes left"].sum() == pytest.approx(left_sum)
    assert heights[-1] == pytest.approx(y[np.isnan(values)].sum())


def test_by_default_the_best_feature_is_drawn(ds, hist, table):
    ax = plot.histogram(ds, hist, features=["size", "kind"], column=1)
    best = gb.find_best_split(ds, hist, features=["size", "kind"])
    assert ax.get_title("left").startswith(ds.feature_names[best.feature])
    assert bars(ax)[0].sum() == ds.n_rows and ax.get_ylabel() == "sum of Hessians"


@pytest.mark.parametrize("scale", [1e-9, 1, 1e12])
def test_ticks_lie_at_the_bounds_that_they_name(table, scale):
    ds = gb.Dataset(scale * (table[0][["size"]] + 1000))
    ax = plot.histogram(ds, ds.construct_histograms(table[1], count=True))
    named = [float(word) for word in words(ax.get_xticklabels())]
    bounds = ds.bin_mappers[0].upper_bounds[(ax.get_xticks() - 0.5).astype(int)]
    np.testing.assert_allclose(named, bounds, rtol=1e-3, atol=1e-30)
    assert len(set(named)) == len(named) > 2 and not overlaps(ax.get_xticklabels())
    assert [label for label in twin_lines(ax) if "gain" in label] == ["gain"]  # none is missing


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(
    ("name", "search", "rate"),
    [
        ("kind", {"cat_l2": 0}, newton_gain),
        ("city", {"cat_smooth": 20}, lambda y, left: newton_gain(y, left, 10)),
        ("kind", OWN | {"category_key": mean}, gap_gain),
    ],
)
def test_a_cut_between_sorted_categories_has_their_gain(ds, table, ax, name, search, rate, sign):
    levels, y = table[0][name], sign * table[1]
    hist = ds.construct_histograms(y, count=True)
    plot.histogram(ds, hist, name, ax=ax, **search)
    names, lines = np.array(words(ax.get_xticklabels())), twin_lines(ax)
    at = np.arange(len(names))
    for end, side in ("low", 1), ("high", -1):
        for x, gain in lines[f"gain from the {end} end"]:
            moved = names[side * at < side * x]
            assert gain == pytest.approx(rate(y, levels.isin(moved).to_numpy()))
    best = gb.find_best_split(ds, hist, features=name, **search)
    names, (heights, labels) = names[names != "…"], bars(ax)
    assert set(names[labels == "goes left"]) == {ds.real_threshold(name, b) for b in best.threshold}
    np.testing.assert_allclose(heights[:-1], [y[levels == level].sum() for level in names[:-1]])
    points = np.vstack([lines["gain from the low end"], lines["gain from the high end"]])
    assert np.isclose(points, lines["best split"]).all(axis=1).any()
    n_left_out = ds.bin_mappers[ds.feature_names.index(name)].n_bins - len(names)
    assert (f"not drawn: {n_left_out} " in ax.get_xlabel()) == (name == "city")


@pytest.mark.parametrize("name", ["kind", "city"])
def test_single_categories_are_in_order_of_gain(ds, hist, table, ax, name):
    plot.histogram(ds, hist, name, ax=ax, **OWN)
    levels, y = table[0][name], table[1]
    names, gains = words(ax.get_xticklabels())[:-1], twin_lines(ax)["gain, alone on the left"][:, 1]
    np.testing.assert_allclose(gains, [gap_gain(y, (levels == n).to_numpy()) for n in names])
    assert (np.diff(gains) <= 0).all() and ax.get_title("left").startswith(
        f"{name} in {{{names[0]}}}"
    )
    assert ("the 40 of" in ax.get_xlabel()) == (name == "city")


def test_a_thousand_sorted_categories_are_drawn_and_some_are_named(ds, hist):
    ax = plot.histogram(ds, hist, "city", category_key=mean, **OWN)
    assert len(bars(ax)[0]) == ds.bin_mappers[3].n_bins
    assert "bars are named" in ax.get_xlabel() and not overlaps(ax.get_xticklabels())


@pytest.mark.parametrize("name", ["size", "kind", "city", "rank"])
def test_a_feature_without_a_split_says_so(ds, hist, name):
    for ax in (
        plot.histogram(ds, hist, name, min_gain_to_split=1e30),
        plot.histogram(ds, 0 * hist, name),
    ):
        assert ax.get_title("left") == f"{name}: no split gains enough"
        assert "best split" not in twin_lines(ax)
        ax.figure.draw_without_rendering()


def test_zero_as_missing_is_pointed_out(table, ax):
    ds = gb.Dataset(table[0][["gappy"]], zero_as_missing=True)
    plot.histogram(ds, ds.construct_histograms(table[1], count=True), ax=ax)
    assert "that of 0 is the missing one" in ax.get_xlabel()
