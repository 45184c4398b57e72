"""The tests marked `debug_modes`, again with the JIT off and with bounds checks on."""

import re
from pathlib import Path

import pytest

from tests.kernels.processes import run_python, run_script

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("variable", ["NUMBA_DISABLE_JIT", "NUMBA_BOUNDSCHECK"])
def test_the_marked_tests_pass(variable):
    arguments = "-m", "pytest", "-q", "-p", "no:cacheprovider", "-m", "debug_modes", "tests"
    output = run_python(*arguments, cwd=ROOT, timeout=900, PYTEST_ADDOPTS=None, **{variable: 1})
    assert re.search(r"\b[1-9]\d* passed", output), output


def test_bounds_checks_catch_stray_indices_despite_a_warm_cache_and_threads():
    # The arrays are the starts of longer ones, so an unchecked overrun is harmless and visible.
    script = """
    import numpy as np
    from gbjit.kernels.binning.stores import FEATURE
    from gbjit.kernels.histogram.fix import fix_histograms

    def overrun(n_lines):
        hist, features = np.ones(8), np.zeros(2, FEATURE)
        features[["first_bin", "n_bins", "most_freq_bin"]] = [(0, 2, 0), (2, 3, 2)]
        no_parts, total = np.empty((0, 0)), np.array([9.0])
        try:
            fix_histograms(features, no_parts, total, hist[:n_lines], n_threads=2)
        except IndexError:
            return "caught"
        return hist[4]

    report(overrun(5), overrun(4))
    """
    assert run_script(script) == [7, 7]
    assert run_script(script, NUMBA_BOUNDSCHECK=1) == [7, "caught"]
