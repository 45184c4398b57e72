"""How time and peak memory grow at ten times the rows, columns, trees, leaves and so on."""

import ctypes
from functools import partial

import numpy as np

from asv_bench.benchmarks import workloads
from asv_bench.compare.costs import in_new_process, rise_during
from asv_bench.compare.timing import median_seconds

TARGET = 11
N_ROWS, N_COLS, N_ROUNDS = 500_000, 28, 5

CALLS = {
    "push": lambda X, y: partial(workloads.page_of, X),
    "get_transpose": lambda X, y: workloads.page_of(X).get_transpose,
    "Dataset and train": lambda X, y: partial(workloads.trained, X, y, N_ROUNDS),
}


def _trees(n_trees):
    n_trees = n_trees if workloads.SCALE >= 1 else n_trees // 20
    return partial(workloads.trained, *workloads.labelled(20_000, N_COLS), n_trees)


def _leaves(n_leaves):
    data = workloads.labelled(200_000, N_COLS)
    return partial(workloads.trained, *data, N_ROUNDS, params={"num_leaves": n_leaves})


def _classes(n_classes):
    X, score = workloads.scored(50_000, N_COLS)
    y = score.argsort().argsort() * n_classes // len(X)
    params = {"objective": "multiclass", "num_class": n_classes}
    return partial(workloads.trained, X, y, N_ROUNDS, params=params)


def _categories(n_categories):
    """Four columns with an effect on the label, and enough rows to split on each category."""
    X, score = workloads.scored(500_000, N_COLS)
    rng, columns = np.random.default_rng(1), list(range(N_COLS - 4, N_COLS))
    for j in columns:
        X[:, j] = codes = rng.integers(0, n_categories, len(X))
        score += rng.standard_normal(n_categories)[codes]
    return partial(workloads.trained, X, score > 0, N_ROUNDS, categorical_feature=columns)


# What makes the call of a given size, and the smaller size.
MODEL_AXES = {
    "trees": (_trees, 200),
    "leaves": (_leaves, 255),
    "classes": (_classes, 5),
    "categories": (_categories, 1_000),
}


def _cost(call):
    memory = max(1, rise_during(call))
    return median_seconds(call), memory


def _measure_table(name, n_rows, n_cols):
    X, y = workloads.labelled(n_rows, n_cols)
    CALLS[name](X[:100_000, :N_COLS].copy(), y[:100_000])()  # loads the code
    return _cost(CALLS[name](X, y))


def _measure_model(axis, factor):
    make, size = MODEL_AXES[axis]
    make(size)()  # loads the code
    call = make(factor * size)
    ctypes.CDLL(None).malloc_trim(0)  # or the call would reuse that memory, unseen
    return _cost(call)


def factors():
    """(name, the factor of time, the factor of memory)"""
    for name in CALLS:
        base = in_new_process(_measure_table, name, N_ROWS, N_COLS)
        for axis, shape in ("rows", (10 * N_ROWS, N_COLS)), ("columns", (N_ROWS, 10 * N_COLS)):
            seconds, memory = in_new_process(_measure_table, name, *shape)
            yield f"{name}, 10 x the {axis}", seconds / base[0], memory / base[1]
    for axis in MODEL_AXES:
        base, (seconds, memory) = (in_new_process(_measure_model, axis, f) for f in (1, 10))
        yield f"Dataset and train, 10 x the {axis}", seconds / base[0], memory / base[1]
