import numpy as np
import pytest

from gbjit import Dataset, SparsePage


def _through_page(X, earlier=None):
    page = SparsePage()
    if earlier is not None:
        page.push(earlier)
    first = page.n_rows
    page.push(X)
    cells = np.full((page.n_rows, page.n_cols), np.nan)
    for row, (columns, values) in zip(cells, page, strict=True):
        row[columns] = values
    return cells[first:].tolist()


def _through_dataset(X, earlier=None):
    reference = None if earlier is None else Dataset(earlier, min_data_in_bin=1)
    ds = Dataset(X, reference=reference, min_data_in_bin=1)
    return [
        (mapper.n_bins, mapper.missing_bin, ds.feature_bins(j).tolist(), _edges(mapper))
        for j, mapper in enumerate(ds.bin_mappers)
    ]


def _edges(mapper):
    return (mapper.categories if mapper.is_categorical else mapper.upper_bounds).tolist()


@pytest.fixture(params=[_through_page, _through_dataset], ids=["page", "dataset"])
def read(request):
    """Takes a table, perhaps after an earlier one, through each door; returns what was stored."""
    return request.param
