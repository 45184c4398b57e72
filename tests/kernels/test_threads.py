import itertools
import sys

import numba
import numpy as np
import pytest

from gbjit.api.common.scalars import resolve_threads
from gbjit.kernels.jit import threads


@pytest.fixture
def eight_cores(monkeypatch):
    monkeypatch.setattr(threads, "max_threads", lambda: 8)
    monkeypatch.setattr(threads, "cpu_quota", lambda: 0)
    monkeypatch.setattr(threads, "_OMP_NUM_THREADS", "")
    monkeypatch.setattr(threads.parallel, "_is_initialized", False)


@pytest.mark.parametrize(
    ("setting", "expected"),
    [("2", 2), (" 4, 2", 4), ("99", 8), ("0", 8), ("-1", 8), ("", 8), ("many", 8)],
)
def test_omp_num_threads_lowers_the_default(eight_cores, monkeypatch, setting, expected):
    monkeypatch.setattr(threads, "_OMP_NUM_THREADS", setting)
    assert threads.default_threads() == expected


def test_omp_num_threads_is_read_once_as_a_dask_cluster_leaves_it_at_1(eight_cores, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert threads.default_threads() == 8


def test_a_cpu_quota_lowers_the_default_but_not_a_request(eight_cores, monkeypatch):
    monkeypatch.setattr(threads, "cpu_quota", lambda: 2)
    assert (resolve_threads(None), resolve_threads(5)) == (2, 5)


def test_a_call_outranks_its_object_and_neither_exceeds_the_pool(eight_cores):
    assert [resolve_threads(n, 4) for n in (None, 2, 1000)] == [4, 2, 8]


@pytest.mark.parametrize(
    ("files", "cores"),
    [
        ({}, 0),
        ({"cpu.max": "max 100000\n"}, 0),
        ({"cpu.max": "200000 100000\n"}, 2),
        ({"cpu.max": "250000 100000\n"}, 3),
        ({"cpu.max": "1000 100000\n"}, 1),
        ({"cpu.max": ""}, 0),
        ({"cpu/cpu.cfs_quota_us": "150000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 2),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, 0),
    ],
)
def test_cpu_quota_reads_both_cgroup_versions_and_rounds_up(tmp_path, files, cores):
    (tmp_path / "cpu").mkdir()
    for name, content in files.items():
        (tmp_path / name).write_text(content)
    assert threads.cpu_quota(str(tmp_path)) == cores


@pytest.mark.parametrize(
    ("membership", "files", "cores"),
    [
        ("0::/jobs/one", {"jobs/one/cpu.max": "300000 100000"}, 3),
        ("0::/jobs/one", {"jobs/one/cpu.max": "max 100000", "jobs/cpu.max": "400000 100000"}, 4),
        ("0::/jobs/one", {"jobs/one/cpu.max": "500000 100000", "cpu.max": "200000 100000"}, 2),
        ("0::/jobs/one", {"jobs/other/cpu.max": "100000 100000"}, 0),
        (
            "5:memory:/b\n4:cpu,cpuacct:/a",
            {"cpu/a/cpu.cfs_quota_us": "600", "cpu/a/cpu.cfs_period_us": "100"},
            6,
        ),
    ],
)
def test_cpu_quota_is_the_least_of_the_processs_cgroup_and_those_above(
    tmp_path, membership, files, cores
):
    for name, content in {**files, "membership": membership}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content)
    assert threads.cpu_quota(str(tmp_path), str(tmp_path / "membership")) == cores


def test_small_work_wakes_no_more_threads_than_it_pays_for():
    grains = [0, 1, 2, 100]
    assert [threads.threads_for(n * threads.GRAIN, 4) for n in grains] == [1, 1, 1, 4]


def test_blocks_cover_everything_even_past_32_bits():
    assert threads.even_blocks(2, 3).tolist() == [0, 0, 1, 2]
    assert threads.even_blocks(3 * 2**31, 3).tolist() == [0, 2**31, 2**32, 3 * 2**31]
    indptr = 2**33 + np.array([0, 6, 7, 8, 12, 12])
    assert threads.balanced_blocks(indptr, 2).tolist() == [0, 1, 5]


def test_a_failed_call_frees_the_pool_and_restores_the_thread_count():
    threads.start_pool()
    before, seen = numba.get_num_threads(), []

    def fail():
        seen.append(numba.get_num_threads())
        raise KeyboardInterrupt

    for _ in range(2):
        with pytest.raises(KeyboardInterrupt):
            threads.run_in_pool(fail, (), 2)
    assert (seen, numba.get_num_threads()) == ([2, 2], before)


def test_an_interrupt_at_any_call_or_return_frees_the_pool_and_restores_the_thread_count():
    threads.start_pool()
    before = numba.get_num_threads()

    def is_interrupted_at(step):
        events = itertools.count()

        def interrupt(frame, event, argument):  # Python handles a signal at just these events
            if event in ("call", "c_return") and next(events) == step:
                raise KeyboardInterrupt

        try:
            sys.setprofile(interrupt)
            threads.run_in_pool(lambda: None, (), 2)
            sys.setprofile(None)
        except KeyboardInterrupt:
            return True
        return False

    for step in itertools.count():
        was_interrupted = is_interrupted_at(step)
        assert (threads._pool_lock.locked(), numba.get_num_threads()) == (False, before)
        if not was_interrupted:
            break
    assert step >= 3


def test_a_last_segment_with_most_entries_gets_a_block_to_itself():
    assert threads.balanced_blocks(np.array([0, 1, 2, 3, 100]), 2).tolist() == [0, 3, 4]
