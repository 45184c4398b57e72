"""How time and peak memory grow at ten times the rows, and at ten times the columns."""

from functools import partial

from asv_bench.benchmarks import workloads
from asv_bench.compare.costs import in_new_process, rise_during
from asv_bench.compare.timing import median_seconds

TARGET = 11
N_ROWS, N_COLS, N_ROUNDS = 500_000, 28, 5

CALLS = {
    "push": lambda X, y: partial(workloads.page_of, X),
    "get_transpose": lambda X, y: workloads.page_of(X).get_transpose,
    "Dataset and train": lambda X, y: partial(workloads.trained, X, y, N_ROUNDS),
}


def _measure(name, n_rows, n_cols):
    X, y = workloads.labelled(n_rows, n_cols)
    CALLS[name](X[:100_000, :N_COLS].copy(), y[:100_000])()  # loads the code
    call = CALLS[name](X, y)
    memory = max(1, rise_during(call))
    return median_seconds(call), memory


def factors():
    """(name, the factor of time, the factor of memory)"""
    for name in CALLS:
        base = in_new_process(_measure, name, N_ROWS, N_COLS)
        for axis, shape in ("rows", (10 * N_ROWS, N_COLS)), ("columns", (N_ROWS, 10 * N_COLS)):
            seconds, memory = in_new_process(_measure, name, *shape)
            yield f"{name}, 10 x the {axis}", seconds / base[0], memory / base[1]
