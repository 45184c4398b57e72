"""A booster by hand, and histograms by group."""

from functools import partial

import numpy as np

import gbjit as gb

from . import jobs, measured, workloads

BOOST = workloads.from_example("own_booster", "boost")


def by_hand(data, n_rounds, n_threads=None):
    """With binning."""
    ds = gb.Dataset(data.X, data.y, n_threads=n_threads)
    return BOOST(ds, n_rounds=n_rounds).predict


def grouped(n_groups, n_threads=None):
    X, y = workloads.labelled(1_000_000, 28)
    stats = np.column_stack([y - 0.5, np.ones(len(y))]).astype(np.float32)
    by = np.random.default_rng(0).integers(0, n_groups, len(y))
    return gb.Dataset(X, n_threads=n_threads), stats, by


class ByHand(measured.Measured):
    param_names, params = ("n_rows",), ([100_000],)

    def prepare(self, n_rows):
        return partial(by_hand, jobs.normal(n_rows), jobs.N_ROUNDS)


class ByGroup(measured.Measured):
    param_names, params = ("n_groups",), ([5, 50, 365],)

    def prepare(self, n_groups):
        ds, stats, by = grouped(n_groups)
        return partial(ds.construct_histograms, stats, by=by)
