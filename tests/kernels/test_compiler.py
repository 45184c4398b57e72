import gc
import warnings

import numba
import numpy as np
import pytest
from numba.core.errors import TypingError

from gbjit.kernels.jit import threads
from gbjit.kernels.jit.compiler import In, Out, kernel


@kernel
def note_threads(ids: Out):
    for b in numba.prange(len(ids)):
        ids[b] = numba.get_thread_id()


@kernel
def write_to_input(values: In):
    values[0] = 1


def thread_ids(n_threads):
    threads.start_pool()  # even the serial twin needs it for `get_thread_id`
    ids = np.full(6, -1)
    note_threads(ids, n_threads=n_threads)
    return set(ids.tolist())


@pytest.mark.parametrize("n_threads", [1, 2, 3])
def test_a_kernel_runs_on_as_many_threads_as_it_is_given(n_threads):
    assert len(thread_ids(n_threads)) == n_threads


def test_numbas_own_count_sets_the_default_but_does_not_cap_a_request():
    threads.start_pool()
    numba.set_num_threads(1)
    try:
        assert threads.default_threads() == 1
        assert [len(thread_ids(n)) for n in (2, 3)] == [2, 3]
        assert numba.get_num_threads() == 1
    finally:
        numba.set_num_threads(numba.config.NUMBA_NUM_THREADS)


def test_more_threads_than_the_pool_has_are_clamped():
    assert 1 < len(thread_ids(1000)) <= threads.max_threads()


def test_a_kernel_runs_serially_while_the_pool_is_busy():
    with threads._pool_lock:
        assert thread_ids(3) == {0}


def test_writing_to_an_input_fails_to_compile_and_the_cache_is_not_blamed():
    with (
        warnings.catch_warnings(action="error", category=RuntimeWarning),
        pytest.raises(TypingError, match="readonly"),
    ):
        write_to_input(np.zeros(1))


@pytest.mark.parametrize("is_on", [True, False])
def test_compiling_leaves_the_garbage_collector_as_it_was(is_on):
    @kernel
    def fill(out: Out):
        out[0] = 7

    gc.enable() if is_on else gc.disable()
    try:
        fill(out := np.zeros(1))
        assert gc.isenabled() == is_on and out[0] == 7
    finally:
        gc.enable()
