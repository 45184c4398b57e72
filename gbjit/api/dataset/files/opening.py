"""Opening a file, in the format that its first bytes announce."""

import mmap
from collections.abc import Mapping

import numpy as np

from gbjit.api.bins.storage.choice import Storage
from gbjit.api.common.files import FilePath, opened
from gbjit.api.common.memory import MEMORY, Allocator
from gbjit.api.dataset.files import container, native
from gbjit.api.dataset.files.lightgbm import layout, reading
from gbjit.api.dataset.state import DatasetState

_TOKENS = container.TOKEN, layout.FILE_TOKEN, layout.REFERENCE_TOKEN


def is_binary(path: FilePath) -> bool:
    with opened(path) as file:
        start = file.read(len(layout.REFERENCE_TOKEN))
    return start.startswith(_TOKENS) or _is_cut(start)


def read(
    path: FilePath,
    storage: Mapping[str, bool],
    n_threads: int,
    memory: Allocator = MEMORY,
    keeps_label: bool = True,
) -> DatasetState:
    """`storage` has only the options that the user gave."""
    with opened(path) as file:
        start = file.read(len(layout.REFERENCE_TOKEN))
        if start == layout.REFERENCE_TOKEN:
            raise ValueError(f"{path} is a serialized reference, which has bins but no rows")
        if _is_cut(start):
            raise ValueError(f"{path} is a binary dataset that is cut short in its first bytes")
        # The mapping lasts as long as any array that is a view of it.
        content = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
    with np.errstate(invalid="ignore"):  # damaged numbers are for the checks to report
        if start.startswith(container.TOKEN):
            return native.read(path, content, storage, n_threads, memory)
        return reading.read(path, content, Storage(**storage), n_threads, memory, keeps_label)


def _is_cut(start: bytes) -> bool:
    return any(token.startswith(start) and 0 < len(start) < len(token) for token in _TOKENS)


def is_lightgbm_file(path: FilePath) -> bool:
    with opened(path) as file:
        return file.read(len(layout.FILE_TOKEN)) == layout.FILE_TOKEN
