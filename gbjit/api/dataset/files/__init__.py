"""A dataset's files: our own format, LightGBM's binary file, and its serialized reference."""

from gbjit.api.dataset.files.lightgbm.reading import read_reference
from gbjit.api.dataset.files.lightgbm.writing import save_binary, serialize_reference
from gbjit.api.dataset.files.native import save
from gbjit.api.dataset.files.opening import is_binary, read
from gbjit.api.dataset.files.request import check_request

__all__ = [
    "check_request",
    "is_binary",
    "read",
    "read_reference",
    "save",
    "save_binary",
    "serialize_reference",
]
