"""The field that names the categories: an object for each feature, of text or of integers."""

from collections.abc import Mapping, Sequence, Sized
from itertools import pairwise
from typing import Any

import numpy as np

from gbjit.api.common.arrays import Array, offsets_of
from gbjit.api.common.cursor import Cursor
from gbjit.api.inputs.schema import Levels
from gbjit.api.matrix.files import ubjson

INTEGER_TYPES = dict(enumerate(["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8"], 9))
INT64 = 15
# These releases count a name's characters, and then keep only that many of its bytes.
TRUNCATING = (3, 1, 1), (3, 4, 0)


def can_hold(levels: Levels) -> bool:
    return all(isinstance(level, str) for level in levels) or all(
        type(level) is int and -(2**63) <= level < 2**63 for level in levels
    )


def dump(levels: Mapping[int, Levels], n_features: int) -> bytes:
    columns = [levels.get(j, ()) for j in range(n_features)] if levels else []
    return ubjson.dump(
        {
            "enc": list(map(as_record, columns)),
            "feature_segments": offsets_for(columns),
            "sorted_idx": np.empty(0, np.int32),
        }
    )


def load(
    content: memoryview, n_features: int, release: tuple[int, ...]
) -> tuple[dict[int, Levels], list[int]]:
    """Return the features' levels, and the features whose levels were written damaged."""
    cursor = Cursor(content, "its list of categories")
    records = ubjson.load(cursor)["enc"]
    cursor.finish()
    return from_records(records, n_features, release)


def from_records(
    records: Sequence[Any], n_features: int, release: tuple[int, ...]
) -> tuple[dict[int, Levels], list[int]]:
    """The same, from the list "enc"."""
    if len(records) not in (0, n_features):
        raise ValueError(f"it has categories for {len(records):,} of {n_features:,} features")
    levels = {}
    lost = []
    for j, record in enumerate(records):
        values = np.array(record["values"], np.int64).reshape(len(record["values"]))
        if "offsets" not in record:
            own = tuple(values.astype(INTEGER_TYPES[record["type"]]).tolist())
        elif TRUNCATING[0] <= release < TRUNCATING[1] and (values & 0x80).any():
            lost.append(j)
            continue
        else:
            own = _texts(record["offsets"], values.astype(np.uint8).tobytes())
        if len(set(own)) < len(own):
            raise ValueError(f"feature {j} repeats a category")
        if own:
            levels[j] = own
    return levels, lost


def as_record(levels: Levels) -> dict[str, Any]:
    if levels and not isinstance(levels[0], str):
        return {"type": INT64, "values": np.array(levels, np.int64)}
    texts = [level.encode() for level in levels]
    return {"offsets": offsets_for(texts), "values": np.frombuffer(b"".join(texts), "i1")}


def offsets_for(pieces: Sequence[Sized]) -> Array:
    """XGBoost leaves out even the first if there are no pieces."""
    return offsets_of(list(map(len, pieces)))[not pieces :].astype(np.int32)


def _texts(stored: Any, text: bytes) -> Levels:
    offsets = [int(offset) for offset in stored] or [0]
    if offsets[0] != 0 or offsets[-1] != len(text) or offsets != sorted(offsets):
        raise ValueError("the offsets of its categories' names do not divide their text")
    return tuple(text[start:stop].decode() for start, stop in pairwise(offsets))
