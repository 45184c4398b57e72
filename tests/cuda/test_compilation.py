"""The simulator runs kernels as Python, so whether they compile is checked apart."""

import importlib
import pickle
import pkgutil

import numpy as np
import pytest

import gbjit as gb
import gbjit.kernels.cuda
from gbjit.kernels.cuda.compiler import kernel
from tests.api.boosting.problems import OBJECTIVES, params_for, small_set
from tests.api.dataset.store_tables import table
from tests.kernels.processes import run_script

pytestmark = pytest.mark.slow

COMPILE = """
    import importlib, pickle
    from gbjit.kernels.cuda.cache import Variant, machine_code, to_ptx

    found, magic = [], set()
    for module, name, kinds in pickle.load(open(os.environ["VARIANTS"], "rb")):
        variant = Variant(getattr(importlib.import_module(module), name).__wrapped__, kinds)
        for major in 8, 9:
            ptx = to_ptx(variant, (major, 0))
            entry = ptx[ptx.index(".entry") :].split(")")[0]
            found.append([name, f".target sm_{major}0" in ptx, entry.count("64 ") == len(kinds)])
        magic.add(machine_code(variant, (9, 0))[1][:4].hex())
    report(found, *magic)
"""


def launch_every_kernel():
    extras = [
        {"use_quantized_grad": True}, {"bagging_fraction": 0.9, "bagging_freq": 1},
        {"data_sample_strategy": "goss", "learning_rate": 2, "min_gain_to_split": 1e9}, {},
    ]  # fmt: skip
    extras[0] |= {"max_delta_step": 9}  # the constrained search
    for objective, extra in zip(OBJECTIVES, extras, strict=True):
        ds = gb.Dataset(**small_set(objective, n_rows=40), device="cuda")
        gb.train(params_for(objective) | {"num_leaves": 3, "min_data_in_leaf": 5} | extra, ds, 1)
    ds = gb.Dataset(table(0, 150), min_data_in_bin=1, device="cuda")
    ds.construct_histograms(np.ones(150), rows=[0])
    ds.split(dict(ds.feature_groups)["multi-value"][0], 0)


def test_every_kernel_compiles_for_capabilities_8_and_9(tmp_path):
    launch_every_kernel()
    package = gbjit.kernels.cuda
    kernels = [
        value
        for module in pkgutil.iter_modules(package.__path__, f"{package.__name__}.")
        for value in vars(importlib.import_module(module.name)).values()
        if isinstance(value, kernel)
    ]
    assert kernels and [k.__name__ for k in kernels if not k.variants] == []
    variants = [(k.__module__, k.__name__, v.kinds) for k in kernels for v in k.variants]
    (path := tmp_path / "variants.pkl").write_bytes(pickle.dumps(variants))
    found, magic = run_script(COMPILE, VARIANTS=path, NUMBA_ENABLE_CUDASIM=None, timeout=900)
    assert found == [[name, True, True] for _, name, _ in variants for _ in range(2)]
    assert bytes.fromhex(magic) == b"\x7fELF"


def test_a_kernel_compiles_without_the_alias_that_numpy_2_5_removed():
    script = """
        import gbjit, numba.np.arrayobj, numpy as np  # first, as others go by the version
        if vars(np).pop("row_stack", None):
            np.__all__.remove("row_stack")
        from gbjit.kernels.cuda.cache import Variant, to_ptx
        from gbjit.kernels.cuda.columns import gather

        floats = np.dtype(float)
        ptx = to_ptx(Variant(gather.__wrapped__, (floats, int, int, int, floats)), (9, 0))
        report(".entry" in ptx, hasattr(np, "row_stack"))
    """
    assert run_script(script, NUMBA_ENABLE_CUDASIM=None) == [True, False]
