"""Optional packages, which are imported on first use."""

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def needing(extra: str, purpose: str) -> Iterator[None]:
    """Around the import of a package that an extra installs."""
    try:
        yield
    except ImportError as error:
        raise ImportError(
            f'{purpose} needs the extra "{extra}": pip install "gbjit[{extra}]" ({error})'
        ) from error
