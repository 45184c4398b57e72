"""A dataset whose rows are elsewhere, for the calls that need only its bins and names."""

from typing import Any

from gbjit.api.dataset.dataset import Dataset, check_dataset


class Outlined:
    _outline: Dataset  # with the same bins, and no rows


def outline_of(ds: Any) -> Dataset:
    return ds._outline if isinstance(ds, Outlined) else check_dataset(ds)
