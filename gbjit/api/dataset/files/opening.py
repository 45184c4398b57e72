"""Opening a file, in the format that its first bytes announce."""

import mmap
from collections.abc import Mapping

import numpy as np

from gbjit.api.bins.layout import Storage
from gbjit.api.dataset.contents import Contents
from gbjit.api.dataset.files import container, native
from gbjit.api.dataset.files.lightgbm import layout, reading
from gbjit.api.inputs.files import FilePath, opened
from gbjit.api.inputs.memory import MEMORY, Memory
from gbjit.api.inputs.origin import Origin

_NO_LEVELS = Origin(may_hold_codes=True)  # of LightGBM's formats


def is_binary(path: FilePath) -> bool:
    with opened(path) as file:
        start = file.read(len(layout.REFERENCE_TOKEN))
    return start.startswith((container.TOKEN, layout.FILE_TOKEN, layout.REFERENCE_TOKEN))


def read(
    path: FilePath, storage: Mapping[str, bool], n_threads: int, memory: Memory = MEMORY
) -> Contents:
    """`storage` has only the options that the user gave."""
    with opened(path) as file:
        start = file.read(len(layout.REFERENCE_TOKEN))
        if start == layout.REFERENCE_TOKEN:
            raise ValueError(f"{path} is a serialized reference, which has bins but no rows")
        # The mapping lasts as long as any array that is a view of it.
        content = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
    with np.errstate(invalid="ignore"):  # damaged numbers are for the checks to report
        if start.startswith(container.TOKEN):
            return native.read(path, content, storage, n_threads, memory)
        contents = reading.read(path, content, Storage(**storage), n_threads, memory)
    return contents._replace(origin=_NO_LEVELS)


def read_reference(content: bytes, n_threads: int) -> Contents:
    return reading.read_reference(content, n_threads)._replace(origin=_NO_LEVELS)


def is_lightgbm_file(path: FilePath) -> bool:
    with opened(path) as file:
        return file.read(len(layout.FILE_TOKEN)) == layout.FILE_TOKEN
