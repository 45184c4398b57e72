"""An exception cannot leave a parallel loop, so a user's function that raised is run again here."""

from contextlib import suppress
from functools import partial
from typing import Any, NoReturn

import numpy as np

from gbjit.api.common.arrays import Array, read_only
from gbjit.kernels.search import context
from gbjit.kernels.search.callbacks import sees_node
from gbjit.kernels.search.custom import IN_KEY, OwnGain
from gbjit.kernels.search.state import Search

SPARE_PARAMS = 1 << 16


@np.errstate(over="ignore")  # in hashing
def raise_again(rules: Any, own: OwnGain, search: Search, shape: tuple[int, ...]) -> NoReturn:
    """For the first fault. A thread's gains are 0 for the candidates that it had yet to rate."""
    thread = own.faults[:, 0].nonzero()[0][0]
    place, j, n_candidates, node, side = own.faults[thread].tolist()
    own.faults.fill(0)
    name = "category_key" if place == IN_KEY else "gain"
    for i in range(n_candidates):
        sums = slice(i * own.n_seen, (i + 1) * own.n_seen)
        flat = own.lefts[thread, sums], own.rights[thread, sums], own.parents[thread, : own.n_seen]
        left, right, parent = (array.reshape(shape) for array in flat)
        if place == IN_KEY:
            _call(name, partial(rules.category_key, left), own.params, f"feature {j}")
        elif search.floats[thread, i] == 0:
            about: tuple[Any, ...] = ()
            if sees_node(rules.gain):
                record, path = search.table.nodes[node], read_only(own.paths[node])
                scan = context.of_scan(record, path, own.keys[node], search.features[j], side)
                about = (context.candidate(*scan, search.integers[thread], i),)
            where = f"feature {j}, with left={left}, right={right}"
            _call(name, partial(rules.gain, left, right, parent, j), own.params, where, *about)
    raise RuntimeError(f"{name} raised an exception for feature {j}, but not when repeated")


def is_from_gain(error: BaseException) -> bool:
    """Whether `raise_again` raised it, here or on another worker."""
    notes = getattr(error, "__notes__", ())
    return any(note.startswith(("gain raised this", "category_key raised this")) for note in notes)


def _call(name: str, function: Any, params: Array, place: str, *node: Any) -> None:
    """Run a user's function, and say where it raised, and whether for lack of `params`."""
    try:
        function(params, *node)
    except Exception as error:
        count = f"{len(params):,} number{'s' * (len(params) != 1)}"
        if isinstance(error, IndexError):
            with suppress(Exception):
                function(np.append(params, np.ones(SPARE_PARAMS)), *node)
                cause = f"{name} reads past the end of gain_params, which has {count}"
                error.args = (f"{error}: {cause}",)
        elif isinstance(error, ValueError) and not error.args:  # as Numba's, for `a, b = params`
            error.args = (f"{name} unpacks too many or too few values; gain_params has {count}",)
        error.add_note(f"{name} raised this for {place} and gain_params={params}")
        raise
