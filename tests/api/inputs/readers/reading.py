import numpy as np

import gbjit as gb
from tests.api.dataset.tables import raw_of


def read(path, **options):
    """The raw values of a file as a Dataset reads them, and its fields."""
    ds = gb.Dataset(path, free_raw_data=False, **options)
    return raw_of(ds), ds.info


def cells_of(matrix):
    """A DMatrix's values, with NaN for the absent ones."""
    entries = matrix.get_data().tocoo()
    cells = np.full(entries.shape, np.nan, np.float32)
    cells[entries.row, entries.col] = entries.data
    return cells
