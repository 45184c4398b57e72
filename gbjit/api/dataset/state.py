"""All that a dataset holds, for the code that makes, derives and stores one."""

from dataclasses import replace
from typing import Any, NamedTuple

from gbjit.api.bins.bin_matrix import BinMatrix
from gbjit.api.bins.options import BinningOptions
from gbjit.api.dataset.binning import Binning
from gbjit.api.inputs.meta_info import MetaInfo
from gbjit.api.inputs.origin import Origin


class DatasetState(NamedTuple):
    table: BinMatrix
    info: MetaInfo  # can be set, so is never shared between datasets
    options: BinningOptions
    column_names: tuple[str, ...] | None  # later frames are matched to these, even after renaming
    raw: Any  # None, a 2-D float array, or a canonical float csr_array
    origin: Origin = Origin()

    @property
    def binning(self) -> Binning:
        return Binning(self.table.mappers, self.info.feature_names, self.column_names, self.origin)

    @property
    def n_reference_rows(self) -> int:
        """Of the dataset whose bins these are, which may be this one."""
        return self.origin.n_reference_rows or self.info.n_rows

    @property
    def lent_origin(self) -> Origin:
        """For other rows that take these bins."""
        return replace(self.origin, n_reference_rows=self.n_reference_rows)
