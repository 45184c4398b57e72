"""The kernels for NVIDIA GPUs. Nothing imports them until a device is asked for."""

from importlib import import_module
from unittest.mock import patch

import numpy as np
from numba import cuda

if getattr(cuda, "implementation", None) != "NVIDIA":  # Numba still bundles an old namesake
    raise ImportError("No module named 'numba_cuda'")

# NumPy 2.5 removed this alias. numba-cuda reads it once, here, and is no longer updated for NumPy.
with patch.object(np, "row_stack", getattr(np, "row_stack", np.vstack), create=True):
    import_module("numba.cuda.np.arrayobj")
