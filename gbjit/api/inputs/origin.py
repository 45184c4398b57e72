"""Where a table came from, as far as later data must be read in the same way."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Self

from gbjit.api.inputs.scalars import as_flag


@dataclass(frozen=True)
class Origin:
    """It travels with subsets, files, pickles and models."""

    # For each family of text formats, the options that later files inherit. Plain JSON data.
    file_options: Mapping[str, Any] = field(default_factory=dict, hash=False)
    # Whether the rows came as a sparse matrix or as LibSVM text; None if that is not known.
    is_sparse: bool | None = None
    # A file without levels keeps a frame's categories as codes, and does not say so.
    may_hold_codes: bool = False

    def following(self, reference: "Origin") -> Self:
        """For rows that got their bins from a reference."""
        return replace(
            self,
            file_options={**reference.file_options, **self.file_options},
            is_sparse=reference.is_sparse or self.is_sparse,
            may_hold_codes=reference.may_hold_codes,
        )

    def to_record(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_record(cls, record: Mapping[str, Any] | None) -> Self:
        """None is for what was stored before origins were."""
        if record is None:
            return cls()
        from gbjit.api.inputs.readers import checked_inherited  # the readers import this module

        is_sparse = record["is_sparse"]
        return cls(
            checked_inherited(record["file_options"]),
            None if is_sparse is None else as_flag("is_sparse", is_sparse),
            as_flag("may_hold_codes", record["may_hold_codes"]),
        )
