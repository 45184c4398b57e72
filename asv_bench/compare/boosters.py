"""Training beside the other libraries, with binning."""

from dataclasses import replace
from functools import partial

import numpy as np
from sklearn.metrics import log_loss, ndcg_score

from asv_bench.benchmarks import hooks, jobs, workloads
from asv_bench.benchmarks.jobs import CUSTOM_GAIN, N_ROUNDS
from asv_bench.benchmarks.workloads import TRAINING_SHAPES
from asv_bench.compare import peers
from asv_bench.compare.timing import Contest, Race

BUILT_IN = "our built-in gain"


def row_name(job):
    return f"train, {job.name}"


def _ours(job, data, n_threads, n_rounds=N_ROUNDS):
    return job.train(data, n_rounds, n_threads).predict


def _loss(job, data, predictions):
    if data.group is None and job.params["objective"] not in ("binary", "multiclass"):
        targets = np.eye(3)[data.y_test.astype(int)] if predictions.ndim > 1 else data.y_test
        return np.mean((predictions - targets) ** 2)
    if data.group is None:
        return log_loss(data.y_test, predictions)
    gains, scores = (own.reshape(-1, jobs.QUERY_ROWS) for own in (2**data.y_test - 1, predictions))
    return 1 / ndcg_score(gains, scores, k=10)


def _race(job, data, n_threads, others, **goal):
    def check(ours, peer, theirs):
        ours, theirs = ours(data.X_test), theirs(data.X_test)
        if peer == "LightGBM column-wise" and job.exact:
            np.testing.assert_allclose(ours, theirs, rtol=0, atol=job.atol)
        return _loss(job, data, theirs) / _loss(job, data, ours)

    _ours(job, data, n_threads, min(N_ROUNDS, 12))  # compiles, for GOSS too
    ours = partial(_ours, job, data, n_threads)
    return Race(row_name(job), ours, others, check=check, tolerance=job.tolerance, **goal)


def train(family, n_threads):
    for job in family:
        if peers.is_missing(job.peer):
            print(f"({row_name(job)}: skipped without {job.peer}, which the bench extra installs)")
            continue
        data = job.data()
        with peers.limited(n_threads):
            yield _race(job, data, n_threads, peers.of(job, data, n_threads), target=job.target)


def train_custom_gain(family, n_threads):
    for job in family:
        data = job.data()
        built_in = partial(_ours, replace(job, gain=None), data, n_threads)
        built_in()  # compiles
        yield _race(job, data, n_threads, {BUILT_IN: built_in}, target=None, ceiling=job.target)


def custom_gain(n_threads):
    """One tree of 63 leaves, where neither binning nor gradients hide what the gain costs."""
    for name, shape in TRAINING_SHAPES.items():
        data = workloads.labelled(*shape)
        ours = workloads.first_tree(*data, workloads.newton_gain, n_threads)
        built_in = workloads.first_tree(*data, None, n_threads)
        gains = [sum(split.gain for _, split in grow().splits) for grow in (ours, built_in)]
        np.testing.assert_allclose(*gains, rtol=0.01)
        name = f"a tree with a custom gain, {name}"
        yield Contest(name, ours, {BUILT_IN: built_in}, None, ceiling=CUSTOM_GAIN.target)


def by_hand(n_threads):
    job, data = jobs.Job("100k x 28, by hand", None, 1.3), jobs.normal(100_000)
    theirs = {
        name: peer for name, peer in peers.of(job, data, n_threads).items() if "LightGBM" in name
    }

    def check(ours, _, theirs):
        return _loss(job, data, theirs(data.X_test)) / _loss(job, data, ours(data.X_test))

    hooks.by_hand(data, 1, n_threads)  # compiles
    ours = partial(hooks.by_hand, data, N_ROUNDS, n_threads)
    yield Race(row_name(job), ours, theirs, job.target, check=check)


def groups(n_threads):
    ds, stats, by = hooks.grouped(50, n_threads)
    plain = partial(ds.construct_histograms, stats)
    yield Contest(
        "histograms by 50 groups, 1M x 28", partial(plain, by=by), {"our plain ones": plain}, None
    )


FAMILIES = custom_gain, by_hand, groups


def training_families(wanted):
    """By name, the families that have a wanted row. No data is made for the other rows."""
    listed = {name: (train, family) for name, family in jobs.FAMILIES.items()}
    listed["train_custom_gain"] = train_custom_gain, [CUSTOM_GAIN]
    return {
        name: partial(races, kept)
        for name, (races, family) in listed.items()
        if (kept := [job for job in family if wanted(row_name(job))])
    }
