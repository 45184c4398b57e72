"""A tree on its side. Each node has a line to itself, so no label can cover another."""

from dataclasses import dataclass

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.text import Text

from gbjit.api.common.arrays import Array
from gbjit.api.common.scalars import as_integer
from gbjit.api.integrations.plot import canvas, wording
from gbjit.api.trees.tree import Tree, data_of
from gbjit.api.trees.tree_data import check_finite

MAX_LEAVES = 32
MAX_HEIGHT = 300  # inches; matplotlib cannot make an image of any size
LINE = 15  # points from one node down to the next
INDENT = 75  # and from one level to the next, at most
MAX_VALUES = 4


@dataclass
class Node:
    leaf: int  # its number, when it was a leaf
    depth: int = 0
    split: int | None = None  # None for a leaf, and for a branch that is folded up
    children: tuple["Node", ...] = ()
    line: int = 0


def tree(tree: Tree, *, max_leaves: int | None = None, ax: Axes | None = None) -> Axes:
    """Draw a tree from left to right. Rows that meet a condition go up, to its left child.

    Leaves with one value are shaded by it: blue below zero, and red above.

    Parameters
    ----------
    tree : Tree
        For a booster's, pass `booster.trees[i]`.
    max_leaves : int, optional
        Of a larger tree, only the first splits are drawn, and each branch beyond them is folded
        into one box. By default 32, or as many as fit in `ax`.
    ax : matplotlib Axes, optional
        By default, those of a new figure that is large enough.

    Returns
    -------
    Axes

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> import gbjit as gb
    >>> stump = gb.Tree(gb.Dataset([[1.0], [2.0]], min_data_in_bin=1))
    >>> stump.split(0, gb.Split(0, 1))
    1
    >>> [text.get_text() for text in tree(stump, ax=Figure().subplots()).texts[:3]]
    ['leaf 0: 0', 'x[0] ≤ 1.5', 'leaf 1: 0']
    """
    if not isinstance(tree, Tree):
        advice = "; pass one of its trees, as booster.trees[0]" if hasattr(tree, "trees") else ""
        raise TypeError(f"tree must be a gbjit Tree, not {type(tree).__name__}{advice}")
    values, splits = check_finite(data_of(tree).values), tree.splits
    n_ends = min(tree.n_leaves, _most_leaves(max_leaves, ax))
    nodes = _top_down([leaf for leaf, _ in splits[: n_ends - 1]])
    owners = list(range(n_ends))  # for each leaf, the end of the drawing that holds it
    for leaf, _ in splits[n_ends - 1 :]:
        owners.append(owners[leaf])

    height = min(MAX_HEIGHT, 0.7 + len(nodes) * LINE / canvas.POINTS)
    ax, held = canvas.open_axes(ax, 8, max(1, height)), np.array(owners)
    texts = []
    for node in nodes:
        if node.split is None:
            texts.append(_end_box(ax, node.leaf, values[held == node.leaf], abs(values).max()))
        else:
            texts.append(
                _box(ax, wording.condition(data_of(tree).binning, splits[node.split][1]), "white")
            )
    title = [wording.counted(tree.n_leaves, "leaf", "leaves")]
    if n_ends < tree.n_leaves:
        title.append(f"the first {n_ends - 1:,} of {len(splits):,} splits are drawn")
    edges = [_edges(ax, canvas.GREEN, "-"), _edges(ax, canvas.GREY, "--")]
    entries = [(edges[0], "yes"), (edges[1], "no")] if n_ends > 1 else []
    canvas.heading(ax, canvas.clauses(ax, title), entries)
    indent = _arrange(ax, nodes, texts)
    for side, drawn in enumerate(edges):
        drawn.set_segments([_elbow(node, side, indent) for node in nodes if node.children])
    return ax


