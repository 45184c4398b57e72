"""Kernels beside Python threads, forks and other users of OpenMP."""

import pytest

from tests.kernels.processes import run_script

SPAN = [0, 299]

# LightGBM's library alone starts OpenMP's threads; its Python package is slow to import.
RUN_LIGHTGBM = """
    for heavy in "sklearn", "pandas", "polars", "pyarrow":
        sys.modules[heavy] = None
    import lightgbm, numpy as np
    X = np.random.default_rng(0).random((2000, 4))
    lightgbm.train({"num_threads": 2, "verbose": -1}, lightgbm.Dataset(X, X[:, 0]), 1)
"""
IN_A_POOL = """
    import multiprocessing
    with multiprocessing.get_context("fork").Pool(1) as pool:
        report(pool.apply_async(span, [3]).get(60))
"""
IN_A_BARE_FORK = """
    if not os.fork():
        report(span(3))
        os._exit(0)
    sys.exit(os.wait()[1] != 0)
"""


@pytest.mark.parametrize("wanted", ["default", "workqueue"])
def test_python_threads_can_call_kernels_at_once_from_the_first_call(wanted):
    script = """
    import gbjit
    from concurrent.futures import ThreadPoolExecutor
    sizes = range(200_000, 200_200)
    with ThreadPoolExecutor(4) as pool:
        spans = list(pool.map(lambda n: span(3, n), sizes))
    report(spans == [[0, n - 1] for n in sizes], layer())
    """
    all_right, layer = run_script(script, NUMBA_THREADING_LAYER=wanted)
    assert all_right
    assert layer in ({"omp", "tbb", "workqueue"} if wanted == "default" else {wanted})


@pytest.mark.parametrize(
    ("parent", "child"),
    [
        ("\n    span(3)\n    assert layer()", IN_A_POOL),
        ("\n    import gbjit" + RUN_LIGHTGBM, IN_A_BARE_FORK),
        (RUN_LIGHTGBM, IN_A_POOL),
        (RUN_LIGHTGBM, IN_A_BARE_FORK),
    ],
    ids=["after a kernel", "after LightGBM", "first import in a pool", "first import in a fork"],
)
def test_a_forked_child_can_call_kernels(parent, child):
    assert run_script(parent + child) == [SPAN]


def test_the_pool_starts_only_when_needed_and_leaves_the_start_method_open():
    script = """
    import multiprocessing
    serial = span(1), layer()
    parallel = span(3), layer() is not None
    method = multiprocessing.get_start_method(allow_none=True)
    multiprocessing.set_start_method("spawn")
    report(serial, parallel, method)
    """
    assert run_script(script) == [[SPAN, None], [SPAN, True], None]


def test_omp_num_threads_sets_the_default_and_a_chosen_start_method_stays():
    script = """
    import multiprocessing
    multiprocessing.set_start_method("spawn")
    import numpy as np
    import gbjit
    gbjit.kernels.jit.threads.GRAIN = 1
    mapper, values = gbjit.BinMapper([0.5]), np.arange(100.0)
    by_default = mapper.value_to_bin(values).sum().item(), layer()
    on_request = mapper.value_to_bin(values, n_threads=2).sum().item(), layer() is not None
    report(by_default, on_request, multiprocessing.get_start_method())
    """
    assert run_script(script, OMP_NUM_THREADS=1) == [[99, None], [99, True], "spawn"]


def test_the_workqueue_layer_does_not_abort_beside_the_users_parallel_code():
    script = """
    import threading
    import numba, numpy as np
    from gbjit.kernels.jit import threads

    span(3)
    is_done = threading.Event()
    threading.Thread(target=is_done.wait, daemon=True).start()
    beside_an_idle_thread = threads.run_in_pool(lambda: "ran", (), 3)

    own, values = numba.njit(parallel=True, nogil=True)(lambda a: a.sum()), np.ones(1_000_000)
    own(values)
    worker = threading.Thread(target=lambda: [own(values) for _ in range(300)])
    worker.start()
    spans = {tuple(span(3)) for _ in iter(worker.is_alive, False)}
    report(beside_an_idle_thread, list(spans))
    """
    assert run_script(script, NUMBA_THREADING_LAYER="workqueue") == ["ran", [SPAN]]
