"""A file's labels, weights and queries, gathered from its chunks."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gbjit.api.common.arrays import Array
from gbjit.api.common.errors import RowError
from gbjit.api.inputs import field_checks
from gbjit.api.inputs.groups import group_ptr_of_runs, scattered
from gbjit.api.inputs.meta_info import FIELDS, ROW
from gbjit.api.inputs.readers.chunk import Chunk


class Fields:
    def __init__(self, replaced: frozenset[str]) -> None:
        self._replaced = replaced
        self.n_rows = 0
        self._parts: dict[str, list[Array]] = {}

    def add(self, chunk: Chunk) -> None:
        """Raises RowError for a row of the chunk."""
        fields = {name: own for name, own in chunk.fields.items() if name not in self._replaced}
        for name in sorted(fields.keys() ^ self._parts.keys() if self.n_rows else ()):
            verb = "has" if name in fields else "lacks"
            raise RowError("", 0, f" {verb} a {name}, unlike those before it")
        for name, values in fields.items():
            if name != "qid":
                values = FIELDS[name].check(name, values, field_checks.Extent(len(values), ROW))
            elif values.null_count:
                raise RowError("", pc.index(values.is_null(), True).as_py(), " names no query")
            self._parts.setdefault(name, []).append(values)
        self.n_rows += len(chunk.places)

    def whole(self) -> dict[str, Array]:
        fields = {name: np.concatenate(own) for name, own in self._parts.items() if name != "qid"}
        if "qid" in self._parts:
            ids = pa.chunked_array(self._parts["qid"])
            distinct = ids.unique()
            codes = pc.index_in(ids, distinct).to_numpy()
            ptr = group_ptr_of_runs(codes)
            if len(ptr) - 1 > len(distinct):
                qid = distinct[int(np.bincount(codes[ptr[:-1]]).argmax())].as_py()
                raise ValueError(f"{scattered(qid)}; sort the rows by their query")
            fields["group_ptr"] = ptr
        return fields
