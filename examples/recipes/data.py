"""Samples of the flights for the recipes: training, validation and test rows, each as (X, y)."""

from functools import cache

import numpy as np

from examples.flights import read_flights

SCHEDULE = ["distance", "month", "day", "sched_dep_time", "origin", "dest", "carrier"]


@cache
def _numbers():
    table = read_flights([*SCHEDULE, "air_time", "arr_delay"])
    for name in "origin", "dest", "carrier":
        table[name] = table[name].astype("category").cat.codes
    return table.sample(frac=1, random_state=0).astype(np.float64)


def _parts(n_rows, columns, y):
    """Validation and test rows each number half as many as the training rows."""
    X, cuts = _numbers()[columns].to_numpy(), [n_rows, n_rows * 3 // 2, n_rows * 2]
    pairs = zip(np.split(X, cuts)[:3], np.split(np.asarray(y, np.float64), cuts)[:3], strict=True)
    return [(np.ascontiguousarray(rows), labels) for rows, labels in pairs]


def air_times(n_rows):
    """Minutes in the air. Column 0 is the distance."""
    return _parts(n_rows, SCHEDULE, _numbers()["air_time"])


def lateness(n_rows):
    """Whether a flight arrived over 15 minutes late."""
    return _parts(n_rows, SCHEDULE, _numbers()["arr_delay"] > 15)


def carriers(n_rows):
    """Which of 16 airlines flew."""
    return _parts(n_rows, [*SCHEDULE[:-1], "air_time"], _numbers()["carrier"])