def _most_leaves(max_leaves: int | None, ax: Axes | None) -> int:
    if max_leaves is not None:
        return as_integer("max_leaves", max_leaves, 1)
    if ax is None:
        return MAX_LEAVES
    n_lines = canvas.size_in_points(canvas.open_axes(ax))[1] / (0.8 * LINE)
    return max(2, int(n_lines + 1) // 2)


def _top_down(divided: list[int]) -> list[Node]:
    """Each split lies between its two branches. Split s divides the leaf divided[s]."""
    root = Node(0)
    leaves = [root]
    for s, leaf in enumerate(divided):
        node = leaves[leaf]
        node.split, node.children = s, (Node(leaf, node.depth + 1), Node(s + 1, node.depth + 1))
        leaves[leaf] = node.children[0]
        leaves.append(node.children[1])
    nodes, stack = list[Node](), [(root, False)]  # not recursive: a tree can be thousands deep
    while stack:
        node, is_open = stack.pop()
        if node.children and not is_open:
            stack += (node.children[1], False), (node, True), (node.children[0], False)
        else:
            node.line = len(nodes)
            nodes.append(node)
    return nodes


def _box(ax: Axes, words: str, color: object, edge: str = "-") -> Text:
    frame = {"boxstyle": "round,pad=0.25", "fc": color, "ec": canvas.GREY, "lw": 0.6, "ls": edge}
    return ax.text(
        0, 0, words, va="center", color="black", fontsize=canvas.SMALL, bbox=frame, **canvas.LITERAL
    )


def _end_box(ax: Axes, leaf: int, values: Array, greatest: float) -> Text:
    """For a leaf, or for a folded branch whose leaves have these values."""
    if len(values) > 1:
        span = f": {values.min():.4g} to {values.max():.4g}" if values[0].size == 1 else ""
        box = _box(ax, f"{len(values):,} leaves{span}", "white", "--")
        box.set_fontstyle("italic")
        return box
    numbers = [f"{value:.4g}" for value in values.ravel()[:MAX_VALUES]]
    more = f" and {values.size - MAX_VALUES:,} more" if values.size > MAX_VALUES else ""
    color: object = "#fdf0d0"
    if values.size == 1:  # the middle of the scale, on which black text is legible
        color = colormaps["coolwarm"](0.5 + 0.35 * (values.item() / (greatest or 1)))
    return _box(ax, f"leaf {leaf}: {', '.join(numbers)}{more}", color)


def _arrange(ax: Axes, nodes: list[Node], texts: list[Text]) -> float:
    """Place the boxes, and return the indent. x is in points, and y in lines.

    The text shrinks only if the Axes are too small for it.
    """
    ax.set_axis_off()
    ax.set_ylim(len(nodes) - 0.5, -0.5)
    for text in texts:
        text.set_in_layout(False)  # or the layout would shrink the Axes to make room for it
    if (figure := ax.figure.figure) and (engine := figure.get_layout_engine()):
        engine.execute(figure)
    width, height = canvas.size_in_points(ax)
    depths = np.array([node.depth for node in nodes])
    widths = np.array([text.get_window_extent().width for text in texts])
    widths = widths * canvas.POINTS / ax.figure.dpi + 2 * canvas.SMALL
    scale = min(1, height / (len(nodes) * 0.9 * LINE), (width / (widths + 8 * depths)).min())
    indent = min(INDENT, ((width - scale * widths) / np.maximum(depths, 1e-9)).min())
    ax.set_xlim(-canvas.SMALL, width - canvas.SMALL)
    for node, text in zip(nodes, texts, strict=True):
        text.set(position=(node.depth * indent, node.line), fontsize=scale * canvas.SMALL)
    return indent


def _edges(ax: Axes, color: str, dashes: str) -> LineCollection:
    edges = LineCollection([], color=color, linewidth=1.2, linestyle=dashes)
    ax.add_collection(edges, autolim=False)
    return edges


def _elbow(node: Node, side: int, indent: float) -> list[tuple[float, float]]:
    x, y = node.depth * indent, node.children[side].line
    return [(x + 2, node.line), (x + 2, y), (x + indent, y)]
