"""Extremely randomised trees: in each node, a feature tries one candidate, drawn at random."""

import numpy as np

from gbjit.kernels.jit.compiler import Out, inlined, signed
from gbjit.kernels.objectives.sampling import next_state

ANY = -1


@inlined
def draw_only(states: Out | None, feature: np.void, n_choices: int) -> int:
    """The number of the one candidate, from the feature's own generator; ANY if it has none."""
    if states is None:
        return ANY
    if not len(states):
        return ANY
    if n_choices < 1:
        return 0
    states[feature["column"]] = state = next_state(signed(states[feature["column"]]))
    return (state & 0x7FFFFFFF) % n_choices
