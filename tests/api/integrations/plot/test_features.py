import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gbjit as gb
from gbjit import plot
from gbjit.api.integrations.plot import features
from tests.api.boosting.problems import params_for, shop, small_set


def names(ax):
    return [label.get_text() for label in ax.get_yticklabels()]


@pytest.mark.parametrize("kind", ["split", "gain"])
def test_bars_are_the_importances_from_the_top_down(kind):
    booster = gb.train({}, gb.Dataset(**small_set("regression")), 5)
    sizes, ax = booster.feature_importance(kind), plot.importance(booster, kind, max_features=3)
    order = (-sizes).argsort(kind="stable")[:3]
    assert names(ax) == [f"x[{j}]" for j in order] and ax.yaxis_inverted()
    assert_array_equal([bar.get_width() for bar in ax.patches], sizes[order])
    assert ax.get_title("left") == "3 of the 5 used features"


def test_dots_are_the_shap_values_coloured_by_rank():
    frame, y = shop()
    booster = gb.train({"min_data_per_group": 5}, gb.Dataset(frame, y), 9)
    ax, values = (
        plot.shap_summary(booster, frame),
        booster.predict(frame, pred_contrib=True)[:, :-1],
    )
    order = (-abs(values).mean(axis=0)).argsort()
    assert names(ax) == list(frame.columns[order])
    (dots,) = ax.collections
    assert_allclose(dots.get_offsets()[:, 0], values[:, order].T.ravel())
    assert_array_equal(dots.get_offsets()[:, 1].round(), np.arange(4).repeat(len(frame)))
    colours = dict(zip(names(ax), dots.get_array().filled(np.nan).reshape(4, -1), strict=True))
    assert np.isnan(colours["city"]).all()
    assert_array_equal(np.isnan(colours["price"]), frame["price"].isna())
    assert_array_equal(colours["size"], frame["size"] == "L")


def test_one_output_and_some_rows_are_drawn(monkeypatch):
    fields = small_set("multiclass")
    booster = gb.train(params_for("multiclass"), gb.Dataset(**fields), 2)
    monkeypatch.setattr(features, "MAX_ROWS", 2)
    ax = plot.shap_summary(booster, fields["X"], output=2)
    expected = booster.predict(fields["X"][[0, -1]], pred_contrib=True)[:, 12:17]
    assert_allclose(np.sort(ax.collections[0].get_offsets()[:, 0]), np.sort(expected, axis=None))
    assert ax.get_title("left") == "2 of 600 rows"
    for call, error, message in [
        (lambda: plot.shap_summary(booster, fields["X"]), ValueError, "which `output`"),
        (lambda: plot.shap_summary(booster, fields["X"], output=3), IndexError, "out of range"),
        (lambda: plot.shap_summary(booster, fields["X"][:0], output=0), ValueError, "no rows"),
        (lambda: plot.importance(gb.Booster()), ValueError, "no splits"),
        (lambda: plot.importance(booster.trees[0]), TypeError, "must be a gbjit Booster"),
    ]:
        with pytest.raises(error, match=message):
            call()
