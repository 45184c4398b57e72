"""Problems for each objective. A set is a dict of X, label and other fields of a Dataset."""

import numpy as np
import pandas as pd

OBJECTIVES = ["regression", "binary", "multiclass", "lambdarank"]


def params_for(objective):
    return {"objective": objective} | ({"num_class": 3} if objective == "multiclass" else {})


def flight_sets(flights, objective, step):
    """Every `step`th flight to train on, and as many others. A query is a day at an airport."""
    return [
        _flight_set(*(part[start::step].copy() for part in flights), objective) for start in (0, 1)
    ]


def _flight_set(X, late, objective):
    if objective == "binary":
        return {"X": X, "label": late}
    if objective == "regression":  # the scheduled minutes from gate to gate
        minutes = X[["sched_arr_time", "sched_dep_time"]].map(lambda t: t // 100 * 60 + t % 100)
        label = (minutes["sched_arr_time"] - minutes["sched_dep_time"]) % 1440 / 60
        return {"X": X.drop(columns="sched_arr_time"), "label": label.to_numpy()}
    grade = late * (1 + (X["distance"].to_numpy() > 1000))
    if objective == "multiclass":
        return {"X": X, "label": grade}
    query = X.groupby(["month", "day", "origin"], observed=True).ngroup().to_numpy()
    order = query.argsort(kind="stable")
    return {"X": X.iloc[order], "label": grade[order], "group": np.bincount(query)}


def small_set(objective, seed=0, n_rows=600, weighted=False):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 5))
    X[:, 4] = rng.zipf(1.3, n_rows) % 30
    y = X[:, 0] + X[:, 1] * X[:, 2] + np.sin(X[:, 4]) + rng.normal(size=n_rows)
    edges = {"regression": None, "binary": [1]}.get(objective, [0, 1])
    fields = {"X": X, "label": y if edges is None else np.digitize(y, edges)}
    if objective == "lambdarank":
        fields["group"] = np.full(n_rows // 20, 20)
    if weighted:
        fields["weight"] = rng.exponential(size=n_rows)
    return fields


def shop():
    """A frame with text, numbered and ranked categories and missing values, and a target."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "price": np.where(rng.random(300) < 0.2, np.nan, rng.integers(1, 6, 300)),
            "city": pd.Categorical(rng.choice(["Bern", "Köln", "Oslo"], 300)),
            "shelf": pd.Categorical(rng.choice([10, 20], 300)),
            "size": pd.Categorical(rng.choice(["S", "L"], 300), ["S", "L"], ordered=True),
        }
    )
    y = frame["price"].fillna(9) + 4 * (frame["city"] == "Köln") + 3 * (frame["shelf"] == 20)
    return frame, (y + 2 * (frame["size"] == "L")).to_numpy()
