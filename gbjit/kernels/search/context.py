"""What a user's gain may know of its node: the path to it, its bounds, and random numbers.

Each node has a key, hashed from its parent's and its side. So its random numbers depend on where
it is in the tree, and not on threads or on the order in which nodes were split.
"""

from typing import NamedTuple

import numpy as np

from gbjit.kernels.jit.compiler import In, Out, formula, kernel, signed, unsigned
from gbjit.kernels.tree.nodes import N_NODES, NodeTable, copy

FIRST_FEATURE = 3  # after a key come those of its two children, and then those of its features


class Candidate(NamedTuple):
    """A gain's sixth argument."""

    depth: int
    n_rows: float
    threshold: int
    n_bins: int
    path: In
    lower: float
    upper: float
    random: float
    feature_random: float
    shared_random: float


@formula
def hashed(key: int) -> int:
    """62 bits of SplitMix64's output, which leaves room to add to the result."""
    x = unsigned(key) + unsigned(0x9E3779B97F4A7C15)
    x = (x ^ x >> unsigned(30)) * unsigned(0xBF58476D1CE4E5B9)
    x = (x ^ x >> unsigned(27)) * unsigned(0x94D049BB133111EB)
    return signed((x ^ x >> unsigned(31)) >> unsigned(2))


@formula
def uniform(key: int) -> float:
    """Above 0 and below 1, so that its logarithm is safe."""
    return ((hashed(key) >> 10) + 0.5) / 2.0**52


@formula
def of_scan(
    node: np.void, path: In, key: int, feature: np.void, side: int
) -> tuple[Candidate, int]:
    """What the candidates of one scan of a NODE and a FEATURE share, and the scan's key."""
    of_feature = hashed(key + FIRST_FEATURE + signed(feature["column"]))
    shared = Candidate(
        signed(node["depth"]), node["n_rows"], signed(0), signed(feature["n_bins"]), path,
        node["lower"], node["upper"], 0.0, uniform(of_feature), uniform(key),
    )  # fmt: skip
    return shared, hashed(of_feature + 1 + side)


@formula
def candidate(shared: Candidate, key: int, moved: In, i: int) -> Candidate:
    """Number i of a scan, which has just `moved` a bin left, or with -1 passed the missing one."""
    threshold = signed(i) if moved[i] < 0 else signed(moved[i])
    return Candidate(
        shared.depth, shared.n_rows, threshold, shared.n_bins, shared.path, shared.lower,
        shared.upper, uniform(key + threshold), shared.feature_random, shared.shared_random,
    )  # fmt: skip


@kernel
def inherit(table: NodeTable, first_new: int, paths: Out, keys: Out) -> None:
    """Give paths and keys to the nodes from `first_new` on."""
    for i in range(table.counts[N_NODES]):
        left = table.nodes[i]["left"]
        for side in range(2 * (left >= first_new)):
            copy(paths[i], paths[left + side])
            paths[left + side, table.splits.records[i]["feature"]] = True
            keys[left + side] = hashed(keys[i] + 1 + side)
