"""Seeded data for asv and for the comparison. GBJIT_BENCH_SCALE multiplies the numbers of rows."""

import os
import runpy
from functools import partial
from itertools import pairwise
from pathlib import Path

import numba
import numpy as np
import scipy.sparse

import gbjit as gb

SCALE = float(os.environ.get("GBJIT_BENCH_SCALE", "1"))
SHAPES = {"2M x 28": (2_000_000, 28), "200k x 500": (200_000, 500)}


def dense(shape="2M x 28", nan_share=0.0):
    n_rows, n_cols = SHAPES[shape]
    rng = np.random.default_rng(0)
    X = rng.standard_normal((int(n_rows * SCALE), n_cols), np.float32)
    if nan_share:
        for rows in np.array_split(X, 64):  # in parts, to stay below the kernels' peak memory
            rows[rng.random(rows.shape, np.float32) < nan_share] = np.nan
    return X


def sparse(n_cols=1000, per_row=20):
    """A million rows of CSR, with one entry in each twentieth of the columns."""
    rng = np.random.default_rng(0)
    n_rows, band = int(1_000_000 * SCALE), n_cols // per_row
    indices = rng.integers(0, band, (n_rows, per_row), np.int32)
    indices += np.arange(per_row, dtype=np.int32) * band
    indptr = np.arange(n_rows + 1, dtype=np.int32) * per_row
    values = rng.standard_normal(indices.size, np.float32)
    return scipy.sparse.csr_array((values, indices.ravel(), indptr), shape=(n_rows, n_cols))


def page_of(X, base_rowid=0, n_threads=None):
    page = gb.SparsePage(n_threads=n_threads)
    page.push(X)
    page.base_rowid = base_rowid
    return page


def halves(matrix):
    middle = matrix.shape[0] // 2
    return matrix[:middle], matrix[middle:]


def column_halves(matrix):
    top, bottom = halves(matrix)
    return page_of(top).get_transpose(), page_of(bottom, top.shape[0]).get_transpose()


def joined(top, bottom, n_threads=None):
    columns = gb.CSCPage(top, n_threads=n_threads)  # shares the entries of `top`
    columns.push_csc(bottom)
    return columns


def statistics(n_rows, k=2):
    """k separate float32 columns, as LightGBM takes its gradients and Hessians."""
    rng = np.random.default_rng(1)
    return tuple(rng.random(n_rows, np.float32) for _ in range(k))


def weights(n_rows):
    return np.random.default_rng(0).random(n_rows, np.float32)


def quantized_statistics(n_rows):
    grad, hess = statistics(n_rows)
    stats, _ = gb.GradientDiscretizer().discretize_gradients(grad - 0.5, hess)
    return tuple(stats.T.copy())


def leaf(n_rows, share):
    """A random share of the rows, ascending; None stands for all of them."""
    if share == 1:
        return None
    return np.flatnonzero(np.random.default_rng(2).random(n_rows) < share).astype(np.int32)


TRAINING_SHAPES = {
    "10k x 28": (10_000, 28),
    "1M x 28": (1_000_000, 28),
    "200k x 500": (200_000, 500),
}
TRAINING = {"objective": "binary", "num_leaves": 63, "verbose": -1}


def scaled(n_rows):
    """Scaling down stops at 2,000 rows, which still make trees."""
    return int(max(min(n_rows, 2000), n_rows * SCALE))


def scored(n_rows, n_cols, seed=0):
    """Normal features, and a noisy score that depends on 28 of them, singly and in pairs."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((scaled(n_rows), n_cols), np.float32)
    score = rng.logistic(size=len(X))
    for j in range(0, 28, 2):
        score += (X[:, j] + X[:, j] * X[:, j + 1] + np.sin(2 * X[:, j + 1])) / (1 + j / 2)
    return X, score


def labelled(n_rows, n_cols, seed=0):
    X, score = scored(n_rows, n_cols, seed)
    return X, (score > 0).astype(np.float32)


def digits(n_rows, seed=0):
    """Images of 28 x 28 bytes, of which a seventh have ink. A class is a stroke, drawn shakily."""
    rng = np.random.default_rng(seed)
    y = rng.integers(0, 10, max(500, int(n_rows * SCALE)))
    corners = np.random.default_rng(0).uniform(5, 22, (10, 5, 2))[y]
    corners += rng.normal(0, 1.6, corners.shape) + rng.normal(0, 1, (len(y), 1, 2))
    pixels = np.arange(28, dtype=np.float32)
    nearest = np.full((len(y), 28, 28), np.inf, np.float32)  # the squared distance to the pen
    for start, end in pairwise(corners.clip(3, 24).swapaxes(0, 1)):
        for pen in np.linspace(start, end, 12, dtype=np.float32):
            down, across = ((pixels - own[:, None]) ** 2 for own in pen.T)
            np.minimum(nearest, down[:, :, None] + across[:, None, :], out=nearest)
    ink = (255 * (2 - np.sqrt(nearest))).clip(0, 255).round()
    return ink.reshape(len(y), -1), y.astype(np.float32)


ONE_HOT = {"feature_pre_filter": True}
STORAGES = {
    "bundled": {},
    "multi-value": {"enable_bundle": False},
    "columns": {"enable_bundle": False, "is_enable_sparse": False},
}


def from_example(example, name):
    # By path, because asv's environments hold the package alone.
    return runpy.run_path(str(Path(__file__).parents[2] / "examples" / f"{example}.py"))[name]


def flights():
    X, y = from_example("flights", "load_flights")()
    step = max(1, min(20, round(1 / SCALE)))
    return X[::step], y[::step]


def one_hot_flights():
    X, y = flights()
    table = from_example("flights", "one_hot")(X)
    return scipy.sparse.csr_matrix(table), y  # the peers predate csr_array


def trained(X, y, n_rounds=100, n_threads=None, params=None, **binning):
    ds = gb.Dataset(X, y, n_threads=n_threads, **binning)
    return gb.train(TRAINING | (params or {}), ds, n_rounds)


@numba.njit
def newton_gain(left, right, parent, feature, params):
    """The built-in gain, as a user would write it."""
    if min(left[1], right[1]) < 1e-3:
        return -np.inf
    return left[0] ** 2 / left[1] + right[0] ** 2 / right[1] - parent[0] ** 2 / parent[1]


def first_tree(X, y, gain=None, n_threads=None):
    """A call that grows the first tree of training."""
    options = {"gain": gain} if gain else {"min_data_in_leaf": 0}
    grower = gb.TreeGrower(gb.Dataset(X, n_threads=n_threads), num_leaves=63, **options)
    return partial(grower.grow, np.column_stack([0.5 - y, np.full_like(y, 0.25)]))


def why_no_gpu():
    if numba.config.ENABLE_CUDASIM:
        return "the simulator's times mean nothing"
    try:
        gb.Dataset([[0.0]], device="cuda")
    except (ImportError, RuntimeError) as error:
        return str(error)
    return None


def gpu_histograms(ds, stats, rows):
    """A call whose input lies on the device already."""
    from numba.cuda import to_device

    rows = None if rows is None else to_device(rows)
    return partial(ds.construct_histograms, tuple(map(to_device, stats)), rows=rows)


def gpu_split(ds):
    """A call that waits for the rows to be written, as a reader of them would."""

    def call():
        sides = ds.split(0, 127, on_device=True)
        assert sides[0].__cuda_array_interface__
        return sides

    return call
