"""Peak memory and start-up time. Each is measured in a fresh process; the memory needs Linux."""

import multiprocessing
import re
import statistics
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import lightgbm as lgb

from asv_bench.benchmarks import startup, workloads

MEMORY_TARGET, TRAINING_MEMORY_TARGET = 1.1, 1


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


def rise_during(call):
    Path("/proc/self/clear_refs").write_text("5")  # resets the high-water mark
    before = _status("VmRSS")
    call()
    return _status("VmHWM") - before


def _measure_page(case):
    call = MEMORY_CASES[case]()
    first = call()  # warms the kernels; it is kept so that its memory is not used again
    return rise_during(call) / first.nbytes


def _train_lightgbm(X, y, n_rounds):
    lgb.train(workloads.TRAINING | {"force_row_wise": True}, lgb.Dataset(X, y), n_rounds)


def _measure_training(train):
    X, y = workloads.labelled(10_000_000, 28)
    train(X[:300_000], y[:300_000], 2)  # loads the code
    return rise_during(partial(train, X, y, 5))  # the peak comes in the first rounds


def in_new_process(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def peak_memory(case):
    """The rise in resident memory during one call, over the size of its result."""
    return in_new_process(_measure_page, case)


def training_memory():
    """Our rise in resident memory, and LightGBM's."""
    return [in_new_process(_measure_training, f) for f in (workloads.trained, _train_lightgbm)]


def startup_seconds():
    """(name, seconds, target) for each wait."""
    imports = [startup.track_import() for _ in range(5)]
    yield "import gbjit, after numba", statistics.median(imports), 0.2
    yield "first train, empty cache", startup.track_compile("train"), 15
    loads = [startup.track_load_from_cache("train") for _ in range(3)]
    yield "first train in a later process", statistics.median(loads), 1
    yield "first tree, new number of statistics", startup.track_new_number_of_statistics(), 4
