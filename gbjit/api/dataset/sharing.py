"""One machine's share of a file's rows."""

from typing import Any, NamedTuple, Self

from gbjit.api.common.scalars import as_integer
from gbjit.api.inputs.meta_info import MetaInfo


class Share(NamedTuple):
    rank: int
    num_machines: int

    @classmethod
    def of(cls, rank: Any, num_machines: Any, is_file: bool) -> Self | None:
        """None stands for all the rows."""
        if rank is None and num_machines is None:
            return None
        if rank is None or num_machines is None:
            raise TypeError("give rank and num_machines together")
        if not is_file:
            raise TypeError("rank and num_machines are for files; for other data, use subset")
        num_machines = as_integer("num_machines", num_machines, 1)
        rank = as_integer("rank", rank, 0, num_machines - 1)
        return cls(rank, num_machines) if num_machines > 1 else None

    def rows(self, info: MetaInfo) -> range:
        """The shares are even and in order, but a query goes whole with its first row."""
        ends = [info.n_rows * r // self.num_machines for r in (self.rank, self.rank + 1)]
        if (ptr := info.group_ptr) is not None:
            ends = ptr[ptr.searchsorted(ends)].tolist()
        return range(*ends)
