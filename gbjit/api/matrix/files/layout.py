"""How XGBoost lays out its bytes.

    file    token | release | number of fields | field ... | row offsets | entries
    field   name | type | is scalar | a value, or two dimensions and a vector

A string or a vector starts with its length. All is little-endian, and nothing is padded.
"""

import struct
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from gbjit.api.inputs.meta_info import FIELDS, MetaInfo
from gbjit.api.inputs.schema import Levels
from gbjit.api.inputs.sparse import SparseBatch

TOKEN = b"\x01\xab\xff\xffversion:"
HEADER = struct.Struct("<3iQ")  # the release that wrote it, and the number of fields
SIZE = struct.Struct("<Q")
KIND = struct.Struct("<BB")  # a field's type, and whether it is a scalar
DIMENSIONS = struct.Struct("<QQ")
ENTRY = np.dtype([("index", "<u4"), ("value", "<f4")])

FLOAT, UINT32, UINT64, TEXT = 1, 3, 4, 5
DTYPES = {FLOAT: "<f4", UINT32: "<u4"}

SCALARS = "num_row", "num_col", "num_nonzero"
_NOT_FLOATS = {"group_ptr": UINT32, "feature_names": TEXT, "feature_types": TEXT}
VECTORS = {f.in_file: _NOT_FLOATS.get(name, FLOAT) for name, f in FIELDS.items() if f.in_file}
MATRICES = "labels", "base_margin"  # the others must have one column, even when unset
CATEGORIES = "cats"  # a last field, from release 3.1 on
N_OLD_FIELDS = len(SCALARS) + len(VECTORS)

# No file loads on both sides of release 3.1. Each of these loads in all the releases on its side.
OLD_STAMP, NEW_STAMP = (1, 6, 2), (3, 1, 0)


class Content(NamedTuple):
    rows: SparseBatch  # to write, its schema has the matrix's `missing` and origin
    info: MetaInfo
    levels: Mapping[int, Levels]
