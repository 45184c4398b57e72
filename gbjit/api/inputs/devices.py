"""Choosing a device, and telling arrays that lie on one. Nothing here loads CUDA until it must."""

from contextlib import suppress
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from gbjit.api.inputs.extras import needing
from gbjit.api.inputs.scalars import as_choice

Device = Literal["cpu", "cuda"]


def as_device(name: str, value: Any) -> Device:
    """Raises unless the device is there to be used."""
    if as_choice(name, value, ("cpu", "cuda")) == "cpu":
        return "cpu"
    _start_cuda(f'{name}="cuda"')
    return "cuda"


def is_on_device(value: Any) -> bool:
    return hasattr(value, "__cuda_array_interface__")


def downloaded(name: str, value: Any) -> NDArray[Any]:
    """A NumPy copy of an array that `is_on_device`."""
    if hasattr(value, "__array__"):
        with suppress(TypeError):  # CuPy and PyTorch decline; the others need no extra
            return np.asarray(value)
    _start_cuda(f"{name}, which lies on a GPU,")
    from gbjit.api.inputs.device_arrays import DeviceArray

    return np.asarray(DeviceArray.borrowed(name, value))


def _start_cuda(purpose: str) -> None:
    with needing("cuda", purpose):
        from gbjit.kernels.cuda.runtime import gpu
    gpu()
