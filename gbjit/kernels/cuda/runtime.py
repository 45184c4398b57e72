"""The device of this process: a real one, or if Numba is told so, a simulated one."""

import os
from functools import cache

from numba import config

from gbjit.kernels.cuda.driver import Driver
from gbjit.kernels.cuda.simulator import Simulator

IS_SIMULATED = bool(config.ENABLE_CUDASIM)
WARP = 4 if IS_SIMULATED else 32


@cache
def _started() -> tuple[Driver | Simulator, int]:
    return Simulator() if IS_SIMULATED else Driver(), os.getpid()


def gpu() -> Driver | Simulator:
    device, process = _started()
    if process != os.getpid():
        raise RuntimeError('CUDA cannot be used after a fork; start processes with "spawn"')
    return device
