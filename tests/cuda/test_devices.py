"""Choosing a device, moving between them, and what happens without one."""

import pickle
import signal
import time

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gbjit as gb
from gbjit.kernels.cuda import columns, driver, memory, runtime
from tests.api.dataset.tables import assert_same
from tests.api.dataset.test_pickles import load
from tests.cuda.device import N_ROWS
from tests.kernels.processes import run_script

NO_GPU = {"NUMBA_ENABLE_CUDASIM": None, "CUDA_VISIBLE_DEVICES": ""}
ASK_FOR_A_GPU = """
    import gbjit as gb
    ds, errors = gb.Dataset([[1.0], [2.0]], [0, 1]), []
    for ask in (
        lambda: gb.Dataset([[1.0]], device="cuda"), lambda: ds.to("cuda"),
        lambda: gb.train({"device": "cuda"}, ds),
    ):
        try:
            ask()
        except Exception as error:
            errors.append(repr(error))
    report(*errors)
"""


def test_what_is_made_from_a_dataset_stays_on_its_device(cpu, gpu):
    made = gpu.subset([1, 2]), gpu.add_features_from(cpu), pickle.loads(pickle.dumps(gpu))
    assert [ds.device for ds in made] == ["cuda"] * 3
    assert gpu.to("cuda") is gpu and repr(gpu).endswith(", on cuda>")
    assert repr(gpu.to("cpu")) == repr(cpu) and cpu.device == "cpu"


def test_an_unknown_device():
    with pytest.raises(ValueError, match="cuda"):
        gb.Dataset([[1.0]], device="tpu")


def test_the_name_gpu_leads_to_cuda():
    with pytest.raises(ValueError, match="give 'cuda'"):
        gb.Dataset([[1.0]], device="GPU")


def test_without_a_gpu():
    errors = run_script(ASK_FOR_A_GPU, **NO_GPU)
    assert len(errors) == 3
    assert all("RuntimeError" in error and "needs an NVIDIA GPU" in error for error in errors)


@pytest.mark.parametrize("major", [6, 9])
def test_the_driver_reads_a_devices_attributes(major, monkeypatch):
    cu = driver.cu
    known = cu.CUdevice_attribute
    attributes = {
        known.CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT: 132,
        known.CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN: 1000,
        known.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: major,
        known.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: 0,
    }
    for name in "cuInit", "cuDeviceGet", "cuDevicePrimaryCtxRetain":
        monkeypatch.setattr(cu, name, lambda _: (0, 0))
    monkeypatch.setattr(cu, "cuDeviceGetName", lambda *_: (0, b"card\0 "))
    monkeypatch.setattr(cu, "cuDeviceGetAttribute", lambda which, _: (0, attributes[which]))
    if major < 7:
        with pytest.raises(RuntimeError, match="the card is too old"):
            driver.Driver()
    else:
        found = driver.Driver()
        assert (found.name, found.n_processors, found.shared_bytes) == ("card", 132, 1000)


def test_lent_memory_is_reused_only_after_every_stream_has_finished(gpu, monkeypatch):
    waits = []
    monkeypatch.setattr(runtime.gpu(), "wait_for_all", lambda: waits.append(1))
    gpu.split(0, 0, on_device=True)
    assert not waits
    assert gpu.split(0, 0, on_device=True)[0].__cuda_array_interface__
    assert waits


def test_without_the_extra():
    hide = "\n    sys.modules['cuda'] = sys.modules['numba_cuda'] = None"
    errors = run_script(hide + ASK_FOR_A_GPU, **NO_GPU)
    assert len(errors) == 3 and all("gbjit[cuda]" in error for error in errors)


def test_the_cpu_loads_nothing_of_cuda():
    script = """
        import gbjit as gb
        gb.train({"min_data_in_leaf": 1}, gb.Dataset([[1.0], [2.0]] * 9, [0, 1] * 9), 1)
        report(*(name for name in sys.modules if "cuda" in name.split(".")))
    """
    assert run_script(script, timeout=600) == []


def test_a_version_3_pickle_opens_on_its_device():
    ds = load("dataset", 3)
    assert ds.device == "cuda"
    assert_same(ds.to("cpu"), load("dataset", 2))
    assert ds.split("x", 1)[0].tolist() == [0, 3]


def test_a_pickle_opens_without_a_gpu_and_says_so(gpu, tmp_path):
    (path := tmp_path / "ds.pkl").write_bytes(pickle.dumps(gpu))
    script = f"""
        import pickle, warnings
        with warnings.catch_warnings(record=True) as caught:
            ds = pickle.load(open({str(path)!r}, "rb"))
        report(ds.device, ds.n_rows, any("now on the CPU" in str(w.message) for w in caught))
    """
    assert run_script(script, **NO_GPU) == ["cpu", N_ROWS, True]


def test_a_request_beyond_the_devices_memory():
    with pytest.raises(MemoryError, match=r"needs [\d,.]+ MiB more of device memory.* MiB free"):
        memory.Buffer.empty(2**42, np.uint8)


def test_a_full_device_loses_nothing(cpu, gpu, monkeypatch):
    def refuse(n_bytes, on_host):
        raise MemoryError

    stats = np.ones(N_ROWS)
    with monkeypatch.context() as patch:
        patch.setattr(runtime.gpu(), "allocate", refuse)
        for call in lambda: cpu.to("cuda"), lambda: gpu.construct_histograms(stats):
            memory.release_spare()
            with pytest.raises(MemoryError, match='or device="cpu"'):
                call()
    assert_array_equal(gpu.construct_histograms(stats), cpu.construct_histograms(stats))


def test_a_kernel_that_does_not_fit_gets_the_spare_memory(monkeypatch):
    def refuse(variant):
        raise MemoryError

    out = memory.Buffer.empty(1, np.float64)
    memory.Buffer.empty(1, np.float64)  # becomes spare
    monkeypatch.setattr(columns.gather, "_launchers", {})
    monkeypatch.setattr(runtime.gpu(), "load", refuse)
    with pytest.raises(MemoryError, match=r"a kernel needs device memory.* MiB free"):
        columns.gather((1, 1, 0), None, 0, 1, 1, out)
    assert not any(memory._spare.values())


def test_ctrl_c_while_memory_is_freed_still_interrupts():
    def interrupted():
        raise KeyboardInterrupt

    buffer = memory.Buffer.empty(1, np.uint8)
    buffer.owner._give_back = interrupted
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)  # a runner may ignore it
    try:
        with pytest.raises(KeyboardInterrupt):
            del buffer
            for _ in range(1000):
                time.sleep(0.01)
    finally:
        signal.signal(signal.SIGINT, handler)
