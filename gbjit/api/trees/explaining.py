"""The buffers and the kernel calls for SHAP values and their interactions."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from gbjit.api.common.arrays import Array, offsets_of, per_thread
from gbjit.api.inputs.batches import is_sparse
from gbjit.api.trees.forest import CALL_COST, Forest
from gbjit.api.trees.predictor import Predictor
from gbjit.api.trees.rows import count_rows, pieces_of
from gbjit.api.trees.structure import leaf_weights
from gbjit.api.trees.tree_data import TreeData
from gbjit.kernels.jit.threads import threads_for
from gbjit.kernels.prediction import shap
from gbjit.kernels.prediction.shap import ROWS

MAX_PATH_FEATURES = 512
MAX_PLACES = 1 << 18  # a tree's depth times its points; a thread needs 768 bytes for each
POINT_COST = 20  # about the nanoseconds of one point of one edge, for ROWS rows


def explain(
    predictor: Predictor, X: Any, base: Array, n_features: int, has_pairs: bool, n_threads: int
) -> Any:
    """SHAP values as LightGBM lays them out; or with `has_pairs`, interactions as XGBoost does."""
    predictor.refuse_linear("pred_contrib or pred_interactions")
    explainers = [
        _Explainer(forest, predictor.trees[own], values)
        for (forest, own), values in zip(predictor.forests, predictor.values, strict=True)
    ]
    # Sparse rows get results only for the features that the trees use.
    stays_sparse = is_sparse(X) and not has_pairs
    used = np.unique(np.concatenate([[n_features], *(e.forest.features for e in explainers)]))
    side = len(used) if stays_sparse else n_features + 1
    shape, out = (len(base), side * side if has_pairs else side), None
    for each in explainers:
        targets = used.searchsorted(each.forest.features) if stays_sparse else each.forest.features
        with pieces_of(X, each.forest.binning, n_threads) as (n_rows, pieces):
            out = np.zeros((n_rows, *shape)) if out is None else out
            for first, piece in pieces:
                for start, bins, rows_of in each.forest.chunks(piece, n_threads):
                    own = out[first + start :][: bins.shape[1]]
                    each.add(bins, rows_of, targets, side * has_pairs, own, n_threads)
        base = base + each.expected(len(base))
    out = np.zeros((count_rows(X, n_threads), *shape)) if out is None else out
    out[:, :, -1] = base
    if stays_sparse:
        parts = [_sparse(out[:, k], used, X) for k in range(len(base))]
        return parts if len(base) > 1 else parts[0]
    if not has_pairs:
        return out.reshape(len(out), len(base) * side)
    squares = out.reshape(len(out) * len(base), side, side)
    step = CALL_COST // side**2 + 1
    for first in range(0, len(squares), step):
        shap.share_pairs(squares[first : first + step])
    return squares.reshape(len(out), len(base), side, side) if len(base) > 1 else squares


def _sparse(values: Array, columns: Array, like: Any) -> Any:
    from scipy import sparse  # slow to import

    found = sparse.csr_array(values)
    kind = sparse.csr_matrix if sparse.isspmatrix(like) else sparse.csr_array
    matrix = kind(
        (found.data, columns[found.indices], found.indptr), (len(values), columns[-1] + 1)
    )
    return matrix.tocsc() if like.format == "csc" else matrix


class _Explainer:
    """For the trees of one forest."""

    def __init__(self, forest: Forest, trees: Sequence[TreeData], values: Array) -> None:
        self.forest, self._values = forest, values
        routes, most = forest.packed.routes, int(forest.trees["n_splits"].max()) + 2
        self._edges, self._shapes = (
            np.empty(2 * len(routes), shap.EDGE),
            np.zeros(len(trees), shap.SHAPE),
        )
        weights = np.concatenate([_weights(tree) for tree in trees])
        self._chances = np.empty(len(weights))
        stack = np.empty((most, 2), np.int64)
        shap.list_edges(
            routes, forest.trees, weights, np.empty((len(routes), 2)), stack,
            np.empty(most, np.int64), np.zeros(len(forest.features), np.int64), self._edges,
            self._shapes, self._chances,
        )  # fmt: skip
        n_features, depths = self._shapes["n_features"], self._shapes["depth"]
        self._shapes["n_points"] = n_points = (n_features + 1) // 2
        self._n_places = int(((depths + 1) * n_points).max())
        if n_features.max() > MAX_PATH_FEATURES or self._n_places > MAX_PLACES:
            raise ValueError(
                f"SHAP values take up to {MAX_PATH_FEATURES} features on a path, and a depth of "
                f"{2 * MAX_PLACES:,} over their number; a tree has {n_features.max():,} features, "
                f"and one the depth {depths.max():,}"
            )
        sizes = np.unique(n_points.clip(1))
        self._shapes["first_point"] = offsets_of(sizes)[sizes.searchsorted(n_points)]
        self._points = np.concatenate([_quadrature(size) for size in sizes.tolist()])

    def expected(self, n_outputs: int) -> Array:
        """Each output's mean over the training rows."""
        trees = self.forest.trees
        n_leaves = trees["n_splits"] + 1
        widths = trees["n_outputs"].repeat(n_leaves)
        outputs = (trees["first_output"].repeat(n_leaves) - offsets_of(widths)[:-1]).repeat(widths)
        terms = self._values * self._chances.repeat(widths)
        return np.bincount(outputs + np.arange(len(outputs)), terms, n_outputs)

    def add(
        self, bins: Array, rows_of: Array, targets: Array, width: int, out: Array, n_threads: int
    ) -> None:
        forest, shapes, n_rows = self.forest, self._shapes, len(out)
        costs = 2 * POINT_COST * forest.trees["n_splits"] * forest.trees["n_outputs"]
        costs = (
            costs * (shapes["n_points"] + 1) * (1 + shapes["depth"] // 4 * (width > 0))
        ).cumsum()
        n_threads = threads_for(int(costs[-1]) * (n_rows // ROWS) // 4, n_threads)
        paths, scratch = shap.Paths(self._edges, self._points, targets), self._scratch(n_threads)
        run = shap.explain.specialize(n_threads)
        # Short calls, since Ctrl-C waits for a kernel.
        step = (CALL_COST // (int(costs[-1]) + 1) + 1) * ROWS * n_threads
        ends = [0, *np.flatnonzero(np.diff(costs // CALL_COST)) + 1, len(costs)]
        for start in range(0, n_rows, step):
            for own in map(slice, ends, ends[1:]):
                run.run(
                    bins, rows_of, start, min(start + step, n_rows), forest.packed, paths,
                    forest.trees[own], shapes[own], self._values, scratch, width, out,
                )  # fmt: skip

    def _scratch(self, n_threads: int) -> shap.Scratch:
        n_depths = int(self._shapes["depth"].max()) + 1
        products, sums, changes = (
            per_thread(n_threads, self._n_places * ROWS, float) for _ in range(3)
        )
        return shap.Scratch(
            bins=per_thread(n_threads, len(self.forest.features) * ROWS, np.int32),
            follows=per_thread(n_threads, n_depths * ROWS, float), products=products, sums=sums,
            changes=changes, path=per_thread(n_threads, n_depths, np.int64),
            credit=per_thread(n_threads, ROWS, float),
        )  # fmt: skip


def _weights(tree: TreeData) -> Array:
    weights = np.ones(1) if tree.n_leaves == 1 else leaf_weights(tree)
    if weights is None:
        raise ValueError(
            "SHAP values weigh each leaf by its rows, but a tree has neither row counts nor "
            "Hessians; set tree.leaf_counts = tree.partition(ds).leaf_sizes for each such tree"
        )
    return weights


@cache
def _quadrature(n_points: int) -> Array:
    """Gauss-Legendre points and weights, for the range from 0 to 1."""
    points, weights = np.polynomial.legendre.leggauss(n_points)
    return np.column_stack([(points + 1) / 2, weights / 2])
