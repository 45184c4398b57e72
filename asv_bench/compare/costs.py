"""Peak memory and import time. Each is measured in a fresh process; the memory needs Linux."""

import multiprocessing
import re
import statistics
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

from asv_bench.benchmarks import startup, workloads

MEMORY_TARGET = 1.2
IMPORT_TARGET = 0.5


def _push(make, *args):
    return partial(workloads.page_of, make(*args))


def _transpose(n_cols):
    return workloads.page_of(workloads.sparse(n_cols)).get_transpose


def _push_csc():
    return partial(workloads.joined, *workloads.column_halves(workloads.sparse()))


MEMORY_CASES = {
    "push, dense 2M x 28": partial(_push, workloads.dense),
    "push, dense 2M x 28, 20% NaN": partial(_push, workloads.dense, "2M x 28", 0.2),
    "push, CSR 1M x 1,000": partial(_push, workloads.sparse),
    "get_transpose, 1M x 1,000": partial(_transpose, 1_000),
    "get_transpose, 1M x 100,000": partial(_transpose, 100_000),
    "push_csc, halves of 1M x 1,000": _push_csc,
}


def _status(field):
    return 1024 * int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def _measure_memory(case):
    call = MEMORY_CASES[case]()
    first = call()  # warms the kernels; it is kept so that its memory is not used again
    Path("/proc/self/clear_refs").write_text("5")  # resets the high-water mark
    before = _status("VmRSS")
    call()
    return (_status("VmHWM") - before) / first.nbytes


def peak_memory(case):
    """The rise in resident memory during one call, over the size of its result."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_measure_memory, case).result()


def import_seconds():
    return statistics.median(startup.track_import() for _ in range(5))
