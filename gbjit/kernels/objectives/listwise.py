"""XE-NDCG (Bruch, 2021): a query's softmax should match its gains, which are noisy on purpose."""

import math

import numpy as np

from gbjit.kernels.jit.compiler import In, Out, Thread, parallel, serial, signed
from gbjit.kernels.objectives.sampling import next_state
from gbjit.kernels.search.gain import EPSILON
from gbjit.kernels.tree.leaf_values import greatest


@serial
def _of_query(scores: In, gains: In, state: int, scratch: Out, stats: Out) -> int:
    """Returns the state of the query's random numbers."""
    chances, terms, rows = scratch[0], scratch[1], range(len(scores))
    top, total, of_gains = greatest(scores), 0.0, 0.0
    for i in rows:
        state = next_state(state)
        chances[i], terms[i] = math.exp(scores[i] - top), gains[i] - (state >> 16 & 0x7FFF) / 0x8000
        total, of_gains = total + chances[i], of_gains + terms[i]
    for i in rows:
        chances[i] /= total
        terms[i] = chances[i] - terms[i] * (1 / max(EPSILON, of_gains))
        stats[i, 0], stats[i, 1] = terms[i], chances[i] * (1 - chances[i])
    for _ in range(2):  # further terms of the series for the inverse of the whole Hessian
        total = 0.0
        for i in rows:
            terms[i] /= max(1 - chances[i], 2.0**-53)
            total += terms[i]
        for i in rows:
            terms[i] = chances[i] * (total - terms[i])
            stats[i, 0] += np.float32(terms[i])
    return state


@parallel
def listwise_loss(
    scores: In, gains: In, group_ptr: In, blocks: In, states: Out, scratch: Out, stats: Out,
    thread: Thread,
) -> None:  # fmt: skip
    """A thread has a block of queries, and two lines of `scratch` as long as any."""
    for query in range(blocks[thread.number], blocks[thread.number + 1]):
        start, stop = signed(group_ptr[query]), signed(group_ptr[query + 1])
        if stop - start > 1:
            states[query] = _of_query(
                scores[start:stop], gains[start:stop], states[query], scratch[thread.number],
                stats[start:stop],
            )  # fmt: skip
        elif stop > start:
            stats[start, 0] = stats[start, 1] = 0
