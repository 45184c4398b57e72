import pytest

import gbjit as gb
from tests.kernels.processes import run_script

pytestmark = pytest.mark.slow

SCRIPT = """
    import numpy as np, gbjit as gb
    from gbjit.kernels.jit import compiler

    def spy(function, signature, options):
        late.append(f"{function.__name__} {'parallel' in options}")
        return compile_variant(function, signature, options)

    late, compile_variant, compiler.compile_variant = [], compiler.compile_variant, spy
    gb.warm_up()
    n_early, late[:] = len(late), []
    for n_rows, n_cols, dtype in (300, 3, "f8"), (30_000, 9, "f4"), (120_000, 30, "f4"):
        X = np.random.default_rng(1).normal(size=(n_rows, n_cols)).astype(dtype)
        X[::5, 1] = np.nan
        bagged = {"objective": "binary", "bagging_fraction": 0.5, "bagging_freq": 1}
        for table, params, weight in (X, {}, None), (X.T.copy().T, bagged, abs(X[:, 0])):
            gb.train(params, gb.Dataset(table, X[:, 0] > X[:, 2], weight=weight), 3).predict(table)
    report(n_early, late)
"""


def test_after_warming_up_training_compiles_nothing():
    n_early, late = run_script(SCRIPT, timeout=1200)
    assert n_early > 10 and late == []


def test_the_threads_are_checked():
    with pytest.raises(ValueError, match="n_threads"):
        gb.warm_up(n_threads=0)
