"""The functions that the client has all the workers run."""

import os
import zlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from gbjit.api.boosting.evaluation import Function, Result
from gbjit.api.boosting.parameters import Parameters
from gbjit.api.boosting.rounds import Rounds
from gbjit.api.common.arrays import Array, offsets_of
from gbjit.api.common.files import opened
from gbjit.api.common.scalars import resolve_threads
from gbjit.api.dataset.dataset import Dataset
from gbjit.api.dataset.splitting import SplitInfo
from gbjit.api.inputs.readers import Request
from gbjit.api.integrations.dask.cluster.peers import Peers
from gbjit.api.integrations.dask.workers import loading
from gbjit.api.integrations.dask.workers.binning import Whole
from gbjit.api.integrations.dask.workers.blocks import Lines, joined
from gbjit.api.integrations.dask.workers.column_split import ColumnShard
from gbjit.api.integrations.dask.workers.row_split import RowShard
from gbjit.api.integrations.dask.workers.shard import Shard
from gbjit.api.trees.grower import TreeGrower
from gbjit.api.trees.partition import Partition

TreeRecord = dict[str, Any]  # a tree without its bins, which the client has

_COMPARED_BYTES = 1 << 20


def load_rows(whole: Whole, given: Mapping[str, Any], peers: Peers, n_threads: int) -> Shard:
    return RowShard(loading.load(whole, given, n_threads), peers, given["rows"], whole.n_rows)


def load_columns(
    whole: Whole, given: Mapping[str, Any], peers: Peers, n_threads: int, federated: bool
) -> Shard:
    return ColumnShard(loading.load(whole, given, n_threads), peers, given["columns"], federated)


def load_file(path: str, options: Mapping[str, Any], peers: Peers, n_threads: int) -> Shard:
    with opened(Request.of(path, {}, Dataset).path) as file:
        mark = zlib.crc32(file.read(_COMPARED_BYTES)), file.seek(0, os.SEEK_END)
    if peers.broadcast(mark) != mark:
        raise ValueError(f"{path} is not the same file on each worker; each takes its own share")
    ds = Dataset(path, rank=peers.rank, num_machines=peers.size, n_threads=n_threads, **options)
    ptr = row_offsets(ds, peers)
    return RowShard(ds, peers, [range(*ptr[peers.rank :][:2])], int(ptr[-1]))


def row_offsets(ds: Dataset, peers: Peers) -> Array:
    return offsets_of(np.array(peers.reduce([ds.n_rows], list.__add__)))


def join_columns(names: Sequence[str], given: Sequence[Lines]) -> tuple[Array, ...]:
    return tuple(map(joined, names, given))


def start_rounds(
    shard: Shard, sets: Mapping[str, Shard], p: Parameters, functions: Sequence[Function],
    gain: Any, gain_params: Any, n_threads: int | None,
) -> Rounds:  # fmt: skip
    rounds = shard.rounds(p, gain, gain_params, resolve_threads(n_threads, shard.ds._n_threads))
    rounds.follow({name: valid.ds for name, valid in sets.items()}, functions)
    return rounds


def run_round(rounds: Rounds) -> tuple[list[TreeRecord], list[Result]]:
    trees, results = rounds.run()
    return [tree._to_record() for tree in trees], results


def grow(grower: TreeGrower, stats: Any, **options: Any) -> TreeRecord:
    return grower.grow(stats, **options)._to_record()


def method(target: Any, name: str, /, *args: Any, **options: Any) -> Any:
    return getattr(target, name)(*args, **options)


def label(shard: Shard) -> Array | None:
    return shard.ds.info.label


def without_rows(array: Array | None) -> Array | None:
    return None if array is None else array[:0]


def split(partition: Partition, leaf: int, rule: SplitInfo) -> Array:
    partition._split(leaf, rule)
    return partition.leaf_sizes
