"""What cannot be collected where the dev extra brings no numba-cuda."""

import sys

collect_ignore_glob = (
    [] if sys.platform == "linux" else ["tests/cuda", "gbjit/*/cuda", "*/device_arrays.py"]
)


def pytest_report_header():
    return ["The GPU's tests are left out: they need Linux."] if collect_ignore_glob else []
