"""Opening a file, in the format that its first bytes announce."""

import mmap

import numpy as np

from gbjit.api.bins.layout import Storage
from gbjit.api.dataset.contents import Contents
from gbjit.api.dataset.files import container, native
from gbjit.api.dataset.files.lightgbm import layout, reading
from gbjit.api.inputs.files import FilePath, opened
from gbjit.api.inputs.memory import MEMORY, Memory


def is_binary(path: FilePath) -> bool:
    with opened(path) as file:
        start = file.read(len(layout.REFERENCE_TOKEN))
    return start.startswith((container.TOKEN, layout.FILE_TOKEN, layout.REFERENCE_TOKEN))


def read(path: FilePath, storage: Storage, n_threads: int, memory: Memory = MEMORY) -> Contents:
    with opened(path) as file:
        start = file.read(len(layout.REFERENCE_TOKEN))
        if start == layout.REFERENCE_TOKEN:
            raise ValueError(f"{path} is a serialized reference, which has bins but no rows")
        # The mapping lasts as long as any array that is a view of it.
        content = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
    reader = native.read if start.startswith(container.TOKEN) else reading.read
    with np.errstate(invalid="ignore"):  # damaged numbers are for the checks to report
        return reader(path, content, storage, n_threads, memory)


def is_lightgbm_file(path: FilePath) -> bool:
    with opened(path) as file:
        return file.read(len(layout.FILE_TOKEN)) == layout.FILE_TOKEN
