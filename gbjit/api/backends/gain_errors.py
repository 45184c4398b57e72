"""An exception cannot leave a parallel loop, so a user's function that raised is run again here."""

from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np

from gbjit.api.common.arrays import Array
from gbjit.kernels.search.custom import OwnGain

SPARE_PARAMS = 1 << 16


def raise_again(function: Any, own: OwnGain, thread: int, gains: Array) -> NoReturn:
    """For the fault that a thread has noted. `gains` is 0 for the candidates that it rated."""
    feature, in_key, n_candidates = own.faults.item(thread)
    size = n_candidates * own.n_seen
    lefts, rights = (
        side[thread, :size].reshape(-1, own.n_seen) for side in (own.lefts, own.rights)
    )
    parent = own.parents[thread, : own.n_seen]
    for left, right, gain in zip(lefts, rights, gains, strict=False):
        if in_key:
            _call("category_key", function, (left,), own.params, f"feature {feature}")
        elif gain == 0:
            place = f"feature {feature}, with left={left}, right={right}"
            _call("gain", function, (left, right, parent, feature), own.params, place)
    name = "category_key" if in_key else "gain"
    raise RuntimeError(f"{name} raised an exception for feature {feature}, but not when repeated")


def is_from_gain(error: Exception) -> bool:
    """Whether `raise_again` raised it, here or on another worker."""
    notes = getattr(error, "__notes__", ())
    return any(note.startswith(("gain raised this", "category_key raised this")) for note in notes)


def _call(
    name: str, function: Callable[..., float], sums: tuple[Any, ...], params: Array, place: str
) -> None:
    """Run a user's function, and say where it raised, and whether for lack of `params`."""
    try:
        function(*sums, params)
    except Exception as error:
        count = f"{len(params):,} number{'s' * (len(params) != 1)}"
        if isinstance(error, IndexError) and _does_with_more(function, sums, params):
            error.args = (f"{error}: {name} reads past the end of gain_params, which has {count}",)
        elif isinstance(error, ValueError) and not error.args:  # as Numba's, for `a, b = params`
            error.args = (f"{name} unpacks too many or too few values; gain_params has {count}",)
        error.add_note(f"{name} raised this for {place} and gain_params={params}")
        raise


def _does_with_more(function: Callable[..., float], sums: tuple[Any, ...], params: Array) -> bool:
    try:
        function(*sums, np.append(params, np.ones(SPARE_PARAMS)))
    except Exception:
        return False
    return True
