"""Tables for keeping some lanes of a vector. A byte of marks has a bit for each lane."""

import numpy as np

GROUP = 8  # lanes

_BITS = np.arange(256)[:, None] >> np.arange(GROUP) & 1
N_SET = _BITS.sum(axis=1).astype(np.uint8)
# For each byte of marks, the order of lanes that brings the marked ones to the front.
MARKED_FIRST = np.argsort(1 - _BITS, axis=1, kind="stable").astype(np.int32).ravel()
