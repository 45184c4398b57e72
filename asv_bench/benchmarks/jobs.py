"""The training workloads, for asv and for the comparison: data, parameters and target."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np

import gbjit as gb

from . import workloads

N_ROUNDS = 100 if workloads.SCALE >= 1 else 5
DEFAULTS = {"objective": "binary", "num_leaves": 31, "verbose": -1}
QUERY_ROWS = 100


class Data(NamedTuple):
    """Rows to train on, and held-out ones. A job that names a metric validates on those."""

    X: Any
    y: np.ndarray
    X_test: Any
    y_test: np.ndarray
    group: np.ndarray | None = None


def normal(n_rows, n_cols=28, n_held=100_000):
    return Data(*workloads.labelled(n_rows, n_cols), *workloads.labelled(n_held, n_cols, seed=1))


def held_out(make):
    return Data(*workloads.from_example("flights", "hold_out")(*make()))


def flights_with_gaps(n_rows):
    """A tenth of the values are missing. Without tail numbers, every peer takes the categories."""
    X, y = workloads.flights()
    rng = np.random.default_rng(0)
    X = X.drop(columns="tailnum")
    X = X.mask(rng.random(X.shape) < 0.1)
    order = rng.permutation(len(y))
    own, held = np.split(order, [workloads.scaled(n_rows)])
    return Data(X.iloc[own], y[own], X.iloc[held[:100_000]], y[held[:100_000]])


def breast_cancer():
    from sklearn.datasets import load_breast_cancer

    return held_out(partial(load_breast_cancer, return_X_y=True))


def queries(n_queries):
    """Five grades of relevance, of which the higher are the rarer."""

    def graded(seed):
        X, score = workloads.scored(n_queries * QUERY_ROWS, 28, seed)
        grades = np.digitize(score, np.quantile(score, [0.5, 0.75, 0.9, 0.97]))
        end = len(X) - len(X) % QUERY_ROWS
        return X[:end], grades[:end].astype(np.float32)

    X, y = graded(0)
    return Data(X, y, *graded(1), group=np.full(len(y) // QUERY_ROWS, QUERY_ROWS))


def labelled_by(label):
    """100k rows, whose labels are a function of their noisy scores."""
    (X, score), (X_test, held) = (workloads.scored(100_000, 28, seed) for seed in (0, 1))
    return Data(X, label(score).astype(np.float32), X_test, label(held).astype(np.float32))


def digits(n_rows):
    return Data(*workloads.digits(n_rows), *workloads.digits(20_000, seed=1))


@dataclass
class Job:
    """`changes` are to `DEFAULTS`. Without `peer`, it meets all libraries that can do the same.

    If `exact`, predictions must be within `atol` of column-wise LightGBM's. They need not where it
    bundles features, which loses values, or samples by thread. The fastest peer's held-out loss
    must be within `tolerance` of ours, which is wider where few rows or small leaves vary it.
    """

    name: str
    data: Callable[[], Data]
    target: float
    changes: dict[str, Any] = field(default_factory=dict)
    binning: dict[str, Any] = field(default_factory=dict)
    peer: str | None = None
    gain: Callable[..., float] | None = None
    exact: bool = True
    atol: float = 1e-12
    tolerance: float = 0.01

    @property
    def params(self):
        return DEFAULTS | self.changes

    def train(self, data, n_rounds=N_ROUNDS, n_threads=None):
        """With binning."""
        ds = gb.Dataset(data.X, data.y, group=data.group, n_threads=n_threads, **self.binning)
        valid = []
        if "metric" in self.params:
            valid = [gb.Dataset(data.X_test, data.y_test, reference=ds, n_threads=n_threads)]
        return gb.train(self.params, ds, n_rounds, valid_sets=valid, gain=self.gain)


LEAVES_63 = {"num_leaves": 63}
DEPTH_6 = {"num_leaves": 64, "max_depth": 6}
OBLIVIOUS = DEPTH_6 | {"grow_policy": "oblivious", "min_data_in_leaf": 0}  # CatBoost has no least
BAGGING = {"bagging_fraction": 0.8, "bagging_freq": 1, "feature_fraction": 0.8, "metric": "auc"}
TEN_CLASSES = {"objective": "multiclass", "num_class": 10}
RANKING = {"objective": "lambdarank"}
GOSS, QUANTIZED = {"data_sample_strategy": "goss"}, {"use_quantized_grad": True}
_million = partial(normal, 1_000_000)
_numbers = partial(labelled_by, lambda score: score)
_amounts = partial(labelled_by, lambda score: np.exp(score / 3))
_counts = partial(labelled_by, lambda score: np.floor(np.exp(score / 3)))
_chances = partial(labelled_by, lambda score: 1 / (1 + np.exp(-score)))
_three_classes = partial(labelled_by, lambda score: np.digitize(score, [-1, 1]))


def _further(name, data, changes=(), **options):
    changes = {"objective": name} | dict(changes)
    return Job(
        f"100k x 28, {name}", data, 1.5, changes, peer="LightGBM", **{"atol": 1e-10} | options
    )


FAMILIES = {
    "train_small": [
        Job("1,000 x 28", partial(normal, 1_000), 2, tolerance=0.05),
        Job("10k x 28, 63 leaves", partial(normal, 10_000), 2, LEAVES_63),
        Job("3,000 flights with gaps", partial(flights_with_gaps, 3_000), 1.5, tolerance=0.02),
        Job("30,000 flights with gaps", partial(flights_with_gaps, 30_000), 1.8),
        Job("breast cancer", breast_cancer, 1.5, tolerance=0.1),
    ],
    "train_medium": [
        Job("100k x 28", partial(normal, 100_000), 2),
        Job("220k x 28, 255 leaves", partial(normal, 220_000), 2, {"num_leaves": 255}),
        Job("170k x 28, bagging and AUC", partial(normal, 170_000, n_held=50_000), 2, BAGGING),
        Job("lambdarank, 1,000 queries", partial(queries, 1_000), 1.8, RANKING, tolerance=0.02),
    ],
    "train_flights": [
        Job("flights, 63 leaves", partial(held_out, workloads.flights), 2, LEAVES_63),
        Job(
            "one-hot flights, 63 leaves",
            partial(held_out, workloads.one_hot_flights),
            2,
            LEAVES_63,
            binning=workloads.ONE_HOT,  # as LightGBM has by default
            exact=False,
        ),
    ],
    "train_large": [
        Job("1M x 28, 63 leaves", _million, 2.5, LEAVES_63),
        Job("1M x 28, GOSS", _million, 2, GOSS, peer="LightGBM", exact=False),
        Job("1M x 28, quantized", _million, 2, QUANTIZED, peer="LightGBM", exact=False),
    ],
    "train_depth": [
        Job("1M x 28, depth 6, oblivious", _million, 2, OBLIVIOUS, peer="CatBoost"),
        Job("1M x 28, depth 6, best-first", _million, 2, DEPTH_6, peer="oneDAL"),
    ],
    "train_leaves": [
        Job(
            "220k x 28, 4,095 leaves",
            partial(normal, 220_000),
            2,
            {"num_leaves": 4095},
            tolerance=0.02,
        ),
    ],
    "train_classes": [
        Job(
            "ten classes, 5,000 x 784",
            partial(digits, 5_000),
            1.8,
            TEN_CLASSES,
            exact=False,
            tolerance=0.05,
        )
    ],
    "train_objectives": [
        *(
            _further(name, _numbers)
            for name in ("regression_l1", "huber", "fair", "quantile", "mape")
        ),
        _further("poisson", _counts),
        _further("gamma", _amounts),
        _further("tweedie", _counts),
        _further("multiclassova", _three_classes, {"num_class": 3}),
        _further("cross_entropy", _chances),
        _further("cross_entropy_lambda", _chances),
        _further("rank_xendcg", partial(queries, 1_000), tolerance=0.02),
    ],
    "train_boosters": [
        _further("DART", partial(normal, 100_000), {"objective": "binary", "boosting": "dart"}),
        _further(
            "linear leaves",
            _numbers,
            {"objective": "regression", "linear_tree": True},
            binning={"free_raw_data": False},
            atol=1e-6,
        ),
    ],
    "train_wide": [Job("200k x 500", partial(normal, 200_000, 500), 2)],
}
# Its target is the most time that it may take, over that of the built-in gain.
CUSTOM_GAIN = Job("10k x 28, custom gain", partial(normal, 10_000), 1.5, gain=workloads.newton_gain)
JOBS = {job.name: job for family in (*FAMILIES.values(), [CUSTOM_GAIN]) for job in family}
