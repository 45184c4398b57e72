"""A parsed file as a source of batches."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext

import numpy as np

from gbjit.api.common.errors import RowError
from gbjit.api.common.scalars import check_shape
from gbjit.api.common.spool import Spool
from gbjit.api.inputs.batches import Batch, read_table
from gbjit.api.inputs.meta_info import MetaInfo
from gbjit.api.inputs.origin import Origin
from gbjit.api.inputs.readers.chunk import Chunk, Reader
from gbjit.api.inputs.readers.fields import Fields
from gbjit.api.inputs.readers.options import Request
from gbjit.api.inputs.readers.parsing import naming, parse
from gbjit.api.inputs.readers.side_files import add_side_files
from gbjit.api.inputs.schema import Levels
from gbjit.api.inputs.sources import Part, Source


class FileSource(Source):
    is_table = False
    is_file = True

    def __init__(self, request: Request, n_threads: int) -> None:
        self._request, self.n_threads, self.memory = request, n_threads, request.memory
        self._spool = Spool[Chunk](self.memory.folder)
        try:
            self._read_file()
        except BaseException:
            self.close()
            raise

    def __iter__(self) -> Iterator[Part]:
        first = 0
        for number, chunk in enumerate(self._spool):
            with self.blaming(number):
                batch = self._matched(chunk)
            info = MetaInfo(batch.n_rows, batch.n_cols)
            if (weight := self._info.weight) is not None:
                info.weight = weight[first : first + batch.n_rows]
            yield Part(batch, info, None, {"hess": None})
            first += batch.n_rows

    def repeatable(self, reads_once: bool = False) -> AbstractContextManager[Iterable[Part]]:
        return nullcontext(self)

    @contextmanager
    def blaming(self, number: int) -> Iterator[None]:
        with naming(self._request.path):
            try:
                yield
            except RowError as error:
                raise _placed(error, self._reader, self._spool[number]) from None

    def whole(self) -> tuple[MetaInfo, Mapping[int, Levels]]:
        return self._info.copy(), self._levels

    def close(self) -> None:
        self._spool.close()

    def _read_file(self) -> None:
        request = self._request
        fields = Fields(request.given_fields)

        def keep(reader: Reader, chunk: Chunk) -> None:
            check_shape(fields.n_rows + len(chunk.places), 0)
            try:
                fields.add(chunk._replace(fields={}) if request.to_predict else chunk)
            except RowError as error:
                raise _placed(error, reader, chunk) from None
            self._spool.append(chunk._replace(fields={}))

        self._reader, record = parse(request, self.n_threads, keep)
        with naming(request.path):
            if not fields.n_rows:
                raise ValueError("there are no rows")
            shared = self._reader.conclude()
            first = self._matched(next(iter(self._spool)))
        self._origin = Origin.of_file({**request.inherited, **record, **shared}, first.n_cols)
        self._info, self._levels = MetaInfo(fields.n_rows, first.n_cols), first.schema.levels
        with naming(request.path):
            self._info.set_info(**fields.whole(), feature_names=first.schema.names)
        if request.as_lightgbm and not request.to_predict:
            has = {"weight": self._info.weight, "group": self._info.group_ptr}
            present = request.given_fields | {name for name in has if has[name] is not None}
            add_side_files(self._info, request, present)
            self._info.label_idx = self._reader.label_idx
        elif self._levels:
            is_coded = np.isin(np.arange(first.n_cols), list(self._levels))
            self._info.feature_types = np.where(is_coded, "c", "float").tolist()

    def _matched(self, chunk: Chunk) -> Batch:
        request = self._request
        return read_table(
            self._reader.finish(chunk), request.known, request.n_known, self.n_threads,
            rounded=not request.as_lightgbm,
        )  # fmt: skip


def _placed(error: RowError, reader: Reader, chunk: Chunk) -> ValueError:
    return ValueError(error.at(f"{reader.unit} {chunk.places[error.row]:,}"))
