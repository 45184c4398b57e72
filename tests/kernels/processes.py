"""Run a script in a fresh interpreter, for behaviour that is settled once per process."""

import json
import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from textwrap import dedent

import gbjit

PACKAGE = Path(gbjit.__file__).parent

# `span` calls the smallest kernel that has two twins. It is [0, n - 1] if all went well.
PREAMBLE = """
import json, os, sys

def report(*values):
    print(json.dumps(values), flush=True)

def span(n_threads, n=300):
    import numpy as np
    from gbjit.kernels.inputs.indices import index_range
    found = np.zeros((3, 2), np.int64)
    index_range(np.arange(n), np.arange(4) * n // 3, None, found, n_threads=n_threads)
    return [int(found.min()), int(found.max())]

def layer():
    import numba
    try:
        return numba.threading_layer()
    except ValueError:  # the pool has not started
        return None
"""


def run_python(*args, cwd=PACKAGE.parent, timeout=120, **variables):
    """The output of a Python that imports gbjit from `cwd`. A variable set to None is removed."""
    defaults = dict.fromkeys(["OMP_NUM_THREADS", "NUMBA_DISABLE_JIT", "NUMBA_BOUNDSCHECK"])
    merged = os.environ | defaults | {"PYTHONPATH": cwd, "NUMBA_NUM_THREADS": 3} | variables
    env = {name: str(value) for name, value in merged.items() if value is not None}
    with subprocess.Popen(
        [sys.executable, *args], cwd=cwd, env=env, text=True, start_new_session=True,
        stdout=subprocess.PIPE, stderr=subprocess.PIPE,
    ) as process:  # fmt: skip
        try:
            output, errors = process.communicate(timeout=timeout)
        finally:
            with suppress(ProcessLookupError):  # a hung child must not outlive the test
                os.killpg(process.pid, signal.SIGKILL)
    assert process.returncode == 0, output + errors
    return output


def run_script(script, **options):
    """The values that the script passed to `report`."""
    return json.loads(run_python("-c", PREAMBLE + dedent(script), **options).splitlines()[-1])
