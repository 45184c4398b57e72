import gc
import pickle
import warnings
from copy import deepcopy
from dataclasses import replace

import numba
import numpy as np
import pytest
from numba.core.errors import TypingError

from gbjit.kernels.jit import threads
from gbjit.kernels.jit.compiler import Const, In, Out, Thread, kernel, parallel, serial, signed
from gbjit.kernels.jit.structs import Struct
from gbjit.kernels.jit.vectors import any_lane, load_pairs, load_vector, store_vector, trunc, where
from gbjit.kernels.tree.tasks import own_range


@kernel
def note_threads(ids: Out):
    for b in numba.prange(len(ids)):
        ids[b] = numba.get_thread_id()


@kernel
def write_to_input(values: In):
    values[0] = 1


def thread_ids(n_threads):
    threads.start_pool()  # even the serial variant needs it for `get_thread_id`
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


class Source(Struct):
    values: In
    width: Const


class Copy(Struct):
    source: Source
    out: Out


@serial
def copy_block(job, b):
    width = job.source.width
    store_vector(job.out[b], 0, load_vector(job.source.values, b * width, width))


@kernel
def copy_blocks(job: Copy):
    for b in numba.prange(len(job.out)):
        copy_block(job, signed(b))
    return len(job.out)


@pytest.mark.debug_modes
@pytest.mark.parametrize("n_threads", [1, 3])
def test_a_struct_keeps_its_constants_and_its_stores_in_a_prange(n_threads):
    values, run = np.arange(12.0), copy_blocks.specialize(n_threads)
    for scale in 1, 2:
        out = np.zeros((3, 4))
        assert run.run(Copy(Source(scale * values, 4), out)) == 3
        assert (out.ravel() == scale * values).all()


def test_a_copy_of_a_struct_writes_to_its_own_arrays():
    job = Copy(Source(np.arange(12.0), 4), np.zeros((3, 4)))
    copy_blocks(job)
    for other in deepcopy(job), pickle.loads(pickle.dumps(job)), replace(job, out=job.out.copy()):
        job.out[:] = other.out[:] = 0
        copy_blocks(other)
        assert other.out.sum() == 66 and not job.out.any()


@parallel
def note_shares(out: Out, thread: Thread):
    for i in own_range(len(out), thread):
        out[i] += 10 * thread.n_threads + thread.number


@pytest.mark.debug_modes
@pytest.mark.parametrize(("n_threads", "expected"), [(1, [10] * 4), (3, [30, 31, 32, 32])])
def test_a_parallel_kernel_runs_once_for_each_thread(n_threads, expected):
    note_shares(out := np.zeros(4, np.int64), n_threads=n_threads)
    assert out.tolist() == expected


def in_lanes(table, rows, out):
    a, b = load_pairs(table, load_vector(rows, 0, 4), 1)
    store_vector(out[0], 0, trunc(-a * 2.5 + b / a) - abs(1 - b))
    store_vector(out[1], 0, where((a < b) & ~(a >= 2) | (b != b), a, 7.0))
    out[2, 0], out[2, 1], out[2, 2] = any_lane(a == 3), any_lane(a > 3), b[3]


@pytest.mark.debug_modes
def test_vectors_work_as_numpy_does():
    table = np.array([[9, 9, 9], [1, 5, 0], [-1.5, -4, 0], [3, np.nan, 0], [2, 6, 0]])
    rows, (found, expected) = np.array([3, 0, 2, 1]), np.zeros((2, 3, 4))
    in_lanes(table, rows, expected)

    @kernel
    def compiled(table: In, rows: In, out: Out):
        lanes(table, rows, out)

    lanes = serial(in_lanes)
    compiled(table, rows, found)
    assert expected[1].tolist() == [7, 1, 3, 7]
    np.testing.assert_array_equal(found, expected)
