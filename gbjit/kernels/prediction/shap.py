"""SHAP values and interactions, exact by Gauss-Legendre quadrature.

For each distinct feature j on a leaf's path, let z be the share of the training weight that follows
its splits there, and o be 1 if the row does, else 0. With F_j(t) = z (1 - t) + o t, a leaf with the
value v

    gives feature i        v ∫ c_i Π F_j dt          where c_i = (o - z) / F_i
    gives the pair i, k    v ∫ c_i c_k Π F_j dt      half to (i, k), and half to (k, i)

over t from 0 to 1. For d features these are polynomials, which ⌈d / 2⌉ points integrate exactly.

One depth-first pass carries the product at those points down the tree, and the sum of v times it
up. Each edge is credited with the change that it makes in its feature's c. No step divides by z, so
empty leaves need no care. Rows are the lanes of vectors.
"""

import numpy as np

from gbjit.kernels.jit.compiler import In, Out, Thread, inlined, kernel, parallel, serial, signed
from gbjit.kernels.jit.structs import Struct, record
from gbjit.kernels.jit.vectors import Vector, load_vector, store_vector, where
from gbjit.kernels.prediction.packing import Forest, goes_right
from gbjit.kernels.tree.tasks import share_of

ROWS = 32

# A tree has two edges for each split, in depth-first order. The root's have the depth 1.
EDGE = record(
    split="i4",
    side="i4",
    depth="i4",
    earlier="i4",  # the depth of the last edge above it with the same input, or 0
    share="f8",  # of its parent's weight
    z="f8",
    earlier_z="f8",
)
SHAPE = record(depth="i8", n_features="i8", first_point="i8", n_points="i8")  # a tree's greatest


class Paths(Struct):
    edges: In
    points: In  # (n, 2): t and its weight
    targets: In  # each input's place among a row's results


class Scratch(Struct):
    """For each thread, flat. The middle three have ROWS numbers for each depth and point."""

    bins: Out  # ROWS for each input
    follows: Out  # o, for each depth
    products: Out
    sums: Out
    changes: Out  # in c
    path: Out  # the edge at each depth
    credit: Out


@kernel
def list_edges(
    routes: In, trees: In, leaf_weights: In, weights: Out, stack: Out, path: Out, latest: Out,
    edges: Out, shapes: Out, chances: Out,
) -> None:  # fmt: skip
    """Also find each tree's SHAPE, and each leaf's share of its weight. `latest` starts at 0."""
    for t, tree in enumerate(trees):
        first, n_splits, shape = tree["first_split"], tree["n_splits"], shapes[t]
        for s in range(first + n_splits - 1, first - 1, -1):
            for side, child in enumerate(routes[s]["next"]):
                is_leaf = child < 0
                weights[s, side] = (
                    leaf_weights[first + t + ~child] if is_leaf else sum(weights[child])
                )
        chances[first + t], depth, n_features, n_waiting = 1, 0, 0, 2 * min(n_splits, 1)
        stack[0, 0], stack[0, 1], stack[1, 0], stack[1, 1] = 2 * first + 1, 1, 2 * first, 1
        for e in range(2 * first, 2 * (first + n_splits) + 1):
            n_waiting -= 1
            new_depth = stack[n_waiting, 1] if n_waiting >= 0 else 1
            while depth >= new_depth:  # go back up
                left = edges[path[depth]]
                latest[routes[left["split"]]["input"]] = left["earlier"]
                n_features, depth = n_features - (left["earlier"] == 0), depth - 1
            if n_waiting < 0:
                break
            edge, (s, side), depth = edges[e], divmod(stack[n_waiting, 0], 2), new_depth
            total, own = sum(weights[s]), routes[s]["input"]
            edge["split"], edge["side"], edge["depth"], edge["earlier"] = (
                s,
                side,
                depth,
                latest[own],
            )
            edge["share"] = weights[s, side] / total if total else 0.5
            edge["earlier_z"] = edges[path[latest[own]]]["z"] if latest[own] else 1.0
            edge["z"] = edge["earlier_z"] * edge["share"]
            path[depth], latest[own], n_features = e, depth, n_features + (latest[own] == 0)
            shape["depth"] = max(shape["depth"], depth)
            shape["n_features"] = max(shape["n_features"], n_features)
            child = routes[s]["next"][side]
            if child < 0:
                chances[first + t + ~child] = weights[s, side]
                continue
            for child_side in 1, 0:
                stack[n_waiting, 0], stack[n_waiting, 1] = 2 * child + child_side, depth + 1
                n_waiting += 1
        for leaf in range(first + t, first + t + n_splits + 1):
            chances[leaf] /= sum(weights[first]) if n_splits else 1.0


@inlined
def _at(array: In, place: int) -> Vector:
    return load_vector(array, place * ROWS, ROWS)


@serial
def _follow(route: np.void, side: int, tables: In, bins: In, before: In, out: Out) -> None:
    if route["mask"]:
        for r in range(ROWS):
            out[r] = before[r] if goes_right(route, tables, signed(bins[r])) == side else 0.0
        return
    threshold, flipped_bin, is_left = route["threshold"], route["flipped_bin"], side == 0
    for r in range(ROWS):  # apart, so that it vectorises
        out[r] = before[r] * ((bins[r] > threshold) ^ (bins[r] == flipped_bin) ^ is_left)


