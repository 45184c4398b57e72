"""Training on two Dask workers, beside `lightgbm.dask` and `xgboost.dask`. It includes binning."""

from functools import partial

import lightgbm as lgb
import xgboost.dask
from sklearn.metrics import log_loss

import gbjit as gb
from asv_bench.benchmarks import clusters, workloads
from asv_bench.benchmarks.jobs import N_ROUNDS
from asv_bench.benchmarks.workloads import TRAINING
from asv_bench.compare.peers import xgboost_params
from asv_bench.compare.timing import Race

N_COLS = 28
SIZES = {"400k": (400_000, 1.5), "4M": (4_000_000, 2)}  # rows, and the target


def _ours(client, X, y, n_rounds=N_ROUNDS):
    return gb.dask.train(client, TRAINING, X, y, n_rounds).predict


def _lightgbm(client, X, y, mode):
    options = TRAINING | {f"force_{mode}_wise": True}
    model = lgb.DaskLGBMClassifier(client=client, n_estimators=N_ROUNDS, **options)
    return model.fit(X, y).booster_.predict


def _xgboost(client, X, y):
    data = xgboost.dask.DaskQuantileDMatrix(client, X, y, max_bin=255)
    trained = xgboost.dask.train(client, xgboost_params(TRAINING), data, N_ROUNDS)
    return trained["booster"].inplace_predict


def train_dask():
    X_test, y_test = workloads.labelled(100_000, N_COLS, seed=1)

    def check(ours, peer, theirs):
        return log_loss(y_test, theirs(X_test)) / log_loss(y_test, ours(X_test))

    with clusters.cluster() as client:
        for size, (n_rows, target) in SIZES.items():
            data = client, *clusters.persisted(client, *workloads.labelled(n_rows, N_COLS))
            peers = {
                "lightgbm.dask by row": partial(_lightgbm, *data, "row"),
                "lightgbm.dask by col": partial(_lightgbm, *data, "col"),
                "xgboost.dask": partial(_xgboost, *data),
            }
            _ours(*data, 2)  # compiles
            name = f"train on 2 workers, {size} x 28"
            yield Race(name, partial(_ours, *data), peers, target, check=check)
