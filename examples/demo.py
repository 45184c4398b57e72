"""The five kernels on real flights, a booster made of two of them, and `train` beside LightGBM."""

import logging
import sys
import time

import lightgbm as lgb
import numpy as np
from sklearn.metrics import roc_auc_score

import gbjit as gb
from examples import from_kernels
from examples.flights import hold_out, load_flights

N_ROUNDS = 30
AUC_TOLERANCE = 0.01
TRAINING = {
    "objective": "binary", "num_leaves": 63, "verbose": -1,
    # These make LightGBM's own results repeatable.
    "force_col_wise": True, "deterministic": True, "enable_bundle": False,
}  # fmt: skip


class CompilingNotice(logging.Handler):
    """Says once in each step that it is waiting for the compiler."""

    pending = True

    def emit(self, record):
        if CompilingNotice.pending:
            print("  (compiling kernels; later runs load them from disk)")
        CompilingNotice.pending = False


def step(name, call, describe=str, warm_up=None):
    """Time a call, after `warm_up` or a first call has compiled its kernels or loaded them."""
    CompilingNotice.pending = True
    (warm_up or call)()
    start = time.perf_counter()
    result = call()
    print(f"{name:22}{(time.perf_counter() - start) * 1e3:9.1f} ms   {describe(result)}")
    return result


def page_of(X, base_rowid=0):
    page = gb.SparsePage()
    page.base_rowid = base_rowid
    page.push(X)
    return page


def show_pages(X):
    middle = len(X) // 2
    top = step("push", lambda: page_of(X[:middle]))
    top_columns = step("get_transpose", top.get_transpose)
    bottom_columns = page_of(X[middle:], middle).get_transpose()

    def join():
        columns = gb.CSCPage(top_columns)
        columns.push_csc(bottom_columns)
        return columns

    step("push_csc", join)


def show_dataset(X, y):
    ds = step("Dataset", lambda: gb.Dataset(X, y))
    noon = ds.bin_threshold("sched_dep_time", 1200)
    early, _ = step(
        "split",
        lambda: ds.split("sched_dep_time", noon),
        lambda sides: "{:,} flights leave by noon, {:,} later".format(*map(len, sides)),
    )

    def delays_by_origin(hist):
        j = ds.feature_names.index("origin")
        mapper, bins = ds.bin_mappers[j], hist[ds.bin_offsets[j] : ds.bin_offsets[j + 1]]
        shares = zip(mapper.categories[1:], bins[1:, 0] / bins[1:, 1], strict=True)
        return "late by noon: " + ", ".join(f"{mapper.levels[c]} {s:.0%}" for c, s in shares)

    stats = y, np.ones_like(y)
    step(
        "construct_histograms", lambda: ds.construct_histograms(stats, rows=early), delays_by_origin
    )
    return ds


def show_boosting(ds, X, y, X_test, y_test):
    def auc(scores):
        return f"held-out AUC {roc_auc_score(y_test, scores):.4f}"

    print(f"\n{N_ROUNDS} rounds of 31 leaves")
    test = gb.Dataset(X_test, reference=ds)
    ours = step(
        "from_kernels.py",
        lambda: from_kernels.boost(ds, test, N_ROUNDS),
        auc,
        warm_up=lambda: from_kernels.boost(ds, test, 1),
    )
    params = {"objective": "binary", "verbose": -1}
    theirs = step(
        "LightGBM", lambda: lgb.train(params, lgb.Dataset(X, y), N_ROUNDS).predict(X_test), auc
    )
    if abs(roc_auc_score(y_test, ours) - roc_auc_score(y_test, theirs)) > AUC_TOLERANCE:
        sys.exit(f"The AUCs differ by more than {AUC_TOLERANCE}.")


def show_training(X, y, X_test, y_test):
    def auc(booster):
        return f"held-out AUC {roc_auc_score(y_test, booster.predict(X_test)):.4f}"

    def train(library, n_rounds=100):
        return library.train(TRAINING, library.Dataset(X, y), n_rounds)

    print("\n100 rounds of 63 leaves, binning included")
    ours = step("gbjit.train", lambda: train(gb), auc, lambda: train(gb).predict(X_test))
    theirs = step("lightgbm.train", lambda: train(lgb), auc, lambda: train(lgb, 2))
    same = (ours.predict(X, pred_leaf=True) == theirs.predict(X, pred_leaf=True)).all(axis=0)
    print(f"{same.sum()} of {len(same)} trees are identical: every row reaches the same leaf")
    if not same.all():
        sys.exit("The trees differ.")


def main():
    logging.getLogger("gbjit").addHandler(CompilingNotice())
    logging.getLogger("gbjit").setLevel(logging.INFO)
    X, y, X_test, y_test = hold_out(*load_flights())
    print(f"{len(X):,} flights to learn from, {len(X_test):,} held out\n")
    show_pages(X)
    show_boosting(show_dataset(X, y), X, y, X_test, y_test)
    show_training(X, y, X_test, y_test)


if __name__ == "__main__":
    main()
