"""Looking into a cache, whose files have no names, by way of Linux's /proc."""

import gc
import os
import resource
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

needs_proc = pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")


def _maps_in(folder):
    for line in Path("/proc/self/maps").read_text().splitlines():
        span, access, *_ = line.split()
        if f" {folder}/" in line and line.endswith("(deleted)"):
            yield range(*(int(end, 16) for end in span.split("-"))), access


def lies_in(folder, *arrays):
    """Whether each that has values is in a shared map of a file in the folder."""
    shared = [span for span, access in _maps_in(folder) if access.endswith("s")]
    return all(any(a.ctypes.data in span for span in shared) for a in arrays if a.size)


def n_files_in(folder):
    """Those that are mapped or open, so still take room."""
    targets = []
    for link in Path("/proc/self/fd").iterdir():
        with suppress(FileNotFoundError):  # that of the listing itself
            targets.append(os.readlink(link))
    n_open = sum(target.startswith(f"{folder}/") for target in targets)
    return max(n_open, len(list(_maps_in(folder))))


@contextmanager
def no_collector():
    """What is freed in the block is freed at once, not when a cycle is found."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


@contextmanager
def files_limited_to(size):
    """To a writer, this is a full disk."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
