"""The functions that the client has all the workers run."""

import os
import zlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from gbjit.api.boosting.evaluation import Result
from gbjit.api.boosting.gbdt import GBDT
from gbjit.api.common.arrays import Array, offsets_of
from gbjit.api.common.files import opened
from gbjit.api.dataset.binning import Binning
from gbjit.api.dataset.dataset import Dataset
from gbjit.api.dataset.splitting import Split
from gbjit.api.inputs.readers import Request
from gbjit.api.integrations.dask.cluster.peers import Peers
from gbjit.api.integrations.dask.workers import loading
from gbjit.api.integrations.dask.workers.binning import Whole
from gbjit.api.integrations.dask.workers.blocks import Lines, joined
from gbjit.api.integrations.dask.workers.column_split import ColumnShard
from gbjit.api.integrations.dask.workers.row_split import RowShard
from gbjit.api.integrations.dask.workers.shard import Shard
from gbjit.api.trees.learner import TreeLearner
from gbjit.api.trees.partition import Partition, leaf_rows_of
from gbjit.api.trees.stored_trees import from_bytes, to_bytes
from gbjit.api.trees.tree import Tree, data_of, tree_of

TreeRecord = dict[str, bytes]  # trees without their bins, which the client has
Round = tuple[TreeRecord, Sequence[int]]  # and the output of each

_COMPARED_BYTES = 1 << 20


def load_rows(
    whole: Whole, given: Mapping[str, Any], peers: Peers, n_threads: int, old: Shard | None
) -> Shard:
    """While a lost worker's successor loads its share, the others keep their `old` ones."""
    ds = old.ds if old else loading.load(whole, given, n_threads)
    return RowShard(ds, peers, given["rows"], whole.n_rows)


def load_columns(
    whole: Whole, given: Mapping[str, Any], peers: Peers, n_threads: int, old: Shard | None,
    federated: bool,
) -> Shard:  # fmt: skip
    ds = old.ds if old else loading.load(whole, given, n_threads)
    return ColumnShard(ds, peers, given["columns"], federated)


def load_file(
    path: str, options: Mapping[str, Any], peers: Peers, n_threads: int, old: Shard | None
) -> Shard:
    with opened(Request.of(path, {}, Dataset).path) as file:
        mark = zlib.crc32(file.read(_COMPARED_BYTES)), file.seek(0, os.SEEK_END)
    if peers.broadcast(mark) != mark:
        raise ValueError(f"{path} is not the same file on each worker; each takes its own share")
    share: Any = {"rank": peers.rank, "num_machines": peers.size, "n_threads": n_threads}
    ds = old.ds if old else Dataset(path, **share, **options)
    ptr = row_offsets(ds, peers)
    return RowShard(ds, peers, [range(*ptr[peers.rank :][:2])], int(ptr[-1]))


def row_offsets(ds: Dataset, peers: Peers) -> Array:
    return offsets_of(np.array(peers.reduce([ds.n_rows], list.__add__)))


def join_columns(names: Sequence[str], given: Sequence[Lines]) -> tuple[Array, ...]:
    return tuple(map(joined, names, given))


def set_gain_params(trainer: GBDT | TreeLearner, params: Array) -> None:
    """The client's array is not ours, so a change in place does not reach us."""
    own_gain = (trainer.learner if isinstance(trainer, GBDT) else trainer).options.own_gain
    assert own_gain is not None
    own_gain.given_params = params


def run_round(gbdt: GBDT) -> tuple[Round, list[Result]]:
    trees, results = gbdt.run_round()
    return (to_bytes(list(map(data_of, trees))), range(len(trees))), results


def catch_up(gbdt: GBDT, binning: Binning, earlier: Round, rounds: Sequence[Round]) -> None:
    """Add the trees of an `init_model`, and then those of the rounds that have been run."""
    gbdt.adopt(trees_in(earlier, binning))
    for own in rounds:
        gbdt.replay(trees_in(own, binning))


def trees_in(stored: Round, binning: Binning) -> list[tuple[Tree, int]]:
    record, outputs = stored
    trees = from_bytes(record, [binning] * len(outputs)) if outputs else []
    return list(zip(map(tree_of, trees), outputs, strict=True))


def grow(learner: TreeLearner, *request: Any) -> TreeRecord:
    return to_bytes([data_of(learner.grow(*request))])


def method(target: Any, name: str, /, *args: Any, **options: Any) -> Any:
    return getattr(target, name)(*args, **options)


def label(shard: Shard) -> Array | None:
    return shard.ds.info.label


def without_rows(array: Array | None) -> Array | None:
    return None if array is None else array[:0]


def split(partition: Partition, leaf: int, rule: Split) -> Array:
    leaf_rows_of(partition).split(leaf, rule)
    return partition.leaf_sizes
