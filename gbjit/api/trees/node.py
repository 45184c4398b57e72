"""A node as a hook or a loop by hand sees it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from gbjit.api.backends.lineage import next_key, random_of, root_key
from gbjit.api.common.arrays import Array, read_only
from gbjit.api.common.scalars import as_integer, as_real
from gbjit.api.dataset.dataset import Dataset, outline_of, state_of
from gbjit.api.dataset.splitting import Split, checked_split
from gbjit.api.inputs.selection import feature_number


@dataclass(frozen=True, init=False, eq=False, repr=False)
class Node:
    """Where a node is in its tree. `choose` gets one, and a loop by hand starts with a root.

    Parameters
    ----------
    ds : Dataset
    n_rows : int, optional
        The root's. By default, all of the dataset's.
    seed : int
        Its random numbers are those of the first tree of a `TreeGrower` with this seed.

    Attributes
    ----------
    leaf : int or None
        In `choose`, its number in the tree and in the grower's `partition`.
    depth : int
    n_rows : float
    path : array of bool
        For each feature, whether a split above it uses that.
    output, lower, upper : float
        Its value, and the bounds that monotone constraints put on the values below it.

    Examples
    --------
    >>> root = Node(Dataset([[1.0], [2.0], [3.0]], min_data_in_bin=1))
    >>> left, right = root.children(Split(0, 1), (1, 2), outputs=(-1, 2), monotone=1)
    >>> left.upper, right.lower, right.depth, right.path
    (0.5, 0.5, 1, array([ True]))
    """

    leaf: int | None
    depth: int
    n_rows: float
    path: Array
    output: float
    lower: float
    upper: float

    def __init__(self, ds: Dataset, *, n_rows: int | None = None, seed: int = 0) -> None:
        outline = outline_of(ds)
        vars(self).update(
            leaf=None, depth=0, path=read_only(np.zeros(outline.n_features, bool)),
            n_rows=float(ds.n_rows if n_rows is None else as_integer("n_rows", n_rows, 0)),
            output=0.0, lower=-np.inf, upper=np.inf, _key=root_key(as_seed(seed), 0),
            _names=outline.feature_names,
        )  # fmt: skip

    @property
    def random(self) -> float:
        """Uniform between 0 and 1. A gain sees it as `shared_random`."""
        return random_of(key_of(self))

    def children(
        self, split: Split, n_rows: Any, *, outputs: Any = None, monotone: int = 0
    ) -> tuple["Node", "Node"]:
        """The left node and the right one.

        Parameters
        ----------
        split : Split
        n_rows : two numbers
        outputs : two numbers, optional
            The values that you would give the sides. Take those from the children's `output`
            instead, which lie within this node's bounds, and in the order of the constraint.
        monotone : {0, 1, -1}
            The constraint of the split's feature. It needs `outputs`.
        """
        if not isinstance(split, Split):
            raise TypeError(f"split must be a gbjit Split, not {type(split).__name__}")
        direction = as_integer("monotone", monotone, -1, 1)
        if outputs is None and (direction or self.upper - self.lower < np.inf):
            raise ValueError("monotone constraints need the outputs of the two sides")
        sizes = _pair("n_rows", n_rows, 0)
        wanted = [self.output] * 2 if outputs is None else _pair("outputs", outputs, -np.inf)
        values = [min(max(value, self.lower), self.upper) for value in wanted]
        middle, path = sum(values) / 2, self.path.copy()
        values = [middle] * 2 if direction * (values[1] - values[0]) < 0 else values
        path[feature_number(split.feature, len(path), vars(self)["_names"])] = True
        left, right = object.__new__(Node), object.__new__(Node)
        for side, child in enumerate((left, right)):
            vars(child).update(
                vars(self), leaf=None, depth=self.depth + 1, n_rows=sizes[side],
                path=read_only(path), output=values[side], _key=next_key(key_of(self), 1 + side),
            )  # fmt: skip
            if direction:
                vars(child)["lower" if (direction > 0) == side else "upper"] = middle
        return left, right

    def __repr__(self) -> str:
        return f"<Node: depth {self.depth:,}, {self.n_rows:,.0f} rows>"


def _pair(name: str, given: Any, low: float) -> list[float]:
    if np.shape(given) != (2,):
        raise ValueError(f"{name} must be two numbers, for the left side and the right")
    return [as_real(name, number, low) for number in given]


def key_of(node: Node) -> int:
    return vars(node)["_key"]


def as_seed(seed: Any, name: str = "seed") -> int:
    return as_integer(name, seed, -(2**31), 2**32 - 1) % 2**32


def asking(choose: Any, ds: Dataset) -> Callable[..., Any]:
    """A user's `choose` as the back end calls it."""
    if not callable(choose):
        raise TypeError("choose must be a function of (node, hist)")
    mappers, names = state_of(ds).table.mappers, ds.feature_names

    def ask(record: np.void, path: Array, key: int, hist: Array) -> Any:
        vars(node := object.__new__(Node)).update(
            {name: record[name].item() for name in Node.__annotations__ if name != "path"},
            path=read_only(path.copy()), _key=key, _names=names,
        )  # fmt: skip
        if (split := choose(node, hist)) is None:
            return None
        try:
            split = checked_split(split, mappers, names)
            gain = 0.0 if split.gain is None else as_real("its gain", split.gain)
        except (TypeError, ValueError, LookupError) as error:
            raise type(error)(
                f"choose must return None, or a Split of these bins: {error}"
            ) from None
        return split.feature, split.threshold, split.default_left, gain

    return ask
