"""A dataset from batches, of which only the sample and the batches at work are held raw."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from gbjit.api.bins.binned import Binned
from gbjit.api.bins.encoding import apply_bins
from gbjit.api.bins.options import BinningOptions
from gbjit.api.bins.rearranging import take_rows
from gbjit.api.bins.samples import sampled_rows
from gbjit.api.bins.stacking import Stack, as_chunk
from gbjit.api.common.arrays import Array
from gbjit.api.common.jobs import in_order
from gbjit.api.common.progress import progress_bar
from gbjit.api.dataset import raw_values
from gbjit.api.dataset.binning import Binning
from gbjit.api.inputs.batches import Batch, read_table
from gbjit.api.inputs.dense import DenseBatch
from gbjit.api.inputs.pieces import by_column
from gbjit.api.inputs.sources import Part, Source


class Batches:
    """The parts of a source, read once already."""

    def __init__(self, source: Source, parts: Iterable[Part]) -> None:
        self._source = source
        self._parts = parts
        self.info, levels = source.whole()
        first = next(iter(parts)).batch
        self.schema = replace(first.schema, levels=levels)
        # Transposing takes one thread, so a file's sparse blocks, which are small, each get one.
        is_in_blocks = source.is_file and first.n_rows < self.info.n_rows
        self._n_at_once = (
            source.n_threads if is_in_blocks and not isinstance(first, DenseBatch) else 1
        )

    def sample(self, options: BinningOptions) -> Batch:
        """Gather the rows that LightGBM would sample from the whole table."""
        rows = sampled_rows(self.info.n_rows, options)
        memory = self._source.memory
        with memory.shelf() as pieces:
            pieces.extend(sampled_pieces((batch for _, batch in self._each("sampling")), rows))
            whole = raw_values.stacked(pieces, self.schema.missing is not None, memory)
        sample = by_column(read_table(whole, n_threads=self._source.n_threads), memory)
        return replace(sample, schema=self.schema)

    def apply_bins(self, binning: Binning, keeps_raw: bool, rows: range) -> tuple[Binned, Any]:
        memory = self._source.memory
        with memory.shelf() as chunks, memory.shelf() as raws:
            for chunk, raw in in_order(self._jobs(binning, keeps_raw, rows), self._n_at_once):
                chunks.append(chunk)
                if keeps_raw:
                    raws.append(raw)
            keeps_zeros = self.schema.missing is not None
            raw = raw_values.stacked(raws, keeps_zeros, memory) if keeps_raw else None
            return Stack(chunks, binning.mappers, memory).join(), raw

    def _jobs(
        self, binning: Binning, keeps_raw: bool, rows: range
    ) -> Iterator[Callable[[], tuple[Binned, Any]]]:
        n_threads = self._source.n_threads // self._n_at_once

        def bin_one(number: int, batch: Batch, own: range) -> tuple[Binned, Any]:
            with self._source.blaming(number):
                batch = binning.read(batch, n_threads)
                binned = apply_bins(batch, binning.mappers, n_threads)
            raw = raw_values.copy_of(batch) if keeps_raw else None
            if len(own) < batch.n_rows:
                part = np.arange(own.start, own.stop)
                binned = take_rows(binned, part)
                raw = raw_values.take_rows(raw, part)
            return as_chunk(binned), raw

        first = 0
        for number, batch in self._each("binning"):
            own = range(batch.n_rows)[max(0, rows.start - first) : max(0, rows.stop - first)]
            first += batch.n_rows
            if own or not number:  # the first gives even an empty result its form
                yield partial(bin_one, number, batch, own)

    def _each(self, what: str) -> Iterator[tuple[int, Batch]]:
        with progress_bar(what, "row", self.info.n_rows) as bar:
            for number, (batch, *_) in enumerate(self._parts):
                if str(batch.schema.missing) != str(self.schema.missing):  # NaN equals itself
                    raise ValueError(
                        f"batch {number:,} reads missing values otherwise than the first; make "
                        "all of them matrices with one `missing`, or none"
                    )
                yield number, batch
                bar.update(batch.n_rows)


def sampled_pieces(batches: Iterable[Batch], rows: Array) -> Iterator[Any]:
    """Yield each batch's raw values among these ascending rows, which count through them all."""
    first = 0
    for batch in batches:
        start, stop = rows.searchsorted([first, first + batch.n_rows])
        own = rows[start:stop] - first
        if isinstance(batch, DenseBatch):
            yield batch.sample(own, slice(None)).T
        else:
            yield batch.with_floats()._to_scipy().tocsr()[own]
        first += batch.n_rows
