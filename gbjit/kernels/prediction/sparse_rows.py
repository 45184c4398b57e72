"""A few rows of a user's CSR matrix as a dense table, sooner than SciPy could check them."""

from gbjit.kernels.binning.stores import count_below
from gbjit.kernels.jit.compiler import In, Out, kernel


@kernel
def spread_rows(
    indptr: In, indices: In, data: In, n_cols: int, columns: In, absent: In, out: Out
) -> bool:
    """Fill out[row, f] from the ascending `columns`, or with absent[f].

    The matrix is not trusted: unless it is sound, and its indices ascend, this returns False.
    """
    if len(indptr) != len(out) + 1 or indptr[0] != 0:
        return False
    for row, values in enumerate(out):
        if not indptr[row] <= indptr[row + 1] <= min(len(indices), len(data)):
            return False
        for f in range(len(values)):
            values[f] = absent[f]
        previous = -1
        for entry in range(indptr[row], indptr[row + 1]):
            if not previous < indices[entry] < n_cols:
                return False
            previous = indices[entry]
            f = count_below(columns, previous)
            if f < len(columns) and columns[f] == previous:
                values[f] = data[entry]
    return True
