"""What holds for every plot: literal text, clear errors, and matplotlib only on request."""

import io
import subprocess
import sys
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure

import gbjit as gb
from gbjit import plot


def rendered(ax):
    """The lines of text in an SVG. A formula would come out in pieces, or not at all."""
    file = io.BytesIO()
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        ax.figure.savefig(file, format="svg")
    return [node.text for node in ElementTree.fromstring(file.getvalue()).findall(".//{*}text")]


def with_text(text):
    """Each plot, with the text as a feature's name, a category, a set's name and a metric."""
    codes = np.arange(200) % 2
    ds = gb.Dataset(pd.DataFrame({text: pd.Categorical.from_codes(codes, [text, "z"])}))
    tree = gb.Tree(ds)
    tree.split(0, gb.Split(0, [ds.bin_threshold(0, text)]))
    yield plot.bins(ds, text), 2
    yield plot.histogram(ds, ds.construct_histograms(codes - 0.5, count=True)), 3
    yield plot.tree(tree), 2
    yield plot.feature_groups(ds), 2
    yield plot.learning_curves({text: {text: [1, 2]}}), 2
    ds.info.label = codes
    booster = gb.train({}, ds, 1)
    yield plot.importance(booster), 1
    yield plot.shap_summary(booster, ds), 1


@pytest.mark.parametrize(
    ("text", "shown"),
    [(r"_$\nope{$", r"_$\nope{$"), (r"$5 \$ $6", r"$5 \$ $6"), ("a\nb\0", r"a\nb\x00")],
)
def test_a_users_text_is_literal(text, shown):
    for ax, least in with_text(text):
        assert sum(line.count(shown) for line in rendered(ax) if line) >= least


def test_a_legend_made_later_is_literal_too():
    ax = plot.learning_curves({"_$a$": {"loss": [1]}})
    ax.legend(loc="lower left")
    assert " _$a$" in rendered(ax)


def test_long_text_keeps_its_ends():
    for ax, _ in with_text("first" + "x" * 500 + "last"):
        lines = [line for line in rendered(ax) if line]
        assert max(map(len, lines)) < 90
        assert any("firstx" in line and "xlast" in line for line in lines)


def test_given_axes_need_no_pyplot_figure(ds, hist):
    figure = Figure(layout="constrained")
    axes = [part.subplots() for part in figure.subfigures(2, 2).flat]
    plot.bins(ds, 0, ax=axes[0])
    plot.histogram(ds, hist, ax=axes[1])
    plot.tree(gb.Tree(ds), ax=axes[2])
    plot.feature_groups(ds, ax=axes[3])
    assert not pyplot.get_fignums()


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda ds, h: plot.bins(h, 0), TypeError, "must be a gbjit.Dataset"),
        (lambda ds, h: plot.bins(ds, "sise"), ValueError, "did you mean 'size'"),
        (lambda ds, h: plot.bins(ds, 6), IndexError, "out of range"),
        (lambda ds, h: plot.bins(ds, "constant"), ValueError, "has no bins"),
        (lambda ds, h: plot.bins(ds, 0, ax=Figure()), TypeError, "one matplotlib Axes"),
        (lambda ds, h: plot.histogram(ds, h[1:], 0), ValueError, "one for each bin"),
        (lambda ds, h: plot.histogram(ds, h * np.nan, 0), ValueError, "must be finite"),
        (lambda ds, h: plot.histogram(ds, h, "constant"), ValueError, "has no bins"),
        (lambda ds, h: plot.histogram(ds, h, column=2), IndexError, "column 2 is out of range"),
        (lambda ds, h: plot.histogram(ds, h, lambda_2=1), TypeError, "unknown option"),
        (lambda ds, h: plot.histogram(ds, h, 0, features=[1]), TypeError, "not both"),
        (lambda ds, h: plot.histogram(ds, 0 * h), ValueError, "say which feature"),
        (lambda ds, h: plot.tree(gb.Booster()), TypeError, r"booster.trees\[0\]"),
        (lambda ds, h: plot.tree(gb.Tree(ds), max_leaves=0), ValueError, "max_leaves"),
        (lambda ds, h: plot.feature_groups(h), TypeError, "must be a gbjit.Dataset"),
        (lambda ds, h: plot.learning_curves(gb.Booster()), ValueError, "valid_sets"),
        (lambda ds, h: plot.learning_curves([1]), TypeError, "Booster or a dict"),
        (lambda ds, h: plot.learning_curves({"a": [1]}), TypeError, "must be like"),
        (lambda ds, h: plot.learning_curves({"a": {"l2": [1]}}, "L2"), ValueError, "mean 'l2'"),
        (lambda ds, h: plot.learning_curves({"a": {"l2": [1]}}, ["l2"]), TypeError, "one name"),
        (lambda ds, h: plot.learning_curves({"a": {"l2": []}}), ValueError, "for each round"),
    ],
)
def test_bad_input_is_refused_before_a_figure_opens(ds, hist, call, error, message):
    with pytest.raises(error, match=message):
        call(ds, hist)
    assert not pyplot.get_fignums()


def test_matplotlib_is_imported_on_request_and_its_extra_is_named():
    program = (
        "import sys, gbjit; assert 'matplotlib' not in sys.modules; "
        "sys.modules['matplotlib'] = None; import gbjit.plot"
    )
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert 'ImportError: gbjit.plot needs the extra "plot"' in result.stderr
