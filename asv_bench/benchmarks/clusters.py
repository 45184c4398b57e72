"""Training on two Dask workers of one thread each, on the loopback address."""

from contextlib import ExitStack, contextmanager

import dask.array as da
import numpy as np
from distributed import Client, LocalCluster

import gbjit as gb

from . import workloads

N_WORKERS, N_CHUNKS = 2, 8
SPLITS = {
    "row": {},
    "col": {"data_split_mode": "col"},
    "federated": {"data_split_mode": "col", "federated": True},
}


@contextmanager
def cluster():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=N_WORKERS, threads_per_worker=1, **options) as local,
        Client(local) as client,
    ):
        yield client


def persisted(client, *arrays):
    """Dask arrays of which each worker holds an equal share of the rows, in order."""
    workers, spread = sorted(client.nthreads()), []
    for array in arrays:
        parts = []
        for i, chunk in enumerate(np.array_split(array, N_CHUNKS)):
            worker = workers[i * len(workers) // N_CHUNKS]
            [future] = client.scatter([chunk], workers=[worker], hash=False)
            parts.append(da.from_delayed(future, chunk.shape, chunk.dtype))
        spread.append(da.concatenate(parts).persist())
    return spread


def bytes_per_split(client, ds, n_rounds):
    """What the workers send one another in training, in all, over the number of splits."""

    def sent():
        return ds._team.call(lambda peers: int(peers.allreduce(peers.bytes_sent)), ds._team.peers)

    before = sent()
    booster = gb.dask.train(client, workloads.TRAINING, ds, num_boost_round=n_rounds)
    return (sent() - before) / sum(tree.n_leaves - 1 for tree in booster.trees)


class Cluster:
    """Ten rounds on 1M x 28."""

    param_names, params = ("split",), (list(SPLITS),)

    def setup(self, split):
        self.stack = ExitStack()
        self.client = self.stack.enter_context(cluster())
        self.data = persisted(self.client, *workloads.labelled(1_000_000, 28))
        self.ds = gb.dask.Dataset(self.client, *self.data, **SPLITS[split])
        self.time_train(split)  # compiles, or loads the cache

    def teardown(self, split):
        self.stack.close()

    def time_dataset(self, split):
        gb.dask.Dataset(self.client, *self.data, **SPLITS[split])

    def time_train(self, split):
        gb.dask.train(self.client, workloads.TRAINING, self.ds, num_boost_round=10)

    def track_bytes_per_split(self, split):
        return bytes_per_split(self.client, self.ds, 10)

    track_bytes_per_split.unit = "bytes"
