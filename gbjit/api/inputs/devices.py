"""Choosing a device, and telling arrays that lie on one. Nothing here loads CUDA until it must."""

from contextlib import suppress
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from gbjit.api.common.extras import needing
from gbjit.api.common.scalars import as_choice

Device = Literal["cpu", "cuda"]


def as_device(name: str, value: Any) -> Device:
    """Raises unless the device is there to be used."""
    if isinstance(value, str) and value.strip().lower() == "gpu":  # its nearest name is "cpu"
        raise ValueError(f"{name} cannot be {value!r}; for a GPU, give 'cuda'")
    if as_choice(name, value, ("cpu", "cuda")) == "cpu":
        return "cpu"
    _start_cuda(f'{name}="cuda"')
    return "cuda"


def is_on_device(value: Any) -> bool:
    return hasattr(value, "__cuda_array_interface__")


def downloaded(name: str, value: Any) -> NDArray[Any]:
    """Return a NumPy copy of an array that `is_on_device`."""
    if hasattr(value, "__array__"):
        # CuPy and PyTorch decline, as Numba does for some views. The others need no extra.
        with suppress(TypeError, NotImplementedError):
            return np.asarray(value)
    _start_cuda(f"{name}, which lies on a GPU,")
    from gbjit.api.inputs.device_arrays import DeviceArray

    return np.asarray(DeviceArray.borrowed(name, value))


def on_host(name: str, value: Any) -> Any:
    """Download an array for code that knows nothing of devices. Other values pass unchanged."""
    return downloaded(name, value) if is_on_device(value) else value


def _start_cuda(purpose: str) -> None:
    with needing("cuda", purpose):
        from gbjit.kernels.cuda.runtime import gpu
    gpu()