@inlined
def _go_down(edge: np.void, value: float, points: In, scratch: Scratch, thread: int) -> None:
    """A row follows the edge, or leaves its feature's way here, or has left it above."""
    products, sums, changes = (
        scratch.products[thread],
        scratch.sums[thread],
        scratch.changes[thread],
    )
    follows = _at(scratch.follows[thread], signed(edge["depth"])) > 0.0
    followed = _at(scratch.follows[thread], signed(edge["earlier"])) > 0.0
    z, earlier_z, share, n_points = edge["z"], edge["earlier_z"], edge["share"], len(points)
    for q in range(n_points):
        t, at = points[q, 0], edge["depth"] * n_points + q
        off, over_earlier = z * (1 - t), 1 / (earlier_z * (1 - t) + t)
        factor = where(
            follows, (off + t) * over_earlier, where(followed, off * over_earlier, share)
        )
        product = _at(products, at - n_points) * factor
        store_vector(products, at * ROWS, product)
        store_vector(sums, at * ROWS, product * value)
        earlier_c = (1 - earlier_z) * over_earlier
        if_on, if_off = (1 - z) / (off + t) - earlier_c, -1 / (1 - t) - earlier_c
        store_vector(changes, at * ROWS, where(follows, if_on, where(followed, if_off, 0.0)))


@inlined
def _add_credit(credit: Vector, spare: Out, n_rows: int, step: int, out: Out) -> None:
    store_vector(spare, 0, credit)
    for r in range(n_rows):
        out[np.uint64(r * step)] += spare[r]


@serial
def _go_up(
    forest: Forest, paths: Paths, depth: int, n_points: int, scratch: Scratch, thread: int,
    n_rows: int, width: int, step: int, out: Out,
) -> None:  # fmt: skip
    sums, changes, path = scratch.sums[thread], scratch.changes[thread], scratch.path[thread]
    own, first = forest.routes[paths.edges[path[depth]]["split"]]["input"], depth * n_points
    credit = nothing = _at(scratch.follows[thread], signed(0)) * 0.0
    for at in range(first, first + n_points):
        below = _at(sums, at)
        store_vector(sums, (at - n_points) * ROWS, _at(sums, at - n_points) + below)
        credit = credit + below * _at(changes, at)
        if width:
            store_vector(sums, at * ROWS, below * _at(changes, at))
    line = out[paths.targets[own] * width :]
    _add_credit(credit, scratch.credit[thread], n_rows, step, line[paths.targets[own] :])
    for above in range(1, depth if width else 0):
        other = forest.routes[paths.edges[path[above]]["split"]]["input"]
        if other != own:
            credit = nothing
            for q in range(n_points):
                credit = credit + _at(sums, first + q) * _at(changes, above * n_points + q)
            _add_credit(credit, scratch.credit[thread], n_rows, step, line[paths.targets[other] :])


@serial
def _explain_tree(
    forest: Forest, paths: Paths, tree: np.void, shape: np.void, values: In, scratch: Scratch,
    thread: int, n_rows: int, width: int, step: int, out: Out,
) -> None:  # fmt: skip
    """For one output. Row r's results start at out[r * step]."""
    points = paths.points[shape["first_point"] :][: shape["n_points"]]
    follows, path, depth = scratch.follows[thread], scratch.path[thread], signed(0)
    follows[:ROWS] = 1
    for q in range(len(points)):
        scratch.products[thread, q * ROWS : (q + 1) * ROWS] = points[q, 1]
        scratch.sums[thread, q * ROWS : (q + 1) * ROWS] = 0
    stop = 2 * (tree["first_split"] + tree["n_splits"])
    for e in range(2 * tree["first_split"], stop + 1):
        while depth >= (paths.edges[e]["depth"] if e < stop else 1):
            _go_up(forest, paths, depth, len(points), scratch, thread, n_rows, width, step, out)
            depth -= 1
        if e < stop:
            edge, depth = paths.edges[e], depth + 1
            route, side, path[depth] = forest.routes[edge["split"]], signed(edge["side"]), e
            bins = scratch.bins[thread, signed(route["input"]) * ROWS :]
            before = follows[signed(edge["earlier"]) * ROWS :]
            _follow(route, side, forest.tables, bins, before, follows[depth * ROWS :])
            child = route["next"][side]
            value = values[~child * tree["n_outputs"]] if child < 0 else 0.0
            _go_down(edge, value, points, scratch, thread)


@parallel
def explain(
    bins: In, rows_of: In, start: int, stop: int, forest: Forest, paths: Paths, trees: In,
    shapes: In, values: In, scratch: Scratch, width: int, out: Out, thread: Thread,
) -> None:  # fmt: skip
    """Add the SHAP values of columns start to stop of `bins` to those rows of `out`.

    A row has the results of each output in turn, flat. With a `width`, those are a square of that
    side: SHAP values on the diagonal, and each pair's credit in either of its two places.
    """
    n_rows, n_outputs, size = out.shape
    flat, own = out.reshape(n_rows * n_outputs * size), scratch.bins[thread.number]
    for block in share_of(-((start - stop) // ROWS), thread):
        first = start + block * ROWS
        n = min(ROWS, stop - first)
        for f, row in enumerate(rows_of):
            for r in range(ROWS):
                own[f * ROWS + r] = bins[row, first + min(r, n - 1)]
        for t, tree in enumerate(trees):
            for k in range(tree["n_outputs"]):
                results = flat[(first * n_outputs + tree["first_output"] + k) * size :]
                _explain_tree(
                    forest, paths, tree, shapes[t], values[tree["first_value"] + k :], scratch,
                    thread.number, n, width, n_outputs * size, results,
                )  # fmt: skip


@kernel
def share_pairs(squares: Out) -> None:
    """Give each pair's two places half of its credit, which its two features lose."""
    for square in squares:
        for i in range(len(square)):
            for k in range(i):
                square[i, k] = square[k, i] = half = (square[i, k] + square[k, i]) / 2
                square[i, i] -= half
                square[k, k] -= half
