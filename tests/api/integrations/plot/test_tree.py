import re

import numpy as np
import pytest
from matplotlib.figure import Figure

import gbjit as gb
from gbjit import plot
from tests.api.integrations.plot.drawn import overlaps, words


@pytest.fixture
def small():
    X = np.array([[1, 7], [2, 8], [4, 9], [np.nan, 7]])
    ds = gb.Dataset(X, min_data_in_bin=1, categorical_feature=[1], feature_name=["age", "zone"])
    tree = gb.Tree(ds)
    tree.split(0, gb.Split("age", ds.bin_threshold("age", 2), default_left=True))
    tree.split(0, gb.Split("zone", [0, ds.bin_threshold("zone", 8)]))
    tree.leaf_values = [-1, 0.5, 2]
    return tree


@pytest.fixture(scope="module")
def large(ds, table):
    return gb.TreeGrower(ds, num_leaves=255).grow((table[1], np.ones(ds.n_rows)))


def test_boxes_and_edges(small, ax):
    assert plot.tree(small, ax=ax) is ax
    assert words(ax.texts) == [
        "leaf 0: -1", "zone in {(other), 8}", "leaf 2: 2", "age ≤ 3 or missing", "leaf 1: 0.5",
    ]  # fmt: skip
    x, y = np.transpose([text.get_position() for text in ax.texts])
    assert (x / x[1]).tolist() == [2, 1, 2, 0, 1] and y.tolist() == [0, 1, 2, 3, 4]
    joined = {
        edges.get_label(): {(path[0, 1], path[-1, 1]) for path in edges.get_segments()}
        for edges in ax.collections
    }
    assert joined == {"yes": {(3, 1), (1, 0)}, "no": {(3, 4), (1, 2)}}
    (red, _, blue, _), (more_red, _, less_blue, _) = (
        ax.texts[i].get_bbox_patch().get_facecolor() for i in (0, 2)
    )
    assert blue > red and more_red > less_blue


def test_a_folded_branch_gives_its_range(small, ax):
    plot.tree(small, max_leaves=2, ax=ax)
    assert words(ax.texts) == ["2 leaves: -1 to 2", "age ≤ 3 or missing", "leaf 1: 0.5"]
    assert "the first 1 of 2 splits" in ax.get_title("left")


def test_vector_leaves(small, ax):
    small.leaf_values = np.arange(18).reshape(3, 6)
    plot.tree(small, max_leaves=2, ax=ax)
    assert words(ax.texts)[::2] == ["2 leaves", "leaf 1: 6, 7, 8, 9 and 2 more"]


def test_ordered_levels_and_a_lone_leaf(ds):
    tree = gb.Tree(ds)
    assert words(plot.tree(tree).texts) == ["leaf 0: 0"]
    tree.split(0, gb.Split("rank", 1))
    assert words(plot.tree(tree).texts)[1] == "rank ≤ mid and not missing"


@pytest.mark.parametrize(("size", "max_leaves"), [(None, None), (None, 255), ((5, 3), None)])
def test_a_large_tree_stays_legible_and_accounts_for_every_leaf(large, size, max_leaves):
    ax = plot.tree(large, max_leaves=max_leaves, ax=size and Figure(size).subplots())
    ends = [re.match(r"(\d+) leaves|leaf", text).group(1) or 1 for text in words(ax.texts)[::2]]
    assert sum(map(int, ends)) == 255
    assert ("splits are drawn" in ax.get_title("left")) == (max_leaves is None)
    assert not overlaps(ax.texts) and min(text.get_fontsize() for text in ax.texts) >= 6
    assert max(text.get_window_extent().x1 for text in ax.texts) <= ax.bbox.x1
