"""Each workload with its peers. A contest is yielded only once the results have agreed."""

from functools import partial

import lightgbm as lgb
import numpy as np
import scipy.sparse
import xgboost as xgb

import gbjit as gb
from asv_bench.benchmarks import workloads
from asv_bench.compare.timing import Contest
from tests.oracles.lightgbm_bins import assert_same_bins
from tests.oracles.lightgbm_kernels import PARITY, LightGBMKernels, assert_same_sums
from tests.oracles.naive import assert_same_entries
from tests.oracles.quantiles import assert_guarantees, feature_cuts, stored_bins

GROUP_TARGETS = {"histograms, K=2": 2}
PUSHED = (
    ("dense 2M x 28", workloads.dense, 8),
    ("dense 2M x 28, 20% NaN", partial(workloads.dense, nan_share=0.2), 8),
    ("CSR 1M x 1,000", workloads.sparse, 7),
)


def push(n_threads):
    for name, make, target in PUSHED:
        X = make()
        ours = partial(workloads.page_of, X, n_threads=n_threads)
        peer = partial(xgb.DMatrix, X, nthread=n_threads)
        assert_same_entries(ours(), peer().get_data())
        yield Contest(f"push, {name}", ours, {"XGBoost": peer}, target)


def dmatrix(n_threads):
    for name, make, target in PUSHED:
        X = make()
        ours = partial(gb.DMatrix, X, n_threads=n_threads)
        peer = partial(xgb.DMatrix, X, nthread=n_threads)
        assert_same_entries(next(ours().get_row_batches()), peer().get_data())
        yield Contest(f"DMatrix, {name}", ours, {"XGBoost": peer}, target)


def quantile_dmatrix(n_threads):
    X = workloads.dense()
    for name, weight, target in ("", None, 8), (", weighted", workloads.weights(len(X)), None):
        ours = partial(gb.QuantileDMatrix, X, weight=weight, n_threads=n_threads)
        peer = partial(xgb.QuantileDMatrix, X, weight=weight, nthread=n_threads)
        # The sketches differ, so ours is held to its guarantees, and the bins to XGBoost's cuts.
        matrix, theirs = ours(), peer()
        for j, column in enumerate(X.T):
            assert_guarantees(feature_cuts(matrix, j), column, weight, 256)
        same_cuts = ours(cuts=theirs.get_quantile_cut())
        np.testing.assert_array_equal(stored_bins(same_cuts), stored_bins(theirs))
        yield Contest(f"QuantileDMatrix, 2M x 28{name}", ours, {"XGBoost": peer}, target)


def get_transpose(n_threads):
    for n_cols in 1_000, 100_000:
        matrix = workloads.sparse(n_cols)
        ours = workloads.page_of(matrix, n_threads=n_threads).get_transpose
        assert_same_entries(ours(), matrix.tocsc())
        yield Contest(f"get_transpose, 1M x {n_cols:,}", ours, {"SciPy": matrix.tocsc}, 2.5)


def push_csc(n_threads):
    matrix = workloads.sparse()
    ours = partial(workloads.joined, *workloads.column_halves(matrix), n_threads)
    peer = partial(scipy.sparse.vstack, [half.tocsc() for half in workloads.halves(matrix)], "csc")
    assert_same_entries(ours(), peer())
    yield Contest("push_csc, halves of 1M x 1,000", ours, {"SciPy": peer}, 4)


def dataset(n_threads):
    X = workloads.dense()
    ours = partial(gb.Dataset, X, n_threads=n_threads)
    peers = {
        "LightGBM": partial(_lightgbm_dataset, X, n_threads),
        "XGBoost": partial(xgb.QuantileDMatrix, X, max_bin=255, nthread=n_threads),
    }
    assert_same_bins(ours(), peers["LightGBM"]())
    yield Contest("Dataset, 2M x 28", ours, peers, 8)


def histograms(n_threads):
    for shape in workloads.SHAPES:
        X = workloads.dense(shape)
        ds, theirs = gb.Dataset(X, n_threads=n_threads), _lightgbm_dataset(X, n_threads)
        kernels = {
            f"LightGBM {mode}-wise": LightGBMKernels(
                theirs, col_wise=mode == "column", n_threads=n_threads
            )
            for mode in ("row", "column")
        }
        cases = [(2, 1), (2, 0.25), (2, 0.02)]
        if shape == "2M x 28":
            cases += [(4, 0.25), (8, 0.25)]
        for k, share in cases:
            stats, rows = workloads.statistics(ds.n_rows, k), workloads.leaf(ds.n_rows, share)
            ours = partial(ds.construct_histograms, stats, rows=rows)
            for peer in kernels.values():
                assert_same_sums(ds, ours(), peer, stats, rows)
            yield Contest(
                f"histograms, K={k}, {share:.0%} of {shape}",
                ours,
                {name: partial(_in_pairs, peer, stats, rows) for name, peer in kernels.items()},
                target=1.4 if k == 2 else 3.5,
                group="histograms, K=2" if k == 2 else None,
            )


def split(n_threads):
    X = workloads.dense()
    ds = gb.Dataset(X, n_threads=n_threads)
    peer = LightGBMKernels(_lightgbm_dataset(X, n_threads), col_wise=True, n_threads=n_threads)
    for share in 1, 0.1:
        rows = workloads.leaf(ds.n_rows, share)
        rows = np.arange(ds.n_rows, dtype=np.int32) if rows is None else rows
        ours, theirs = partial(ds.split, 5, 127, rows=rows), partial(peer.split, 5, 127, False)
        peer.load_rows(rows)
        for side, expected in zip(ours(), theirs(), strict=True):
            np.testing.assert_array_equal(side, expected)
        prepare = partial(peer.load_rows, rows)
        yield Contest(f"split, {share:.0%} of 2M", ours, {"LightGBM": theirs}, 3.5, prepare)


FAMILIES = push, get_transpose, push_csc, dmatrix, quantile_dmatrix, dataset, histograms, split


def _lightgbm_dataset(X, n_threads):
    return lgb.Dataset(X, params={**PARITY, "num_threads": n_threads}).construct()


def _in_pairs(peer, stats, rows):
    for k in range(0, len(stats), 2):
        peer.histograms(stats[k], stats[k + 1], rows)
