"""These tests use a GPU where there is one, and elsewhere Numba's simulator, on fewer rows."""

import numpy as np
import pytest

import gbjit as gb
from tests.api.dataset.tables import OPTIONS, random_table
from tests.cuda.device import N_ROWS


@pytest.fixture(scope="package")
def cpu():
    X = random_table(np.random.default_rng(0), N_ROWS)
    return gb.Dataset(X, **OPTIONS)


@pytest.fixture(scope="package")
def gpu(cpu):
    return cpu.to("cuda")
