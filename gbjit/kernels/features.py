"""Opens the first version of a pickled `Dataset.view`, which names this module."""

from typing import Any

from gbjit.kernels import view
from gbjit.kernels.binning.stores import FEATURE, PLACE


class DatasetView:
    def __new__(cls, n_rows: int, features: Any, places: Any, *stored: Any) -> Any:
        """The records have the same fields, some by other names."""
        return view.DatasetView(n_rows, features.astype(FEATURE), places.astype(PLACE), *stored)
