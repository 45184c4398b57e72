"""Handing an encoded model to its library, which nothing else here needs."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


def lightgbm_booster(content: bytes) -> Any:
    with _needing("lightgbm"):
        import lightgbm
    return lightgbm.Booster(model_str=content.decode())


def xgboost_booster(content: bytes) -> Any:
    with _needing("xgboost"):
        import xgboost
    return xgboost.Booster(model_file=bytearray(content))


@contextmanager
def _needing(package: str) -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        raise ImportError(
            f"to_{package} needs the package {package}; install it, or write its file with "
            f'save(path, format="{package}")'
        ) from error
