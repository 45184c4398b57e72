"""Every public object, and what it hands out, describes itself in a line, however large it is."""

import inspect
from functools import cache

import numpy as np
import pytest

import gbjit as gb

X = np.random.default_rng(0).integers(0, 3, (1200, 30)).astype(float)
Y = X[:, 0]


@cache
def ds():
    return gb.Dataset(X, Y)


def rows():
    page = gb.SparsePage()
    page.push(X)
    return page


def progress():
    seen = []
    gb.train({}, ds(), 1, valid_sets=ds(), callbacks=[seen.append])
    return seen[0]


def best_split():
    return gb.find_best_split(ds(), ds().construct_histograms(Y, count=True))


# How to make each, and what its repr must say.
CLASSES = {
    "BinMapper": (lambda: ds().bin_mappers[0], "3 numerical bins"),
    "Booster": (lambda: gb.train({}, ds(), 2), "2 trees, identity link"),
    "CSCPage": (lambda: rows().get_transpose(), "1,200 rows, 30 columns, 36,000 entries"),
    "DMatrix": (lambda: gb.DMatrix(X), "1,200 rows, 30 features"),
    "Dataset": (ds, "1,200 rows, 30 features, 90 bins"),
    "DatasetBuilder": (lambda: gb.DatasetBuilder(ds(), 7), "0 of 7 rows"),
    "GradientDiscretizer": (gb.GradientDiscretizer, "4 bins"),
    "MetaInfo": (lambda: ds().info, "label"),
    "Metric": (lambda: gb.Metric("mae", ds()), "l1, 1,200 rows"),
    "Node": (lambda: gb.Node(ds()), "depth 0, 1,200 rows"),
    "Objective": (lambda: gb.Objective("l2", ds()), "regression, 1,200 rows"),
    "Partition": (lambda: gb.Partition(ds()), "1,200 rows"),
    "QuantileDMatrix": (lambda: gb.QuantileDMatrix(X), "1,200 rows, 30 features"),
    "SortedCSCPage": (lambda: gb.SortedCSCPage(rows().get_transpose()), "36,000 entries"),
    "SparsePage": (rows, "1,200 rows, 30 columns, 36,000 entries"),
    "Split": (best_split, "feature=0, threshold="),
    "Tree": (lambda: next(gb.TreeGrower(ds()).steps((Y, 1 + 0 * Y))), "2 leaves"),
    "TreeGrower": (lambda: gb.TreeGrower(ds()), "leafwise, up to 31 leaves"),
    "early_stopping": (lambda: gb.early_stopping(3), "a callback"),
    "log_evaluation": (gb.log_evaluation, "a callback"),
    "record_evaluation": (lambda: gb.record_evaluation({}), "a callback"),
    "reset_parameter": (lambda: gb.reset_parameter(eta=[0.1] * 500), "a callback"),
}
HANDED_OUT = {
    "BinMapper: 3": (lambda: ds().bin_mappers, "... 27 more ..."),
    "Progress": (progress, "iteration=0"),
    "Result": (lambda: progress().evaluation_result_list[0], "metric_name='l2'"),
    "GradientIndex": (
        lambda: gb.QuantileDMatrix(X).get_gradient_index(),
        "1,200 rows, 36,000 local bins as uint8",
    ),
    "ColumnMatrix": (lambda: gb.QuantileDMatrix(X).get_column_matrix(), "30 columns, 0 of them"),
    "Ellpack": (lambda: gb.QuantileDMatrix(X).get_ellpack(), "30 slots a row, 2 bits each"),
}


def check(text, name, facts):
    assert text.lstrip("(<").startswith(name) and facts in text
    assert len(text) < 300 and "\n" not in text and " at 0x" not in text


def test_every_public_class_is_listed():
    assert set(CLASSES) == {name for name in gb.__all__ if inspect.isclass(getattr(gb, name))}


@pytest.mark.parametrize("name", CLASSES | HANDED_OUT)
def test_repr_is_a_short_line_of_facts(name):
    make, facts = (CLASSES | HANDED_OUT)[name]
    check(repr(make()), name, facts)


def test_view():
    check(repr(ds().view), "DatasetView", "1,200 rows, 30 features")


def test_a_few_mappers_are_all_shown():
    mappers = gb.Dataset(X[:, :2]).bin_mappers
    assert repr(mappers) == repr(tuple(mappers))
