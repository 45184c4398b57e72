"""The same kernels and grower, on Dask's workers.

The modules here run in the user's process, and those in `workers` beside the data. `cluster`
carries calls from the one to the others, and messages among the workers.
"""

from gbjit.api.common.extras import needing

with needing("dask", "gbjit.dask"):
    import dask.array  # noqa: F401
    import distributed  # noqa: F401
