"""A source that a QuantileDMatrix reads twice must repeat every value."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

import gbjit as gb

X = np.random.default_rng(0).integers(0, 3, (700, 3)).astype(float)
X[5, 1], X[333] = np.nan, [1, 2, 0]


def giving(*passes):
    waiting = list(passes)
    return lambda: [waiting.pop(0)]


def changed(place, value):
    other = X.copy()
    other[place] = value
    return other


@pytest.mark.debug_modes
@pytest.mark.parametrize("form", [np.array, pd.DataFrame, sp.csr_array])
@pytest.mark.parametrize(
    "other",
    [
        changed((333, 0), np.nan),
        changed((333, 1), -2),
        changed(333, [2, 1, 0]),
        changed(333, [1, 0, 2]),
    ],
    ids=["a gap", "a sign", "a swap", "another column"],
)
def test_one_changed_row_is_noticed(form, other, n_threads):
    with pytest.raises(ValueError, match="other values than before"):
        gb.QuantileDMatrix(giving(form(X), form(other)), n_threads=n_threads)


def test_the_type_the_layout_and_the_bits_of_nan_may_differ():
    again = np.asfortranarray(changed((5, 1), -np.nan), np.float32)
    assert gb.QuantileDMatrix(giving(X, again)).nnz == X.size - 1
