"""What a new process waits for: the import, and first calls with an empty cache or a full one."""

import os
import subprocess
import sys
import tempfile

DATA = """
import numpy as np, gbjit as gb
X = np.random.default_rng(0).random((100_000, 28), np.float32)
"""

FIRST_CALLS = {
    "pages": """
page = gb.SparsePage()
page.push(X)
page.get_transpose().push_csc(page.get_transpose())
""",
    "dataset": """
ds = gb.Dataset(X)
for rows in None, ds.split(0, 127)[0]:
    ds.construct_histograms((X[:, 0], X[:, 1]), rows=rows)
""",
    "train": """
gb.train({"objective": "binary", "num_leaves": 63}, gb.Dataset(X, X[:, 0] < X[:, 1]), 10)
""",
}

ANY_STATISTICS = """
def gain(left, right, parent, feature, params):
    return left[0] ** 2 / left[1] + right[0] ** 2 / right[1] - parent[0] ** 2 / parent[1]

def grow(k):
    gb.TreeGrower(ds, gain=gain).grow(X[:, :k].copy())

ds = gb.Dataset(X)
"""


def seconds_in_new_process(before, timed, **environment):
    clock = "time.perf_counter()"
    code = "\n".join(["import time", before, f"start = {clock}", timed, f"print({clock} - start)"])
    return float(
        subprocess.check_output([sys.executable, "-c", code], env=os.environ | environment)
    )


def track_import():
    # An installed package has its bytecode.
    seconds_in_new_process("", "import gbjit", PYTHONDONTWRITEBYTECODE="")
    return seconds_in_new_process("import numba", "import gbjit")


def track_compile(calls):
    with tempfile.TemporaryDirectory() as empty:
        return seconds_in_new_process(DATA, FIRST_CALLS[calls], NUMBA_CACHE_DIR=empty)


def track_load_from_cache(calls):
    seconds_in_new_process(DATA, FIRST_CALLS[calls])
    return seconds_in_new_process(DATA, FIRST_CALLS[calls])


def track_new_number_of_statistics():
    """A first tree on five statistics, when only those on three have been compiled."""
    with tempfile.TemporaryDirectory() as empty:
        before = DATA + ANY_STATISTICS + "grow(3)"
        return seconds_in_new_process(before, "grow(5)", NUMBA_CACHE_DIR=empty)


track_new_number_of_statistics.unit = "seconds"
track_import.unit = track_compile.unit = track_load_from_cache.unit = "seconds"
track_compile.params = track_load_from_cache.params = list(FIRST_CALLS)
track_compile.param_names = track_load_from_cache.param_names = ["calls"]
