"""Each recipe beside its peer: `make bench-recipes`. Times cover fitting and predicting.

Losses are on the same held-out rows, and lower is better. A peer that can stop early gets our
validation rows. Both sides have the same number and size of trees, where the methods allow.
"""

import argparse
import math
import time
import warnings
from pathlib import Path

import lightgbm as lgb
import numpy as np
import xgboost as xgb
from scipy.stats import norm
from sklearn.metrics import log_loss, root_mean_squared_error

from asv_bench.benchmarks.workloads import SCALE
from examples.recipes import (
    causal_forest,
    data,
    era_splitting,
    explainable,
    leaf_variances,
    natural_gradients,
    ordered_quantiles,
    private,
    quantile_forest,
    sketch_boost,
    xbart,
)
from gbjit.kernels.jit.threads import default_threads

N_ROWS, THREADS, Q = max(2000, int(20_000 * SCALE)), default_threads(), ordered_quantiles.Q
N_WITH_TARGETS = 8


def crps(y, prediction):
    """Of normal distributions, in the units of y."""
    mean, deviation = prediction
    z = (y - mean) / deviation
    return np.mean(deviation * (z * (2 * norm.cdf(z) - 1) + 2 * norm.pdf(z) - np.pi**-0.5))


def pinball(y, prediction):
    return ordered_quantiles.pinball(prediction, y)


def ngboost(train, valid, X):
    from ngboost import NGBRegressor

    model = NGBRegressor(n_estimators=300, learning_rate=0.1, verbose=False, random_state=0)
    found = model.fit(*train, *valid, early_stopping_rounds=20).pred_dist(
        X, model.best_val_loss_itr
    )
    return found.loc, found.scale


def histogram_boosting(train, valid, X):
    """pgbm's fork of this class is built for NumPy 1. This one does less: it has no variances."""
    from sklearn.ensemble import HistGradientBoostingRegressor

    model = HistGradientBoostingRegressor(early_stopping=True, n_iter_no_change=20)
    model.fit(*train, X_val=valid[0], y_val=valid[1])
    return model.predict(X), np.std(valid[1] - model.predict(valid[0]))


def interpret(train, valid, X):
    from interpret.glassbox import ExplainableBoostingRegressor

    rows, y = (np.concatenate(pair) for pair in zip(train, valid, strict=True))
    bag = np.repeat([1, -1], [len(train[1]), len(valid[1])])[:, None]
    model = ExplainableBoostingRegressor(interactions=5, outer_bags=1, max_bins=256, n_jobs=THREADS)
    return model.fit(rows, y, bags=bag).predict(X)


def econml(train, X):
    from econml.grf import CausalForest

    model = CausalForest(100, min_samples_leaf=50, inference=False, n_jobs=THREADS, random_state=0)
    return model.fit(*train).predict(X)[:, 0]


def forest_of_quantiles(train, X):
    from quantile_forest import RandomForestQuantileRegressor

    sizes = {"min_samples_leaf": 10, "max_depth": 10, "max_samples_leaf": quantile_forest.N_KEPT}
    model = RandomForestQuantileRegressor(**sizes, n_jobs=THREADS, random_state=0)
    return model.fit(*train).predict(X, quantiles=Q.tolist())


def stochtree(train, X):
    """It makes no split at all where every feature has many ties, so they are broken for it."""
    from stochtree import BARTModel

    rng = np.random.default_rng(0)
    rows, X = (table + rng.random(table.shape) / 1000 for table in (train[0], X))
    (model := BARTModel()).sample(
        rows, train[1], X_test=X, num_gfr=40, num_mcmc=0, mean_forest_params={"num_trees": 30},
        general_params={"random_seed": 0, "num_threads": THREADS},
    )  # fmt: skip
    return model.y_hat_test[:, 15:].mean(axis=1)


def vector_leaves(train, valid, X):
    params = {"objective": "multi:softprob", "num_class": 16, "multi_strategy": "multi_output_tree"}
    matrix = xgb.QuantileDMatrix(*train)
    sets = [(xgb.QuantileDMatrix(*valid, ref=matrix), "valid")]
    model = xgb.train(params, matrix, 100, evals=sets, early_stopping_rounds=20, verbose_eval=False)
    return model[: model.best_iteration + 1].inplace_predict(X)


