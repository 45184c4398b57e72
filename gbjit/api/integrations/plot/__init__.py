"""The functions of `gbjit.plot`. Each checks its input before it opens a figure."""

from gbjit.api.common.extras import needing

with needing("plot", "gbjit.plot"):
    import matplotlib  # noqa: F401
