"""Seeded random tables and binning options, given to gbjit and to LightGBM alike."""

import json

import lightgbm as lgb
import numpy as np

import gbjit as gb
from tests.oracles.lightgbm_kernels import PARITY

EXTREMES = [-np.inf, -1.7e308, -1e308, -1.0, -1e-35, 5e-324, 1e-35, 2e-35, 1e308, 1.7e308, np.inf]
NUMERICAL = [
    lambda rng, n: rng.normal(size=n),
    lambda rng, n: rng.lognormal(0, 4, n),
    lambda rng, n: -rng.exponential(size=n),
    lambda rng, n: rng.integers(-3, 4, n),
    lambda rng, n: rng.zipf(1.5, n) * rng.choice([-1, 1]),
    lambda rng, n: np.where(rng.random(n) < 0.75, 5, rng.normal(5, 3, n)),
    lambda rng, n: 1 + rng.integers(0, 60, n) * rng.choice([1, 2, 3]) * 2.0**-52,
    lambda rng, n: rng.choice(rng.choice(EXTREMES, 5), n),
    lambda rng, n: np.full(n, rng.choice([0, 3, -3, np.nan])),
]
CATEGORICAL = [
    lambda rng, n: rng.integers(0, rng.choice([2, 5, 40, 400]), n),
    lambda rng, n: rng.integers(-2, 6, n).clip(-1),  # gbjit refuses other negative ones
    lambda rng, n: np.minimum(rng.zipf(1.7, n), 10_000),
    lambda rng, n: np.full(n, rng.choice([0, 7, -1, np.nan])),
]


def both(X, **options):
    """Our dataset and LightGBM's, from the same table and options."""
    ours = gb.Dataset(X, **options)
    categorical = options.pop("categorical_feature", "auto")
    params = PARITY | {"num_threads": 1} | options
    return ours, lgb.Dataset(X, params=params, categorical_feature=categorical)


def random_column(rng, n_rows, kinds):
    column = kinds[rng.integers(len(kinds))](rng, n_rows).astype(float)
    for filler in 0, np.nan:
        column[rng.random(n_rows) < rng.choice([0, 0, 0, 0.01, 0.3, 0.9])] = filler
    return column


def random_setting(seed, folder):
    """A table and options for `both`. Forced bounds go to a file in `folder`."""
    rng = np.random.default_rng(seed)

    def one_of(*choices):
        return choices[rng.integers(len(choices))]

    n_rows, is_categorical = one_of(1, 7, 60, 500, 500, 3000), rng.random(6) < 0.3
    kinds = [CATEGORICAL if flag else NUMERICAL for flag in is_categorical]
    with np.errstate(over="ignore"):
        X = np.column_stack([random_column(rng, n_rows, k) for k in kinds])
        X = X.astype(one_of(np.float64, np.float64, np.float32))
    limits = 2, 3, 4, 5, 16, 63, 255, 256, 257, 1000, 65_535
    options = {
        "categorical_feature": np.flatnonzero(is_categorical).tolist(),
        "max_bin": one_of(*limits),
        "min_data_in_bin": one_of(1, 1, 3, 3, 20),
        # LightGBM scans for a sample that is a large share of the rows, and draws a small one.
        "bin_construct_sample_cnt": one_of(200_000, 200_000, 1, 40, 300),
        "data_random_seed": one_of(1, 0, -5, 2**31 - 1, int(rng.integers(10**6))),
        "use_missing": one_of(True, True, True, False),
        "zero_as_missing": one_of(False, False, True),
        "feature_pre_filter": one_of(False, False, True),
        "min_data_in_leaf": one_of(0, 1, 20, 200),
    }
    if rng.random() < 0.25:
        options["max_bin_by_feature"] = [one_of(*limits) for _ in kinds]
    if rng.random() < 0.35:
        # Distinct, because LightGBM keeps repeats that gbjit drops.
        pool = np.unique([0.0, 1.0, -1.0, 2.0, 5.0, 1e6, *rng.normal(0, 2, 6).round(3)])
        forced = [rng.permutation(pool)[: rng.integers(8)].tolist() for _ in kinds]
        # LightGBM ignores the bounds of a categorical feature, and gbjit refuses them.
        forced = [[] if flag else own for flag, own in zip(is_categorical, forced, strict=True)]
        path = folder / f"forced{seed}.json"
        path.write_text(
            json.dumps([{"feature": j, "bin_upper_bound": b} for j, b in enumerate(forced)])
        )
        options["forcedbins_filename"] = str(path)
    return X, options