def one_at_a_time(train, valid, X):
    """LightGBM refuses monotone constraints with this objective, so it has none."""
    ds, params = lgb.Dataset(*train), {"objective": "quantile", "early_stopping_round": 20}
    sets, params["verbose"] = [ds.create_valid(*valid)], -1
    return np.column_stack(
        [lgb.train(params | {"alpha": q}, ds, 100, valid_sets=sets).predict(X) for q in Q]
    )


def rows():
    """A recipe, its peer's name, the loss, the truth, and the two calls."""
    rmse, (train, valid, (X, y)) = root_mean_squared_error, data.air_times(N_ROWS)
    yield (
        natural_gradients, "ngboost", crps, y,
        lambda: natural_gradients.fit(*train, valid)(X), lambda: ngboost(train, valid, X),
    )  # fmt: skip
    yield (
        leaf_variances, "scikit-learn", crps, y,
        lambda: leaf_variances.fit(*train, valid)(X), lambda: histogram_boosting(train, valid, X),
    )  # fmt: skip
    yield (
        explainable, "interpret-core", rmse, y,
        lambda: sum(part.predict(X) for part in explainable.fit(*train, valid)),
        lambda: interpret(train, valid, X),
    )  # fmt: skip
    trial = train[0], *causal_forest.trial(train[0])[:2]
    yield (
        causal_forest, "econml", rmse, causal_forest.trial(X)[2],
        lambda: causal_forest.fit(*trial)(X), lambda: econml(trial, X),
    )  # fmt: skip
    yield (
        quantile_forest, "quantile-forest", pinball, y,
        lambda: quantile_forest.fit(*train)(X, Q), lambda: forest_of_quantiles(train, X),
    )  # fmt: skip
    yield (
        xbart, "stochtree", rmse, y,
        lambda: xbart.fit(*train).predict(X), lambda: stochtree(train, X),
    )  # fmt: skip
    *sets, (X_carriers, carriers) = data.carriers(N_ROWS)
    yield (
        sketch_boost, "XGBoost", lambda y, p: log_loss(y, p, labels=range(16)), carriers,
        lambda: sketch_boost.fit(*sets[0], sets[1], 16).predict(X_carriers),
        lambda: vector_leaves(*sets, X_carriers),
    )  # fmt: skip
    yield (
        ordered_quantiles, "LightGBM", pinball, y,
        lambda: ordered_quantiles.fit(*train, valid, {0: 1})(X),
        lambda: one_at_a_time(train, valid, X),
    )  # fmt: skip
    eras, later, (X_shifted, shifted) = era_splitting.problem(N_ROWS)
    yield (
        era_splitting, "without eras", rmse, shifted,
        lambda: era_splitting.fit(*eras, later).predict(X_shifted),
        lambda: era_splitting.fit(*eras, later, False).predict(X_shifted),
    )  # fmt: skip
    secret, public, (X_late, late) = data.lateness(N_ROWS)
    yield (
        private, "without noise", log_loss, late,
        lambda: private.fit(*secret, public, 1.0, rng=0).predict(X_late),
        lambda: private.fit(*secret, public, np.inf, rng=0).predict(X_late),
    )  # fmt: skip


def timed(call):
    """The median of three runs after a first, unless that is too long for its start to count."""
    times = []
    while not times or (times[0] < 10 and len(times) < 4):
        start, result = time.perf_counter(), call()
        times.append(time.perf_counter() - start)
    return result, np.median(times[1:] or times)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="only these recipes")
    wanted, ratios = parser.parse_args().names, []
    warnings.simplefilter("ignore")  # the peers'
    print("| Recipe | Lines | Peer | Our loss | Peer's | Ours, s | Peer, s | Ratio |")
    for recipe, peer, loss, truth, *calls in rows():
        if (path := Path(recipe.__file__)).stem in wanted or not wanted:
            calls[0]()  # compiles
            (ours, our_time), (theirs, their_time) = map(timed, calls)
            ratios.append(their_time / our_time)
            cells = path.stem, len(path.read_text().splitlines()), peer
            cells += (f"{loss(truth, ours):.4g}", f"{loss(truth, theirs):.4g}")
            cells += (f"{our_time:.2f}", f"{their_time:.2f}", f"{ratios[-1]:.1f}")
            print("|", " | ".join(map(str, cells)), "|", flush=True)
    if not wanted:
        mean = math.prod(ratios[:N_WITH_TARGETS]) ** (1 / N_WITH_TARGETS)
        print(f"Geometric mean of the first {N_WITH_TARGETS} ratios: {mean:.1f} (target 5)")


if __name__ == "__main__":
    main()
