"""Tables, and functions such as a user would write."""

import numpy as np
import pandas as pd

from gbjit.sklearn import GBJitClassifier, GBJitRegressor

TASKS = ["regression", "binary", "multiclass"]


def estimator_for(task):
    return GBJitRegressor if task == "regression" else GBJitClassifier


def problem(task, seed=0, n_rows=500):
    """A frame with missing values and a categorical column, and numbers or text to predict."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n_rows, 3)), columns=["a", "b", "c"])
    X["town"] = pd.Categorical(rng.choice(["Bern", "Köln", "Oslo"], n_rows))
    y = (X["a"] + X["b"] * X["c"] + (X["town"] == "Oslo") + rng.normal(size=n_rows)).to_numpy()
    X.loc[rng.random(n_rows) < 0.1, "b"] = np.nan
    if task == "regression":
        return X, y
    return X, np.array(["low", "high", "top"])[np.digitize(y, [0] if task == "binary" else [0, 1])]


def huber(y_true, scores, weight):
    return np.clip(scores - y_true, -1, 1) * weight, weight


def log_loss(y_true, scores):
    if scores.ndim == 1:
        p = 1 / (1 + np.exp(-scores))
        return p - y_true, p * (1 - p)
    p = np.exp(scores) / np.exp(scores).sum(axis=1, keepdims=True)
    return p - np.eye(p.shape[1])[y_true.astype(int)], p * (1 - p)


def largest(y_true, y_pred):
    return "largest", y_pred.max(), True


def gain_without(left, right, parent, feature, params):
    """The usual gain, with the feature params[0] barred."""
    gain = left[0] ** 2 / left[1] + right[0] ** 2 / right[1] - parent[0] ** 2 / parent[1]
    return -np.inf if feature == params[0] else gain
